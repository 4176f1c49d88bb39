"""The step function: run translated code, and deoptimise to the interpreter if a guard fails.

Translated code computes only the latches that the game is expected to read. If it reads another,
that latch depends on everything drawn since the last CXCLR. So the state has a checkpoint from
before that CXCLR and a log of the inputs since, which the interpreter replays.

A blind game discards its TIA object state. If it does use a latch, the step falls back to ale-py.

The argument is a packed input for a real step, or an action index for lookahead. An action index is
converted to a packed input according to `OPTIONS`, and its step may be done at a lost life.
"""

from functools import partial

import numpy as np

from mctslab.games.atari import sticky
from mctslab.games.atari.console import frames, ir, transition_cache
from mctslab.games.atari.console.disassembly import Disassembly
from mctslab.games.atari.console.interpreter import interpret_instruction
from mctslab.games.atari.console.ir import UNLIKELY, Int, if_then, select
from mctslab.games.atari.console.linker import ACTION, MEMORY
from mctslab.games.atari.console.machine import ALL_LATCHES, MACHINE, Machine, routine
from mctslab.games.atari.console.memory import Record, Variable
from mctslab.games.atari.console.translator import run_translated
from mctslab.games.atari.emulator import ACTION_NAMES
from mctslab.games.atari.lives import is_life_lost

NO_MINIMUM_LIVES = -1 << 15  # below any game's count
INPUT_LOG_CAPACITY = 512  # when the log is full, an interpreted replay advances the checkpoint

# The settings of a lookahead step.
OPTIONS = np.dtype(
    [
        ("sticky_threshold", "i8"),
        ("rng_state", "i8"),
        ("life_loss_penalty", "f8"),
        ("codes", "u1", len(ACTION_NAMES)),
        ("frameskip", "u1"),
        ("terminal_on_life_loss", "u1"),
        ("uses_cache", "u1"),  # a search repeats steps, and an environment seldom does
    ],
    align=True,
)

CONSOLE = np.dtype(
    [
        ("machine", MACHINE),
        ("checkpoint", MACHINE),
        ("input_log", "u4", INPUT_LOG_CAPACITY),  # the packed inputs since the checkpoint
        ("input_count", "u2"),
        ("options", OPTIONS),
    ],
    align=True,
)


@routine
def _run_interpreted(m: Machine, step_input: Int) -> None:
    frames.run_interpreted_step(m, step_input, interpret_instruction)


def _run_speculative(m: Machine, disassembly: Disassembly, step_input: Int) -> None:
    def run_frame(m: Machine) -> None:
        def is_running() -> Int:
            m.guard_failed |= m.is_frame_overlong
            return m.frame_over | m.guard_failed == 0

        with ir.while_loop(is_running), if_then(run_translated(disassembly, m) == 0, 0.1):
            interpret_instruction(m)

    frames.run_step(m, step_input, run_frame)


def _sample_lookahead_input(options: Record, action: Int) -> Int:
    """Return the packed input for `action`. The draws match `sticky.sample_lookahead_delay`."""
    delay = Variable(0)
    with ir.breakable_block() as break_loop, ir.while_loop(lambda: delay.value < options.frameskip):
        options.rng_state = sticky.advance_rng(options.rng_state)
        with if_then(sticky.get_draw(options.rng_state) >= options.sticky_threshold):
            break_loop()
        delay.value += 1
    return frames.pack_input(options.codes[action], options.frameskip, delay.value)


def emit_step(disassembly: Disassembly) -> None:
    cartridge = disassembly.cartridge
    console, m = Record(MEMORY, CONSOLE), Machine(MEMORY, cartridge)
    checkpoint = Machine(console.get_field_pointer("checkpoint"), cartridge)
    options = Record(console.get_field_pointer("options"), OPTIONS)
    before = Machine(ir.allocate_stack(MACHINE.itemsize), cartridge)

    step_input, minimum_lives = Variable(ACTION), Variable(NO_MINIMUM_LIVES)
    is_lookahead = len(ACTION_NAMES) > ACTION
    with if_then(is_lookahead):
        step_input.value = _sample_lookahead_input(options, ACTION)
        minimum_lives.value = select(options.terminal_on_life_loss, m.lives, NO_MINIMUM_LIVES)
    frames.clear_dead_fields(m, step_input.value)
    before.copy_from(m)
    run_step = partial(_run_speculative, m, disassembly, step_input.value)
    uses_cache = is_lookahead & options.uses_cache
    transition_cache.run_cached(m, before, step_input.value, uses_cache, run_step)
    with if_then(m.guard_failed | (console.input_count == INPUT_LOG_CAPACITY), UNLIKELY):
        m.copy_from(checkpoint)
        index = Variable(0)
        with ir.while_loop(lambda: index.value < console.input_count):
            _run_interpreted(m, console.input_log[index.value])
            index.value += 1
        before.copy_from(m)
        _run_interpreted(m, step_input.value)
        m.unsupported |= m.guard_failed
    with if_then(m.latches_cleared | (before.valid_latches == ALL_LATCHES) | cartridge.rules.blind):
        checkpoint.copy_from(before)
        console.input_count = 0
    console.input_log[console.input_count] = step_input.value
    console.input_count += 1
    frames.store_outcome(m, is_cut_off=m.lives < minimum_lives.value)
    with if_then(is_lookahead & is_life_lost(before.lives, m.lives, m.done), UNLIKELY):
        frames.subtract_from_reward(options.get_field_pointer("life_loss_penalty"))
