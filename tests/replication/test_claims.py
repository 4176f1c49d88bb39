"""The rules in notebook 09, run on synthetic episodes whose true means are known."""

import re
import shutil
from unittest.mock import Mock

import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import mctslab as ml
from mctslab.replication import Study, prediction, published, time_scales
from mctslab.replication.published import get_resource_path
from mctslab.replication.study import ATARI_PLANNERS, CTW_PLANNERS

CELLS = nbformat.read(get_resource_path("notebooks/09_verdict.ipynb"), 4).cells
CLAIMS = range(1, 11)


def run_tagged_cells(tag, namespace):
    for cell in CELLS:
        if tag in cell.metadata.get("tags", ()):
            exec(cell.source, namespace)
    return namespace


def load_rules():
    return run_tagged_cells("rules", {"pd": pd, "display_markdown": print, "display_table": Mock()})


PUBLISHED = load_rules()["reference"]


def judge_claim(number, measured):
    """Return the claim's parts and its verdict."""
    namespace = load_rules()
    namespace["measured"] = measured
    parts = run_tagged_cells(f"claim-{number}", namespace)["findings"][number]
    return parts, namespace["get_verdict"](parts)


def make_episodes(count, noise=0.0001, seed=0, change=lambda rows: rows["mean"]):
    """Return scores around the published means, or a `change` of them. Boxing has no noise."""
    rng, measured = np.random.default_rng(seed), {}
    for experiment, means in PUBLISHED.items():
        rows = means.assign(score=change(means)).merge(
            pd.Series(range(count), name="seed"), "cross"
        )
        rows["score"] *= rng.normal(1, noise * (rows["game"] != "boxing"))
        measured[experiment] = rows[["game", "planner", "seed", "score"]]
    return measured


def make_scaling(factor, *planners):
    return lambda rows: rows["mean"].mask(rows["planner"].isin(planners), factor * rows["mean"])


def make_ranking(*planners):
    """Return a change that ranks `planners` in this order in every game, above all others."""
    scores = {name: 100.0 - 5 * index for index, name in enumerate(planners)}
    return lambda rows: rows["planner"].map(scores).fillna(50)


def make_vts_erratic(rows):
    return rows["mean"].mask(rows["planner"] == "VTS", np.where(rows["game"] < "j", 1e6, 1))


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 16])
@pytest.mark.parametrize("number", CLAIMS)
def test_episodes_like_the_published_ones_support_every_part(number, count):
    parts, verdict = judge_claim(number, make_episodes(count))
    assert set(parts["outcome"]) == {"holds"}
    assert parts["ours"].tolist() == pytest.approx(parts["published"].tolist(), abs=0.01)
    exceptions = {3: "partly replicated"} | dict.fromkeys(range(6, 11), "not testable")
    assert verdict == exceptions.get(number, "replicated")


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 16])
@pytest.mark.parametrize(
    ("number", "change", "outcomes"),
    [
        (1, make_ranking(*ATARI_PLANNERS), "fails"),
        (2, make_ranking("CA1", "VTS"), "fails"),
        (3, make_ranking("CA8", "CA32", "VTS"), "fails fails fails"),
        (4, make_ranking("VTS", "CA8"), "fails holds fails holds"),
        (4, make_ranking(*ATARI_PLANNERS[:6], "VTS"), "holds fails holds fails"),
        (5, make_vts_erratic, "fails fails"),
        (5, make_ranking("VTS", "CA1", "CA2", "CA32", "CA64"), "holds fails"),
        (6, make_scaling(0.8, "VTS"), "fails fails"),
        (7, make_scaling(1.2, "VTS, P = 1"), "fails"),
        (8, make_scaling(3, *CTW_PLANNERS), "fails fails"),
        (9, make_scaling(0.8, "CTW"), "fails fails"),
        (9, make_scaling(1.2, "CTW"), "fails fails"),
        (10, make_scaling(0.4, "CTW-UCT"), "fails fails"),
    ],
)
def test_a_part_fails_where_it_is_false(number, change, outcomes, count):
    parts, _ = judge_claim(number, make_episodes(count, change=change))
    assert parts["outcome"].tolist() == outcomes.split()


@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 2])
def test_noise_alone_rarely_supports_a_claim(number):
    samples = (make_episodes(3, 0.2, seed, lambda rows: 100.0) for seed in range(8))
    assert [judge_claim(number, measured)[1] for measured in samples].count("replicated") <= 1


@pytest.mark.slow
def test_three_noisy_rounds_can_show_the_main_result():
    verdicts = [judge_claim(2, make_episodes(3, 0.2, seed))[1] for seed in range(10)]
    assert verdicts.count("replicated") >= 8


@pytest.mark.slow
@pytest.mark.parametrize("count", [0, 1, 2])
def test_fewer_than_three_episodes_decide_nothing(count):
    measured = make_episodes(count)
    for number in CLAIMS:
        parts, verdict = judge_claim(number, measured)
        assert set(parts["outcome"]) == {"undecided"}
        assert verdict in ("undecided", "not testable")


@pytest.mark.slow
def test_an_interval_with_the_games_as_the_sample_covers_the_population_value():
    """Each row is ten games from a population: the published rows, with noise of 25%."""
    rules = load_rules()
    rules["measured"] = {}
    for number in range(1, 6):
        run_tagged_cells(f"claim-{number}", rules)
    statistics = {
        "1": rules["compute_fixed_length_loss"],
        "2": rules["compute_lead_over_ca1"],
        "3": rules["compute_lead_over_ca32"],
        "4, best": rules["make_lead_over_rank"](1),
        "4, fourth": rules["make_lead_over_rank"](4),
        "5, low": rules["make_rival_excess"](1 / 3, 0),
        "5, top": rules["make_rival_excess"](0.9, 1),
    }
    table, rng = PUBLISHED["Atari"].pivot_table("mean", "game", "planner"), np.random.default_rng(0)

    def sample_means(row_count, game_count):
        values = rng.choice(table, (row_count, game_count))
        values *= rng.lognormal(0, 0.25, values.shape)
        levels = range(game_count), table.columns
        columns = pd.MultiIndex.from_product(levels, names=["game", "planner"]).swaplevel()
        return pd.DataFrame(values.reshape(row_count, -1), columns=columns)

    population, samples = sample_means(1, 3000), sample_means(1000, 10)
    subsets = [samples.drop(columns=game, level="game") for game in range(10)]
    coverages = {}
    for name, statistic in statistics.items():
        margin = rules["compute_jackknife_margin"](pd.concat(map(statistic, subsets), axis=1))
        coverages[name] = ((statistic(samples) - statistic(population)[0]).abs() <= margin).mean()
    assert coverages.pop("5, top") < 0.86  # which is why the notebook omits it
    assert all(0.86 <= coverage <= 0.94 for coverage in coverages.values()), coverages


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 8])
def test_the_leads_under_fixed_anchors_have_nominal_coverage(count):
    compute_leads = load_rules()["compute_anchored_leads"]
    expected = compute_leads(ml.stats.cell_means(PUBLISHED["Atari"])).iloc[0]
    samples = (make_episodes(count, 0.25, seed)["Atari"] for seed in range(150))
    intervals = pd.concat(ml.stats.measure(scores, compute_leads) for scores in samples)
    is_covered = expected[intervals.index].between(intervals["low"], intervals["high"])
    assert 0.86 <= is_covered.mean() <= 0.95


def load_stored_scores(project_directory, profile="desk"):
    namespace = {"Study": Study, "prediction": prediction, "profile": profile}
    return run_tagged_cells("scores", namespace | {"report": Study(profile, project_directory)})[
        "measured"
    ]


@pytest.mark.slow
def test_only_complete_rounds_are_judged(tmp_path):
    shutil.copytree(get_resource_path("data/episodes/smoke"), tmp_path / "data/episodes/smoke")
    study = Study("smoke", tmp_path)
    ((first, _),) = study.load_episodes([study.make_atari_cell("boxing", "CA4")])
    next(study.store.glob(f"boxing/*{first.key}/0-*")).unlink()

    assert load_stored_scores(tmp_path, "smoke")["Atari"]["seed"].tolist() == [1] * 80


@pytest.mark.slow
def test_the_prefix_of_an_episode_scores_the_same_as_a_shorter_episode():
    study = Study("smoke", get_resource_path(""))
    scores = run_tagged_cells("interpretations", {"pd": pd})["load_prefix_scores"](study, 250)
    cell = study.make_atari_cell("riverraid", "CA8")
    short_scores = [
        ml.play(cell.game, cell.planner, seed, max_frames=250).score for seed in cell.seeds
    ]
    full_scores = [episode.score for episode in study.load_episodes([cell])[0]]
    assert (
        scores.query("game == 'riverraid' and planner == 'CA8'")["score"].tolist() == short_scores
    )
    assert 0 < sum(short_scores) < sum(full_scores)


@pytest.mark.slow
@pytest.mark.parametrize("is_tuned", [True, False])
def test_a_profile_with_no_results_yet_is_undecided(is_tuned, tmp_path):
    if is_tuned:
        shutil.copytree(get_resource_path("data/tuned"), tmp_path / "data/tuned")
    measured = load_stored_scores(tmp_path)
    assert {judge_claim(number, measured)[1] for number in CLAIMS} == {"undecided", "not testable"}


def test_the_readme_gives_every_verdict():
    table = pd.read_csv(get_resource_path("figures/desk/table_A_7.csv"))
    readme = get_resource_path("README.md").read_text(encoding="utf-8")
    row = r"^\| ([^|]+\.) \| ([a-z ]*replicated|undecided|not testable) \|"
    assert re.findall(row, readme, re.MULTILINE) == list(
        zip(table["the thesis says"], table["verdict"], strict=True)
    )


def test_rank_correlation_agrees_with_scipy_where_there_are_ties_and_nans():
    first, second = (
        pd.DataFrame(np.random.default_rng(n).integers(4, size=(20, 8))) for n in (1, 2)
    )
    second = second.astype(float).mask(np.eye(20, 8, dtype=bool))
    expected = [spearmanr(first.loc[n], second.loc[n], nan_policy="omit")[0] for n in range(20)]
    assert list(time_scales.compute_spearman(first, second[second.columns[::-1]])) == pytest.approx(
        expected
    )


def test_the_published_best_lengths():
    best = (
        2
        ** time_scales.compute_best_log_lengths(
            ml.stats.cell_means(published.load_scores("5.3"))
        ).iloc[0]
    )
    assert best[["phoenix", "beam_rider", "ice_hockey"]].tolist() == [1, 2, 16]
    assert np.isnan(best["boxing"])  # where every k scores 100


@pytest.mark.slow
def test_the_smoke_profile_decides_nothing():
    measured = load_stored_scores(get_resource_path(""), profile="smoke")
    assert {judge_claim(number, measured)[1] for number in CLAIMS} == {"undecided", "not testable"}
