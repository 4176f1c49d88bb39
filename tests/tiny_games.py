"""Games small enough to solve by hand or by value iteration."""

import numpy as np


class Table:
    """A deterministic game as tables: `moves[state][action]` is (next state, reward, done)."""

    def __init__(self, moves, frames_per_step=1):
        self.moves, self.n_actions, self.frames_per_step = moves, len(moves[0]), frames_per_step

    def reset(self, seed):
        return 0

    def step(self, state, action):
        return self.moves[state][action]


def make_bandit(*rewards):
    return Table([[(0, reward, True) for reward in rewards]])


def make_random_game(seed, states=6, actions=3, scale=1.0):
    rng = np.random.default_rng(seed)

    def draw_transition():
        return int(rng.integers(states)), scale * int(rng.integers(-3, 8)), rng.random() < 0.15

    return Table([[draw_transition() for _ in range(actions)] for _ in range(states)])


def compute_action_values(game, horizon, discount):
    """Return the optimal return of each action in state 0, by value iteration."""
    values = [0.0] * len(game.moves)
    for _ in range(horizon):
        q_values = [
            [reward + (0 if done else discount * values[state]) for state, reward, done in row]
            for row in game.moves
        ]
        values = [max(row) for row in q_values]
    return q_values[0]


class StepCounter:
    """One action, whose reward is the step's number: 1, 2, 3... The game ends after `steps`."""

    n_actions = 1

    def __init__(self, steps=10**9, frames_per_step=1):
        self.steps, self.frames_per_step = steps, frames_per_step

    def reset(self, seed):
        return 0

    def step(self, state, action):
        assert state < self.steps, f"step was called in the terminal state {state}"
        return state + 1, float(state + 1), state + 1 == self.steps


class Recorder:
    """Every reward is 0. A state is the actions so far, and `reached` logs every state."""

    def __init__(self, n_actions):
        self.n_actions, self.reached = n_actions, []

    def reset(self, seed):
        return ()

    def step(self, state, action):
        self.reached.append((*state, action))
        return self.reached[-1], 0.0, False
