"""Formats tables as CSV, Markdown and LaTeX, with every name escaped."""

import html
import itertools
import re
from pathlib import Path
from typing import TypeGuard

import numpy as np
import pandas as pd

from mctslab import checks
from mctslab.files import PathLike, write_atomic
from mctslab.stats.intervals import describe
from mctslab.stats.normalisation import pivot_cells
from mctslab.stats.uncertainty import CONFIDENCE
from mctslab.stats.validation import check_names

type Table = pd.DataFrame | pd.Series

PRECISION = 12  # significant digits: numbers that agree in these are treated as equal
_AMBIGUOUS = re.compile(r"-?(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,e])")  # 1.234, or 1,234
# A Markdown cell with a point that cannot be a thousands separator.
_DECIMAL = re.compile(r"[ *-](0\.\d+|[\d,]+\.(\d\d?|\d{4,}))\** \|")
BOLD_AXES = {"row": 1, "column": 0}
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
LATEX_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[*"}  # after a row break they would be parsed as options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"}
)


def write_table(table: Table, path: PathLike, *, digits: int = 2, bold: str | None = None) -> None:
    """Write a table as CSV, Markdown or LaTeX.

    Parameters
    ----------
    table : DataFrame or Series
        The table. Its index is written too, unless it consists of unnamed integers.
    path : str or path
        The file, whose suffix selects the format: .csv, .md or .tex.
    digits : int, default 2
        The minimum number of decimals. More are used if two different numbers in a row or column
        would otherwise be printed identically, or if 1.234 or 1,234 would be ambiguous. CSV ignores
        it, and keeps 12 significant digits.
    bold : {"row", "column"}, optional
        Set the maximum of each row or column in bold. CSV ignores it.

    Raises
    ------
    ValueError
        If the suffix of `path` or the value of `bold` is unknown, or `digits` is out of range.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pandas as pd
    >>> ml.stats.write_table(pd.DataFrame({"game": ["pong"], "VTS": [7.5]}), "means.csv")
    >>> Path("means.csv").read_text().split()
    ['game,VTS', 'pong,7.5']
    """
    path = Path(path)
    if (suffix := path.suffix.lower()) not in (".csv", ".md", ".tex"):
        raise ValueError(f"path must end in .csv, .md or .tex, not {path.name!r}")
    formatter = format_markdown if suffix == ".md" else format_latex
    text = format_csv(table) if suffix == ".csv" else formatter(table, digits, bold) + "\n"
    while suffix == ".md" and digits < 4 and _AMBIGUOUS.search(text) and not _DECIMAL.search(text):
        digits += 1
        text = format_markdown(table, digits, bold) + "\n"
    write_atomic(path, text)


def format_scores(
    scores: pd.DataFrame,
    format: str = "markdown",
    *,
    digits: int = 1,
    confidence: float = CONFIDENCE,
) -> str:
    """Return a table of games by planners, with each mean ± its interval, and the best in bold.

    Parameters
    ----------
    scores : DataFrame
        One row per episode, with the columns game, planner and score. Games and planners keep the
        order in which they first appear.
    format : {"markdown", "latex"}, default "markdown"
        LaTeX is a `tabular` environment that requires no package.
    digits : int, default 1
        The minimum number of decimals, as in `write_table`.
    confidence : float, default 0.9
        The confidence level of Student's t interval, whose half-width follows the ±.

    Returns
    -------
    str
        The table. Bold marks each game's highest mean and its ties, and implies no significance.
        A cell with one episode has no interval, and a cell with none is empty.

    Raises
    ------
    ValueError
        If `scores` is invalid, `format` is unknown, or `digits` or `confidence` is out of range.

    Examples
    --------
    >>> import pandas as pd
    >>> scores = pd.DataFrame({"game": "pong", "planner": [*"AAABBB"], "score": [4, 5, 6, 1, 3, 5]})
    >>> print(ml.stats.format_scores(scores))
    | game   |             A |         B |
    |:-------|--------------:|----------:|
    | pong   | **5.0** ± 1.7 | 3.0 ± 3.4 |
    """
    cells = describe(scores, confidence=confidence).reset_index()
    means = pivot_cells(cells, "mean")
    margins = pivot_cells(cells.assign(mean=cells["high"] - cells["mean"]), "mean")
    return format_table(means, format, digits, "row", margins.to_numpy())


def _format_unambiguously(value: float) -> str:
    """Format 1.234 as 1.2340, which cannot be parsed as 1234."""
    text = f"{value:z.{PRECISION}g}"
    return text + "0" if _AMBIGUOUS.fullmatch(text) else text


def format_csv(table: Table) -> str:
    escaped = _flatten_index(table).map(_escape_formula).rename(columns=_escape_formula)
    return escaped.to_csv(index=False, float_format=_format_unambiguously, lineterminator="\n")


def format_markdown(table: Table, digits: int = 2, bold: str | None = None) -> str:
    return format_table(table, "markdown", digits, bold)


def format_latex(table: Table, digits: int = 2, bold: str | None = None) -> str:
    """Return `table` as a `tabular` environment that requires no package."""
    return format_table(table, "latex", digits, bold)


def _escape_markdown(text: str) -> str:
    markup = r"[\\`*\[\]|$~]|(?<!\w)_+|_+(?!\w)"  # an underscore within a word is not markup
    return html.escape(re.sub(markup, lambda match: "\\" + "\\".join(match[0]), text), quote=False)


def _escape_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(LATEX_ESCAPES))  # prevents dash ligatures


# Each format's name in tabulate, its escape function, its template for bold text, and its ± sign.
_MARKUP = {
    "markdown": ("pipe", _escape_markdown, "**%s**", "±"),
    "latex": ("latex_raw", _escape_latex, r"\textbf{%s}", r"$\pm$"),
}


def format_table(
    table: Table, format: str, digits: int, bold: str | None, margins: np.ndarray | None = None
) -> str:
    """Return `table` as text. Each of `margins` that is not NaN follows its value after a ±."""
    check_names("format", [format], _MARKUP)
    check_names("value of bold", [] if bold is None else [bold], BOLD_AXES)
    tablefmt, escape, bold_template, plus_minus = _MARKUP[format]
    flat = _flatten_index(table)
    index_width = len(flat.columns) - len(pd.DataFrame(table).columns)
    cells = flat.astype(object).set_axis(range(len(flat.columns)), axis=1)
    numbers = cells.iloc[:, index_width:].map(_round_if_number).astype(float)
    decimals = choose_decimals(numbers, checks.check_integer("digits", digits, 0, PRECISION))

    def format_cell(value: object, is_label: bool = False) -> str:
        if value is pd.NA or (isinstance(value, float) and pd.isna(value)):
            return ""
        if isinstance(value, float):
            return f"{value:z.{PRECISION}g}" if is_label else format_number(value, decimals)
        return escape(" ".join(str(value).split()))

    texts = cells.apply(lambda column: column.map(format_cell, is_label=column.name < index_width))
    if bold:
        is_maximum = numbers.rank(axis=BOLD_AXES[bold], method="min", ascending=False) == 1
        texts.update(texts.map(lambda cell: bold_template % cell)[is_maximum])
    for (row, column), margin in pd.DataFrame(margins).stack().dropna().items():
        texts.iat[row, index_width + column] += f" {plus_minus} {format_cell(margin)}"
    texts.columns = [format_cell(name, is_label=True) for name in flat.columns]
    align = ["right" if pd.api.types.is_numeric_dtype(dtype) else "left" for dtype in flat.dtypes]
    return texts.to_markdown(index=False, tablefmt=tablefmt, disable_numparse=True, colalign=align)


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _round_if_number(cell: object) -> float | None:
    return float(f"{cell:.{PRECISION}g}") if is_number(cell) else None


def choose_decimals(numbers: pd.DataFrame, minimum: int) -> int:
    """Return the fewest decimals that keep different numbers distinct in each row and column."""
    matrix = numbers.map(_round_if_number).to_numpy(float)
    indices_by_axis = np.nonzero(~np.isnan(matrix))
    values = matrix[indices_by_axis].tolist()

    def is_sufficient(decimals: int) -> bool:
        printed = [float(format_number(value, decimals).replace(",", "")) for value in values]
        return all(
            len({*zip(indices, printed, strict=True)}) == len({*zip(indices, values, strict=True)})
            for indices in indices_by_axis
        )

    return next(filter(is_sufficient, itertools.count(minimum)))


def format_number(value: float, decimals: int) -> str:
    """Format `value` with `decimals`, or in significant digits if it would round to zero."""
    value = float(f"{value:z.{PRECISION}g}")
    rounds_to_zero = value != 0 and round(value, decimals) == 0
    return f"{value:.{decimals}g}" if rounds_to_zero else f"{value:,.{decimals}f}"


def _flatten_index(table: Table) -> pd.DataFrame:
    is_row_numbers = not any(table.index.names) and pd.api.types.is_integer_dtype(table.index)
    return pd.DataFrame(table).reset_index(drop=is_row_numbers, allow_duplicates=True)


def _escape_formula(value: object) -> object:
    """Prefix an apostrophe, which makes a spreadsheet treat a formula as text."""
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_PREFIXES)
    return f"'{value}" if is_formula else value
