"""Games in which each player has a separate score: the max-n backup (Sturtevant, 2008)."""

from typing import NamedTuple

import numpy as np

from mctslab._jit.compilation import piece
from mctslab.games import CheckedGame
from mctslab.search.lookahead import SCRATCH, StateStore
from mctslab.search.nodes import NONE, ROOT, GrowingTree


@piece
class MaxNBackup(NamedTuple):
    """An edge's value is the mean return of the player who chose it."""

    player_rewards: np.ndarray  # see ScoringStateStore

    def back_up(self, tree: GrowingTree, node: int, future: float) -> None:
        returns = self.player_rewards[SCRATCH]
        while node != NONE:
            edge, parent_index = tree.nodes[node], ROOT if node == ROOT else tree.nodes[node].parent
            for player in range(len(returns)):
                discounted = tree.discounts[edge.length] * returns[player]
                returns[player] = self.player_rewards[node, player] + discounted
            value, parent = returns[tree.players[parent_index]], tree.nodes[parent_index]
            parent.lowest, parent.highest = min(parent.lowest, value), max(parent.highest, value)
            edge.visits += 1
            edge.value += (value - edge.value) / edge.visits
            node = edge.parent
        for player in range(len(returns)):  # the next simulation may have no rollout
            returns[player] = 0.0


class ScoringStateStore(StateStore):
    """The state store of a game with `player_scores`.

    `player_rewards[node]` has each player's reward on the edge into `node`.
    `player_rewards[SCRATCH]` has their discounted rewards in the rollout so far.
    """

    def __init__(self, game: CheckedGame, root_state: object, tree: GrowingTree) -> None:
        super().__init__(game.drop_native(), root_state, tree)
        self.player_rewards = np.zeros((len(tree.nodes) + 1, game.n_players))
        self._rollout_step = 0

    def __call__(self, source: int, target: int, count: int) -> int:
        if count <= 0:  # RESAMPLE, or an outcome
            return super().__call__(source, target, count)
        old_scores = self.game.get_scores(self.states[source])
        packed = super().__call__(source, target, count)
        rewards = self.game.get_scores(self.states[target]) - old_scores
        if target == SCRATCH:  # one step per call, as in any game with turns
            self._rollout_step = self._rollout_step + 1 if source == SCRATCH else 0
            self.player_rewards[SCRATCH] += self.lookahead.discounts[self._rollout_step] * rewards
        else:
            self.player_rewards[target] = rewards
        return packed


def make_paranoid(game: CheckedGame, player: int) -> CheckedGame:
    """Return a two-player game for lookahead: `player` is player 0, and all others are player 1."""

    def play(state: object, actions: list[int]) -> tuple[object, list[float], bool]:
        next_state, rewards, done = game.play(state, actions)  # at most one step, as it has turns
        reward = game.get_scores(next_state)[player] - game.get_scores(state)[player]
        return next_state, [reward] * len(rewards), done

    paranoid = game.drop_native()
    paranoid.play, paranoid._player = play, lambda state: int(game.player(state) != player)
    paranoid.player_scores, paranoid.n_players = None, 2
    return paranoid
