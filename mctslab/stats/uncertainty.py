"""Propagation of the cells' standard errors to a statistic of their means, on NumPy arrays.

Bootstrap intervals are too narrow with few episodes. These use Student's t distribution instead,
and allow for bias: noise raises the maximum of several means, and shrinks normalised scores
towards 0.5. docs/statistics.md gives their coverage.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import t as student_t

from mctslab import checks

SAMPLES, CONFIDENCE = 10_000, 0.9  # the defaults
MAX_SAMPLES, MAX_CELLS = 1_000_000, 5_000

type ArrayStatistic = Callable[[np.ndarray], np.ndarray]  # shape (rows, cells) to (rows, outputs)


class CellEstimates(NamedTuple):
    """Each cell's mean or median, its standard error, and its episode count."""

    values: np.ndarray
    standard_errors: np.ndarray
    episode_counts: np.ndarray


def get_upper_quantile(confidence: float) -> float:
    if checks.check_real("confidence", confidence, 0, 1) in (0, 1):
        raise ValueError(f"confidence must be strictly between 0 and 1, not {confidence}")
    return (1 + confidence) / 2


def delta_method_interval(
    cells: CellEstimates, statistic: ArrayStatistic, confidence: float
) -> np.ndarray:
    """Return the lower and upper bounds of a continuous statistic, with shape (2, outputs).

    This is the second-order delta method. Its derivatives are central differences between the
    bounds of each cell's t interval, so it is deterministic. For a sum of means it gives Welch's
    interval.
    """
    quantile, cell_count = get_upper_quantile(confidence), len(cells.values)
    checks.check_integer("the number of cells (games times planners)", cell_count, 1, MAX_CELLS)
    cell_df = cells.episode_counts[:, None] - 1  # degrees of freedom
    t_critical = student_t.ppf(quantile, cell_df)
    offsets = np.diag(cells.standard_errors) * t_critical
    results = statistic(cells.values + np.vstack([np.zeros(cell_count), offsets, -offsets]))
    results = np.where(np.isfinite(results), results, np.nan)
    estimate = results[0]
    forward, backward = np.split(results[1:] - estimate, 2)
    slope, curvature = (forward - backward) / 2, (forward + backward) / 2
    variances = (slope / t_critical) ** 2 + 2 * (curvature / t_critical**2) ** 2
    variance = variances.sum(axis=0)
    with np.errstate(invalid="ignore"):
        # Satterthwaite's degrees of freedom grow with the number of cells that contribute variance.
        effective_df = 1 / ((variances / variance) ** 2 / cell_df).sum(axis=0)
    margin = np.where(variance == 0, 0, student_t.ppf(quantile, effective_df) * np.sqrt(variance))
    # Positive curvature means that a cell's noise biases the statistic upwards, so the true value
    # may be lower. Biases of opposite signs are too uncertain to cancel, so each widens one bound.
    low = estimate - margin - curvature.clip(min=0).sum(axis=0)
    high = estimate + margin - curvature.clip(max=0).sum(axis=0)
    return np.array([np.minimum(low, results.min(axis=0)), np.maximum(high, results.max(axis=0))])


def monte_carlo_interval(
    cells: CellEstimates, statistic: ArrayStatistic, samples: int, confidence: float, seed: int
) -> np.ndarray:
    """Return the bounds of a count or a rank, which may change only if many cells vary jointly."""
    quantile = get_upper_quantile(confidence)
    points = np.vstack([cells.values, _sample_cell_values(cells, samples, seed)])
    results = np.ma.masked_invalid(statistic(points)).filled(np.nan)
    estimate, replicates = results[0], results[1:]
    bounds = np.nanquantile(replicates, [1 - quantile, quantile], axis=0)
    # The replicates have sqrt(2) times the noise of the estimate. If bias is proportional to noise,
    # their offset from the estimate extrapolates to this offset from the true value.
    bias = (np.nanmean(replicates, axis=0) - estimate) * np.sqrt(2) / (np.sqrt(2) - 1)
    bounds -= [bias.clip(min=0), bias.clip(max=0)]
    return bounds.clip(np.nanmin(results, axis=0), np.nanmax(results, axis=0))


def is_step_function(cells: CellEstimates, statistic: ArrayStatistic) -> np.ndarray:
    """Return whether each output varies but has zero slope everywhere, like a count or a rank."""
    points = _sample_cell_values(cells, samples=200, seed=0)
    perturbed_points = points + 1e-8 * (points[::-1] - cells.values)
    results = np.nan_to_num(statistic(np.vstack([points, perturbed_points])))
    original, perturbed = np.split(results, 2)
    return (original == perturbed).all(axis=0) & (original != original[0]).any(axis=0)


def _sample_cell_values(cells: CellEstimates, samples: int, seed: int) -> np.ndarray:
    shape = checks.check_integer("samples", samples, 1, MAX_SAMPLES), len(cells.values)
    rng = np.random.default_rng(checks.check_integer("seed", seed, 0))
    return cells.values + cells.standard_errors * rng.standard_t(cells.episode_counts - 1, shape)
