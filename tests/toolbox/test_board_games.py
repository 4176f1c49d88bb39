import functools
import random

import numpy as np
import pytest

import mctslab as ml
from mctslab import toolbox as tb

BOARDS = ["tic_tac_toe", "connect_four"]


def play_actions(game, *actions):
    state = game.reset(0)
    for action in actions:
        state, _, _ = game.step(state, action)
    return state


@pytest.mark.slow
@pytest.mark.parametrize("name", BOARDS)
def test_random_play_agrees_with_openspiel(name):
    pyspiel = pytest.importorskip("pyspiel")
    game, rng, results = ml.make(name), random.Random(0), set()
    for _ in range(1500):
        state, done = game.reset(0), False
        reference = pyspiel.load_game(name).new_initial_state()
        while not done:
            assert game.legal_actions(state) == reference.legal_actions()
            assert game.player(state) == reference.current_player()
            action = rng.choice(reference.legal_actions())
            reference.apply_action(action)
            state, reward, done = game.step(state, action)
            assert (reward, done) == (reference.returns()[0], reference.is_terminal())
        results.add(reward)
    assert results == {-1, 0, 1}


@pytest.mark.slow
def test_the_solver_agrees_with_minimax_on_every_position():
    game, positions = ml.make("tic_tac_toe"), {}
    lines = [{0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {0, 3, 6}, {1, 4, 7}, {2, 5, 8}, {0, 4, 8}, {2, 4, 6}]

    @functools.cache
    def compute_minimax(stones, opponent_stones):
        """Return the result for the player to move."""
        if any(line <= opponent_stones for line in lines):
            return -1
        empty = set(range(9)) - stones - opponent_stones
        moves = {move: -compute_minimax(opponent_stones, stones | {move}) for move in empty}
        if moves:
            positions[stones, opponent_stones] = moves
        return max(moves.values(), default=0)

    compute_minimax(frozenset(), frozenset())
    assert len(positions) == 4520
    planner = tb.combine(ml.UCT(simulations=100_000), tb.Solver())
    for (stones, opponent_stones), moves in positions.items():
        state = game.reset(0)
        state.player = len(opponent_stones) - len(stones)
        state.stones[state.player], state.stones[1 - state.player] = (
            sum(1 << cell for cell in cells) for cells in (stones, opponent_stones)
        )
        tree = planner.search(game, state)
        assert tree.notes["result"] == moves[tree.best_action] == max(moves.values())


@pytest.mark.parametrize(
    ("moves", "expected"), [((0, 3, 1, 4), 2), ((0, 4, 1), 2), ((0, 3, 1, 4, 8), 5)]
)
def test_uct_wins_immediately_or_blocks_for_either_player(moves, expected):
    game = ml.make("tic_tac_toe")
    tree = ml.UCT(simulations=500).search(game, play_actions(game, *moves))
    assert tree.best_action == expected
    assert {actions[0] for actions in tree.children()["actions"]} == set(range(9)) - set(moves)


class PythonGameWrapper:
    def __init__(self, game):
        self.n_actions, self.reset, self.step = game.n_actions, game.reset, game.step
        self.legal_actions, self.player = game.legal_actions, game.player


@pytest.mark.parametrize("name", BOARDS)
def test_compiled_python_and_openspiel_games_give_the_same_tree(name):
    pyspiel = pytest.importorskip("pyspiel")
    games = ml.make(name), PythonGameWrapper(ml.make(name)), ml.make(pyspiel.load_game(name))
    first, *others = (ml.UCT().search(game, play_actions(game, 3, 4, 2), seed=1) for game in games)
    assert all(np.array_equal(first.nodes, other.nodes) for other in others)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("kuhn_poker", "hidden information"),
        ("stones_and_gems", "its own generator"),
        ("matrix_rps", "at the same time"),
    ],
)
def test_an_unsupported_openspiel_game_is_refused(name, reason):
    with pytest.raises(ValueError, match=reason):
        ml.make(pytest.importorskip("pyspiel").load_game(name))


def test_an_illegal_move_is_refused():
    game = ml.make("connect_four")
    with pytest.raises(ValueError, match="3 is not a legal move"):
        play_actions(game, *[3] * 7)


@pytest.mark.slow
def test_a_match_reports_the_planners_score_and_passes_the_audit(tmp_path):
    planner = tb.combine(ml.UCT(simulations=1000), tb.TreeReuse())
    scores = tb.match("connect_four", planner, ml.Random(), 3, tmp_path, workers=1)
    assert scores["score"].tolist() == [1] * 6
    assert scores["moves_first"].tolist() == [True] * 3 + [False] * 3
    audit = ml.experiments.verify(tmp_path, workers=1)
    assert (audit.episodes, audit.failed, audit.unchecked) == (6, {}, {})
