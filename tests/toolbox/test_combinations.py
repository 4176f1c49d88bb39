import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_games import make_bandit, make_random_game

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.search.selection import UCB1

LEARNING_TOOLS = [
    tb.UCB1Tuned(),
    tb.Transpositions(),
    tb.RAVE(),
    tb.ProgressiveHistory(),
    tb.NGram(),
    tb.LastGoodReply(),
]


def estimate_value(state):
    return 0.1 * int(state.player)


KNOWLEDGE_TOOLS = [
    tb.PUCT(lambda state: np.arange(7.0)),
    tb.ProgressiveBias(estimate_value),
    tb.HeuristicRollout(lambda state: None),
    tb.ValueFunction(estimate_value, steps=9),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "planner"),
    [
        (
            "shooter",
            tb.combine(ml.VTS(simulations=40, horizon=250), *LEARNING_TOOLS, tb.BreadthFirst(1)),
        ),
        ("connect_four", tb.combine(ml.UCT(simulations=60), *KNOWLEDGE_TOOLS, tb.Solver())),
    ],
    ids=["shooter", "connect_four"],
)
def test_compiled_and_interpreted_searches_give_the_same_tree(name, planner):
    game = ml.make(name)
    compiled = planner.search(game, game.reset(0))
    with ml.interpreted():
        assert np.array_equal(compiled.nodes, planner.search(game, game.reset(0)).nodes)


@pytest.mark.slow
@given(
    st.sampled_from(["UCT", "CA3", "VTS", "CTW-UCT"]),
    st.lists(st.sampled_from([*LEARNING_TOOLS, tb.SecureChild()]), unique=True),
    st.integers(0, 999),
)
def test_tools_combine_with_macros_in_any_order_and_at_any_reward_scale(name, tools, seed):
    base = ml.planner(name, simulations=25, horizon=7)
    with ml.interpreted():
        first = tb.combine(base, *tools).search(make_random_game(seed), 0, seed)
        second = tb.combine(base, *tools[::-1]).search(make_random_game(seed, scale=1024), 0, seed)
    assert first.children()["visits"].sum() == 25
    assert np.array_equal(first.nodes["visits"], second.nodes["visits"])


def test_without_tools_a_planner_is_unchanged():
    game = ml.make("shooter")
    planners = ml.VTS(), tb.combine(ml.VTS())
    base, combined = (planner.search(game, game.reset(0)) for planner in planners)
    assert np.array_equal(base.nodes, combined.nodes)


def search_initial_state(planner, name):
    game = ml.make(name)
    return planner.search(game, game.reset(0))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (
            lambda: tb.combine(ml.UCT(), tb.MAST(), tb.NGram()),
            "MAST, which keeps move averages",
        ),
        (
            lambda: tb.combine(ml.UCT(), tb.UCB1Tuned(), KNOWLEDGE_TOOLS[0]),
            "which decides the exploration bonus",
        ),
        (lambda: tb.combine(ml.UCT(), tb.RAVE(), tb.RAVE(5)), "RAVE is listed twice"),
        (lambda: tb.combine(ml.UCT(), tb.RAVE), "tools must be instances"),
        (
            lambda: tb.combine(ml.UCT(exploration=2), tb.UCB1Tuned()),
            "sets exploration=, and that would have no effect",
        ),
        (lambda: tb.combine(ml.UCT(selection=UCB1()), tb.RAVE()), "its own selection step"),
        (lambda: tb.combine(ml.CA(8), tb.TreeReuse()), "no subtree starts at the next state"),
        (
            lambda: tb.combine(ml.UCT(), tb.TreeReuse(), tb.RAVE()),
            "RAVE, which keeps data for each node",
        ),
        (
            lambda: tb.combine(ml.UCT(), tb.Solver(), tb.RootParallel()),
            "RootParallel, which grows several trees",
        ),
        (lambda: tb.combine(ml.CTWUCT(), KNOWLEDGE_TOOLS[0]), "lets its model choose"),
        (lambda: tb.combine(ml.MacroUCT([[0]]), KNOWLEDGE_TOOLS[0]), "one edge for each action"),
        (lambda: tb.combine(ml.MacroUCT([[0]]), tb.BreadthFirst()), "one edge for each action"),
        (lambda: tb.combine(ml.MacroUCT([[0]]), tb.TreeReuse()), "no subtree starts"),
        (
            lambda: tb.combine(ml.MacroUCT([ml.Option(int, bool)]), tb.RootParallel()),
            "differ between trees",
        ),
        (lambda: tb.combine(ml.Random(), tb.RAVE()), "does not run the MCTS loop"),
        (
            lambda: search_initial_state(ml.VTS(), "tic_tac_toe"),
            "may be illegal, or the opponent's",
        ),
        (
            lambda: search_initial_state(tb.combine(ml.UCT(), tb.Inertia()), "tic_tac_toe"),
            "may be illegal",
        ),
        (
            lambda: search_initial_state(tb.combine(ml.UCT(), tb.Solver()), "shooter"),
            "between two players",
        ),
        (
            lambda: search_initial_state(tb.combine(ml.UCT(), tb.BreadthFirst()), "FrozenLake-v1"),
            "has chance",
        ),
        (
            lambda: search_initial_state(tb.combine(ml.UCT(), tb.Hybrid()), "shooter"),
            "no steps_to_win",
        ),
        (
            lambda: search_initial_state(tb.combine(ml.UCT(), tb.BreadthFirst(9)), "shooter"),
            "plies=9 .* exceeds the limit",
        ),
        (
            lambda: search_initial_state(
                tb.combine(ml.UCT(), KNOWLEDGE_TOOLS[0]), make_bandit(1, 2)
            ),
            "must be 2 weights",
        ),
        (
            lambda: search_initial_state(
                tb.combine(ml.UCT(), tb.ValueFunction(lambda state: np.nan)), "shooter"
            ),
            "not nan",
        ),
    ],
)
def test_invalid_combinations_are_refused_with_the_reason(call, reason):
    with ml.interpreted(), pytest.raises((TypeError, ValueError), match=reason):
        call()
