"""Reads a table of scores in the layouts of spreadsheets, benchmark tools and READMEs."""

import re
import unicodedata
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from mctslab import checks
from mctslab.files import PathLike, expand_path
from mctslab.stats.parsing import get_role, parse_cells, reject_lines
from mctslab.stats.summaries import drop_summaries, has_non_score_name, is_auxiliary, is_summary
from mctslab.stats.validation import CELL_KEYS, check_scores

MAX_BYTES = 100_000_000

_MISSING_VALUE = "|-|\u2013|\u2014|#?n/?a|nan|null|none"
_DEVIATION_SUFFIX = r"\s*((±|\+/?-)\s*[\d.,e+-]+|\(±?\s*[\d.,]+\))$"  # 30 ± 4, or 30 (4)


def read_scores(
    path: PathLike,
    decimal: str | None = None,
    *,
    keep: Iterable[str] = (),
    drop: Iterable[str] = (),
) -> pd.DataFrame:
    r"""Read the scores in a CSV or Markdown file. docs/statistics.md has the layouts.

    Parameters
    ----------
    path : str or path
        A UTF-8 text file of at most 100 MB.
    decimal : {".", ","}, optional
        The decimal mark. It is required only if the numbers are valid with both.
    keep : iterable of str, optional
        The rows and columns of a wide table that contain scores, whatever their names suggest.
    drop : iterable of str, optional
        The rows and columns to omit, by name.

    Returns
    -------
    DataFrame
        One row per score, with the columns game, planner and score, or else mean and median.

    Raises
    ------
    ValueError
        If anything in the file is ambiguous. The message names it, and says how to resolve it.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("scores.csv").write_text("game,UCT,VTS\npong,3,7\n")
    >>> ml.stats.read_scores("scores.csv").to_dict("list")
    {'game': ['pong', 'pong'], 'planner': ['UCT', 'VTS'], 'score': [3.0, 7.0]}
    """
    path = expand_path(path)
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}')
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} exceeds the limit of {MAX_BYTES // 10**6} MB")
    keep, drop = ([names] if isinstance(names, str) else list(names) for names in (keep, drop))
    try:
        table = _read_table(path.read_text(encoding="utf-8-sig"), decimal, keep, drop)
        table = table.reset_index(drop=True)
        for key in CELL_KEYS:  # "Pong" and "pong" are one game, under its first spelling
            table[key] = table.groupby(table[key].map(_canonicalise_name))[key].transform("first")
        return check_scores(table, [name for name in ("score", "mean", "median") if name in table])
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _canonicalise_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _read_table(
    text: str, decimal: str | None, keep: Collection[str], drop: Collection[str]
) -> pd.DataFrame:
    """Return one row per score, indexed by its line number."""
    cells = parse_cells(text)
    for name in (*keep, *drop):
        if name not in cells.columns and not cells.eq(name).any(axis=None):
            choices = [*cells.columns, *cells.iloc[:, 0]]
            raise checks.make_unknown_name_error("row or column", name, choices)
    is_footnote = cells.ne("").sum(axis=1).eq(1) & ~cells.map(_has_number).any(axis=1)
    cells = cells.loc[~is_footnote, ~cells.columns.isin(drop)]
    roles = _assign_roles(cells, keep)
    keys = [key for key in CELL_KEYS if key in roles]
    table = pd.DataFrame({role: cells.iloc[:, index] for role, index in roles.items()})
    table = table[~table[keys].isin(drop).any(axis=1)]
    if len(keys) == 1 and "score" not in roles:
        reserved = [roles[role] for role in roles.keys() - {"mean", "median"}]
        columns = cells.loc[table.index].iloc[:, np.delete(np.arange(cells.shape[1]), reserved)]
        return _read_wide(table[keys[0]], columns, decimal, keep)
    values = ["score"] if "score" in table or "mean" not in table else ["mean", "median"]
    if missing := [name for name in (*CELL_KEYS, values[0]) if name not in table]:
        raise ValueError(f'no column is named "{missing[0]}": the columns are {list(cells)}')
    # Without settings, equal seeds do not imply a duplicate episode.
    extras = ["settings", "seed"] if "settings" in table else []
    return _read_long(table.filter([*CELL_KEYS, *values, *extras]), values, decimal)


def _assign_roles(cells: pd.DataFrame, keep: Collection[str]) -> dict[str, int]:
    """Return the index of the column that has each role."""
    roles: dict[str, int] = {}
    for index, (heading, column) in enumerate(cells.items()):
        role = None if heading in keep else get_role(heading)
        if role == "unnamed" and column.str.fullmatch(r"\d*").all():
            role = f"row numbers {index}"
        if role in roles:
            first = cells.columns[roles[role]]
            raise ValueError(f"both {first!r} and {heading!r} name the {role}")
        if role:
            roles[role] = index
    if "unnamed" in roles and ("planner" not in roles or "score" in roles):
        roles.setdefault("game", roles["unnamed"])
    return roles


def _read_long(table: pd.DataFrame, values: list[str], decimal: str | None) -> pd.DataFrame:
    """Return every row that has a game and a planner. Any other must be a summary."""
    values = [name for name in values if name in table]
    table[values] = _parse_numbers(table[values], decimal)
    has_keys = table[CELL_KEYS].ne("").all(axis=1)
    keyed_values = table.loc[has_keys, values].to_numpy()
    for line, row in table[~has_keys].iterrows():
        has_name = has_non_score_name(row["game"] + row["planner"])
        if not (has_name and is_summary(row[values].to_numpy(float), keyed_values)):
            _check_keys_present(table.loc[[line], "planner" if row["game"] else "game"])
    return table[has_keys]


def _read_wide(
    names: pd.Series, columns: pd.DataFrame, decimal: str | None, keep: Collection[str]
) -> pd.DataFrame:
    """Unpivot a table whose row `names` are games and `columns` are planners, or its transpose."""
    _check_keys_present(names)
    has_scores = [name in keep or not is_auxiliary(name, columns.columns) for name in columns]
    columns = columns.loc[:, columns.map(_has_number).any().to_numpy(bool) & has_scores]
    is_blank = columns.apply(lambda column: column.str.fullmatch(_MISSING_VALUE, case=False))
    if columns.empty:
        raise ValueError("there are no scores below the header")
    numbers = drop_summaries(_parse_numbers(columns.mask(is_blank), decimal), names, keep)
    (other_key,) = {*CELL_KEYS} - {names.name}
    scores = numbers.rename_axis(columns=other_key).melt(value_name="score", ignore_index=False)
    scores = scores.dropna().sort_index(kind="stable").join(names)
    return scores[[*CELL_KEYS, "score"]]


def _check_keys_present(names: pd.Series) -> None:
    reject_lines(names == "", f"no {names.name}. Write it on every line, and merge no cells")


def _has_number(cell: str) -> bool:
    return bool(re.match(r"\W*\d", cell))


def _parse_numbers(cells: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Parse all numbers with one decimal mark. Raise if both are valid but disagree."""
    is_present = cells.notna().to_numpy()
    lines = cells.index.repeat(is_present.sum(axis=1))
    texts = pd.Series(cells.to_numpy()[is_present], lines, dtype=str)
    stripped = texts.str.replace(_DEVIATION_SUFFIX, "", regex=True).str.replace("\u2212", "-")
    by_mark = {}
    for mark, group in ".,", ",.":
        # pandas's `thousands` option would parse 1,5 as 15.
        groups = f"[{group} '\u2019]"
        pattern = rf"[-+]?(\d*|[1-9]\d{{0,2}}({groups}\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
        digits = stripped.where(stripped.str.fullmatch(pattern)).str.replace(groups, "", regex=True)
        by_mark[mark] = pd.to_numeric(digits.str.replace(mark, "."), errors="coerce").astype(float)
    point, comma = by_mark.values()
    reject_lines(point.isna() & comma.isna(), "{!r} in place of a number", texts)
    unambiguous = point[point.isna() != comma.isna()]
    if decimal is None and len(unambiguous):
        decimal = "," if pd.isna(unambiguous.iloc[0]) else "."
    if decimal is None:
        reject_lines(point != comma, '{!r}, which is ambiguous: pass decimal="." or ","', texts)
    parsed = by_mark[decimal or "."]
    reject_lines(parsed.isna(), f"{{!r}}, but the decimal mark is {decimal!r}", texts)
    numbers = np.full(cells.shape, np.nan)
    numbers[is_present] = parsed
    return pd.DataFrame(numbers, cells.index, cells.columns)
