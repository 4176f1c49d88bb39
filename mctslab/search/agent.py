"""The agent protocol, and the base class of the built-in agents."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

from mctslab import checks
from mctslab.games.checked_game import CheckedGame, StochasticStepError, checked
from mctslab.games.native import NativeFallbackError
from mctslab.games.protocol import Game
from mctslab.games.purity import check_reset, guard_purity
from mctslab.search.tree import History, Tree
from mctslab.settings import HasSettings


class Decision(NamedTuple):
    """The result of an agent's `decide`.

    Parameters
    ----------
    action : int
        The primitive action to play now.
    length : int, default 1
        The length in steps of the macro that `action` starts. Only `action` is played.
    memory : object, optional
        The `memory` argument of the next decision.
    tree : Tree, optional
        The search tree, if there was a search.
    frames : int, default 0
        The number of game frames that the lookahead simulated.

    Notes
    -----
    `memory` is the only state that passes between decisions, so an episode can be checkpointed at
    any step. `mctslab.search.to_plain` converts it to JSON-compatible data, and `from_plain`
    restores it. A memory that `to_plain` rejects cannot be stored, and is recovered only by
    repeating the decisions from the start.

    A built-in agent's memory is a `History`. If its `notes` are empty, it equals
    ``History.of(actions, lengths)``, so one decision of a stored episode can be repeated alone.

    Examples
    --------
    >>> ml.Decision(3, memory=[3])
    Decision(action=3, length=1, memory=[3], tree=None, frames=0)
    """

    action: int
    length: int = 1
    memory: Any = None
    tree: Tree | None = None
    frames: int = 0


@runtime_checkable
class Agent(Protocol):
    """The protocol of a player: any object with a `decide` method. It needs no base class.

    Examples
    --------
    >>> class Alternating:
    ...     def decide(self, game, state, seed, memory):
    ...         count = memory or 0
    ...         return ml.Decision(count % 2, memory=count + 1)
    >>> ml.play("shooter", Alternating(), max_frames=20).actions
    (0, 1, 0, 1)
    """

    def decide(self, game: Any, state: Any, seed: int, memory: Any, /) -> Decision:
        """Choose an action in `state`, as a pure function of the arguments.

        `seed` is the episode's. `memory` is the previous decision's, or None at the first.
        """


def get_label(agent: Agent) -> str:
    """Return the agent's `label`, or else the name of its class."""
    return str(getattr(agent, "label", type(agent).__name__))


@dataclass(frozen=True, kw_only=True, repr=False)
class TreeAgent(HasSettings):
    """The base class of the built-in agents: settings, a label, and a `Tree` for each decision.

    A subclass implements `build_tree`.

    Parameters
    ----------
    name : str, optional
        The label in tables.
    """

    name: str | None = None

    version: ClassVar[int] = 1  # increment it when the same settings play different moves

    def decide[State](
        self, game: Game[State], state: State, seed: int, memory: History | None
    ) -> Decision:
        """Search from `state`, and return the move. `ml.play` calls this at each step.

        Parameters
        ----------
        game : Game
            The game, as `ml.make` returns it.
        state : object
            The current state. It is not modified.
        seed : int
            The episode's seed, at least 0.
        memory : History or None
            The `memory` of the previous decision, or None at the first.

        Returns
        -------
        Decision
            The action, with the tree and the memory for the next decision.

        Raises
        ------
        ValueError
            If `search` does, or the game's `reset` draws from a global random generator.
        """
        if memory is None:
            check_reset(checked(game), checks.check_integer("seed", seed, 0))
        previous: Tree | History = memory or History()
        if memory and memory.recent_actions and type(self).search is not TreeAgent.search:
            previous = Tree.from_history(checked(game), memory)  # a user's `search` expects a tree
        tree = self.search(game, state, seed=seed, previous=previous)
        return Decision(tree.best_action, tree.length, tree.history, tree, tree.frames)

    def search[State](
        self, game: Game[State], state: State, seed: int = 0, previous: Tree | History | None = None
    ) -> Tree:
        """Plan one decision, and return its search tree.

        Parameters
        ----------
        game : Game
            The game, as `ml.make` returns it.
        state : object
            The state at the root. It is not modified.
        seed : int, default 0
            The episode's seed, at least 0. With the decision's index, it determines every draw.
        previous : Tree or History, optional
            The tree of the previous decision. It supplies the decision's index, VTS's macro
            length, CTW's context and the notes. By default this is an episode's first decision.

        Returns
        -------
        Tree
            Its `best_action` is the action to play.

        Raises
        ------
        ValueError
            If the game has ended in `state`, the search would not fit in memory, the planner does
            not support the game, or the game's `step` is not a pure function.
        TypeError
            If `game` lacks a required member, or `seed` or `previous` has the wrong type.

        Examples
        --------
        >>> game, planner = ml.make("shooter"), ml.CA(8, simulations=50)
        >>> state = game.reset(seed=0)
        >>> tree = planner.search(game, state)
        >>> state, reward, done = game.step(state, tree.best_action)
        >>> planner.search(game, state, previous=tree).history.decision
        2
        """
        checked_game, seed = checked(game), checks.check_integer("seed", seed, 0)
        if checked_game.finished(state):
            raise ValueError(f"cannot search from a terminal state: {checked_game.name} has ended")
        if not isinstance(previous, Tree | History | None):
            raise TypeError(f"previous must be a Tree, a History or None, not {previous!r}")
        history = History() if previous is None else previous.history
        with guard_purity(checked_game, state, history.decision):
            tree = self._build_tree_with_fallback(checked_game, state, seed, history)
        if not isinstance(notes := self.update_memory(tree, history), Mapping):
            raise TypeError(f"update_memory must return a dict of notes, not {notes!r:.100}")
        tree.notes.update(notes)
        return tree

    def _build_tree_with_fallback(
        self, game: CheckedGame, state: object, seed: int, history: History
    ) -> Tree:
        try:
            return self.build_tree(game, state, seed, history)
        except NativeFallbackError:
            if game.native is None or game.rom_hash is None:
                raise
            game = game.drop_native()
        except StochasticStepError:
            game = checked(game.source.with_chance())
        return self.build_tree(game, state, seed, history)

    def update_memory(self, tree: Tree, history: History) -> Mapping[str, object]:
        """Return notes for the next decision. Override this hook to learn from each search.

        Parameters
        ----------
        tree : Tree
            The result of this decision.
        history : History
            The input of this decision. Its `notes` have the previous result of this hook, and
            must not be modified.

        Returns
        -------
        dict
            Plain data by name, which is added to `tree.notes`. By default it is empty.
        """
        return {}

    def build_tree(self, game: CheckedGame, state: object, seed: int, history: History) -> Tree:
        """Implement `search`, for arguments that are already validated."""
        raise NotImplementedError

    @property
    def has_notes_in_memory(self) -> bool:
        """Whether its memory holds notes, which cannot be derived from an episode's record."""
        return type(self).update_memory is not TreeAgent.update_memory

    @property
    def is_repeatable(self) -> bool:
        """Whether the same arguments always give the same decision."""
        return True

    @property
    def label(self) -> str:
        """The agent's name in tables and figures."""
        return self._get_default_label() if self.name is None else str(self.name)

    def specialise_for(self, game: object) -> Self:
        """Return an equivalent agent whose label and settings name its algorithm for `game`."""
        return self

    def _get_default_label(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        changed = [
            f"{field.name}={getattr(self, field.name)!r}" if field.repr else f"{field.name}=..."
            for field in sorted(dataclasses.fields(self), key=lambda field: bool(field.kw_only))
            if getattr(self, field.name) != field.default
        ]
        return f"{type(self).__name__}({', '.join(changed)})"
