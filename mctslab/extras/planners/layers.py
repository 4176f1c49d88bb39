"""A tree that grows by layers of single steps, for the planners that read an Atari game's RAM.

They distinguish states by their *atoms*: an atom is one value of one byte of the RAM.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mctslab._jit import compilation
from mctslab._jit.compilation import jitable
from mctslab._jit.generator import generator
from mctslab.extras.steps.subtree import copy_subtree
from mctslab.games.checked_game import CheckedGame
from mctslab.provenance import PACKAGE
from mctslab.search.agent import TreeAgent
from mctslab.search.capacity import check_memory
from mctslab.search.driver import call_compiled
from mctslab.search.final_move import choose_on_path
from mctslab.search.lookahead import SCRATCH, Lookahead, StateStore
from mctslab.search.loop import follow_edge
from mctslab.search.nodes import NONE, ROOT, GrowingTree, allocate_tree
from mctslab.search.tree import History, Tree

RAM_SIZE = 128  # bytes
ATOM_COUNT = RAM_SIZE * 256
EDGE = np.dtype([("parent", "u4"), ("action", "i2"), ("done", "?"), ("reward", "f8")])


@dataclass(frozen=True, kw_only=True, repr=False)
class LayeredPlanner(TreeAgent):
    """An agent that runs a `LayeredSearch`. Its settings mean the same as in `Planner`."""

    frame_budget: int
    horizon: int
    discount: float


class SavedBranches(NamedTuple):
    """The branches that one decision passes to the next. With the JIT emulator they fit in JSON."""

    key: tuple[object, ...] = ()  # identifies the planner, game and state that they are valid for
    edges: bytes = bytes(EDGE.itemsize)  # an EDGE for each node
    frontier: tuple[int, ...] = ()  # the nodes whose states are saved too
    states: Sequence[object] = ()  # the game's own states, or the bytes of the emulator's memory
    emulator_hash: str | None = None  # of the emulator source that defines that memory's layout


class RamStateStore(StateStore):
    """`rams` has a row for each state, which starts with its RAM."""

    def __init__(self, game: CheckedGame, root_state: object, tree: GrowingTree) -> None:
        self.rams = np.empty((len(tree.nodes) + 1, RAM_SIZE), np.uint8)
        super().__init__(game, root_state, tree)
        if self.is_native:
            self.rams = self.lookahead.memory.view(np.uint8)

    def set_state(self, index: int, state: object) -> None:
        super().set_state(index, state)
        self.rams[index, :RAM_SIZE] = self.game.source.ram(state)

    def __call__(self, source: int, target: int, count: int) -> int:
        packed = super().__call__(source, target, count)
        self.rams[target] = self.game.source.ram(self.states[target])
        return packed


class LayeredSearch:
    """One decision's search, whose tree starts with the branches that the previous one saved.

    `path_rewards` has each node's discounted reward from the root. Of the restored nodes, only
    those in `frontier` have a state. `replay_path` recomputes the states of the others.
    """

    def __init__(
        self, planner: LayeredPlanner, game: CheckedGame, state: object, seed: int, history: History
    ) -> None:
        self.planner, self.game, self.history, atari = planner, game, history, game.source
        self.rng = generator("search", seed, history.decision)
        self.step_budget = max(2, planner.frame_budget // game.frames_per_step)
        self.remaining_steps = self.step_budget - 1  # `create_tree` plays one
        self.horizon = max(1, planner.horizon // game.frames_per_step)
        self.terminal_on_life_loss = atari.options.lives != "ignore" and atari.lives(state) > 0
        saved = history.notes.get("branches", SavedBranches())
        if saved.key != self._get_key(atari.ram(state)):
            saved = SavedBranches()
        edges = np.frombuffer(saved.edges, EDGE)
        # A power of two, so that the caches of `allocate_tree` see few distinct sizes.
        capacity = 1 << (len(edges) - 1 + self.step_budget).bit_length() - 1
        check_memory(game, state, capacity, longest_macro=1)
        self.tree = allocate_tree(
            capacity, game.actions, self.horizon, planner.discount, longest_macro=1
        )
        self.nodes, self.path_rewards = self.tree.nodes, np.zeros(len(self.tree.nodes))
        store = self._store = RamStateStore(game, state, self.tree)
        indices = np.zeros(len(edges), np.int64)
        self._run(_restore_edges, self.path_rewards, edges.copy(), indices)
        self.frontier = np.array(saved.frontier, np.int64)
        if saved.emulator_hash is None:
            for node, saved_state in zip(saved.frontier, saved.states, strict=True):
                store.set_state(node, saved_state)
        elif store.is_native and saved.emulator_hash == _hash_emulator_source():
            rows = store.states
            rows[self.frontier] = np.frombuffer(saved.states, rows.dtype).reshape(-1, rows.shape[1])
        else:  # not counted against the budget, so that the choice of model changes no move
            self._run(_replay_edges, store.lookahead, np.arange(ROOT + 1, self.size))

    @property
    def size(self) -> int:
        """The number of nodes."""
        return int(self.tree.size[0])

    def replay_path(self, path: np.ndarray) -> None:
        """Recompute the states of the nodes in `path`, which starts at the root."""
        self.remaining_steps -= len(path) - 1
        self._run(_replay_edges, self._store.lookahead, path[1:])

    def expand_layer(self, parents: np.ndarray, width: int) -> np.ndarray:
        """Try `width` new actions in each of `parents`. Return the non-terminal children."""
        old_size, lookahead = self.size, self._store.lookahead
        max_size = old_size + self.remaining_steps
        self._run(_expand_nodes, lookahead, self.path_rewards, parents, width, max_size, self.rng)
        self.remaining_steps -= self.size - old_size
        return old_size + np.flatnonzero(~self.nodes["done"][old_size : self.size])

    def get_atoms(self, nodes: int | np.ndarray) -> np.ndarray:
        """Return a row of `RAM_SIZE` atom indices for each node."""
        return self._store.rams[nodes, :RAM_SIZE] + np.arange(0, ATOM_COUNT, 256)

    def sum_feature_weights(self, nodes: np.ndarray, feature_weights: np.ndarray) -> np.ndarray:
        """Return `feature_weights[self.get_atoms(nodes)].sum(axis=1)`, without the temporaries."""
        totals = np.zeros(len(nodes), np.int64)
        self._run(_sum_feature_weights, self._store.rams, nodes, feature_weights, totals)
        return totals

    def update_novelty(
        self,
        nodes: np.ndarray,
        rewards: np.ndarray,
        best_rewards: np.ndarray,
        feature_weights: np.ndarray,
    ) -> np.ndarray:
        """For each node in order, raise `best_rewards` of its atoms to its entry of `rewards`.

        Return each node's novelty: the sum of `feature_weights` over the atoms that it raised.
        """
        novelty, rams = np.zeros(len(nodes), np.int64), self._store.rams
        self._run(_update_novelty, rams, nodes, rewards, best_rewards, feature_weights, novelty)
        return novelty

    def create_tree(self, best: int, frontier: np.ndarray) -> Tree:
        """Return the decision to play the first action of the path to `best`.

        Its notes save the paths to `best` and to `frontier` that start with that action.
        """
        path, store = np.flatnonzero(self._mark_paths(np.array([best]), ROOT)), self._store
        plan = self.nodes["action"][path[1:]]
        store.lookahead.actions[0] = plan[0]
        store.lookahead.play(ROOT, SCRATCH, 1)
        is_saved = self._mark_paths(np.append(frontier, best), path[1])
        new_indices, frontier = np.cumsum(is_saved) - 1, frontier[is_saved[frontier]]
        edges = self.nodes[: self.size][list(EDGE.names or ())][is_saved].astype(EDGE)
        edges["parent"][1:] = new_indices[edges["parent"][1:]]
        states = store.states
        saved = SavedBranches(
            self._get_key(store.rams[SCRATCH, :RAM_SIZE]),
            edges.tobytes(),
            tuple(new_indices[frontier].tolist()),
            states[frontier].tobytes() if store.is_native else [states[node] for node in frontier],
            _hash_emulator_source() if store.is_native else None,
        )
        self._run(_back_up_values)
        frames = int(store.lookahead.steps_played[0]) * self.game.frames_per_step
        nodes_by_depth = np.append(path, np.full(self.horizon + 1 - len(path), NONE))
        choose = functools.partial(choose_on_path, nodes_by_depth)
        tree = Tree(self.tree, self.history, self.game, frames, choose)
        tree.length = int(np.argmax(np.append(plan != plan[0], True)))
        tree.notes = {"plan": tuple(plan.tolist()), "branches": saved}
        return tree

    def _get_key(self, ram: np.ndarray) -> tuple[object, ...]:
        name, options = type(self.planner).__name__, repr(self.game.source.options)
        return name, self.game.rom_hash, options, self.horizon, self.step_budget, ram.tobytes()

    def _mark_paths(self, leaves: np.ndarray, start: int) -> np.ndarray:
        is_marked = np.zeros(self.size, np.bool_)
        self._run(_mark_paths, leaves, int(start), is_marked)
        return is_marked

    def _run(self, function: Callable[..., None], *arguments: object) -> None:
        call_compiled(function, self.tree, *arguments)


@functools.cache
def _hash_emulator_source() -> str:
    return compilation.compute_fingerprint(PACKAGE / "games" / "atari" / "console")


@jitable
def _set_path_reward(tree: GrowingTree, path_rewards: np.ndarray, node: int) -> None:
    edge = tree.nodes[node]
    path_rewards[node] = path_rewards[edge.parent] + tree.discounts[edge.depth - 1] * edge.reward


def _restore_edges(
    tree: GrowingTree, path_rewards: np.ndarray, edges: np.ndarray, indices: np.ndarray
) -> None:
    copy_subtree(tree, edges, ROOT, indices)
    for node in range(ROOT + 1, len(edges)):
        tree.nodes[node].reward, tree.nodes[node].done = edges[node]["reward"], edges[node]["done"]
        _set_path_reward(tree, path_rewards, node)


def _replay_edges(tree: GrowingTree, game: Lookahead, nodes: np.ndarray) -> None:
    for node in nodes:
        follow_edge(tree, node, game)


def _expand_nodes(
    tree: GrowingTree,
    game: Lookahead,
    path_rewards: np.ndarray,
    parents: np.ndarray,
    width: int,
    max_size: int,
    rng: np.ndarray,
) -> None:
    for parent in parents:
        for _ in range(min(width, max_size - tree.size[0])):
            if width < tree.n_actions and tree.nodes[parent].tries == 0:
                tree.nodes[parent].tries, action = 1, tree.nodes[parent].action  # repeat it first
            else:
                action = tree.untried(parent, tree.n_actions, rng)
            if action != NONE:
                node = tree.add_child(parent, action, 1)
                follow_edge(tree, node, game)
                _set_path_reward(tree, path_rewards, node)


def _sum_feature_weights(
    tree: GrowingTree, rams: np.ndarray, nodes: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> None:
    for index, node in enumerate(nodes):
        total = 0
        for byte in range(RAM_SIZE):
            total += weights[256 * byte + int(rams[node, byte])]
        totals[index] = total


def _update_novelty(
    tree: GrowingTree,
    rams: np.ndarray,
    nodes: np.ndarray,
    rewards: np.ndarray,
    best_rewards: np.ndarray,
    weights: np.ndarray,
    novelty: np.ndarray,
) -> None:
    for index, node in enumerate(nodes):
        for byte in range(RAM_SIZE):
            atom = 256 * byte + int(rams[node, byte])
            if rewards[index] > best_rewards[atom]:
                best_rewards[atom] = rewards[index]
                novelty[index] += weights[atom]


def _mark_paths(tree: GrowingTree, leaves: np.ndarray, start: int, is_marked: np.ndarray) -> None:
    """Mark the nodes from `start` down to each of `leaves` that is in its subtree."""
    for leaf in leaves:
        is_marked[leaf] = True
    for node in range(tree.size[0] - 1, ROOT, -1):  # a child comes after its parent
        is_marked[tree.nodes[node].parent] |= is_marked[node]
    is_marked[ROOT] = start == ROOT
    for node in range(ROOT + 1, tree.size[0]):
        is_marked[node] &= node == start or is_marked[tree.nodes[node].parent]


def _back_up_values(tree: GrowingTree) -> None:
    """Set each node's visits to its number of leaves, and its value to the best return to one."""
    for node in range(tree.size[0] - 1, ROOT - 1, -1):
        edge = tree.nodes[node]
        future = edge.highest if edge.visits else 0.0
        edge.value = edge.reward + tree.discounts[edge.length] * future
        edge.visits = max(edge.visits, 1)
        if node != ROOT:
            parent = tree.nodes[edge.parent]
            parent.visits += edge.visits
            parent.highest = max(parent.highest, edge.value)
