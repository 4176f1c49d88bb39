import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_games import (
    Recorder,
    StepCounter,
    Table,
    compute_action_values,
    make_bandit,
    make_random_game,
)

import mctslab as ml
from mctslab._jit.generator import derive_key
from mctslab.games.examples import Corridor


def compute_return(game, state, actions, discount):
    total = 0.0
    for step, action in enumerate(actions):
        state, reward, done = game.step(state, action)
        total += discount**step * reward
        if done:
            break
    return total


@given(st.integers(0, 10**6))
def test_adaptive_agrees_with_value_iteration(seed):
    game = make_random_game(seed)
    planner = ml.Adaptive(simulations=2000, horizon=3, discount=0.9, holds=[1], edit_share=0.5)
    tree, expected = planner.search(game, 0), compute_action_values(game, 3, 0.9)
    assert tree.nodes["value"][0] == pytest.approx(max(expected))
    assert expected[tree.best_action] == pytest.approx(max(expected))


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 150))
def test_the_plans_return_matches_the_tree_and_never_decreases(seed, simulations, horizon):
    game, state, tree = make_random_game(seed), 0, None
    planner = ml.Adaptive(simulations=simulations, horizon=horizon, discount=0.9)
    for _ in range(4):
        previous_plan = tree and (*tree.notes["plan"][1:], tree.notes["plan"][-1])
        tree = planner.search(game, state, seed, tree)
        plan = tree.notes["plan"]
        plan_return = compute_return(game, state, plan, 0.9)
        assert plan_return == pytest.approx(tree.nodes["value"][0])
        assert plan_return == pytest.approx(tree.nodes["value"][tree.best])
        assert (
            not previous_plan
            or plan_return >= compute_return(game, state, previous_plan, 0.9) - 1e-9
        )
        assert plan[: tree.length] == (tree.best_action,) * tree.length
        assert plan[tree.length : tree.length + 1] != (tree.best_action,)
        assert tree.simulations == simulations
        assert tree.frames <= simulations * horizon
        state, _, done = game.step(state, tree.best_action)
        if done:
            break


def test_adaptive_plays_its_plan_when_all_plans_tie():
    game, tree = Recorder(5), None
    for seed in range(30):
        tree = ml.Adaptive(simulations=50, horizon=6).search(game, (), seed, tree)
        assert tree.best_action == tree.notes["plan"][0]


def test_a_variation_is_played_only_from_its_fork():
    game = make_random_game(0)
    game.moves = [[(state, reward, False) for state, reward, _ in row] for row in game.moves]
    tree = ml.Adaptive(simulations=400, horizon=100).search(game, 0)
    assert 0.3 < tree.frames / (400 * 100) < 0.6


def test_adaptive_never_steps_past_a_terminal_state():
    assert ml.play(StepCounter(steps=7), ml.Adaptive(simulations=50)).score == 28


def test_reusing_the_plan_outscores_independent_searches():
    # A step has a reward only if it continues a random sequence, which no single hold matches.
    sequence = np.random.default_rng(0).integers(3, size=40)
    game = Table(
        [
            [
                (step + 1, 1.0, step == 39) if action == expected else (step, 0.0, True)
                for action in range(3)
            ]
            for step, expected in enumerate(sequence.tolist())
        ]
    )
    reuse_score, no_reuse_score = (
        sum(
            ml.play(game, ml.Adaptive(simulations=12, horizon=40, keeps_plan=keeps), seed).score
            for seed in range(20)
        )
        for keeps in (True, False)
    )
    assert reuse_score > 1.5 * no_reuse_score


def test_a_plan_from_another_state_or_horizon_is_evaluated_again():
    stale = ml.Adaptive(horizon=3).search(make_bandit(100, 0), 0)
    tree = ml.Adaptive(horizon=9).search(make_bandit(1, 2), 0, previous=stale)
    assert (tree.best_action, tree.nodes["value"][0], len(tree.notes["plan"])) == (1, 2, 9)


class StochasticBandit:
    """Action 0 has the reward 1. Action 1 has the reward `prize` with probability 1/3."""

    n_actions = 2

    def __init__(self, prize):
        self.prize = prize

    def reset(self, seed):
        return seed

    def resample(self, state, seed):
        return seed

    def step(self, state, action):
        return state, self.prize * (derive_key(state) % 3 == 0) if action else 1.0, True


@pytest.mark.slow
@pytest.mark.parametrize(("prize", "expected"), [(2.0, 0), (6.0, 1)])
def test_with_chance_adaptive_maximises_the_mean_return(prize, expected):
    planner = ml.Adaptive(simulations=3000, horizon=1)
    assert {ml.play(StochasticBandit(prize), planner, seed).actions for seed in range(10)} == {
        (expected,)
    }


def test_the_scale_of_rewards_changes_no_action():
    planner = ml.Adaptive(simulations=30, horizon=20)
    episodes = [
        ml.play(make_random_game(3, scale=scale), planner, 1, 30) for scale in (2**-10, 1, 2**10)
    ]
    assert len({episode.actions for episode in episodes}) == 1


def test_the_growth_of_the_tree_can_be_replayed():
    planner, game = ml.Adaptive(simulations=60, horizon=30), Corridor()
    tree = planner.search(game, 1, previous=planner.search(game, 0))
    *_, last = tree.growth([1, 60])
    assert last.children().equals(tree.children())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ml.Adaptive(holds=4), "holds must list lengths"),
        (lambda: ml.Adaptive(holds=()), "at least one length"),
        (lambda: ml.Adaptive(holds=[1, 0]), r"holds\[1\] must be from 1"),
        (lambda: ml.Adaptive(edit_share=2), "edit_share"),
        (lambda: ml.Adaptive(keeps_plan="no"), "True or False"),
        (lambda: ml.Adaptive(exploration=1), "exploration=1.0 has no effect"),
        (lambda: ml.play("connect_four", "Adaptive"), "legal moves or turns"),
        (lambda: ml.toolbox.combine(ml.Adaptive(), ml.toolbox.RAVE()), "does not run the MCTS"),
        (
            lambda: ml.Adaptive().search(
                make_bandit(1), 0, 0, ml.Adaptive().search(Recorder(9), ())
            ),
            "an action of the previous plan",
        ),
    ],
)
def test_invalid_arguments_are_refused_with_the_reason(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
