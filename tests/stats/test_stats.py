import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from mctslab import stats
from mctslab.replication import published


def make_scores(**games):
    rows = [
        (game, planner, score)
        for game, cells in games.items()
        for planner, scores in cells.items()
        for score in scores
    ]
    return pd.DataFrame(rows, columns=["game", "planner", "score"])


def make_random_scores(seed, game_count=4, episode_count=4):
    rng = np.random.default_rng(seed)
    return make_scores(
        **{f"g{n}": {p: rng.normal(size=episode_count) for p in "ZAM"} for n in range(game_count)}
    )


SMALL_SCORES = make_scores(
    first={"A": [0, 0, 30], "B": [2, 2, 2], "C": [4, 4, 4]},
    tied={"A": [0.1] * 3, "B": [0.1] * 3, "C": [0.1] * 3},
    second={"A": [-8, -8, -8], "B": [0, 0, 0], "C": [-6, -6, -6]},
)


def test_published_table_5_3_gives_published_table_5_4():
    actual, expected = stats.summary(published.load_scores("5.3")), published.load_summary()
    assert expected.size == 16
    pd.testing.assert_frame_equal(
        actual.round(6), expected, check_index_type=False, check_exact=True
    )


def test_summary_matches_known_values():
    assert stats.normalise(SMALL_SCORES).to_dict("index") == {
        "first": {"A": 1, "B": 0, "C": 0.25},
        "second": {"A": 0, "B": 1, "C": 0.25},
    }
    assert stats.summary(SMALL_SCORES).to_dict("list") == {
        "average": [0.5, 0.5, 0.25],
        "median": [0, 0.75, 0.625],
    }
    assert stats.distribution(SMALL_SCORES)["C"].to_dict() == {0: 1, 0.25: 1, 1: 0}


@given(st.integers(0, 999))
def test_area_under_distribution_equals_average(seed):
    fractions = stats.distribution(scores := make_random_scores(seed))
    areas = np.diff(fractions.index) @ fractions.to_numpy()[1:]
    assert areas == pytest.approx(stats.summary(scores)["average"].to_numpy())


@given(st.integers(0, 999), st.floats(0.01, 1e6), st.floats(-100, 100))
def test_summary_is_invariant_to_affine_scaling_of_a_game(seed, scale, shift):
    scores = make_random_scores(seed)
    transformed = scores.assign(
        score=scores["score"].mask(scores["game"] == "g1", scores["score"] * scale + shift)
    )
    pd.testing.assert_frame_equal(stats.summary(scores), stats.summary(transformed), atol=1e-6)


def test_bootstrap_bands_match_enumeration_of_all_resamples():
    cells = {"A": [0, 10, 10], "B": [4, 4, 5], "C": [1, 2, 9]}
    means = [[np.mean(draw) for draw in itertools.product(v, repeat=3)] for v in cells.values()]
    outcomes = np.array(list(itertools.product(*means)))
    outcomes = outcomes[np.ptp(outcomes, axis=1) > 0]
    b = (outcomes[:, 1] - outcomes.min(axis=1)) / np.ptp(outcomes, axis=1)
    band = stats.bootstrap_bands(make_scores(only=cells), confidence=0.5).loc["B"]
    compared_count = 0
    for level, row in band.iterrows():
        probability = (b >= level - 1e-12).mean()
        if min(abs(probability - 0.25), abs(probability - 0.75)) > 0.02:
            assert (row["low"], row["high"]) == (probability > 0.75, probability > 0.25)
            compared_count += 1
    assert compared_count > 60
    assert (band["low"] < band["high"]).any()


@given(st.integers(0, 999), st.integers(2, 9), st.integers(2, 9), st.floats(0.5, 0.99))
def test_mean_has_student_interval_and_difference_has_welch_interval(seed, m, n, confidence):
    rng = np.random.default_rng(seed)
    a, b = rng.exponential(size=m), rng.normal(size=n)
    scores = make_scores(game={"A": a, "B": b})
    mean = stats.describe(scores, confidence=confidence).iloc[0][["low", "high"]]
    expected = scipy.stats.ttest_1samp(a, 0).confidence_interval(confidence)
    assert tuple(mean) == pytest.approx(tuple(expected))
    difference = stats.measure(scores, lambda means: means["A"] - means["B"], confidence=confidence)
    welch = scipy.stats.ttest_ind(a, b, equal_var=False).confidence_interval(confidence)
    # The interval is never narrower than that of either mean.
    margins = [scipy.stats.ttest_1samp(x, 0).confidence_interval(confidence) for x in (a, b)]
    width = max(np.ptp(bounds) for bounds in (welch, *margins))
    assert difference.iloc[0][["low", "high"]].tolist() == pytest.approx(
        np.mean(welch) + np.array([-width, width]) / 2
    )


def test_intervals_ignore_row_order_and_only_bootstrap_uses_seed():
    scores = make_random_scores(0)
    shuffled = scores.sample(frac=1, random_state=0)
    for function in (
        stats.summary_intervals,
        stats.bands,
        partial(stats.bootstrap_bands, samples=50),
    ):
        first = function(scores)
        pd.testing.assert_frame_equal(first, function(shuffled).loc[first.index])
    assert not first.equals(stats.bootstrap_bands(scores, samples=50, seed=1))
    results = [stats.measure(scores, lambda m: m["A"] / m["Z"], seed=seed) for seed in (1, 2)]
    assert results[0].equals(results[1])


def test_band_counts_games_whose_bounds_reach_threshold():
    # B's interval is 5 ± 2.92 / sqrt(3) of 10 in the first game, which is 0.33 to 0.67.
    extremes = {"A": [0, 0, 0], "C": [10, 10, 10]}
    scores = make_scores(first=extremes | {"B": [4, 5, 6]}, second=extremes | {"B": [9, 9, 9]})
    band = stats.bands(scores).loc["B"].loc[[0.33, 0.34, 0.66, 0.67, 0.91]]
    assert band["low"].tolist() == [1, 0.5, 0.5, 0.5, 0]
    assert band["high"].tolist() == [1, 1, 1, 0.5, 0]


def test_rank_has_monte_carlo_interval_when_no_single_cell_changes_it():
    cells = {"A": [-1, 0, 1] * 3, "B": [-0.9, 0.1, 1.1] * 3}
    scores = make_scores(**{f"g{n}": cells for n in range(12)})

    def get_rank(means):
        return stats.planner_averages(means).rank(axis=1)["A"]

    assert stats.measure(scores, get_rank).tolist() == [1, 1, 2]
    with pytest.warns(UserWarning, match="a count or a rank stays undecided"):
        assert stats.judge(scores, get_rank, below=2)["outcome"] == "undecided"


@given(st.integers(0, 999))
def test_interquartile_mean_matches_scipy(seed):
    scores = make_random_scores(seed)
    means = scores.groupby(["game", "planner"])["score"].mean().unstack()
    a_scores = scores[scores["planner"] == "A"].set_index("game")["score"]
    low, high = means.min(axis=1), means.max(axis=1)
    expected = scipy.stats.trim_mean((a_scores - low) / (high - low), 0.25)
    assert stats.interquartile_mean(scores)["A"] == pytest.approx(expected)


def test_pairwise_statistics_match_known_values():
    scores = make_scores(
        separated={"A": [5, 6, 7, 8], "B": [1, 2, 3, 4]}, tied={"A": [1] * 4, "B": [1] * 4}
    )
    tests = stats.rank_sum(scores, "A", "B")
    assert tests["p_value"].tolist() == pytest.approx([2 / 70, 1])
    assert stats.probability_of_improvement(scores, "A", "B") == 0.75
    assert stats.probability_of_improvement(scores, "B", "A") == 0.25


@pytest.mark.parametrize("wins", range(5))
def test_improvement_over_constant_planner_has_exact_binomial_interval(wins):
    scores = make_scores(game={"A": [9] * wins + [1] * (4 - wins), "B": [5] * 4})
    expected = scipy.stats.binomtest(wins, 4).proportion_ci(0.9)
    actual = stats.improvement_interval(scores, "A", "B")
    assert actual.tolist() == pytest.approx([wins / 4, *expected])


def get_difference(means):
    return (means["A"] - means["B"])["game"]


def test_outcome_depends_on_both_bounds():
    scores = make_scores(game={"A": [4, 5, 6], "B": [3, 3, 3]})  # A leads by 2 ± 1.69
    claims = [{"above": 0}, {"above": 1}, {"above": 4}, {"below": 0}, {"above": 0, "below": 3}]
    outcomes = [stats.judge(scores, get_difference, **claim)["outcome"] for claim in claims]
    assert outcomes == ["holds", "undecided", "fails", "fails", "undecided"]
    with pytest.raises(ValueError, match="empty or unbounded range"):
        stats.judge(scores, get_difference)


def test_needed_is_first_sample_size_that_decides_claim():
    scores = make_scores(game={"A": [4, 5, 6], "B": [3, 3, 3]})
    # With a standard deviation of 1, 12 episodes give a margin of 0.52, and 16 give 0.44.
    assert stats.judge(scores, get_difference, above=1.5)["needed"] == 16
    assert stats.judge(scores, get_difference, above=2.5)["needed"] == 16
    assert pd.isna(stats.judge(scores, get_difference, above=2)["needed"])


def test_claim_is_undecided_with_two_episodes():
    result = stats.judge(make_scores(game={"A": [100, 101], "B": [0, 1]}), get_difference, above=0)
    assert (result["outcome"], result["needed"]) == ("undecided", 3)


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        (["holds", "holds"], "replicated"),
        (["holds", "fails", "undecided"], "partly replicated"),
        (["holds", "not testable"], "partly replicated"),
        (["holds", "undecided"], "undecided"),
        (["not testable", "undecided"], "undecided"),
        (["fails", "undecided"], "not replicated"),
        (["not testable"], "not testable"),
    ],
)
def test_verdict_combines_outcomes(outcomes, expected):
    assert stats.verdict(outcomes) == expected


AGGREGATIONS = [
    stats.summary,
    stats.normalise,
    stats.bands,
    stats.bootstrap_bands,
    stats.summary_intervals,
    stats.interquartile_mean,
]


@pytest.mark.parametrize("aggregate", AGGREGATIONS)
def test_incomplete_game_is_omitted_with_warning(aggregate):
    scores = make_random_scores(0)
    incomplete = scores.query("not (game == 'g2' and planner == 'A')")
    with pytest.warns(stats.UnevenScores, match="Missing: A on g2"):
        result = aggregate(incomplete)
    assert result.equals(aggregate(scores.query("game != 'g2'")))


def test_uneven_episode_counts_warn_with_smallest_cells():
    with pytest.warns(stats.UnevenScores, match="3 to 4 episodes. Fewest: Z on g0"):
        stats.summary(make_random_scores(0)[1:])


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (SMALL_SCORES.drop(columns="score"), "no column score"),
        (SMALL_SCORES[:0], "no rows"),
        (SMALL_SCORES.replace(30, np.nan), "not a finite number: A on first"),
        (SMALL_SCORES.assign(settings=["x"] + ["y"] * 26), "must not be pooled: A on first"),
        (SMALL_SCORES.assign(settings="x", seed=0), "listed twice"),
        (SMALL_SCORES.query("game == 'tied'"), "tie in every game"),
        (make_scores(first={"A": [1]}, second={"B": [1]}), "no game has scores for every planner"),
    ],
)
def test_invalid_scores_are_rejected(scores, message):
    with pytest.raises(ValueError, match=message):
        stats.summary(scores)


def test_measure_matches_built_in_intervals():
    rng = np.random.default_rng(0)
    rows = [(g, p, rng.normal()) for g in "xy" for p in "ba" for _ in range(6)]
    scores = pd.DataFrame(rows, columns=["game", "planner", "score"])
    cells = stats.measure(scores, lambda means: means).swaplevel()
    described = stats.describe(scores).loc[cells.index]
    np.testing.assert_allclose(cells, described[["mean", "low", "high"]])
    average = stats.measure(scores, lambda means: stats.normalise_means(means)["a"].mean(axis=1))
    expected = stats.summary_intervals(scores).loc["a", ["average", "average_low", "average_high"]]
    np.testing.assert_allclose(average.clip(0, 1), expected)


def test_reference_planners_set_range_that_others_can_exceed():
    table = pd.DataFrame({"game": "x", "planner": list("abc"), "mean": [10, 20, 25]})
    means = stats.cell_means(table)
    assert stats.normalise_means(means, ["a", "b"]).iloc[0].tolist() == [0, 1, 1.5]
    result = stats.measure(table, lambda means: means["c"]["x"])
    assert result.isna().tolist() == [False, True, True]
    with pytest.raises(ValueError, match="unknown planner 'd'"):
        stats.normalise_means(means, ["a", "d"])
