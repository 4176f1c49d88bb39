"""Seeded policies for testing and timing the JIT emulator. Each returns the next few actions."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, cast

from mctslab.games import checked_game
from mctslab.games.atari.game import Atari
from mctslab.games.atari.state import State

Policy = Callable[[Atari, State, random.Random], Sequence[int]]


class Searcher(Protocol):
    """A planner. This layer cannot import the planners or their `Tree`."""

    def search(self, game: Atari, state: State, seed: int) -> Any: ...


def sample_action(game: Atari, state: State, rng: random.Random) -> Sequence[int]:
    return [rng.randrange(game.n_actions)]


def sample_repeated_action(game: Atari, state: State, rng: random.Random) -> Sequence[int]:
    return [rng.randrange(game.n_actions)] * 2 ** rng.randrange(7)


def create_planner_policy(planner: Searcher) -> Policy:
    """Return a policy that plays the entire best macro per search, to reach late levels cheaply."""

    def choose_macro(game: Atari, state: State, rng: random.Random) -> Sequence[int]:
        tree = planner.search(game, state, seed=rng.randrange(2**32))
        return tree.actions(tree.best)

    return choose_macro


def play_steps(
    game: Atari, state: State, policy: Policy, rng: random.Random
) -> Iterator[tuple[State, float]]:
    """Yield the state and reward of each real step until game over. ale-py checks every step."""
    checked = checked_game.checked(game)
    while not state.done:
        for action in policy(game, state, rng):
            next_state, reward, done = checked.step(state, action)
            state = cast(State, next_state)
            yield state, reward
            if done:
                break
