"""The four steps of the search loop. docs/planners.md lists what a step may use."""

from typing import NamedTuple, Protocol

import numpy as np

from mctslab._jit.compilation import piece
from mctslab.search.lookahead import Lookahead
from mctslab.search.nodes import GrowingTree


class Selection(Protocol):
    """The step that descends the tree."""

    def select(self, tree: GrowingTree, node: int, rng: np.ndarray, /) -> int:
        """Return the child of `node` to descend to."""


class Expansion(Protocol):
    """The step that decides which edges a node has."""

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray, /) -> int:
        """Add a child to `node` and return it, or return NONE to leave the choice to selection."""


class Rollout(Protocol):
    """The step that evaluates a leaf."""

    def roll_out(self, tree: GrowingTree, node: int, game: Lookahead, rng: np.ndarray, /) -> float:
        """Return an estimate of the discounted return from the state of `node`."""


class Backup(Protocol):
    """The step that updates the statistics of a simulation's path."""

    def back_up(self, tree: GrowingTree, node: int, future: float, /) -> None:
        """Update the leaf `node` and its ancestors, given the return `future` from its state."""


@piece
class Steps(NamedTuple):
    """The steps of one search. If all four are pieces, the loop is compiled."""

    selection: Selection
    expansion: Expansion
    rollout: Rollout
    backup: Backup
