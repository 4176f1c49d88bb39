"""The TIA's six graphics objects, and the pixels that each of them covers.

A scanline is 40 cells of four pixels. An object's *coverage mask* has a bit for each cell that it
could touch, whatever its pattern. The mask is a cheap table lookup, and rules out most collisions.
"""

import itertools
from collections.abc import Callable, Iterable

from mctslab.games.atari.console.ir import Int, select
from mctslab.games.atari.console.machine import Machine
from mctslab.games.atari.console.memory import Table

PLAYER0, PLAYER1, MISSILE0, MISSILE1, BALL, PLAYFIELD = ALL_OBJECTS = range(6)
PLAYERS = (PLAYER0, PLAYER1)
MISSILES = (MISSILE0, MISSILE1)
WIDTH = 160
CELLS = WIDTH // 4
LANE_BITS = 8  # for each movable object in `positions` and `motions`

# The bits of `quirks`, which last until the end of the scanline. Bits 0 and 1 suppress a player's
# first copy. This one keeps the playfield's reflection opposite to CTRLPF's.
STALE_REFLECTION = 4

# By the low three bits of NUSIZ: the offsets of the copies, and a player's horizontal scale.
COPY_OFFSETS = ((0,), (0, 16), (0, 32), (0, 16, 32), (0, 64), (0,), (0, 32, 64), (0,))
PLAYER_SCALES = (1, 1, 1, 1, 1, 2, 1, 4)
_WIDTHS = 1, 2, 4, 8  # of a missile or the ball, which share their tables


def _compute_coverage(width: int, mode: int, x: int) -> int:
    starts = [x + offset for offset in COPY_OFFSETS[mode]]
    return sum(1 << cell % CELLS for x in starts for cell in range(x // 4, (x + width + 3) // 4))


def _compute_player_coverage(mode: int, x: int) -> int:
    return _compute_coverage(8 * PLAYER_SCALES[mode], mode, x + (PLAYER_SCALES[mode] > 1))


def _pack_tile(pixel_values: list[int]) -> int:
    """Pack `pixel_values` from bit 3 up, repeated at each multiple of 16 where a copy could be."""
    repeats = 0x0001_0001_0001_0001 if len(pixel_values) <= 8 else 1
    return sum(pixel << x for x, pixel in enumerate(pixel_values, 3)) * repeats


def _compute_player_tile(scale: int, reflected: bool, pattern: int) -> int:
    bits = range(8) if reflected else reversed(range(8))
    return _pack_tile([0] * (scale > 1) + [pattern >> b & 1 for b in bits for _ in range(scale)])


def _compute_playfield_coverage(register: int, reflected: bool, byte: int) -> int:
    first, bits = [(0, range(4, 8)), (4, range(7, -1, -1)), (12, range(8))][register]
    cells = [cell for cell, bit in enumerate(bits, first) if byte >> bit & 1]
    return sum(1 << cell | 1 << (CELLS - 1 - cell if reflected else 20 + cell) for cell in cells)


def _tabulate(compute_mask: Callable[..., int], *axes: Iterable[int]) -> Table:
    return Table(itertools.starmap(compute_mask, itertools.product(*axes)), "i8")


_PLAYER_COVERAGE = _tabulate(_compute_player_coverage, range(8), range(WIDTH))
_MISSILE_COVERAGE = _tabulate(_compute_coverage, _WIDTHS, range(8), range(WIDTH))
_PLAYFIELD_COVERAGE = _tabulate(_compute_playfield_coverage, range(3), range(2), range(256))
_PLAYER_TILE = _tabulate(_compute_player_tile, (1, 2, 4), range(2), range(256))
_MISSILE_TILE = _tabulate(lambda width: _pack_tile([1] * width), _WIDTHS)
SCALE_LOG2 = Table(scale // 2 for scale in PLAYER_SCALES)


def get_position(m: Machine, object_index: int) -> Int:
    return m.positions >> LANE_BITS * object_index & 0xFF


def get_distance(start: Int, end: Int, modulus: int = WIDTH) -> Int:
    """Return how far `end` is to the right of `start`, modulo `modulus`."""
    return select(end < start, end - start + modulus, end - start)


def _get_width_log2(m: Machine, object_index: int) -> Int:
    return (m.ctrlpf if object_index == BALL else m.nusiz[object_index - MISSILE0]) >> 4 & 3


def get_coverage(m: Machine, object_index: int, quirks: Int) -> Int:
    if object_index == PLAYFIELD:
        reflected = (m.ctrlpf & 1) ^ (quirks & STALE_REFLECTION != 0)
        parts = [_PLAYFIELD_COVERAGE[(2 * r + reflected) * 256 + m.playfield[r]] for r in range(3)]
        return parts[0] | parts[1] | parts[2]
    x = get_position(m, object_index)
    mode = 0 if object_index == BALL else m.nusiz[object_index % 2] & 7
    if object_index not in PLAYERS:
        return _MISSILE_COVERAGE[(_get_width_log2(m, object_index) * 8 + mode) * WIDTH + x]
    first_copy = _PLAYER_COVERAGE[select(SCALE_LOG2[mode], mode, 0) * WIDTH + x]
    return _PLAYER_COVERAGE[mode * WIDTH + x] & ~select(quirks >> object_index & 1, first_copy, 0)


def get_shared_cells(m: Machine, pair: tuple[int, int], quirks: Int) -> Int:
    """Return the mask of the cells in which the objects of `pair` could collide."""
    cells = get_coverage(m, pair[0], quirks) & get_coverage(m, pair[1], quirks)
    if pair != PLAYERS:
        return cells
    # Players are often adjacent within one cell. Aligning one to a cell boundary separates them.
    separation = get_distance(get_position(m, PLAYER0), get_position(m, PLAYER1))
    first, second = ((m.nusiz[player] & 7) * WIDTH for player in PLAYERS)
    return select(_PLAYER_COVERAGE[first] & _PLAYER_COVERAGE[second + separation], cells, 0)


def get_enable_bits(object_index: int) -> int:
    return 0xFF if object_index in PLAYERS else 2


def is_enabled(object_index: int, graphics: Int) -> Int:
    return graphics & get_enable_bits(object_index) != 0


def _get_graphics(m: Machine, object_index: int) -> Int:
    if object_index in MISSILES:
        return select(m.resmp[object_index - MISSILE0] & 2, 0, m.graphics[object_index])
    return select(m.vdel[object_index], m.old_graphics[object_index], m.graphics[object_index])


def may_be_enabled(m: Machine, object_index: int) -> Int:
    """Return whether the object is enabled now, or will be once its VDEL register is copied."""
    graphics = _get_graphics(m, object_index)
    graphics |= 0 if object_index in MISSILES else m.graphics[object_index]
    return is_enabled(object_index, graphics)


def get_pixels(m: Machine, object_index: int, cell: Int) -> Int:
    """Return the object's four pixels in a cell of its coverage mask, the leftmost in bit 0."""
    if object_index == PLAYFIELD:
        return 15
    graphics = _get_graphics(m, object_index)
    if object_index in PLAYERS:
        style = 2 * SCALE_LOG2[m.nusiz[object_index] & 7] + (m.refp[object_index] >> 3 & 1)
        tile = _PLAYER_TILE[style * 256 + graphics]
    else:
        is_visible = is_enabled(object_index, graphics)
        tile = select(is_visible, _MISSILE_TILE[_get_width_log2(m, object_index)], 0)
    return tile >> (get_distance(get_position(m, object_index), 4 * cell + 3) & 63) & 15
