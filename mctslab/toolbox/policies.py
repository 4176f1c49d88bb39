"""Rollout policies that learn within one search (Tak, Winands and Björnsson, 2012)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import piece
from mctslab._jit.generator import below, uniform
from mctslab.extras.steps.trace import MOVES, Policy, Trace
from mctslab.extras.steps.turns import get_sign
from mctslab.search.nodes import ROOT, GrowingTree
from mctslab.settings import setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.scoring import AVERAGE, update_average
from mctslab.toolbox.tool import BaseTool


@piece
class NGramPolicy(NamedTuple):
    """Epsilon-greedy. An n-gram of moves is encoded as an integer with a digit for each move."""

    epsilon: float
    max_length: int
    min_count: int
    base: int  # n_actions + 1, since the digit 0 is not used
    averages: np.ndarray  # by player and n-gram

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        for move in range(trace.counts[MOVES]):
            ngram, player = 0, trace.players[move]
            for offset in range(min(self.max_length, move + 1)):
                ngram = ngram * self.base + int(trace.actions[move - offset]) + 1
                update_average(self.averages[player, ngram], trace.get_root_return(player))

    def score_action(self, trace: Trace, player: int, action: int) -> float:
        """Return the mean over the n-grams that `action` would end, or infinity if it is unseen."""
        ngram, move = int(action) + 1, trace.counts[MOVES]
        if self.averages[player, ngram]["count"] == 0:
            return np.inf
        total, ngram_count = self.averages[player, ngram]["mean"], 1
        for offset in range(1, min(self.max_length, move + 1)):
            ngram = ngram * self.base + int(trace.actions[move - offset]) + 1
            if self.averages[player, ngram]["count"] >= self.min_count:
                total, ngram_count = total + self.averages[player, ngram]["mean"], ngram_count + 1
        return total / ngram_count

    def choose_action(
        self, trace: Trace, state: int, moves: np.ndarray, count: int, player: int, rng: np.ndarray
    ) -> int:
        if uniform(rng) < self.epsilon:
            return moves[below(rng, count)]
        best, best_score, tie_count = moves[0], -np.inf, 0
        for index in range(count):
            score = self.score_action(trace, player, moves[index])
            if score >= best_score:
                tie_count = tie_count + 1 if score == best_score else 1
                best, best_score = moves[index] if below(rng, tie_count) == 0 else best, score
        return best


@dataclass(frozen=True)
class NGram(BaseTool):
    """Rollouts play the move with the best mean return, given the preceding moves.

    Parameters
    ----------
    n : int, default 3
        The maximum length of an n-gram, from 1 to 8. A move's score is the mean over all lengths.
    epsilon : float, default 0.3
        The probability of a uniformly random move.
    least_count : int, default 7
        The minimum number of samples before an n-gram of two or more moves is used.
    """

    n: int = setting(3, checks.check_integer, 1, 8)
    epsilon: float = setting(0.3, checks.check_real, 0, 1)
    least_count: int = setting(7, checks.check_integer, 1, 10**9)

    def fit(self, builder: SearchBuilder) -> None:
        base = builder.tree.n_actions + 1
        averages = builder.allocate_table(AVERAGE, 2, base**self.n)
        policy = NGramPolicy(self.epsilon, self.n, self.least_count, base, averages)
        builder.policy, builder.records_moves = policy, True
        builder.learners.append(policy)


@dataclass(frozen=True)
class MAST(BaseTool):
    """Move-average sampling: rollouts play the move with the best mean return, in any context.

    Parameters
    ----------
    epsilon : float, default 0.3
        The probability of a uniformly random move.
    """

    epsilon: float = setting(0.3, checks.check_real, 0, 1)

    def fit(self, builder: SearchBuilder) -> None:
        NGram(1, self.epsilon).fit(builder)


@piece
class ReplyPolicy(NamedTuple):
    inner: Policy
    replies: np.ndarray  # by player and previous move: the reply plus one, or 0 for none
    has_opponent: bool

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        """Store a winner's replies and delete a loser's. A single player wins above the mean."""
        baseline = 0.0 if self.has_opponent else tree.nodes[ROOT].value
        for move in range(1, trace.counts[MOVES]):
            player, previous = trace.players[move], trace.actions[move - 1]
            reply = trace.actions[move] + 1
            if trace.get_root_return(player) > get_sign(player) * baseline:
                self.replies[player, previous] = reply
            elif self.replies[player, previous] == reply:
                self.replies[player, previous] = 0

    def choose_action(
        self, trace: Trace, state: int, moves: np.ndarray, count: int, player: int, rng: np.ndarray
    ) -> int:
        reply = self.replies[player, trace.actions[trace.counts[MOVES] - 1]] - 1
        for index in range(count):
            if moves[index] == reply:
                return reply
        return self.inner.choose_action(trace, state, moves, count, player, rng)


@dataclass(frozen=True)
class LastGoodReply(BaseTool):
    """Rollouts reply to a move as in the last won simulation, if legal. It has no parameters.

    Without an opponent, a simulation is won if its return exceeds the root's mean.
    """

    def fit(self, builder: SearchBuilder) -> None:
        replies = builder.allocate_table(np.int32, 2, builder.tree.n_actions)
        policy = ReplyPolicy(builder.policy, replies, builder.game.has_opponent)
        builder.policy, builder.records_moves = policy, True
        builder.learners.append(policy)
