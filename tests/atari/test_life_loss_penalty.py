"""`life_loss_penalty`, against the lives and rewards of a stock ale-py."""

import numpy as np
import pytest
from stock import load_stock_ale, sample_actions

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.games.atari.lives import is_life_lost
from mctslab.toolbox.bellemare import find_first_reward

PENALTY = 200.5


@pytest.mark.slow
@pytest.mark.parametrize("model", ["console", "ale"])
def test_each_lost_life_is_penalised_once_in_lookahead(model):
    actions, ale, expected = sample_actions(0, 3000), load_stock_ale("seaquest"), []
    for action in actions:
        if not ale.game_over():
            lives = ale.lives()
            expected.append(sum(ale.act(action) for _ in range(5)))
            expected[-1] -= PENALTY * (ale.lives() < lives)
    assert ale.game_over()
    assert sum(reward < 0 for reward in expected) == 4

    game = ml.make("seaquest", model, lives="ignore", life_loss_penalty=PENALTY)
    assert game.play(game.reset(0), actions)[1] == expected
    rewards = game.play_many(game.reset(0), np.array([actions])).rewards
    assert rewards[0, : len(expected)].tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("model", ["console", "ale"])
def test_the_recorded_score_has_no_penalty(model):
    unpenalised, penalised = (
        ml.play(ml.make("seaquest", model, life_loss_penalty=penalty), "Random")
        for penalty in (0, PENALTY)
    )
    assert (unpenalised.ended, unpenalised.rewards) == ("game over", penalised.rewards)
    assert unpenalised.key != penalised.key
    assert "life_loss_penalty" not in unpenalised.settings["game"]["parameters"]


@pytest.mark.parametrize(
    ("before", "after", "game_over", "expected"),
    [
        (3, 2, False, True),
        (3, 4, False, False),
        (1, 0, True, True),
        (3, 0, True, False),  # a win, or a timeout, with lives left
        (0, 0, True, False),  # a game without lives
    ],
)
def test_an_ending_is_a_lost_life_only_on_the_last_one(before, after, game_over, expected):
    assert is_life_lost(before, after, game_over) == expected


def find_state_before_a_loss(game):
    """Return the state two steps before random play loses its first life."""
    actions = sample_actions(0, 3000)
    step_count = len(game.play(game.reset(0), actions)[1])
    return game.play(game.reset(0), actions[: step_count - 2])[0]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["console", "ale"])
@pytest.mark.parametrize(
    "planner",
    [
        ml.CA(8, simulations=18, horizon=40, discount=0.5),
        tb.combine(ml.UCT(simulations=18, horizon=40, discount=0.5), tb.LeafParallel(2)),
        ml.IW(frame_budget=400, horizon=40, discount=0.5),
    ],
    ids=lambda planner: planner.label,
)
def test_a_search_discounts_the_penalty_like_a_reward(planner, model):
    game = ml.make("seaquest", model, life_loss_penalty=PENALTY)
    tree = planner.search(game, find_state_before_a_loss(game))
    assert tree.children()["value"].min() == -0.5 * PENALTY


@pytest.mark.slow
def test_the_unit_of_bellemares_exploration_ignores_the_penalty():
    unpenalised, penalised = (ml.make("breakout", "ale", life_loss_penalty=p) for p in (0, PENALTY))
    assert find_first_reward(penalised) == find_first_reward(unpenalised)


@pytest.mark.parametrize("penalty", [-1, float("nan"), float("inf")])
def test_an_invalid_penalty_is_rejected(penalty):
    with pytest.raises(ValueError, match="life_loss_penalty must be finite and from 0"):
        ml.make("seaquest", life_loss_penalty=penalty)
