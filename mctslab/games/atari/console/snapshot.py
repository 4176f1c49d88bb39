"""Convert an ale-py snapshot to the JIT emulator's state, so no reset sequence is emulated."""

import itertools
import re
import struct
from typing import Any

import numpy as np
from ale_py import ALEState

from mctslab.games.atari.console import bank_switching, objects
from mctslab.games.atari.console.collisions import INVALIDATED
from mctslab.games.atari.console.controllers import CONSOLE_SWITCHES
from mctslab.games.atari.console.machine import ALL_LATCHES, CLOCKS_PER_CYCLE, CYCLES_PER_LINE
from mctslab.games.atari.console.stepping import CONSOLE
from mctslab.games.atari.console.tia import NEVER

_BOOLEANS = {0xFAB1FAB2 - (1 << 32): 1, 0xBAD1BAD2 - (1 << 32): 0}

# The integers of each named block. `name*3` is a list, `name?` a boolean, and `_` is skipped.
_BLOCKS = {
    "System": "cycles",
    "M6502Low": "a x y sp _ pc n? v? _? d? i? not_zero? c? frame_ended",
    "M6532": """_ ram*128 timer timer_shift timer_write_cycle timer_read_cycle expired?
                port_a_direction""",
    "TIA": """frame_start display_start display_stop latch_clock _*3 vsync_end_clock _*2 vblank
              nusiz*2 _*4 ctrlpf _ refp?*2 playfield players*2 old_players*2 enabled?*3 old_ball?
              motions*5 vdel?*3 resmp?*2 latches positions*5 _*2 hmove_clock _? starfield? _ _?
              dump_disabled_cycle""",
}
_CARTRIDGES = {
    "F8": "banks*1",
    "F8SC": "banks*1 _ cartridge_ram*128",
    "F6": "banks*1",
    "E0": "_ banks*4",
}


def _get_scheme_name(data: bytes) -> str:
    match = re.search(rb"(.)\0\0\0(Cartridge\w+)", data, re.DOTALL)
    scheme_name = match[2][len("Cartridge") : ord(match[1])].decode() if match else "unknown"
    if scheme_name not in bank_switching.SCHEMES:
        raise RuntimeError(f'unsupported bank-switching scheme {scheme_name}: use model="ale"')
    return scheme_name


def _parse_snapshot(snapshot: ALEState) -> dict[str, Any]:
    """Return the snapshot's fields. The layout is private to ale-py, so it is validated here."""
    data = snapshot.serialize()
    scheme_name = _get_scheme_name(data)
    banks = [bank for _, bank in bank_switching.SCHEMES[scheme_name].fixed]
    values = {"paddle": struct.unpack_from("<i", data)[0], "banks": banks}
    blocks = _BLOCKS | {f"Cartridge{scheme_name}": _CARTRIDGES.get(scheme_name, "")}
    for block_name, fields in blocks.items():
        _, _, rest = data.partition(struct.pack("<i", len(block_name)) + block_name.encode())
        integers = iter(np.frombuffer(rest, "<i4", len(rest) // 4).tolist())
        for field in fields.split():
            name, _, count = field.partition("*")
            items = list(itertools.islice(integers, int(count or 1)))
            if not items or any((item in _BOOLEANS) != name.endswith("?") for item in items):
                raise RuntimeError(
                    f"cannot parse the {block_name} block of this ale-py version's snapshots: "
                    'use model="ale"'
                )
            items = [_BOOLEANS.get(item, item) for item in items]
            values[name.rstrip("?")] = items if count else items[0]
    return values


def get_scheme(snapshot: ALEState) -> bank_switching.Scheme:
    return bank_switching.SCHEMES[_get_scheme_name(snapshot.serialize())]


def get_display_clocks(snapshot: ALEState) -> range:
    saved = _parse_snapshot(snapshot)
    origin = saved["frame_start"]
    return range(saved["display_start"] - origin, saved["display_stop"] - origin)


def convert_snapshot(snapshot: ALEState, lives: int = 0, difficulty: int = 0) -> np.ndarray:
    """Return the bytes of a `CONSOLE` record. `snapshot` may be from within an overlong frame."""
    saved = _parse_snapshot(snapshot)
    origin = saved["frame_start"] // CLOCKS_PER_CYCLE
    line_cycle = (saved["cycles"] - origin) % CYCLES_PER_LINE
    frame_start_cycle, latch_clock = -origin, saved["latch_clock"] - saved["frame_start"]
    if saved["frame_ended"]:  # ale-py has not started the next frame yet
        origin, frame_start_cycle, latch_clock = saved["cycles"] - line_cycle, line_cycle, 0
    underflow_cycle = saved["timer_write_cycle"] + (saved["timer"] << saved["timer_shift"])
    vsync_end, playfield, vdel = saved["vsync_end_clock"], saved["playfield"], saved["vdel"]

    def pack_lanes(values: list[int], width: int = objects.LANE_BITS) -> int:
        return sum(value << width * lane for lane, value in enumerate(values))

    converted = {
        "n": saved["n"] << 7,
        "z": saved["not_zero"],
        "banks": pack_lanes(saved["banks"], bank_switching.LANE_BITS),
        "line": saved["cycles"] - origin - line_cycle,
        "cycle": line_cycle,
        "frame_start_cycle": frame_start_cycle,
        "latch_clock": latch_clock,
        "timer_write_cycle": saved["timer_write_cycle"] - origin,
        "timer_overrun": saved["expired"] * (saved["timer_read_cycle"] - underflow_cycle),
        "dump_disabled_cycle": saved["dump_disabled_cycle"] - origin,
        "refp": [8 * flag for flag in saved["refp"]],
        "resmp": [2 * flag for flag in saved["resmp"]],
        "playfield": [(playfield & 15) << 4, playfield >> 4 & 0xFF, playfield >> 12],
        "graphics": [*saved["players"], *(2 * flag for flag in saved["enabled"])],
        "old_graphics": [*saved["old_players"], 0, 0, 2 * saved["old_ball"]],
        "vdel": [*vdel[:2], 0, 0, vdel[2]],
        "vsync_end_cycle": NEVER if vsync_end > 1 << 30 else vsync_end // CLOCKS_PER_CYCLE - origin,
        "hmove_cycle": saved["hmove_clock"] // CLOCKS_PER_CYCLE - origin,
        "positions": pack_lanes(saved["positions"]),
        "motions": pack_lanes(saved["motions"]),
        "no_collision_mask": INVALIDATED,
        "valid_latches": ALL_LATCHES,
        "lives": lives,
        "switches": CONSOLE_SWITCHES | difficulty << 6,
    }
    console = np.zeros(1, CONSOLE)
    for name, value in (saved | converted).items():
        if name in (CONSOLE["machine"].names or ()):
            console["machine"][name] = console["checkpoint"][name] = value
    return console.view(np.uint8)
