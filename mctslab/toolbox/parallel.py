"""One search on every core: leaf and tree parallelism (Chaslot, Winands and van den Herik, 2008).

The loop stays on one thread, and only records the actions of its rollouts and new edges. They are
played in parallel once a batch of leaves is full. So the tree depends on the batch size, and never
on the number of threads.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from mctslab import checks
from mctslab._jit.calls import call_python
from mctslab._jit.compilation import piece
from mctslab._jit.rows import play_rows
from mctslab.games.native import NativeFallbackError
from mctslab.provenance import is_built_in
from mctslab.search.lookahead import Lookahead, StateStore
from mctslab.search.nodes import ROOT, GrowingTree
from mctslab.search.steps import Rollout
from mctslab.settings import setting
from mctslab.toolbox.batching import MAX_BATCH, PENDING, fit_batch
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.tool import BaseTool

SAVE_STATE, PLAY_BATCH = range(2)  # requests to a `BatchExecutor`


@piece
class ActionRecorder(NamedTuple):
    """Replaces the `Lookahead` during a rollout, and records the rollout's actions in a row."""

    actions: np.ndarray
    rows: np.ndarray
    lengths: np.ndarray  # the number of actions in each row
    current_row: np.ndarray  # one element

    def play(self, source: int, target: int, count: int) -> tuple[float, bool]:
        row = self.current_row[0]
        for step in range(count):
            self.rows[row, self.lengths[row] + step] = self.actions[step]
        self.lengths[row] += count
        return 0.0, False


@piece
class RolloutEvaluator(NamedTuple):
    """Records the planner's rollouts from each leaf, for a `BatchExecutor` to play."""

    rollout: Rollout
    recorder: ActionRecorder
    rollouts_per_leaf: int
    executor_address: int
    rewards: np.ndarray  # a row for each rollout
    done: np.ndarray  # whether the game ended in each row
    edges: np.ndarray  # for each leaf, its node if its row starts with its edge, or else ROOT

    def add_edge(self, parent: int, node: int, length: int, index: int) -> tuple[float, bool]:
        """Start the only row of the leaf `index` with its edge, from the state of `parent`."""
        call_python(self.executor_address, SAVE_STATE, index, parent)
        self.recorder.current_row[0], self.edges[index] = index, node
        return self.recorder.play(parent, node, length)

    def add_leaf(self, tree: GrowingTree, node: int, index: int, rng: np.ndarray) -> None:
        for row in range(index * self.rollouts_per_leaf, (index + 1) * self.rollouts_per_leaf):
            self.recorder.current_row[0] = row
            self.rollout.roll_out(tree, node, self.recorder, rng)  # type: ignore[arg-type]
        if self.edges[index] == ROOT:
            call_python(self.executor_address, SAVE_STATE, index, node)

    def evaluate_leaves(self, leaf_count: int) -> None:
        call_python(self.executor_address, PLAY_BATCH, leaf_count, 0)

    def pop_return(self, tree: GrowingTree, index: int) -> float:
        """Return the mean return of the rollouts from the leaf `index`, and clear their rows."""
        edge, lengths, total = tree.nodes[self.edges[index]], self.recorder.lengths, 0.0
        if self.edges[index] != ROOT:
            edge.reward, edge.done = 0.0, self.done[index] and lengths[index] <= edge.length
            for step in range(min(edge.length, lengths[index])):
                edge.reward += tree.discounts[step] * self.rewards[index, step]
        self.edges[index] = ROOT
        for row in range(index * self.rollouts_per_leaf, (index + 1) * self.rollouts_per_leaf):
            for step in range(lengths[row] - edge.length):  # the root's length is 0
                total += tree.discounts[step] * self.rewards[row, edge.length + step]
            lengths[row] = 0
        return total / self.rollouts_per_leaf


@piece
class DeferringLookahead(NamedTuple):
    """The loop's `Lookahead`. If `defers_edges`, a new edge is played with its leaf's rollout.

    That does not keep the leaf's state, so the edge is played again if a simulation selects it.
    """

    inner: Lookahead
    actions: np.ndarray
    has_chance: bool  # True if `defers_edges` too, so that the loop calls `play` at every visit
    defers_edges: bool
    evaluator: RolloutEvaluator
    status: np.ndarray  # of the `LeafBatch`
    nodes: np.ndarray
    lacks_state: np.ndarray

    def play(self, source: int, target: int, count: int) -> tuple[float, bool]:
        if self.defers_edges and count > 0:
            edge = self.nodes[target]
            if edge.visits == 0:
                self.lacks_state[target] = True
                return self.evaluator.add_edge(source, target, count, self.status[PENDING])
            if edge.done or not self.lacks_state[target]:
                return edge.reward, edge.done
            self.lacks_state[target] = False
        return self.inner.play(source, target, count)

    def resample_root(self, rng: np.ndarray) -> None:
        if self.inner.has_chance:
            self.inner.resample_root(rng)


class BatchExecutor:
    """Plays the recorded rollouts. It saves each leaf's state, which chance could overwrite."""

    def __init__(self, store: StateStore, recorder: ActionRecorder, rollouts_per_leaf: int) -> None:
        self.store, self.recorder, self.rollouts_per_leaf = store, recorder, rollouts_per_leaf
        self.rewards, self.done = np.zeros(recorder.rows.shape), np.zeros(len(recorder.rows), bool)
        self.states: Any = [None] * len(self.rewards)  # the game's own states, or rows of memory
        if store.is_native:
            self.states = np.zeros((len(self.rewards), store.states.shape[1]), np.uint64)

    def __call__(self, request: int, leaf_count: int, node: int) -> int:
        end = leaf_count * self.rollouts_per_leaf
        if request == SAVE_STATE:
            for row in range(end, end + self.rollouts_per_leaf):
                self.states[row] = self.store.states[node]
            return 0
        rows, lengths, lookahead = self.recorder.rows, self.recorder.lengths, self.store.lookahead
        if self.store.is_native:
            results = play_rows(lookahead.kernel, self.states[:end], rows[:end], lengths[:end])
            self.rewards[:end], lengths[:end], self.done[:end] = results
            if not np.isfinite(self.rewards[:end]).all():
                raise NativeFallbackError("the game gave a reward that is NaN or infinite")
        else:
            for row in np.flatnonzero(lengths).tolist():
                actions = rows[row, : lengths[row]].tolist()
                _, rewards, _ = self.store.play(self.states[row], actions)
                self.rewards[row, : len(rewards)], lengths[row] = rewards, len(rewards)
        lookahead.steps_played[0] += lengths.sum()
        return 0


def _fit_batching(builder: SearchBuilder, leaf_count: int, rollouts_per_leaf: int) -> None:
    search, game, planner = builder.search, builder.search.lookahead, builder.planner
    rows = builder.allocate_table(np.int32, leaf_count * rollouts_per_leaf, builder.tree.horizon)
    recorder = ActionRecorder(game.actions, rows, np.zeros(len(rows), int), np.zeros(1, int))
    executor = BatchExecutor(search.state_store, recorder, rollouts_per_leaf)
    rollout, address = search.steps.rollout, search.register_callback(executor)
    arrays = executor.rewards, executor.done, np.full(leaf_count, ROOT)
    evaluator = RolloutEvaluator(rollout, recorder, rollouts_per_leaf, address, *arrays)
    # A user's step could read the `reward` or `done` of an edge that has not been played yet.
    are_steps_built_in = is_built_in(type(planner)) and planner.selection is None
    are_edges_native = game.kernel != 0 and not (game.has_chance or game.edge_address)
    defers_edges = rollouts_per_leaf == 1 and are_steps_built_in and are_edges_native
    lookahead = DeferringLookahead(
        # A deferred edge's steps are counted once, with its row.
        inner=game._replace(steps_played=np.zeros(1, np.int64)) if defers_edges else game,
        actions=game.actions,
        has_chance=game.has_chance or defers_edges,
        defers_edges=defers_edges,
        evaluator=evaluator,
        status=fit_batch(builder, evaluator, leaf_count).status,
        nodes=builder.tree.nodes,
        lacks_state=builder.allocate_per_node(bool),
    )
    search.lookahead = cast(Lookahead, lookahead)


@dataclass(frozen=True)
class TreeParallel(BaseTool):
    """Selects a batch of leaves under virtual losses, then plays their rollouts on every core.

    Parameters
    ----------
    batch : int, default 16
        The number of leaves in a batch, at most 4,096.
    """

    batch: int = setting(16, checks.check_integer, 1, MAX_BATCH)

    def fit(self, builder: SearchBuilder) -> None:
        _fit_batching(builder, leaf_count=self.batch, rollouts_per_leaf=1)


@dataclass(frozen=True)
class LeafParallel(BaseTool):
    """Plays several rollouts from each leaf on every core, and backs up their mean as one.

    Parameters
    ----------
    rollouts : int, default 8
        The number of rollouts from each leaf, at most 4,096.
    """

    rollouts: int = setting(8, checks.check_integer, 1, MAX_BATCH)

    def fit(self, builder: SearchBuilder) -> None:
        _fit_batching(builder, leaf_count=1, rollouts_per_leaf=self.rollouts)
