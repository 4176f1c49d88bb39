"""Rounding keeps different numbers distinct, and bold marks the maximum."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from mctslab import stats
from mctslab.stats.writing import format_csv, format_latex, format_markdown


def format_cells(table, **style):
    return split_cells(format_markdown(table, **style))[2:]


def split_cells(markdown):
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in markdown.splitlines()]


CLOSE_NUMBERS = st.builds(
    lambda n, power: n / 10**power, st.integers(-1005, 1005), st.integers(0, 9)
)


@given(
    st.lists(st.tuples(CLOSE_NUMBERS, CLOSE_NUMBERS, CLOSE_NUMBERS), min_size=1, max_size=4),
    st.integers(0, 3),
)
def test_printed_numbers_keep_signs_and_ranks_in_rows_and_columns(rows, digits):
    table = pd.DataFrame(rows)
    parsed = (
        pd.DataFrame(format_cells(table, digits=digits)).replace(",", "", regex=True).astype(float)
    )
    np.testing.assert_array_equal(np.sign(parsed), np.sign(table))
    for axis in 0, 1:
        np.testing.assert_array_equal(parsed.rank(axis=axis), table.rank(axis=axis))


def test_decimals_are_added_only_if_needed_and_index_is_not_rounded():
    discounts = pd.Index([0.999, 0.99], name="discount")
    assert format_cells(pd.Series([0.7684, 0.7712], discounts)) == [
        ["0.999", "0.768"],
        ["0.99", "0.771"],
    ]
    assert format_cells(pd.Series([0.1 + 0.2, 0.3, 3e-9, -0.0])) == [
        ["0.30"],
        ["0.30"],
        ["3e-09"],
        ["0.00"],
    ]


def test_maximum_and_its_ties_are_bold():
    table = pd.DataFrame({"A": [0.1 + 0.2, -2], "B": [0.3, None], "note": "x"}, [7.5, 9.5])
    assert format_cells(table, digits=1, bold="row") == [
        ["7.5", "**0.3**", "**0.3**", "x"],
        ["9.5", "**-2.0**", "", "x"],
    ]
    assert [row[1] for row in format_cells(table, digits=1, bold="column")] == ["**0.3**", "-2.0"]


@pytest.mark.parametrize("formatter", [format_csv, format_latex, format_markdown])
def test_zero_has_no_sign(formatter):
    text = formatter(pd.DataFrame({"x": [-0.0]}, pd.Index([-0.0], name="offset")))
    assert "0" in text
    assert "-0" not in text


EPISODES = {
    ("qbert", "VTS"): [1000, 1200, 1700],
    ("qbert", "P_1 & 2"): [-4, -1],
    ("ms_pacman", "P_1 & 2"): [7, 7],
    ("ms_pacman", "game"): [7],
}
SCORES = pd.DataFrame(
    [(*cell, score) for cell, scores in EPISODES.items() for score in scores],
    columns=["game", "planner", "score"],
)


@pytest.mark.parametrize("confidence", [0.5, 0.95])
def test_score_table_has_student_intervals_and_bold_maxima_in_input_order(confidence):
    first, second = (
        np.ptp(scipy.stats.ttest_1samp(scores, 0).confidence_interval(confidence)) / 2
        for scores in list(EPISODES.values())[:2]
    )
    header, _, *rows = split_cells(stats.format_scores(SCORES, digits=2, confidence=confidence))
    assert header == ["game", "VTS", "P_1 &amp; 2", "game"]
    assert rows == [
        ["qbert", f"**1,300.00** ± {first:.2f}", f"-2.50 ± {second:.2f}", ""],
        ["ms_pacman", "", "**7.00** ± 0.00", "**7.00**"],
    ]


def test_score_table_in_latex_escapes_names_but_not_its_markup():
    lines = [" ".join(line.split()) for line in stats.format_scores(SCORES, "latex").splitlines()]
    assert lines[2] == r"game & VTS & P\_1 \& 2 & game \\"
    assert lines[5] == r"ms\_pacman & & \textbf{7.0} $\pm$ 0.0 & \textbf{7.0} \\"


def test_score_table_is_read_back_as_its_means(tmp_path):
    path = tmp_path / "scores.md"
    path.write_text(stats.format_scores(SCORES[:-1]), encoding="utf-8")
    assert stats.read_scores(path)["score"].tolist() == [1300, -2.5, 7]


def test_score_table_rejects_unknown_format():
    with pytest.raises(ValueError, match="unknown format 'html'"):
        stats.format_scores(SCORES, "html")
