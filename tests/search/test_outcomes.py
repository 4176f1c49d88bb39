import copy
import random

import numpy as np
import pytest

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.lab.outline import Outline
from mctslab.search.expansion import ConstantLength


class StochasticTable:
    """`moves[index][action]` lists equally likely (index, reward, done). A state has a seed too."""

    def __init__(self, moves):
        self.moves, self.n_actions = moves, len(moves[0])

    def reset(self, seed):
        return 0, seed

    def resample(self, state, seed):
        return state[0], seed

    def key(self, state):
        return state[0]

    def step(self, state, action):
        seed = (state[1] * 6364136223846793005 + 1442695040888963407) % 2**64
        results = self.moves[state[0]][action]
        index, reward, done = results[(seed >> 33) % len(results)]
        return (index, seed), reward, done


def make_stochastic_table(seed):
    rng = random.Random(seed)

    def sample_result():
        return rng.randrange(4), float(rng.randrange(-3, 8)), rng.random() < 0.15

    return StochasticTable(
        [[[sample_result(), sample_result()] for _ in range(2)] for _ in range(4)]
    )


def compute_expected_values(game, horizon, discount):
    values = [0.0] * len(game.moves)

    def compute_return(index, reward, done):
        return reward + (0 if done else discount * values[index])

    for _ in range(horizon):
        q_values = [
            [np.mean([compute_return(*result) for result in results]) for results in row]
            for row in game.moves
        ]
        values = [max(row) for row in q_values]
    return q_values[0]


def make_random_bit_game(steps=1):
    """Take 0.6, or observe a random bit after `steps` steps and repeat it for 1."""
    moves = [[[(index + 1, 0.0, False)]] * 2 for index in range(steps)]
    moves[-1] = [[(steps, 0.0, False), (steps + 1, 0.0, False)]] * 2
    moves[0][0] = [(0, 0.6, True)]
    return StochasticTable(
        moves + [[[(0, float(action == bit), True)] for action in (0, 1)] for bit in (0, 1)]
    )


@pytest.mark.slow
@pytest.mark.parametrize("tools", [(), (tb.Transpositions(),)])
def test_the_move_agrees_with_value_iteration_as_the_budget_grows(tools):
    regrets = dict.fromkeys((4, 200, 10_000), 0.0)
    for seed in range(15):
        game = make_stochastic_table(seed)
        expected = compute_expected_values(game, 3, 0.9)
        for budget in regrets:
            planner = tb.combine(ml.UCT(simulations=budget, horizon=3, discount=0.9), *tools)
            regrets[budget] += (
                max(expected) - expected[planner.search(game, (0, 0), seed).best_action]
            )
    assert regrets[10_000] <= regrets[200] < regrets[4]
    assert regrets[10_000] / 15 < 0.01  # of returns of about 5


class PythonExpansion:
    def expand(self, tree, node, rng):
        return ConstantLength(1).expand(tree, node, rng)


class CustomPlanner(ml.Planner):
    def expansion(self, tree, history):
        return PythonExpansion()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("planner", "steps"),
    [
        (ml.UCT(simulations=500), 1),
        (ml.CA(3, simulations=500), 3),
        (ml.VTS(simulations=1500, p=1), 2),
        (ml.CTWUCT1(length=2, simulations=500), 2),
        (ml.CTWUCT2(length=2, simulations=1000), 2),
        (tb.combine(ml.UCT(simulations=500), tb.RAVE(), tb.UCB1Tuned(), tb.MAST()), 1),
        (tb.combine(ml.UCT(simulations=500), tb.RootParallel()), 1),
    ],
)
def test_a_later_move_can_depend_on_an_outcome(planner, steps):
    with ml.interpreted():
        assert ml.play(make_random_bit_game(steps), planner).score == 1


@pytest.mark.slow
def test_an_expansion_that_is_not_a_piece_gives_the_same_tree():
    planners = CustomPlanner(), ml.UCT()
    custom, compiled = (planner.search(make_stochastic_table(1), (0, 0)) for planner in planners)
    assert custom.outcomes
    assert np.array_equal(custom.nodes, compiled.nodes)


class RandomBitWithGenerator:
    """The game of `make_random_bit_game()`, with no key and an unhashable state."""

    n_actions = 2

    def reset(self, seed):
        return [None, random.Random(seed)]

    def resample(self, state, seed):
        return [state[0], random.Random(seed)]

    def step(self, state, action):
        if state[0] is not None:
            return state, float(action == state[0]), True
        rng = copy.copy(state[1])
        return [rng.randrange(2), rng], 0.6 * (action == 0), action == 0


def test_without_a_key_outcomes_are_distinguished_by_state():
    keyless = make_random_bit_game()
    keyless.key = None
    for game in keyless, RandomBitWithGenerator():
        assert ml.play(game, ml.UCT(simulations=500)).score == 1


class ParityGame(ml.CompiledGame):
    """Draws one of a billion integers. The next action has the reward 1 if it is its parity."""

    n_actions = 2

    def reset(self, seed):
        return np.array([-1, seed])

    def resample(self, state, seed):
        return np.array([state[0], seed])

    def key(self, state):
        return int(state[0])

    @staticmethod
    def advance(state, action):
        if state[0] >= 0:
            return 1.0 if state[0] % 2 == action else 0.0, True
        state[0] = state[1]
        return 0.0, False


@pytest.mark.slow
def test_progressive_widening_limits_outcomes_so_that_the_tree_deepens():
    tree = ml.UCT(simulations=2000, discount=1).search(ParityGame(), ParityGame().reset(0))
    edge, outcomes = tree.nodes[tree.best], tree.children(tree.best)
    assert len(outcomes) == pytest.approx(2 * edge.visits**0.5, abs=1)
    assert outcomes["visits"].sum() == edge.visits - 1
    assert edge.value > 0.75  # a random action gets 0.5
    for outcome in outcomes.index[:10]:
        assert tree.actions(tree.get_best_child(outcome)) == (tree.outcomes[outcome] % 2,)


@pytest.mark.slow
def test_transpositions_share_values_between_the_outcomes_of_different_edges():
    """Both actions lead to one state, whose reward is noise. Action 1 has 0.2 more reward."""
    game = StochasticTable(
        [[[(1, 0.0, False)], [(1, 0.2, False)]], [[(0, -9.0, True), (0, 9.0, True)]] * 2]
    )
    base = ml.UCT(simulations=100, exploration=5)

    def count_optimal_moves(planner):
        return sum(planner.search(game, (0, 0), seed).best_action for seed in range(60))

    assert (
        count_optimal_moves(tb.combine(base, tb.Transpositions())) > count_optimal_moves(base) + 8
    )


def test_tree_reuse_starts_from_the_observed_outcome():
    game, planner = (
        make_random_bit_game(),
        tb.combine(ml.UCT(simulations=500), tb.TreeReuse(decay=1)),
    )
    with ml.interpreted():
        first = planner.search(game, (0, 0))
        for outcome in first.child_nodes(first.best):
            bit = first.outcomes[outcome]
            second = planner.search(game, (bit, 0), previous=first)
            assert second.simulations == 500 + first.nodes[outcome].visits
            assert second.best_action == bit - 1


@pytest.mark.slow
def test_the_views_show_outcomes():
    with ml.interpreted():
        tree = ml.VTS(simulations=600, p=1).search(make_random_bit_game(2), (0, 0))
        outline = Outline(tree)
        outline.select_snapshot(outline.snapshot_index - 1)
        outline.open_best_line()
        assert any(row["label"].startswith("if ") for row in outline.get_view()["rows"])
    assert set(tree.children(tree.best)["label"]) <= {"if 1", "if 2", "if 3"}
    _, edge, outcome, *_ = tree.best_line()
    assert outcome == tree.children(edge).index[0]
    assert all(tree.children(outcome)["actions"])
    assert tree.label(outcome) in {text.get_text() for text in ml.viz.tree(tree).axes[0].texts}


@pytest.mark.parametrize(("any_depth", "entry_count"), [(False, 4), (True, 1)])
def test_a_recurring_state_shares_its_value_across_depths_only_with_any_depth(
    any_depth, entry_count
):
    planner = tb.combine(ml.UCT(simulations=20, horizon=5), tb.Transpositions(any_depth))
    game = ml.games.checked(StochasticTable([[[(0, 1.0, False)]]]))
    with ml.interpreted():
        builder = planner.create_builder(game, (0, 0), ml.search.History(), 0)
        builder.run(20)
    assert np.count_nonzero(builder.estimate.averages["mean"]) == entry_count
