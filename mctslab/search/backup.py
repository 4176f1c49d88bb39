"""Back-propagation of a return (the last lines of the thesis's Algorithms 1 and 3)."""

from typing import NamedTuple

from mctslab._jit.compilation import jitable, piece
from mctslab.search.nodes import NONE, GrowingTree


@jitable
def count_visit(tree: GrowingTree, node: int, future: float, sign: float) -> float:
    """Update the edge into `node`, and return its return. `sign` is -1 for an opponent's mean."""
    edge = tree.nodes[node]
    edge.lowest, edge.highest = min(edge.lowest, future), max(edge.highest, future)
    future = edge.reward + tree.discounts[edge.length] * future
    edge.visits += 1
    edge.value += (sign * future - edge.value) / edge.visits
    return future


@piece
class MeanBackup(NamedTuple):
    """Updates the visit count and the mean return of each edge on the path."""

    def back_up(self, tree: GrowingTree, node: int, future: float) -> None:
        while node != NONE:
            future = count_visit(tree, node, future, 1.0)
            node = tree.nodes[node].parent
