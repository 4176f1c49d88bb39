"""The profiler: run the game in an instrumented interpreter, and count edges and accesses.

The profile only guides the translator. Code that it misses still runs correctly, but slower. Random
play reaches only a game's first levels. So where later levels have code of their own, the profiler
also replays an *input trace*: the actions of a high-scoring episode.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mctslab.games.atari.console import frames, ir
from mctslab.games.atari.console.bus import decode_port
from mctslab.games.atari.console.interpreter import InterpretedBus, InterpretedCpu, emit_instruction
from mctslab.games.atari.console.ir import Int
from mctslab.games.atari.console.linker import ACTION, MEMORY, Program, compile_step
from mctslab.games.atari.console.machine import Cartridge, Machine, routine
from mctslab.games.atari.console.memory import Array, Variable
from mctslab.games.atari.console.opcodes import STACK_OPERATIONS
from mctslab.games.atari.emulator import ACTION_NAMES

SLOT_COUNT = 1 << 17  # of the hash table of events; a game has a few thousand
FRAMES_PER_STEP = 5
BRANCH_STEPS = 10  # random steps from the input trace, after every 2 * BRANCH_STEPS of it
# The type of an event: one of these, or the ordinal of a data access within its instruction.
NEXT_SITE, LATCHES_CLEARED, STACK_POINTER = 0, 0xFE, 0xFF


@dataclass
class Profile:
    """Execution counts by site: of its successors, its stack pointers and each access's ports."""

    step_counts: Counter[bool] = field(default_factory=Counter)  # by whether a step strobed CXCLR
    successors: dict[int, Counter[int]] = field(default_factory=dict)
    stack_pointers: dict[int, Counter[int]] = field(default_factory=dict)
    ports: dict[int, dict[int, Counter[int]]] = field(default_factory=dict)


def count_events(
    cartridge: Cartridge, start: np.ndarray, step_count: int, input_trace: Sequence[int]
) -> np.ndarray:
    """Return a row for each event that occurred, with its code and its count."""
    counters = np.zeros((SLOT_COUNT, 2), np.int64)
    program, rng = Program(compile_step(lambda: _emit_step(cartridge, counters))), random.Random(0)
    _play_randomly(program, start, step_count, rng)
    memory = start.copy()
    for step, action in enumerate(input_trace, start=1):
        program.step(memory.ctypes.data, frames.pack_input(action, FRAMES_PER_STEP))
        if step % (2 * BRANCH_STEPS) == 0:  # a search also reaches states that the episode avoided
            _play_randomly(program, memory, BRANCH_STEPS, rng)
    return np.unique(counters[counters[:, 1] > 0], axis=0)


def parse_profile(event_counts: np.ndarray) -> Profile:
    profile = Profile()
    for event, count in event_counts.tolist():
        site, event_type, value = event >> 32, event >> 24 & 0xFF, event & 0xFF_FFFF
        if event_type == NEXT_SITE:
            profile.successors.setdefault(site, Counter())[value] = count
        elif event_type == LATCHES_CLEARED:
            profile.step_counts[bool(value)] = count
        elif event_type == STACK_POINTER:
            profile.stack_pointers.setdefault(site, Counter())[value] = count
        else:
            profile.ports.setdefault(site, {}).setdefault(event_type, Counter())[value] = count
    return profile


def _play_randomly(program: Program, start: np.ndarray, steps: int, rng: random.Random) -> None:
    """Play `steps` steps from a copy of `start`, with random actions of random duration."""
    memory, action = start.copy(), 0
    for _ in range(steps):
        if rng.random() < 0.3:
            action = rng.randrange(len(ACTION_NAMES))
        _, done = program.step(memory.ctypes.data, frames.pack_input(action, FRAMES_PER_STEP))
        if done:
            memory = start.copy()


def _emit_step(cartridge: Cartridge, counters: np.ndarray) -> None:
    @routine
    def count_event(m: Machine, event: Int) -> None:
        slots = Array(ir.emit_value(f"inttoptr i64 {counters.ctypes.data} to ptr"), np.int64)
        i = Variable((event * 0x1E37_79B9_7F4A_7C15 >> 40) % SLOT_COUNT)
        with ir.while_loop(lambda: (slots[2 * i.value] != event) & (slots[2 * i.value + 1] != 0)):
            i.value = (i.value + 1) % SLOT_COUNT
        slots[2 * i.value] = event
        slots[2 * i.value + 1] += 1

    class ProfilingBus(InterpretedBus):
        def __init__(self, m: Machine, open_bus: Int) -> None:
            super().__init__(m, open_bus)
            self.site = self.get_site(m.pc)

        def record_event(self, event_type: int, value: Int) -> None:
            count_event(self.m, self.site << 32 | event_type << 24 | value)

        def record_access(self, address: Int, access: int) -> None:
            super().record_access(address, access)
            self.record_event(self.access_count, decode_port(cartridge, address, access))

    class ProfilingCpu(InterpretedCpu):
        bus: ProfilingBus

        def execute(self) -> None:
            if self.opcode.name in STACK_OPERATIONS:
                self.bus.record_event(STACK_POINTER, self.m.sp)
            super().execute()

        def continue_at(self, pc: Int) -> None:
            self.bus.record_event(NEXT_SITE, self.bus.get_site(pc))
            super().continue_at(pc)

    @routine
    def interpret_with_profiling(m: Machine) -> None:
        emit_instruction(m, ProfilingBus, ProfilingCpu)

    m = Machine(MEMORY, cartridge)
    frames.run_interpreted_step(m, ACTION, interpret_with_profiling)
    count_event(m, LATCHES_CLEARED << 24 | m.latches_cleared)
    frames.store_outcome(m)
