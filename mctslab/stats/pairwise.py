"""Comparisons of two planners, from the ranks of their episodes within each game."""

import pandas as pd
from scipy.stats import mannwhitneyu

from mctslab.stats.validation import select_complete_games, select_planners


def rank_sum(scores: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """Run the two-sided Wilcoxon rank-sum (Mann-Whitney) test in each game.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score.
    first, second : str
        The planners to compare.

    Returns
    -------
    DataFrame
        One row per game, with the columns u (the test statistic), improvement and p_value.
        improvement is the probability that an episode of `first` scores higher than one of
        `second`, where a tie counts as 0.5.

    Raises
    ------
    ValueError
        If `scores` is invalid, or a planner is unknown.
    """

    def compare_planners(episodes: pd.DataFrame) -> pd.Series:
        x, y = (episodes["score"][episodes["planner"] == name] for name in (first, second))
        u, p_value = mannwhitneyu(x, y)
        p_value = 1.0 if episodes["score"].nunique() == 1 else p_value
        return pd.Series({"u": u, "improvement": u / (len(x) * len(y)), "p_value": p_value})

    scores = select_complete_games(select_planners(scores, first, second))
    return scores.groupby("game", sort=False).apply(compare_planners)


def probability_of_improvement(scores: pd.DataFrame, first: str, second: str) -> float:
    """Return the probability that `first` outscores `second` in an episode of a random game.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score.
    first, second : str
        The planners to compare.

    Returns
    -------
    float
        The mean over games of the column improvement of `rank_sum`. A tie counts as 0.5.

    Raises
    ------
    ValueError
        If `scores` is invalid, or a planner is unknown.
    """
    return float(rank_sum(scores, first, second)["improvement"].mean())
