"""Tables of scores with confidence intervals."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import beta
from scipy.stats import t as student_t

from mctslab.stats.means import cell_means
from mctslab.stats.normalisation import THRESHOLDS, TOLERANCE, distribution, scale_min_max, summary
from mctslab.stats.pairwise import probability_of_improvement
from mctslab.stats.uncertainty import (
    CONFIDENCE,
    SAMPLES,
    ArrayStatistic,
    CellEstimates,
    delta_method_interval,
    get_upper_quantile,
    is_step_function,
    monte_carlo_interval,
)
from mctslab.stats.validation import CELL_KEYS, check_scores, select_for_intervals, select_planners

type Statistic = Callable[[pd.DataFrame], pd.DataFrame | pd.Series | np.ndarray]


def describe(scores: pd.DataFrame, *, confidence: float = CONFIDENCE) -> pd.DataFrame:
    """Return each cell's episode count, mean with Student's t interval, and median.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score.
    confidence : float, default 0.9
        The confidence level, strictly between 0 and 1.

    Returns
    -------
    DataFrame
        The columns episodes, mean, low, high and median, indexed by game and planner. low and high
        bound the mean, and are NaN for a cell with one episode.

    Raises
    ------
    ValueError
        If `scores` is invalid, or `confidence` is out of range.

    Examples
    --------
    >>> import pandas as pd
    >>> scores = pd.DataFrame({"game": "pong", "planner": "A", "score": [4, 5, 6]})
    >>> ml.stats.describe(scores).round(2).to_dict("records")
    [{'episodes': 3, 'mean': 5.0, 'low': 3.31, 'high': 6.69, 'median': 5.0}]
    """
    cells = check_scores(scores).groupby(CELL_KEYS, sort=False)["score"]
    table = cells.agg(episodes="size", mean="mean", median="median")
    margin = student_t.ppf(get_upper_quantile(confidence), table["episodes"] - 1) * cells.sem()
    table["low"], table["high"] = table["mean"] - margin, table["mean"] + margin
    return table[["episodes", "mean", "low", "high", "median"]]


def summary_intervals(scores: pd.DataFrame, *, confidence: float = CONFIDENCE) -> pd.DataFrame:
    """Return the table of `summary`, with a delta-method confidence interval for each column.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score.
    confidence : float, default 0.9
        The confidence level, strictly between 0 and 1.

    Returns
    -------
    DataFrame
        One row per planner, with the columns average, average_low, average_high, median,
        median_low and median_high.

    Raises
    ------
    ValueError
        If `scores` is invalid, a cell has only one episode, or `confidence` is out of range.
    """
    scores = select_for_intervals(scores)
    table = summary(scores)

    def average_games(rows: np.ndarray) -> np.ndarray:
        return np.ma.masked_invalid(_normalise_rows(rows, len(table))).mean(axis=1).filled(np.nan)

    for column, statistic in ("average", "mean"), ("median", "median"):
        bounds = delta_method_interval(estimate_cells(scores, statistic), average_games, confidence)
        for name, bound in zip(("low", "high"), bounds.clip(0, 1), strict=True):
            table[f"{column}_{name}"] = pd.Series(bound, table.index.sort_values())
    return table.sort_index(axis=1, key=lambda names: names.str[0], kind="stable")


def bands(scores: pd.DataFrame, *, confidence: float = CONFIDENCE) -> pd.DataFrame:
    """Return each planner's score distribution, with a pointwise confidence band.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score.
    confidence : float, default 0.9
        The confidence level, strictly between 0 and 1.

    Returns
    -------
    DataFrame
        Indexed by planner and level, a threshold from 0 to 1 in steps of 0.01. The columns are the
        fractions of games in which the threshold is reached by the normalised mean (share), by its
        lower bound (low), and by its upper bound (high).

    Raises
    ------
    ValueError
        If `scores` is invalid, a cell has only one episode, or `confidence` is out of range.
    """
    scores = select_for_intervals(scores)
    fractions = distribution(scores, THRESHOLDS)
    indices = fractions.columns.sort_values().get_indexer(fractions.columns)

    def normalise_game(rows: np.ndarray) -> np.ndarray:
        return _normalise_rows(rows, len(indices))[:, 0, indices]

    games = [estimate_cells(rows) for _, rows in scores.groupby("game")]
    bounds = np.array([delta_method_interval(cells, normalise_game, confidence) for cells in games])
    bounds = bounds[~np.isnan(bounds).any(axis=(1, 2))].clip(0, 1)  # tied games are NaN
    low, high = (bounds[..., None] >= THRESHOLDS - TOLERANCE).mean(axis=0).reshape(2, -1)
    return fractions.T.stack().to_frame("share").assign(low=low, high=high)


def improvement_interval(
    scores: pd.DataFrame, first: str, second: str, *, confidence: float = CONFIDENCE
) -> pd.Series:
    """Return `probability_of_improvement` with a confidence interval.

    Its variance is at most that of the fraction of wins in disjoint pairs of episodes (Birnbaum
    and Klose's bound), so the interval is the Clopper-Pearson interval for that number of pairs.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score.
    first, second : str
        The planners to compare.
    confidence : float, default 0.9
        The confidence level, strictly between 0 and 1.

    Returns
    -------
    Series
        The entries value, low and high.

    Raises
    ------
    ValueError
        If `scores` is invalid, a planner is unknown, a cell has only one episode, or `confidence`
        is out of range.
    """
    scores = select_for_intervals(select_planners(scores, first, second))
    quantile = get_upper_quantile(confidence)
    value = probability_of_improvement(scores, first, second)
    pairs_per_game = scores.groupby(CELL_KEYS).size().groupby("game").min()
    effective_pairs = len(pairs_per_game) ** 2 / (1 / pairs_per_game).sum()
    wins, losses = value * effective_pairs, (1 - value) * effective_pairs
    low = beta.ppf(1 - quantile, wins, losses + 1) if wins else 0.0
    high = beta.ppf(quantile, wins + 1, losses) if losses else 1.0
    return pd.Series({"value": value, "low": low, "high": high})


def measure(
    scores: pd.DataFrame,
    statistic: Statistic,
    samples: int = SAMPLES,
    confidence: float = CONFIDENCE,
    seed: int = 0,
) -> pd.DataFrame | pd.Series:
    """Evaluate any function of the cell means, with a confidence interval.

    The interval comes from the delta method. For a count, a rank, or a statistic that no single
    cell can change, it comes from Monte Carlo sampling.

    Parameters
    ----------
    scores : DataFrame
        One row per episode or per cell, as for `cell_means`.
    statistic : callable
        Takes a table with the columns of `cell_means` and many rows. Returns a Series or a
        DataFrame with one row per input row.
    samples : int, default 10_000
        The number of Monte Carlo samples, at most one million.
    confidence : float, default 0.9
        The confidence level, strictly between 0 and 1.
    seed : int, default 0
        The seed of the Monte Carlo samples.

    Returns
    -------
    Series or DataFrame
        The entries value, low and high. If `statistic` returns a DataFrame, they are columns, with
        one row per column of it. The bounds are NaN unless every cell has at least 2 episodes.

    Raises
    ------
    ValueError
        If `scores` is invalid or has over 5,000 cells, an argument is out of range, or `statistic`
        returns the wrong number of rows.

    Examples
    --------
    >>> import pandas as pd
    >>> scores = pd.DataFrame({"game": "pong", "planner": [*"AAABBB"], "score": [4, 5, 6, 3, 3, 3]})
    >>> difference = ml.stats.measure(scores, lambda means: means["A"] - means["B"])
    >>> difference.loc["pong"].round(2).to_dict()
    {'value': 2.0, 'low': 0.31, 'high': 3.69}
    """
    means = cell_means(scores)
    values = statistic(means)
    table = pd.DataFrame({"value": pd.DataFrame(values).iloc[0], "low": np.nan, "high": np.nan})
    if "score" in scores and scores.groupby(CELL_KEYS).size().min() > 1:
        cells, function = estimate_cells(check_scores(scores)), wrap_for_arrays(statistic, means)
        table[["low", "high"]] = delta_method_interval(cells, function, confidence).T
        is_sampled = is_step_function(cells, function) | (table["low"] == table["high"]).to_numpy()
        if is_sampled.any():
            table.loc[is_sampled, ["low", "high"]] = monte_carlo_interval(
                cells, lambda rows: function(rows)[:, is_sampled], samples, confidence, seed
            ).T
    return table if isinstance(values, pd.DataFrame) else table.iloc[0].rename(None)


def estimate_cells(scores: pd.DataFrame, statistic: str = "mean") -> CellEstimates:
    """Return each cell's "mean" or "median" and standard error, in the order of `cell_means`."""
    cells = scores.groupby(["planner", "game"])["score"]
    errors = cells.sem()
    if statistic == "median":  # the first estimate assumes normality, and the second many episodes
        errors = np.maximum(np.sqrt(np.pi / 2) * errors, cells.agg(_maritz_jarrett_error))
    values, counts = cells.agg(statistic).to_numpy(), cells.size().to_numpy()
    return CellEstimates(values, np.asarray(errors), counts)


def wrap_for_arrays(statistic: Statistic, means: pd.DataFrame) -> ArrayStatistic:
    """Return `statistic` as a function of arrays whose columns are those of `means`."""

    def evaluate(rows: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # a perturbed mean may leave the domain of a logarithm
            results = pd.DataFrame(statistic(pd.DataFrame(rows, columns=means.columns)))
        if len(results) != len(rows):
            raise ValueError(
                f"statistic returned {len(results)} rows for {len(rows)}: does it lack axis=1?"
            )
        return results.to_numpy(float)

    return evaluate


def _normalise_rows(rows: np.ndarray, planner_count: int) -> np.ndarray:
    """Normalise rows of cells in the order of `estimate_cells`, to (rows, games, planners)."""
    return scale_min_max(rows.reshape(len(rows), planner_count, -1).swapaxes(1, 2))


def _maritz_jarrett_error(scores: pd.Series) -> float:
    """Return the exact standard deviation of a resample's median: the median's standard error."""
    sorted_scores, median_rank = np.sort(scores), (len(scores) + 1) / 2
    weights = np.diff(beta.cdf(np.linspace(0, 1, len(scores) + 1), median_rank, median_rank))
    deviations = sorted_scores - np.median(sorted_scores)
    return float(np.sqrt(weights @ (deviations - weights @ deviations) ** 2))
