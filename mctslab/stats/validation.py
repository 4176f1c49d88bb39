"""Validation of a table of scores, and selection of the cells that can be compared."""

import warnings
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from mctslab import checks

CELL_KEYS = ["game", "planner"]
MAX_LISTED_CELLS = 8


class UnevenScores(UserWarning):
    """Warns that a planner has no episodes of a game, or that episode counts differ by cell."""


def check_scores(scores: pd.DataFrame, columns: Sequence[str] = ("score",)) -> pd.DataFrame:
    """Return `scores`, or raise unless each cell has finite `columns` from one experiment."""
    if not isinstance(scores, pd.DataFrame):
        raise TypeError(f"scores must be a DataFrame, not {type(scores).__name__}")
    if missing := [name for name in (*CELL_KEYS, *columns) if name not in scores]:
        raise ValueError(f"scores has no column {', '.join(missing)}; it has {list(scores)}")
    if scores.empty:
        raise ValueError("scores has no rows")
    if scores[CELL_KEYS].isna().any(axis=None):
        raise ValueError("scores has a row without a game or a planner")
    numbers = scores[list(columns)].apply(pd.to_numeric, errors="coerce").astype(float)
    _reject_rows(scores[~np.isfinite(numbers).all(axis=1)], "a score is not a finite number")
    if "settings" in scores:
        is_mixed = scores.groupby(CELL_KEYS)["settings"].transform("nunique") > 1
        _reject_rows(scores[is_mixed], "episodes with different settings must not be pooled")
        if "seed" in scores:
            is_duplicate = scores.duplicated([*CELL_KEYS, "seed"])
            _reject_rows(scores[is_duplicate], "an episode is listed twice")
    return scores.assign(**numbers).astype(dict.fromkeys(CELL_KEYS, object))


def check_names(kind: str, names: Iterable[str], known_names: Collection[str]) -> None:
    """Raise a ValueError for the first of `names` that is not among `known_names`."""
    for name in names:
        if name not in known_names:
            raise checks.make_unknown_name_error(kind, name, map(str, known_names))


def select_complete_games(scores: pd.DataFrame, *statistics: str) -> pd.DataFrame:
    """Return the games that every planner has played. Warn of the others, and of uneven cells."""
    scores = check_scores(scores, get_value_columns(scores, *statistics))
    counts = scores.groupby(CELL_KEYS, sort=False).size().unstack(fill_value=0).stack()
    missing = counts[counts == 0].index
    selected = scores[~scores["game"].isin(missing.get_level_values("game"))]
    if selected.empty:
        raise ValueError(f"no game has scores for every planner. Missing: {_format_cells(missing)}")
    if len(missing):
        message = f"omitting each game that a planner lacks. Missing: {_format_cells(missing)}"
        warnings.warn(message, UnevenScores, stacklevel=3)
    counts = selected.groupby(CELL_KEYS, sort=False).size()
    if counts.nunique() > 1:
        smallest = _format_cells(counts[counts == counts.min()].index)
        message = f"cells have {counts.min()} to {counts.max()} episodes. Fewest: {smallest}"
        warnings.warn(message, UnevenScores, stacklevel=3)
    return selected


def select_for_intervals(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the complete games, or raise if a cell has too few episodes for an interval."""
    scores = select_complete_games(scores)
    single_episodes = scores.drop_duplicates(CELL_KEYS, keep=False)
    _reject_rows(single_episodes, "an interval needs at least 2 episodes per cell, but found 1")
    return scores


def select_planners(scores: pd.DataFrame, *planners: str) -> pd.DataFrame:
    check_names("planner", planners, check_scores(scores)["planner"].unique().tolist())
    return scores[scores["planner"].isin(planners)]


def get_value_columns(scores: pd.DataFrame, *statistics: str) -> Sequence[str]:
    """Return `statistics` for a table with one row per cell, and ("score",) for any other."""
    columns = list(getattr(scores, "columns", ()))
    is_summarised = statistics and statistics[0] in columns and "score" not in columns
    return statistics if is_summarised else ("score",)


def _reject_rows(invalid_rows: pd.DataFrame, message: str) -> None:
    if len(invalid_rows):
        cells = invalid_rows[CELL_KEYS].drop_duplicates().itertuples(index=False)
        raise ValueError(f"{message}: {_format_cells(cells)}")


def _format_cells(cells: Iterable[tuple[str, str]]) -> str:
    names = [f"{planner} on {game}" for game, planner in cells]
    suffix = f" and {len(names) - MAX_LISTED_CELLS} more" if len(names) > MAX_LISTED_CELLS else ""
    return ", ".join(names[:MAX_LISTED_CELLS]) + suffix
