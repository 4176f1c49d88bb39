"""The third and fourth rules for the final move (thesis, section 2.6).

The first two are every planner's final_move="visits" and final_move="mean".
"""

from dataclasses import dataclass

import numpy as np

from mctslab import checks
from mctslab.games.checked_game import CheckedGame
from mctslab.search import Planner, Tree
from mctslab.search.nodes import ROOT
from mctslab.settings import setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.tool import BaseTool


@dataclass(frozen=True)
class RobustMax(BaseTool):
    """Continues the search until the most visited move also has the highest mean.

    Parameters
    ----------
    extra : float, default 1.0
        The maximum additional simulations, as a multiple of the budget, from 0 to 10. After them
        it plays the most visited move.
    """

    extra: float = setting(1.0, checks.check_real, 0, 10)

    def get_capacity(self, simulations: int, planner: Planner, game: CheckedGame) -> int:
        return simulations + int(self.extra * simulations)

    def fit(self, builder: SearchBuilder) -> None:
        search, run = builder.search, builder.run

        def has_robust_max() -> bool:
            tree, node = Tree(search.tree, search.history, search.game), ROOT
            while tree.nodes[node].length == 0:  # through a multiplier, to the macro
                values = tree.nodes["value"][tree.child_nodes(node)]
                node = tree.get_best_child(node)
                if tree.nodes[node].value < values.max():
                    return False
            return True

        def run_until_robust_max(until: int) -> None:
            run(until)
            limit = until + int(self.extra * until)
            while search.simulations < limit and search.has_time and not has_robust_max():
                run(min(search.simulations + max(1, until // 32), limit))

        builder.run = run_until_robust_max


@dataclass(frozen=True)
class SecureChild(BaseTool):
    """Plays the move with the highest lower confidence bound.

    Parameters
    ----------
    caution : float, default 0.5
        The bound is ``mean - caution * return_range / sqrt(visits)``.
    """

    caution: float = setting(0.5, checks.check_real, 0)

    def _choose_child(self, nodes: np.ndarray, children: list[int]) -> int:
        parent = nodes[nodes[children[0]].parent]
        margin = self.caution * (parent.highest - parent.lowest)
        rows = nodes[children]
        lower_bounds = rows["value"] - margin / np.sqrt(rows["visits"])
        return children[np.lexsort((rows["visits"], lower_bounds))[-1]]

    def fit(self, builder: SearchBuilder) -> None:
        builder.search.choose_child = self._choose_child
