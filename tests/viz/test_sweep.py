"""The settings of a run become columns, which `viz.sweep` plots as lines or heat maps."""

import dataclasses
import itertools

import numpy as np
import pytest

import mctslab as ml
from mctslab import toolbox, viz
from mctslab.experiments.identity import Identity
from mctslab.experiments.tables import SCORE_COLUMNS, make_score_table
from mctslab.search.agent import get_label


@pytest.fixture(scope="module")
def make_scores():
    """A factory of score tables that runs no planner. The planner at index i has the mean i + 1."""
    template = ml.play("shooter", ml.Random(), max_frames=5)

    def make_table(planners, games=("shooter",)):
        episodes = [
            dataclasses.replace(
                template,
                game=game.name,
                planner=get_label(planner),
                settings=Identity(game, planner, 5).settings,
                seed=seed,
                score=index + 2 * seed,
            )
            for game in map(ml.make, games)
            for (index, planner), seed in itertools.product(enumerate(planners), (0, 1))
        ]
        return make_score_table(episodes)

    return make_table


def get_setting_columns(scores):
    first_episodes = scores[scores["seed"] == 0]
    return first_episodes.drop(columns=list(SCORE_COLUMNS), errors="ignore").to_dict("list")


def get_line_data(axes):
    labelled = (line for line in axes.lines if line.get_label()[0] != "_")
    return {line.get_label(): line.get_xydata().tolist() for line in labelled}


def test_only_varying_settings_become_columns(make_scores):
    assert get_setting_columns(make_scores([ml.CA(8), ml.VTS(), ml.Random()])) == {}
    planners = [ml.VTS(p=p, rollout=rollout) for p, rollout in [(0.1, "held"), (0.5, "single")]]
    assert get_setting_columns(make_scores(planners)) == {
        "rollout": ["held", "single"],
        "p": [0.1, 0.5],
    }


def test_tool_settings_and_default_game_settings_become_columns(make_scores):
    planners = [toolbox.combine(ml.UCT(), toolbox.RAVE(equivalence=n)) for n in (5, 9)]
    assert get_setting_columns(make_scores(planners)) == {"RAVE.equivalence": [5, 9]}
    games = [ml.make("pong"), ml.make("pong", frameskip=4)]
    assert get_setting_columns(make_scores([ml.Random()], games)) == {"game.frameskip": [5, 4]}


def test_one_setting_gives_line_per_planner_and_panel_per_game(make_scores):
    planners = [cls(simulations=n) for cls in (ml.UCT, ml.VTS) for n in (64, 4, 16)]
    figure = viz.sweep(make_scores([*planners, ml.Random()], ["shooter", "cookie_lover"]))
    assert [axes.get_title() for axes in figure.axes] == ["shooter", "cookie_lover"]
    assert (figure.axes[1].get_xlabel(), figure.axes[1].get_xscale()) == ("simulations", "log")
    assert get_line_data(figure.axes[1]) == {
        "UCT": [[4, 2], [16, 3], [64, 1]],
        "VTS": [[4, 5], [16, 6], [64, 4]],
        "Random": [[0, 7], [1, 7]],
    }


def test_two_settings_give_heat_map_or_lines_for_named_setting(make_scores):
    scores = make_scores([ml.CA(k, simulations=n) for k in (8, 2) for n in (10, 20, 30)][:-1])
    axes = viz.sweep(scores).axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("simulations", "k")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["2", "8"]
    np.testing.assert_array_equal(axes.collections[0].get_array().filled(0), [[4, 5, 0], [1, 2, 3]])
    assert {text.get_position(): text.get_text() for text in axes.texts}[2.5, 1.5] == "3.0"
    assert get_line_data(viz.sweep(scores, "simulations").axes[0])["CA2"] == [[10, 4], [20, 5]]
    assert get_line_data(viz.sweep(scores, "k").axes[0])["CA8 to CA2, simulations=20"] == [
        [2, 5],
        [8, 2],
    ]


def test_invalid_sweeps_are_rejected(make_scores):
    with pytest.raises(ValueError, match="no setting varies"):
        viz.sweep(make_scores([ml.UCT(), ml.VTS()]))
    scores = make_scores([ml.VTS(p=n / 10, simulations=n, horizon=n) for n in (5, 6)])
    with pytest.raises(ValueError, match=r"name one or two of .*: simulations, horizon, p"):
        viz.sweep(scores)
    with pytest.raises(ValueError, match="Did you mean 'horizon'"):
        viz.sweep(scores, "horizn")
    with pytest.raises(ValueError, match="differ in a setting that is not a column"):
        viz.sweep(scores.assign(p=1).drop(columns=["simulations", "horizon"]))
