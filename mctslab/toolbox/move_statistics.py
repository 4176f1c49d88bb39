"""Tools that evaluate an edge with statistics of its action from other parts of the search."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import jitable, piece
from mctslab.extras.steps.trace import EDGES, MOVES, TREE_MOVES, Trace
from mctslab.search.nodes import ROOT, GrowingTree
from mctslab.search.selection import get_return_range
from mctslab.settings import setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.scoring import AVERAGE, Estimate, update_average
from mctslab.toolbox.tool import BaseTool


@piece
class AllMovesAsFirst(NamedTuple):
    inner: Estimate
    equivalence: float
    averages: np.ndarray  # by node and action
    is_played: np.ndarray  # scratch space, by player and action

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        """Update each node's average for every action that its player played there or later."""
        for action in range(tree.n_actions):
            self.is_played[0, action] = self.is_played[1, action] = False
        move = trace.counts[TREE_MOVES]
        for rollout_move in range(move, trace.counts[MOVES]):
            self.is_played[trace.players[rollout_move], trace.actions[rollout_move]] = True
        for index in range(trace.counts[EDGES]):
            if tree.nodes[trace.path[index]].length > 0:
                move -= 1
                self.is_played[trace.players[move], trace.actions[move]] = True
                for action in range(tree.n_actions):
                    if self.is_played[trace.players[move], action]:
                        average = self.averages[trace.path[index + 1], action]
                        update_average(average, trace.get_edge_return(tree, index))

    def get_value(self, tree: GrowingTree, node: int, child: int) -> float:
        value = self.inner.get_value(tree, node, child)
        if tree.nodes[node].multiplier:
            return value
        beta = math.sqrt(self.equivalence / (3 * tree.nodes[node].visits + self.equivalence))
        return (1 - beta) * value + beta * self.averages[node, tree.nodes[child].action]["mean"]


@dataclass(frozen=True)
class RAVE(BaseTool):
    """Blends an edge's mean with that of all simulations that played its action at any later time.

    After Gelly and Silver, 2007.

    Parameters
    ----------
    equivalence : float, default 100.0
        The number of visits to a node at which the two estimates have equal weight.
    """

    equivalence: float = setting(100.0, checks.check_real, 0)

    def fit(self, builder: SearchBuilder) -> None:
        averages = builder.allocate_per_node(AVERAGE, builder.tree.n_actions)
        scratch = builder.allocate_table(bool, 2, builder.tree.n_actions)
        builder.add_estimate(AllMovesAsFirst(builder.estimate, self.equivalence, averages, scratch))
        builder.records_moves = True


@jitable
def normalise_value(tree: GrowingTree, node: int, player: int, value: float) -> float:
    """Scale `value` so that `player`'s worst return at `node` is 0, and their best is 1."""
    worst = -tree.nodes[node].highest if player else tree.nodes[node].lowest
    return (value - worst) / get_return_range(tree, node)


@piece
class HistoryBias(NamedTuple):
    inner: Estimate
    history_weight: float
    averages: np.ndarray  # by player and action

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        for move in range(trace.counts[MOVES]):
            player, action = trace.players[move], trace.actions[move]
            update_average(self.averages[player, action], trace.get_root_return(player))

    def get_value(self, tree: GrowingTree, node: int, child: int) -> float:
        value = self.inner.get_value(tree, node, child)
        if tree.nodes[node].multiplier:
            return value
        edge, player = tree.nodes[child], tree.players[node]
        history = normalise_value(tree, ROOT, player, self.averages[player, edge.action]["mean"])
        losses = (1 - normalise_value(tree, node, player, edge.value)) * edge.visits
        return value + get_return_range(tree, node) * self.history_weight * history / (losses + 1)


@dataclass(frozen=True)
class ProgressiveHistory(BaseTool):
    """Favours actions with a high mean return anywhere in the search.

    The bias decays as an edge accumulates losses. After Nijssen and Winands, 2011.

    Parameters
    ----------
    weight : float, default 5.0
        The weight of the bias, relative to the range of a node's returns.
    """

    weight: float = setting(5.0, checks.check_real, 0)

    def fit(self, builder: SearchBuilder) -> None:
        averages = builder.allocate_table(AVERAGE, 2, builder.tree.n_actions)
        builder.add_estimate(HistoryBias(builder.estimate, self.weight, averages))
        builder.records_moves = True
