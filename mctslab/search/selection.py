"""Selection by UCB1 (thesis, equation 2.1)."""

import math
from typing import NamedTuple

import numpy as np

from mctslab._jit.compilation import jitable, piece
from mctslab.search.nodes import NONE, GrowingTree

# UCB1's standard constant for returns from 0 to 1, so in units of the range of a node's returns.
RELATIVE_EXPLORATION = math.sqrt(2)
# Wins and losses span the full range of returns from the first visits, so half of that suffices.
ADVERSARIAL_EXPLORATION = RELATIVE_EXPLORATION / 2


@jitable
def get_return_range(tree: GrowingTree, node: int) -> float:
    """Return the range of the returns from `node`, or a positive fallback if that range is 0."""
    return_range = tree.nodes[node].highest - tree.nodes[node].lowest
    if return_range < 0:  # no return yet, only virtual losses
        return 1.0
    return return_range or abs(tree.nodes[node].highest) or 1.0


@piece
class UCB1(NamedTuple):
    """Selects the child with the highest upper confidence bound.

    Parameters
    ----------
    exploration : float, default sqrt(2)
        The constant of the exploration term.
    relative : bool, default True
        Multiply the constant by the range of the node's returns, so that any reward scale works.
    """

    exploration: float = RELATIVE_EXPLORATION
    relative: bool = True

    def get_weight(self, tree: GrowingTree, node: int) -> float:
        constant = self.exploration * (get_return_range(tree, node) if self.relative else 1.0)
        return constant * math.sqrt(tree.logs[tree.nodes[node].visits])

    def bonus(self, tree: GrowingTree, node: int, child: int) -> float:
        """Return the exploration term that `select` adds to the value of `child`."""
        return self.get_weight(tree, node) * tree.inverse_sqrts[tree.nodes[child].visits]

    def select(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        """Return the child that maximises value + constant * sqrt(ln(node's visits) / visits)."""
        weight = self.get_weight(tree, node)
        best, best_bound = NONE, -np.inf
        child = tree.nodes[node].first_child
        while child != NONE:
            edge = tree.nodes[child]
            bound = edge.value + weight * tree.inverse_sqrts[edge.visits]
            if bound > best_bound:
                best, best_bound = child, bound
            child = edge.sibling
        return best
