"""Tree reuse with decay: a search starts from the previous tree's subtree under the move played."""

import functools
from dataclasses import dataclass

import numpy as np

from mctslab import checks
from mctslab.extras.steps.subtree import copy_subtree
from mctslab.games.checked_game import CheckedGame
from mctslab.search import Tree
from mctslab.search.driver import call_compiled
from mctslab.search.lookahead import Lookahead
from mctslab.search.loop import follow_edge
from mctslab.search.nodes import NODE, NONE, OUTCOME, GrowingTree
from mctslab.settings import setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.tool import BaseTool


def restore_subtree(
    tree: GrowingTree,
    game: Lookahead,
    old_nodes: np.ndarray,
    new_root: int,
    decay: float,
    new_indices: np.ndarray,
) -> None:
    """Copy the subtree under `new_root`, with each node's visits multiplied by `decay`.

    Nodes left without visits are omitted. So are outcomes of chance, whose states are not saved.
    """
    for index in range(len(old_nodes)):
        if int(old_nodes[index].visits * decay) == 0 or old_nodes[index].action == OUTCOME:
            new_indices[index] = NONE
    copy_subtree(tree, old_nodes, new_root, new_indices)
    for index in range(new_root, len(old_nodes)):
        if new_indices[index] != NONE:
            source, edge = old_nodes[index], tree.nodes[new_indices[index]]
            edge.visits, edge.value = int(source.visits * decay), source.value
            edge.lowest, edge.highest = source.lowest, source.highest
            if index != new_root and not game.has_chance:  # with chance, every simulation does this
                follow_edge(tree, new_indices[index], game)


@dataclass(frozen=True)
class TreeReuse(BaseTool):
    """Starts each search from the previous tree's subtree for the current state.

    Parameters
    ----------
    decay : float, default 0.6
        The fraction of the visits that is kept. At most one budget of simulations is kept.
    """

    decay: float = setting(0.6, checks.check_real, 0, 1)

    def fit(self, builder: SearchBuilder) -> None:
        search = builder.search
        search.annotators.append(functools.partial(_save_subtrees, builder.game, search.state))
        if "subtrees" not in search.history.notes:
            return
        node_bytes, roots = search.history.notes["subtrees"]
        root = roots.get(builder.game.get_key(search.state))
        if root is None:
            return
        nodes = np.frombuffer(node_bytes, NODE)
        decay = min(self.decay, builder.simulations / int(nodes[root].visits))
        indices = np.zeros(len(nodes), np.int64)
        call_compiled(restore_subtree, builder.tree, search.lookahead, nodes, root, decay, indices)


def _save_subtrees(game: CheckedGame, state: object, tree: Tree) -> None:
    """Save the nodes, and the possible next roots by key: after the best move, or after a reply."""
    if game.has_chance:
        outcomes = tree.child_nodes(tree.best)
        replies = [edge for outcome in outcomes for edge in tree.child_nodes(outcome)]
        if game.has_opponent:
            outcomes += [outcome for edge in replies for outcome in tree.child_nodes(edge)]
        roots = {tree.outcomes[outcome]: outcome for outcome in reversed(outcomes)}
    else:
        next_state, _, _ = game.play(state, [tree.best_action])
        roots = {game.get_key(next_state): tree.best}
        for child in tree.child_nodes(tree.best) if game.has_opponent else ():
            reply_state, _, _ = game.play(next_state, [game.actions[tree.nodes[child].action]])
            roots.setdefault(game.get_key(reply_state), child)
    tree.notes["subtrees"] = tree.nodes.tobytes(), roots
