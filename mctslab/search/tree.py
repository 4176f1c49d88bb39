"""The result of a search, and the history that it passes to the next one."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from mctslab import checks
from mctslab.extensions import load_extension
from mctslab.games.checked_game import CheckedGame
from mctslab.search.final_move import choose_by_rule, choose_most_visited, choose_on_path
from mctslab.search.nodes import NONE, ROOT, GrowingTree, allocate_tree

if TYPE_CHECKING:
    import pandas as pd

ChooseChild = Callable[[np.ndarray, list[int]], int]  # maps all nodes and some children to one
BY_VISITS = partial(choose_by_rule, choose_most_visited)

MAX_KEY_LENGTH = 20  # characters, in an outcome's label
MAX_CONTEXT = 64  # the number of past actions that a planner may condition on


class History(NamedTuple):
    """A built-in agent's memory: the input that a search takes from earlier decisions.

    Parameters
    ----------
    decision : int, default 0
        The index of the next decision.
    recent_actions : tuple of int, default ()
        The last actions played, oldest first. At most 64.
    length : int, default 1
        The macro length that the previous decision chose.
    note_items : tuple of (str, object), default ()
        The items of the previous tree's `notes`.
    """

    decision: int = 0
    recent_actions: tuple[int, ...] = ()
    length: int = 1
    note_items: tuple[tuple[str, object], ...] = ()

    @property
    def notes(self) -> dict[str, Any]:
        """The previous tree's notes, by name."""
        return dict(self.note_items)

    @property
    def history(self) -> History:
        """The history itself, so that it can substitute for the previous tree."""
        return self

    @classmethod
    def of(cls, actions: Sequence[int], lengths: Sequence[int]) -> History:
        """Return the history after an episode's `actions` and macro `lengths`, with no notes."""
        context = tuple(int(action) for action in actions[-MAX_CONTEXT:])
        return cls(len(actions), context, int(lengths[-1]) if len(lengths) else 1)


class ResumableSearch(Protocol):
    """The part of a `Search` that `Tree.growth` uses."""

    simulations: int

    def run(self, until: int, /) -> None:
        """Simulate up to `until` simulations in total."""

    def get_tree(self) -> Tree:
        """Return the current tree."""


class Tree:
    """A search tree, as `planner.search` returns it. A notebook displays it interactively.

    A node is an index into `nodes`, and also identifies the edge that leads to it. The root is 0.

    Parameters
    ----------
    arrays : GrowingTree
        The nodes and macros that the search built.
    previous : History
        The history that the search started from.
    game : CheckedGame
        The game that was searched.
    frames : int, default 0
        The number of game frames that the search simulated.
    choose_child : callable, optional
        The final-move rule, which maps all nodes and a list of children to one child. The default
        is the most visited.
    selection : Selection, optional
        The selection step, for `bonus`.
    restart : callable, optional
        Creates the same search again, for `growth`.

    Attributes
    ----------
    best_action : int
        The primitive action to play now, which starts the best macro.
    best : int
        The node of that macro.
    length : int
        That macro's length in steps, before truncation at the horizon.
    frames : int
        The number of game frames that the search simulated.
    notes : dict
        The planner's additional results, by name. The next search receives them.
    nodes : ndarray
        A structured array. docs/planners.md lists its fields.
    outcomes : dict
        The state's key, for each node that is an outcome of chance.

    Examples
    --------
    >>> game = ml.make("shooter")
    >>> tree = ml.CA(8, simulations=50).search(game, game.reset(seed=0))
    >>> tree.actions(tree.best) == (tree.best_action,) * 8
    True
    >>> children = tree.children()
    >>> list(children.columns), len(children)
    (['actions', 'visits', 'value', 'label'], 18)
    """

    def __init__(
        self,
        arrays: GrowingTree,
        previous: History,
        game: CheckedGame,
        frames: int = 0,
        choose_child: ChooseChild = BY_VISITS,
        selection: object = None,
        restart: Callable[[], ResumableSearch] | None = None,
    ) -> None:
        self.arrays, self.nodes = arrays, arrays.nodes[: arrays.size[0]]
        self.action_names, self.frames = game.action_names, frames
        self.previous_history, self.notes = previous, dict[str, Any]()
        self.transient_notes: set[str] = set()  # notes that the next search does not receive
        self.outcomes: dict[int, Hashable] = {}
        self.edge_names: dict[int, str] = {}
        self.choose_child, self._selection, self._restart = choose_child, selection, restart
        self.best = self.get_best_child(ROOT)
        while self.nodes[self.best].length == 0:  # a multiplier edge only sets the length
            self.best = self.get_best_child(self.best)
        self.best_action = self.arrays.first_action + int(self.nodes[self.best].action)
        self.length = int(self.nodes[self.best].scale)

    @property
    def history(self) -> History:
        """The input that the next search takes from this one."""
        context = (*self.previous_history.recent_actions, self.best_action)[-MAX_CONTEXT:]
        notes = tuple(item for item in self.notes.items() if item[0] not in self.transient_notes)
        return History(self.previous_history.decision + 1, context, self.length, notes)

    @classmethod
    def from_action(
        cls, game: CheckedGame, action: int, previous: History, frames: int = 0, length: int = 1
    ) -> Tree:
        """Return a one-edge tree for a move without a search. Its history passes `length` on."""
        arrays = allocate_tree(
            simulations=1, actions=game.actions, horizon=1, discount=1.0, longest_macro=1
        )
        arrays.add_child(ROOT, action - game.actions.start, 1)
        tree = cls(arrays, previous, game, frames)
        tree.length = length
        return tree

    @classmethod
    def from_history(cls, game: CheckedGame, history: History) -> Tree:
        """Return the part of the previous tree that `history` retains: its move and its notes."""
        previous = History(history.decision - 1, history.recent_actions[:-1])
        tree = cls.from_action(game, history.recent_actions[-1], previous, length=history.length)
        tree.notes = history.notes
        return tree

    def child_nodes(self, node: int = ROOT) -> list[int]:
        """Return the children of `node`, oldest first."""
        children, child = [], int(self.nodes["first_child"][node])
        siblings = self.nodes["sibling"]
        while child != NONE:
            children.append(child)
            child = int(siblings[child])
        return children[::-1]

    def get_best_child(self, node: int) -> int:
        """Return the child that the final-move rule selects, or the most frequent outcome."""
        children = self.child_nodes(node)
        rule = BY_VISITS if self._are_outcomes(children) else self.choose_child
        return rule(self.nodes, children)

    def _are_outcomes(self, children: list[int]) -> bool:
        return bool(children) and children[0] in self.outcomes

    def best_line(self) -> list[int]:
        """Return the principal variation: the best child of each node, from the root to a leaf."""
        line = [self.get_best_child(ROOT)]
        while self.child_nodes(line[-1]):
            line.append(self.get_best_child(line[-1]))
        return line

    def get_played_path(self) -> list[int]:
        """Return the path to `best`: any edges that choose its length, and then `best` itself."""
        line = self.best_line()
        return line[: line.index(self.best) + 1]

    def actions(self, node: int) -> tuple[int, ...]:
        """Return the game's actions on the edge into `node`."""
        return tuple(
            self.arrays.first_action + index for index in self.get_action_indices(node).tolist()
        )

    def get_action_indices(self, node: int) -> np.ndarray:
        """Return the zero-based action indices of the edge into `node`."""
        return self.arrays.macros[node, : self.nodes[node].length]

    def bonus(self, node: int) -> float | None:
        """Return the edge's exploration term, or None if the selection step defines none for it."""
        if node == ROOT or node in self.outcomes or not hasattr(self._selection, "bonus"):
            return None
        return float(self._selection.bonus(self.arrays, int(self.nodes[node].parent), node))

    @property
    def can_replay_growth(self) -> bool:
        """Whether `growth` is available."""
        return self._restart is not None

    def growth(self, simulations: Iterable[int]) -> Iterator[Tree]:
        """Repeat the search, and yield snapshots of its tree.

        Parameters
        ----------
        simulations : iterable of int
            Ascending simulation counts, from 1 to this tree's.

        Yields
        ------
        Tree
            The tree after each count.

        Raises
        ------
        ValueError
            If a count is out of order or out of range, or `can_replay_growth` is False.
        """
        if self._restart is None:
            raise ValueError("growth requires a tree that was built by one repeatable search")
        search = self._restart()
        for count in simulations:
            minimum = max(search.simulations, 1)
            search.run(checks.check_integer("simulations", count, minimum, self.simulations))
            tree = search.get_tree()
            # Copy the arrays that the rest of the search modifies.
            tree.nodes = tree.nodes.copy()
            if isinstance(rule := tree.choose_child, partial) and rule.func is choose_on_path:
                tree.choose_child = partial(choose_on_path, rule.args[0].copy())
            tree.arrays = tree.arrays._replace(nodes=tree.nodes, size=tree.arrays.size.copy())
            yield tree

    @property
    def simulations(self) -> int:
        """The number of simulations, which is the root's visit count."""
        return int(self.nodes[ROOT].visits)

    def label(self, node: int) -> str:
        """Describe the edge into `node`, as in "RIGHT x8", "UP FIRE x2" or "length 4"."""
        if node in self.outcomes:
            key = str(self.outcomes[node])
            return f"if {key}" if len(key) <= MAX_KEY_LENGTH else f"if …{key[-MAX_KEY_LENGTH:]}"
        if node in self.edge_names:
            return self.edge_names[node]
        actions = self.get_action_indices(node)
        if actions.size == 0:
            return "root" if node == ROOT else f"length {self.nodes[node].scale}"
        runs = np.split(actions, np.flatnonzero(np.diff(actions)) + 1)
        return " ".join(
            self.action_names[run[0]] + (f" x{run.size}" if run.size > 1 else "") for run in runs
        )

    def children(self, node: int = ROOT) -> "pd.DataFrame":
        """Return a table of the macros that the search tried from a node.

        Parameters
        ----------
        node : int, default 0
            The parent. For a multiplier node, the rows are the macros of all its lengths. For an
            edge with outcomes of chance, the rows are those outcomes.

        Returns
        -------
        DataFrame
            The columns `actions`, `visits`, `value` and `label`, indexed by node, most visited
            first.
        """
        import pandas as pd

        edges = self.child_nodes(node)
        if self.nodes[node].multiplier and not self._are_outcomes(edges):
            edges = [edge for decision in edges for edge in self.child_nodes(decision)]
        table = pd.DataFrame(
            {
                "actions": [self.actions(edge) for edge in edges],
                "visits": self.nodes["visits"][edges],
                "value": self.nodes["value"][edges],
                "label": [self.label(edge) for edge in edges],
            },
            index=pd.Index(edges, name="node"),
        )
        return table.sort_values(["visits", "value"], ascending=False)

    def __len__(self) -> int:
        return len(self.nodes)

    def _repr_mimebundle_(self, **options: object) -> object:
        return load_extension("TreeView")(self)._repr_mimebundle_(**options)

    def __repr__(self) -> str:
        return f"<Tree of {len(self):,} nodes; best macro: {self.label(self.best)}>"
