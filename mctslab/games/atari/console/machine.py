"""The mutable state of an Atari 2600 as one flat record, and the immutable cartridge.

Throughout this package, `m` is the `Machine` for which code is being emitted.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from mctslab.games.atari.console import ir
from mctslab.games.atari.console.bank_switching import Scheme
from mctslab.games.atari.console.ir import Int, Value
from mctslab.games.atari.console.memory import Array, Record, Table, emit_memcpy
from mctslab.games.atari.console.rules import Rules

CYCLES_PER_LINE = 76
CLOCKS_PER_CYCLE = 3  # a colour clock draws one pixel
CLOCKS_PER_LINE = CYCLES_PER_LINE * CLOCKS_PER_CYCLE
FRAME_TIMEOUT_CYCLES = 291 * CYCLES_PER_LINE  # from this cycle on, any TIA write ends the frame
ROM_SPACE = 4096  # addresses
RAM_SIZE = 128
ALL_LATCHES = 0x7FFF

MACHINE = np.dtype(
    [
        ("ram", "u1", RAM_SIZE),
        # The 6502. N is bit 7 of `n`, and Z is set when `z` is 0.
        *[(register, "u1") for register in ("a", "x", "y", "sp", "n", "z", "c", "v", "d", "i")],
        ("pc", "u2"),
        ("banks", "u2"),  # the bank in each window of the cartridge, as bit fields
        # The time within the frame is line + cycle. `line` is the start of an earlier scanline.
        ("line", "i4"),
        ("cycle", "i4"),
        ("frame_start_cycle", "i4"),
        ("frame_over", "u1"),
        # The RIOT timer.
        ("timer", "u1"),
        ("timer_shift", "u1"),
        ("timer_write_cycle", "i8"),
        ("timer_overrun", "i8"),  # cycles from underflow to the first read after it, or 0
        # The controllers.
        ("held_code", "u1"),  # the action code of the last frame
        ("switches", "u1"),
        ("port_a", "u1"),
        ("port_a_direction", "u1"),
        ("trigger", "u1"),
        ("paddle", "i4"),
        ("dump_disabled_cycle", "i8"),
        # The TIA.
        ("vblank", "u1"),
        ("ctrlpf", "u1"),
        ("nusiz", "u1", 2),
        ("refp", "u1", 2),
        ("resmp", "u1", 2),
        ("playfield", "u1", 3),
        ("graphics", "u1", 5),  # by object: GRP0, GRP1, ENAM0, ENAM1, ENABL
        ("old_graphics", "u1", 5),
        ("vdel", "u1", 5),
        ("quirks", "u1"),
        ("quirks_end_clock", "i4"),
        ("vsync_end_cycle", "i8"),
        ("hmove_cycle", "i8"),
        ("positions", "i8"),
        ("motions", "i8"),
        # Collision detection. See collisions.py.
        ("no_collision_mask", "i8"),
        ("latch_clock", "i4"),  # the latches are current to this colour clock, if INVALIDATED
        ("delayed_write_clock", "i4"),  # when a write takes effect, if after the next write
        ("latches", "u2"),
        ("valid_latches", "u2"),  # the latches computed continuously since the last CXCLR
        ("starfield", "u1"),  # the starfield effect is on, so missile 0 may be anywhere
        ("uncertain_latches", "u2"),  # the latches that the starfield may have set
        ("lives", "i2"),  # as ale-py counts them, which may lag behind the RAM
        # The results of the current step.
        ("reward", "i4"),
        ("done", "u1"),
        ("latches_cleared", "u1"),
        ("guard_failed", "u1"),  # a speculation failed, so the step must be deoptimised
        ("unsupported", "u1"),  # the game used a feature that is not emulated
        ("cartridge_ram", "u1", RAM_SIZE),  # last, to keep the hot fields adjacent
    ],
    align=True,
)


@dataclass(frozen=True)
class Cartridge:
    rom: Table  # all banks, concatenated
    scheme: Scheme
    rules: Rules
    display: range  # the colour clocks of a frame in which collisions are latched
    score_limits: tuple[int, ...]  # the values at which the score counter may wrap to 0

    def read_byte(self, bank: Int, address: Int) -> Int:
        size = self.scheme.bank_size
        return self.rom[bank * size + address % size]


class Machine(Record):
    """A `MACHINE` record, for code that computes only the latches in `tracked_latches`."""

    cartridge: Cartridge
    tracked_latches: int

    def __init__(self, pointer: Value, cartridge: Cartridge, latches: int = ALL_LATCHES) -> None:
        super().__init__(pointer, MACHINE)
        vars(self).update(cartridge=cartridge, tracked_latches=latches)

    def track_latches(self, latches: int) -> Machine:
        """Return a view of the same record, for code that computes the given `latches`."""
        view = Machine(self.pointer, self.cartridge, latches)
        view.cached.update(self.cached)
        return view

    @property
    def size(self) -> int:
        """The number of leading bytes that this cartridge can change, rounded up to a word."""
        return MACHINE.itemsize - (0 if self.cartridge.scheme.has_ram else RAM_SIZE)

    def copy_from(self, source: Machine) -> None:
        emit_memcpy(self.pointer, source.pointer, self.size)

    def load_words(self) -> list[Value]:
        return [Array(self.pointer, np.int64)[index] for index in range(self.size // 8)]

    @property
    def now(self) -> Int:
        """The 6502 cycle within the frame."""
        return self.line + self.cycle

    @property
    def clock(self) -> Int:
        """The colour clock within the frame."""
        return CLOCKS_PER_CYCLE * self.now

    @property
    def is_frame_overlong(self) -> Int:
        return self.now >= FRAME_TIMEOUT_CYCLES


def routine(body: Callable[..., Int]) -> Callable[..., Int]:
    """Decorate `body(machine, *integers)` to be emitted once and called, instead of inlined.

    A routine reads the machine's fields from memory. Its calling convention is callee-save, so a
    call on a cold path adds no cost to the hot path.
    """

    @functools.wraps(body)
    def emit_call(m: Machine, *arguments: Int) -> Int:
        def format_signature(pointer: Value, values: Iterable[Int]) -> str:
            operands = "".join(f", i64 {ir.to_operand(value)}" for value in values)
            return f"preserve_mostcc i64 @{name}(ptr noalias {pointer}{operands})"

        name = f"{body.__name__}_{m.tracked_latches:x}"
        callee = Machine(Value("%machine"), m.cartridge, m.tracked_latches)
        parameters = [Value(f"%argument{i}") for i in range(len(arguments))]
        header = f"internal {format_signature(callee.pointer, parameters)} noinline"
        ir.define_global(name, lambda: ir.build_function(header, lambda: body(callee, *parameters)))
        return ir.emit_value(f"call {format_signature(m.pointer, arguments)}")

    return emit_call


def get_site(bank: Int, pc: Int) -> Int:
    """Return an instruction's *site*: its bank and its address, as one integer."""
    return bank << 16 | pc
