"""Statistics that compare planners across games (thesis, section 5.3). See docs/statistics.md.

`scores` is a DataFrame with one row per episode and the columns game, planner and score, as
`ml.run` returns it. A cell is the set of episodes of one planner in one game.
"""

from mctslab.stats.bootstrap import bootstrap_bands
from mctslab.stats.intervals import (
    bands,
    describe,
    improvement_interval,
    measure,
    summary_intervals,
)
from mctslab.stats.means import best_of, cell_means, normalise_means, planner_averages
from mctslab.stats.normalisation import (
    distribution,
    interquartile_mean,
    median_over_games,
    normalise,
    summary,
)
from mctslab.stats.pairwise import probability_of_improvement, rank_sum
from mctslab.stats.reading import read_scores
from mctslab.stats.validation import UnevenScores
from mctslab.stats.verdicts import judge, verdict
from mctslab.stats.writing import format_scores, write_table

__all__ = [
    "UnevenScores",
    "bands",
    "best_of",
    "bootstrap_bands",
    "cell_means",
    "describe",
    "distribution",
    "format_scores",
    "improvement_interval",
    "interquartile_mean",
    "judge",
    "measure",
    "median_over_games",
    "normalise",
    "normalise_means",
    "planner_averages",
    "probability_of_improvement",
    "rank_sum",
    "read_scores",
    "summary",
    "summary_intervals",
    "verdict",
    "write_table",
]
