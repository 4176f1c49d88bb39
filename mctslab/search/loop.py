"""The one search loop (thesis, section 2.6 and Algorithms 1 and 3). Planners only supply steps."""

import numpy as np

from mctslab._jit.compilation import jitable
from mctslab._jit.generator import seed_stream
from mctslab.search.lookahead import Lookahead
from mctslab.search.nodes import NONE, ROOT, GrowingTree, is_final
from mctslab.search.steps import Steps


@jitable
def simulate(steps: Steps, tree: GrowingTree, game: Lookahead, rng: np.ndarray) -> None:
    """Descend to a new macro action, the game's end or the horizon; roll out; back up."""
    node, at_leaf = ROOT, False
    while not at_leaf:
        child = steps.expansion.expand(tree, node, rng)
        if child == NONE:
            child = steps.selection.select(tree, node, rng)
        if not ROOT < child < tree.size[0] or tree.nodes[child].parent != node:
            raise ValueError("select and expand must return one of the node's children")
        node = child
        is_new = tree.nodes[node].visits == 0
        if is_new or game.has_chance:  # without chance, an edge always has the same outcome
            follow_edge(tree, node, game)
        at_leaf = is_final(tree, node) or (is_new and tree.nodes[node].length > 0)

    future = 0.0 if is_final(tree, node) else steps.rollout.roll_out(tree, node, game, rng)
    steps.backup.back_up(tree, node, future)


@jitable
def follow_edge(tree: GrowingTree, node: int, game: Lookahead) -> None:
    """Play the macro into `node` from its parent's state, and store the reward and done flag."""
    edge = tree.nodes[node]
    for step in range(edge.length):
        game.actions[step] = tree.macros[node, step]
    edge.reward, edge.done = game.play(edge.parent, node, edge.length)


def run_simulations(
    steps: Steps,
    tree: GrowingTree,
    game: Lookahead,
    rng: np.ndarray,
    key: int,
    start: int,
    stop: int,
) -> None:
    """Run the simulations from `start` to `stop`, each with its own random stream of `key`."""
    for simulation in range(start, stop):
        seed_stream(rng, key, simulation)
        if game.has_chance:
            game.resample_root(rng)
        simulate(steps, tree, game, rng)
