"""An Atari game whose real steps and lookahead both run in ale-py."""

import functools
import hashlib
import operator
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mctslab._jit.generator import derive_key
from mctslab.games.atari import sticky
from mctslab.games.atari.emulator import ACTION_NAMES, NOOP, RAM_SIZE, Emulator
from mctslab.games.atari.lives import CORRECTIONS, is_life_lost
from mctslab.games.atari.options import Options
from mctslab.games.atari.roms import get_rom_path
from mctslab.games.atari.scores import SCORE_LIMITS_BY_ROM
from mctslab.games.atari.state import State

type StepResult = tuple[State, float, bool]
type PlayResult = tuple[State, list[float], bool]


class BatchResult(NamedTuple):
    """The result of `play_many`: one row for each action sequence."""

    rewards: np.ndarray  # one per step, and 0 after the lookahead has ended
    steps: np.ndarray  # the number of steps played
    done: np.ndarray  # whether the lookahead ended
    ram: np.ndarray
    lives: np.ndarray
    states: Sequence[State]


class Atari:
    """Any game of ale-py. Create one with `ml.make`. It is immutable, and so are its states.

    Parameters
    ----------
    name : str
        The ROM's id, such as "ms_pacman".
    options : Options
        The frameskip, the sticky actions, the variant and the handling of lives.
    max_frames : int, optional
        An episode's frame limit, as a Gymnasium id specifies it.

    Attributes
    ----------
    model : {"ale", "console"}
        The emulator for lookahead: ale-py or the JIT emulator.

    Raises
    ------
    ValueError
        If ale-py does not support the ROM, or the ROM has no such `mode` or `difficulty`.

    Examples
    --------
    >>> game = ml.make("seaquest", model="ale")
    >>> state, rewards, done = game.play(game.reset(seed=0), [0, 1, 1])
    >>> rewards, game.lives(state), game.ram(state).shape
    ([0.0, 0.0, 0.0], 4, (128,))
    """

    model = "ale"

    def __init__(self, name: str, options: Options, max_frames: int | None = None) -> None:
        self.name, self._options = name, options
        self.max_frames = max_frames
        self._path = get_rom_path(name)
        self._lock = threading.Lock()
        self._starts: dict[int, State] = {}  # by the count of no-op frames
        self._pending_start: State | None = None  # returned by `reset`, but not yet loaded
        self._stickiness = sticky.compute_threshold(options.repeat_action_probability)
        if (options.mode, options.difficulty) != (None, None):
            _ = self._lookahead_emulator  # raises if the cartridge has no such variant

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(self, name) and not name.startswith("_"):
            raise AttributeError(
                f"cannot set {name}={value!r}: an Atari game is immutable. Create another, as in "
                f"ml.make({self.name!r}, frameskip=15)"
            )
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        defaults = Options().settings()
        options = self.options.settings().items()
        changed = (f", {name}={value!r}" for name, value in options if value != defaults[name])
        return f"Atari({self.name!r}, model={self.model!r}{''.join(changed)})"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.name, self.options, self.max_frames)

    @property
    def options(self) -> Options:
        return self._options

    @property
    def version(self) -> int:
        """2 for the ROMs that need a specific correction of their score or lives, otherwise 1."""
        return 2 if self.name in {*SCORE_LIMITS_BY_ROM, *CORRECTIONS, "atlantis2"} else 1

    @property
    def parameters(self) -> dict[str, object]:
        """The options, as stored in an episode's key."""
        return self.options.get_stored_settings()

    @property
    def frames_per_step(self) -> int:
        return self.options.frameskip

    @functools.cached_property
    def action_codes(self) -> tuple[int, ...]:
        """ale-py's code for each action index. With the full action space, the two are equal."""
        if self.options.full_action_space:
            return tuple(range(len(ACTION_NAMES)))
        return tuple(action.value for action in self._lookahead_emulator.ale.getMinimalActionSet())

    @property
    def n_actions(self) -> int:
        return len(self.action_codes)

    @property
    def action_names(self) -> tuple[str, ...]:
        return tuple(ACTION_NAMES[code] for code in self.action_codes)

    @functools.cached_property
    def rom_hash(self) -> str:
        """The ROM's MD5 digest, by which emulators identify it."""
        return hashlib.md5(self._path.read_bytes(), usedforsecurity=False).hexdigest()

    def _load_emulator(self) -> Emulator:
        return Emulator(self._path, self.options.mode, self.options.difficulty)

    # Lookahead and rendering have separate emulators, so that they cannot affect real steps.
    _reference_emulator = functools.cached_property(_load_emulator)
    _lookahead_emulator = functools.cached_property(_load_emulator)
    _render_emulator = functools.cached_property(_load_emulator)

    def reset(self, seed: int = 0) -> State:
        """Return the state after a fresh load and, with `noop_max`, the no-op frames of `seed`."""
        noop_count = self.options.get_noop_count(seed)
        with self._lock:
            self._pending_start = self._starts.get(noop_count)
            if self._pending_start is None:
                self._starts[noop_count] = self._create_start(noop_count)
            return _resample_state(self._starts[noop_count], seed)._replace(frame=noop_count)

    def _create_start(self, noop_count: int) -> State:
        self._reference_emulator.seek(None)  # reset_game() would depend on earlier play
        self._reference_emulator.step(bytes([NOOP] * noop_count))
        initial = State(None, None, None, b"", 0, False, 0, 0, 0)
        return self._capture_state(self._reference_emulator, initial)

    def step(self, state: State, action: int) -> StepResult:
        """Play one step of the real episode. After game over, a step changes nothing."""
        codes = self._get_real_codes(state, action)
        if state.done:
            return state, 0.0, True
        with self._lock:
            if self._pending_start:  # a real episode starts from a fresh load, never a snapshot
                self._reference_emulator.seek(self._pending_start.history)
                self._pending_start = None
            self._reference_emulator.seek(state.history, state.checkpoint)
            reward = self._reference_emulator.step(codes)
            next_state = self._capture_state(self._reference_emulator, state, self.frames_per_step)
        return next_state, reward, next_state.done

    def play(self, state: State, actions: Iterable[int]) -> PlayResult:
        """Look ahead along `actions`. Return the last state, each step's reward, and done.

        The lookahead ends at game over, or at a lost life unless `lives="ignore"`. The rewards
        include `life_loss_penalty`.
        """
        steps = self._iterate_lookahead_codes(state, self._check_actions(actions))
        if state.done:
            return state, [], True
        rewards, rng_state, lives, done = [], state.rng_state, state.lives, False
        with self._lock:
            self._lookahead_emulator.seek(state.history, state.checkpoint)
            for codes, rng_state in steps:  # noqa: B007
                rewards.append(self._lookahead_emulator.step(codes))
                lives_before, lives = lives, self._lookahead_emulator.get_lives()
                if is_life_lost(lives_before, lives, self._lookahead_emulator.is_game_over()):
                    rewards[-1] -= self.options.life_loss_penalty
                is_terminal_loss = lives < lives_before and self.options.lives != "ignore"
                if done := self._lookahead_emulator.is_game_over() or is_terminal_loss:
                    state = state._replace(lives=lives_before)
                    break
            else:
                state = state._replace(lives=lives)
            if not rewards:  # atlantis2's lives are not in a snapshot, so they are stale here
                return state, [], False
            frame_count = len(rewards) * self.frames_per_step
            state = state._replace(rng_state=rng_state)
            return self._capture_state(self._lookahead_emulator, state, frame_count), rewards, done

    def play_many(self, states: State | Sequence[State], actions: ArrayLike) -> BatchResult:
        """Run `play` for each row of the 2-D array `actions`, from one state or one per row.

        With sticky actions the rows are independent samples, even if their states are equal.
        """
        return self._play_rows(*self._check_batch(states, actions))

    def _play_rows(self, start_states: Sequence[State], rows: np.ndarray) -> BatchResult:
        results = list(map(self.play, start_states, rows.tolist(), strict=True))
        end_states, rewards = [end_state for end_state, _, _ in results], np.zeros(rows.shape)
        for row, (_, row_rewards, _) in zip(rewards, results, strict=True):
            row[: len(row_rewards)] = row_rewards
        return BatchResult(
            rewards,
            steps=np.array([len(row_rewards) for _, row_rewards, _ in results], int),
            done=np.array([done for _, _, done in results], bool),
            ram=np.array([self.ram(end) for end in end_states], np.uint8).reshape(-1, RAM_SIZE),
            lives=np.array([end_state.lives for end_state in end_states], int),
            states=end_states,
        )

    @property
    def resample(self) -> Callable[[State, int], State] | None:
        """`resample(state, seed)` reseeds a state's sticky actions. None if they are off."""
        return _resample_state if self._stickiness else None

    @property
    def key(self) -> Callable[[State], Hashable]:
        """`key(state)` identifies a state: its RAM and, with sticky actions, its last action."""
        return operator.attrgetter(*("ram", "held_code") if self._stickiness else ("ram",))

    def finished(self, state: State) -> bool:
        return state.done

    def ram(self, state: State) -> np.ndarray:
        """Return a copy of the 128 bytes of RAM."""
        return np.frombuffer(state.ram, np.uint8).copy()

    def lives(self, state: State) -> int:
        """Return the lives left. That is 0 at the end, and always in a game that has none."""
        return state.lives

    def render(self, state: State) -> np.ndarray:
        """Return the RGB image. It replays the game, from the last rendered state if possible."""
        with self._lock:
            self._render_emulator.seek(state.history)
            return self._render_emulator.ale.getScreenRGB()

    def screens(self, actions: Iterable[int], seed: int = 0) -> Iterator[np.ndarray]:
        """Yield the RGB image after each step from the start. It needs no JIT compilation."""
        reference = Atari(self.name, self.options)
        state = reference.reset(seed)
        for action in actions:  # lazily, since they may come from a game in progress
            state, _, _ = reference.step(state, action)
            yield reference._reference_emulator.ale.getScreenRGB()

    def _capture_state(self, emulator: Emulator, before: State, frame_count: int = 0) -> State:
        """Return the current state of `emulator`, which is `frame_count` frames after `before`."""
        lives = emulator.get_lives()
        return before._replace(
            history=emulator.history,
            checkpoint=emulator.create_checkpoint() or before.checkpoint,
            memory=None,
            ram=emulator.ale.getRAM().tobytes(),
            lives=lives,
            done=emulator.is_game_over() or (lives < before.lives and self.options.lives == "one"),
            frame=before.frame + frame_count,
        )

    def _get_real_codes(self, state: State, action: int) -> bytes:
        """Return the action code of each frame of a real step."""
        frame_count, (action,) = self.frames_per_step, self._check_actions([action])
        if not self._stickiness:
            return self._step_codes[action]
        delay = sticky.get_real_delay(state.seed, state.frame, self._stickiness, frame_count)
        return bytes([state.held_code] * delay) + self._step_codes[action][delay:]

    def _iterate_lookahead_codes(
        self, state: State, actions: list[int]
    ) -> Iterator[tuple[bytes, int]]:
        """Yield each lookahead step's action codes, and the `rng_state` after it."""
        held_code, rng_state, delay = state.held_code, state.rng_state, 0
        for action in actions:
            if self._stickiness:
                delay, rng_state = sticky.sample_lookahead_delay(
                    rng_state, self._stickiness, self.frames_per_step
                )
            codes = bytes([held_code] * delay) + self._step_codes[action][delay:]
            held_code = codes[-1]
            yield codes, rng_state

    @functools.cached_property
    def _step_codes(self) -> list[bytes]:
        return [bytes([code] * self.frames_per_step) for code in self.action_codes]

    def _check_actions(self, actions: Iterable[int]) -> list[int]:
        """Return `actions` as a validated list. ale-py would exit the process on an invalid one."""
        indices, count = list(map(operator.index, actions)), len(self.action_codes)
        for action in (min(indices), max(indices)) if indices else ():
            if not 0 <= action < count:
                raise ValueError(f"{action=} in {self.name} must be from 0 to {count - 1}")
        return indices

    def _check_batch(
        self, states: State | Sequence[State], actions: ArrayLike
    ) -> tuple[Sequence[State], np.ndarray]:
        rows = np.asarray(actions)
        if rows.ndim != 2 or rows.dtype.kind not in "iu":
            raise ValueError(
                "actions must be a 2-D array of integers with a row for each sequence, not one "
                f"with dtype={rows.dtype} and shape={rows.shape}"
            )
        self._check_actions((rows.min(), rows.max()) if rows.size else ())
        start_states = [states] * len(rows) if isinstance(states, State) else list(states)
        if len(start_states) != len(rows):
            raise ValueError(f"got {len(start_states)} states for {len(rows)} rows of actions")
        if self._stickiness:
            first_rows: dict[int, int] = {}  # by rng_state
            for row, start in enumerate(start_states):
                if first_rows.setdefault(start.rng_state, row) != row:
                    rng_state = derive_key("row", start.rng_state, row)
                    start_states[row] = start._replace(rng_state=rng_state)
        return start_states, rows.astype(np.int32, order="C")


def _resample_state(state: State, seed: int) -> State:
    return state._replace(seed=seed, frame=0, rng_state=derive_key("sticky actions", seed))
