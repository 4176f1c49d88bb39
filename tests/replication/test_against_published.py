"""The rules in notebook 22, run on synthetic scores, and its plan against the published rules."""

from types import SimpleNamespace

import pandas as pd
import pytest
from notebook_rules import load_rules


@pytest.fixture(scope="module")
def rules():
    return load_rules("22_beyond_the_thesis")


def test_a_non_positive_ratio_lowers_the_geometric_mean(rules):
    summary = rules.summarise_ratios(pd.Series([100, 1, 0, -3, 100, None]))
    assert (summary["games"], summary["at or above"], summary["median"]) == (5, 3, 1)
    assert summary["geometric mean"] == pytest.approx(1)
    assert summary["low"] < 1 < summary["high"]


def test_development_games_are_reported_separately(rules):
    ratios = pd.DataFrame({"Adaptive": 1.0}, rules.GAMES)
    ratios.loc[rules.DEVELOPMENT_GAMES] = 9.0
    table = rules.summarise_by_set(ratios).loc["Adaptive"]
    assert table["games"].tolist() == [8, 46, 54]
    assert table["geometric mean"].tolist() == pytest.approx([9, 1, 9 ** (8 / 54)])


def test_a_short_episode_is_a_prefix_of_a_long_one(rules):
    episodes = [SimpleNamespace(game="pong", planner="Adaptive", rewards=[n] * 9) for n in (1, 2)]
    assert rules.compute_means(episodes, frames=20).loc["pong", "Adaptive"] == 6


@pytest.mark.slow
def test_every_cell_follows_the_published_rules(rules):
    for cell in (cell for cells in rules.make_groups().values() for cell in cells):
        planner, options = cell.planner, cell.game.options
        assert (planner.frame_budget or planner.simulations * planner.horizon) <= 150_000
        assert planner.horizon <= 1500 and cell.max_frames <= 18_000
        assert (cell.game.n_actions, options.frameskip) == (18, 5)
        assert options.repeat_action_probability == 0
