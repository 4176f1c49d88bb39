"""Tools that take domain knowledge, as a Python function of the game's state.

A state's value is player 0's expected return from it, in units of reward.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import piece
from mctslab._jit.generator import uniform
from mctslab.extras.steps.callbacks import Callback, create_callback
from mctslab.extras.steps.trace import Policy, Trace
from mctslab.extras.steps.turns import get_edge_sign
from mctslab.games.checked_game import CheckedGame
from mctslab.search.nodes import GrowingTree
from mctslab.settings import REQUIRED, setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.scoring import Estimate
from mctslab.toolbox.tool import BaseTool


def _create_value_callback(builder: SearchBuilder, value: Callable[[object], float]) -> Callback:
    return create_callback(
        builder.search, lambda state: checks.check_real("value(state)", value(state), -math.inf)
    )


@piece
class HeuristicEstimate(NamedTuple):
    """Evaluates each new edge once. The weight of that value decays with the edge's visits."""

    inner: Estimate
    callback: Callback
    bias: float
    prior_visits: float
    heuristic_values: np.ndarray  # of each edge, for the player who chooses it

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        leaf = trace.path[0]
        edge = tree.nodes[leaf]
        if edge.visits == 1:
            future = 0.0 if edge.done else self.callback.evaluate(leaf)
            value = edge.reward + tree.discounts[edge.length] * future
            self.heuristic_values[leaf] = get_edge_sign(tree, leaf) * value

    def get_value(self, tree: GrowingTree, node: int, child: int) -> float:
        value = self.inner.get_value(tree, node, child)
        if tree.nodes[node].multiplier:
            return value
        visits, heuristic = tree.nodes[child].visits, self.heuristic_values[child]
        blended = (visits * value + self.prior_visits * heuristic) / (visits + self.prior_visits)
        return blended + self.bias * heuristic / (visits + 1)


@dataclass(frozen=True)
class _HeuristicTool(BaseTool):
    value: Callable[[Any], float] = setting(REQUIRED, checks.check_callable)

    def _add_estimate(self, builder: SearchBuilder, bias: float, visits: float) -> None:
        callback = _create_value_callback(builder, self.value)
        values = builder.allocate_per_node(float)
        builder.add_estimate(HeuristicEstimate(builder.estimate, callback, bias, visits, values))


@dataclass(frozen=True)
class ProgressiveBias(_HeuristicTool):
    """Adds a heuristic term, which decays with visits, to selection (Chaslot et al., 2008).

    Parameters
    ----------
    value : callable
        Maps a state to player 0's expected return from it.
    weight : float, default 5.0
        The term is ``weight * heuristic_value / (visits + 1)`` for each edge.
    """

    weight: float = setting(5.0, checks.check_real, 0)

    def fit(self, builder: SearchBuilder) -> None:
        self._add_estimate(builder, self.weight, 0.0)


@dataclass(frozen=True)
class PriorKnowledge(_HeuristicTool):
    """Includes an edge's heuristic value in its mean, as virtual visits.

    Parameters
    ----------
    value : callable
        Maps a state to player 0's expected return from it.
    visits : float, default 10.0
        The number of visits that the heuristic value counts as.
    """

    visits: float = setting(10.0, checks.check_real, 0)

    def fit(self, builder: SearchBuilder) -> None:
        self._add_estimate(builder, 0.0, self.visits)


@dataclass(frozen=True)
class ValueFunction(BaseTool):
    """Truncates each rollout, and estimates the remaining return with a function of the state.

    Parameters
    ----------
    value : callable
        Maps a state to player 0's expected return from it.
    steps : int, default 0
        The maximum steps of a rollout before `value` is called.
    """

    value: Callable[[Any], float] = setting(REQUIRED, checks.check_callable)
    steps: int = setting(0, checks.check_integer, 0, 10**9)
    version = 2

    def fit(self, builder: SearchBuilder) -> None:
        builder.evaluation = _create_value_callback(builder, self.value)
        builder.search.max_rollout_steps = self.steps


@dataclass(frozen=True)
class KnowledgeBased(BaseTool):
    """A value function of `game.distances(state)`: the sum of ``weight / (1 + distance)``.

    Alexandru's evaluation subtracts the distances instead, which would favour any terminal state.

    Parameters
    ----------
    resource : float, default 0.5
        The weight of the nearest resource.
    portal : float, default 5.0
        The weight of the nearest portal.
    enemy : float, default -0.1
        The weight of the nearest enemy.
    steps : int, default 2
        The maximum steps of a rollout before the state is evaluated.
    """

    resource: float = setting(0.5, checks.check_real, -math.inf)
    portal: float = setting(5.0, checks.check_real, -math.inf)
    enemy: float = setting(-0.1, checks.check_real, -math.inf)
    steps: int = setting(2, checks.check_integer, 0, 10**9)
    version = 2

    def evaluate_state(self, game: CheckedGame, state: object) -> float:
        """Return the value of `state`."""
        weights = {"resource": self.resource, "portal": self.portal, "enemy": self.enemy}
        assert game.distances  # compatibility.py refuses any other game
        total = 0.0
        for kind, distance in game.distances(state).items():
            if kind not in weights:
                raise checks.make_unknown_name_error("key of distances(state)", kind, weights)
            total += weights[kind] / (1 + distance)
        return total

    def fit(self, builder: SearchBuilder) -> None:
        ValueFunction(functools.partial(self.evaluate_state, builder.game), self.steps).fit(builder)


@piece
class HeuristicPolicy(NamedTuple):
    inner: Policy
    callback: Callback  # gives a zero-based action, or -1 to defer to `inner`
    epsilon: float

    def choose_action(
        self, trace: Trace, state: int, moves: np.ndarray, count: int, player: int, rng: np.ndarray
    ) -> int:
        action = int(self.callback.evaluate(state)) if uniform(rng) >= self.epsilon else -1
        if action >= 0:
            return action
        return self.inner.choose_action(trace, state, moves, count, player, rng)


@dataclass(frozen=True)
class HeuristicRollout(BaseTool):
    """Chooses the actions of a rollout with a function of the state.

    Parameters
    ----------
    advice : callable
        Maps a state to a legal action, or to None to leave the choice to the default policy.
    epsilon : float, default 0.1
        The probability that the default policy chooses, without a call of `advice`.
    """

    advice: Callable[[Any], int | None] = setting(REQUIRED, checks.check_callable)
    epsilon: float = setting(0.1, checks.check_real, 0, 1)

    def fit(self, builder: SearchBuilder) -> None:
        game = builder.game

        def get_action_index(state: object) -> int:
            action = self.advice(state)
            if action is not None and action not in game.legal_actions(state):
                raise ValueError(f"advice(state) gave {action!r}, not a legal action in {state!r}")
            return -1 if action is None else action - game.actions.start

        callback = create_callback(builder.search, get_action_index)
        builder.policy = HeuristicPolicy(builder.policy, callback, self.epsilon)
