"""What a user's planner may call: `add_sequence`, `read_state` and `update_memory`."""

from typing import NamedTuple

import numpy as np
import pytest

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.experiments import records
from mctslab.experiments.playing import advance_episode, recompute_decisions
from mctslab.generator import generator
from mctslab.search.expansion import ConstantLength
from mctslab.search.nodes import NONE, ROOT, allocate_tree

ROOMS = ml.make("four_rooms")


@pytest.mark.parametrize("seed", range(5))
def test_untried_returns_each_option_once_beside_other_children(seed):
    tree, rng = allocate_tree(10, range(3), 20, 1.0, 4), generator(seed)
    tree.add_sequence(ROOT, (0, 1))  # it represents no option
    tree.add_child(ROOT, 2, 4)  # it represents option 2
    options = []
    while (option := tree.untried(ROOT, 6, rng)) != NONE:
        tree.add_sequence(ROOT, (1, 0), option)
        options.append(option)
    assert sorted(options) == [0, 1, 3, 4, 5]


@ml.piece
class DetourExpansion(NamedTuple):
    detour: np.ndarray

    def expand(self, tree, node, rng):
        size = tree.read_state(node)
        row = tree.state[size - 2]
        if row == 2 and tree.nodes[node].first_child == NONE:
            return tree.add_sequence(node, (3, 0))
        option = tree.untried(node, tree.n_actions + (row == 1), rng)
        if option == tree.n_actions:
            return tree.add_sequence(node, self.detour, option)
        return NONE if option == NONE else tree.add_child(node, option, 1)


class DetourUCT(ml.Planner):
    def expansion(self, tree, history):
        return DetourExpansion(np.array([2, 1, 1]))


@pytest.mark.slow
def test_a_piece_adds_sequences_that_depend_on_the_state():
    planner, start = DetourUCT(simulations=200, horizon=30), np.array([1, 1])
    tree = planner.search(ROOMS, start)
    with ml.interpreted():
        assert np.array_equal(tree.nodes, planner.search(ROOMS, start).nodes)
    states, rows = {ROOT: start}, set()
    for node in range(1, len(tree)):
        parent_state = states[tree.nodes[node].parent]
        states[node], _, _ = ml.games.checked(ROOMS).play(parent_state, list(tree.actions(node)))
    for node in np.flatnonzero(tree.nodes["visits"] > 5):
        expected = [(0,), (1,), (2,), (3,), *{1: [(2, 1, 1)], 2: [(3, 0)]}.get(states[node][0], [])]
        assert sorted(map(tree.actions, tree.child_nodes(node))) == sorted(expected)
        rows.add(states[node][0])
    assert rows >= {1, 2, 3}


def test_a_state_that_is_not_numeric_needs_encode_state():
    class PositionUCT(DetourUCT):
        def encode_state(self, state):
            return state.position

    game = ml.make("dungeon")
    with ml.interpreted():
        with pytest.raises(TypeError, match="encode_state must return"):
            DetourUCT(simulations=6, horizon=5).search(game, game.reset(0))
        tree = PositionUCT(simulations=6, horizon=5).search(game, game.reset(0))
    assert (2, 1, 1) in set(tree.children()["actions"])
    with pytest.raises(ValueError, match="a search that is in progress"):
        tree.arrays.read_state(ROOT)


class CyclingUCT(ml.Planner):
    """Its macro length follows the number of calls of its hook."""

    def expansion(self, tree, history):
        return ConstantLength(1 + history.notes.get("count", 0) % 3)

    def update_memory(self, tree, history):
        return {"count": history.notes.get("count", 0) + 1}


CYCLING = CyclingUCT(simulations=8, horizon=10)


@pytest.mark.parametrize(
    "planner", [CYCLING, tb.combine(CYCLING, tb.RAVE()), tb.combine(CYCLING, tb.RootParallel())]
)
def test_a_memory_hook_survives_checkpoints_and_replay(planner):
    assert planner.has_notes_in_memory
    with ml.interpreted():
        expected, episode = ml.play(ROOMS, planner, max_frames=7), None
        for _ in range(7):
            episode = advance_episode(ROOMS, planner, expected.settings, 0, episode, seconds=0)
            episode = records.decode(records.encode(episode)[0])
        replayed = [each for _, each in recompute_decisions(ROOMS, planner, 0, expected, range(7))]
    assert expected.lengths == (1, 2, 3, 1, 2, 3, 1)
    assert (episode.actions, episode.lengths) == (expected.actions, expected.lengths)
    assert tuple(decision.length for decision in replayed) == expected.lengths


def test_a_memory_hook_is_called_without_a_search_and_keeps_growth():
    with ml.interpreted():
        planner, state = tb.combine(CYCLING, tb.Inertia(p=1)), ROOMS.reset(0)
        first = planner.search(ROOMS, state)
        second = planner.search(ROOMS, state, previous=first)
    assert first.can_replay_growth
    assert (second.simulations, second.notes) == (0, {"count": 2})


def test_a_memory_hook_must_return_a_dict():
    class Forgetful(CyclingUCT):
        def update_memory(self, tree, history):
            pass

    with ml.interpreted(), pytest.raises(TypeError, match="must return a dict of notes, not None"):
        Forgetful(simulations=1, horizon=1).search(ROOMS, ROOMS.reset(0))
