"""The best macro length of each game, and the agreement of two rankings.

`means` is as `stats.cell_means` returns it: a column for each planner and game.
"""

import numpy as np
import pandas as pd

from mctslab import stats
from mctslab.replication.study import CA_PLANNERS

LENGTHS = {name: int(name.removeprefix("CA")) for name in CA_PLANNERS}


def is_best_length(means: pd.DataFrame) -> pd.DataFrame:
    """Return whether each CA-k is the best in each game, alone or tied."""
    return means[list(CA_PLANNERS)].eq(stats.best_of(means, CA_PLANNERS), level="game")


def compute_best_log_lengths(means: pd.DataFrame) -> pd.DataFrame:
    """Return the log2 of each game's best k. Ties give their mean, or NaN if every k ties."""
    is_best = is_best_length(means).T
    log_lengths = np.log2(is_best.index.get_level_values("planner").map(LENGTHS))
    totals = is_best.mul(log_lengths, axis=0).groupby("game", sort=False).sum()
    tie_counts = is_best.groupby("game", sort=False).sum()
    return (totals / tie_counts).where(tie_counts < len(CA_PLANNERS)).T


def compute_spearman(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """Return each row's rank correlation with the same row of `second`, or with its only row.

    A column is ignored where either value is NaN.
    """
    pair = np.array(np.broadcast_arrays(first, second[first.columns]), float)
    pair[:, np.isnan(pair).any(axis=0)] = np.nan
    ranks = (pd.DataFrame(values, first.index).rank(axis=1) for values in pair)
    x, y = (rank.sub(rank.mean(axis=1), axis=0) for rank in ranks)
    return (x * y).sum(axis=1) / np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
