"""The coverage and width of each interval. Run this file for the table in docs/statistics.md."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, expon, lognorm, norm

from mctslab import stats
from mctslab.replication import published

# The means of Table 5.3, without the two games whose scores are at their maximum.
THESIS_MEANS = published.load_scores("5.3").query("game not in ('boxing', 'enduro')")
# The hardest case: one ranking in every game, with best and worst half a standard deviation apart.
CLOSE_MEANS = THESIS_MEANS.assign(mean=np.tile(np.linspace(100, 113, 8), 8))
COEFFICIENT_OF_VARIATION = 0.25

SCENARIOS = {  # the true means and the noise distribution, whose skewness is 0, 0.95, 2, -2 and 0
    "normal": (THESIS_MEANS, norm()),
    "mildly skewed": (THESIS_MEANS, lognorm(0.3)),
    "exponential": (THESIS_MEANS, expon()),
    "near a ceiling": (THESIS_MEANS, beta(3, 0.35)),
    "nearly tied": (CLOSE_MEANS, norm()),
}


def sample_scores(scenario, episode_count, rng):
    means, distribution = SCENARIOS[scenario]
    rows = means.loc[means.index.repeat(episode_count)]
    draws = distribution.rvs(len(rows), random_state=rng)
    noise = COEFFICIENT_OF_VARIATION * (draws - distribution.mean()) / distribution.std()
    return rows[["game", "planner"]].assign(score=rows["mean"] * (1 + noise))


def get_true_means(scenario):
    return SCENARIOS[scenario][0]


# Each estimator returns the true values, and a table of their estimates, lower and upper bounds.
def estimate_means(scores, scenario):
    return get_true_means(scenario)["mean"], stats.describe(scores)[["mean", "low", "high"]]


def estimate_summary(column, scores, scenario):
    # Every cell's median is the same multiple of its mean, so both columns have one true value.
    true_values = stats.normalise(get_true_means(scenario)).mean()
    return true_values, stats.summary_intervals(scores)[[column, f"{column}_low", f"{column}_high"]]


def estimate_statistic(statistic, scores, scenario):
    true_values = statistic(stats.cell_means(get_true_means(scenario))).iloc[0]
    return true_values, stats.measure(scores, statistic, samples=400)


def estimate_bands(scores, scenario):
    table = stats.bands(scores)
    return stats.distribution(
        get_true_means(scenario), table.index.unique("level")
    ).unstack(), table


@cache
def get_true_improvement(scenario):
    large_sample = sample_scores(scenario, 4000, np.random.default_rng(0))
    return stats.probability_of_improvement(large_sample, "VTS", "CA8")


def estimate_improvement(scores, scenario):
    return [get_true_improvement(scenario)], [stats.improvement_interval(scores, "VTS", "CA8")]


def divide_by_ca8(means):
    return means.drop(columns="CA8").div(means["CA8"], level="game")


def rank_planners(means):
    return stats.planner_averages(stats.normalise_means(means)).rank(axis=1)


ESTIMATORS = {
    "a cell's mean": estimate_means,
    "a ratio of two means": partial(estimate_statistic, divide_by_ca8),
    "a normalised mean": partial(estimate_statistic, stats.normalise_means),
    "Table 5.4's average": partial(estimate_summary, "average"),
    "Table 5.4's median": partial(estimate_summary, "median"),
    "a planner's rank": partial(estimate_statistic, rank_planners),
    "a band, at one threshold": estimate_bands,
    "the probability of improvement": estimate_improvement,
}


def simulate_intervals(name, episode_count, scenario, run_count):
    """Return the true values, estimates, lower and upper bounds, each by run and by output."""
    rng, estimator = np.random.default_rng(episode_count), ESTIMATORS[name]
    samples = (sample_scores(scenario, episode_count, rng) for _ in range(run_count))
    runs = [np.column_stack(estimator(scores, scenario)) for scores in samples]
    return np.moveaxis(runs, -1, 0)


def get_coverage(true_values, low, high):
    return np.mean((low <= true_values + 1e-9) & (true_values - 1e-9 <= high))


def get_relative_width(estimates, low, high):
    """Return the median width over that of a normal 90% interval for the estimates' spread."""
    reference_widths = 2 * norm.ppf(0.95) * estimates.std(axis=0, ddof=1)
    return np.median(high - low, axis=0).sum() / reference_widths.sum()


# Upper bounds on the relative width with 3 and with 8 episodes per cell. An exact t interval has
# about 1.5 and 1.1. The intervals of normalised scores are conservative by design.
MAX_RELATIVE_WIDTHS = {
    "a cell's mean": {3: 1.7, 8: 1.2},
    "a ratio of two means": {3: 2.0, 8: 1.2},
    "a normalised mean": {3: 2.2, 8: 1.6},
    "Table 5.4's average": {3: 3.0, 8: 2.0},
    "Table 5.4's median": {3: 3.2, 8: 3.0},
    "a planner's rank": {3: 1.8, 8: 1.3},
    "a band, at one threshold": {3: 2.3, 8: 1.6},
    "the probability of improvement": {3: 1.7, 8: 1.3},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize(("episode_count", "scenario"), [(3, "normal"), (8, "mildly skewed")])
def test_interval_has_nominal_coverage_and_bounded_width(name, episode_count, scenario):
    true_values, estimates, low, high = simulate_intervals(name, episode_count, scenario, 20)
    coverage = get_coverage(true_values, low, high)
    assert coverage >= 0.87
    if name == "a cell's mean":  # the only interval that is exact
        assert coverage <= 0.93
    assert np.isfinite(high - low).all()
    assert get_relative_width(estimates, low, high) <= MAX_RELATIVE_WIDTHS[name][episode_count]


if __name__ == "__main__":

    def format_coverages(name, scenario):
        runs = (simulate_intervals(name, count, scenario, run_count=50) for count in (3, 5, 16))
        return ", ".join(f"{100 * get_coverage(true, *bounds):.0f}" for true, _, *bounds in runs)

    rows = {name: {key: format_coverages(name, key) for key in SCENARIOS} for name in ESTIMATORS}
    print(pd.DataFrame(rows).T.to_markdown())
