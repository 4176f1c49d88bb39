import contextlib
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_games import make_bandit, make_random_game

import mctslab as ml
from mctslab import toolbox as tb
from mctslab._jit.rows import play_rows
from mctslab.search.nodes import NONE
from mctslab.toolbox import parallel


@pytest.mark.slow
@given(st.sampled_from(["UCT", "CA3", "VTS", "CTW-UCT"]), st.integers(0, 999))
def test_a_batch_of_one_equals_the_sequential_search(name, seed):
    planner = ml.planner(name, simulations=30, horizon=40, discount=1)
    with ml.interpreted():
        sequential = planner.search(make_random_game(seed), 0, seed)
        for tool in tb.TreeParallel(1), tb.LeafParallel(1):
            batched = tb.combine(planner, tool).search(make_random_game(seed), 0, seed)
            assert batched.frames == sequential.frames
            assert np.array_equal(batched.nodes["visits"], sequential.nodes["visits"])
            assert batched.nodes["value"] == pytest.approx(sequential.nodes["value"])


class ConstantRewardGame:
    """Every step has the reward 1, so any other value shows a remaining virtual loss."""

    n_actions = 3

    def reset(self, seed):
        return 0

    def step(self, state, action):
        return state + 1, 1.0, False


@given(st.integers(1, 40), st.integers(1, 60))
def test_no_virtual_loss_is_left_in_the_tree(batch, simulations):
    base = ml.VTS(simulations=simulations, horizon=9, discount=1)
    with ml.interpreted():
        tree = tb.combine(base, tb.TreeParallel(batch)).search(ConstantRewardGame(), 0)
    nodes = tree.nodes
    assert tree.simulations == simulations == nodes["visits"][tree.child_nodes()].sum()
    assert nodes["value"] == pytest.approx(9 - nodes["depth"] + nodes["length"])
    inner = np.flatnonzero((nodes["first_child"] != NONE) & (nodes["length"] > 0))
    visits = nodes["visits"]
    assert all(visits[node] == 1 + visits[tree.child_nodes(node)].sum() for node in inner)


def test_a_virtual_loss_diverts_the_rest_of_a_batch():
    def get_visits(batch):
        planner = tb.combine(ml.UCT(simulations=8, exploration=0), tb.TreeParallel(batch))
        with ml.interpreted():
            return planner.search(make_bandit(0, 0.9, 1, 0), 0).children()["visits"].tolist()

    assert get_visits(1) == [5, 1, 1, 1]
    assert get_visits(4) == [3, 3, 1, 1]


def test_a_batch_before_the_first_return_is_distributed_evenly():
    planner = tb.combine(ml.UCT(simulations=36, horizon=5), tb.TreeParallel(36))
    with ml.interpreted():
        assert planner.search(ConstantRewardGame(), 0).children()["visits"].tolist() == [12, 12, 12]


def test_several_rollouts_from_a_leaf_count_once_with_their_mean():
    class FirstActionRewardGame(ConstantRewardGame):
        def step(self, state, action):
            return state + 1, float(state > 0 and action == 0), False

    planner = tb.combine(ml.UCT(simulations=3, horizon=4, discount=1), tb.LeafParallel(400))
    with ml.interpreted():
        tree = planner.search(FirstActionRewardGame(), 0)
    assert tree.frames == 3 * (1 + 400 * 3)
    assert tree.children()["value"].tolist() == pytest.approx([1, 1, 1], abs=0.12)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"repeat_action_probability": 0.25}])
def test_the_tree_is_independent_of_thread_count_and_model(options, monkeypatch):
    planner = tb.combine(ml.CA(8, simulations=22, horizon=250), tb.TreeParallel(8))
    trees = []
    for model, threads in ("console", 1), ("console", 5), ("ale", 1):
        monkeypatch.setattr(os, "process_cpu_count", lambda threads=threads: threads)
        game = ml.make("seaquest", model, **options)
        start, _, _ = game.play(game.reset(0), [5] * 60)
        with ml.interpreted() if options else contextlib.nullcontext():
            trees.append(planner.search(game, start))
    assert trees[0].nodes["value"].any()
    assert all(np.array_equal(tree.nodes, trees[0].nodes) for tree in trees)


@pytest.mark.slow
@pytest.mark.parametrize("batch", [1, 5, 64])
def test_new_edges_are_played_in_the_batch_and_give_the_same_tree(batch, monkeypatch):
    batch_step_counts = []

    def count_steps(*arguments):
        results = play_rows(*arguments)
        batch_step_counts.append(results[1].sum())
        return results

    monkeypatch.setattr(parallel, "play_rows", count_steps)
    game, state = ml.make("four_rooms"), np.array([9, 7])  # two steps from the goal
    planner = tb.combine(ml.VTS(simulations=300, horizon=6, p=0.4), tb.TreeParallel(batch))
    tree = planner.search(game, state)
    with ml.interpreted():  # plays each new edge at once
        expected = planner.search(game, state)
    assert np.array_equal(tree.nodes, expected.nodes)
    assert tree.frames == expected.frames == sum(batch_step_counts)
    assert tree.nodes["done"].any() and (tree.nodes["depth"] == 6).any()


def test_a_custom_selection_sees_the_reward_of_a_pending_edge():
    class HighestRewardSelection:
        def select(self, tree, node, rng):
            children = np.flatnonzero(tree.nodes["parent"][: tree.size[0]] == node)
            return children[tree.nodes["reward"][children].argmax()]

    base = ml.UCT(simulations=8, horizon=3, selection=HighestRewardSelection())
    for seed in range(4):
        planner = tb.combine(base, tb.TreeParallel(8))
        children = planner.search(ml.make("four_rooms"), np.array([9, 8]), seed).children()
        assert (children["label"].iloc[0], children["visits"].iloc[0]) == ("RIGHT", 5)


def test_a_deadline_stops_a_search_only_between_batches():
    planner = tb.combine(ml.UCT(horizon=3), tb.TreeParallel(7), tb.TimeBudget(0, most=99))
    with ml.interpreted():
        assert planner.search(ConstantRewardGame(), 0).simulations == 7


def test_tools_and_games_that_need_immediate_rollouts_are_refused():
    with pytest.raises(ValueError, match="RAVE cannot be used with TreeParallel"):
        tb.combine(ml.UCT(), tb.TreeParallel(), tb.RAVE())
    with pytest.raises(ValueError, match="an action chosen in advance may be illegal"):
        ml.play("tic_tac_toe", tb.combine(ml.UCT(), tb.LeafParallel()))
