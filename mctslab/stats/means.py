"""Tables with one column per cell, in which each row is one sample of the cell means."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mctslab.stats.normalisation import scale_min_max
from mctslab.stats.validation import check_names, check_scores, get_value_columns


def cell_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the mean score of each cell, in the layout that a statistic for `measure` takes.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score. Or one row per cell, with
        the column mean in place of score.

    Returns
    -------
    DataFrame
        One row, with columns by planner and game, so that ``means["VTS"]`` has one column per game.

    Raises
    ------
    ValueError
        If `scores` is invalid.
    """
    (column,) = get_value_columns(scores, "mean")
    cells = check_scores(scores, [column]).groupby(["planner", "game"])
    return cells[column].mean().to_frame(0).T


def normalise_means(means: pd.DataFrame, reference: Sequence[str] | None = None) -> pd.DataFrame:
    """Apply min-max normalisation to each row of `means`, within each game.

    Parameters
    ----------
    means : DataFrame
        A table with the columns of `cell_means`.
    reference : sequence of str, optional
        The planners whose minimum maps to 0 and whose maximum maps to 1. The default is all.

    Returns
    -------
    DataFrame
        A table of the same shape. A game in which the `reference` planners tie is NaN.

    Raises
    ------
    ValueError
        If `reference` names an unknown planner.
    """
    known_planners = means.columns.unique("planner")
    check_names("planner", reference or (), known_planners)
    planners, games = (means.columns.get_level_values(name) for name in ("planner", "game"))
    is_reference = planners.isin(known_planners if reference is None else reference)
    values, result = means.to_numpy(float), np.full(means.shape, np.nan)
    for game in games[is_reference].unique():
        in_game = games == game
        result[:, in_game] = scale_min_max(values[:, in_game], values[:, in_game & is_reference])
    return pd.DataFrame(result, means.index, means.columns)


def planner_averages(means: pd.DataFrame) -> pd.DataFrame:
    """Return each planner's mean over the games that are not NaN.

    Parameters
    ----------
    means : DataFrame
        A table with the columns of `cell_means`.

    Returns
    -------
    DataFrame
        The rows of `means`, with one column per planner.
    """
    return means.T.groupby("planner", sort=False).mean().T


def best_of(means: pd.DataFrame, planners: Sequence[str]) -> pd.DataFrame:
    """Return the maximum of several planners' means in each game.

    Parameters
    ----------
    means : DataFrame
        A table with the columns of `cell_means`.
    planners : sequence of str
        The planners to take the maximum over.

    Returns
    -------
    DataFrame
        The rows of `means`, with one column per game.

    Raises
    ------
    KeyError
        If `planners` names an unknown planner.
    """
    return means[list(planners)].T.groupby("game", sort=False).max().T
