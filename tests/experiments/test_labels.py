"""The labels and the columns of a table of scores."""

import functools
from typing import NamedTuple

import pytest
from user_games import SummingAgent, Walk

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.experiments import Cell, run_cells


class ConstantRollout(NamedTuple):
    value: float

    def roll_out(self, tree, node, game, rng):
        return self.value


def get_value(state, scale):
    return scale


def make_planner(**settings):
    return ml.UCT(**{"simulations": 3, "horizon": 2} | settings)


@pytest.fixture
def get_tables(store, client):
    """Return a function that gives a run's table, and the table loaded from its store."""

    def run_pairs(pairs):
        cells = [Cell(game, planner, [0], max_frames=5) for game, planner in pairs]
        return run_cells(cells, store, client=client), ml.load_scores(store)

    return run_pairs


def test_the_attributes_of_a_users_game_are_columns_and_labels(get_tables):
    for table in get_tables((Walk(length), "Random") for length in (2, 3)):
        rows = sorted(zip(table["game"], table["game.length"], table["frames"], strict=True))
        assert rows == [("walk (length=2)", 2, 2), ("walk (length=3)", 3, 3)]


@pytest.mark.slow
def test_the_fields_of_a_users_step_are_columns_and_labels(get_tables):
    for table in get_tables((Walk(), make_planner(rollout=ConstantRollout(v))) for v in (1.0, 2.0)):
        assert sorted(table["rollout.value"]) == [1, 2]
        assert sorted(table["planner"]) == ["UCT (rollout.value=1.0)", "UCT (rollout.value=2.0)"]


@pytest.mark.slow
def test_the_arguments_of_a_tools_function_are_columns(get_tables):
    tools = (tb.ValueFunction(functools.partial(get_value, scale=scale)) for scale in (1, 2))
    for table in get_tables((Walk(), tb.combine(make_planner(), tool)) for tool in tools):
        assert sorted(table["ValueFunction.value.scale"]) == [1, 2]


def test_a_digest_is_shown_only_if_nothing_else_differs(get_tables):
    first, second = Walk(), Walk()
    first.table, second.table = [1, 2], [1, 3]
    table, _ = get_tables([(first, "Random"), (second, "Random")])
    assert table["game"].str.fullmatch(r"walk \(code=\w{8}\)").all()
    assert table["game"].is_unique


@pytest.mark.slow
def test_a_planner_has_one_label_in_every_game(get_tables):
    small, large = make_planner(), make_planner(simulations=4)
    for table in get_tables([("dungeon", small), ("tic_tac_toe", small), ("dungeon", large)]):
        assert sorted(table["planner"]) == ["UCT (simulations=3)"] * 2 + ["UCT (simulations=4)"]


@pytest.mark.slow
def test_a_new_version_of_a_users_game_does_not_rename_a_built_in_planner(store, client):
    for version in "v1", "v2":
        ml.run([Walk(), "dungeon"], "Random", 1, 5, store, client=client, vouch=version)
    table = ml.load_scores(store)
    assert set(table["planner"]) == {"Random"}
    assert set(table["game"]) == {"dungeon", "walk (vouch=v1)", "walk (vouch=v2)"}


@pytest.mark.slow
def test_a_users_game_has_one_label_under_built_in_planners_and_the_users(store, client):
    assert set(ml.run(Walk(), ["Random", SummingAgent()], 1, 5, store, client=client)["game"]) == {
        "walk"
    }
    ml.run(Walk(), SummingAgent(), 1, 5, store, client=client, vouch="v2")
    table = ml.load_scores(store)
    assert (set(table["game"]), table["planner"].nunique()) == ({"walk"}, 3)
