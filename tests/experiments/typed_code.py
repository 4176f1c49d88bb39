"""User code that is annotated with a name that exists only for a type checker."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import mctslab as ml

if TYPE_CHECKING:
    from numbers import Real


class Position(NamedTuple):
    x: Real


@dataclasses.dataclass
class Stairs:
    height: Real
    n_actions = 2

    def reset(self, seed: Real) -> Position:
        return Position(0)

    def step(self, state: Position, action: Real) -> tuple[Position, Real, bool]:
        return Position(state.x + action), float(action), state.x + action == self.height


def get_reward(action: Real) -> Real:
    return float(action)


class CompiledStairs(ml.CompiledGame):
    n_actions = 2

    def reset(self, seed: Real) -> np.ndarray:
        return np.zeros(1, np.int64)

    @staticmethod
    def advance(state: np.ndarray, action: Real) -> tuple[Real, bool]:
        state[0] += action
        return get_reward(action), state[0] == 3


@ml.piece
class ConstantRollout(NamedTuple):
    value: Real

    def roll_out(self, tree, node: Real, game, rng) -> Real:
        return self.value


class CountingAgent:
    def decide(self, game, state, seed: Real, memory):
        @dataclasses.dataclass
        class Count:
            value: Real

        count = Count(memory.value + 1 if memory else 0)
        return ml.Decision(count.value % game.n_actions, memory=count)
