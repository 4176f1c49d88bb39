"""What all MCTS planners share: their settings, and the search from one state."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mctslab import checks
from mctslab.extensions import load_extension
from mctslab.games.checked_game import CheckedGame
from mctslab.search.agent import TreeAgent
from mctslab.search.backup import MeanBackup
from mctslab.search.capacity import check_memory
from mctslab.search.driver import Search
from mctslab.search.final_move import FINAL_MOVES, choose_by_rule
from mctslab.search.lookahead import StateStore
from mctslab.search.nodes import LONGEST_MACRO, GrowingTree, allocate_tree
from mctslab.search.rollouts import ROLLOUTS
from mctslab.search.selection import ADVERSARIAL_EXPLORATION, UCB1
from mctslab.search.steps import Backup, Expansion, Rollout, Selection, Steps
from mctslab.search.tree import History, Tree
from mctslab.settings import setting

MAX_SIMULATIONS = MAX_FRAME_BUDGET = 10_000_000
MAX_HORIZON = 1_000_000
BACKUPS = "max-n", "paranoid"  # with one player, or two with opposite rewards, both are the mean


@dataclass(frozen=True, kw_only=True, repr=False)
class Planner(TreeAgent):
    """The base class of MCTS planners: settings, and an expansion step that a subclass defines.

    Parameters
    ----------
    simulations : int, default 256
        The budget of one decision, at most 10 million.
    frame_budget : int, optional
        A budget in simulated frames instead, which makes planners of different kinds comparable.
        A simulation starts only if its worst case fits.
    horizon : int, default 1000
        How far a simulation looks, in frames, tree and rollout together.
    discount : float, default 0.999
        The discount of each step, inside macros too.
    exploration : float, optional
        UCB1's constant, in units of reward. By default it follows the range of the returns at
        each node, so that any scale of rewards works.
    rollout : {"held", "single"} or Rollout, default "held"
        Hold each random action for the leaf's macro length, or for one step.
    final_move : {"visits", "mean"} or callable, default "visits"
        The rule for the move to play. A function maps a node's children to a row index.
    selection : Selection, optional
        A step in place of UCB1.
    backup : {"max-n", "paranoid"} or Backup, optional
        A step in place of the mean. Where each player has a score, the default is "max-n": each
        plays for their own. With "paranoid", all the others play against the one who decides.

    Raises
    ------
    ValueError
        If a setting is out of range, or two settings contradict each other.
    TypeError
        If a setting has the wrong type.
    """

    simulations: int = setting(256, checks.check_integer, 1, MAX_SIMULATIONS)
    frame_budget: int | None = field(default=None, metadata={"formerly": None})
    horizon: int = setting(1000, checks.check_integer, 1, MAX_HORIZON)
    discount: float = setting(0.999, checks.check_real, 0, 1)
    exploration: float | None = None
    rollout: str | Rollout = "held"
    final_move: str | Callable[[np.ndarray], int] = "visits"
    selection: Selection | None = None
    backup: str | Backup | None = None

    longest_macro: ClassVar[int] = LONGEST_MACRO

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frame_budget is not None:
            self._check_field("frame_budget", checks.check_integer, self.horizon, MAX_FRAME_BUDGET)
            if self.simulations != type(self).simulations:
                raise ValueError(
                    f"simulations={self.simulations} and frame_budget={self.frame_budget} are "
                    "two budgets: give one of them"
                )
        if self.exploration is not None:
            self._check_field("exploration", checks.check_real, 0)
            if self.selection is not None:
                raise ValueError(
                    f"exploration={self.exploration} is UCB1's constant, so it cannot be combined "
                    f"with selection={self.selection!r}"
                )
        self._check_step("rollout", "roll_out", ROLLOUTS)
        self._check_step("final_move", "__call__", FINAL_MOVES)
        if self.selection is not None:
            self._check_step("selection", "select", {})
        if self.backup is not None:
            self._check_step("backup", "back_up", BACKUPS)

    def _check_step(self, name: str, method: str, choices: Collection[str]) -> None:
        step = getattr(self, name)
        if isinstance(step, str) and choices:
            if step not in choices:
                raise checks.make_unknown_name_error(name, step, choices)
        elif isinstance(step, type) or not hasattr(step, method):
            raise TypeError(f"{name} must be an instance with a {method} method, not {step!r}")

    def expansion(self, tree: GrowingTree, history: History) -> Expansion:
        """Return the step that decides which edges a node has. It may prepare the root, too."""
        raise NotImplementedError(f"{type(self).__name__} needs an expansion method")

    def encode_state(self, state: Any) -> ArrayLike:
        """Return the numbers that `tree.read_state` gives a step. By default, the state itself."""
        return state.tolist() if isinstance(state, np.void) else state

    def get_simulation_limit(self, game: CheckedGame) -> int:
        """Return `simulations` or, under a frame budget, one for each step in the budget."""
        if self.frame_budget is None:
            return self.simulations
        return max(1, self.frame_budget // game.frames_per_step)

    def build_tree(self, game: CheckedGame, state: object, seed: int, history: History) -> Tree:
        """Run the search loop from `state`, and return its tree."""
        create = type(self).create_search
        if game.has_turns or game.has_chance:
            create = load_extension("create_search")
        restart = partial(create, self, game, state, seed, history)
        search = restart()
        search.run(self.get_simulation_limit(game))
        return search.get_tree(restart)

    def create_search(
        self,
        game: CheckedGame,
        state: object,
        seed: int,
        history: History,
        capacity: int = 0,
        store_class: type[StateStore] = StateStore,
    ) -> Search:
        """Return a search with this planner's steps, sized for at least `capacity` simulations."""
        horizon = max(1, self.horizon // game.frames_per_step)
        capacity = max(capacity, self.get_simulation_limit(game))
        check_memory(game, state, capacity, min(self.longest_macro, horizon))
        tree = allocate_tree(capacity, game.actions, horizon, self.discount, self.longest_macro)
        zero_based = tuple(action - game.actions.start for action in history.recent_actions)
        steps = Steps(
            selection=self._create_ucb1(game) if self.selection is None else self.selection,
            expansion=self.expansion(tree, history._replace(recent_actions=zero_based)),
            rollout=ROLLOUTS[self.rollout] if isinstance(self.rollout, str) else self.rollout,
            backup=MeanBackup() if isinstance(self.backup, str | None) else self.backup,
        )
        rule = FINAL_MOVES[self.final_move] if isinstance(self.final_move, str) else self.final_move
        store = store_class(game, state, tree)
        store.encode_state = self.encode_state
        choose_child = partial(choose_by_rule, rule)
        search = Search(tree, store, steps, choose_child, seed, history, self.frame_budget)
        self._prepare_search(search)
        return search

    def _prepare_search(self, search: Search) -> None:
        """Adjust a new `search`, for a built-in planner that needs more than an expansion step."""

    def _create_ucb1(self, game: CheckedGame) -> UCB1:
        if self.exploration is not None:
            return UCB1(self.exploration, relative=False)
        return UCB1(ADVERSARIAL_EXPLORATION) if game.has_opponent else UCB1()
