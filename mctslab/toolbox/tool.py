"""The `Tool` protocol: the hooks through which a tool changes a search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

from mctslab.games.checked_game import CheckedGame
from mctslab.search import History, Planner, Tree
from mctslab.settings import HasSettings
from mctslab.toolbox.builder import SearchBuilder

type CreateBuilder = Callable[[int], SearchBuilder]  # maps a seed to a search with all its tools


@runtime_checkable
class Tool(Protocol):
    """An addition to a planner's search. compatibility.py lists each tool's conflicts."""

    def fit(self, builder: SearchBuilder) -> None:
        """Add the tool's pieces to the search."""

    def get_capacity(self, simulations: int, planner: Planner, game: CheckedGame) -> int:
        """Return how many simulations the tree must have capacity for, given `simulations`."""

    def override_decision(
        self, create: CreateBuilder, game: CheckedGame, state: object, seed: int, history: History
    ) -> Tree | None:
        """Return a decision that replaces the single search, or None."""


@dataclass(frozen=True)
class BaseTool(HasSettings):
    """A tool whose hooks change nothing, and whose fields are settings."""

    version: ClassVar[int] = 1  # increment it when the same settings give different moves

    def fit(self, builder: SearchBuilder) -> None:
        """Add the tool's pieces to the search."""

    def get_capacity(self, simulations: int, planner: Planner, game: CheckedGame) -> int:
        """Return how many simulations the tree must have capacity for, given `simulations`."""
        return simulations

    def override_decision(
        self, create: CreateBuilder, game: CheckedGame, state: object, seed: int, history: History
    ) -> Tree | None:
        """Return a decision that replaces the single search, or None."""
        return None
