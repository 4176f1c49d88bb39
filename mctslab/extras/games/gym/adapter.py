"""Adapts a Gymnasium environment to the `Game` protocol. The search plays in copies of it."""

import copy
import functools
import pickle
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from mctslab import checks
from mctslab.content import hash_content
from mctslab.extras.games.gym.observability import is_fully_observed
from mctslab.extras.games.gym.particle_filter import (
    InitialParticles,
    are_identical,
    update_particles,
)
from mctslab.extras.games.gym.snapshots import NO_RNG, Snapshot, remove_checkers, unseed_spaces
from mctslab.extras.games.gym.tables import TableState, TransitionTable, make_transition_table
from mctslab.games.checked_game import StochasticStepError
from mctslab.games.purity import get_global_rng_states, uses_global_rng

PROBE_SEEDS, PROBE_STEPS = 4, 30
MAX_REPLAY_STEPS = 8  # a node further than this from a snapshot gets its own, which costs more


@dataclass(frozen=True, eq=False)
class EnvState:
    """A state of the real episode."""

    snapshot: Snapshot
    observation: Any
    done: bool = False
    # The environment itself, not copied since its reset. `step` moves it to the next state.
    original: list[gymnasium.Env] = field(default_factory=list)
    particles: list[Snapshot] = field(default_factory=list)
    time: int = 0
    last_action: int | None = None

    def __repr__(self) -> str:
        return f"EnvState({self.observation!r})"


@dataclass(eq=False)
class _SimulatedState:
    """A state of a simulation. Its `env` moves to the next state, which saves a copy."""

    observation: Any
    origin: Snapshot
    seed: int | None  # with which `origin` is restored
    actions: tuple[int, ...] = ()  # played since `origin`
    env: gymnasium.Env | None = None
    last_action: int | None = None

    def take_env(self) -> gymnasium.Env:
        """Return an environment in this state, which the caller may step."""
        env, self.env = self.env, None
        if env is None:
            env = self.replay_actions()
            if len(self.actions) > MAX_REPLAY_STEPS:
                self.set_origin(env)
        return env

    def replay_actions(self) -> gymnasium.Env:
        env = self.origin.restore(self.seed)
        for action in self.actions:
            env.step(action)
        return env

    def set_origin(self, env: gymnasium.Env) -> None:
        """Replace `origin` by a snapshot of `env`, which is in this state."""
        self.origin, self.actions = Snapshot(env), ()
        self.seed = NO_RNG if self.seed == NO_RNG else None


type GymState = EnvState | _SimulatedState | TableState


class ObservedStep(NamedTuple):
    """The key of a state that may be partially observed."""

    observation: Hashable
    action: int | None  # that led to it

    def __str__(self) -> str:
        return str(self.observation)


class GymGame:
    """A Gymnasium environment as a game.

    It has chance if a step draws a random number. If a search encounters a draw that the initial
    probe did not, it restarts in `with_chance()`.
    """

    has_chance = False
    # The attributes that an instance sets are part of its episodes' key.
    guesses = False  # whether the search starts from particles, and not from the true state
    fully_observed = False  # whether the user declared it, for an environment not known to be

    def __init__(
        self, env: gymnasium.Env, see_hidden_state: bool = False, fully_observed: bool = False
    ) -> None:
        self.name = env.spec.id if env.spec else type(env.unwrapped).__name__
        if format_make_call := getattr(env.unwrapped, "format_make_call", None):
            raise ValueError(f"cannot plan in copies of {self.name}: use {format_make_call()}")
        if not isinstance(env.action_space, gymnasium.spaces.Discrete):
            raise ValueError(
                f"cannot plan in {self.name}: action_space={env.action_space} is not Discrete. "
                "Wrap it in gymnasium.wrappers.DiscretizeAction"
            )
        self.n_actions, self.first_action = int(env.action_space.n), int(env.action_space.start)
        try:
            self.env = remove_checkers(Snapshot(env).restore())
        except (TypeError, pickle.PicklingError) as error:
            message = f"cannot plan in {self.name}: it cannot be copied ({error})"
            raise ValueError(message) from error
        self.env.unwrapped.render_mode = None  # a "human" copy would render every simulated step
        unseed_spaces(self.env)
        self.env.reset(seed=0)  # so that the key does not depend on the user's earlier steps
        for seed in range(PROBE_SEEDS):  # this finds most faults early, and `step` finds the rest
            state = self.reset(seed)
            for action in self._sample_actions(seed):
                if not state.done:
                    state, _, _ = self.step(state, action)
        if fully_observed and not self.key_is_state:
            self.fully_observed = True
        if not (see_hidden_state or self.key_is_state):
            self.guesses = True
        self.has_chance = self._table.has_chance if self._table else self._probe_for_chance()

    @property
    def version(self) -> int:
        """The behaviour version. The search from particles has a separate one."""
        return 3 if self.guesses else 2

    @functools.cached_property
    def _is_known_observed(self) -> bool:
        return is_fully_observed(self.env)

    @property
    def key_is_state(self) -> bool:
        """Whether equal observations imply equal states."""
        return self.fully_observed or self._is_known_observed

    def _probe_for_chance(self) -> bool:
        """Return whether a few short random episodes are stochastic."""
        try:
            for seed in range(PROBE_SEEDS):
                state = self.reset(seed)
                if self.guesses and not state.particles:
                    return True  # an agent that does not look ahead can still play
                self.play(state, self._sample_actions(seed))
        except StochasticStepError:
            return True
        return False

    def _sample_actions(self, seed: int) -> list[int]:
        indices = np.random.default_rng(seed).integers(self.n_actions, size=PROBE_STEPS)
        return (self.first_action + indices).tolist()

    def with_chance(self) -> GymGame:
        """Return a copy that is searched as a game with chance."""
        duplicate = copy.copy(self)
        duplicate.has_chance = True
        return duplicate

    @functools.cached_property
    def _table(self) -> TransitionTable | None:
        return make_transition_table(self.env)

    @functools.cached_property
    def _initial_particles(self) -> InitialParticles:
        return InitialParticles(self.env)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def reset(self, seed: int = 0) -> EnvState:
        env = Snapshot(self.env).restore()
        observation, _ = env.reset(seed=checks.check_integer("seed", seed, 0))
        particles = self._initial_particles.find_matches(env, observation) if self.guesses else []
        return EnvState(Snapshot(env), observation, original=[env], particles=particles)

    def step(self, state: EnvState, action: int) -> tuple[EnvState, float, bool]:
        """Step the original, and check that a copy, as the search uses, gives the same result."""
        max_action = self.first_action + self.n_actions - 1
        action = checks.check_integer("action", action, self.first_action, max_action)
        env = state.original.pop() if state.original else state.snapshot.restore()
        generators, result = get_global_rng_states(), _step_env(env, action)

        def step_copy() -> tuple[object, float, bool]:
            try:
                return _step_env(state.snapshot.restore(), action)
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise self._make_error(f"a copy of it fails in mid-episode ({cause})") from error

        if get_global_rng_states() != generators and uses_global_rng(step_copy):
            raise self._make_error("it draws from a global random generator, not from np_random")
        if hash_content(step_copy()) != hash_content(result):
            raise self._make_error(
                f"a copy of it diverges from the original at step {state.time}, action={action}"
            )
        observation, reward, done = result
        step, time = functools.partial(_step_env, action=action), state.time + 1
        particles = [] if done else update_particles(state.particles, step, result, time)
        next_state = EnvState(Snapshot(env), observation, done, [env], particles, time, action)
        return next_state, reward, done

    @property
    def resample(self) -> Callable[[GymState, int], GymState] | None:
        """None if the environment is deterministic."""
        return self._resample if self.has_chance else None

    def _resample(self, state: Any, seed: int) -> GymState:
        if self._table:
            return TableState(state.observation, state.time, seed)
        if isinstance(state, _SimulatedState):  # an earlier outcome, which replaces a new one
            if state.actions:
                state.set_origin(state.replay_actions())
            return _SimulatedState(
                state.observation, state.origin, seed, last_action=state.last_action
            )
        origins = self._get_origins(state)
        return _SimulatedState(state.observation, origins[seed % len(origins)], seed)

    def _get_origins(self, state: EnvState) -> list[Snapshot]:
        """Return the snapshots from which a simulation of `state` may start."""
        if self.guesses and not state.particles:
            raise self._make_error(
                "it may have hidden state, and no copy with another seed gives the same "
                "observations. Pass see_hidden_state=True to ml.make to plan on its true state, "
                "or fully_observed=True if its observation shows all of that state"
            )
        return state.particles if self.guesses else [state.snapshot]

    def key(self, state: Any) -> Hashable:
        key = state.observation
        if type(key) is np.ndarray:
            key = key.tobytes()
        elif not all(map(np.isscalar, key if type(key) is tuple else (key,))):
            key = hash_content(key)
        return key if self.key_is_state else ObservedStep(key, state.last_action)

    def play(self, state: Any, actions: list[int]) -> tuple[GymState, list[float], bool]:
        if self._table:
            return self._table.play(state, actions)
        if isinstance(state, EnvState):
            origins = self._get_origins(state)
            if not (self.has_chance or are_identical(origins)):
                raise StochasticStepError(f"{self.name} has hidden state: use game.with_chance()")
            # Never the real generator, whose future draws no player can know.
            state = _SimulatedState(state.observation, origins[0], 0 if self.has_chance else NO_RNG)
        env, rewards, done, observation = state.take_env(), [], False, state.observation
        for action in actions:  # a search spends its time here, so `_step_env` is inlined
            observation, reward, terminated, truncated, _ = env.step(action)
            rewards.append(float(reward))
            if done := bool(terminated or truncated):
                break
        played = state.actions + tuple(actions[: len(rewards)])
        last_action = actions[len(rewards) - 1] if rewards else state.last_action
        end_state = _SimulatedState(observation, state.origin, state.seed, played, env, last_action)
        return end_state, rewards, done

    def finished(self, state: EnvState) -> bool:
        return state.done

    @property
    def expected_frames(self) -> int | None:
        return self.env.spec.max_episode_steps if self.env.spec else None

    @property
    def render(self) -> Callable[[EnvState], object] | None:
        """None if the environment has no "rgb_array" render mode."""
        return _render_state if "rgb_array" in self.env.metadata.get("render_modes", ()) else None

    def _make_error(self, reason: str) -> ValueError:
        is_atari = type(self.env.unwrapped).__module__.startswith("ale_py")
        hint = f". Use ml.make({self.name!r}) instead" if is_atari else ""
        return ValueError(f"cannot plan in {self.name}: {reason}{hint}")

    def __repr__(self) -> str:
        return f"GymGame({self.name!r})"


def _step_env(env: gymnasium.Env, action: int) -> tuple[object, float, bool]:
    observation, reward, terminated, truncated, _ = env.step(action)
    return observation, float(reward), bool(terminated or truncated)


def _render_state(state: EnvState) -> object:
    env = state.snapshot.restore().unwrapped  # a copy, as rendering adds unpicklable attributes
    env.render_mode = "rgb_array"
    return env.render()
