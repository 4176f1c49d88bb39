import math
import threading

import pytest
from user_games import PLANNERS, SMALL_BUDGET, Walk

import mctslab as ml
from mctslab.experiments import Cell, play
from mctslab.experiments.playing import advance_episode


def test_an_episode_equals_a_manual_loop_of_search_and_step():
    game, planner = Walk(), PLANNERS[1]
    state, tree, done, steps, frames = game.reset(5), None, False, [], 0
    while not done:
        tree = planner.search(game, state, seed=5, previous=tree)
        state, reward, done = game.step(state, tree.best_action)
        steps.append((tree.best_action, reward, tree.length))
        frames += tree.frames
    episode = play(game, planner, seed=5)
    assert list(zip(episode.actions, episode.rewards, episode.lengths, strict=True)) == steps
    assert episode.score == sum(reward for _, reward, _ in steps)
    assert (episode.ended, episode.frames, episode.lookahead_frames) == ("game over", 12, frames)


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        (1, "must return ml.Decision, not 1"),
        (ml.Decision(3), "action must be from 0 to 2"),
        (ml.Decision(0, length=1.5), "length must be an integer"),
    ],
)
def test_an_invalid_decision_is_rejected(decision, message):
    class Agent:
        def decide(self, game, state, seed, memory):
            return decision

    with pytest.raises((TypeError, ValueError), match=message):
        play(Walk(), Agent())


@pytest.mark.slow
def test_adaptive_is_labelled_as_its_fallback_in_a_stochastic_game():
    assert "VTS" in play("FrozenLake-v1", ml.Adaptive(**SMALL_BUDGET), max_frames=2).planner


def test_a_nondeterministic_game_cannot_be_resumed():
    settings = play(Walk(), PLANNERS[0]).settings
    checkpoint = advance_episode(Walk(), PLANNERS[0], settings, 0, None, 0)

    class ChangedRewardWalk(Walk):
        def step(self, state, action):
            state, reward, done = super().step(state, action)
            return state, reward + 1, done

    with pytest.raises(ValueError, match="randomness in its state"):
        advance_episode(ChangedRewardWalk(), PLANNERS[0], settings, 0, checkpoint)


def test_the_frame_cap_is_never_exceeded():
    episode = play("shooter", "Random", max_frames=23)
    assert (episode.steps, episode.frames, episode.ended) == (4, 20, "frame cap")


def test_large_seeds_give_distinct_episodes():
    seeds = 0, 2**32, 2**64, 10**400
    assert len({play("shooter", "Random", seed, 100).actions for seed in seeds}) == len(seeds)


def test_a_game_that_cannot_be_pickled_can_still_be_played():
    game = Walk()
    game.lock = threading.Lock()
    assert play(game, PLANNERS[0]).actions == play(Walk(), PLANNERS[0]).actions


def test_a_nan_reward_is_rejected():
    class NanRewardWalk(Walk):
        def step(self, state, action):
            return state, math.nan, False

    with pytest.raises(ValueError, match="NaN"):
        play(NanRewardWalk(), ml.Random())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"game": "shoter"}, "Did you mean 'shooter'"),
        ({"planner": "VST"}, "unknown planner"),
        ({"planner": ml.VTS}, "must be an instance"),
        ({"planner": 8}, "must be a name, or have a method decide"),
        ({"seeds": 5}, "seeds must be an iterable of integers"),
        ({"seeds": [-1]}, "seed must be at least 0"),
        ({"seeds": [1.5]}, "seed must be an integer"),
        ({"seeds": [1, 1]}, "has a duplicate"),
        ({"seeds": range(10**15)}, "at most 1,000,000 seeds"),
        ({"max_frames": 4}, "max_frames must be from 5"),
    ],
)
def test_an_invalid_cell_argument_is_rejected(overrides, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Cell(**{"game": "shooter", "planner": "VTS", "seeds": [0]} | overrides)
