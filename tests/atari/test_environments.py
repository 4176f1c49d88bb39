"""The "mctslab/...-ram-v0" environments, step for step against ale-py's."""

import re
import subprocess
import sys
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from scipy import stats

import mctslab as ml
from mctslab.games.atari import console_games
from mctslab.games.atari.resets import PERSISTENT_RAM, ResettableEmulator
from mctslab.games.atari.roms import get_rom_path

pytestmark = pytest.mark.slow

SEAQUEST = "mctslab/Seaquest-ram-v0"
NOT_STICKY = {"repeat_action_probability": 0.0}


def make_reference(name, **options):
    return gymnasium.make(f"ale_py:ALE/{name}-v5", obs_type="ram", **options)


def assert_equal(actual, expected):
    assert data_equivalence(actual, expected, exact=True), (actual, expected)


def mark_unsupported(console):
    console.machine["unsupported"] = 1


def test_every_game_of_the_emulator_is_registered_with_the_arguments_of_ale_py():
    specs = [spec for spec in gymnasium.registry.values() if spec.id.endswith("-ram-v0")]
    assert sorted(spec.kwargs["game"] for spec in specs) == console_games()
    for spec in specs:
        assert spec.kwargs == gymnasium.spec(f"ALE/{spec.name.removesuffix('-ram')}-v5").kwargs


def test_registration_imports_neither_ale_py_nor_extras():
    script = f"""
import sys, gymnasium, mctslab
gymnasium.spec({SEAQUEST!r})
print([name for name in sys.modules if "ale_py" in name or "mctslab.extras" in name])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Seaquest", {}),
        ("Seaquest", {"difficulty": 1, "frameskip": (2, 5), "max_num_frames_per_episode": 301}),
        ("MsPacman", {"mode": 2, "frameskip": 7, "full_action_space": True}),
        ("BeamRider", {"max_num_frames_per_episode": 402}),  # its start depends on the reset count
        ("Qbert", {"max_num_frames_per_episode": 500}),  # it starts in mid-frame
    ],
)
def test_episodes_equal_those_of_ale_py(name, options):
    env = gymnasium.make(f"mctslab/{name}-ram-v0", **NOT_STICKY, **options)
    reference = make_reference(name, **NOT_STICKY, **options)
    assert env.action_space == reference.action_space
    assert env.observation_space == reference.observation_space
    assert env.unwrapped.get_action_meanings() == reference.unwrapped.get_action_meanings()
    env.action_space.seed(0)
    for _ in range(2):
        assert_equal(env.reset(), reference.reset())
    for seed in 5, None, None:
        assert_equal(env.reset(seed=seed), reference.reset(seed=seed))
        end_count = 0
        while end_count < 2:  # one step after the end too
            action = env.action_space.sample()
            expected = reference.step(action)
            assert_equal(env.step(action), expected)
            end_count += expected[2] or expected[3]
        assert expected[3] == ("max_num_frames_per_episode" in options)


@pytest.mark.parametrize(
    ("name", "options", "step_count"),
    [
        ("Seaquest", {"frameskip": 15}, 300),
        ("BeamRider", {"frameskip": (2, 5), "max_num_frames_per_episode": 101}, 120),
    ],
)
def test_the_vector_environment_equals_a_sync_vector_of_ale_py(name, options, step_count):
    options = NOT_STICKY | options
    envs = gymnasium.make_vec(f"mctslab/{name}-ram-v0", 2, **options)
    reference = gymnasium.make_vec(f"ale_py:ALE/{name}-v5", 2, "sync", obs_type="ram", **options)
    assert envs.action_space == reference.action_space
    assert envs.observation_space == reference.observation_space
    assert_equal(envs.reset(seed=3)[0], reference.reset(seed=3)[0])
    envs.action_space.seed(0)
    end_count = 0
    for step in range(step_count):
        if step == 10:
            rams = [
                e.reset(options={"reset_mask": np.arange(2) == 1})[0] for e in (envs, reference)
            ]
            assert_equal(*rams)
        if step % 50 == 20:
            mark_unsupported(envs._consoles[0])
        actions = envs.action_space.sample()
        expected = reference.step(actions)
        assert_equal(envs.step(actions), expected)
        end_count += (expected[2] | expected[3]).sum()
    assert end_count >= 3


def test_sticky_vector_rows_equal_single_environments_despite_fallbacks():
    envs = gymnasium.make_vec(SEAQUEST, 2, frameskip=12)
    singles = gymnasium.make_vec(SEAQUEST, 2, "sync", frameskip=12)
    envs.reset(seed=1), singles.reset(seed=1), envs.action_space.seed(0)
    end_count = 0
    for step in range(250):
        if step % 3 == 0:
            mark_unsupported(singles.envs[0].unwrapped._console)
        actions = envs.action_space.sample()
        expected = envs.step(actions)
        assert_equal(singles.step(actions), expected)
        end_count += expected[2][0]
    assert end_count


@pytest.mark.parametrize(("name", "mode"), [("MsPacman", 3), ("Qbert", None)])
def test_images_and_fallbacks_equal_ale_py(name, mode):
    options = NOT_STICKY | {"render_mode": "rgb_array", "mode": mode}
    env = gymnasium.make(f"mctslab/{name}-ram-v0", **options)
    reference = make_reference(name, **options)
    for _ in range(2):
        env.reset(), reference.reset()
        for step in range(60):
            if step % 20 == 0:
                assert_equal(env.render(), reference.render())
            if step % 25 == 0:
                mark_unsupported(env.unwrapped._console)
            assert_equal(env.step(step % 6), reference.step(step % 6))


def test_sticky_actions_have_the_distribution_of_ale_py():
    """Count the RAM contents after one step in each of two directions, where delays show."""

    def sample_outcomes(env, restart):
        outcomes = []
        for _ in range(400):
            restart()
            outcomes.append([env.step(action)[0] for action in (3, 4)][-1].tobytes())
        return outcomes

    options = {"repeat_action_probability": 0.5}
    env, reference = gymnasium.make(SEAQUEST, **options), make_reference("Seaquest", **options)
    seeds = iter(range(400))

    def start(env, seed):
        env.reset(seed=seed)
        for _ in range(40):  # until the submarine responds
            env.step(0)

    def restore_reference():
        for _ in range(8):  # a snapshot lacks the previous action
            reference.step(0)
        reference.unwrapped.restore_state(snapshot)

    start(reference, 0)
    snapshot = reference.unwrapped.clone_state()
    actual = sample_outcomes(env, lambda: start(env, next(seeds)))
    expected = sample_outcomes(reference, restore_reference)
    table = [[sample.count(ram) for ram in {*actual, *expected}] for sample in (actual, expected)]
    assert len(table[0]) > 3
    assert stats.chi2_contingency(table).pvalue > 0.01


@pytest.mark.parametrize("rom", console_games())
def test_a_reset_after_play_depends_only_on_the_reset_count_and_the_declared_ram(rom):
    emulator, rng = ResettableEmulator(get_rom_path(rom), None, None), np.random.default_rng(0)
    ale = emulator.ale
    for action in rng.integers(18, size=20).repeat(8):
        ale.act(action)
    ram = ale.getRAM()
    ale.reset_game()
    expected = emulator.create_memory()
    for fraction in 0.3, 1:
        is_changed = rng.random(128) < fraction
        is_changed[PERSISTENT_RAM.get(rom, [])] = False
        changed_ram = np.where(is_changed, rng.integers(256, size=128, dtype=np.uint8), ram)
        emulator.reset_game(emulator.loaded.snapshot, changed_ram.tobytes())
        assert_equal(emulator.create_memory(), expected)


def test_a_cached_start_is_shared_only_if_the_declared_ram_is_equal():
    emulator = ResettableEmulator(get_rom_path("time_pilot"), None, None)
    rams = np.zeros((3, 128), np.uint8)
    rams[1, 5], rams[2, 0] = 9, 9
    first, second, third = (emulator.get_next_start(emulator.loaded, ram) for ram in rams)
    assert first is second
    assert (first.memory[:128] != third.memory[:128]).any()


def test_the_frames_of_a_menu_count_as_in_ale_py(monkeypatch):
    monkeypatch.setattr("mctslab.extras.games.gym.atari.load_program", Mock())  # nothing is stepped
    options = NOT_STICKY | {"mode": 15}
    env = gymnasium.make("mctslab/DoubleDunk-ram-v0", **options)
    envs = gymnasium.make_vec("mctslab/DoubleDunk-ram-v0", **options)
    reference = make_reference("DoubleDunk", **options)
    for seed in None, None, 1:
        expected = reference.reset(seed=seed)
        assert_equal(env.reset(seed=seed), expected)
        assert envs.reset(seed=seed)[1]["frame_number"] == expected[1]["frame_number"]


@pytest.mark.filterwarnings("error")
def test_the_environment_checker_passes():
    check_env(gymnasium.make(SEAQUEST).unwrapped)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("obs_type", "rgb"),
        ("continuous", True),
        ("sound_obs", True),
        ("frameskip", 0),
        ("frameskip", (4, 2)),
        ("mode", 7),
        ("max_num_frames_per_episode", -1),
        ("num_envs", 0),
        ("game", "pitfall"),
    ],
)
def test_an_invalid_option_is_named(name, value):
    with pytest.raises(ValueError, match=f"(?s){name}.*{re.escape(str(value))}"):
        gymnasium.make_vec(SEAQUEST, **{name: value})


def test_invalid_calls_are_rejected():
    env, envs = gymnasium.make(SEAQUEST).unwrapped, gymnasium.make_vec(SEAQUEST, 2)
    for call in lambda: env.step(0), lambda: envs.step([0, 0]):
        with pytest.raises(gymnasium.error.ResetNeeded):
            call()
    env.reset(), envs.reset()
    for call, message in [
        (lambda: env.step(18), "action=18"),
        (lambda: env.step(-1), "action=-1"),
        (lambda: envs.step([0, -1]), "action=-1"),
        (lambda: envs.step([0.0, 1.0]), "dtype=float64"),
        (lambda: envs.step([0]), r"shape=\(1,\)"),
        (lambda: envs.reset(seed=[1]), r"seed=\[1\]"),
        (lambda: envs.reset(options={"reset_mask": [1, 0]}), "reset_mask"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(ValueError, match="max_num_frames_per_episode=2 must exceed"):
        gymnasium.make("mctslab/MsPacman-ram-v0", mode=2, max_num_frames_per_episode=2)


def test_make_plays_an_id_as_the_atari_game_and_names_the_call_for_an_environment():
    game, expected = ml.make(SEAQUEST, difficulty=1), ml.make("ALE/Seaquest-v5", difficulty=1)
    assert (repr(game), game.max_frames) == (repr(expected), 108_000)
    with pytest.raises(ValueError, match=r"use ml\.make") as error:
        ml.make(gymnasium.make(SEAQUEST, difficulty=1))
    assert repr(eval(str(error.value).partition("use ")[2])) == repr(expected)


@pytest.mark.parametrize("model", ["console", "ale"])
def test_a_repeated_game_reset_loads_no_rom_and_gives_the_same_episode(model, monkeypatch):
    game = ml.make("seaquest", model, noop_max=30, repeat_action_probability=0.25)

    def play(game, state):
        for action in range(60):
            state, _, _ = game.step(state, action % 18)
        return state[3:]

    play(game, game.reset(4)), game.reset(5)
    with monkeypatch.context() as patch:
        patch.setattr("mctslab.games.atari.emulator.ALEInterface", None)
        start = game.reset(34)
    fresh_game = ml.make("seaquest", "ale", noop_max=30, repeat_action_probability=0.25)
    fresh_start = fresh_game.reset(34)
    assert start[3:] == fresh_start[3:]
    assert play(game, start) == play(fresh_game, fresh_start)
