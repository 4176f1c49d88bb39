"""Score-bounded MCTS (Cazenave and Saffidine, 2010): a solver for scores, not only for wins."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import piece
from mctslab.extras.steps.trace import EDGES, Trace
from mctslab.search import Tree
from mctslab.search.nodes import NONE, ROOT, GrowingTree, is_final
from mctslab.settings import REQUIRED, setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.scoring import Estimate, count_options
from mctslab.toolbox.solver import add_stop_condition
from mctslab.toolbox.tool import BaseTool

RELATIVE_TOLERANCE = 1e-9  # the fraction of the range by which rounding may take a return past it


@piece
class BoundedEstimate(NamedTuple):
    inner: Estimate
    min_return: float
    max_return: float
    lower_bounds: np.ndarray  # on player 0's return from each node's state, under optimal play
    upper_bounds: np.ndarray
    distances: np.ndarray  # the steps in which the player to move attains their lower bound

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        slack = RELATIVE_TOLERANCE * (self.max_return - self.min_return)
        for index in range(trace.counts[EDGES] + 1):
            if not self.min_return - slack <= trace.returns[index] <= self.max_return + slack:
                raise ValueError("a return lies outside ScoreBounds(lowest, highest)")
            self.update_bounds(tree, trace.path[index])

    def update_bounds(self, tree: GrowingTree, node: int) -> None:
        if is_final(tree, node):
            self.lower_bounds[node] = self.upper_bounds[node] = 0.0
            self.distances[node] = 0
            return
        player = tree.players[node]
        minimum, maximum = self.orient_bounds(player, self.min_return, self.max_return)
        lower, upper, untried_count = minimum, minimum, count_options(tree, node)
        child = tree.nodes[node].first_child
        while child != NONE:
            edge_lower, edge_upper = self.get_edge_bounds(tree, child)
            distance = self.get_distance(tree, child)
            if edge_lower > lower or (edge_lower == lower and distance < self.distances[node]):
                self.distances[node] = distance
            lower, upper = max(lower, edge_lower), max(upper, edge_upper)
            child, untried_count = tree.nodes[child].sibling, untried_count - 1
        lower, upper = min(lower, maximum), maximum if untried_count else min(upper, maximum)
        self.lower_bounds[node], self.upper_bounds[node] = self.orient_bounds(player, lower, upper)

    def get_distance(self, tree: GrowingTree, child: int) -> int:
        return tree.nodes[child].length + self.distances[child]

    def orient_bounds(self, player: int, lower: float, upper: float) -> tuple[float, float]:
        """Convert player 0's bounds to those of `player`, or the reverse."""
        return (-upper, -lower) if player else (lower, upper)

    def get_node_bounds(self, tree: GrowingTree, node: int) -> tuple[float, float]:
        """Return the bounds on the return from `node`, for the player to move."""
        player = tree.players[node]
        return self.orient_bounds(player, self.lower_bounds[node], self.upper_bounds[node])

    def get_edge_bounds(self, tree: GrowingTree, child: int) -> tuple[float, float]:
        """Return the bounds on an edge's return, for the player who chooses it."""
        edge = tree.nodes[child]
        lower = edge.reward + tree.discounts[edge.length] * self.lower_bounds[child]
        upper = edge.reward + tree.discounts[edge.length] * self.upper_bounds[child]
        return self.orient_bounds(tree.players[edge.parent], lower, upper)

    def can_improve(self, tree: GrowingTree, node: int, child: int) -> bool:
        """Return whether the edge to `child` could still raise the lower bound of `node`."""
        lower, upper = self.get_node_bounds(tree, node)
        return min(self.get_edge_bounds(tree, child)[1], upper) > lower

    def get_value(self, tree: GrowingTree, node: int, child: int) -> float:
        if self.can_improve(tree, node, child):
            return self.inner.get_value(tree, node, child)
        return -np.inf


@dataclass(frozen=True)
class ScoreBounds(BaseTool):
    """Proves bounds on each node's return, and prunes the moves that cannot improve on them.

    ``tree.notes["bounds"]`` has the root's bounds, for the player to move. The search stops when
    they are equal.

    Parameters
    ----------
    lowest : float
        A lower bound on player 0's return from any state. At most 0.
    highest : float
        An upper bound on that return. At least 0.

    Raises
    ------
    ValueError
        From a search, if a return lies outside that range.
    """

    lowest: float = setting(REQUIRED, checks.check_real, -math.inf, 0)
    highest: float = setting(REQUIRED, checks.check_real, 0)
    version = 2

    def fit(self, builder: SearchBuilder) -> None:
        bounds = BoundedEstimate(
            inner=builder.estimate,
            min_return=self.lowest,
            max_return=self.highest,
            lower_bounds=builder.allocate_per_node(float) + self.lowest,
            upper_bounds=builder.allocate_per_node(float) + self.highest,
            distances=builder.allocate_per_node(np.int64) + builder.tree.horizon,
        )
        search, tree, choose = builder.search, builder.tree, builder.search.choose_child

        def choose_with_bounds(nodes: np.ndarray, children: list[int]) -> int:
            """Choose an unpruned move as usual, if its mean exceeds the best lower bound."""
            proven = {child: bounds.get_edge_bounds(tree, child) for child in children}
            best, node = max(proven.values()), nodes[children[0]].parent
            unpruned = [child for child in children if bounds.can_improve(tree, node, child)]
            if unpruned and nodes[choice := choose(nodes, unpruned)].value > best[0]:
                return choice
            tied = [child for child in children if proven[child] == best]
            if best[0] > 0:  # with no discount, a gain could otherwise be postponed indefinitely
                shortest = min(bounds.get_distance(tree, child) for child in tied)
                tied = [child for child in tied if bounds.get_distance(tree, child) == shortest]
            return choose(nodes, tied)

        def annotate_bounds(result: Tree) -> None:
            ends = bounds.get_node_bounds(tree, ROOT)
            result.notes["bounds"] = tuple(float(end) + 0.0 for end in ends)  # -0.0 becomes 0.0
            result.transient_notes.add("bounds")

        def is_solved() -> bool:
            return search.simulations > 0 and bounds.lower_bounds[ROOT] == bounds.upper_bounds[ROOT]

        builder.add_estimate(bounds)
        add_stop_condition(builder, is_solved)
        search.choose_child = choose_with_bounds
        search.annotators.append(annotate_bounds)
