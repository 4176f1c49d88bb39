"""Deferred backups: leaves are selected under virtual losses, and evaluated a batch at a time."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from mctslab._jit.compilation import piece
from mctslab.extras.steps.turns import get_edge_sign
from mctslab.search.backup import count_visit
from mctslab.search.lookahead import Lookahead
from mctslab.search.nodes import NONE, ROOT, GrowingTree
from mctslab.toolbox.builder import SearchBuilder

MAX_BATCH = 4096
PENDING, REMAINING = range(2)  # indices into `status`: leaves in the batch, simulations to come


class LeafEvaluator(Protocol):
    """A piece that estimates the returns from a batch of leaves."""

    def add_leaf(self, tree: GrowingTree, node: int, index: int, rng: np.ndarray, /) -> None:
        """Record `node` as the leaf `index` of the batch. A final leaf is not recorded."""

    def evaluate_leaves(self, leaf_count: int, /) -> None:
        """Evaluate the recorded leaves."""

    def pop_return(self, tree: GrowingTree, index: int, /) -> float:
        """Return player 0's return from the leaf `index`, or 0 if not recorded, and clear it."""


@piece
class LeafBatch(NamedTuple):
    """The rollout step and the backup step. It defers evaluation until the batch is full."""

    evaluator: LeafEvaluator
    leaves: np.ndarray
    status: np.ndarray
    virtual_losses: np.ndarray  # the count at each node
    saved_values: np.ndarray  # each node's value without them

    def roll_out(self, tree: GrowingTree, node: int, game: Lookahead, rng: np.ndarray) -> float:
        self.evaluator.add_leaf(tree, node, self.status[PENDING], rng)
        return 0.0

    def back_up(self, tree: GrowingTree, node: int, future: float) -> None:
        self.leaves[self.status[PENDING]] = node
        self.status[PENDING] += 1
        self.status[REMAINING] -= 1
        self.add_virtual_loss(tree, node)
        if self.status[PENDING] == len(self.leaves) or self.status[REMAINING] == 0:
            self.flush_leaves(tree)

    def flush_leaves(self, tree: GrowingTree) -> None:
        """Evaluate the pending leaves, and replace their virtual losses by their returns."""
        self.evaluator.evaluate_leaves(self.status[PENDING])
        for index in range(self.status[PENDING]):
            self.remove_virtual_losses(tree, self.leaves[index])
        for index in range(self.status[PENDING]):
            node, future = self.leaves[index], self.evaluator.pop_return(tree, index)
            while node != NONE:
                future = count_visit(tree, node, future, get_edge_sign(tree, node))
                node = tree.nodes[node].parent
        self.status[PENDING] = 0

    def add_virtual_loss(self, tree: GrowingTree, node: int) -> None:
        """Give each edge of the path a visit with the worst return of the player who chose it."""
        while node != NONE:
            edge = tree.nodes[node]
            if self.virtual_losses[node] == 0:
                self.saved_values[node] = edge.value
            self.virtual_losses[node] += 1
            edge.visits += 1
            if node != ROOT and math.isfinite(tree.nodes[edge.parent].lowest):
                parent = tree.nodes[edge.parent]
                loss = -parent.highest if tree.players[edge.parent] else parent.lowest
                edge.value += (loss - edge.value) / edge.visits
            node = edge.parent

    def remove_virtual_losses(self, tree: GrowingTree, node: int) -> None:
        while node != NONE and self.virtual_losses[node] > 0:
            edge = tree.nodes[node]
            edge.visits -= self.virtual_losses[node]
            edge.value, self.virtual_losses[node] = self.saved_values[node], 0
            node = edge.parent


def fit_batch(builder: SearchBuilder, evaluator: LeafEvaluator, leaf_count: int) -> LeafBatch:
    """Make the search evaluate `leaf_count` leaves at a time, and return the step that does so."""
    search, run, status = builder.search, builder.run, np.array([0, builder.simulations])
    batch = LeafBatch(
        evaluator=evaluator,
        leaves=np.empty(leaf_count, int),
        status=status,
        virtual_losses=builder.allocate_per_node(np.int32),
        saved_values=builder.allocate_per_node(float),
    )

    def run_complete_batches(until: int) -> None:
        run(until)
        if status[PENDING]:  # the deadline interrupted a batch
            search.deadline = math.inf
            status[REMAINING] = min(leaf_count - status[PENDING], status[REMAINING])
            search.run(search.simulations + int(status[REMAINING]))

    builder.run, builder.leaf_steps = run_complete_batches, (batch, batch)
    return batch
