"""Lives and ale-py's options, against a stock ale-py that is given the same options."""

import pickle

import gymnasium
import numpy as np
import pytest
from ale_py import ALEInterface, AtariEnv, roms
from gymnasium.envs.registration import EnvSpec
from hypothesis import given
from hypothesis import strategies as st
from stock import load_stock_ale, sample_actions, step_stock_ale

import mctslab as ml
from mctslab.cli import main
from mctslab.experiments import verify
from mctslab.games.atari import sticky

MODELS = ["console", "ale"]
COMBINED_OPTIONS = {
    "frameskip": 3,
    "repeat_action_probability": 0.25,
    "full_action_space": False,
    "mode": 2,
    "difficulty": 0,
    "noop_max": 30,
}
OPTIONS = [
    ("seaquest", {"frameskip": 15}),
    ("seaquest", {"repeat_action_probability": 0.6, "frameskip": 2}),
    ("seaquest", {"difficulty": 1, "noop_max": 7}),
    ("ms_pacman", COMBINED_OPTIONS),
]


def create_stock_stepper(rom, seed, options):
    """Return a step function and its ale-py, configured as docs/atari.md describes."""
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", options.get("repeat_action_probability", 0))
    ale.setInt("random_seed", seed)
    ale.loadROM(roms.get_rom_path(rom))
    if "difficulty" in options:
        ale.setMode(options.get("mode", ale.getAvailableModes()[0]))
        ale.setDifficulty(options["difficulty"])
        ale.reset_game()
    for _ in range(1 + seed % options["noop_max"] if "noop_max" in options else 0):
        ale.act(0)
    is_full = options.get("full_action_space", True)
    codes = ale.getLegalActionSet() if is_full else ale.getMinimalActionSet()
    return lambda a: sum(ale.act(codes[a]) for _ in range(options.get("frameskip", 5))), ale


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("rom", "options"), OPTIONS)
def test_real_steps_replay_in_stock_ale(rom, options, model):
    game = pickle.loads(pickle.dumps(ml.make(rom, model, **options)))
    state, (step, ale) = game.reset(41), create_stock_stepper(rom, 41, options)
    for action in np.array(sample_actions(0, 200)) % game.n_actions:
        state, reward, done = game.step(state, action)
        assert (reward, done, game.lives(state)) == (step(action), ale.game_over(), ale.lives())
        assert np.array_equal(game.ram(state), ale.getRAM())
    assert game.frames_per_step == options.get("frameskip", 5)


@pytest.mark.slow
@pytest.mark.parametrize(("rom", "options"), OPTIONS)
def test_either_model_gives_the_same_tree(rom, options):
    trees = []
    for model in MODELS:
        game = ml.make(rom, model, **options)
        state = game.reset(3)
        for action in [4, 1, 3] * (110 // game.frames_per_step):
            state, _, _ = game.step(state, action)
        trees.append(ml.CA(4, simulations=20, horizon=400).search(game, state, seed=1))
    assert np.array_equal(trees[0].nodes, trees[1].nodes)
    assert trees[0].nodes["value"].any()


@pytest.fixture(scope="module")
def first_life_loss():
    """Random actions for seaquest, and the step at which stock ale-py first decrements lives."""
    ale, actions = load_stock_ale("seaquest"), sample_actions(0, 400)
    lives = [(step_stock_ale(ale, action), ale.lives())[1] for action in actions]
    return actions, lives.index(3) + 1


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("lives", ["protect", "one", "ignore"])
def test_the_lives_option_selects_what_a_lost_life_terminates(lives, model, first_life_loss):
    game, (actions, loss_step) = ml.make("seaquest", model, lives=lives), first_life_loss
    state, rewards, done = game.play(game.reset(0), actions[: loss_step + 5])
    assert (len(rewards), done) == (
        (loss_step + 5, False) if lives == "ignore" else (loss_step, True)
    )
    assert game.finished(state) == (lives == "one")

    state = game.reset(0)
    for action in actions[: loss_step - 1]:
        state, _, done = game.step(state, action)
    tree = ml.UCT(simulations=18, horizon=20).search(game, state, seed=0)
    assert list(tree.nodes["done"][1:]) == [lives != "ignore"] * 18  # every action loses the life
    state, _, done = game.step(state, 0)
    assert (done, game.lives(state)) == (lives == "one", 3)


def test_lives_are_protected_by_default_and_in_ale():
    game = ml.make("pooyan", "ale")
    state, _, done = game.play(start := game.reset(0), sample_actions(0, 2000))
    assert done and not game.finished(state)
    assert game.lives(state) == game.lives(start) - 1


@pytest.mark.slow
def test_a_default_planner_keeps_its_lives():
    game = ml.make("seaquest")
    episode = ml.play(game, ml.CA(8, simulations=64, horizon=500), seed=0, max_frames=1000)
    ale = load_stock_ale("seaquest")
    assert sum(step_stock_ale(ale, action)[0] for action in episode.actions) == episode.score > 200
    assert ale.lives() == 4


@pytest.mark.slow
def test_a_search_is_independent_of_the_real_sticky_draws():
    game, planner = ml.make("seaquest", repeat_action_probability=0.5), ml.CA(2, simulations=40)
    first_state, second_state = game.reset(0), game.reset(1)
    assert np.array_equal(
        *(planner.search(game, start, seed=5).nodes for start in (first_state, second_state))
    )
    for action in sample_actions(0, 60):
        first_state, second_state = (
            game.step(first_state, action)[0],
            game.step(second_state, action)[0],
        )
    assert first_state.ram != second_state.ram


@given(st.floats(0, 1), st.integers(1, 2**62))
def test_lookahead_delays_have_the_expected_distribution(probability, rng_state):
    delays = []
    for _ in range(2000):
        delay, rng_state = sticky.sample_lookahead_delay(
            rng_state, sticky.compute_threshold(probability), frame_count=2
        )
        delays.append(delay)
    expected = [1 - probability, probability * (1 - probability), probability**2]
    assert np.bincount(delays, minlength=3) / 2000 == pytest.approx(expected, abs=0.05)


def test_every_seed_up_to_noop_max_has_its_own_start():
    game = ml.make("ms_pacman", "ale", noop_max=4)
    assert len({game.reset(seed).ram for seed in range(10, 14)}) == 4


@pytest.mark.slow
def test_screens_follow_the_options_and_the_seed():
    game, actions = ml.make("ms_pacman", **COMBINED_OPTIONS), [2, 3] * 60
    step, ale = create_stock_stepper("ms_pacman", 9, COMBINED_OPTIONS)
    for action, screen in zip(actions, ml.screens(game, actions, seed=9), strict=True):
        step(action)
        assert np.array_equal(screen, ale.getScreenRGB())


@pytest.mark.slow
def test_every_option_is_part_of_the_key():
    changes = [
        {},
        {"lives": "one"},
        {"lives": "ignore"},
        *(dict([o]) for o in COMBINED_OPTIONS.items()),
    ]
    games = [ml.make("ms_pacman", "ale", **change) for change in changes]
    assert len({ml.play(game, "Random", max_frames=5).key for game in games}) == len(games)


@pytest.mark.slow
def test_the_command_line_accepts_options_and_its_episodes_pass_the_audit(tmp_path):
    options = [f"--game-set={name}={value}" for name, value in COMBINED_OPTIONS.items()]
    grid = "--games ms_pacman --planners CA4 --simulations 9 --horizon 30 --max-frames 330"
    assert main(["run", *grid.split(), *options, "--episodes=1", f"--store={tmp_path}"]) == 0
    (episode,) = ml.load_episodes(tmp_path)
    assert episode.settings["game"]["parameters"] == COMBINED_OPTIONS | {"lives": "protect"}
    step, _ = create_stock_stepper("ms_pacman", 0, COMBINED_OPTIONS)
    assert (episode.frames, episode.rewards) == (330, tuple(map(step, episode.actions)))
    assert verify(tmp_path, workers=1).episodes == 1


@pytest.mark.parametrize("name", ["ALE/Pong-v5", "PongNoFrameskip-v4", "PongNoFrameskip-v0"])
def test_a_gymnasium_id_implies_its_registered_options(name):
    game, env = ml.make(name), gymnasium.make(name).unwrapped
    assert list(game.action_names) == env.get_action_meanings()
    assert game.options.repeat_action_probability == env.ale.getFloat("repeat_action_probability")
    env.reset(seed=0)
    assert game.frames_per_step == env.step(0)[4]["episode_frame_number"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Pong-v4", {}, "random number of frames"),
        ("Pong-v99", {}, "unknown game"),
        ("pong", {"frame_skip": 4}, "Did you mean 'frameskip'"),
        ("pong", {"frameskip": 0}, "from 1 to 255"),
        ("pong", {"lives": "all"}, "protect, ignore, one"),
        ("pong", {"mode": 7}, r"one of \[0, 1\]"),
        ("pong", {"difficulty": 9}, "difficulty must be one of"),
        ("pong", {"repeat_action_probability": 25}, "from 0 to 1"),
    ],
)
def test_invalid_options_are_rejected(name, options, message):
    with pytest.raises(ValueError, match=message):
        ml.make(name, **options)


def test_a_game_is_immutable():
    with pytest.raises(AttributeError, match="frameskip=15"):
        ml.make("pong").frames_per_step = 15


@pytest.fixture
def register_spec(monkeypatch):
    """Return a function that registers a custom Gymnasium id for Seaquest, and returns the id."""

    def add_spec(kwargs, entry_point="ale_py.env:AtariEnv", **fields):
        spec = EnvSpec("Custom-v0", entry_point, kwargs={"game": "seaquest"} | kwargs, **fields)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return spec.id

    return add_spec


@pytest.mark.slow
@pytest.mark.parametrize("entry_point", ["ale_py:AtariEnv", AtariEnv])
@pytest.mark.parametrize(
    ("kwargs", "fields"),
    [({"max_num_frames_per_episode": 600}, {}), ({}, {"max_episode_steps": 150})],
)
def test_a_custom_id_implies_its_variant_defaults_and_frame_limit(
    register_spec, entry_point, kwargs, fields
):
    variant = {"difficulty": 1, "repeat_action_probability": 0.0}
    name = register_spec(variant | kwargs, entry_point, **fields)
    game, env = ml.make(name, "ale"), gymnasium.make(name, obs_type="ram")
    episode = ml.play(game, "Random")
    env.reset(seed=0)
    results = [env.step(action) for action in episode.actions]
    assert (game.options.difficulty, game.frames_per_step) == (1, 4)
    assert [result[3] for result in results] == [False] * 149 + [True]
    assert episode.rewards == tuple(result[1] for result in results)


def test_an_id_with_continuous_actions_is_rejected(register_spec):
    with pytest.raises(ValueError, match="Custom-v0 has continuous=True"):
        ml.make(register_spec({"continuous": True}))
