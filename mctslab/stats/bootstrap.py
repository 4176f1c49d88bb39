"""The thesis's confidence bands, from resampling the episodes of each cell (section 5.4.3)."""

import numpy as np
import pandas as pd

from mctslab import checks
from mctslab._jit.generator import derive_key
from mctslab.stats.normalisation import THRESHOLDS, distribution, get_tail_fraction, scale_min_max
from mctslab.stats.uncertainty import CONFIDENCE, MAX_SAMPLES, SAMPLES, get_upper_quantile
from mctslab.stats.validation import CELL_KEYS, select_for_intervals

MAX_DRAWS_PER_BATCH = 2**20


def bootstrap_bands(
    scores: pd.DataFrame, samples: int = SAMPLES, confidence: float = CONFIDENCE, seed: int = 0
) -> pd.DataFrame:
    """Return the table of `bands`, computed by the thesis's percentile bootstrap.

    With few episodes these bands are too narrow.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score.
    samples : int, default 10_000
        The number of resamples, at most one million.
    confidence : float, default 0.9
        The confidence level, strictly between 0 and 1.
    seed : int, default 0
        The seed of the resampling.

    Returns
    -------
    DataFrame
        The columns share, low and high, indexed by planner and level.

    Raises
    ------
    ValueError
        If `scores` is invalid, a cell has only one episode, or an argument is out of range.
    """
    samples = checks.check_integer("samples", samples, 1, MAX_SAMPLES)
    quantile = get_upper_quantile(confidence)
    scores, seed = select_for_intervals(scores), checks.check_integer("seed", seed, 0)
    fractions = distribution(scores, THRESHOLDS)
    # Seeded by the cell's names, so that neither the row order nor other cells change its draws.
    cells = {
        cell: _resample_means(values, samples, derive_key(seed, *map(str, cell)))
        for cell, values in scores.groupby(CELL_KEYS)["score"]
    }
    means = [[cells[game, planner] for planner in fractions] for game in scores["game"].unique()]
    normalised = scale_min_max(np.transpose(means, (2, 0, 1)))
    normalised = normalised[~np.isnan(normalised).all(axis=(1, 2))]  # drop if every game is tied
    # Sums over games are fastest when the samples are contiguous in memory.
    by_planner = np.ascontiguousarray(normalised.transpose(2, 1, 0))
    tails = [1 - quantile, quantile]
    bounds = [np.quantile(get_tail_fraction(by_planner, x), tails, axis=1) for x in THRESHOLDS]
    low, high = np.transpose(bounds, (1, 2, 0)).reshape(2, -1)
    return fractions.T.stack().to_frame("share").assign(low=low, high=high)


def _resample_means(values: pd.Series, samples: int, seed: int) -> np.ndarray:
    rng, episodes = np.random.default_rng(seed), np.sort(values.to_numpy())
    batch_size = max(1, MAX_DRAWS_PER_BATCH // len(episodes))
    sizes = (min(batch_size, samples - start) for start in range(0, samples, batch_size))
    return np.concatenate([rng.choice(episodes, (n, len(episodes))).mean(axis=1) for n in sizes])
