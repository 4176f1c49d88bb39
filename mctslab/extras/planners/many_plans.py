"""`Adaptive` on Atari: a beam of plans of equal length, each extended by a step at every decision.

The plans' last nodes are the *frontier*. It lies at the horizon, so the current action is chosen by
its result that much later. The states of a new layer are ranked by reward. A state is *novel* if it
has an atom that no higher-ranked state has, and only novel states are extended. So for each
position of the player, each fuel level and so on, the plan with the highest reward is retained,
without any knowledge of what each byte means.
"""

import numpy as np

from mctslab._jit.generator import below
from mctslab.extras.planners.layers import ATOM_COUNT, LayeredPlanner, LayeredSearch
from mctslab.games import CheckedGame
from mctslab.search.tree import History, Tree

MIN_WIDTH = 4  # the minimum number of actions with which a plan is extended
MAX_LAYERS = 4  # per decision, while the frontier has not reached the horizon


class ManyPlansSearch(LayeredPlanner):
    """The search that `Adaptive` runs on Atari."""

    def build_tree(self, game: CheckedGame, state: object, seed: int, history: History) -> Tree:
        return _extend_plans(LayeredSearch(self, game, state, seed, history))


def _extend_plans(search: LayeredSearch) -> Tree:
    # How often each atom has been in the frontier. Rare atoms guide the search where rewards tie.
    count_bytes = search.history.notes.get("seen", bytes(4 * ATOM_COUNT))
    atom_counts = np.frombuffer(count_bytes, np.int32).copy()
    # Integers, so that their sums are equal on every processor.
    weights = (2**20 / np.sqrt(1 + atom_counts)).astype(np.int64)
    frontier = search.frontier if search.frontier.size else _restart_frontier(search)
    while frontier.size and (layer_count := _count_layers(search, frontier)):
        width = max(search.remaining_steps // (len(frontier) * layer_count), MIN_WIDTH)
        novel = _rank_novel_nodes(search, search.expand_layer(frontier, width), weights)
        steps_per_plan = MIN_WIDTH * max(_count_layers(search, novel), 1)
        frontier = novel[: max((search.step_budget - 1) // steps_per_plan, 1)]
        np.add.at(atom_counts, search.get_atoms(frontier).ravel(), np.int32(1))
        if search.remaining_steps < MIN_WIDTH * len(frontier):
            break
    # If a life can be lost, the longest-surviving plan is best. Ties go to the frontier's first.
    plans = np.append(frontier, np.flatnonzero(search.nodes["done"][: search.size]))[::-1]
    durations = search.nodes["depth"][plans] - search.nodes["done"][plans]
    rewards = search.path_rewards[plans]
    sort_keys = (rewards, durations) if search.terminal_on_life_loss else (durations, rewards)
    tree = search.create_tree(plans[np.lexsort(sort_keys)[-1]], frontier)
    tree.notes["seen"] = atom_counts.tobytes()
    return tree


def _restart_frontier(search: LayeredSearch) -> np.ndarray:
    """Return a random node of the only remaining plan, which is terminal or empty."""
    node = below(search.rng, min(search.size - 1, search.remaining_steps // 2))
    search.replay_path(np.arange(node + 1))
    return np.array([node])


def _count_layers(search: LayeredSearch, frontier: np.ndarray) -> int:
    """Return how many layers one decision may add to `frontier`."""
    return min(search.horizon - int(search.nodes["depth"][frontier].max(initial=0)), MAX_LAYERS)


def _rank_novel_nodes(search: LayeredSearch, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the novel nodes: the highest reward first, then by novelty divided by reward rank."""
    rewards = search.path_rewards
    nodes = nodes[np.lexsort((-search.sum_feature_weights(nodes, weights), -rewards[nodes]))]
    novelty = search.update_novelty(nodes, rewards[nodes], np.full(ATOM_COUNT, -np.inf), weights)
    nodes, novelty = nodes[novelty > 0], novelty[novelty > 0]
    return nodes[np.argsort(-novelty / np.arange(1, len(nodes) + 1), kind="stable")]
