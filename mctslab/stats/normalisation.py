"""Inter-algorithm normalisation (thesis, equation 5.1), and the statistics of normalised scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mctslab.stats.validation import CELL_KEYS, check_names, select_complete_games

THRESHOLDS = np.arange(101) / 100
TOLERANCE = 1e-12  # the relative rounding error between means of equal scores


def scale_min_max(values: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Scale the last axis, the planners, to 0 (worst) to 1 (best). A tie of all gives NaN.

    The minimum and the maximum are those of `reference`, if it is given.
    """
    reference = values if reference is None else reference
    low, high = reference.min(axis=-1, keepdims=True), reference.max(axis=-1, keepdims=True)
    is_tied = high - low <= TOLERANCE * np.maximum(abs(low), abs(high))
    return (values - low) / np.where(is_tied, np.nan, high - low)


def get_tail_fraction(normalised: np.ndarray, threshold: float) -> np.ndarray:
    """Return the fraction of the untied games, on axis -2, that score at least `threshold`."""
    return (normalised >= threshold - TOLERANCE).sum(axis=-2) / (normalised >= 0).sum(axis=-2)


def normalise(scores: pd.DataFrame, statistic: str = "mean") -> pd.DataFrame:
    """Scale each cell's mean or median from 0 for its game's worst planner to 1 for the best.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score. Or one row per cell, as in
        the thesis's tables, with the column mean or median in place of score.
    statistic : {"mean", "median"}, default "mean"
        The statistic of each cell to normalise.

    Returns
    -------
    DataFrame
        One row per game and one column per planner. A game in which all planners tie is dropped.

    Raises
    ------
    ValueError
        If `scores` is invalid, `statistic` is unknown, or all planners tie in every game.

    Examples
    --------
    >>> import pandas as pd
    >>> scores = pd.DataFrame({"game": "pong", "planner": list("ABC"), "score": [10, 30, 15]})
    >>> ml.stats.normalise(scores).loc["pong"].to_dict()
    {'A': 0.0, 'B': 1.0, 'C': 0.25}
    """
    check_names("statistic", [statistic], ("mean", "median"))
    return _drop_tied_games(_scale_cells(select_complete_games(scores, statistic), statistic))


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each planner's normalised score, averaged over games, as in the thesis's Table 5.4.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score. Or one row per cell, with
        the columns mean and median in place of score.

    Returns
    -------
    DataFrame
        One row per planner. Both columns are means over games: average is that of the normalised
        means, and median that of the normalised medians.

    Raises
    ------
    ValueError
        If `scores` is invalid, or all planners tie in every game.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = [("pong", "A", 1), ("pong", "B", 3), ("qbert", "A", 50), ("qbert", "B", 70)]
    >>> ml.stats.summary(pd.DataFrame(rows, columns=["game", "planner", "score"])).to_dict()
    {'average': {'A': 0.0, 'B': 1.0}, 'median': {'A': 0.0, 'B': 1.0}}
    """
    scores = select_complete_games(scores, "mean", "median")
    means, medians = _drop_tied_games(_scale_cells(scores, "mean")), _scale_cells(scores, "median")
    return pd.DataFrame({"average": means.mean(), "median": medians.mean()})


def median_over_games(scores: pd.DataFrame) -> pd.Series:
    """Return the median over games of each planner's normalised means.

    The column "Median" of the thesis's Table 5.4 is a different statistic: see `summary`.

    Parameters
    ----------
    scores : DataFrame
        One row per episode or per cell, as for `normalise`.

    Returns
    -------
    Series
        The medians, indexed by planner.

    Raises
    ------
    ValueError
        If `scores` is invalid, or all planners tie in every game.
    """
    return normalise(scores).median().rename("median over games")


def distribution(
    scores: pd.DataFrame, levels: Sequence[float] | np.ndarray | None = None
) -> pd.DataFrame:
    """Return the fraction of games in which a planner's normalised mean reaches each threshold.

    Parameters
    ----------
    scores : DataFrame
        One row per episode or per cell, as for `normalise`.
    levels : array_like of float, optional
        The thresholds. The default is every value at which a curve steps, so the curves are exact.

    Returns
    -------
    DataFrame
        One row per threshold and one column per planner.

    Raises
    ------
    ValueError
        If `scores` is invalid, or all planners tie in every game.
    """
    table = normalise(scores)
    levels = np.unique(table) if levels is None else levels
    fractions = [get_tail_fraction(table.to_numpy(), level) for level in levels]
    return pd.DataFrame(fractions, pd.Index(levels, name="level"), table.columns)


def interquartile_mean(scores: pd.DataFrame) -> pd.Series:
    """Return the mean of the middle 50% of each planner's normalised episode scores.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score. Games have equal weights.

    Returns
    -------
    Series
        The interquartile means, indexed by planner.

    Raises
    ------
    ValueError
        If `scores` is invalid, or all planners tie in every game.
    """
    scores = select_complete_games(scores)
    means = pivot_cells(scores, "mean").loc[_drop_tied_games(_scale_cells(scores, "mean")).index]
    scores = scores[scores["game"].isin(means.index)]
    low, high = scores["game"].map(means.min(axis=1)), scores["game"].map(means.max(axis=1))
    episodes = scores.assign(
        score=(scores["score"] - low) / (high - low),
        weight=1 / scores.groupby(CELL_KEYS)["score"].transform("size") / len(means),
    )

    def trim_mean(rows: pd.DataFrame) -> float:
        rows = rows.sort_values("score")
        cumulative_weights = np.clip(np.concatenate([[0], rows["weight"].cumsum()]), 0.25, 0.75)
        return float(np.average(rows["score"], weights=np.diff(cumulative_weights)))

    return episodes.groupby("planner", sort=False).apply(trim_mean).rename("interquartile mean")


def pivot_cells(scores: pd.DataFrame, statistic: str) -> pd.DataFrame:
    """Return each cell's `statistic` in a table of games by planners, in the order of `scores`."""
    if "score" not in scores and scores.duplicated(CELL_KEYS).any():
        raise ValueError('scores without the column "score" must have one row per game and planner')
    column = "score" if "score" in scores else statistic
    table = scores.groupby(CELL_KEYS)[column].agg(statistic).unstack()
    return table.reindex(index=scores["game"].unique(), columns=scores["planner"].unique())


def _scale_cells(scores: pd.DataFrame, statistic: str) -> pd.DataFrame:
    table = pivot_cells(scores, statistic)
    return pd.DataFrame(scale_min_max(table.to_numpy()), table.index, table.columns)


def _drop_tied_games(table: pd.DataFrame) -> pd.DataFrame:
    if table.isna().all(axis=None):
        raise ValueError(f"cannot normalise scores: {', '.join(map(str, table))} tie in every game")
    return table.dropna()
