"""Builds the steps of a search for a game with turns or chance, or for a planner with tools."""

import functools
import math
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from mctslab.extras.steps.callbacks import NO_CALLBACK
from mctslab.extras.steps.edges import install_edge_player
from mctslab.extras.steps.outcomes import OutcomeExpansion, OutcomeTable
from mctslab.extras.steps.players import MaxNBackup, ScoringStateStore, make_paranoid
from mctslab.extras.steps.trace import (
    Learner,
    LearnerPair,
    NullLearner,
    Policy,
    PolicyRollout,
    Trace,
    TracedBackup,
    UniformPolicy,
)
from mctslab.extras.steps.turns import LegalMoveExpansion, MoveExpansion, create_rules
from mctslab.games import CheckedGame
from mctslab.planners.vts import VariableLength
from mctslab.search import History, Planner
from mctslab.search.driver import Search
from mctslab.search.expansion import ConstantLength
from mctslab.search.lookahead import StateStore
from mctslab.search.steps import Steps

MAX_TABLE_ENTRIES = 2**28  # only the pages that are written take memory


def allocate_search(
    planner: Planner, game: CheckedGame, state: object, seed: int, history: History, capacity: int
) -> Search:
    """Return the planner's search, with the nodes and states for `capacity` simulations."""
    if planner.backup == "paranoid" and game.player_scores:
        game = make_paranoid(game, game.player(state))
    capacity = max(capacity, planner.get_simulation_limit(game))
    if game.has_chance:  # a third node for each simulation
        capacity += capacity // 2 + 1
    store_class = ScoringStateStore if game.player_scores else StateStore
    return planner.create_search(game, state, seed, history, capacity, store_class)


class StepBuilder:
    """Replace or wrap its attributes, then call `assemble`. Other steps stay the planner's.

    Attributes
    ----------
    expansion : Expansion
        The expansion step.
    policy : Policy
        Chooses the actions of a rollout.
    evaluation : Callback
        Gives the value of the state in which a rollout is truncated.
    learners : list of Learner
        Updated after each simulation.
    records_moves : bool
        Whether the trace must hold each simulation's moves.
    """

    def __init__(self, planner: Planner, search: Search) -> None:
        self.planner, self.search, self.game, self.tree = planner, search, search.game, search.tree
        self.rules, self.expansion = create_rules(search), search.steps.expansion
        if self.game.has_turns:
            _check_supports_turns(planner, search)
            if not isinstance(self.expansion, LegalMoveExpansion):  # MacroUCT lists its own moves
                if not _is_single_step(self.expansion):
                    install_edge_player(search)
                self.expansion = LegalMoveExpansion(self.rules, cast(MoveExpansion, self.expansion))
        self.policy: Policy = UniformPolicy()
        self.evaluation = NO_CALLBACK
        self.learners: list[Learner] = []
        self.records_moves = False

    def allocate_per_node(self, dtype: DTypeLike, *shape: int) -> np.ndarray:
        """Return a zeroed array with an entry of this `shape` for each node."""
        return self.allocate_table(dtype, len(self.tree.nodes), *shape)

    def allocate_table(self, dtype: DTypeLike, *shape: int) -> np.ndarray:
        """Return a zeroed array, or raise a ValueError if it exceeds `MAX_TABLE_ENTRIES`."""
        if math.prod(shape) > MAX_TABLE_ENTRIES:
            raise ValueError(
                f"a table with shape={shape} exceeds the limit of {MAX_TABLE_ENTRIES:,} entries"
            )
        return np.zeros(shape, dtype)

    def assemble(self) -> None:
        """Set the search's steps from the builder's attributes."""
        selection, _, rollout, backup = self.search.steps
        has_policy = type(self.policy) is not UniformPolicy or self.evaluation.address
        trace = self._allocate_trace()
        if self.game.has_turns or self.records_moves or has_policy:
            max_steps, is_held = self.search.max_rollout_steps, self.planner.rollout == "held"
            rollout = PolicyRollout(
                self.rules, trace, self.policy, is_held, max_steps, self.evaluation
            )
        if isinstance(store := self.search.state_store, ScoringStateStore):
            backup = MaxNBackup(store.player_rewards)
        elif self.game.has_turns or self.learners:
            learners: list[Learner] = self.learners or [NullLearner()]
            backup = TracedBackup(trace, functools.reduce(LearnerPair, learners))
        if self.game.has_chance:
            address = self.search.register_callback(OutcomeTable(self.search))
            self.expansion = OutcomeExpansion(self.expansion, address)
        self.search.steps = Steps(selection, self.expansion, rollout, backup)

    def _allocate_trace(self) -> Trace:
        max_length = 3 * self.tree.horizon + 2  # a macro may have a multiplier edge and an outcome
        actions, players, path = np.empty((3, max_length), np.int32)
        counts, returns = np.zeros(3, np.int64), np.empty(max_length)
        return Trace(self.records_moves, counts, actions, players, path, returns)


def create_search(
    planner: Planner, game: CheckedGame, state: object, seed: int, history: History
) -> Search:
    """Return the planner's search, with the steps that turns and chance need."""
    builder = StepBuilder(planner, allocate_search(planner, game, state, seed, history, 0))
    builder.assemble()
    return builder.search


def _is_single_step(expansion: object) -> bool:
    return type(expansion) is ConstantLength and expansion.length == 1


def _check_supports_turns(planner: Planner, search: Search) -> None:
    prefix = f"{planner.label} cannot play {search.game.name}, which has legal moves or turns"
    expansion = search.steps.expansion
    if search.game.has_opponent and not _is_single_step(expansion):
        raise ValueError(
            f"{prefix}: a macro action may be illegal, or the opponent's to choose. Use UCT"
        )
    if type(expansion) not in (ConstantLength, VariableLength, LegalMoveExpansion):
        raise ValueError(f"{prefix}: its macros may be illegal. Use UCT, CA, VTS or MacroUCT")
    for name in "rollout", "backup":
        if not isinstance(step := getattr(planner, name), str | None):
            raise ValueError(f"{prefix}: it needs the built-in {name} step, not {name}={step!r}")
