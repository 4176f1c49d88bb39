"""The thesis's Algorithm 3 as it is printed, at the points where mctslab departs from it."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from mctslab._jit.compilation import piece
from mctslab.planners.ctw_uct import CTWPlanner
from mctslab.replication.tuning import UNTUNED_SETTINGS
from mctslab.search.nodes import NONE, ROOT, GrowingTree


@piece
class StateValueBackup(NamedTuple):
    """Stores V(b) in a node's `value`: the mean return from its state, without its edge's reward.

    Parameters
    ----------
    uncounted_visits : int, default 0
        The number of a node's first visits that its mean omits. Algorithm 3 returns a leaf's
        rollout without an update of the leaf, which is 1.
    """

    uncounted_visits: int = 0

    def back_up(self, tree: GrowingTree, node: int, future: float) -> None:
        while node != NONE:
            edge = tree.nodes[node]
            edge.visits += 1
            if edge.visits > self.uncounted_visits:
                edge.value += (future - edge.value) / (edge.visits - self.uncounted_visits)
            future = edge.reward + tree.discounts[edge.length] * future
            node = edge.parent


@piece
class PrintedUCB1(NamedTuple):
    """UCB1 with Algorithm 3's N, which omits a node's first visit. N = 0 is an infinite bound.

    Parameters
    ----------
    exploration : float
        The constant of the exploration term, in units of reward.
    """

    exploration: float

    def select(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        count = tree.nodes[node].visits - (node != ROOT)  # no rollout starts at the root
        weight = self.exploration * math.sqrt(tree.logs[count])
        best, best_bound = NONE, -np.inf
        child = tree.nodes[node].first_child
        while child != NONE:
            edge = tree.nodes[child]
            if edge.visits == 1:
                return child
            bound = edge.value + weight * tree.inverse_sqrts[edge.visits - 1]
            if bound > best_bound:
                best, best_bound = child, bound
            child = edge.sibling
        return best


def use_printed_widening(planner: CTWPlanner) -> CTWPlanner:
    """Return `planner` with one first child, gaps of A + B**n, and draws until a macro is new.

    The thesis gives no A or B, so they have their untuned values.
    """
    return dataclasses.replace(
        planner,
        first_children=1,
        widening_rule="sum",
        widening_gap=float(UNTUNED_SETTINGS["widening_gap"]),
        widening_growth=float(UNTUNED_SETTINGS["widening_growth"]),
        draws=1000,
    )


def use_printed_algorithm(planner: CTWPlanner) -> CTWPlanner:
    """Return `planner` with Algorithm 3's widening, selection and backup."""
    if planner.exploration is None:
        raise ValueError("Algorithm 3 needs a constant: exploration must be a number, not None")
    return dataclasses.replace(
        use_printed_widening(planner),
        selection=PrintedUCB1(planner.exploration),
        exploration=None,
        backup=StateValueBackup(uncounted_visits=1),
    )
