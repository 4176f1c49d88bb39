"""The JIT emulator's games as Gymnasium environments with RAM observations. See docs/atari.md.

The kernel is called once for each frame, since ale-py's `info` and frame limit count frames.
"""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from mctslab import checks
from mctslab._jit.calls import run_kernel
from mctslab._jit.generator import derive_key
from mctslab._jit.rows import play_rows
from mctslab.games.atari import console_games, sticky
from mctslab.games.atari.console.build import load_program
from mctslab.games.atari.console.stepping import CONSOLE
from mctslab.games.atari.emulator import ACTION_NAMES, NOOP, RAM_SIZE
from mctslab.games.atari.options import MAX_FRAMESKIP, Options
from mctslab.games.atari.resets import ResettableEmulator
from mctslab.games.atari.roms import get_rom_path

_NO_FRAME_LIMIT = 2**62
_METADATA = {"render_modes": ["rgb_array"], "render_fps": 30}


class _Settings:
    """The validated arguments of `AtariRamEnv`, and what its consoles share."""

    def __init__(
        self,
        game: str,
        mode: int | None = None,
        difficulty: int | None = None,
        obs_type: str = "ram",
        frameskip: int | tuple[int, int] = 4,
        repeat_action_probability: float = 0.25,
        full_action_space: bool = False,
        continuous: bool = False,
        continuous_action_threshold: float = 0.5,
        max_num_frames_per_episode: int | None = None,
        render_mode: str | None = None,
        sound_obs: bool = False,
    ) -> None:
        if game not in console_games():
            raise checks.make_unknown_name_error("game of the JIT emulator", game, console_games())
        for name, value, supported in (
            ("obs_type", obs_type, ["ram"]),
            ("continuous", continuous, [False]),
            ("sound_obs", sound_obs, [False]),
            ("render_mode", render_mode, [None, "rgb_array"]),
        ):
            if value not in supported:
                raise ValueError(
                    f"{name}={value!r} is unsupported: pass {' or '.join(map(repr, supported))}, "
                    "or use the game's ALE/...-v5 id"
                )
        self.frameskip_range = frameskip if isinstance(frameskip, tuple) else None
        if isinstance(frameskip, tuple):
            bounds = [checks.check_integer("frameskip", x, 1, MAX_FRAMESKIP) for x in frameskip]
            if len(bounds) != 2 or bounds[0] >= bounds[1]:
                raise ValueError(f"{frameskip=} must be an integer, or (low, high) with low < high")
            frameskip = bounds[1] - 1
        self.options = Options(
            frameskip=frameskip,
            repeat_action_probability=repeat_action_probability,
            full_action_space=full_action_space,
            mode=mode,
            difficulty=difficulty,
        )
        frame_limit = 0 if max_num_frames_per_episode is None else max_num_frames_per_episode
        frame_limit = checks.check_integer("max_num_frames_per_episode", frame_limit, 0)
        self.game, self.render_mode = game, render_mode
        self.frame_limit = frame_limit or _NO_FRAME_LIMIT
        self.sticky_threshold = sticky.compute_threshold(repeat_action_probability)
        self.emulator = emulator = self.load_emulator()
        ale = emulator.ale
        self.load_frame_count = ale.getFrameNumber()  # double_dunk's menu takes frames
        start = emulator.get_next_start(emulator.loaded, ale.getRAM())
        if self.frame_limit <= start.frame_count:
            raise ValueError(
                f"max_num_frames_per_episode={frame_limit} must exceed the {start.frame_count} "
                f"frames that select {mode=}"
            )
        actions = ale.getLegalActionSet() if full_action_space else ale.getMinimalActionSet()
        self.codes = [action.value for action in actions]
        # By action: its index, once for each frame of the longest step.
        self.frame_actions = {index: bytes([index] * frameskip) for index in range(len(actions))}
        self.action_rows = np.array(list(map(list, self.frame_actions.values())), np.int32)
        self.kernel = load_program(game).address

    def load_emulator(self) -> ResettableEmulator:
        options = self.options
        return ResettableEmulator(get_rom_path(self.game), options.mode, options.difficulty)

    def make_action_error(self, action: object) -> ValueError:
        return ValueError(f"{action=} in {self.game} must be from 0 to {len(self.codes) - 1}")


class _Console:
    """One environment's JIT `memory`, and the log from which ale-py can replay its episode."""

    def __init__(self, settings: _Settings, memory: np.ndarray) -> None:
        self.settings, self.memory, self.ram = settings, memory, memory[:RAM_SIZE]
        self.machine, self._options = (memory.view(CONSOLE)[key] for key in ("machine", "options"))
        self.log = bytearray()  # the action of each frame. The last step's may not all be played
        self.load(None)

    def load(self, seed: int | None) -> tuple[int, int]:
        """Return to the freshly loaded ROM. Derive two seeds from `seed` as ale-py does."""
        numpy_seed, sticky_seed = np.random.SeedSequence(seed).generate_state(2)
        self.np_random = np.random.default_rng(int(numpy_seed))
        self._start = self.settings.emulator.loaded
        self._set_memory(self._start.memory, derive_key("sticky actions", int(sticky_seed)))
        return numpy_seed, sticky_seed

    def reset(self) -> int:
        """Start the next episode, and return its initial frame number."""
        self._start = self.settings.emulator.get_next_start(self._start, self.ram)
        self._rng_state = self._options["rng_state"].item()  # of the replay, as are the next two
        self._held_code, self._replayed_count = NOOP, -1
        self._set_memory(self._start.memory, self._rng_state)
        self.log[:] = bytes(self._start.frame_count)
        return self._start.frame_count

    def _set_memory(self, memory: np.ndarray, rng_state: int) -> None:
        self.memory[:] = memory
        options, codes = self._options, self.settings.codes
        options["codes"][0, : len(codes)], options["frameskip"] = codes, 1
        options["sticky_threshold"] = self.settings.sticky_threshold
        options["rng_state"] = rng_state

    def sample_frameskip(self) -> int:
        assert self.settings.frameskip_range
        return int(self.np_random.integers(*self.settings.frameskip_range))

    @functools.cached_property
    def _emulator(self) -> ResettableEmulator:
        return self.settings.load_emulator()

    def _replay(self, frame_count: int) -> float:
        """Advance ale-py to `frame_count` frames or game over, and return the reward on the way."""
        emulator, threshold, reward = self._emulator, self.settings.sticky_threshold, 0.0
        if self._replayed_count < 0:
            emulator.reset_game(self._start.previous_snapshot, self._start.previous_ram)
            self._replayed_count = self._start.frame_count
        while self._replayed_count < frame_count and not emulator.is_game_over():
            delay, self._rng_state = sticky.sample_lookahead_delay(self._rng_state, threshold, 1)
            if not delay:
                self._held_code = self.settings.codes[self.log[self._replayed_count]]
            reward += emulator.step(bytes([self._held_code]))
            self._replayed_count += 1
        return reward

    def fall_back(self, first_frame: int, frame_count: int) -> tuple[float, int, bool]:
        """Play an unsupported step in ale-py. Return its reward, its frames and game over."""
        self._replay(first_frame)
        reward, emulator = self._replay(first_frame + frame_count), self._emulator
        self._set_memory(emulator.create_memory(), self._rng_state)
        self.memory.view(CONSOLE)["checkpoint"]["held_code"] = self._held_code
        self.machine["held_code"] = self._held_code
        # After an incomplete snapshot, the next step falls back too.
        self.machine["unsupported"] = emulator.create_checkpoint() is None
        return reward, self._replayed_count - first_frame, emulator.is_game_over()

    def render(self, frame_count: int) -> np.ndarray:
        self._replay(frame_count)
        return self._emulator.ale.getScreenRGB()


def _create_spaces(settings: _Settings) -> tuple[gymnasium.Space, gymnasium.Space]:
    observation_space = gymnasium.spaces.Box(0, 255, (RAM_SIZE,), np.uint8)
    return observation_space, gymnasium.spaces.Discrete(len(settings.codes))


class AtariRamEnv(gymnasium.Env, EzPickle):
    """ale-py's `AtariEnv` with `obs_type="ram"`, in the JIT emulator.

    Parameters
    ----------
    game : str
        The ROM's id, from `console_games()`.
    **options
        The other arguments of `AtariEnv`, with its defaults. `continuous=True`, `sound_obs=True`,
        `render_mode="human"` and image observations are unsupported.

    Raises
    ------
    ValueError
        If `game` or an option is unsupported or out of range.

    Examples
    --------
    >>> import gymnasium
    >>> env = gymnasium.make("mctslab/Seaquest-ram-v0")
    >>> ram, info = env.reset(seed=0)
    >>> env.step(1)[1:]
    (0.0, False, False, {'lives': 4, 'episode_frame_number': 4, 'frame_number': 4})
    """

    metadata = _METADATA

    def __init__(self, game: str, **options: Any) -> None:
        EzPickle.__init__(self, game, **options)
        self._settings = settings = _Settings(game, **options)
        self.observation_space, self.action_space = _create_spaces(settings)
        self.render_mode = settings.render_mode
        self._console = _Console(settings, np.zeros(CONSOLE.itemsize, np.uint8))
        self._action_rows = list(settings.action_rows)
        self._rewards = np.zeros(settings.options.frameskip)
        self._lives = self._console.machine["lives"]
        self._episode_frames, self._earlier_frames = 0, settings.load_frame_count
        self._is_terminated = self._has_reset = False

    def reset(
        self, *, seed: int | None = None, options: object = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode. With a `seed`, it does not depend on the earlier ones."""
        super().reset(seed=seed)
        console, seeds = self._console, {}
        self._earlier_frames += self._episode_frames
        if seed is not None:
            seeds["seeds"] = console.load(seed)
            self._earlier_frames = self._settings.load_frame_count
            self._np_random = console.np_random
        self._episode_frames, self._is_terminated, self._has_reset = console.reset(), False, True
        return console.ram.copy(), self._get_info() | seeds

    def step(self, action: SupportsIndex) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Repeat `action` for `frameskip` frames. After the episode's end, nothing changes."""
        settings, console, index = self._settings, self._console, operator.index(action)
        if not 0 <= index < len(self._action_rows):
            raise settings.make_action_error(index)
        self._check_reset()
        count = console.sample_frameskip() if settings.frameskip_range else len(self._rewards)
        count, reward = min(count, settings.frame_limit - self._episode_frames), 0.0
        if count > 0 and not self._is_terminated:
            console.log += settings.frame_actions[index][:count]
            played_count, self._is_terminated = run_kernel(
                settings.kernel, console.memory, self._action_rows[index], count, self._rewards
            )
            reward = sum(self._rewards.tolist()[:played_count], reward)
            if math.isnan(reward):
                result = console.fall_back(self._episode_frames, count)
                reward, played_count, self._is_terminated = result
            self._episode_frames += played_count
        is_truncated = self._episode_frames >= settings.frame_limit
        return console.ram.copy(), reward, self._is_terminated, is_truncated, self._get_info()

    def _check_reset(self) -> None:
        if not self._has_reset:
            raise gymnasium.error.ResetNeeded("call reset before step or render")

    def _get_info(self) -> dict[str, Any]:
        return {
            "lives": 0 if self._is_terminated else self._lives.item(),
            "episode_frame_number": self._episode_frames,
            "frame_number": self._earlier_frames + self._episode_frames,
        }

    def render(self) -> np.ndarray | None:
        """Return the RGB image. ale-py replays the frames since the last call to draw it."""
        self._check_reset()
        return self._console.render(self._episode_frames) if self.render_mode else None

    def get_action_meanings(self) -> list[str]:
        """Return the name of each action."""
        return [ACTION_NAMES[code] for code in self._settings.codes]

    def format_make_call(self) -> str:
        """Return the call of `ml.make` that gives planners this game with these options."""
        defaults, options = Options().settings(), self._settings.options.settings().items()
        changed = (f", {name}={value!r}" for name, value in options if value != defaults[name])
        return f"ml.make({self._settings.game!r}{''.join(changed)})"


class AtariRamVectorEnv(VectorEnv, EzPickle):
    """`num_envs` of `AtariRamEnv` on all cores. The step after an episode's end resets it.

    Parameters
    ----------
    game : str
        The ROM's id, from `console_games()`.
    num_envs : int, default 1
        The number of environments.
    **options
        As for `AtariRamEnv`.

    Raises
    ------
    ValueError
        If `game`, `num_envs` or an option is unsupported or out of range.

    Examples
    --------
    >>> import gymnasium
    >>> envs = gymnasium.make_vec("mctslab/Seaquest-ram-v0", num_envs=3)
    >>> ram, info = envs.reset(seed=0)
    >>> ram.shape, info["lives"]
    ((3, 128), array([4, 4, 4]))
    """

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, game: str, num_envs: int = 1, **options: Any) -> None:
        EzPickle.__init__(self, game, num_envs, **options)
        self.num_envs = count = checks.check_integer("num_envs", num_envs, 1)
        self._settings = settings = _Settings(game, **options)
        self.single_observation_space, self.single_action_space = _create_spaces(settings)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self.render_mode = settings.render_mode
        self._memories = np.zeros((count, CONSOLE.itemsize), np.uint8)
        self._consoles = [_Console(settings, memory) for memory in self._memories]
        self._logs = [console.log for console in self._consoles]
        self._ram = self._memories[:, :RAM_SIZE]
        self._lives = self._memories.view(CONSOLE)["machine"]["lives"][:, 0]
        self._episode_frames = np.zeros(count, np.int64)
        self._earlier_frames = np.full(count, settings.load_frame_count, np.int64)
        self._ones, self._full_mask = np.ones(settings.options.frameskip), np.ones(count, bool)
        self._ended_indices: list[int] = []
        self._has_reset = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset all environments, or those in `options["reset_mask"]`.

        An integer `seed` gives them the seeds `seed`, `seed + 1` and so on.
        """
        count = self.num_envs
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + count)
        seeds = [None] * count if seed is None else seed
        if len(seeds) != count:
            raise ValueError(f"{seed=} must have num_envs={count} items")
        mask = np.asarray((options or {}).get("reset_mask", [True] * count))
        if mask.shape != (count,) or mask.dtype != bool:
            raise ValueError(f"reset_mask={mask} must have num_envs={count} booleans")
        if not mask.all():
            self._check_reset()
        for index in np.flatnonzero(mask).tolist():
            self._reset_console(index, seeds[index])
        self._ended_indices = [index for index in self._ended_indices if not mask[index]]
        self._has_reset = True
        return self._ram.copy(), self._get_info(mask)

    def _reset_console(self, index: int, seed: int | None = None) -> None:
        self._earlier_frames[index] += self._episode_frames[index]
        if seed is not None:
            self._consoles[index].load(seed)
            self._earlier_frames[index] = self._settings.load_frame_count
        self._episode_frames[index] = self._consoles[index].reset()

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Step each environment. One whose episode has ended ignores its action, and resets."""
        settings, frames = self._settings, self._episode_frames
        actions = np.asarray(actions)
        inputs = self._get_frame_actions(actions)
        self._check_reset()
        counts = np.minimum(settings.frame_limit - frames, settings.options.frameskip)
        if settings.frameskip_range:
            for index in set(range(self.num_envs)).difference(self._ended_indices):
                counts[index] = min(counts[index], self._consoles[index].sample_frameskip())
                inputs[index] = inputs[index][: counts[index]]
        for index in self._ended_indices:
            self._reset_console(index)
            counts[index], inputs[index] = 0, b""
        list(map(operator.iadd, self._logs, inputs, strict=True))  # faster than a loop of +=
        rows = settings.action_rows.take(actions, axis=0)
        rewards, played, terminated = play_rows(settings.kernel, self._memories, rows, counts)
        rewards = rewards @ self._ones  # much faster than sum(axis=1)
        for index in np.isnan(rewards).nonzero()[0]:
            result = self._consoles[index].fall_back(int(frames[index]), int(counts[index]))
            rewards[index], played[index], terminated[index] = result
        frames += played
        self._lives[terminated] = 0
        truncated = frames >= settings.frame_limit
        self._ended_indices = (terminated | truncated).nonzero()[0].tolist()
        return self._ram.copy(), rewards, terminated, truncated, self._get_info(self._full_mask)

    def _get_frame_actions(self, actions: np.ndarray) -> list[bytes]:
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be num_envs={self.num_envs} integers, not an array with "
                f"dtype={actions.dtype} and shape={actions.shape}"
            )
        try:
            return list(map(self._settings.frame_actions.__getitem__, actions.tolist()))
        except KeyError as error:
            raise self._settings.make_action_error(*error.args) from None

    def _check_reset(self) -> None:
        if not self._has_reset:
            raise gymnasium.error.ResetNeeded("reset every environment first")

    def _get_info(self, mask: np.ndarray) -> dict[str, Any]:
        return {
            "lives": self._lives.astype(int),
            "_lives": mask.copy(),
            "episode_frame_number": self._episode_frames.copy(),
            "_episode_frame_number": mask.copy(),
            "frame_number": self._earlier_frames + self._episode_frames,
            "_frame_number": mask.copy(),
        }

    def render(self) -> tuple[np.ndarray, ...] | None:
        """Return each environment's RGB image, from its own instance of ale-py."""
        self._check_reset()
        images = map(_Console.render, self._consoles, self._episode_frames.tolist(), strict=True)
        return tuple(images) if self.render_mode else None
