"""Tests of the claim that a statistic lies in a given range."""

import math
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mctslab.stats.intervals import Statistic, estimate_cells, wrap_for_arrays
from mctslab.stats.means import cell_means
from mctslab.stats.uncertainty import CONFIDENCE, delta_method_interval, is_step_function
from mctslab.stats.validation import check_scores

MIN_EPISODES = 3  # per cell: the smallest count for which the intervals' coverage is measured
SAMPLE_SIZES = sorted(base * 2**power for base in (3, 4) for power in range(9))  # 3, 4, 6 ... 1024
OUTCOMES = "holds", "fails", "undecided", "not testable"


def judge(
    scores: pd.DataFrame,
    statistic: Statistic,
    *,
    above: float = -math.inf,
    below: float = math.inf,
    confidence: float = CONFIDENCE,
) -> pd.DataFrame | pd.Series:
    """Test the claim that a function of the cell means lies between `above` and `below`.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score.
    statistic : callable
        A function of the cell means, as for `measure`. A count or a rank stays undecided, with a
        warning.
    above, below : float, default -inf and inf
        The exclusive bounds of the claimed range. At least one must be finite.
    confidence : float, default 0.9
        The confidence level, strictly between 0 and 1.

    Returns
    -------
    Series or DataFrame
        The result of `measure`, with three more entries. episodes is the count of the smallest
        cell. outcome is "holds" if the interval is inside the range, "fails" if they are disjoint,
        and "undecided" otherwise or if a cell has under 3 episodes. For an undecided claim, needed
        is the episode count per cell that would decide it, given the same means and standard
        deviations. It is missing if 1,024 would not suffice.

    Raises
    ------
    ValueError
        If `scores` is invalid, the range is empty or unbounded, or `confidence` is out of range.

    Examples
    --------
    >>> import pandas as pd
    >>> scores = pd.DataFrame({"game": "pong", "planner": [*"AAABBB"], "score": [4, 5, 6, 3, 3, 3]})
    >>> result = ml.stats.judge(scores, lambda means: means["A"] - means["B"], above=1.5)
    >>> result[["outcome", "needed"]].to_dict("index")
    {'pong': {'outcome': 'undecided', 'needed': 16}}
    """
    if not above < below or (above, below) == (-math.inf, math.inf):
        raise ValueError(f"above={above} and below={below} give an empty or unbounded range")
    cells, means = estimate_cells(check_scores(scores)), cell_means(scores)
    function, values = wrap_for_arrays(statistic, means), statistic(means)
    episode_count = cells.episode_counts.min()
    table = pd.DataFrame({"value": pd.DataFrame(values).iloc[0], "low": np.nan, "high": np.nan})
    table = table.assign(episodes=episode_count, outcome="undecided", needed=np.nan)

    def compute_bounds(sample_size: int) -> np.ndarray:
        """Return the bounds as they would be with at least `sample_size` episodes per cell."""
        counts = np.maximum(cells.episode_counts, sample_size)
        errors = cells.standard_errors * np.sqrt(cells.episode_counts / counts)
        scaled = cells._replace(standard_errors=errors, episode_counts=counts)
        return np.where(is_discrete, np.nan, delta_method_interval(scaled, function, confidence))

    def classify_bounds(bounds: np.ndarray) -> np.ndarray:
        low, high = bounds
        conditions = [(above < low) & (high < below), (high <= above) | (below <= low)]
        return np.select(conditions, ["holds", "fails"], "undecided")

    if episode_count > 1:
        is_discrete = is_step_function(cells, function)
        bounds = compute_bounds(episode_count)
        table[["low", "high"]] = bounds.T
        if episode_count >= MIN_EPISODES:
            table["outcome"] = classify_bounds(bounds)
            if is_discrete.any():
                message = "a count or a rank stays undecided: judge the underlying difference"
                warnings.warn(message, stacklevel=2)
        for sample_size in SAMPLE_SIZES:
            is_pending = (table["outcome"] == "undecided") & table["needed"].isna()
            if sample_size > episode_count and is_pending.any():
                outcomes = classify_bounds(compute_bounds(sample_size))
                table.loc[is_pending & (outcomes != "undecided"), "needed"] = sample_size
    table = table.astype({"needed": "Int64"})
    return table if isinstance(values, pd.DataFrame) else table.iloc[0].rename(None)


def verdict(outcomes: Iterable[str]) -> str:
    """Combine the outcomes of a claim's parts into one verdict.

    Parameters
    ----------
    outcomes : iterable of str
        Each is an outcome of `judge`, or "not testable".

    Returns
    -------
    str
        "replicated", "partly replicated", "not replicated", "undecided" or "not testable".

    Raises
    ------
    ValueError
        If `outcomes` is empty, or contains another string.

    Examples
    --------
    >>> ml.stats.verdict(["holds", "fails"])
    'partly replicated'
    """
    distinct = set(outcomes)
    if not distinct or distinct.difference(OUTCOMES):
        raise ValueError(f"outcomes must be one or more of {OUTCOMES}, not {sorted(distinct)}")
    if distinct == {"not testable"}:
        return "not testable"
    if "fails" in distinct:
        return "partly replicated" if "holds" in distinct else "not replicated"
    if "undecided" in distinct:
        return "undecided"
    return "replicated" if distinct == {"holds"} else "partly replicated"
