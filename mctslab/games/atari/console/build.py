"""Compile a game's ROM once, and cache the machine code on disk."""

import json
import threading
from pathlib import Path

import ale_py
import numpy as np

from mctslab._jit import compilation
from mctslab.games.atari.console.disassembly import Disassembly
from mctslab.games.atari.console.games import GAMES
from mctslab.games.atari.console.linker import Program, compile_step
from mctslab.games.atari.console.machine import ROM_SPACE, Cartridge
from mctslab.games.atari.console.memory import Table
from mctslab.games.atari.console.profiler import count_events, parse_profile
from mctslab.games.atari.console.rules import Rules
from mctslab.games.atari.console.snapshot import convert_snapshot, get_display_clocks, get_scheme
from mctslab.games.atari.console.stepping import emit_step
from mctslab.games.atari.emulator import Emulator
from mctslab.games.atari.roms import get_rom_path
from mctslab.games.atari.scores import get_score_limits
from mctslab.log import logger

PROFILE_STEPS = 4_000
INPUT_TRACES = Path(__file__).with_name("input_traces.json")  # one base-18 digit per action
PROFILES = Path(__file__).with_name("profiles.npz")  # written by `save_profiles`

_programs: dict[str, Program] = {}  # never evicted, because searches hold their addresses
_lock = threading.Lock()


def load_input_trace(name: str) -> list[int]:
    return [int(digit, 18) for digit in json.loads(INPUT_TRACES.read_bytes()).get(name, "")]


def _load_cartridge(rom: Path, rules: Rules) -> tuple[Cartridge, ale_py.ALEState]:
    """Return the cartridge of `rom`, and a snapshot of its initial state."""
    image, snapshot = rom.read_bytes(), Emulator(rom).ale.cloneState()
    banks = Table(image * max(ROM_SPACE // len(image), 1))  # a 2K ROM is mirrored
    scheme, display = get_scheme(snapshot), get_display_clocks(snapshot)
    return Cartridge(banks, scheme, rules, display, get_score_limits(rom.stem)), snapshot


def profile_rom(rom: Path, rules: Rules, steps: int = PROFILE_STEPS) -> np.ndarray:
    """Return the event counts of `steps` random steps, and of the ROM's input trace."""
    cartridge, snapshot = _load_cartridge(rom, rules)
    return count_events(cartridge, convert_snapshot(snapshot), steps, load_input_trace(rom.stem))


def compile_rom(rom: Path, rules: Rules, event_counts: np.ndarray) -> bytes:
    """Return the object code of the translation of `rom`, guided by its `event_counts`."""
    disassembly = Disassembly(_load_cartridge(rom, rules)[0], parse_profile(event_counts))
    return compile_step(lambda: emit_step(disassembly))


def load_event_counts(name: str) -> np.ndarray:
    """Return the game's stored profile, or else profile it."""
    with np.load(PROFILES) as stored:
        return stored[name] if name in stored else profile_rom(get_rom_path(name), GAMES[name])


def save_profiles() -> None:
    """Profile every game again, and overwrite `PROFILES`."""
    profiles = {name: profile_rom(get_rom_path(name), rules) for name, rules in GAMES.items()}
    np.savez_compressed(PROFILES, allow_pickle=False, **profiles)


def get_machine_code(name: str) -> bytes:
    rom, package = get_rom_path(name), Path(__file__).parent
    shared_modules = map(package.with_name, ("emulator.py", "lives.py", "scores.py", "sticky.py"))
    sources = package, PROFILES, *shared_modules
    key = f"{name}-{compilation.compute_fingerprint(*sources, rom, ale_py.__version__)}"
    code = compilation.load_cache_entry(key)
    if code is None:
        logger.info(f"Compiling {name} for the JIT emulator...")
        code = compile_rom(rom, GAMES[name], load_event_counts(name))
        compilation.save_cache_entry(key, code)
    return code


def load_program(name: str) -> Program:
    with _lock:
        if name not in _programs:
            _programs[name] = Program(get_machine_code(name))
        return _programs[name]
