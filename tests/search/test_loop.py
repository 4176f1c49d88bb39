import collections
import decimal
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_games import Recorder, StepCounter, compute_action_values, make_bandit, make_random_game

import mctslab as ml
from mctslab.search.nodes import compute_logarithms

MCTS_PLANNERS = ["UCT", "CA4", "VTS", "CTW-UCT1", "CTW-UCT2", "CTW-UCT3", "CTW-UCT"]
seeds = st.integers(0, 2**70)


@pytest.mark.parametrize("name", MCTS_PLANNERS)
@pytest.mark.parametrize("steps", [3, 70, 10**9])
def test_a_value_is_the_discounted_sum_up_to_the_horizon_or_the_end(name, steps):
    game = StepCounter(steps, frames_per_step=5)
    tree = ml.planner(name, simulations=20, horizon=502, discount=0.9).search(game, 0)
    expected = sum((t + 1) * 0.9**t for t in range(min(steps, 100)))
    assert tree.children()["value"].tolist() == pytest.approx([expected] * len(tree.children()))


def test_visits_match_a_reference_implementation_of_ucb1():
    rewards, visits = [1.0, 0.7, 0.2], [1, 1, 1]
    for total in range(3, 200):
        bounds = [
            reward + 0.8 * math.sqrt(math.log(total) / count)
            for reward, count in zip(rewards, visits, strict=True)
        ]
        visits[bounds.index(max(bounds))] += 1
    children = ml.UCT(simulations=200, exploration=0.8).search(make_bandit(*rewards), 0).children()
    assert children["actions"].tolist() == [(0,), (1,), (2,)]
    assert children["visits"].tolist() == visits


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_uct_finds_the_best_action_of_value_iteration(seed):
    game = make_random_game(seed)
    values = compute_action_values(game, horizon=4, discount=0.9)
    tree = ml.UCT(simulations=20_000, horizon=4, discount=0.9).search(game, 0, seed)
    assert values[tree.best_action] == pytest.approx(max(values))


@given(st.sampled_from(MCTS_PLANNERS), seeds, st.integers(1, 120))
def test_a_nodes_visits_are_the_sum_of_its_childrens(name, seed, simulations):
    tree = ml.planner(name, simulations=simulations, horizon=12).search(
        make_random_game(seed), 0, seed
    )
    assert tree.children()["visits"].sum() == simulations
    for index, node in enumerate(tree.nodes):
        child_visits = tree.nodes["visits"][tree.child_nodes(index)].sum()
        if node.done or node.depth == 12:
            assert child_visits == 0
        else:
            assert node.visits == child_visits + (node.length > 0)  # its own rollout


@given(seeds)
def test_ca1_is_uct(seed):
    game = make_random_game(seed)
    first, second = (p.search(game, 0, seed) for p in (ml.UCT(horizon=9), ml.CA(1, horizon=9)))
    assert np.array_equal(first.nodes, second.nodes)


@given(st.sampled_from(MCTS_PLANNERS), seeds, st.sampled_from([2.0**-10, 2.0**10]))
def test_the_scale_of_rewards_changes_nothing_by_default(name, seed, scale):
    planner = ml.planner(name, simulations=100, horizon=8)
    unscaled, scaled = (
        planner.search(make_random_game(seed, scale=s), 0, seed) for s in (1, scale)
    )
    assert unscaled.best_action == scaled.best_action
    assert np.array_equal(unscaled.nodes["visits"], scaled.nodes["visits"])


@pytest.mark.parametrize("name", ["UCT", "VTS", "Random"])
@pytest.mark.parametrize("final_move", ["visits", "mean"])
def test_ties_break_uniformly(name, final_move):
    planner, game = ml.planner(name, simulations=22, final_move=final_move), make_bandit(0, 0, 0, 0)
    counts = collections.Counter(planner.search(game, 0, seed).best_action for seed in range(400))
    assert len(counts) == 4
    assert all(70 < count < 130 for count in counts.values())


@given(seeds)
def test_every_child_is_tried_before_any_is_repeated(seed):
    children = ml.UCT(simulations=18).search(make_bandit(*range(18)), 0, seed).children()
    assert sorted(children["actions"]) == [(action,) for action in range(18)]


def test_the_final_move_rules_differ():
    children = np.array([(9, 0.5), (2, 0.9), (9, 0.4)], [("visits", int), ("value", float)])
    rules = ml.search.final_move.FINAL_MOVES
    assert (rules["visits"](children), rules["mean"](children)) == (0, 1)


@pytest.mark.parametrize(("rollout", "is_held"), [("held", True), ("single", False)])
def test_only_a_held_rollout_repeats_its_actions(rollout, is_held):
    game = Recorder(18)
    ml.CA(7, simulations=1, horizon=98, rollout=rollout).search(game, ())
    runs = [len(list(run)) for _, run in itertools.groupby(max(game.reached, key=len))]
    assert sum(runs) == 98
    assert all(length % 7 == 0 for length in runs) == is_held


def test_the_horizon_truncates_a_macro():
    tree = ml.CA(64, horizon=10).search(Recorder(2), ())
    assert sorted(tree.children()["actions"]) == [(0,) * 10, (1,) * 10]
    assert (tree.length, tree.frames) == (64, 20)


def test_each_decision_has_its_own_random_stream():
    game, planner = Recorder(18), ml.UCT(simulations=30, horizon=3)
    first = planner.search(game, (), seed=1)
    second = planner.search(game, (), seed=1, previous=first)
    from_history = planner.search(game, (), 1, ml.search.History.of([first.best_action], [1]))
    assert not np.array_equal(first.nodes, second.nodes)
    assert np.array_equal(second.nodes, from_history.nodes)


class StochasticBandit:
    """Action 0 has reward 1. Action 1 has reward 3 if the state, a seed, is a multiple of 5."""

    n_actions = 2

    def reset(self, seed):
        return 0  # in the real episode, action 1 has reward 3

    def resample(self, state, seed):
        return seed

    def step(self, state, action):
        return state, (3.0 * (state % 5 == 0) if action else 1.0), True


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.slow
def test_with_chance_each_simulation_resamples_the_root(seed):
    tree = ml.UCT(simulations=3000, exploration=10).search(StochasticBandit(), 0, seed)
    assert tree.best_action == 0
    assert tree.children()["value"].tolist() == pytest.approx([1.0, 0.6], abs=0.15)


def test_the_portable_logarithm_is_accurate():
    logs = compute_logarithms(100_000)
    for n in (1, 2, 3, 7, 255, 256, 4095, 99_999):
        assert logs[n] == pytest.approx(float(decimal.Decimal(n).ln()), rel=4e-16, abs=0)
