"""Selection by the sum of two replaceable terms: a child's value, and an exploration bonus."""

from typing import NamedTuple, Protocol

import numpy as np

from mctslab._jit.compilation import jitable, piece
from mctslab.extras.steps.trace import Learner
from mctslab.planners.vts import count_length_options
from mctslab.search.nodes import NONE, GrowingTree

AVERAGE = np.dtype((np.record, np.dtype([("mean", "f8"), ("count", "i8")])))


class Estimate(Protocol):
    """A piece that gives the exploitation term of selection."""

    def get_value(self, tree: GrowingTree, node: int, child: int, /) -> float:
        """Return the value of the edge from `node` to `child`, for the player who chooses it."""


class LearningEstimate(Estimate, Learner, Protocol):
    """An estimate that is updated after each simulation."""


class Bound(Protocol):
    """A piece that gives the exploration term of selection, as `UCB1` does."""

    def bonus(self, tree: GrowingTree, node: int, child: int, /) -> float:
        """Return the exploration bonus of the edge from `node` to `child`."""


@piece
class MeanEstimate(NamedTuple):
    def get_value(self, tree: GrowingTree, node: int, child: int) -> float:
        return tree.nodes[child].value


@piece
class ScoredSelection(NamedTuple):
    estimate: Estimate
    bound: Bound

    def bonus(self, tree: GrowingTree, node: int, child: int) -> float:
        return self.bound.bonus(tree, node, child)

    def select(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        child = tree.nodes[node].first_child
        best, best_score = child, -np.inf
        while child != NONE:
            score = self.estimate.get_value(tree, node, child) + self.bound.bonus(tree, node, child)
            if score > best_score:
                best, best_score = child, score
            child = tree.nodes[child].sibling
        return best


@jitable
def count_options(tree: GrowingTree, node: int) -> int:
    """Return how many children `node` can have."""
    if tree.nodes[node].multiplier:
        return count_length_options(tree.nodes[node].scale)
    return tree.move_counts[node] or tree.n_actions


@jitable
def update_average(average: np.record, value: float) -> None:
    """Add the sample `value` to an `AVERAGE` record."""
    average["count"] += 1
    average["mean"] += (value - average["mean"]) / average["count"]
