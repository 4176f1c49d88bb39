"""ale-py's `reset_game`, which restarts the console without reloading the ROM.

Its result depends on earlier play in two ways. The RIOT timer starts from the next draw of a
generator that only a load reseeds, so the count of resets matters. And the RAM is not cleared.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from ale_py import ALEState

from mctslab.games.atari.console.snapshot import convert_snapshot
from mctslab.games.atari.emulator import RAM_SIZE, Emulator

MAX_CACHED_STARTS = 1024  # of about 20 kB each

# By ROM: the RAM indices that its boot code leaves uncleared, or reads before it clears them.
# Every other game of the JIT emulator overwrites the whole RAM first.
PERSISTENT_RAM: dict[str, list[int]] = {
    "ice_hockey": list(range(RAM_SIZE)),
    "kung_fu_master": list(range(RAM_SIZE)),
    "pooyan": [0x7A, 0x7B],
    "seaquest": [0x7B],
    "time_pilot": [0x00],
    "venture": [0x7B, 0x7C, 0x7D],
}


class Start(NamedTuple):
    """The inputs of one `reset_game`, and the state after it."""

    reset_count: int  # since the ROM was loaded
    previous_snapshot: ALEState  # of the previous start. It holds the timer's generator
    previous_ram: bytes
    snapshot: ALEState
    frame_count: int  # ale-py counts the frames that select a mode as part of the episode
    memory: np.ndarray  # the JIT emulator's state


class ResettableEmulator(Emulator):
    """An ale-py instance that computes and replays the starts of any number of environments."""

    def __init__(self, rom: Path, mode: int | None, difficulty: int | None) -> None:
        super().__init__(rom)  # given a variant, it would call reset_game
        self._set_variant(mode, difficulty)
        self._switch_difficulty = difficulty or 0
        self._persistent_indices = np.array(PERSISTENT_RAM.get(rom.stem, []), np.intp)
        self._starts: dict[tuple[int, bytes], Start] = {}
        self.loaded = self._capture_start(0, self.ale.cloneState(), b"")

    def _capture_start(self, reset_count: int, snapshot: ALEState, ram: bytes) -> Start:
        state = self.ale.cloneState(), self.ale.getEpisodeFrameNumber(), self.create_memory()
        return Start(reset_count, snapshot, ram, *state)

    def create_memory(self) -> np.ndarray:
        """Return the current state as the JIT emulator's memory."""
        return convert_snapshot(self.ale.cloneState(), self.get_lives(), self._switch_difficulty)

    def get_next_start(self, previous: Start, ram: np.ndarray) -> Start:
        """Return the start that follows an episode that began at `previous` and left `ram`."""
        key = previous.reset_count + 1, ram[self._persistent_indices].tobytes()
        if key not in self._starts:
            if len(self._starts) == MAX_CACHED_STARTS:
                del self._starts[next(iter(self._starts))]
            inputs = previous.snapshot, ram.tobytes()
            self.reset_game(*inputs)
            self._starts[key] = self._capture_start(key[0], *inputs)
        return self._starts[key]

    def reset_game(self, previous_snapshot: ALEState, previous_ram: bytes) -> None:
        """Run `reset_game` on these inputs. Unlike a restored snapshot, the result is complete."""
        self._restore_snapshot(previous_snapshot)
        for index, value in enumerate(previous_ram):
            self.ale.setRAM(index, value)
        self.ale.reset_game()
        self.history = None
