"""User-defined games and agents for the tests of runs."""

import os
import signal
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import mctslab as ml

SMALL_BUDGET = {"simulations": 6, "horizon": 8}
PLANNERS = [ml.CA(2, **SMALL_BUDGET), ml.VTS(**SMALL_BUDGET)]


def add_vouch(episode, version="v1"):
    """Return an episode of `ml.play` as a run with `vouch=version` stores it."""
    return replace(episode, settings=episode.settings | {"vouch": version})


@dataclass
class Walk:
    """Rewards depend on the seed and on every earlier action, so any error changes the score."""

    length: int = 12
    delay_seconds: float = 0.0
    name: str = "walk"
    n_actions = 3

    def reset(self, seed):
        return 0, seed % 1009

    def step(self, state, action):
        if self.delay_seconds:
            time.sleep(self.delay_seconds)
        steps, checksum = state[0] + 1, (state[1] * 31 + action + 7) % 1009
        return (steps, checksum), checksum % 7 / 4, steps == self.length


@dataclass
class FaultyWalk(Walk):
    """Fails for seed 1, in the way that `fault` selects."""

    fault: str = "raise"

    def reset(self, seed):
        if seed == 1 and self.fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if seed == 1 and self.fault == "exit":
            raise SystemExit("the game exited")
        if seed == 1:
            raise KeyError("no such level")
        return super().reset(seed)


class TupleMemory(NamedTuple):
    total: int


@dataclass
class DataclassMemory:
    total: int


@dataclass
class SummingAgent:
    """An agent with no base class. Each action depends on every earlier state."""

    memory_class: type = TupleMemory

    def decide(self, game, state, seed, memory):
        total = (memory.total if memory else seed) + state[1]
        return ml.Decision(total % game.n_actions, memory=self.memory_class(total), frames=1)
