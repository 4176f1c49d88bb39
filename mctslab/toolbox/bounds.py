"""Exploration bonuses other than UCB1's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from mctslab import checks
from mctslab._jit.compilation import piece
from mctslab._jit.generator import below
from mctslab.extras.steps.callbacks import Callback, create_callback
from mctslab.extras.steps.trace import EDGES, Trace
from mctslab.search.nodes import NONE, GrowingTree
from mctslab.search.selection import get_return_range
from mctslab.search.steps import Expansion
from mctslab.settings import REQUIRED, setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.tool import BaseTool

DEFAULT_CONSTANT = 1.5  # of PUCT's exploration term
ILLEGAL = -1.0  # the prior of an illegal action


@piece
class TunedBound(NamedTuple):
    square_sums: np.ndarray  # the sum of each edge's squared returns

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        for index in range(trace.counts[EDGES]):
            edge_return = trace.get_edge_return(tree, index)
            self.square_sums[trace.path[index]] += edge_return * edge_return

    def bonus(self, tree: GrowingTree, node: int, child: int) -> float:
        edge, return_range = tree.nodes[child], get_return_range(tree, node)
        log_ratio = tree.logs[tree.nodes[node].visits] / edge.visits
        variance = max(self.square_sums[child] / edge.visits - edge.value * edge.value, 0.0)
        variance_bound = variance / (return_range * return_range) + math.sqrt(2 * log_ratio)
        return return_range * math.sqrt(log_ratio * min(0.25, variance_bound))


@dataclass(frozen=True)
class UCB1Tuned(BaseTool):
    """Explores an edge less if its returns have low variance. It has no parameters.

    After Auer, Cesa-Bianchi and Fischer, 2002.
    """

    def fit(self, builder: SearchBuilder) -> None:
        builder.bound = bound = TunedBound(builder.allocate_per_node(float))
        builder.learners.append(bound)


@piece
class PriorBound(NamedTuple):
    constant: float
    priors: np.ndarray  # by node and action

    def get_unvisited_bonus(self, tree: GrowingTree, node: int, prior: float) -> float:
        scale = self.constant * get_return_range(tree, node)
        return scale * prior * math.sqrt(tree.nodes[node].visits)

    def bonus(self, tree: GrowingTree, node: int, child: int) -> float:
        parent, edge = tree.nodes[node], tree.nodes[child]
        prior = 1 / parent.tries if parent.multiplier else self.priors[node, edge.action]
        return self.get_unvisited_bonus(tree, node, prior) / (1 + edge.visits)


class PriorSource(Protocol):
    """A piece that gives a node's priors when the node is first expanded."""

    def write_priors(self, tree: GrowingTree, node: int, priors: np.ndarray, /) -> None:
        """Fill `priors[node]` with a probability for each legal action, and otherwise ILLEGAL."""


@piece
class CallbackPriors(NamedTuple):
    callback: Callback

    def write_priors(self, tree: GrowingTree, node: int, priors: np.ndarray) -> None:
        self.callback.call(node)
        for action in range(tree.n_actions):
            priors[node, action] = self.callback.result[action]


@piece
class PriorExpansion(NamedTuple):
    """Expands the untried action with the highest prior, once it has the highest score.

    Its value is taken to be the visit-weighted mean of the tried actions' values.
    """

    inner: Expansion
    bound: PriorBound
    source: PriorSource
    root_noise: np.ndarray  # by action
    noise_fraction: float

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        if tree.nodes[node].multiplier:
            return self.inner.expand(tree, node, rng)
        if tree.nodes[node].tries == 0:
            self.source.write_priors(tree, node, self.bound.priors)
            if tree.nodes[node].depth == 0:
                self.add_noise(node)
        action = self.find_best_untried(tree, node, rng)
        if action == NONE or not self.has_best_score(tree, node, self.bound.priors[node, action]):
            return NONE
        child = self.inner.expand(tree, node, rng)  # the planner's kind of edge, with any action
        tree.nodes[child].action = action
        for step in range(tree.nodes[child].length):
            tree.macros[child, step] = action
        return child

    def add_noise(self, node: int) -> None:
        for action in range(len(self.root_noise)):
            prior = self.bound.priors[node, action]
            if prior != ILLEGAL:
                shift = self.noise_fraction * (self.root_noise[action] - prior)
                self.bound.priors[node, action] = prior + shift

    def find_best_untried(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        tree.mark_taken(node, tree.n_actions)
        best, best_prior, tie_count = NONE, 0.0, 0
        for action in range(tree.n_actions):
            prior = self.bound.priors[node, action]
            if not tree.taken[action] and prior >= best_prior:
                tie_count = tie_count + 1 if prior == best_prior else 1
                best, best_prior = action if below(rng, tie_count) == 0 else best, prior
        return best

    def has_best_score(self, tree: GrowingTree, node: int, prior: float) -> bool:
        child, best_score, total, visits = tree.nodes[node].first_child, -np.inf, 0.0, 0
        while child != NONE:
            edge = tree.nodes[child]
            best_score = max(best_score, edge.value + self.bound.bonus(tree, node, child))
            total, visits = total + edge.value * edge.visits, visits + edge.visits
            child = edge.sibling
        if visits == 0:
            return True
        return total / visits + self.bound.get_unvisited_bonus(tree, node, prior) >= best_score


def fit_priors(builder: SearchBuilder, source: PriorSource, constant: float) -> None:
    """Make the search expand and select by PUCT, with the priors from `source`."""
    priors = builder.allocate_per_node(float, builder.game.n_actions)
    builder.bound = bound = PriorBound(constant, priors)
    noise = builder.root_noise, builder.noise_fraction
    builder.expansion = PriorExpansion(builder.expansion, bound, source, *noise)


@dataclass(frozen=True)
class PUCT(BaseTool):
    """Expands and explores actions in proportion to a prior.

    Parameters
    ----------
    prior : callable
        Maps a state to a non-negative weight for each action. The weights are normalised.
    constant : float, default 1.5
        The exploration constant, relative to the range of a node's returns.
    """

    prior: Callable[[Any], ArrayLike] = setting(REQUIRED, checks.check_callable)
    constant: float = setting(DEFAULT_CONSTANT, checks.check_real, 0)

    def fit(self, builder: SearchBuilder) -> None:
        game = builder.game

        def compute_priors(state: object) -> np.ndarray:
            weights = np.asarray(self.prior(state), float)
            legal = np.array(game.legal_actions(state)) - game.actions.start
            is_valid = np.isfinite(weights) & (weights >= 0)
            if weights.shape != (game.n_actions,) or not is_valid.all():
                raise ValueError(
                    f"prior(state) must be {game.n_actions} weights of 0 or more, not {weights}"
                )
            priors, total = np.full(game.n_actions, ILLEGAL), math.fsum(weights[legal])
            priors[legal] = weights[legal] / total if total else 1 / len(legal)
            return priors

        callback = create_callback(builder.search, compute_priors, game.n_actions)
        fit_priors(builder, CallbackPriors(callback), self.constant)
