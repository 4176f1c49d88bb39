"""Parses a CSV or Markdown table into the text of its cells."""

import html
import io
import re

import pandas as pd

from mctslab.stats.validation import CELL_KEYS
from mctslab.stats.writing import FORMULA_PREFIXES

MAX_HEADER_LINE = 50

_ROLE_PATTERNS = {  # the headings that docs/statistics.md reserves
    "game": "(game|environment|env|task)s?",
    "planner": "(planner|algorithm|agent|method)s?",
    "score": "(score|return|reward)s?",
    "mean": "(mean|average|avg)([ _](score|return|reward))?s?",
    "median": "median([ _](score|return|reward))?s?",
    "settings": "settings?",
    "seed": "seeds?",
    "unnamed": r"|unnamed: \d+(\.\d+)?",
}
_MARKDOWN_DELIMITER_ROW = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?)?\s*")


def get_role(heading: str) -> str | None:
    """Return the role of a column with this `heading`, or None if the heading is not reserved."""
    name = re.sub(r"[ _](name|id)$", "", heading.casefold())
    return next((role for role, regex in _ROLE_PATTERNS.items() if re.fullmatch(regex, name)), None)


def reject_lines(is_invalid: pd.Series, problem: str, texts: pd.Series | None = None) -> None:
    """Raise a ValueError for the first invalid line. `problem` is formatted with its text."""
    if is_invalid.any():
        index = is_invalid.to_numpy().argmax()
        text = None if texts is None else texts.iloc[index]
        raise ValueError(f"line {is_invalid.index[index]} has {problem.format(text)}")


def parse_cells(text: str) -> pd.DataFrame:
    """Return the text of each cell below the header, by line number and heading."""
    lines = text.split("\n")
    if any(map(_MARKDOWN_DELIMITER_ROW.fullmatch, lines[: MAX_HEADER_LINE + 1])):
        lines = list(map(_convert_markdown_line, lines))
    header_index, separator, width = _find_header(lines)
    # Blank lines replace the titles, so that pandas's line numbers are those of the file.
    body = io.StringIO("\n" * header_index + "\n".join(lines[header_index:]))
    options = {"dtype": str, "na_filter": False, "skip_blank_lines": False, "index_col": False}
    try:
        cells = pd.read_csv(
            body, sep=separator, names=range(2 * width), skipinitialspace=True, **options
        )
    except pd.errors.ParserError as error:
        raise ValueError(f"a quote is not closed, or a line is too long. {error}") from None
    cells.index += 1
    is_unclosed = cells.map(lambda cell: "\n" in cell and cell.count(separator) >= width - 1)
    reject_lines(is_unclosed.any(axis=1), "a quote that is not closed")
    cells = cells.map(_clean_text)
    header, rows = cells.iloc[header_index], cells.iloc[header_index + 1 :]
    rows = rows[rows.ne("").any(axis=1) & rows.ne(header).any(axis=1)]
    is_unlabelled = header.eq("") & header.ne("").cummax()
    problem = "a value under no heading. Does a number contain the separator?"
    reject_lines(rows.loc[:, is_unlabelled].ne("").any(axis=1), problem)
    return rows.set_axis(header, axis=1).loc[:, ~is_unlabelled.to_numpy()]


def _convert_markdown_line(line: str) -> str:
    """Return a row of a Markdown table as quoted, tab-separated text. Any other line is empty."""
    cells = re.findall(r"((?:\\.|[^\\|])*)\|", line.strip().removeprefix("|") + "|")
    if "|" not in line or _MARKDOWN_DELIMITER_ROW.fullmatch(line):
        return ""
    if line.rstrip().endswith("|") and not cells[-1]:
        cells.pop()
    unformatted = (re.sub(r"^(\*\*|__|[*`])(.+?)\1", r"\2", cell.strip()) for cell in cells)
    unescaped = (html.unescape(re.sub(r"\\(.)", r"\1", cell)) for cell in unformatted)
    return "\t".join('"' + cell.replace('"', '""') + '"' for cell in unescaped)


def _find_header(lines: list[str]) -> tuple[int, str, int]:
    """Return the header's line index, separator and width. It has a key or an unnamed column 0."""
    candidates = [
        (index, separator, [get_role(cell.strip(' "\xa0')) for cell in line.split(separator)])
        for index, line in enumerate(lines[:MAX_HEADER_LINE])
        for separator in ",;\t|"
    ]
    for index, separator, roles in candidates:
        if {*CELL_KEYS} & {*roles} and len(roles) - roles.count("unnamed") > 1:
            return index, separator, len(roles)
    for index, separator, roles in candidates:
        if roles[0] == "unnamed" and None in roles:
            return index, separator, len(roles)
    raise ValueError('found no header. One column must be named "game" or "planner"')


def _clean_text(cell: str) -> str:
    cell = " ".join(cell.split())
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_PREFIXES) else cell
