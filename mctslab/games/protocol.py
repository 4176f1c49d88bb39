"""What a game is: a required core, and optional capabilities. None of them is a base class."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np


class Game[State](Protocol):
    """The members that every game has. A state can be any value.

    A game may also have the attributes `name`, `action_names` and `frames_per_step`, and the
    methods of the capabilities in `mctslab.games.protocol`.
    """

    @property
    def n_actions(self) -> int:
        """The number of actions, which are the integers from 0."""

    def reset(self, seed: int, /) -> State:
        """Return the first state of the episode with this `seed`."""

    def step(self, state: State, action: int, /) -> tuple[State, float, bool]:
        """Return the next state, the reward and whether the game ended. Leave `state` unchanged."""


class HasChance[State](Protocol):
    """A game whose state holds a random generator."""

    def resample(self, state: State, seed: int, /) -> State:
        """Return the same state with a generator that starts from `seed`."""


class HasKey[State](Protocol):
    """A game whose states hold data that must not affect their equality."""

    def key(self, state: State, /) -> object:
        """Return a value that is equal for equal states."""


class HasLegalActions[State](Protocol):
    """A game whose actions depend on the state."""

    def legal_actions(self, state: State, /) -> Iterable[int]:
        """Return the actions that are allowed."""


class HasTurns[State](Protocol):
    """A game for several players. Its rewards are those of player 0."""

    def player(self, state: State, /) -> int:
        """Return the index of the player to move."""


class HasPlayerScores[State](Protocol):
    """A game with turns in which each player has a score of their own."""

    def player_scores(self, state: State, /) -> Sequence[float]:
        """Return each player's total so far."""


class HasLookahead[State](Protocol):
    """A game that plays a sequence of actions faster than step by step."""

    def play(self, state: State, actions: list[int], /) -> tuple[State, list[float], bool]:
        """Return the last state, the reward of each step played, and whether the game ended."""


class HasFinished[State](Protocol):
    """A game that can identify a terminal state."""

    def finished(self, state: State, /) -> bool:
        """Return whether the game has ended."""


class HasRender[State](Protocol):
    """A game with a screen."""

    def render(self, state: State, /) -> np.ndarray:
        """Return an RGB image."""


class HasHeuristic[State](Protocol):
    """A game that can guide A*."""

    def steps_to_win(self, state: State, /) -> int:
        """Return a lower bound on the steps to an ending with a positive reward."""


class HasDistances[State](Protocol):
    """A game that `toolbox.KnowledgeBased` can evaluate."""

    def distances(self, state: State, /) -> dict[str, int]:
        """Return the steps to the nearest "resource", "portal" and "enemy"."""


class HasRam[State](Protocol):
    """An Atari game."""

    def ram(self, state: State, /) -> np.ndarray:
        """Return the 128 bytes of RAM."""

    def lives(self, state: State, /) -> int:
        """Return the lives that are left."""


class HasKernel[State](Protocol):
    """A compiled game, which the search plays in flat memory."""

    def native(self, state: State, /) -> tuple[int, np.ndarray]:
        """Return the address of the compiled step function, and the state as it takes it."""


# The methods that a user may give a game, with a protocol's declaration of each.
OPTIONAL_METHODS: dict[str, Callable[..., object]] = {
    name: method
    for capability in (
        *(HasChance, HasKey, HasLegalActions, HasTurns, HasPlayerScores),
        *(HasLookahead, HasFinished, HasRender, HasHeuristic, HasDistances),
    )
    for name, method in vars(capability).items()
    if not name.startswith("_")
}
OPTIONAL_ATTRIBUTES = "name", "action_names", "frames_per_step"
