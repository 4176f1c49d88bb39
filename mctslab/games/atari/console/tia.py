"""The TIA's registers, as far as they affect timing and collisions.

Where ale-py differs from the real chip, this follows ale-py.
"""

from mctslab.games.atari.console import collisions, controllers, motion, objects
from mctslab.games.atari.console.collisions import DISABLED, DISJOINT, notify_change
from mctslab.games.atari.console.ir import UNLIKELY, Int, if_then, maximum, minimum, select
from mctslab.games.atari.console.machine import (
    CLOCKS_PER_CYCLE,
    CLOCKS_PER_LINE,
    CYCLES_PER_LINE,
    Machine,
)
from mctslab.games.atari.console.memory import Variable
from mctslab.games.atari.console.objects import BALL, MISSILE0, PLAYERS, PLAYFIELD

# Of consecutive registers, one for each object, only the first is named.
VSYNC, VBLANK, WSYNC, NUSIZ, CTRLPF, REFP, PF, RESP = 0, 1, 2, 4, 0x0A, 0x0B, 0x0D, 0x10
GRP, HMP, VDELP, RESMP, HMOVE, HMCLR, CXCLR = 0x1B, 0x20, 0x25, 0x28, 0x2A, 0x2B, 0x2C
INPT = 8
OBJECT_REGISTERS = range(NUSIZ, CXCLR)  # these can affect collisions, but never timing
BLIND_DEAD_STORES = range(WSYNC, CXCLR)  # the value written cannot affect a blind game
NEVER = 1 << 62
_VDEL_TARGETS = {objects.PLAYER0: (objects.PLAYER1,), objects.PLAYER1: (objects.PLAYER0, BALL)}


def read_register(m: Machine, register: int, open_bus: Int, live_bits: int) -> Int:
    """Return a register's byte. The TIA drives bits 7 and 6, and the rest are open bus."""
    if register < INPT:
        driven = collisions.read_latches(m, register, m.clock, live_bits)
    else:
        driven = controllers.read_input(m, register - INPT) << 7 if register < INPT + 6 else 0
    return driven | open_bus & 0x3F


def write_register(m: Machine, register: int, value: Int) -> None:
    for first, count, handler in _WRITE_HANDLERS:
        if register in range(first, first + count):
            handler(m, register - first, value)


def start_next_frame(m: Machine) -> None:
    """Rebase every timestamp to the start of the current scanline."""
    collisions.update_latches(m, m.clock)
    m.quirks = _get_quirks(m, m.clock)
    m.quirks_end_clock = m.cartridge.display.start + CLOCKS_PER_LINE
    m.latch_clock = m.delayed_write_clock = 0
    m.no_collision_mask = collisions.INVALIDATED  # so that equal states have equal bytes

    shift = m.now - m.cycle % CYCLES_PER_LINE
    m.timer_write_cycle -= shift
    m.dump_disabled_cycle -= shift
    m.vsync_end_cycle -= shift
    m.hmove_cycle -= shift
    m.frame_start_cycle = m.cycle = m.now - shift
    m.line = m.frame_over = 0


def _get_quirks(m: Machine, clock: Int) -> Int:
    """Return `quirks` at `clock`. They expire at the end of a visible scanline, except the last."""
    beam_clock = minimum(maximum(clock, m.delayed_write_clock), m.cartridge.display.stop)
    return select(beam_clock <= m.quirks_end_clock, m.quirks, 0)


def _set_quirk(m: Machine, quirk: int, is_set: Int, clock: Int) -> None:
    m.quirks = _get_quirks(m, clock) & ~quirk | select(is_set, quirk, 0)
    last_clock = maximum(maximum(clock, m.delayed_write_clock) - 1, m.cartridge.display.start)
    m.quirks_end_clock = (last_clock // CLOCKS_PER_LINE + 1) * CLOCKS_PER_LINE


# Timing


def _write_vsync(m: Machine, _: int, value: Int) -> None:
    """End the frame when VSYNC is cleared, one scanline or more after it was set."""
    with if_then(value & 2):
        m.vsync_end_cycle = m.now + CYCLES_PER_LINE
    with if_then(m.now >= m.vsync_end_cycle):
        m.vsync_end_cycle, m.frame_over = NEVER, 1


def _write_vblank(m: Machine, _: int, value: Int) -> None:
    notify_change(m, objects.ALL_OBJECTS, m.clock + 1, collisions.IN_VBLANK)
    m.dump_disabled_cycle = select(m.vblank & ~value & 0x80, m.now, m.dump_disabled_cycle)
    m.vblank = value


def _strobe_wsync(m: Machine, _: int, value: Int) -> None:
    """Stall until the next scanline. A constant `cycle` lets LLVM fold the timestamps in it."""
    line_count = Variable(1)  # a branch is faster than the division
    with if_then((m.cycle < 1) | (m.cycle > CYCLES_PER_LINE), UNLIKELY):
        line_count.value = (m.cycle + CYCLES_PER_LINE - 1) // CYCLES_PER_LINE
    line = m.line + line_count.value * CYCLES_PER_LINE
    collisions.update_latches(m, CLOCKS_PER_CYCLE * line)
    m.line, m.cycle = line, 0


# Graphics


def _write_nusiz(m: Machine, player: int, value: Int) -> None:
    missile = MISSILE0 + player
    conditions = DISJOINT[player] | DISJOINT[missile]
    notify_change(m, (player, missile), m.clock + 8, conditions, m.nusiz[player] != value)
    m.nusiz[player] = value
    m.quirks &= ~(1 << player)


def _write_ctrlpf(m: Machine, _: int, value: Int) -> None:
    """Write CTRLPF. In the right half of a scanline, the reflection changes only on the next."""
    conditions = DISJOINT[BALL] | DISJOINT[PLAYFIELD]
    notify_change(m, objects.ALL_OBJECTS, m.clock, conditions, m.ctrlpf != value)
    is_right_half = CLOCKS_PER_CYCLE * (m.cycle % CYCLES_PER_LINE) >= collisions.HBLANK_CLOCKS + 79
    flipped = (m.ctrlpf ^ value) & 1
    with if_then(flipped | m.quirks & objects.STALE_REFLECTION):
        was_stale = _get_quirks(m, m.clock) & objects.STALE_REFLECTION != 0
        _set_quirk(m, objects.STALE_REFLECTION, is_right_half & (flipped ^ was_stale), m.clock)
    m.ctrlpf = value


def _write_refp(m: Machine, player: int, value: Int) -> None:
    notify_change(m, (player,), m.clock + 1)
    m.refp[player] = value


def _write_playfield(m: Machine, register_index: int, value: Int) -> None:
    clock = (m.clock + 5) & ~3  # at a cell boundary, 2 to 5 clocks later
    notify_change(m, (PLAYFIELD,), clock, DISJOINT[PLAYFIELD], m.playfield[register_index] != value)
    m.playfield[register_index] = value


def _write_graphics(m: Machine, object_index: int, value: Int) -> None:
    """Write GRPx or ENAxx. A write to GRPx also copies the VDEL registers of other objects."""
    delayed_objects = _VDEL_TARGETS.get(object_index, ())
    clock = m.clock + (object_index in PLAYERS)
    collisions.notify_graphics_change(m, object_index, delayed_objects, clock, value)
    m.graphics[object_index] = value
    for delayed_object in delayed_objects:
        m.old_graphics[delayed_object] = m.graphics[delayed_object]


def _write_vdel(m: Machine, register_index: int, value: Int) -> None:
    object_index = (*PLAYERS, BALL)[register_index]
    notify_change(m, (object_index,), m.clock, DISABLED[object_index], value & 1)
    m.vdel[object_index] = value & 1


# Positions


def _strobe_reset(m: Machine, object_index: int, value: Int) -> None:
    x = motion.get_reset_position(m, object_index)
    if object_index in PLAYERS:
        reset_class = motion.get_reset_class(m, object_index, x)
        clock = m.clock + select(reset_class == motion.MID_COPY, 11, 0)
        notify_change(m, objects.ALL_OBJECTS, clock, DISJOINT[object_index])
        _set_quirk(m, 1 << object_index, reset_class != motion.START_OF_COPY, clock)
        # The next write may be earlier.
        m.delayed_write_clock = maximum(m.delayed_write_clock, clock)
    else:
        clock = m.clock + (0 if object_index == BALL else 8)
        notify_change(m, (object_index,), clock, DISJOINT[object_index])
    motion.set_position(m, object_index, x)


def _write_resmp(m: Machine, player: int, value: Int) -> None:
    """Write RESMPx. A locked missile is hidden. On release it is centred on its player."""
    missile = MISSILE0 + player
    released = m.resmp[player] & ~value & 2
    notify_change(m, (missile,), m.clock, DISABLED[missile] | DISJOINT[missile], released)
    with if_then(released):
        centre_offset = 4 << objects.SCALE_LOG2[m.nusiz[player] & 7]
        x = (objects.get_position(m, player) + centre_offset) % objects.WIDTH
        motion.set_position(m, missile, x)
    m.resmp[player] = value


def _strobe_hmove(m: Machine, _: int, value: Int) -> None:
    with if_then(motion.may_move(m) | m.quirks):
        notify_change(m, objects.ALL_OBJECTS, m.clock, sum(DISJOINT))
        motion.apply_hmove(m)
        m.quirks &= objects.STALE_REFLECTION
    m.hmove_cycle = m.now


_WRITE_HANDLERS = (
    (VSYNC, 1, _write_vsync),
    (VBLANK, 1, _write_vblank),
    (WSYNC, 1, _strobe_wsync),
    (NUSIZ, 2, _write_nusiz),
    (CTRLPF, 1, _write_ctrlpf),
    (REFP, 2, _write_refp),
    (PF, 3, _write_playfield),
    (RESP, 5, _strobe_reset),
    (GRP, 5, _write_graphics),  # GRP0, GRP1, ENAM0, ENAM1, ENABL
    (HMP, 5, motion.set_motion),
    (VDELP, 3, _write_vdel),
    (RESMP, 2, _write_resmp),
    (HMOVE, 1, _strobe_hmove),
    (HMCLR, 1, lambda m, _, value: motion.clear_motions(m)),
    (CXCLR, 1, lambda m, _, value: collisions.clear_latches(m, m.clock)),
)
