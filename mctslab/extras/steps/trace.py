"""A rollout and a backup that record each simulation, so that tools can learn from it."""

from typing import NamedTuple, Protocol

import numpy as np

from mctslab._jit.compilation import jitable, piece
from mctslab._jit.generator import below
from mctslab.extras.steps.callbacks import Callback
from mctslab.extras.steps.turns import Rules, get_edge_sign, get_sign
from mctslab.search.backup import count_visit
from mctslab.search.lookahead import SCRATCH, Lookahead
from mctslab.search.nodes import NONE, ROOT, GrowingTree, is_final

MOVES, TREE_MOVES, EDGES = range(3)  # indices into `Trace.counts`


@piece
class Trace(NamedTuple):
    """The record of one simulation.

    A move is one choice: a macro's first action in the tree, or a held action in the rollout.
    """

    records_moves: bool
    counts: np.ndarray  # of MOVES, TREE_MOVES and EDGES
    actions: np.ndarray  # of each move, from the root on
    players: np.ndarray  # of each move
    path: np.ndarray  # the edges from the leaf upwards, followed by the root
    returns: np.ndarray  # player 0's return from the state of each node in `path`

    def record_tree_moves(self, tree: GrowingTree, leaf: int) -> None:
        """Start a new record with the moves from the root to `leaf`."""
        count, node = 0, leaf
        while self.records_moves and node != ROOT:
            count += tree.nodes[node].length > 0
            node = tree.nodes[node].parent
        self.counts[MOVES] = self.counts[TREE_MOVES] = count
        node = leaf
        while count > 0:
            edge = tree.nodes[node]
            if edge.length > 0:
                count -= 1
                self.actions[count] = edge.action
                self.players[count] = tree.players[edge.parent]
            node = edge.parent

    def record_move(self, action: int, player: int) -> None:
        self.actions[self.counts[MOVES]], self.players[self.counts[MOVES]] = action, player
        self.counts[MOVES] += 1

    def get_root_return(self, player: int) -> float:
        """Return the simulation's return from the root, for `player`."""
        return get_sign(player) * self.returns[self.counts[EDGES]]

    def get_edge_return(self, tree: GrowingTree, index: int) -> float:
        """Return the return of the edge `path[index]`, for the player who chose it."""
        return get_sign(tree.players[self.path[index + 1]]) * self.returns[index + 1]


class Learner(Protocol):
    """A piece that updates its statistics after each simulation."""

    def learn(self, tree: GrowingTree, trace: Trace, /) -> None:
        """Update from `trace`, whose return has already been backed up in `tree`."""


class Policy(Protocol):
    """A piece that chooses the actions of a rollout."""

    def choose_action(
        self, trace: Trace, state: int, moves: np.ndarray, count: int, player: int, rng: np.ndarray
    ) -> int:
        """Return one of `moves[:count]`, the legal moves of `player` at the state index `state`."""


@piece
class TracedBackup(NamedTuple):
    """The mean backup, in which an edge's value is that of the player who chose it."""

    trace: Trace
    learner: Learner

    def back_up(self, tree: GrowingTree, node: int, future: float) -> None:
        trace, index = self.trace, 0
        if is_final(tree, node):  # there was no rollout to do this
            trace.record_tree_moves(tree, node)
        while node != NONE:
            trace.path[index], trace.returns[index], trace.counts[EDGES] = node, future, index
            future = count_visit(tree, node, future, get_edge_sign(tree, node))
            node, index = tree.nodes[node].parent, index + 1
        self.learner.learn(tree, trace)


@piece
class NullLearner(NamedTuple):
    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        pass


@piece
class LearnerPair(NamedTuple):
    first: Learner
    second: Learner

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        self.first.learn(tree, trace)
        self.second.learn(tree, trace)


@piece
class UniformPolicy(NamedTuple):
    def choose_action(
        self, trace: Trace, state: int, moves: np.ndarray, count: int, player: int, rng: np.ndarray
    ) -> int:
        return moves[below(rng, count)]


@piece
class PolicyRollout(NamedTuple):
    rules: Rules
    trace: Trace
    policy: Policy
    holds_actions: bool  # for the leaf's macro length, rather than for one step
    max_steps: int  # after these, `evaluation` estimates the remaining return
    evaluation: Callback

    def roll_out(self, tree: GrowingTree, node: int, game: Lookahead, rng: np.ndarray) -> float:
        self.trace.record_tree_moves(tree, node)
        hold_length = int(tree.nodes[node].scale) if self.holds_actions else 1
        step_count = min(self.max_steps, tree.horizon - tree.nodes[node].depth)
        total, state, moves = 0.0, int(node), self.rules.moves
        stride = 1 if self.rules.has_turns else hold_length  # a hold stops when it becomes illegal
        action, hold_end = 0, 0
        for start in range(0, step_count, stride):
            count, player = self.rules.list_moves(state)
            if start == hold_end or not contains_move(moves, count, action):
                action = self.policy.choose_action(self.trace, state, moves, count, player, rng)
                self.trace.record_move(action, player)
                hold_end = start + hold_length
            length = min(stride, step_count - start)
            for step in range(length):
                game.actions[step] = action
            reward, done = game.play(state, SCRATCH, length)
            total += tree.discounts[start] * reward
            if done:
                return total
            state = SCRATCH
        return total + tree.discounts[step_count] * self.evaluation.evaluate(state)


@jitable
def contains_move(moves: np.ndarray, count: int, move: int) -> bool:
    """Return whether `move` is in `moves[:count]`."""
    is_found = False
    for index in range(count):
        is_found |= moves[index] == move
    return is_found
