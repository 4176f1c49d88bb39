"""The true number of lives, in the ROMs where ale-py miscounts them."""

import itertools

import pytest
from stock import sample_actions

import mctslab as ml
from mctslab.games.atari.console.games import GAMES
from mctslab.games.atari.console.rules import Ram
from mctslab.games.atari.emulator import Emulator
from mctslab.games.atari.roms import get_rom_path


def play_until_done(game, actions):
    states = [game.reset(0)]
    for action in itertools.takewhile(lambda _: not states[-1].done, actions):
        states.append(game.step(states[-1], action)[0])
    return states


@pytest.mark.slow
@pytest.mark.parametrize("model", ["console", "ale"])
def test_qbert_loses_the_lives_that_ale_py_counts_on_x86(model):
    lives = [
        state.lives for state in play_until_done(ml.make("qbert", model), sample_actions(0, 400))
    ]
    losses = {step: lives[step] for step in range(1, len(lives)) if lives[step] != lives[step - 1]}
    assert (lives[0], losses) == (4, {48: 3, 109: 2, 188: 1, 297: 0})


@pytest.mark.slow
@pytest.mark.parametrize("model", ["console", "ale"])
def test_qbert_ends_when_the_last_life_is_lost_in_the_frame_of_a_restart(model):
    game = ml.make("qbert", model, frameskip=1)
    *_, before, end = play_until_done(game, sample_actions(2, 2000))
    assert [(state.ram[8], state.lives, state.done) for state in (before, end)] == [
        (255, 1, False),
        (2, 0, True),
    ]
    assert game.play(before, [0, 0])[1:] == ([0], True)


@pytest.mark.parametrize(
    ("rom", "address", "value", "expected"),
    [
        ("star_gunner", 0x87, 16, 16),
        ("pooyan", 0x96, 8, 9),
        ("amidar", 0xD6, 0x2E, 2),
        ("qbert", 0x88, 3, 5),
    ],
)
def test_both_models_count_lives_beyond_ale_pys_range(rom, address, value, expected):
    emulator = Emulator(get_rom_path(rom))
    emulator.step(bytes(270))
    before, lives = emulator.ale.getRAM().tolist(), emulator.get_lives()
    emulator.ale.setRAM(address - 0x80, value)
    emulator.step(bytes(1))
    _, _, jit_lives = GAMES[rom].evaluate_frame(Ram(emulator.ale.getRAM().tolist(), before, lives))
    assert emulator.ale.lives() != emulator.get_lives() == jit_lives == expected


def test_lives_missing_from_a_snapshot_are_correct_after_a_restore():
    game = ml.make("atlantis2")
    states = play_until_done(game, sample_actions(0, 400))[::40]
    assert len({state.lives for state in states}) > 2
    assert [game.play(state, [])[0].lives for state in states] == [state.lives for state in states]
