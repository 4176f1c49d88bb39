"""Breadth-first initialisation of the tree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import piece
from mctslab.extras.steps.trace import EDGES, Trace
from mctslab.games.checked_game import CheckedGame
from mctslab.planners import VTS
from mctslab.search import Planner
from mctslab.search.nodes import NONE, ROOT, GrowingTree, is_final
from mctslab.settings import setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.scoring import Estimate, count_options
from mctslab.toolbox.tool import BaseTool

MAX_PATHS = 1_000_000


@piece
class CoverageEstimate(NamedTuple):
    inner: Estimate
    plies: int
    is_covered: np.ndarray  # whether every path of `plies` macros through a node has been tried

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        ply = 0
        for index in range(trace.counts[EDGES]):
            ply += tree.nodes[trace.path[index]].length > 0
        for index in range(trace.counts[EDGES] + 1):
            node = trace.path[index]
            self.is_covered[node] = (
                ply >= self.plies or is_final(tree, node) or self.are_children_covered(tree, node)
            )
            ply -= tree.nodes[node].length > 0

    def are_children_covered(self, tree: GrowingTree, node: int) -> bool:
        remaining = count_options(tree, node)
        child = tree.nodes[node].first_child
        while child != NONE:
            remaining, child = remaining - int(self.is_covered[child]), tree.nodes[child].sibling
        return remaining == 0

    def get_value(self, tree: GrowingTree, node: int, child: int) -> float:
        return self.inner.get_value(tree, node, child) if self.is_covered[child] else np.inf


@dataclass(frozen=True)
class BreadthFirst(BaseTool):
    """Tries every sequence of `plies` macros before normal selection, even past the budget.

    Parameters
    ----------
    plies : int, default 2
        The depth to cover, in macros. Every built-in planner covers the first ply anyway, so
        ``plies=1`` matters only if the budget is below the number of actions.
    """

    plies: int = setting(2, checks.check_integer, 1, 20)

    def get_capacity(self, simulations: int, planner: Planner, game: CheckedGame) -> int:
        branching = int(game.n_actions) * (3 if isinstance(planner, VTS) else 1)
        path_count = sum(branching**ply for ply in range(1, self.plies + 1))
        if path_count > MAX_PATHS:
            raise ValueError(
                f"plies={self.plies} gives up to {path_count:,} paths, "
                f"which exceeds the limit of {MAX_PATHS:,}"
            )
        return max(simulations, path_count)

    def fit(self, builder: SearchBuilder) -> None:
        is_covered = builder.allocate_per_node(bool)
        builder.add_estimate(CoverageEstimate(builder.estimate, self.plies, is_covered))
        search, run = builder.search, builder.run

        def run_after_covering(until: int) -> None:
            while not is_covered[ROOT] and search.has_time:
                search.run(search.simulations + 1)
            run(until)

        builder.run = run_after_covering
