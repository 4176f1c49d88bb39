import copy
import importlib
import random

import cloudpickle
import pytest

import mctslab as ml
from mctslab.extras.games.openspiel import MARKOV_GAMES, SeededState

pyspiel = pytest.importorskip("pyspiel")
importlib.import_module("open_spiel.python.games")

SUPPORTED_GAMES = [
    game_type.short_name
    for game_type in pyspiel.registered_games()
    if game_type.default_loadable
    and (game_type.dynamics.name, game_type.information.name)
    == ("SEQUENTIAL", "PERFECT_INFORMATION")
    and game_type.short_name not in ("stones_and_gems", "python_hangman")
]
MULTIPLAYER_GAMES = ["pig(players=3,winscore=5)", "maedn(players=4)", "chinese_checkers(players=3)"]


@pytest.mark.slow
@pytest.mark.parametrize("name", SUPPORTED_GAMES + MULTIPLAYER_GAMES)
def test_every_supported_game_can_be_pickled_and_scores_as_openspiel_does(name):
    spiel_game = pyspiel.load_game(name)
    game = copy.deepcopy(cloudpickle.loads(cloudpickle.dumps(ml.make(spiel_game))))
    with ml.interpreted():
        episode = ml.play(game, ml.UCT(simulations=2, horizon=3), max_frames=25)
    state = game.reset(0)
    for action in episode.actions:
        state, _, _ = game.step(state, action)
    reference, moves = spiel_game.new_initial_state(), []
    for action in (state.state if isinstance(state, SeededState) else state).history():
        assert action in reference.legal_actions()
        moves += [] if reference.is_chance_node() else [action]
        reference.apply_action(action)
    assert tuple(moves) == episode.actions
    assert reference.is_terminal() == (episode.ended == "game over")
    assert episode.score == reference.returns()[0]


def test_hangman_is_refused_although_it_declares_perfect_information():
    with pytest.raises(ValueError, match="hidden information"):
        ml.make(pyspiel.load_game("python_hangman"))


def test_chance_moves_are_independent_and_have_their_declared_probabilities():
    game = ml.make(pyspiel.load_game("2048"))
    tiles = [tile for seed in range(2000) for tile in str(game.reset(seed).state).split()]
    assert tiles.count("4") / 4000 == pytest.approx(0.1, abs=0.015)
    game, pairs = ml.make(pyspiel.load_game("pig")), set()
    for seed in range(400):
        state, _, _ = ml.games.checked(game).play(game.resample(game.reset(0), seed), [0, 0])
        pairs.add(tuple(state.state.history()[1::2]))
    assert len(pairs) == 36


def sample_states(game, episode_count, steps):
    rng = random.Random(0)
    for _ in range(episode_count):
        state = game.reset(0)
        for _ in range(steps):
            if state.is_terminal():
                break
            yield state
            state, _, _ = game.step(state, rng.choice(game.legal_actions(state)))


SMALL_BOARDS = {
    "breakthrough": "(rows=4,columns=3)",
    "clobber": "(rows=3,columns=4)",
    "gomoku": "(size=3,connect=3)",
    "mnk": "(m=3,n=3,k=3)",
    "y": "(board_size=4)",
}


@pytest.mark.parametrize("name", [name + SMALL_BOARDS.get(name, "") for name in MARKOV_GAMES])
def test_states_with_equal_keys_have_equal_successors(name):
    game, by_key, merged_count = ml.make(pyspiel.load_game(name)), {}, 0
    for state in sample_states(game, episode_count=150, steps=9):
        equivalent = by_key.setdefault(game.key(state), state)
        assert equivalent.legal_actions() == state.legal_actions()
        if equivalent.history() != state.history():
            merged_count += 1
            for action in state.legal_actions():
                first, second = state.child(action), equivalent.child(action)
                assert (game.key(first), first.returns()) == (game.key(second), second.returns())
    assert merged_count > 0 or name == "pentago"  # which has too many moves to transpose here


def test_go_states_that_differ_only_by_ko_have_different_keys():
    game, by_text = ml.make(pyspiel.load_game("go(board_size=3)")), {}
    for state in sample_states(game, episode_count=20_000, steps=9):
        equivalent = by_text.setdefault(str(state), state)
        if equivalent.legal_actions() != state.legal_actions():
            assert game.key(equivalent) != game.key(state)
            return
    pytest.fail("no ko position was sampled")


def test_the_seed_determines_the_initial_position_of_chess960():
    game = ml.make(pyspiel.load_game("chess(chess960=true)"))
    starts = [str(game.reset(seed)) for seed in (0, 0, 1, 2)]
    assert starts[0] == starts[1] and len(set(starts)) == 3
    assert ml.play(game, ml.UCT(simulations=4, horizon=4), max_frames=2).steps == 2
