"""Horizontal positions and HMOVE. Each movable object has one byte lane of a 64-bit integer.

So one addition moves all five objects.
"""

from mctslab.games.atari.console import objects
from mctslab.games.atari.console.collisions import DISJOINT, HBLANK_CLOCKS, notify_change
from mctslab.games.atari.console.ir import UNLIKELY, Int, if_then, minimum, select
from mctslab.games.atari.console.machine import CLOCKS_PER_CYCLE, CYCLES_PER_LINE, Machine, routine
from mctslab.games.atari.console.memory import Table, Variable
from mctslab.games.atari.console.objects import LANE_BITS, MISSILE0, WIDTH, get_position

ONE_PER_LANE = 0x0101_0101_0101_0101  # the three unused lanes stay at 0

# Where a player's new position lies, relative to the copies at its old position.
NO_COPY, START_OF_COPY, MID_COPY = range(3)

# Resets that ale-py special-cases: (cycles since HMOVE, cycle in the scanline) -> position.
_SPECIAL_RESETS = {
    MISSILE0: {(20, 23): 8},
    objects.MISSILE1: {(3, 6): 3},
    objects.BALL: {(18, 20): 10, (18, 23): 10, (3, 6): 3, (7, 10): 6, (6, 9): 5},
}


def _classify_reset(mode: int, x: int) -> int:
    for copy_offset in objects.COPY_OFFSETS[mode]:
        if 0 <= x - copy_offset < 4 + 8 * objects.PLAYER_SCALES[mode]:
            return START_OF_COPY if x - copy_offset < 4 else MID_COPY
    return NO_COPY


_RESET_CLASSES = Table(_classify_reset(mode, x) for mode in range(8) for x in range(WIDTH))


def _count_pulses(cycle: int) -> int:
    """Return how many of HMOVE's 15 pulses precede HBLANK's end (if early) or its start."""
    if cycle == CYCLES_PER_LINE - 1:
        return 15
    return min(((70 if _is_early_hmove(cycle) else 222) - 3 * cycle) // 4, 15)


def _is_early_hmove(cycle: Int) -> Int:
    return (cycle <= 20) | (cycle == CYCLES_PER_LINE - 1)


_PULSES = Table(map(_count_pulses, range(CYCLES_PER_LINE)))


def _replace_lane(lanes: Int, object_index: int, value: Int) -> Int:
    return lanes & ~(0xFF << LANE_BITS * object_index) | value << LANE_BITS * object_index


def set_position(m: Machine, object_index: int, x: Int) -> None:
    m.positions = _replace_lane(m.positions, object_index, x)


def get_reset_position(m: Machine, object_index: int) -> Int:
    """Return the position that RESP0, RESP1, RESM0, RESM1 or RESBL gives the object now."""
    cycle, delay = m.cycle % CYCLES_PER_LINE, 5 if object_index in objects.PLAYERS else 4
    x = CLOCKS_PER_CYCLE * cycle - HBLANK_CLOCKS
    x = select(x < 0, delay - 2, (x + delay) % WIDTH)
    for (hmove_age, line_cycle), position in _SPECIAL_RESETS.get(object_index, {}).items():
        x = select((cycle == line_cycle) & (m.now - m.hmove_cycle == hmove_age), position, x)
    return x


def get_reset_class(m: Machine, player: int, x: Int) -> Int:
    row = (m.nusiz[player] & 7) * WIDTH
    return _RESET_CLASSES[row + objects.get_distance(get_position(m, player), x)]


def set_motion(m: Machine, object_index: int, value: Int) -> None:
    if object_index == MISSILE0:  # ale-py emulates the TIA's Cosmic Ark starfield effect
        with if_then(m.now - m.hmove_cycle == 21, UNLIKELY):
            starts_starfield = (m.motions >> LANE_BITS * object_index & 15 == 7) & (value >> 4 == 6)
            notify_change(m, (MISSILE0,), m.clock, DISJOINT[MISSILE0], starts_starfield)
            m.starfield |= starts_starfield
    m.motions = _replace_lane(m.motions, object_index, value >> 4)


def clear_motions(m: Machine) -> None:
    m.motions = 0


def may_move(m: Machine) -> Int:
    """Return 0 if HMOVE has no effect: early in a scanline, with all motion registers at 0."""
    return m.motions | (m.cycle % CYCLES_PER_LINE > 12)


def apply_hmove(m: Machine) -> None:
    """Apply HMOVE. The fast path is a strobe at the start of a scanline, with no wrap-around."""
    cycle, eights = m.cycle % CYCLES_PER_LINE, 8 * ONE_PER_LANE
    lanes = m.positions + eights - (m.motions ^ eights)
    wraps = (lanes & (lanes | lanes << 1) << 1) >> 7 & ONE_PER_LANE  # 160 to 255
    positions = Variable(lanes)
    with if_then((cycle > 3) | wraps, 0.01):
        positions.value = _compute_hmove_positions(m.track_latches(0), m.motions, cycle)
    m.positions = positions.value


@routine
def _compute_hmove_positions(m: Machine, motions: Int, cycle: Int) -> Int:
    """A pulse in HBLANK moves an object 1 left. An early HMOVE also moves every object 8 right."""
    lanes = 0
    for object_index in range(5):
        requested_pulses = (motions >> LANE_BITS * object_index & 15) ^ 8
        pulses = minimum(requested_pulses, _PULSES[cycle])
        displacement = select(_is_early_hmove(cycle), 8 - pulses, pulses - requested_pulses)
        position = (get_position(m, object_index) + WIDTH + displacement) % WIDTH
        lanes |= position << LANE_BITS * object_index
    return lanes
