"""Random rollouts, to the horizon."""

from typing import NamedTuple

import numpy as np

from mctslab._jit.compilation import piece
from mctslab._jit.generator import below
from mctslab.search.lookahead import SCRATCH, Lookahead
from mctslab.search.nodes import GrowingTree

# Steps per `play`. A larger batch draws more unused actions, and makes fewer calls into Python.
BATCH_SIZE = 32


@piece
class RandomRollout(NamedTuple):
    """Plays uniformly random actions until the game ends or the horizon is reached."""

    held: bool  # hold each action for the leaf's macro length, or for a single step

    def roll_out(self, tree: GrowingTree, node: int, game: Lookahead, rng: np.ndarray) -> float:
        hold_length = tree.nodes[node].scale if self.held else 1
        step_count = tree.horizon - tree.nodes[node].depth
        total, state, action, repeats_left = 0.0, node, 0, 0
        for start in range(0, step_count, BATCH_SIZE):
            count = min(BATCH_SIZE, step_count - start)
            for step in range(count):
                if repeats_left == 0:
                    action, repeats_left = below(rng, tree.n_actions), hold_length
                game.actions[step] = action
                repeats_left -= 1
            reward, done = game.play(state, SCRATCH, count)
            total += tree.discounts[start] * reward
            if done:
                break
            state = SCRATCH
        return total


ROLLOUTS = {"single": RandomRollout(held=False), "held": RandomRollout(held=True)}
