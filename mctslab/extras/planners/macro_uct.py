"""UCT over the user's macro actions: action sequences, and options (Sutton et al., 1999)."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import piece
from mctslab.extras.steps.callbacks import create_callback
from mctslab.extras.steps.edges import install_edge_player
from mctslab.extras.steps.turns import LegalMoveExpansion, Rules
from mctslab.games.checked_game import CheckedGame
from mctslab.planners.uct import MAX_LENGTH
from mctslab.search import History, Planner
from mctslab.search.driver import Search
from mctslab.search.nodes import LONGEST_MACRO, NONE, GrowingTree
from mctslab.settings import REQUIRED, setting


@dataclass(frozen=True)
class Option:
    """A macro action that reacts to the state (Sutton, Precup and Singh, 1999), for `MacroUCT`.

    Each function must depend on the state alone, and leave it unchanged.

    Parameters
    ----------
    policy : callable
        Maps a state to the action to play.
    termination : callable
        Maps a state to whether the option stops there. It is tested after each step.
    initiation : callable, optional
        Maps a state to whether the option can start there. By default it can start anywhere.
    max_steps : int, default 64
        The option stops after this many steps at the latest. From 1 to 1,024.
    name : str, optional
        The label of its edges in a tree. By default an edge is labelled with its actions.

    Raises
    ------
    TypeError
        If an argument has the wrong type.
    ValueError
        If `max_steps` is out of range.

    Examples
    --------
    >>> ml.Option(policy=lambda state: 1, termination=lambda state: state[1] == 5).max_steps
    64
    """

    policy: Callable[[Any], int]
    termination: Callable[[Any], bool]
    initiation: Callable[[Any], bool] | None = None
    _: KW_ONLY
    max_steps: int = LONGEST_MACRO
    name: str | None = None

    def __post_init__(self) -> None:
        checks.check_callable("policy", self.policy)
        checks.check_callable("termination", self.termination)
        if self.initiation is not None:
            checks.check_callable("initiation", self.initiation)
        checks.check_integer("max_steps", self.max_steps, 1, MAX_LENGTH)


type Macro = Sequence[int] | Option


def _check_macros(name: str, macros: object) -> tuple[Macro, ...]:
    if not isinstance(macros, Iterable):
        raise TypeError(f"{name} must be a list of action sequences and options, not {macros!r}")
    checked = tuple(_check_macro(f"{name}[{index}]", each) for index, each in enumerate(macros))
    checks.check_integer(f"the number of {name}", len(checked), 1, MAX_LENGTH)
    return checked


def _check_macro(name: str, macro: object) -> Macro:
    if isinstance(macro, Option):
        return macro
    if not isinstance(macro, Iterable):
        raise TypeError(f"{name} must be a sequence of actions or an Option, not {macro!r}")
    actions = tuple(checks.check_integer(f"an action of {name}", action) for action in macro)
    checks.check_integer(f"the length of {name}", len(actions), 1, MAX_LENGTH)
    return actions


@piece
class SequenceExpansion(NamedTuple):
    """Adds an edge for each macro. An option's row is a placeholder until its edge is played."""

    sequences: np.ndarray  # a row of zero-based actions for each macro
    lengths: np.ndarray

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        index = tree.untried(node, len(self.lengths), rng)
        return NONE if index == NONE else self.add_edge(tree, node, index, rng)

    def add_edge(self, tree: GrowingTree, node: int, index: int, rng: np.ndarray) -> int:
        return tree.add_sequence(node, self.sequences[index][: self.lengths[index]], index)


@dataclass(frozen=True, repr=False)
class MacroUCT(Planner):
    """UCT whose edges are the given macro actions, in a game for one player.

    The episode plays the first step of the best macro, and then searches again.

    Parameters
    ----------
    macros : list of (sequence of int or Option)
        From 1 to 1,024 macros. A sequence has from 1 to 1,024 of the game's actions. A macro
        stops before an illegal action.
    primitives : bool, default True
        Whether each action is an edge too. If False, that is so only where no macro can start.

    Examples
    --------
    >>> game = ml.make("four_rooms")
    >>> planner = ml.MacroUCT(game.create_hallway_options(), primitives=False, simulations=20)
    >>> with ml.interpreted():
    ...     tree = planner.search(game, game.reset(seed=0))
    >>> tree.label(tree.best).endswith("hallway")
    True
    """

    macros: Sequence[Macro] = setting(REQUIRED, _check_macros)
    _: KW_ONLY
    primitives: bool = setting(True, checks.check_bool)

    @property
    def options(self) -> list[Option]:
        """The macros that are options."""
        return [macro for macro in self.macros if isinstance(macro, Option)]

    @property
    def longest_macro(self) -> int:  # type: ignore[override]
        # At least 2, since 1 would declare to tools that the edges are exactly the actions.
        return max(2, *(m.max_steps if isinstance(m, Option) else len(m) for m in self.macros))

    def expansion(self, tree: GrowingTree, history: History) -> SequenceExpansion:
        actions = range(tree.first_action, tree.first_action + tree.n_actions)
        macros = self._list_macros(actions)
        sequences = np.zeros((len(macros), self.longest_macro), np.int32)
        lengths = np.ones(len(macros), np.int64)
        for index, macro in enumerate(macros):
            if not isinstance(macro, Option):
                name, lengths[index] = f"an action of macros[{index}]", len(macro)
                sequences[index, : len(macro)] = [_get_index(name, each, actions) for each in macro]
        return SequenceExpansion(sequences, lengths)

    def _prepare_search(self, search: Search) -> None:
        """Make each node expand only the macros that can start there."""
        game, macros = search.game, self._list_macros(search.game.actions)
        sequences = cast(SequenceExpansion, search.steps.expansion)
        if self.options or game.has_turns:
            encode = functools.partial(self._encode_startable, game, macros)
            callback = create_callback(search, encode, 1 + len(macros))
            moves = np.arange(len(macros), dtype=np.int32)
            rules = Rules(0, callback, True, search.lookahead.memory, moves)
            search.steps = search.steps._replace(expansion=LegalMoveExpansion(rules, sequences))
            arguments = game, macros, search.tree, search.edge_names
            install_edge_player(search, functools.partial(_get_next_action, *arguments))
        else:
            lengths = sequences.lengths[: len(macros if self.primitives else self.macros)]
            search.steps = search.steps._replace(expansion=sequences._replace(lengths=lengths))
            search.tree.move_counts[:] = len(lengths)

    def _list_macros(self, actions: range) -> list[Macro]:
        """Return `macros`, followed by each primitive action as a sequence."""
        return [*self.macros, *((action,) for action in actions)]

    def _encode_startable(self, game: CheckedGame, macros: list[Macro], state: object) -> list[int]:
        """Return the player, which is 0, followed by whether each macro can start in `state`."""
        legal_actions = set(game.legal_actions(state))
        flags = [_can_start(game, macro, state, legal_actions) for macro in macros]
        if not self.primitives and any(flags[: len(self.macros)]):
            flags[len(self.macros) :] = [False] * game.n_actions
        return [0, *flags]


def _can_start(game: CheckedGame, macro: Macro, state: object, legal_actions: set[int]) -> bool:
    if not isinstance(macro, Option):
        return macro[0] in legal_actions
    if macro.initiation and not _check_condition("initiation", macro.initiation(state)):
        return False
    return not game.has_turns or _call_policy(game, macro, state) in legal_actions


def _get_next_action(
    game: CheckedGame,
    macros: list[Macro],
    tree: GrowingTree,
    edge_names: dict[int, str],
    node: int,
    state: object,
    step: int,
) -> int | None:
    """The `EdgePolicy` of `macros`. It also updates the record of an option's edge."""
    macro, edge = macros[tree.options[node]], tree.nodes[node]
    if not isinstance(macro, Option):
        return macro[step] - game.actions.start if step < len(macro) else None
    if step == 0:
        edge.action = action = _call_policy(game, macro, state)
        if macro.name:
            edge_names[node] = macro.name
        edge.scale = 1
        return action
    if step == macro.max_steps or _check_condition("termination", macro.termination(state)):
        return None
    action = _call_policy(game, macro, state)
    edge.scale += not game.has_turns or action in game.legal_actions(state)
    return action


def _call_policy(game: CheckedGame, option: Option, state: object) -> int:
    return _get_index("an option's policy(state)", option.policy(state), game.actions)


def _get_index(name: str, action: object, actions: range) -> int:
    """Return the zero-based index of `action`, or raise if it is not one of `actions`."""
    return checks.check_integer(name, action, actions[0], actions[-1]) - actions.start


def _check_condition(name: str, result: object) -> bool:
    if np.ndim(result) or result not in (False, True):  # type: ignore[arg-type]
        raise TypeError(f"an option's {name}(state) must be True or False, not {result!r}")
    return bool(result)
