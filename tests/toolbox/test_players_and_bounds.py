import functools
import operator
import random

import numpy as np
import pytest
from tiny_games import compute_action_values, make_bandit, make_random_game

import mctslab as ml
from mctslab import toolbox as tb

DEPTH, DISCOUNT = 3, 0.9


@functools.cache
def sample_node(game_seed, path):
    """Return the player and legal moves after `path`, and each player's last reward."""
    rng = random.Random(f"{game_seed} {path}")
    return rng.randrange(3), rng.sample(range(3), 2), np.array(rng.choices(range(10), k=3))


class RandomThreePlayerGame:
    """Three players, with a random turn order, legal moves and rewards.

    A state is the (action, outcome) pairs so far, and a seed.
    """

    n_actions = 3

    def __init__(self, game_seed, outcome_count=1):
        self.game_seed, self.outcome_count = game_seed, outcome_count
        if outcome_count > 1:
            self.resample = lambda state, seed: (state[0], seed)

    def reset(self, seed):
        return (), seed

    def key(self, state):
        return state[0]

    def player(self, state):
        return sample_node(self.game_seed, state[0])[0]

    def legal_actions(self, state):
        return sample_node(self.game_seed, state[0])[1]

    def get_rewards(self, path):
        return sample_node(self.game_seed, path)[2]

    def player_scores(self, state):
        steps = (self.get_rewards(state[0][: end + 1]) for end in range(len(state[0])))
        return sum(steps, np.zeros(3))

    def step(self, state, action):
        path = (*state[0], (action, state[1] % self.outcome_count))
        return (path, state[1] // 2), float(self.get_rewards(path)[0]), len(path) == DEPTH


def compute_returns(game, path=(), paranoid_player=None):
    """Return each player's return by action: max-n, or paranoid for `paranoid_player`."""
    values = {}
    for action in game.legal_actions((path, 0)):
        values[action] = np.zeros(3)
        for outcome in range(game.outcome_count):
            next_path, future = (*path, (action, outcome)), 0
            if len(next_path) < DEPTH:
                player = game.player((next_path, 0))
                options = compute_returns(game, next_path, paranoid_player).values()
                if paranoid_player in (None, player):
                    future = max(options, key=operator.itemgetter(player))
                else:
                    future = min(options, key=operator.itemgetter(paranoid_player))
            values[action] += (game.get_rewards(next_path) + DISCOUNT * future) / game.outcome_count
    return values


def test_max_n_values_each_edge_for_the_player_who_chooses_it():
    """With one legal move there is nothing to explore, so every mean is exact."""
    game = RandomThreePlayerGame(5)
    game.legal_actions = lambda state: [0]
    tree = ml.UCT(simulations=9, discount=DISCOUNT).search(game, game.reset(0))
    players = []
    for depth, node in enumerate(tree.best_line()):
        path = ((0, 0),) * depth
        players.append(game.player((path, 0)))
        assert tree.nodes[node].value == pytest.approx(compute_returns(game, path)[0][players[-1]])
    assert len(set(players)) > 1


@pytest.mark.slow
@pytest.mark.parametrize("outcome_count", [1, 2])
def test_each_backup_agrees_with_its_exhaustive_search(outcome_count):
    regrets, disagreement_count = np.zeros((2, 2)), 0
    for game_seed in range(12):
        game = RandomThreePlayerGame(game_seed, outcome_count=outcome_count)
        root_player = game.player(game.reset(0))
        references = [compute_returns(game), compute_returns(game, paranoid_player=root_player)]
        references = [
            {action: row[root_player] for action, row in table.items()} for table in references
        ]
        best = [max(values, key=values.get) for values in references]
        disagreement_count += best[0] != best[1]
        for row, backup in enumerate(["max-n", "paranoid"]):
            planner = ml.UCT(simulations=1500, discount=DISCOUNT, backup=backup)
            action = planner.search(game, game.reset(0)).best_action
            regrets[row] += [max(values.values()) - values[action] for values in references]
    assert disagreement_count
    assert regrets[0, 0] < regrets[1, 0]
    assert regrets[1, 1] < regrets[0, 1]
    assert regrets.diagonal().max() / 12 < 0.05  # of returns of about 14


@pytest.mark.slow
def test_score_bounds_hold_at_any_budget_and_converge_to_the_minimax_value():
    for game_seed in range(30):
        game = RandomThreePlayerGame(game_seed)
        root_player = game.player(game.reset(0))
        values = {
            action: row[root_player]
            for action, row in compute_returns(game, paranoid_player=root_player).items()
        }
        for simulations in 1, 4, 8, 10_000:
            base = ml.UCT(simulations=simulations, discount=DISCOUNT, backup="paranoid")
            with ml.interpreted():
                tree = tb.combine(base, tb.ScoreBounds(0, 27)).search(game, game.reset(0))
            lower, upper = tree.notes["bounds"]
            assert lower - 1e-9 <= max(values.values()) <= upper + 1e-9
        assert lower == upper == pytest.approx(values[tree.best_action])
        assert tree.simulations < 100


@pytest.mark.slow
@pytest.mark.parametrize("base", [ml.UCT, ml.VTS])
def test_score_bounds_agree_with_value_iteration_for_one_player(base):
    planner = tb.combine(base(simulations=5000, horizon=4, discount=0.9), tb.ScoreBounds(-12, 28))
    for seed in range(20):
        with ml.interpreted():
            tree = planner.search(make_random_game(seed), 0, seed)
        values, (lower, upper) = (
            compute_action_values(make_random_game(seed), 4, 0.9),
            tree.notes["bounds"],
        )
        assert lower == upper <= values[tree.best_action] + 1e-9  # macros omit some paths
        assert base is ml.VTS or lower == pytest.approx(max(values))


@pytest.mark.slow
def test_score_bounds_agree_with_the_solver_for_either_player():
    game, rng, results = ml.make("tic_tac_toe"), random.Random(0), set()
    base = ml.UCT(simulations=100_000, discount=1)
    solver, bounded = tb.combine(base, tb.Solver()), tb.combine(base, tb.ScoreBounds(-1, 1))
    for _ in range(40):
        state, done = game.step(game.reset(0), rng.randrange(9))[0], False
        while not done:
            result, tree = solver.search(game, state).notes["result"], bounded.search(game, state)
            assert tree.notes["bounds"] == (result, result)
            next_state, _, is_terminal = game.step(state, tree.best_action)
            assert is_terminal or solver.search(game, next_state).notes["result"] == -result
            results.add((game.player(state), result))
            state, _, done = game.step(state, rng.choice(game.legal_actions(state)))
    assert len(results) == 6


class TakePointsGame:
    """Each of three players in turn takes 0, 1 or 2 points."""

    n_actions = 3

    def reset(self, seed):
        return ()

    def player(self, state):
        return len(state)

    def player_scores(self, state):
        return (*state, 0, 0, 0)[:3]

    def step(self, state, action):
        return (*state, action), 0 if state else action, len(state) == 2


@pytest.mark.slow
@pytest.mark.parametrize("vouch", [None, "v1"])
def test_a_match_plays_the_planner_as_each_player(tmp_path, vouch):
    planner = ml.UCT(simulations=60)
    rows = tb.match(TakePointsGame(), planner, ml.Random(), 3, tmp_path, workers=1, vouch=vouch)
    assert rows["player"].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    for row in rows.itertuples():
        actions = ml.play(
            TakePointsGame(), tb.Duel(planner, ml.Random(), row.player), row.seed
        ).actions
        assert actions[row.player] == 2
        assert row.score == 1 / actions.count(2)
    assert rows["score"].nunique() > 1


def set_members(game, **members):
    vars(game).update(members)
    return game


@pytest.mark.parametrize(
    ("game", "planner", "reason"),
    [
        (TakePointsGame(), tb.combine(ml.UCT(), tb.RAVE()), 'needs backup="paranoid"'),
        (TakePointsGame(), tb.combine(ml.UCT(), tb.ValueFunction(len)), "has player_scores"),
        (TakePointsGame(), tb.Duel(ml.UCT(), ml.UCT(), 3), "seat"),
        (set_members(TakePointsGame(), player_scores=None), ml.UCT(), "no player_scores"),
        (set_members(TakePointsGame(), player=None), ml.UCT(), "needs player"),
        (
            set_members(TakePointsGame(), player_scores=lambda state: [0, 0, 0]),
            ml.UCT(),
            "that difference",
        ),
        (
            set_members(TakePointsGame(), player_scores=lambda state: [0, np.nan, 0]),
            ml.UCT(),
            "finite numbers",
        ),
        (
            RandomThreePlayerGame(0, outcome_count=2),
            tb.combine(ml.UCT(), tb.Solver()),
            "has chance",
        ),
        (
            RandomThreePlayerGame(0, outcome_count=2),
            tb.combine(ml.UCT(), tb.ScoreBounds(0, 99)),
            "has chance",
        ),
        (make_bandit(1, 5), tb.combine(ml.UCT(), tb.ScoreBounds(0, 2)), "outside ScoreBounds"),
    ],
)
def test_unsupported_games_are_refused_with_the_reason(game, planner, reason):
    with ml.interpreted(), pytest.raises((TypeError, ValueError), match=reason):
        ml.play(game, planner)
