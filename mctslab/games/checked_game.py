"""The only code that reads a game's capabilities."""

import copy
import functools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mctslab import checks
from mctslab.content import make_hashable
from mctslab.games.misspellings import warn_of_misspellings
from mctslab.provenance import is_built_in

MAX_ACTIONS = 32_767
MAX_PLAYERS = 127

type StateFunction[T] = Callable[[object], T]
type StepFunction = Callable[[object, int], tuple[object, float, bool]]
type PlayFunction = Callable[[object, list[int]], tuple[object, list[float], bool]]


class StochasticStepError(ValueError):
    """A game that seemed deterministic drew a random number. Search its `with_chance()` instead."""


def checked(game: object) -> CheckedGame:
    """Return a view of `game` in which every optional member is filled in.

    Parameters
    ----------
    game : Game
        Any game. A `CheckedGame` is returned unchanged.

    Returns
    -------
    CheckedGame
        A member that `game` lacks has its default there, or is None.

    Raises
    ------
    TypeError
        If `game` lacks `n_actions`, `reset` or `step`.
    """
    return game if isinstance(game, CheckedGame) else CheckedGame(game)


class CheckedGame:
    """A game with every capability filled in, and its results checked. `checked` makes one.

    Parameters
    ----------
    source : Game
        The game itself.

    Attributes
    ----------
    actions : range
        The game's actions. Those of a Gymnasium environment need not start at 0.
    has_chance, has_turns, has_opponent : bool
        Whether it has `resample`; `player` or `legal_actions`; `player`.
    play : callable
        The lookahead: `play(state, actions)` returns the last state, the rewards and done.
    """

    def __init__(self, source: Any) -> None:
        _check_required_members(source)
        self.source = source
        self.is_built_in = is_built_in(type(source))
        if not self.is_built_in:
            warn_of_misspellings(source)
        get, get_fast_path = self._get_member, self._get_fast_path

        self.name = str(get("name", type(source).__name__))
        self.n_actions = checks.check_integer("n_actions", source.n_actions, 1, MAX_ACTIONS)
        first_action = get("first_action", 0)
        self.actions = range(first_action, first_action + self.n_actions)
        self.frames_per_step = checks.check_integer("frames_per_step", get("frames_per_step", 1), 1)
        self._action_names = get("action_names", self.actions)
        if (name_count := len(self._action_names)) != self.n_actions:
            raise ValueError(
                f"{self.name} has n_actions={self.n_actions}, but {name_count} action_names"
            )

        self.reset: Callable[[int], object] = source.reset
        # An Atari game's `step` may use the JIT emulator alone. An episode's must not.
        self._step: StepFunction = get_fast_path("step_and_compare", "step") or source.step
        step_by_step = functools.partial(_play_steps, source.step, self.name)
        self.play: PlayFunction = get_fast_path("play", "step") or step_by_step
        self.finished: StateFunction[bool] = get("finished", lambda state: False)
        self.render: StateFunction[np.ndarray] | None = get("render")
        self._screens = get("screens")
        self.can_draw = self._screens is not None or self.render is not None

        self.resample: Callable[[object, int], object] = get("resample")  # if it `has_chance`
        self.has_chance = self.resample is not None
        self.key: StateFunction[object] | None = get("key")
        # False for a Gymnasium environment whose key is an observation that may hide something.
        self.key_is_state: bool = not self.is_built_in or get("key_is_state", True)

        self._legal_actions, self._player = get("legal_actions"), get("player")
        self.player_scores: StateFunction[Sequence[float]] | None = get("player_scores")
        self.has_opponent = self._player is not None
        self.has_turns = self.has_opponent or self._legal_actions is not None
        if self.player_scores and not self.has_opponent:
            raise TypeError(f"{self.name} has player_scores, so it needs player(state) too")
        self.steps_to_win: StateFunction[int] | None = get("steps_to_win")
        self.distances: StateFunction[dict[str, int]] | None = get("distances")

        self.native: StateFunction[tuple[int, np.ndarray]] | None
        self.native = get_fast_path("native", "step", "play")
        self.native_turn: StateFunction[int] | None
        self.native_turn = get_fast_path("native_turn", "legal_actions", "player")

        # For the store, and for the estimate of a run's cost.
        self.version: int | None = get("version")
        self.expected_frames: int | None = get("expected_frames")
        self.rom_hash: str | None = get("rom_hash")  # only an Atari game has one

    def _get_member(self, name: str, default: object = None) -> Any:
        member = getattr(self.source, name, None)
        return default if member is None else member

    def _get_fast_path(self, name: str, *replaced: str) -> Any:
        """Return the method `name`, unless a subclass has since overridden one that it replaces."""
        method = self._get_member(name)
        if method is None or self.is_built_in:
            return method
        depth = functools.partial(_get_definition_depth, self.source)
        return method if depth(name) <= min(map(depth, replaced)) else None

    @property
    def action_names(self) -> Sequence[str]:
        """A name for each action."""
        return [str(name) for name in self._action_names]

    @functools.cached_property
    def n_players(self) -> int:
        """The number of players."""
        if self.player_scores is None:
            return 1 + self.has_opponent
        count = np.size(self.player_scores(self.reset(0)))
        return checks.check_integer("the number of player_scores", count, 1, MAX_PLAYERS)

    def step(self, state: object, action: int) -> tuple[object, float, bool]:
        """Play one step of the real episode, and check its result."""
        after, (reward,), done = _play_steps(self._step, self.name, state, [action])
        if self.player_scores:
            old, new = self.get_scores(state)[0], self.get_scores(after)[0]
            if not math.isclose(old + reward, new, rel_tol=1e-6, abs_tol=1e-6):
                raise ValueError(
                    f"{self.name}'s step gave the reward {reward!r}, but player 0's score went "
                    f"from {old} to {new}. A reward must be that difference"
                )
        return after, float(reward), bool(done)

    def legal_actions(self, state: object) -> Sequence[int]:
        """Return the actions that are allowed in `state`, in ascending order."""
        if self._legal_actions is None:
            return self.actions
        actions = sorted(set(self._legal_actions(state)))
        if not actions or actions[0] < 0 or actions[-1] >= self.n_actions:
            raise ValueError(
                f"{self.name}'s legal_actions gave {actions}. Until the game is done, it must give "
                f"at least one action from 0 to {self.n_actions - 1}"
            )
        return actions

    def player(self, state: object) -> int:
        """Return the index of the player to move."""
        if not self.has_opponent:
            return 0
        name = "player" if self.player_scores else "player, in a game with no player_scores,"
        return checks.check_integer(name, self._player(state), 0, self.n_players - 1)

    def get_scores(self, state: object) -> np.ndarray:
        """Return `player_scores(state)` as an array."""
        scores = self.source.player_scores(state)
        if not _are_finite(scores) or len(scores) != self.n_players:
            raise ValueError(
                f"{self.name}'s player_scores gave {scores!r}, not {self.n_players} finite numbers"
            )
        return np.array(scores, float)

    def get_key(self, state: object) -> Hashable:
        """Return a hashable value that is equal for equal states, whatever draws are to come."""
        if self.key:
            return make_hashable(self.key(state))
        return make_hashable(self.resample(state, 0) if self.has_chance else state)

    def drop_native(self) -> CheckedGame:
        """Return a copy that is searched on the game's own states, and not in flat memory."""
        duplicate = copy.copy(self)
        duplicate.native = duplicate.native_turn = None
        return duplicate

    def screens(self, actions: Iterable[int], seed: int = 0) -> Iterator[np.ndarray]:
        """Yield the RGB image after each of `actions`, played from the start."""
        if self._screens is not None:
            yield from self._screens(actions, seed)
            return
        if self.render is None:
            raise TypeError(f"{self.name} cannot be drawn: it has no render(state) method")
        state = self.reset(seed)
        for action in actions:
            state, _, _ = self.step(state, action)
            yield self.render(state)


def screens(game: object, actions: Iterable[int], seed: int = 0) -> Iterator[np.ndarray]:
    """Replay an episode, and yield its screen after each step.

    Parameters
    ----------
    game : Game
        A game with `render(state)`.
    actions : iterable of int
        The actions to play from the start.
    seed : int, default 0
        The episode's seed.

    Returns
    -------
    iterator of ndarray
        An RGB image for each action.

    Raises
    ------
    TypeError
        If the game has no `render`.
    """
    return checked(game).screens(actions, seed)


def _check_required_members(game: object) -> None:
    if isinstance(game, type):
        raise TypeError(f"a game must be an instance: write {game.__name__}(), with parentheses")
    if isinstance(game, str):
        raise TypeError(f"{game!r} is a name, not a game: pass ml.make({game!r})")
    missing = [name for name in ("n_actions", "reset", "step") if not hasattr(game, name)]
    if missing:
        raise TypeError(f"{type(game).__name__} is not a game: it has no {', '.join(missing)}")


def _get_definition_depth(game: object, name: str) -> float:
    """Return where `name` is defined: 0 for the instance, 1 for its class, and so on up the MRO."""
    namespaces = [getattr(game, "__dict__", ()), *map(vars, type(game).__mro__)]
    return next((depth for depth, names in enumerate(namespaces) if name in names), math.inf)


def _play_steps(
    step: StepFunction, name: str, state: object, actions: Sequence[int]
) -> tuple[object, list[float], bool]:
    # A search of an uncompiled game spends its time in this loop, so the checks stay outside it.
    rewards: list[float] = []
    done = False
    for action in actions:
        result = step(state, action)
        try:
            state, reward, done = result
        except TypeError, ValueError:
            message = f"{name}'s step must return (state, reward, done), not {result!r}"
            raise TypeError(message) from None
        rewards.append(reward)
        if done:
            break
    if not _are_finite(rewards):
        for action, reward in zip(actions, rewards, strict=False):
            if not _are_finite([reward]):
                raise ValueError(
                    f"{name} gave the reward {reward!r} for action {action}: "
                    "a reward must be a finite number, not NaN"
                )
    return state, rewards, done


def _are_finite(numbers: Iterable[float]) -> bool:
    try:
        return math.isfinite(sum(numbers))
    except TypeError:
        return False
