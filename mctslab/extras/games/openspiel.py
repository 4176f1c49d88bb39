"""Adapts OpenSpiel's games to the `Game` protocol. OpenSpiel is an optional dependency."""

import bisect
import copyreg
import functools
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from mctslab._jit.generator import derive_key, uniform

if TYPE_CHECKING:
    import pyspiel

# In these, the board and the player to move determine the state. In other games the history can
# matter, as with ko in Go or repetitions in chess.
MARKOV_GAMES = (
    *("breakthrough", "clobber", "connect_four", "gomoku", "mnk", "nim", "othello", "pentago"),
    *("python_tic_tac_toe", "tic_tac_toe", "y"),
)
HIDDEN_STATE_GAMES = ("python_hangman",)  # it declares perfect information, but hides its word


class SpielGame:
    """A deterministic, turn-based game of perfect information."""

    version = 1

    def __init__(self, game: "pyspiel.Game") -> None:
        import pyspiel

        # A game implemented in Python holds a GameInfo, which must be pickled to reach a worker.
        copyreg.pickle(pyspiel.GameInfo, _reduce_game_info)
        game_type = game.get_type()
        self.name, self.n_actions, self.game = str(game), game.num_distinct_actions(), game
        prefix = f"cannot plan in {self.name}"
        if game_type.dynamics.name != "SEQUENTIAL":
            raise ValueError(f"{prefix}: its players move at the same time")
        is_perfect = game_type.information.name == "PERFECT_INFORMATION"
        if not is_perfect or game_type.short_name in HIDDEN_STATE_GAMES:
            raise ValueError(f"{prefix}: the search would see hidden information")
        if game_type.chance_mode.name == "SAMPLED_STOCHASTIC":
            raise ValueError(f"{prefix}: it has its own generator, which the search cannot reseed")

    def __reduce__(self) -> tuple[object, ...]:
        if type(self.game).__module__.startswith("pyspiel"):
            return type(self), (self.game,)
        return _restore_python_game, (type(self.game), self.game.get_parameters())

    @functools.cached_property
    def _initial_state(self) -> "pyspiel.State":
        """Cached, since the clones of a morpion_solitaire state hold pointers into the original."""
        return self.game.new_initial_state()

    def reset(self, seed: int = 0) -> "pyspiel.State":
        """Return the initial state. Even a deterministic game may draw it, as Chess960 does."""
        return _apply_chance_moves(self._initial_state.clone(), derive_key("chance", seed)).state

    def step(self, state: "pyspiel.State", action: int) -> "tuple[pyspiel.State, float, bool]":
        child = _get_child(state, action)
        return child, child.player_return(0) - state.player_return(0), child.is_terminal()

    def legal_actions(self, state: "pyspiel.State") -> list[int]:
        return state.legal_actions()

    def player(self, state: "pyspiel.State") -> int:
        return state.current_player()

    @property
    def player_scores(self) -> "Callable[[pyspiel.State], list[float]] | None":
        """None if player 0's rewards determine those of every player."""
        player_count = self.game.num_players()
        is_zero_sum_pair = player_count == 2 and self.game.get_type().utility.name == "ZERO_SUM"
        return None if player_count == 1 or is_zero_sum_pair else self._get_returns

    def _get_returns(self, state: "pyspiel.State") -> list[float]:
        return state.returns()

    def key(self, state: "pyspiel.State") -> str:
        if self.name.partition("(")[0] in MARKOV_GAMES:
            return f"{state.current_player()} {state}"
        return state.history_str()

    def finished(self, state: "pyspiel.State") -> bool:
        return state.is_terminal()


class SeededState(NamedTuple):
    """An OpenSpiel state that is not a chance node, and the seed of the future chance moves."""

    state: "pyspiel.State"
    seed: int


class SpielChanceGame(SpielGame):
    """A step is a player's move, and the chance moves that follow it."""

    def reset(self, seed: int = 0) -> SeededState:
        return _apply_chance_moves(self._initial_state.clone(), derive_key("chance", seed))

    def resample(self, state: SeededState, seed: int) -> SeededState:
        return SeededState(state.state, seed)

    def step(self, state: SeededState, action: int) -> tuple[SeededState, float, bool]:
        child = _apply_chance_moves(_get_child(state.state, action), state.seed)
        reward = child.state.player_return(0) - state.state.player_return(0)
        return child, reward, child.state.is_terminal()

    def legal_actions(self, state: SeededState) -> list[int]:
        return state.state.legal_actions()

    def player(self, state: SeededState) -> int:
        return state.state.current_player()

    def _get_returns(self, state: SeededState) -> list[float]:
        return state.state.returns()

    def key(self, state: SeededState) -> str:
        return state.state.history_str()

    def finished(self, state: SeededState) -> bool:
        return state.state.is_terminal()


def adapt_game(game: "pyspiel.Game") -> SpielGame:
    """Return the adapter for `game`, or raise a ValueError if the search cannot plan in it."""
    has_chance = game.get_type().chance_mode.name != "DETERMINISTIC"
    return (SpielChanceGame if has_chance else SpielGame)(game)


def _get_child(state: "pyspiel.State", action: int) -> "pyspiel.State":
    if action not in (legal_actions := state.legal_actions()):
        raise ValueError(f"action={action!r} is not a legal move: choose from {legal_actions}")
    return state.child(action)


def _apply_chance_moves(state: "pyspiel.State", seed: int) -> SeededState:
    """Sample and apply chance moves to `state`, in place, until it is not a chance node."""
    rng: Any = [seed]  # in Python, a list is faster than the array that `uniform` declares
    while state.is_chance_node():
        actions, probabilities = zip(*state.chance_outcomes(), strict=True)
        cumulative = list(itertools.accumulate(probabilities))
        index = bisect.bisect(cumulative, uniform(rng) * cumulative[-1], hi=len(cumulative) - 1)
        state.apply_action(actions[index])
    return SeededState(state, rng[0])


def _reduce_game_info(info: "pyspiel.GameInfo") -> tuple[Callable[[], object], tuple[()]]:
    fields = {name: getattr(info, name) for name in dir(info) if not name.startswith("_")}
    cls: Callable[..., object] = type(info)
    return functools.partial(cls, **fields), ()


def _restore_python_game(cls: type, parameters: dict[str, object]) -> SpielGame:
    """OpenSpiel's pickle of a game in Python needs it registered, and loses its attributes."""
    return adapt_game(cls(parameters))
