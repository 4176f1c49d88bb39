import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mctslab import stats
from mctslab.replication import published

EXPECTED = [("pong", "CA8", 1234.5), ("pong", "VTS", -3), ("qbert", "CA8", 0), ("qbert", "VTS", 7)]


def read_from_text(tmp_path, text, **options):
    (tmp_path / "scores.csv").write_bytes(text.encode())
    return stats.read_scores(tmp_path / "scores.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "game,planner,score\npong,CA8,1234.5\npong,VTS,-3\nqbert,CA8,0\nqbert,VTS,7",
        ",Algorithm,Seed,Return,Env\n0,CA8,1,1.2345e3,pong\n1,VTS,1,-3,Pong\n2,ca8,1,0,qbert\n3,VTS,1,7,qbert",
        "game,CA8,VTS\npong,1234.5,-3\nqbert,0,7\n",
        "game,CA8,VTS,Sum\npong,1234.5,-3,1231.5\nqbert,0,7,7\n",
        "game,planner,score\npong,CA8,1234.5\npong,VTS,-3\nqbert,CA8,0\nqbert,VTS,7\nTotal,,1238.5",
        "planner\tpong\tqbert\nCA8\t1234.5\t0\nVTS\t-3\t7\n",
        "\ufeffResults by game;;\r\n;;\r\n GAME ;CA8;VTS\r\npong;1.234,5;\u22123\r\n"
        ";;\r\nqbert;0;7\r\n",
        'Game,Run,CA8,VTS,Remarks,Mean\npong,1,"1,234.50",-3,good,615.75\n'
        "qbert,1,0,7,,3.5\nTotal,,1234.5,4,,9\nSource: us",
        "sep=;\ngame;CA8;VTS\npong;1 234,5;\npong;n/a;-3\nqbert;0;7",
        "Unnamed: 0,game,CA8,VTS\n0,pong,1234.5,-3\n1,qbert,0,7",
        ",CA8,VTS,Avg\npong,1234.5,-3,616\nqbert,0,7,4\nTotal:,1234.5,4,9\nAvg. (all),617,2,9",
        "game,Episode #,CA8,CA8 SE,VTS,VTS (CI95)\npong,1,1234.5,1,-3,2\nqbert,1,0,3,7,4",
        "# Scores, in full\n\nGame | CA8 | VTS\n:--|--:|--:\npong | **1,234.5** | -3\n"
        "qbert | 0 | **7** ± 1\n\nBest of 3 runs, 2 seeds.",
        "Unnamed: 0,planner,score\npong,CA8,1234.5\npong,VTS,-3\nqbert,CA8,0\nqbert,VTS,7",
        "game,CA8,VTS\npong,1234.5 ± 0.2,-3 +/- 1\nqbert,0 (4),7±1e-3",
        'game,CA8,CA8 std,VTS,note\npong,1234.5,1,-3,"2 runs,\nboth slow"\nqbert,0,1,7,',
    ],
)
def test_every_layout_gives_same_scores(tmp_path, text):
    assert sorted(read_from_text(tmp_path, text).itertuples(index=False, name=None)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("game;A;B\npong;1.234;5", "line 2 has '1.234', which is ambiguous"),
        ('game,A,B\npong,"1,234",5', "line 2 has '1,234', which is ambiguous"),
        ("game;A;B\npong;1,5;5\nqbert;2.5;1", "line 3 has '2.5', but the decimal mark is ','"),
        ("game,A,B\npong,1,234.5,5", "line 2 has a value under no heading"),
        ("game,A,B\npong,1,2\n,3,4", "line 3 has no game"),
        ("game,A,B\npong,1,2\npong,#DIV/0!,4", "line 3 has '#DIV/0!' in place of a number"),
        ("game,planner,points\npong,A,1", 'no column is named "score"'),
        ("game,planner,score,reward\npong,A,1,2", "both 'score' and 'reward' name the score"),
        ('game,A,note\npong,1,"odd\nqbert,2,', "a quote is not closed"),
        ('game,A,note\npong,1,"odd\nqbert,2,"even"\nalien,3,', "line 2 has a quote that is not"),
        ("Title\n\ngame,A,B\npong,1,12k\nqbert,2,30k", "line 4 has '12k' in place of a number"),
        (",A,B\n0,1,2", 'no column is named "game"'),
        ("game,A\npong,1\nqbert,1,,,,,,7", "a line is too long.*line 3"),
        ("game,A,B", "no scores below the header"),
        ("game,planner,score", "no rows"),
        ("game,A,B\npong,1.234,5", "line 2 has '1.234', which is ambiguous"),
        ("game\tA\tB\npong\t1.234\t5", "line 2 has '1.234', which is ambiguous"),
        ("game,A,B\npong,10,20\nqbert,40,30\nAverage rank,1.5,1.5", r"drop=\['Average rank'\]"),
        ("game,A,B\npong,10,20\nqbert,40,30\nGesamt,50,50", "the row 'Gesamt' may be a summary"),
        ("game,visits,mean\npong,10,20\nqbert,40,30", r"column 'mean' .* keep=\['mean'\]"),
        ("game,A,Episodes\npong,10,16\nqbert,40,16", "the column 'Episodes' may be a summary"),
        ("game,planner,score\npong,A,1\npong,B,2\nTotal,,9", "line 4 has no planner"),
        ("a,b\n1,2", "found no header"),
    ],
)
def test_ambiguous_input_raises_error_with_location(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_from_text(tmp_path, text)


def test_decimal_argument_selects_decimal_mark(tmp_path):
    scores = [
        read_from_text(tmp_path, "game;A\npong;1.234", decimal=mark)["score"][0] for mark in ".,"
    ]
    assert scores == [1.234, 1234]


def test_table_of_means_and_medians_gives_table_5_4(tmp_path):
    stats.write_table(published.load_scores("5.3"), tmp_path / "means.csv")
    summary = stats.summary(stats.read_scores(tmp_path / "means.csv"))
    assert summary.to_numpy() == pytest.approx(published.load_summary().to_numpy(), abs=5e-7)


@given(
    st.sampled_from(["=1+1", "<b>x</b>", "a/b", "-2", "@x", 'say "hi", twice']),
    st.floats(-1e9, 1e9),
)
def test_csv_round_trips_and_escapes_formulas(tmp_path_factory, name, score):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    stats.write_table(pd.DataFrame({"game": [name], "planner": [name], "score": [score]}), path)
    assert stats.read_scores(path).iloc[0].tolist() == [name, name, pytest.approx(score)]
    with path.open() as file:
        assert not list(csv.reader(file))[1][0].startswith(("=", "-", "@"))


def test_names_are_escaped_in_markdown_cells_and_csv_headings(tmp_path):
    table = pd.DataFrame({"=x": [1.0]}, index=pd.Index(["<b>a|b</b> *c* ms_pacman"], name="game"))
    for suffix in ".md", ".csv":
        stats.write_table(table, tmp_path / f"table{suffix}")
    assert r"&lt;b&gt;a\|b&lt;/b&gt; \*c\* ms_pacman" in (tmp_path / "table.md").read_text()
    assert (tmp_path / "table.csv").read_text().startswith("game,'=x\n")


@pytest.mark.parametrize(
    ("settings", "seeds", "message"),
    [(["x", "y"], [0, 1], "must not be pooled"), (["x", "x"], [0, 0], "listed twice")],
)
def test_scores_from_file_are_validated(tmp_path, settings, seeds, message):
    columns = {"game": "pong", "planner": "A", "seed": seeds, "score": 1, "settings": settings}
    stats.write_table(pd.DataFrame(columns), tmp_path / "mixed.csv")
    with pytest.raises(ValueError, match=message):
        stats.read_scores(tmp_path / "mixed.csv")


def test_names_are_escaped_in_latex(tmp_path):
    names = pd.Index(["ms_pacman & 5% #1 $x^2$", r"[a]\input{b}", "*<~|>--"], name="game")
    stats.write_table(pd.DataFrame({"P_1": [1234.5, None, -1]}, names), tmp_path / "table.tex")
    lines = (tmp_path / "table.tex").read_text().splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        r"\begin{tabular}{lr}",
        r"\hline",
        r"game & P\_1 \\",
        r"\hline",
        r"ms\_pacman \& 5\% \#1 \$x\textasciicircum{}2\$ & 1,234.50 \\",
        r"{[}a]\textbackslash{}input\{b\} & \\",
        r"{*}\textless{}\textasciitilde{}\textbar{}\textgreater{}-{}- & -1.00 \\",
        r"\hline",
        r"\end{tabular}",
    ]


def test_long_table_keeps_every_row(tmp_path):
    rows = [("Sum", "mean", 1.0), ("Sum", "Total", 1.0), ("Average", "std", 1.0)]
    stats.write_table(pd.DataFrame(rows, columns=["game", "planner", "score"]), tmp_path / "a.csv")
    assert list(stats.read_scores(tmp_path / "a.csv").itertuples(index=False)) == rows


def test_keep_and_drop_resolve_ambiguous_names(tmp_path):
    text = "game,IDS,mean,Wins\npong,10,20,1\nSum,40,35,1\nAverage rank,1.5,1.5,"
    scores = read_from_text(tmp_path, text, keep=["mean", "Sum"], drop=["Wins", "Average rank"])
    assert scores["score"].tolist() == [10, 20, 40, 35]
    with pytest.raises(ValueError, match=r"unknown row or column 'Win'\. Did you mean 'Wins'"):
        read_from_text(tmp_path, text, drop=["Win"])


def test_geometric_mean_is_detected_by_its_values(tmp_path):
    scores = read_from_text(
        tmp_path, "game,A,B\npong,10,20\nqbert,400,300\nGeometric mean,63.2,77.5"
    )
    assert set(scores["game"]) == {"pong", "qbert"}


@given(
    st.sampled_from(["a|b", "*c*", "<b>x</b> & y", "_d_", "=1+1", "e\\", 'say "hi"; twice']),
    st.lists(st.integers(-(10**7), 10**7), min_size=4, max_size=4),
    st.sampled_from([0, 3]),
    st.sampled_from([".csv", ".md"]),
)
def test_wide_table_round_trips(tmp_path_factory, name, integers, digits, suffix):
    path, values = tmp_path_factory.getbasetemp() / f"wide{suffix}", np.divide(integers, 10**digits)
    table = pd.DataFrame(values.reshape(2, 2), pd.Index([name, "pong"], name="game"), [name, "B"])
    stats.write_table(table, path, digits=digits, bold="row")
    scores = stats.read_scores(path)
    assert scores["score"].tolist() == values.tolist()
    assert scores.iloc[0, :2].tolist() == [name, name]
