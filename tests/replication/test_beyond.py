"""The rules in notebook 23, run on synthetic episodes whose true means are known."""

from dataclasses import replace

import pandas as pd
import pytest
from notebook_rules import load_rules

from mctslab.replication import iterate_stages
from mctslab.replication.study import ATARI_GAMES, ATARI_PLANNERS


@pytest.fixture(scope="module")
def rules():
    return load_rules("23_one_plan_and_ctw")


def make_scores(means):
    rows = [(*pair, mean + noise) for pair, mean in means.items() for noise in (-2, -1, 0, 1, 2)]
    return pd.DataFrame(rows, columns=["game", "planner", "score"])


def test_adaptive_is_measured_on_the_range_of_the_eight_where_they_differ(rules):
    # The eight span 100 to 170, with VTS last. They tie in boxing, where Adaptive is behind.
    order = {name: 170 - 10 * index for index, name in enumerate(ATARI_PLANNERS)} | {
        "Adaptive": 205
    }
    means = {(game, name): mean for game in ATARI_GAMES for name, mean in order.items()}
    means |= {("boxing", name): 100 for name in ATARI_PLANNERS} | {("boxing", "Adaptive"): 50}
    scores = make_scores(means)
    assert set(ATARI_GAMES) - set(rules.list_differing_games(scores)) == {"boxing"}
    table = rules.compare_with_targets(scores)
    assert table["value"].tolist() == pytest.approx([1.5, 1.5, 9, 2.05])
    assert set(table["outcome"]) == {"met"}
    ratios = rules.compare_by_game(scores)["over the best CA-k"]
    assert ratios[["boxing", "phoenix"]].tolist() == pytest.approx([0.5, 205 / 170])


def test_a_target_is_met_only_if_the_entire_interval_reaches_it(rules):
    order = {name: 170 - 10 * index for index, name in enumerate(ATARI_PLANNERS)}
    means = {(game, name): mean for game in ATARI_GAMES for name, mean in order.items()}
    table = rules.compare_with_targets(
        make_scores(means | {(g, "Adaptive"): 170 for g in ATARI_GAMES})
    )
    assert list(table["outcome"]) == ["unclear"] * 3 + ["missed"]


def test_score_ratios_weigh_games_equally(rules):
    means = {("a", "full"): 1000, ("a", "cut"): 500, ("b", "full"): 10, ("b", "cut"): 9}
    (row,) = rules.compute_score_ratios(make_scores(means), "full").itertuples()
    assert (row.Index, row.value, row.episodes) == ("cut", pytest.approx(0.7), 10)
    assert row.low < row.value < row.high


@pytest.mark.slow
def test_adaptive_is_developed_on_other_games_and_tested_on_the_budget_of_vts(rules, tmp_path):
    assert set(rules.DEVELOPMENT_GAMES).isdisjoint(ATARI_GAMES)
    by_stage = dict(iterate_stages("desk", tmp_path, estimate=True))

    def list_budgets(cells, label):
        return [
            (c.game.name, c.seeds, c.max_frames, c.planner.simulations, c.planner.horizon)
            for c in cells
            if c.planner.label == label
        ]

    vts_budgets = list_budgets(by_stage["toy finalists"] + by_stage["Atari games"], "VTS")
    assert list_budgets(by_stage["Adaptive"], "Adaptive") == vts_budgets
    assert len(vts_budgets) == 12


@pytest.mark.slow
def test_the_control_is_each_sole_best_k_with_nothing_changed_but_the_discount(rules):
    study = rules.pilot
    means = {(game, name): 100 for game in ATARI_GAMES for name in ATARI_PLANNERS}
    means |= {("phoenix", "CA2"): 200, ("phoenix", "VTS"): 300}
    means |= {("boxing", "CA1"): 200, ("boxing", "CA8"): 200}
    (control,) = rules.make_control_cells(make_scores(means))
    (rival,) = (cell for cell in study.make_atari_cells() if cell.title == "CA2 on phoenix")
    (adaptive,) = study.make_adaptive_cells(("phoenix",), **rules.ONE_PLAN)
    assert control.planner.discount == adaptive.planner.discount
    assert replace(control.planner, name=None, discount=rival.planner.discount) == rival.planner
    assert (control.title, control.seeds, control.max_frames) == (
        f"{rules.CONTROL} on phoenix",
        rival.seeds,
        rival.max_frames,
    )
