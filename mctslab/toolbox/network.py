"""A policy and value network in the search loop, evaluated on batches of leaves."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mctslab import checks
from mctslab._jit.calls import call_python
from mctslab._jit.compilation import piece
from mctslab.extras.steps.turns import Rules
from mctslab.search.nodes import NONE, OUTCOME, ROOT, GrowingTree
from mctslab.settings import REQUIRED, setting
from mctslab.toolbox.batching import MAX_BATCH, PENDING, LeafBatch, fit_batch
from mctslab.toolbox.bounds import DEFAULT_CONSTANT, ILLEGAL, fit_priors
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.tool import BaseTool

type Evaluate = Callable[[list[Any]], tuple[ArrayLike, ArrayLike]]


class NetworkExecutor:
    """Calls `evaluate` on the states of `leaves`, and checks and stores its results."""

    def __init__(self, evaluate: Evaluate, builder: SearchBuilder, leaf_count: int) -> None:
        self.evaluate, self.get_state = evaluate, builder.search.state_store.get_state
        self.weights = builder.allocate_per_node(float, builder.game.n_actions)
        self.values = np.full(len(self.weights), np.nan)
        self.leaves = np.full(leaf_count, NONE)

    def __call__(self, *_: int) -> int:
        nodes = self.leaves[self.leaves != NONE]
        if len(nodes):
            result = self.evaluate(list(map(self.get_state, nodes.tolist())))
            self.weights[nodes], self.values[nodes] = self._check_result(result, len(nodes))
        return 0

    def _check_result(self, result: object, state_count: int) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"evaluate(states) must return (priors, values), not {result!r}")
        priors, values = np.asarray(result[0], float), np.asarray(result[1], float)
        shape = state_count, self.weights.shape[1]
        if priors.shape != shape or values.shape not in ((state_count,), (state_count, 1)):
            raise ValueError(
                f"evaluate(states) must return priors of shape {shape} and values of shape "
                f"{shape[:1]}, not {priors.shape} and {values.shape}"
            )
        if not 0 <= priors.min() <= priors.max() < np.inf:
            raise ValueError(
                f"evaluate(states) must return finite priors of 0 or more (not logits): {priors}"
            )
        if not np.isfinite(values).all():
            raise ValueError(f"evaluate(states) must return finite values, not {values}")
        return priors, values.ravel()


@piece
class NetworkEvaluator(NamedTuple):
    executor_address: int  # of a NetworkExecutor
    values: np.ndarray  # of each node's state; NaN until it is evaluated
    leaves: np.ndarray  # by index in the batch; NONE where no leaf is recorded

    def add_leaf(self, tree: GrowingTree, node: int, index: int, rng: np.ndarray) -> None:
        self.leaves[index] = node

    def evaluate_leaves(self, leaf_count: int) -> None:
        call_python(self.executor_address, 0, 0, 0)

    def pop_return(self, tree: GrowingTree, index: int) -> float:
        node, self.leaves[index] = self.leaves[index], NONE
        return 0.0 if node == NONE else self.values[node]


@piece
class NetworkPriors(NamedTuple):
    """Normalises a node's weights over its legal actions. It flushes the batch if it needs them."""

    batch: LeafBatch
    evaluator: NetworkEvaluator
    rules: Rules
    weights: np.ndarray  # by node and action

    def write_priors(self, tree: GrowingTree, node: int, priors: np.ndarray) -> None:
        edge, source = tree.nodes[node], int(node)
        if node != ROOT and edge.length == 0 and edge.action != OUTCOME:
            source = int(edge.parent)  # a multiplier edge does not change the state
        if math.isnan(self.evaluator.values[source]):
            if self.batch.status[PENDING]:  # `source` is one of the pending leaves
                self.batch.flush_leaves(tree)
            else:  # the root, or an outcome of chance
                self.evaluator.leaves[0] = source
                self.evaluator.evaluate_leaves(1)
                self.evaluator.leaves[0] = NONE
        count, _ = self.rules.list_moves(node)
        total = 0.0
        for index in range(count):
            total += self.weights[source, self.rules.moves[index]]
        for action in range(tree.n_actions):
            priors[node, action] = ILLEGAL
        for index in range(count):
            action = self.rules.moves[index]
            priors[node, action] = self.weights[source, action] / total if total else 1 / count


@dataclass(frozen=True)
class PolicyValue(BaseTool):
    """Selects by PUCT, with priors and leaf values from one function of a batch of states.

    It plays no rollouts. See docs/networks.md.

    Parameters
    ----------
    evaluate : callable
        Maps a list of states to ``(priors, values)``. `priors` has a row of non-negative weights
        for each state, which is normalised over the legal actions. `values` has player 0's
        expected return from each state.
    batch : int, default 16
        The maximum number of states in one call, at most 4,096. In a game with chance it is 1.
    constant : float, default 1.5
        The exploration constant, relative to the range of a node's returns.

    Examples
    --------
    >>> def evaluate(states):
    ...     return [[1] * 9] * len(states), [0] * len(states)
    >>> game = ml.make("tic_tac_toe")
    >>> planner = ml.toolbox.combine(ml.UCT(simulations=20), ml.toolbox.PolicyValue(evaluate))
    >>> with ml.interpreted():
    ...     planner.search(game, game.reset(0)).simulations
    20
    """

    evaluate: Evaluate = setting(REQUIRED, checks.check_callable)
    batch: int = setting(16, checks.check_integer, 1, MAX_BATCH)
    constant: float = setting(DEFAULT_CONSTANT, checks.check_real, 0)

    def fit(self, builder: SearchBuilder) -> None:
        # With chance, a later simulation would overwrite a pending path's states and rewards.
        leaf_count = 1 if builder.game.has_chance else self.batch
        executor = NetworkExecutor(self.evaluate, builder, leaf_count)
        address = builder.search.register_callback(executor)
        evaluator = NetworkEvaluator(address, executor.values, executor.leaves)
        batch = fit_batch(builder, evaluator, leaf_count)
        source = NetworkPriors(batch, evaluator, builder.rules, executor.weights)
        fit_priors(builder, source, self.constant)
