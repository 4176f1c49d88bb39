"""Tools that sometimes make the decision without the tree search. Both are from Alexandru."""

from dataclasses import dataclass

from mctslab import checks
from mctslab._jit.generator import generator, uniform
from mctslab.games.checked_game import CheckedGame
from mctslab.search import History, Tree
from mctslab.search.planner import MAX_SIMULATIONS
from mctslab.settings import setting
from mctslab.toolbox.astar import TBAStar
from mctslab.toolbox.tool import BaseTool, CreateBuilder


@dataclass(frozen=True)
class Inertia(BaseTool):
    """Repeats the previous action without searching, which gives macros of random length.

    Parameters
    ----------
    p : float, default 0.5
        The probability of repeating the action at a decision.
    """

    p: float = setting(0.5, checks.check_real, 0, 1)

    def override_decision(
        self, create: CreateBuilder, game: CheckedGame, state: object, seed: int, history: History
    ) -> Tree | None:
        if (
            history.recent_actions
            and uniform(generator("inertia", seed, history.decision)) < self.p
        ):
            return Tree.from_action(
                game, history.recent_actions[-1], history, length=history.length
            )
        return None


@dataclass(frozen=True)
class Hybrid(BaseTool):
    """Delegates a fraction of the decisions to time-bounded A*.

    A* restarts each time, since the tree search has usually left its path. The game needs
    hashable states and `steps_to_win(state)`.

    Parameters
    ----------
    share : float, default 0.2
        The probability that A* makes a decision.
    expansions : int, default 50
        The states that A* expands for one decision.
    """

    share: float = setting(0.2, checks.check_real, 0, 1)
    expansions: int = setting(50, checks.check_integer, 1, MAX_SIMULATIONS)

    def override_decision(
        self, create: CreateBuilder, game: CheckedGame, state: object, seed: int, history: History
    ) -> Tree | None:
        if uniform(generator("hybrid", seed, history.decision)) < self.share:
            planner = TBAStar(simulations=self.expansions)
            tree = planner.build_tree(game, state, seed, history._replace(note_items=()))
            tree.transient_notes = {"astar"}
            return tree
        return None
