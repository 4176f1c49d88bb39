"""Figures match their data, stay within the given axes, and escape names."""

import dataclasses
import os
import re
import subprocess
import sys
from collections import Counter

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import mctslab as ml
from mctslab import stats, viz
from mctslab.search.nodes import ROOT
from mctslab.viz.saving import render_figure
from mctslab.viz.style import escape_label

MARKUP_NAME = r"_$\x$ <b>"  # unescaped, a legend would omit it and mathtext would raise
PLANNERS = [f"CA{2**n}" for n in range(7)] + ["VTS"]


class CounterGame:
    """A game of 40 steps, in which only action 1 has a reward."""

    name, n_actions = MARKUP_NAME, 3
    action_names = (MARKUP_NAME, "W" * 60, "stay")

    def reset(self, seed):
        return 0

    def step(self, state, action):
        return state + 1, float(action == 1), state == 39


def make_random_scores(planners):
    cells = pd.MultiIndex.from_product([[MARKUP_NAME, "pong"], planners, range(3)])
    table = cells.to_frame(index=False, name=["game", "planner", "seed"])
    return table.assign(score=np.random.default_rng(0).normal(size=len(table)))


def build_tree(planner):
    return planner.search(CounterGame(), 0, 0)


def play_episode(planner=None, seed=0):
    return ml.play(CounterGame(), planner or ml.CA(2, simulations=4), seed=seed, max_frames=6)


def make_ctw():
    model = ml.CTW(alphabet=2, depth=1)
    for symbol in 0, 1, 1:
        model.update(symbol)
    return model


def get_labelled_lines(axes):
    return {line.get_label(): line for line in axes.lines if line.get_label()[0] != "_"}


SCORES, EIGHT_PLANNER_SCORES = (
    make_random_scores([MARKUP_NAME, "VTS"]),
    make_random_scores(PLANNERS),
)
SWEEP_SCORES = SCORES.assign(**{MARKUP_NAME: MARKUP_NAME})
ARGUMENT_FACTORIES = {
    "bands": lambda: [stats.bootstrap_bands(SCORES)],
    "context_tree": lambda: [make_ctw()],
    "plot_ctw_sources": lambda: [],
    "distributions": lambda: [stats.distribution(SCORES)],
    "episodes": lambda: [play_episode()],
    "intervals": lambda: [stats.describe(SCORES)],
    "lengths": lambda: [{MARKUP_NAME: [play_episode()]}],
    "screens": lambda: [{MARKUP_NAME: MARKUP_NAME, "pixels": np.zeros((2, 2, 3))}],
    "summary": lambda: [stats.summary(SCORES)],
    "sweep": lambda: [SWEEP_SCORES, MARKUP_NAME],
    "tree": lambda: [build_tree(ml.UCT(simulations=5))],
}


@pytest.mark.parametrize("name", sorted(set(viz.__all__) - {"get_colour", "save"}))
def test_figure_stays_within_given_axes_and_escapes_names(name):
    figure = Figure((16, 4), layout="constrained")
    other_axes, target_axes = figure.subplots(1, 2)
    assert getattr(viz, name)(*ARGUMENT_FACTORIES[name](), ax=target_axes) is figure
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        svg = render_figure(figure, "svg").decode()
    assert (figure.legends, figure.texts, other_axes.has_data()) == ([], [], False)
    assert all(axes.get_position().x0 > other_axes.get_position().x1 for axes in figure.axes[1:])
    assert "<b>" not in svg
    if name not in ("context_tree", "plot_ctw_sources"):
        assert r"_$\x$ &lt;b&gt;" in svg


def test_ax_must_have_one_axes_per_panel():
    grid = Figure().subplots(1, 3)
    viz.intervals(stats.describe(SCORES), ax=grid[1:])
    assert [axes.get_title() for axes in grid[::2]] == ["", "pong"]
    with pytest.raises(ValueError, match="2 axes, one per panel"):
        viz.intervals(stats.describe(SCORES), ax=grid)


@pytest.mark.parametrize(
    "name", ["bands", "distributions", "episodes", "intervals", "lengths", "screens"]
)
def test_empty_input_is_rejected(name):
    with pytest.raises((TypeError, ValueError), match=r"nothing to draw|must be the result of"):
        getattr(viz, name)({})


def get_tick_names(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def get_legend_labels(figure):
    (legend,) = figure.legends
    return [text.get_text() for text in legend.get_texts()]


def test_summary_marks_measured_and_published_values_in_each_planners_row():
    table = stats.summary_intervals(EIGHT_PLANNER_SCORES)
    published = (1 - stats.summary(EIGHT_PLANNER_SCORES)).drop("CA2")[::-1]
    figure = viz.summary(table, published)
    names = get_tick_names(figure.axes[0])
    for axes, column in zip(figure.axes, ["average", "median"], strict=True):
        (bounds, values), rows = axes.collections, table.loc[names]
        expected_bounds = rows[[f"{column}_low", f"{column}_high"]]
        np.testing.assert_array_equal(np.array(bounds.get_segments())[..., 0], expected_bounds)
        np.testing.assert_array_equal(values.get_offsets(), np.c_[rows[column], range(8)])
        expected = [np.nan if name == "CA2" else 1 - rows.loc[name, column] for name in names]
        marks = get_labelled_lines(axes)["published"].get_xydata()
        np.testing.assert_allclose(marks, np.c_[expected, range(8)])
    assert get_legend_labels(figure) == ["measured", "interval", "published"]


def test_intervals_match_the_table_and_the_published_scores():
    described = stats.describe(EIGHT_PLANNER_SCORES)
    pong = viz.intervals(described, published=described["median"][::-1]).axes[1]
    rows = described.loc["pong"].loc[get_tick_names(pong)]
    bounds, means = pong.collections
    np.testing.assert_array_equal(np.array(bounds.get_segments())[..., 0], rows[["low", "high"]])
    np.testing.assert_array_equal(means.get_offsets(), np.c_[rows["mean"], range(8)])
    np.testing.assert_array_equal(get_labelled_lines(pong)["published"].get_xdata(), rows["median"])


def test_invalid_published_scores_are_rejected():
    with pytest.raises(TypeError, match=r"published must be the result of stats\.summary"):
        viz.summary(stats.summary(SCORES), SCORES)
    with pytest.raises(TypeError, match="published must be a Series, not DataFrame"):
        viz.intervals(stats.describe(SCORES), published=SCORES)


def test_bands_and_other_planners_curves_are_in_a_legend():
    bands = viz.bands(stats.bands(EIGHT_PLANNER_SCORES), "VTS", "CA1")
    assert get_legend_labels(bands) == ["VTS", "CA1", "confidence band"]
    panels = viz.distributions(stats.distribution(EIGHT_PLANNER_SCORES))
    assert get_legend_labels(panels) == ["panel's planner", "other planners"]


def make_sweep_scores(values):
    labels = dict(zip(PLANNERS, values, strict=True))
    scores = EIGHT_PLANNER_SCORES.query("game == 'pong'").assign(p=0.5)
    scores["x"] = scores["planner"].map(labels)
    return scores.assign(planner=[f"VTS (x={value})" for value in scores["x"]])


LARGE_SCORES = EIGHT_PLANNER_SCORES.assign(score=EIGHT_PLANNER_SCORES["score"] * 3e4 + 2e5)
CROWDED_FIGURES = {
    "summary": lambda: viz.summary(stats.summary_intervals(LARGE_SCORES)),
    "intervals": lambda: viz.intervals(stats.describe(LARGE_SCORES)),
    "distributions": lambda: viz.distributions(stats.distribution(LARGE_SCORES)),
    "lengths": lambda: viz.lengths(
        dict.fromkeys("ab", (dataclasses.replace(play_episode(), frames=20_000),))
    ),
    "uneven sweep": lambda: viz.sweep(make_sweep_scores([1, 2, 3, 4, 5, 6, 900, 1000]), "x"),
    "named sweep": lambda: viz.sweep(make_sweep_scores([f"rollout {n}" for n in range(8)]), "x"),
    "heat map": lambda: viz.sweep(make_sweep_scores([10**5 * n for n in range(8)]), "x", "p"),
}


@pytest.mark.slow
@pytest.mark.parametrize("inches", [3.3, 7])
@pytest.mark.parametrize("name", CROWDED_FIGURES)
def test_tick_labels_stay_apart_at_a_journals_column_widths(name, inches):
    figure = CROWDED_FIGURES[name]()
    figure.set_figwidth(inches)
    figure.draw_without_rendering()
    boxes = []
    for axes in figure.axes:
        low, high = axes.get_xlim()
        labels = [text for text in axes.get_xticklabels() if low <= text.get_position()[0] <= high]
        assert labels or axes.get_label() == "<colorbar>"
        boxes += [text.get_window_extent() for text in labels]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
    if name == "named sweep":
        assert len(boxes) == 8


def test_eight_distributions_have_one_panel_each_with_area_equal_to_average():
    figure = viz.distributions(stats.distribution(EIGHT_PLANNER_SCORES))
    for axes, (name, average) in zip(
        figure.axes, stats.summary(EIGHT_PLANNER_SCORES)["average"].items(), strict=True
    ):
        ((label, line),) = get_labelled_lines(axes).items()
        x, y = line.get_path().vertices.T
        assert (label, axes.get_title(), line.get_color()) == (name, name, viz.get_colour(name))
        assert np.sum(np.diff(x) * y[1:]) == pytest.approx(average)


def test_planner_colour_ignores_settings():
    assert (
        viz.get_colour("CA8 (simulations=64, p=0.5)")
        == viz.get_colour("CA8")
        != viz.get_colour("CA4")
    )


def test_planners_in_one_figure_have_distinct_colours():
    table = stats.bootstrap_bands(make_random_scores(["UCT", "CA1"]))
    lines = get_labelled_lines(viz.bands(table).axes[0])
    assert lines["UCT"].get_color() != lines["CA1"].get_color()
    np.testing.assert_array_equal(lines["CA1"].get_ydata(), table.loc["CA1", "share"])


def test_episodes_plot_scores_lengths_and_differing_settings():
    episodes = [play_episode(ml.VTS(simulations=n, p=0.5), seed) for seed, n in enumerate((4, 9))]
    *screens, scores, lengths = viz.episodes(episodes).axes
    for index, (episode, simulations) in enumerate(zip(episodes, (4, 9), strict=True)):
        title = " ".join(screens[index].get_title().split())
        assert re.fullmatch(rf"VTS \(simulations={simulations}\) on .*, seed {index} step 4", title)
        assert scores.lines[index].get_ydata()[-1] == episode.score
        assert tuple(lengths.lines[index].get_ydata()) == episode.lengths
    (strip,) = viz.lengths({"one": episodes[:1]}).axes[0].images
    assert tuple(2 ** strip.get_array()[0]) == episodes[0].lengths


@pytest.mark.parametrize("max_nodes", [1, 12])
@pytest.mark.parametrize("final_move", ["visits", "mean"])
def test_vts_tree_highlights_length_and_action_at_any_max_nodes(max_nodes, final_move):
    tree = build_tree(ml.VTS(simulations=30, horizon=8, final_move=final_move))
    (axes,) = viz.tree(tree, levels=1, max_nodes=max_nodes).axes
    length, action = (text.get_text() for text in axes.texts if text.get_weight() == "bold")
    assert length == f"length {tree.length}"
    assert action[:4] == escape_label(CounterGame.action_names[tree.best_action])[:4]
    assert sum(line.get_linewidth() == 3 for line in axes.lines) == 2
    reason = "most visits" if final_move == "visits" else "highest value"
    assert [reason in line for line in axes.get_title("left").splitlines()] == [True, True]


def test_tree_shows_node_statistics_and_counts_omitted_children():
    tree = build_tree(ml.UCT(simulations=30, horizon=8))
    texts = [text.get_text() for text in viz.tree(tree, levels=1, max_nodes=3).axes[0].texts]
    shown = tree.children().head(2)
    numbers = [f"{row.visits} | {row.value:.3g}" for row in shown.itertuples()]
    counts = [1, *(len(tree.child_nodes(node)) for node in shown.index)]
    assert len(tree.child_nodes(ROOT)) == 3
    assert Counter(text for text in texts if re.match(r" ?\+?\d", text)) == Counter(
        [" 30 ", *numbers, *(f"+{count} more" for count in counts)]
    )


def test_truncated_labels_show_macro_length_and_do_not_overlap():
    figure = viz.tree(build_tree(ml.CA(12, simulations=20)))
    figure.draw_without_rendering()
    texts = figure.axes[0].texts
    boxes = [Text.get_window_extent(text) for text in texts]
    assert any(text.get_text().endswith("W… (12 steps)") for text in texts)
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)


@pytest.mark.slow
def test_saved_files_are_reproducible_and_embed_truetype(tmp_path):
    program = """
import sys, pandas as pd
from mctslab import viz
figure = viz.summary(pd.DataFrame({"average": [0.2, 1], "median": [0, 1]}, ["CA1", "VTS"]))
for suffix in "pdf", "svg", "png":
    viz.save(figure, f"{sys.argv[1]}.{suffix}")
"""
    for run in "1", "999999":
        variables = {"PYTHONHASHSEED": run, "SOURCE_DATE_EPOCH": run}
        command = [sys.executable, "-c", program, tmp_path / run]
        subprocess.run(command, env=os.environ | variables, check=True)
    for suffix in "pdf", "svg", "png":
        assert (tmp_path / f"1.{suffix}").read_bytes() == (
            tmp_path / f"999999.{suffix}"
        ).read_bytes()
    viz.plot_ctw_sources().savefig(tmp_path / "savefig.pdf")
    for name in "1.pdf", "savefig.pdf":
        pdf = (tmp_path / name).read_bytes()
        assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)
