"""The standard expansion: an edge for each action, in random order."""

from typing import NamedTuple

import numpy as np

from mctslab._jit.compilation import piece
from mctslab.search.nodes import NONE, GrowingTree


@piece
class ConstantLength(NamedTuple):
    length: int

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        action = tree.untried(node, tree.n_actions, rng)
        return NONE if action == NONE else self.add_edge(tree, node, action, rng)

    def add_edge(self, tree: GrowingTree, node: int, action: int, rng: np.ndarray) -> int:
        return tree.add_child(node, action, self.length)
