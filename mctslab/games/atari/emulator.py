"""Stock ale-py, configured so that its state is a pure function of each frame's action."""

import struct
from pathlib import Path

from ale_py import Action, ALEInterface, ALEState, LoggerMode

from mctslab.games.atari.lives import CORRECTIONS, QBERT_RESERVE, has_qbert_restarted
from mctslab.games.atari.scores import get_score_limits, unwrap_reward
from mctslab.games.atari.state import ActionHistory, Checkpoint, extend_history, get_codes_between

ACTION_NAMES = tuple(Action(code).name for code in range(18))
NOOP = 0
RAM_SIZE = 128

INCOMPLETE_SNAPSHOT_ROMS = {"miniature_golf"}  # ale-py serialises its stroke count as a boolean


_UNKNOWN_HISTORY: ActionHistory = (None, b"")  # not a prefix of any state's history


class Emulator:
    """One ale-py instance. It is not thread-safe."""

    def __init__(self, rom: Path, mode: int | None = None, difficulty: int | None = None) -> None:
        self._rom, self._mode, self._difficulty = rom, mode, difficulty
        self._limits = get_score_limits(rom.stem)
        self._load_rom()
        self.history: ActionHistory = None  # the frames that led to the current state

    def _load_rom(self) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self.ale = ale = ALEInterface()
        self._has_restarted = False
        # Settings made after loadROM are ignored. `Atari` applies sticky actions itself, since
        # ale-py's snapshots omit the last action.
        ale.setFloat("repeat_action_probability", 0.0)
        ale.setInt("max_num_frames_per_episode", 0)
        ale.setInt("random_seed", 0)
        ale.loadROM(self._rom)
        self._set_variant(self._mode, self._difficulty)
        if (self._mode, self._difficulty) != (None, None):
            ale.reset_game()  # applies the mode and the difficulty

    def _set_variant(self, mode: int | None, difficulty: int | None) -> None:
        ale = self.ale
        if mode is not None:
            ale.setMode(self._check_variant("mode", mode, ale.getAvailableModes()))
        if difficulty is not None:
            difficulties = ale.getAvailableDifficulties()
            ale.setDifficulty(self._check_variant("difficulty", difficulty, difficulties))

    def _check_variant(self, name: str, value: int, available: list[int]) -> int:
        if value not in available:
            raise ValueError(f"{self._rom.stem}'s {name} must be one of {available}, not {value}")
        return value

    def is_game_over(self) -> bool:
        return self.ale.game_over() or self._has_restarted

    def get_lives(self) -> int:
        """Return the true number of lives, which is 0 once the game is over."""
        if self.is_game_over():
            return 0
        correction = CORRECTIONS.get(self._rom.stem)
        return correction(self.ale.lives(), self.ale.getRAM()) if correction else self.ale.lives()

    def _act(self, codes: bytes) -> int:
        """Play a frame for each code, and return the sum of ale-py's rewards."""
        return sum(map(self._act_in_qbert if self._rom.stem == "qbert" else self.ale.act, codes))

    def _act_in_qbert(self, code: int) -> int:
        """Play one frame. ale-py ends the game at a restart only where a C char is signed."""
        if self._has_restarted:
            return 0
        reserve, reward = self.ale.getRAM()[QBERT_RESERVE], self.ale.act(code)
        self._has_restarted = bool(has_qbert_restarted(reserve, self.ale.getRAM()[QBERT_RESERVE]))
        return 0 if self._has_restarted else reward

    def create_checkpoint(self) -> Checkpoint | None:
        """Return a checkpoint, or None if ale-py's snapshot is incomplete, as in mid-frame."""
        snapshot = self.ale.cloneState()
        if self._rom.stem in INCOMPLETE_SNAPSHOT_ROMS or not _is_between_frames(snapshot):
            return None
        return Checkpoint(self.history, snapshot)

    def seek(self, history: ActionHistory, checkpoint: Checkpoint | None = None) -> None:
        """Replay to the end of `history`, from the latest available state along it.

        That is the current state, `checkpoint` or a fresh load. Without a checkpoint no snapshot is
        restored, so the screen is valid too.
        """
        current, start = self.history, history
        while start and start is not current and not (checkpoint and start is checkpoint.history):
            start = start[0]
        self.history = _UNKNOWN_HISTORY  # in case of an interrupt
        if start is not current:
            self._restore_snapshot(checkpoint.snapshot) if checkpoint else self._load_rom()
        self._act(get_codes_between(start, history))
        self.history = history

    def _restore_snapshot(self, snapshot: ALEState) -> None:
        # In mid-frame, ale-py would run the restored state as the remainder of that frame.
        while not _is_between_frames(self.ale.cloneState()):
            self._load_rom() if self.ale.game_over() else self.ale.act(NOOP)
        self.ale.restoreState(snapshot)
        self._has_restarted = False

    def step(self, codes: bytes) -> float:
        """Play a frame for each code, and return the reward, corrected for score wrap-around."""
        history, self.history = extend_history(self.history, codes), _UNKNOWN_HISTORY
        reward = unwrap_reward(self._act(codes), self._limits)
        self.history = history
        return float(reward)


def _is_between_frames(state: ALEState) -> bool:
    """The 6502's 14th serialised integer is its stop reason: 1 if the TIA ended the frame."""
    return struct.unpack_from("<14i", state.serialize().partition(b"M6502Low")[2])[-1] == 1
