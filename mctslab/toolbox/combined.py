"""A planner with tools."""

import copy
import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from mctslab.extras.steps.builder import allocate_search
from mctslab.games.checked_game import CheckedGame
from mctslab.search import Agent, History, Planner, Tree
from mctslab.search.agent import TreeAgent, get_label
from mctslab.toolbox import compatibility
from mctslab.toolbox.budgets import TimeBudget
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.reuse import TreeReuse
from mctslab.toolbox.tool import Tool

# The settings of its base that a combined planner exposes as attributes.
_DELEGATED = [field.name for field in dataclasses.fields(Planner) if field.name != "name"]


def combine(planner: Planner | Combined, *tools: Tool, name: str | None = None) -> Combined:
    """Return `planner` with `tools` fitted to its search.

    Parameters
    ----------
    planner : Planner or Combined
        One of the thesis's planners, or a subclass with its own expansion. Its settings stay.
    *tools : Tool
        In any order.
    name : str, optional
        The label in tables. By default it lists the planner and the tools.

    Returns
    -------
    Combined
        An agent that plays like any other planner.

    Raises
    ------
    ValueError
        If a tool conflicts with another or with the planner. docs/toolbox.md lists the cases.
    TypeError
        If `planner` is not a planner, or one of `tools` is not a tool.

    Examples
    --------
    >>> ml.toolbox.combine(ml.CA(8), ml.toolbox.MAST(), ml.toolbox.RAVE()).label
    'CA8 + RAVE + MAST'
    """
    if isinstance(planner, Combined):
        tools, planner = (*planner.tools, *tools), planner.base
    return Combined(base=planner, tools=tools, name=name)


@dataclass(frozen=True, kw_only=True, repr=False)
class Combined(TreeAgent):
    """A planner with tools, as `combine` creates it. `copy.replace` changes a setting of its base.

    Parameters
    ----------
    base : Planner
        The planner whose search the tools change.
    tools : tuple of Tool, default ()
        They are sorted into the order in which they are fitted.
    """

    base: Planner
    tools: tuple[Tool, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_base(self.base)
        for tool in self.tools:
            if isinstance(tool, type) or not isinstance(tool, Tool):
                raise TypeError(f"tools must be instances, such as RAVE(), not {tool!r}")
        object.__setattr__(self, "tools", tuple(sorted(self.tools, key=compatibility.get_rank)))
        compatibility.check_planner(self.base, self.tools)

    def __getattr__(self, name: str) -> Any:
        if name in _DELEGATED:
            return getattr(self.base, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __replace__(self, /, **changes: Any) -> Self:
        base_changes = {name: changes.pop(name) for name in _DELEGATED if name in changes}
        changes["base"] = copy.replace(changes.get("base", self.base), **base_changes)
        return dataclasses.replace(self, **changes)

    def build_tree(self, game: CheckedGame, state: object, seed: int, history: History) -> Tree:
        """Run the search with its tools, unless one of them overrides the decision."""
        compatibility.check_game(game, self.base, self.tools)
        create = functools.partial(self.create_builder, game, state, history)
        for tool in self.tools:
            if tree := tool.override_decision(create, game, state, seed, history):
                return tree
        builder = create(seed)
        builder.run(builder.simulations)
        return builder.search.get_tree(None if self._reuses_tree else lambda: create(seed).search)

    def create_builder(
        self, game: CheckedGame, state: object, history: History, seed: int
    ) -> SearchBuilder:
        """Return the search with every tool fitted, before it has run."""
        capacity = self.base.get_simulation_limit(game)
        for tool in reversed(self.tools):
            capacity = tool.get_capacity(capacity, self.base, game)
        capacity *= 1 + self._reuses_tree  # for the nodes that TreeReuse keeps
        search = allocate_search(self.base, game, state, seed, history, capacity)
        builder = SearchBuilder(self.base, search)
        for tool in self.tools:
            tool.fit(builder)
        builder.assemble()
        return builder

    def update_memory(self, tree: Tree, history: History) -> Mapping[str, object]:
        """Return the notes of the base planner."""
        return self.base.update_memory(tree, history)

    @property
    def has_notes_in_memory(self) -> bool:
        """Whether it reuses its tree, or its base planner keeps notes."""
        return self._reuses_tree or self.base.has_notes_in_memory

    @property
    def _reuses_tree(self) -> bool:
        return any(isinstance(tool, TreeReuse) for tool in self.tools)

    @property
    def is_repeatable(self) -> bool:
        """False if it has a time budget."""
        return not any(isinstance(tool, TimeBudget) for tool in self.tools)

    def _get_default_label(self) -> str:
        return " + ".join([self.base.label, *(type(tool).__name__ for tool in self.tools)])

    def settings(self) -> dict[str, object]:
        """Return the base, the tools, and the settings of the base that all planners have."""
        stored = self.base.get_stored_settings()
        return {name: stored[name] for name in _DELEGATED if name in stored} | super().settings()

    @classmethod
    def from_stored_settings(cls, values: dict[str, Any]) -> Self:
        """Return the planner whose `get_stored_settings` gave `values`."""
        return cls(base=values["base"], tools=values["tools"])

    def __repr__(self) -> str:
        return f"combine({', '.join(map(repr, (self.base, *self.tools)))})"


def _check_base(agent: object) -> None:
    """Tools change the search that `Planner` runs, so any other search would bypass them."""
    if isinstance(agent, type) or not isinstance(agent, Agent):
        raise TypeError(f"planner must be an instance, such as ml.UCT(), not {agent!r}")
    methods = "decide", "search", "build_tree"
    if any(getattr(type(agent), name, None) is not getattr(Planner, name) for name in methods):
        raise ValueError(f"{get_label(agent)} does not run the MCTS loop that tools change")
