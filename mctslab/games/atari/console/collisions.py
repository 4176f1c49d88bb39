"""The TIA's collision latches, computed without rendering.

The objects' state is constant between two TIA writes. Usually each pair of objects then satisfies a
*no-collision condition*: one of them is disabled, or their coverage masks are disjoint.
`no_collision_mask` has bits for the conditions relied on, so a write only tests whether it
invalidates one of them. If it does, the mask becomes `INVALIDATED`. From then on each write first
checks the interval since the previous write, until every pair satisfies a condition again.
"""

import functools
import operator
from collections.abc import Iterable, Iterator

from mctslab.games.atari.console import ir, objects
from mctslab.games.atari.console.ir import UNLIKELY, Int, if_then, maximum, minimum, select
from mctslab.games.atari.console.machine import (
    ALL_LATCHES,
    CLOCKS_PER_CYCLE,
    CLOCKS_PER_LINE,
    Machine,
    routine,
)
from mctslab.games.atari.console.memory import Variable

PLAYER0, PLAYER1, MISSILE0, MISSILE1, BALL, PLAYFIELD = objects.ALL_OBJECTS
HBLANK_CLOCKS = CLOCKS_PER_LINE - objects.WIDTH  # at the start of each scanline

# The pairs that bits 7 and 6 of each collision register report.
COLLISION_REGISTERS = (
    ((MISSILE0, PLAYER1), (MISSILE0, PLAYER0)),
    ((MISSILE1, PLAYER0), (MISSILE1, PLAYER1)),
    ((PLAYER0, PLAYFIELD), (PLAYER0, BALL)),
    ((PLAYER1, PLAYFIELD), (PLAYER1, BALL)),
    ((MISSILE0, PLAYFIELD), (MISSILE0, BALL)),
    ((MISSILE1, PLAYFIELD), (MISSILE1, BALL)),
    ((BALL, PLAYFIELD),),
    ((PLAYER0, PLAYER1), (MISSILE0, MISSILE1)),
)
LATCH_MASKS = {pair: 1 << bit for bit, pair in enumerate(sum(COLLISION_REGISTERS, ()))}
_STARFIELD_LATCHES = sum(latch for pair, latch in LATCH_MASKS.items() if MISSILE0 in pair)

# The bits of `no_collision_mask`. Each movable object has nine: the bits of its graphics register
# that would enable it, and one that only `INVALIDATED` sets. So a graphics write needs one test.
_DISABLED_LANE_BITS = 9
DISABLED = [objects.get_enable_bits(i) << _DISABLED_LANE_BITS * i for i in range(PLAYFIELD)]
DISJOINT = [1 << 48 + object_index for object_index in objects.ALL_OBJECTS]
IN_VBLANK, _SIGN_BIT, INVALIDATED = 1 << 56, -1 << 63, -1


def _or_masks(masks: Iterable[Int]) -> Int:
    return functools.reduce(operator.or_, masks, 0)


def _get_tracked_pairs(m: Machine) -> dict[tuple[int, int], int]:
    return {pair: latch for pair, latch in LATCH_MASKS.items() if latch & m.tracked_latches}


def _get_object_latches(m: Machine, object_index: int) -> int:
    return sum(latch for pair, latch in _get_tracked_pairs(m).items() if object_index in pair)


def get_register_latches(register: int, bits: int = 0xC0) -> int:
    """Return the mask of the latches that `bits` of a TIA read register report."""
    pairs = COLLISION_REGISTERS[register] if register < len(COLLISION_REGISTERS) else ()
    pairs_by_bit = zip((0x80, 0x40), pairs, strict=False)
    return sum(LATCH_MASKS[pair] for bit, pair in pairs_by_bit if bit & bits)


def notify_change(
    m: Machine,
    object_indices: Iterable[int],
    clock: Int,
    invalidates: int = 0,
    has_changed: Int = 1,
    test_mask: Int = None,
) -> None:
    """Account for a write that changes `object_indices` at the colour clock `clock`.

    If `has_changed`, the conditions in `invalidates` no longer hold. The emitted code does nothing
    unless `no_collision_mask` has a bit of `test_mask`.
    """
    if not any(_get_object_latches(m, object_index) for object_index in object_indices):
        return
    test_mask = (invalidates or _SIGN_BIT) if test_mask is None else test_mask
    # Only translated code may skip: the generic bus needs `latch_clock` after every write.
    with if_then(m.no_collision_mask & test_mask if m.cached else 1, 0.05):
        # WSYNC has checked up to the start of its scanline, and nothing collides in HBLANK.
        is_hblank = ir.is_provably_true(clock - CLOCKS_PER_CYCLE * m.line <= HBLANK_CLOCKS)
        with if_then(select(is_hblank, 0, m.no_collision_mask < 0)):
            m.no_collision_mask = _detect_collisions(m, clock)
        is_invalidated = (m.no_collision_mask & invalidates != 0) & (has_changed != 0)
        m.no_collision_mask = select(is_invalidated, INVALIDATED, m.no_collision_mask)
        m.latch_clock = clock


def notify_graphics_change(
    m: Machine, object_index: int, delayed_objects: Iterable[int], clock: Int, value: Int
) -> None:
    test_mask = (value | 0x100) << _DISABLED_LANE_BITS * object_index
    is_enabled, conditions = objects.is_enabled(object_index, value), DISABLED[object_index]
    notify_change(m, (object_index, *delayed_objects), clock, conditions, is_enabled, test_mask)


def update_latches(m: Machine, clock: Int) -> None:
    """Bring the latches up to date, to the colour clock `clock`."""
    notify_change(m, objects.ALL_OBJECTS, clock)


def clear_latches(m: Machine, clock: Int) -> None:
    m.latches, m.latches_cleared, m.latch_clock = 0, 1, clock
    m.no_collision_mask, m.uncertain_latches = INVALIDATED, 0
    if not m.cartridge.rules.blind:  # its stale TIA state would set the wrong latches
        m.valid_latches = ALL_LATCHES


def invalidate_latches_except(m: Machine, latches: int) -> None:
    """Stop computing the latches outside `latches`, until the next CXCLR."""
    m.valid_latches &= latches


def read_latches(m: Machine, register: int, clock: Int, live_bits: int) -> Int:
    """Return those of bits 7 and 6 of a collision register that are in `live_bits`."""
    if not (latches := get_register_latches(register, live_bits)):
        return 0
    update_latches(m, clock)
    m.guard_failed |= latches & ~(m.valid_latches | m.latches) != 0
    if starfield_latches := latches & _STARFIELD_LATCHES:
        m.unsupported |= m.uncertain_latches & starfield_latches != 0
    latch_by_bit = {bit: get_register_latches(register, bit) for bit in (0x80, 0x40)}
    return _or_masks(select(m.latches & latch, bit, 0) for bit, latch in latch_by_bit.items())


@routine
def _detect_collisions(m: Machine, end_clock: Int) -> Int:
    """Set the latches for the interval since `latch_clock`. Return the new `no_collision_mask`."""
    with if_then(m.vblank & 2, 0.05):
        ir.emit_return(IN_VBLANK)
    pending_latches = m.valid_latches & ~(m.latches | m.uncertain_latches)
    mask, candidates = Variable(0), Variable(0)
    for pair, latch in _get_tracked_pairs(m).items():
        with if_then(pending_latches & latch), ir.breakable_block() as next_pair:
            for condition_bits, holds in _iterate_conditions(m, pair):
                with if_then(holds):
                    mask.value |= condition_bits
                    next_pair()
            candidates.value |= latch
    with if_then(candidates.value, 0.2):
        ir.emit_return(_compare_pixels(m, candidates.value, end_clock))
    return mask.value


def _iterate_conditions(m: Machine, pair: tuple[int, int]) -> Iterator[tuple[int, Int]]:
    """Yield each no-collision condition of `pair`, cheapest first: its bits, and if it holds."""
    for object_index in pair:
        if object_index != PLAYFIELD:
            yield DISABLED[object_index], objects.may_be_enabled(m, object_index) == 0
    # The starfield displaces missile 0.
    is_coverage_invalid = m.starfield if MISSILE0 in pair else 0
    is_coverage_invalid |= m.quirks & objects.STALE_REFLECTION if PLAYFIELD in pair else 0
    are_disjoint = objects.get_shared_cells(m, pair, 0) | is_coverage_invalid == 0
    yield DISJOINT[pair[0]] | DISJOINT[pair[1]], are_disjoint


@routine
def _compare_pixels(m: Machine, candidates: Int, end_clock: Int) -> Int:
    """Set those latches in `candidates` whose objects have a pixel in common."""
    display = m.cartridge.display
    first_clock = maximum(m.latch_clock, m.delayed_write_clock)
    first_clock = minimum(maximum(first_clock, display.start), display.stop)
    start, end_clock = Variable(first_clock), minimum(end_clock, display.stop)
    with if_then(m.quirks, 0.05):
        with if_then(first_clock <= m.quirks_end_clock):
            end = minimum(end_clock, m.quirks_end_clock)
            _scan_with_quirks(m.track_latches(ALL_LATCHES), candidates, first_clock, end)
            with if_then(end_clock == end):
                ir.emit_return(INVALIDATED)
            start.value = m.quirks_end_clock
        m.quirks = 0
    _scan_pixels(m, candidates, start.value, end_clock, quirks=0)
    return INVALIDATED


@routine
def _scan_with_quirks(m: Machine, candidates: Int, start: Int, end: Int) -> None:
    _scan_pixels(m, candidates, start, end, m.quirks)


def _scan_pixels(m: Machine, candidates: Int, start: Int, end: Int, quirks: Int) -> None:
    def scan_pair(pair: tuple[int, int], latch: int) -> None:
        shared_cells = Variable(objects.get_shared_cells(m, pair, quirks) & cells)
        with ir.while_loop(lambda: shared_cells.value):
            cell = ir.count_trailing_zeros(shared_cells.value)
            shared_cells.value &= shared_cells.value - 1
            overlap = objects.get_pixels(m, pair[0], cell) & objects.get_pixels(m, pair[1], cell)
            with if_then(overlap, 0.1), if_then(overlap & _get_beam_pixels(cell, start, end)):
                m.latches |= latch & ~m.uncertain_latches
                shared_cells.value = 0

    cells = _get_beam_cells(start, end)
    with if_then((start < end) & (cells != 0)):
        with if_then(m.starfield, UNLIKELY):
            m.uncertain_latches |= candidates & _STARFIELD_LATCHES
        for pair, latch in _get_tracked_pairs(m).items():
            with if_then(candidates & latch, 0.3):
                scan_pair(pair, latch)


def _get_beam_cells(start: Int, end: Int) -> Int:
    """Return the mask of the cells that the beam enters between two colour clocks."""
    cells_per_line = CLOCKS_PER_LINE // 4
    mask = (1 << minimum(((end + 3) >> 2) - (start >> 2), cells_per_line)) - 1
    first_cell = (start >> 2) % cells_per_line
    return (mask << first_cell | mask >> (cells_per_line - first_cell)) >> HBLANK_CLOCKS // 4


def _get_beam_pixels(cell: Int, start: Int, end: Int) -> Int:
    """Return the mask of the pixels of `cell` that the beam draws between two colour clocks."""
    beam, clock = start % CLOCKS_PER_LINE, HBLANK_CLOCKS + 4 * cell
    delays = (objects.get_distance(beam, clock + pixel, CLOCKS_PER_LINE) for pixel in range(4))
    return _or_masks((delay < end - start) << pixel for pixel, delay in enumerate(delays))
