"""The training of a CTW planner's model (thesis, section 4.1.1).

It is trained on the expert's trajectories before play, and on the path to a node during a search.
"""

import functools
from collections.abc import Iterable
from typing import Protocol

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import jitable
from mctslab.ctw import context_tree
from mctslab.ctw.context_tree import SYMBOLS, ContextTree
from mctslab.ctw.model import CTW, MAX_ALPHABET
from mctslab.search.nodes import LONGEST_MACRO, ROOT, GrowingTree
from mctslab.search.tree import History


class HasActions(Protocol):
    """An episode, or a recorded trajectory."""

    @property
    def actions(self) -> Iterable[int]:
        """The actions that were played."""


type Expert = HasActions | Iterable[int] | Iterable[HasActions | Iterable[int]]
type Trajectories = tuple[tuple[int, ...], ...]


def parse_expert(expert: object) -> Trajectories:
    """Return the actions of one trajectory or several, each an episode or a sequence of actions."""
    if isinstance(expert, tuple) and not expert:  # the default, for an untrained model
        return ()
    expert = getattr(expert, "actions", expert)
    if isinstance(expert, str) or not isinstance(expert, Iterable):
        raise TypeError(f"expert must be episodes or sequences of actions, not {expert!r}")
    sequences = [item.actions if hasattr(item, "actions") else item for item in expert]
    if not all(isinstance(sequence, Iterable) for sequence in sequences):
        sequences = [sequences]
    trajectories = tuple(
        tuple(checks.check_integer("an action of expert", action) for action in sequence)
        for sequence in sequences
    )
    if not any(trajectories):
        raise ValueError(f"expert has no action: {expert!r}. For an untrained model, omit expert")
    return trajectories


def create_root_model(
    expert: Trajectories, depth: int, tree: GrowingTree, history: History
) -> ContextTree:
    """Return a model that is trained on `expert`, with capacity for any path of `tree`."""
    n_actions = checks.check_integer("n_actions for a CTW planner", tree.n_actions, 1, MAX_ALPHABET)
    longest_path = min(tree.horizon, len(tree.nodes) * LONGEST_MACRO)
    context_tree.check_size(n_actions, depth, sum(map(len, expert)) + longest_path)
    trained = _train_model(expert, range(tree.first_action, tree.first_action + n_actions), depth)
    model = context_tree.allocate_model(n_actions, depth, longest_path + 1, trained)
    # The actions already played are context, and do not train the model.
    context_tree.set_past(model, _to_symbols(history.recent_actions, range(n_actions), "previous"))
    return model


@jitable
def learn_path(model: ContextTree, tree: GrowingTree, node: int, path: np.ndarray) -> None:
    """Train `model` on the actions from the root to `node`, and no other path. Overwrites `path`.

    Algorithm 3 updates on the way down and reverts on the way up. Doing both here gives the
    same model, and skips the prefix that this path has in common with the previous one.
    """
    depth = tree.nodes[node].depth
    while node != ROOT:
        edge = tree.nodes[node]
        for step in range(edge.length):
            path[edge.depth - edge.length + step] = tree.macros[node, step]
        node = edge.parent
    common, limit = 0, min(depth, model.sizes[SYMBOLS])
    while common < limit and model.symbols[model.depth + common] == path[common]:
        common += 1
    model.revert(common)
    for step in range(common, depth):
        model.update(path[step])


@functools.lru_cache(maxsize=8)
def _train_model(expert: Trajectories, actions: range, depth: int) -> ContextTree:
    ctw = CTW(len(actions), depth)
    for trajectory in expert:
        ctw.extend(_to_symbols(trajectory, actions, "expert"))
        ctw.restart()
    return context_tree.allocate_model(len(actions), depth, 0, ctw.tree)


def _to_symbols(trajectory: tuple[int, ...], actions: range, source: str) -> list[int]:
    """Return the zero-based indices in `actions`. `source` names the argument in an error."""
    if invalid := set(trajectory).difference(actions):
        raise ValueError(
            f"{source} has the action {max(invalid)}, but the game has {len(actions)}, "
            f"from {actions[0]} to {actions[-1]}"
        )
    return [action - actions.start for action in trajectory]
