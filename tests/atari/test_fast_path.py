"""`step`, `play` and `play_many` in the JIT emulator, against the same game in ale-py."""

import copy
import pickle

import numpy as np
import pytest
from stock import load_stock_ale, sample_actions, step_stock_ale

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.experiments import playing
from mctslab.games import atari
from mctslab.games.atari import differential_check
from mctslab.games.atari.console.stepping import CONSOLE

pytestmark = pytest.mark.slow

OPTIONS = [{}, {"lives": "one", "repeat_action_probability": 0.4, "frameskip": 4, "noop_max": 9}]


def make_both_models(**options):
    return ml.make("seaquest", "console", **options), ml.make("seaquest", "ale", **options)


def get_state_fields(state):
    return state.ram, state.lives, state.done, state.held_code, state.frame, state.rng_state


def sample_repeated_actions(row_count, step_count):
    actions = np.random.default_rng(0).integers(18, size=(row_count, step_count // 8))
    return actions.repeat(8, axis=1)


@pytest.mark.parametrize("options", OPTIONS)
def test_interleaved_steps_and_lookahead_match_ale(options):
    (jit_game, ale_game), done_count = make_both_models(**options), 0
    jit_state, ale_state = jit_game.reset(3), ale_game.reset(3)
    for first, *rest in sample_repeated_actions(40, 16).tolist():
        jit_state, *actual = jit_game.step(jit_state, first)
        ale_state, *expected = ale_game.step(ale_state, first)
        assert (get_state_fields(jit_state), actual) == (get_state_fields(ale_state), expected)
        jit_state, *actual = jit_game.play(jit_state, rest)
        ale_state, *expected = ale_game.play(ale_state, rest)
        assert (get_state_fields(jit_state), actual) == (get_state_fields(ale_state), expected)
        done_count += expected[1]
    assert done_count  # lives were lost
    assert jit_state.checkpoint.history is not jit_state.history  # ale-py never ran
    assert np.array_equal(jit_game.render(jit_state), ale_game.render(ale_state))


@pytest.mark.parametrize("options", OPTIONS)
def test_play_many_is_play_for_each_row(options):
    (jit_game, ale_game), rows = make_both_models(**options), sample_repeated_actions(6, 96)
    start, _, _ = jit_game.play(jit_game.reset(0), [5] * 60)
    actual, expected = jit_game.play_many(start, rows), ale_game.play_many(start, rows)
    assert len(set(expected.steps)) > 1 and expected.rewards.any()
    for name in "rewards", "steps", "done", "ram", "lives":
        assert np.array_equal(getattr(actual, name), getattr(expected, name)), name
    for actual_state, expected_state in zip(actual.states, expected.states, strict=True):
        assert get_state_fields(actual_state) == get_state_fields(expected_state)

    continued = jit_game.play_many(pickle.loads(pickle.dumps(actual)).states, rows[:, :4])
    expected_rams = [
        ale_game.play(*pair)[0].ram for pair in zip(expected.states, rows[:, :4], strict=True)
    ]
    assert list(map(bytes, continued.ram)) == expected_rams


@pytest.mark.parametrize(
    ("states", "actions", "message"),
    [
        (1, [1, 2], "a row for each"),
        (1, [[0.5]], "array of integers"),
        (1, [[3, 18]], "from 0 to 17"),
        (1, [[-1]], "from 0 to 17"),
        (3, [[1], [2]], "3 states for 2 rows"),
    ],
)
def test_play_many_rejects_invalid_arguments(states, actions, message):
    game = ml.make("seaquest")
    start = game.reset(0)
    with pytest.raises(ValueError, match=message):
        game.play_many(start if states == 1 else [start] * states, actions)


def test_a_long_games_state_can_be_pickled_rendered_searched_and_compared():
    game, ale = ml.make("seaquest", frameskip=1), load_stock_ale("seaquest")
    state = game.reset(0)
    for action in sample_actions(0, 1200):  # more than Python's recursion limit
        state, _, _ = game.step(state, action)
        ale.act(action)
    planner = ml.CA(8, simulations=20, horizon=100)
    for duplicate in pickle.loads(pickle.dumps(state)), copy.deepcopy(state):
        assert np.array_equal(game.render(duplicate), ale.getScreenRGB())
        assert np.array_equal(
            planner.search(game, duplicate).nodes, planner.search(game, state).nodes
        )
    ale.act(1)
    assert np.array_equal(game.ram(game.step_and_compare(duplicate, 1)[0]), ale.getRAM())


def test_a_python_value_reads_the_ram_in_either_model():
    trees = []
    for game in make_both_models():
        depth_value = tb.ValueFunction(steps=4, value=lambda state, game=game: game.ram(state)[97])
        start, _, _ = game.play(game.reset(0), [0] * 30)
        trees.append(tb.combine(ml.CA(4, simulations=40), depth_value).search(game, start))
    assert np.array_equal(trees[0].nodes, trees[1].nodes)
    assert "DOWN" in trees[0].label(trees[0].best)  # that byte is the submarine's depth


def mark_unsupported(state):
    """Return a copy of `state` whose next step in the JIT emulator is unsupported."""
    memory = state.memory.copy()
    memory.view(CONSOLE)["machine"]["unsupported"] = 1
    return state._replace(memory=memory)


def test_unsupported_steps_fall_back_to_ale():
    (jit_game, ale_game), actions = make_both_models(), sample_repeated_actions(2, 24)
    start, _, _ = jit_game.play(jit_game.reset(0), [5] * 60)
    for call in jit_game.step, jit_game.step_and_compare:
        next_state, reward, _ = call(mark_unsupported(start), 1)
        expected_state, expected_reward, _ = ale_game.step(start, 1)
        assert get_state_fields(next_state) == get_state_fields(expected_state)
        assert reward == expected_reward
    assert (
        jit_game.play(mark_unsupported(start), actions[0])[1:]
        == ale_game.play(start, actions[0])[1:]
    )
    assert np.array_equal(
        *(game.play_many(mark_unsupported(start), actions).ram for game in (jit_game, ale_game))
    )
    planner = ml.VTS(simulations=30, horizon=200)
    assert np.array_equal(
        planner.search(jit_game, mark_unsupported(start)).nodes,
        planner.search(ale_game, start).nodes,
    )

    # The JIT emulator then resumes, and still matches ale-py.
    for action in sample_actions(0, 100):
        next_state, _, _ = jit_game.step_and_compare(next_state, action)
        assert next_state.memory is not None


def test_an_episode_is_played_in_ale(monkeypatch):
    monkeypatch.setattr(atari.fast.FastAtari, "step", None)
    episode, ale = ml.play("seaquest", "Random", max_frames=1500), load_stock_ale("seaquest")
    assert episode.rewards == tuple(step_stock_ale(ale, action)[0] for action in episode.actions)


def test_a_spot_check_detects_a_mismatch_in_lookahead():
    jit_game, ale_game = make_both_models()

    def play_without_fire(state, actions):
        return jit_game.play(state, [action if action < 10 else 0 for action in actions])

    start = ale_game.play(ale_game.reset(0), [5] * 60)[0]
    for play_jit, is_correct in (jit_game.play, True), (play_without_fire, False):
        checker = differential_check.SpotChecker(ale_game, play_jit)
        checker._next_check_time = 0
        try:
            checker.check_if_due(start)
        except atari.Mismatch:
            assert not is_correct
        else:
            assert is_correct and checker._next_check_time > 0


def test_time_slices_resume_without_a_replay_and_give_the_same_episode(monkeypatch):
    game, planner = ml.make("seaquest", noop_max=30), ml.CA(8, simulations=4, horizon=50)
    full_episode = ml.play(game, planner, seed=3, max_frames=100)
    partial_episode = playing.advance_episode(game, planner, full_episode.settings, 3, seconds=0)
    monkeypatch.setattr(playing, "replay_actions", None)
    while not partial_episode.ended:
        partial_episode = playing.advance_episode(
            copy.deepcopy(game), planner, full_episode.settings, 3, partial_episode, seconds=0
        )
    assert partial_episode.actions == full_episode.actions
    assert partial_episode.lookahead_frames == full_episode.lookahead_frames


def test_equal_rows_are_independent_samples_of_sticky_actions():
    rows = np.tile(np.random.default_rng(0).integers(18, size=80), (16, 1))
    for game in make_both_models(repeat_action_probability=0.25):
        start = game.reset(0)
        for states in start, [start] * 16:
            assert len(set(map(bytes, game.play_many(states, rows).ram))) > 8
