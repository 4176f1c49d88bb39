"""Variable Time Scale (thesis, chapter 3): the search chooses the length of its macros too."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import jitable, piece
from mctslab._jit.generator import uniform
from mctslab.search.nodes import LONGEST_MACRO, NONE, ROOT, GrowingTree
from mctslab.search.planner import Planner
from mctslab.search.tree import History
from mctslab.settings import setting


@jitable
def count_length_options(scale: int) -> int:
    """Return 3, or 2 where halving or doubling `scale` would leave its range."""
    return 2 if scale == 1 or scale == LONGEST_MACRO else 3


@piece
class VariableLength(NamedTuple):
    """Algorithm 2, one child at a time. A node's `scale` is the pseudocode's `prd`."""

    p: float

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        if tree.nodes[node].multiplier:
            return self.expand_multiplier(tree, node, rng)
        return self.expand_decision(tree, node, rng)

    def expand_multiplier(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        """A multiplier node's children are decision nodes with half, equal and twice its scale."""
        scale = tree.nodes[node].scale
        doublings = tree.untried(node, count_length_options(scale), rng)
        if doublings == NONE:
            return NONE
        child = tree.add_child(node, doublings, 0)  # no time passes on this edge
        tree.nodes[child].scale = max(scale // 2, 1) << doublings
        return child

    def expand_decision(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        """A decision node's children repeat each action. A fraction p of them are multipliers."""
        action = tree.untried(node, tree.n_actions, rng)
        return NONE if action == NONE else self.add_edge(tree, node, action, rng)

    def add_edge(self, tree: GrowingTree, node: int, action: int, rng: np.ndarray) -> int:
        child = tree.add_child(node, action, tree.nodes[node].scale)
        tree.nodes[child].multiplier = uniform(rng) < self.p
        return child


@dataclass(frozen=True, kw_only=True, repr=False)
class VTS(Planner):
    """Variable Time Scale: UCT that also searches over the macro length (thesis, chapter 3).

    A multiplier node halves, keeps or doubles the length below it, from 1 to 64 steps. The root is
    always a multiplier, and starts from the length that the previous decision chose.

    Parameters
    ----------
    p : float, default 0.1
        The probability that a new node is a multiplier.

    Examples
    --------
    >>> game = ml.make("shooter")
    >>> ml.VTS(simulations=50).search(game, game.reset(seed=0)).length in (1, 2)
    True
    """

    p: float = setting(0.1, checks.check_real, 0, 1)

    def expansion(self, tree: GrowingTree, history: History) -> VariableLength:
        root = tree.nodes[ROOT]
        root.multiplier = True
        # Rounded down to a power of two, in case another planner made the last decision.
        root.scale = min(1 << history.length.bit_length() - 1, LONGEST_MACRO)
        return VariableLength(self.p)
