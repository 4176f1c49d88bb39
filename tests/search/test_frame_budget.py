import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_games import StepCounter, make_random_game

import mctslab as ml
from mctslab import toolbox as tb


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6), st.sampled_from(["UCT", "CA4", "VTS", "Adaptive"]), st.integers(0, 400)
)
@pytest.mark.slow
def test_the_search_stops_when_a_worst_case_simulation_no_longer_fits(seed, name, extra_frames):
    game, budget = make_random_game(seed), 20 + extra_frames
    tree = ml.planner(name, frame_budget=budget, horizon=20).search(game, 0, seed)
    expected = ml.planner(name, simulations=tree.simulations, horizon=20).search(game, 0, seed)
    assert tree.nodes.tolist() == expected.nodes.tolist()
    assert tree.frames <= budget
    assert tree.frames + 20 > budget or tree.simulations == budget


def test_a_search_terminates_if_its_simulations_play_no_frames():
    assert ml.UCT(frame_budget=5000).search(StepCounter(steps=1), 0).simulations == 5000


@pytest.mark.slow
def test_frame_budget_determines_a_runs_cost_and_key(tmp_path):
    planners = [ml.CA(8, frame_budget=frames, horizon=100) for frames in (500, 2000)]
    scores = ml.run(["shooter"], planners, episodes=1, max_frames=50, store=tmp_path)
    assert [-(-frames // 5000) for frames in scores["lookahead_frames"]] == [1, 4]


@pytest.mark.slow
def test_tools_respect_frame_budget():
    planner = tb.combine(ml.CA(8, frame_budget=3000), tb.RAVE())
    game = ml.make("shooter")
    assert 2000 < planner.search(game, game.reset(0)).frames <= 3000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ml.UCT(frame_budget=999), "frame_budget must be from 1,000 to"),
        (lambda: ml.UCT(frame_budget=5000, simulations=9), "simulations=9 and frame_budget=5000"),
        (lambda: tb.combine(ml.UCT(frame_budget=5000), tb.RootParallel()), "has a frame_budget"),
        (
            lambda: ml.play("tic_tac_toe", tb.combine(ml.UCT(frame_budget=5000), tb.Solver())),
            "Solver cannot be used with UCT, which has a frame_budget",
        ),
    ],
)
def test_an_invalid_frame_budget_is_reported(call, message):
    with pytest.raises(ValueError, match=message):
        call()


class StochasticGame:
    n_actions = 2

    def reset(self, seed):
        return 0, seed

    def resample(self, state, seed):
        return state[0], seed

    def step(self, state, action):
        return (state[0] + 1, state[1] // 2), float(state[1] % 2 == action), False


@pytest.mark.parametrize(
    "game", [ml.make("cookie_lover"), StochasticGame()], ids=["deterministic", "chance"]
)
@pytest.mark.parametrize("steps", [0, 5])
def test_no_budget_is_reserved_for_steps_that_a_value_function_skips(game, steps):
    value = ml.toolbox.ValueFunction(lambda state: 0.0, steps)
    with ml.interpreted():
        tree = ml.toolbox.combine(ml.CA(8, frame_budget=1000), value).search(game, game.reset(0))
    assert 900 <= tree.frames <= 1000
