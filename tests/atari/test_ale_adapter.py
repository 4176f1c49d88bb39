import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ale_py import Action
from stock import load_stock_ale, sample_actions, step_stock_ale

import mctslab as ml
from mctslab.games import atari
from mctslab.games.atari.emulator import Emulator
from mctslab.games.atari.roms import get_rom_path
from mctslab.games.atari.scores import get_score_limits, unwrap_reward
from mctslab.games.atari.state import Checkpoint, State


def serialize_state(state):
    assert state.checkpoint.history is state.history
    return state.checkpoint.snapshot.serialize()


def create_state(snapshot):
    """Return a state at `snapshot`, with a placeholder history."""
    history = (None, b"\0")
    return State(history, Checkpoint(history, snapshot), None, b"", 0, False, 0, 0, 0)


@pytest.mark.parametrize("name", ["ms_pacman", "ms-pacman", "MsPacman"])
def test_alternative_spellings_resolve_to_one_rom(name):
    assert atari.resolve_name(name) == ("ms_pacman", {})


def test_every_rom_id_resolves_to_itself():
    assert [atari.resolve_name(rom)[0] for rom in atari.list_rom_ids()] == atari.list_rom_ids()
    assert atari.resolve_name("ms_pacwoman") is None


@pytest.mark.parametrize(
    ("rom", "model", "message"),
    [
        ("ms_pacwoman", None, "ms_pacwoman"),
        ("combat", None, "cannot play"),
        ("pong", "fast", "'fast'"),
        ("adventure", "console", 'model="ale"'),
    ],
)
def test_make_names_the_invalid_argument(rom, model, message):
    with pytest.raises(ValueError, match=message):
        atari.make(rom, model)


def test_the_default_model_is_the_jit_emulator_if_supported_and_survives_pickling():
    games = atari.make("pong"), atari.make("pong", "ale"), atari.make("adventure")
    for game, model in zip(games, ["console", "ale", "ale"], strict=True):
        game.reset(0)
        restored = pickle.loads(pickle.dumps(game))
        assert (restored.name, restored.rom_hash) == (game.name, game.rom_hash)
        assert restored.model == model
        assert model in repr(restored)


@pytest.mark.parametrize("action", [-1, 18, 40, 1.5])
def test_an_invalid_action_raises_and_does_not_exit(action):
    game = atari.make("pong", "ale")
    with pytest.raises((ValueError, TypeError)):
        game.step(game.reset(0), action)


def test_actions_are_ale_codes_and_replay_in_stock_ale():
    game, ale = atari.make("space_invaders", "ale"), load_stock_ale("space_invaders")
    assert game.action_names[Action.LEFT.value] == "LEFT"
    state, score = game.reset(0), 0
    for action in sample_actions(0, 200):
        game.play(state, [3, 1])  # lookahead has no side effect
        state, reward, done = game.step(state, action)
        assert (reward, done) == step_stock_ale(ale, action)
        score += reward
    assert score > 0
    assert serialize_state(state) == ale.cloneState().serialize()


def test_replays_from_one_state_are_deterministic():
    game, actions = atari.make("seaquest", "ale"), sample_actions(1, 20)
    state, _, _ = game.play(game.reset(0), sample_actions(2, 40))
    stepped = state
    for action in actions:
        stepped, _, _ = game.step(stepped, action)
    snapshots = {serialize_state(game.play(state, actions)[0]) for _ in range(10)}
    assert snapshots == {serialize_state(stepped)}


def test_reset_is_a_fresh_load_whatever_the_seed_or_earlier_play():
    game = atari.make("ice_hockey", "ale")
    state = game.reset(0)
    for action in sample_actions(3, 100):
        state, _, _ = game.step(state, action)
    expected = load_stock_ale("ice_hockey").cloneState().serialize()
    assert serialize_state(game.reset(2**70)) == expected


def test_screens_match_a_stock_replay():
    game, ale = atari.make("freeway", "ale"), load_stock_ale("freeway")
    actions = sample_actions(4, 10)
    game.play(game.reset(0), actions)
    for action, screen in zip(actions, list(game.screens(actions)), strict=True):
        step_stock_ale(ale, action)
        assert np.array_equal(screen, ale.getScreenRGB())


def test_play_stops_at_game_over():
    game = atari.make("pong", "ale")
    state, rewards, done = game.play(game.reset(0), [0] * 5000)
    assert done and game.finished(state) and len(rewards) < 5000
    assert sum(rewards) == -21  # real losses are kept, and pong has no lives to lose
    assert game.step(state, 1)[1:] == (0, True)
    with pytest.raises(ValueError, match=r"finished|over|ended"):
        ml.UCT(simulations=2).search(game, state, seed=0)


def test_ale_has_no_frame_limit():
    game = atari.make("pong", "ale")
    data = bytearray(serialize_state(game.reset(0)))
    data[8:16] = (10**6).to_bytes(4, "little") * 2  # the two frame counters
    late_snapshot = type(game.reset(0).checkpoint.snapshot)(bytes(data))
    state, _, done = game.step(create_state(late_snapshot), 0)
    assert not done and state.checkpoint.snapshot.getEpisodeFrameNumber() == 10**6 + 5


def test_score_wrap_around_is_not_a_loss():
    ale = load_stock_ale("ms_pacman")
    for address, value in (0xF8, 0x90), (0xF9, 0x99), (0xFA, 0x99):
        ale.setRAM(address - 0x80, value)
    step_stock_ale(ale, 0)
    _, rewards, _ = atari.make("ms_pacman", "ale").play(create_state(ale.cloneState()), [4] * 80)
    assert min(step_stock_ale(ale, 4)[0] for _ in range(80)) == -999_990
    assert set(rewards) == {0, 10}


@pytest.mark.parametrize(
    ("rom", "addresses", "points"),
    [
        ("flag_capture", [0xEA], 2),
        ("frogger", [0xCE, 0xCC], 2),
        ("keystone_kapers", [0x9C, 0x9B], 2),
        ("king_kong", [0x83, 0x82], 2),
        ("tutankham", [0x9C, 0x9A], 2),
        ("carnival", [0xAE, 0xAD], 20),
        ("solaris", [0xDC, 0xDD, 0xDE], 20),
        ("atlantis", [0xA2, 0xA3, 0xA1], 200),
    ],
)
def test_counters_of_other_lengths_wrap_too(rom, addresses, points):
    """From 99...9 to 00...1 is an increase of two units."""
    emulator = Emulator(get_rom_path(rom))
    emulator.step(bytes(50))
    for low_byte, high_byte in (0x99, 0x99), (0x01, 0):
        for address in addresses:
            emulator.ale.setRAM(address - 0x80, low_byte if address == addresses[0] else high_byte)
        reward = emulator.step(bytes(1))
    assert reward == points


@pytest.mark.parametrize(
    ("rom", "loss"), [("pong", -1), ("skiing", -9_500), ("journey_escape", -9_900), ("casino", -99)]
)
def test_real_losses_are_not_unwrapped(rom, loss):
    assert unwrap_reward(loss, get_score_limits(rom)) == loss


# The first two start in mid-frame, the next two compute for many frames, and ale-py's snapshot of
# the last is incomplete.
@pytest.mark.slow
@pytest.mark.parametrize(
    "rom", ["tetris", "qbert", "tic_tac_toe_3d", "video_checkers", "miniature_golf"]
)
def test_play_from_a_checkpoint_matches_uninterrupted_play(rom):
    game, ale = atari.make(rom, "ale", lives="ignore"), load_stock_ale(rom)
    actions = sample_actions(5, 24)
    states, expected = [game.reset(0)], []
    for action in actions:
        states.append(game.step(states[-1], action)[0])
        step_stock_ale(ale, action)
        expected.append((ale.getRAM().tobytes(), ale.cloneState().serialize()))
    for start in 0, 0, 12, 1, 20, 6, 6:
        end, _, _ = game.play(states[start], actions[start : start + 2])
        snapshot = game._lookahead_emulator.ale.cloneState()
        assert (end.ram, snapshot.serialize()) == expected[start + 1]


def test_threads_can_share_a_game():
    game = atari.make("seaquest", "ale")
    start = game.reset(0)

    def play_randomly(seed):
        state = start
        for action in sample_actions(seed, 30):
            state, _, _ = game.play(state, [action])
        return serialize_state(state)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            concurrent_results = list(pool.map(play_randomly, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert concurrent_results == [play_randomly(seed) for seed in range(4)]


@pytest.mark.slow
def test_a_new_process_is_silent_and_reaches_the_same_state():
    script = """
from mctslab.games import atari
game = atari.make("ice_hockey", "ale")
print(game.play(game.reset(0), [1, 7, 12] * 10)[0].checkpoint.snapshot.serialize().hex())
"""
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    game = atari.make("ice_hockey", "ale")
    state, _, _ = game.play(game.reset(0), [1, 7, 12] * 10)
    assert process.stdout.strip() == serialize_state(state).hex()
    assert process.stderr == ""
