"""Progressive widening of actions (Coulom, 2007; Chaslot et al., 2008)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import piece
from mctslab.search.nodes import NONE, GrowingTree
from mctslab.search.steps import Expansion
from mctslab.settings import setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.portable_math import compute_log
from mctslab.toolbox.tool import BaseTool

TOLERANCE = 1e-12  # so that a count equal to the limit reaches it, despite rounded logarithms


@piece
class WideningExpansion(NamedTuple):
    inner: Expansion
    log_factor: float
    exponent: float

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        edge = tree.nodes[node]
        if edge.first_child != NONE and not edge.multiplier:
            child_count, child = 0, edge.first_child
            while child != NONE:
                child_count, child = child_count + 1, tree.nodes[child].sibling
            log_limit = self.log_factor + self.exponent * tree.logs[edge.visits]
            if tree.logs[child_count] >= log_limit - TOLERANCE:
                return NONE
        return self.inner.expand(tree, node, rng)


@dataclass(frozen=True)
class ProgressiveWidening(BaseTool):
    """Adds a child only while a node has fewer than ``factor * visits ** exponent``, or none.

    So the tree deepens even where there are more actions than simulations. Actions are added in
    random order or, with `PUCT` or `PolicyValue`, by descending prior.

    Parameters
    ----------
    factor : float, default 1.0
        At least 0.001.
    exponent : float, default 0.5
        From 0 to 1.
    """

    factor: float = setting(1.0, checks.check_real, 0.001)
    exponent: float = setting(0.5, checks.check_real, 0, 1)

    def fit(self, builder: SearchBuilder) -> None:
        log_factor = compute_log(self.factor)
        builder.expansion = WideningExpansion(builder.expansion, log_factor, self.exponent)
