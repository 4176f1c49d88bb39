"""FrozenLake, Taxi and CliffWalking expose a transition table, which is far faster than a copy."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import gymnasium
from gymnasium import wrappers

from mctslab._jit.generator import INCREMENT, MASK, mix_bits
from mctslab.extras.games.gym.observability import is_gymnasium_class

# Their `step` samples one entry of `P[state][action]`, and their observation is the state.
_TABULAR_ENVS = {"FrozenLakeEnv", "TaxiEnv", "CliffWalkingEnv"}

type Transition = tuple[float, int, float, bool]  # probability, next state, reward, done


class TableState(NamedTuple):
    """A state of a simulation in a `TransitionTable`."""

    observation: int
    time: int
    rng_state: int = 0


def make_transition_table(env: gymnasium.Env) -> TransitionTable | None:
    """Return None unless the table and a time limit fully define the dynamics of `env`."""
    max_steps = math.inf
    while isinstance(env, gymnasium.Wrapper):
        if type(env) is wrappers.TimeLimit:
            max_steps = min(max_steps, env._max_episode_steps)
        elif type(env) is not wrappers.RecordEpisodeStatistics:
            return None
        env = env.env
    is_tabular = is_gymnasium_class(type(env), _TABULAR_ENVS)
    if not is_tabular or "step" in vars(env) or getattr(env, "fickle_passenger", False):
        return None
    return TransitionTable(vars(env)["P"], max_steps)


class TransitionTable:
    def __init__(self, table: dict[int, dict[int, list[Transition]]], max_steps: float) -> None:
        self.max_steps = max_steps
        self.outcomes = {
            state: {action: _compute_thresholds(row) for action, row in rows.items()}
            for state, rows in table.items()
        }
        rows = (row for by_action in self.outcomes.values() for row in by_action.values())
        self.has_chance = any(len(row) > 1 for row in rows)

    def play(
        self, start: TableState, actions: Sequence[int]
    ) -> tuple[TableState, list[float], bool]:
        """Play `actions` from `start`. That may also be an `EnvState`, which has no `rng_state`."""
        state, time, rng_state = start.observation, start.time, getattr(start, "rng_state", 0)
        rewards, done = [], False
        for action in actions:
            outcomes, draw = self.outcomes[state][action], 0
            if len(outcomes) > 1:
                draw = mix_bits(rng_state := (rng_state + INCREMENT) & MASK)
            for threshold, state, reward, done in outcomes:  # noqa: B007
                if draw < threshold:
                    break
            rewards.append(reward)
            if done := done or time + len(rewards) >= self.max_steps:
                break
        return TableState(state, time + len(rewards), rng_state), rewards, done


def _compute_thresholds(transitions: list[Transition]) -> list[tuple[int, int, float, bool]]:
    """Replace each positive probability by its cumulative value, scaled to a 64-bit draw."""
    transitions = [transition for transition in transitions if transition[0] > 0]
    cumulative = itertools.accumulate(transition[0] for transition in transitions)
    return [
        (int(probability * 2**64), int(state), float(reward), bool(done))
        for probability, (_, state, reward, done) in zip(cumulative, transitions, strict=True)
    ]
