"""The search of `Adaptive` outside Atari: one plan, improved by variations."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from mctslab import checks
from mctslab.extras.planners.variations import STATUS, Variations, get_run_length
from mctslab.search.driver import Search
from mctslab.search.final_move import choose_on_path
from mctslab.search.nodes import NONE, ROOT, GrowingTree
from mctslab.search.planner import MAX_HORIZON, Planner
from mctslab.search.steps import Steps
from mctslab.search.tree import History, Tree
from mctslab.settings import setting

_UNSUPPORTED_SETTINGS = ("exploration", "rollout", "final_move", "selection", "backup")


@dataclass(frozen=True, kw_only=True, repr=False)
class SinglePlanSearch(Planner):
    """Keeps one plan between decisions. Each simulation evaluates one variation of it.

    Parameters
    ----------
    holds : sequence of int, default (1, 2, 4, 8, 16, 32)
        The lengths in steps for which a new action may be held. All are equally likely.
    edit_share : float, default 0.9
        The fraction of simulations that change one hold and keep the rest of the plan. The others
        play new holds up to the horizon.
    shift_share : float, default 0.5
        The fraction of those edits that insert or delete a hold, and so shift the rest in time.
        The others overwrite.
    keeps_plan : bool, default True
        Whether a decision starts from the previous decision's plan.
    """

    holds: Sequence[int] = (1, 2, 4, 8, 16, 32)
    edit_share: float = setting(0.9, checks.check_real, 0, 1)
    shift_share: float = setting(0.5, checks.check_real, 0, 1)
    keeps_plan: bool = setting(True, checks.check_bool)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.holds, str) or not isinstance(self.holds, Iterable):
            raise TypeError(f"holds must list lengths, such as (1, 2, 4), not {self.holds!r}")
        holds = tuple(
            checks.check_integer(f"holds[{index}]", length, 1, MAX_HORIZON)
            for index, length in enumerate(self.holds)
        )
        if not holds:
            raise ValueError(f"holds must list at least one length, not {self.holds!r}")
        object.__setattr__(self, "holds", holds)
        for field in dataclasses.fields(Planner):
            value = getattr(self, field.name)
            if field.name in _UNSUPPORTED_SETTINGS and value != field.default:
                raise ValueError(
                    f"{field.name}={value!r} has no effect: Adaptive has its own steps"
                )

    def expansion(self, tree: GrowingTree, history: History) -> Variations:
        """Return the piece that serves as all four steps, with the rest of the previous plan."""
        plan, trial = np.full((2, tree.horizon), NONE)
        if self.keeps_plan and (previous := history.notes.get("plan")):
            rest = *previous[1:], previous[-1]  # its first step has been played
            checks.check_integer("an action of the previous plan", max(rest), 0, tree.n_actions - 1)
            plan[:] = rest[-1]
            plan[: len(rest)] = rest[: len(plan)]
        plan_nodes, status = np.full(tree.horizon + 1, NONE), np.zeros(1, STATUS).view(np.recarray)
        plan_nodes[0], status["plan_return"] = ROOT, -np.inf
        probabilities = self.edit_share, self.shift_share
        return Variations(np.array(self.holds), *probabilities, plan, trial, plan_nodes, status)

    def _prepare_search(self, search: Search) -> None:
        steps = cast(Variations, search.steps.expansion)
        search.steps = Steps(steps, steps, steps, steps)
        # Not by value, since an earlier plan can tie with the current one.
        search.choose_child = partial(choose_on_path, steps.plan_nodes)
        search.annotators.append(partial(self._annotate_plan, steps.plan))

    def _annotate_plan(self, plan: np.ndarray, tree: Tree) -> None:
        tree.notes["plan"], tree.length = tuple(plan.tolist()), get_run_length(plan, 0)
        tree.transient_notes = set() if self.keeps_plan else {"plan"}

    @property
    def has_notes_in_memory(self) -> bool:
        """Whether it keeps its plan, or a subclass keeps notes."""
        return self.keeps_plan or super().has_notes_in_memory
