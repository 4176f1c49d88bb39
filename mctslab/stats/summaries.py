"""Detects the rows and columns of a wide table that contain something other than scores.

A name only makes one a candidate. Its values decide, or else the user's `keep` and `drop`.
"""

import re
import warnings
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd

type Aggregate = Callable[..., np.ndarray]

# The headings that docs/statistics.md lists as never naming a planner in a wide table.
_AUXILIARY = (
    "episode|run|trial|id|index|#|(note|remark|comment)s?|(.*[ _])?(sd|std|stdev|stderr|sem)"
)
_ERROR_WORDS = r"sd|std|stdev|stddev|std\.? ?dev|stderr|std\.? ?err(or)?|sem?|err(or)?|ci\d*|var|±"
_NON_SCORE_NAME = re.compile(
    r"#|%|^n$|(?<![a-z])((grand|sub)?totals?|sum|(geo)?means?|averages?|avg|medians?|overall|all|iqm"
    r"|ranks?|best|worst|min|max|minimum|maximum|low|high|lower|upper|wins|count|number|no|index"
    r"|seeds|runs?|trials?|episodes?|steps|frames|seconds|diff|difference|delta|ratio|deviation"
    rf"|variance|{_ERROR_WORDS})(?![a-z])"
)
_SUM_AND_MEAN = np.nansum, np.nanmean
_AGGREGATES = (
    *_SUM_AND_MEAN,
    np.nanmedian,
    np.nanmin,
    np.nanmax,
    lambda values, axis: np.exp(np.nanmean(np.log(values), axis)),  # the geometric mean
)


def has_non_score_name(name: str) -> bool:
    """Return whether `name` contains a word that denotes a summary, an error or a counter."""
    return bool(_NON_SCORE_NAME.search(name.casefold()))


def is_auxiliary(heading: str, headings: Collection[str]) -> bool:
    """Return whether `heading` is reserved, or another heading with an error suffix: "UCT SE"."""
    match = re.fullmatch(rf"(.+?)[\s_.(-]+({_ERROR_WORDS})\)?", heading.casefold())
    is_error = match is not None and match[1] in map(str.casefold, headings)
    return is_error or bool(re.fullmatch(_AUXILIARY, heading, re.I))


def drop_summaries(table: pd.DataFrame, names: pd.Series, keep: Collection[str]) -> pd.DataFrame:
    """Return a table of numbers without its counter columns and its summary columns and rows."""
    is_score_row = ~names.map(has_non_score_name) | names.isin(keep)
    is_counter = [
        heading not in keep
        and has_non_score_name(heading)
        and _is_counter(column, names[is_score_row])
        for heading, column in table[is_score_row].items()
    ]
    table = table.loc[:, np.logical_not(is_counter)]
    table = table.loc[:, ~_find_summary_rows(table[is_score_row].T, keep, "column")]
    return table[~_find_summary_rows(table.set_axis(names), keep, "row")]


def _is_counter(values: pd.Series, groups: pd.Series) -> bool:
    """Return whether `values` count up from 0 or 1, through the table or within each group."""
    counts = np.arange(len(values)), values.groupby(groups).cumcount().to_numpy()
    return any(np.array_equal(values, count + start) for count in counts for start in (0, 1))


def is_summary(
    values: np.ndarray, others: np.ndarray, aggregates: Sequence[Aggregate] = _AGGREGATES
) -> bool:
    """Return whether one of `aggregates` of the columns of `others` rounds to `values`."""
    is_present = ~np.isnan(values)
    if not (len(others) and is_present.any()):
        return False
    tolerance = _get_rounding_tolerance(values[is_present])
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        errors = (abs(aggregate(others, axis=0) - values)[is_present] for aggregate in aggregates)
        return any((error <= tolerance).all() for error in errors)


def _get_rounding_tolerance(values: np.ndarray) -> float:
    """Return half a unit of the last decimal that any of `values` has."""
    decimals = next((count for count in range(9) if (values.round(count) == values).all()), 9)
    return 0.5 * 10.0**-decimals + 1e-9 * abs(values).max()


def _find_summary_rows(table: pd.DataFrame, keep: Collection[str], kind: str) -> np.ndarray:
    """Return a mask of the rows whose values are a summary of the other rows.

    Parameters
    ----------
    table : DataFrame
        Numbers, indexed by name. Pass its transpose to examine the columns.
    keep : collection of str
        The names that the user has declared to contain scores.
    kind : str
        "row" or "column", for the error message.

    Raises
    ------
    ValueError
        If a row may be a summary, but its name and its values do not both confirm it.
    """
    names, numbers = table.index, table.to_numpy(float)
    is_undeclared = ~names.isin(keep)
    is_candidate = names.map(has_non_score_name).to_numpy(bool) & is_undeclared
    ambiguous = [
        names[index]
        for index in np.flatnonzero(is_candidate)
        if not is_summary(numbers[index], numbers[~is_candidate])
    ]
    # A total in another language matches no name pattern. But small integers can sum by chance.
    remaining = np.flatnonzero(~is_candidate)
    if len(remaining) > 2 and table.shape[1] > 1 and is_undeclared[last := remaining[-1]]:
        others = numbers[remaining[:-1]]
        has_variation = (np.ptp(others, axis=0) > 10 * _get_rounding_tolerance(numbers[last])).any()
        if has_variation and names.is_unique and is_summary(numbers[last], others, _SUM_AND_MEAN):
            ambiguous.append(names[last])
    if ambiguous := list(dict.fromkeys(ambiguous)):
        raise ValueError(
            f"the {kind} {', '.join(map(repr, ambiguous))} may be a summary, an error or a "
            f"counter. Pass drop={ambiguous} to omit it, or keep={ambiguous} if it has scores"
        )
    return is_candidate
