"""A notebook writes its results only on request."""

import shutil
from types import SimpleNamespace

import nbformat
import pandas as pd
import papermill
import pytest
from matplotlib.figure import Figure

from mctslab.replication import report as report_module
from mctslab.replication.notebooks import NOTEBOOK_PATTERN
from mctslab.replication.published import get_resource_path
from mctslab.replication.report import Report

NOTEBOOKS = sorted(get_resource_path("notebooks").glob(NOTEBOOK_PATTERN))
INJECTED_CELL = '# Parameters\nprofile = "smoke"\n'


@pytest.fixture(autouse=True)
def unset_results_variable(monkeypatch):
    monkeypatch.delenv("MCTSLAB_RESULTS", raising=False)


def list_tables(directory):
    return [path.relative_to(directory).as_posix() for path in directory.rglob("*.csv")]


def test_by_default_results_are_shown_and_not_written(tmp_path, monkeypatch):
    outputs = []
    monkeypatch.setattr(report_module, "display", outputs.append)
    report = Report("smoke", str(tmp_path))
    report.show_table("1", pd.DataFrame({"x": [42]}), "A caption.")
    report.show_figure("2", Figure((1, 1)), "A caption.")

    _, table, image, title = outputs
    assert "42" in table.data
    assert image.data.startswith(b"\x89PNG")
    assert title.data.startswith("**Figure 2.**")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("has_variable", [False, True])
@pytest.mark.parametrize(
    ("save", "sources", "is_saved"),
    [
        (None, [], False),
        (True, [], True),
        (None, [INJECTED_CELL], True),
        (False, [INJECTED_CELL], False),
    ],
)
def test_the_output_directory_follows_save_and_then_the_environment(
    save, sources, is_saved, has_variable, tmp_path, monkeypatch
):
    shell = SimpleNamespace(user_ns={"In": sources})
    monkeypatch.setattr(report_module, "get_ipython", lambda: shell)
    if has_variable:
        monkeypatch.setenv("MCTSLAB_RESULTS", str(tmp_path / "redirected"))
    report = Report("smoke", str(tmp_path / "project"), save=save)
    report.show_table("1", pd.DataFrame({"x": [1]}), "A caption.")

    parents = ["project"] if is_saved else ["redirected"] if has_variable else []
    assert list_tables(tmp_path) == [f"{parent}/figures/smoke/table_1.csv" for parent in parents]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_no_committed_notebook_saves_by_default(path):
    parameters = {}
    for cell in nbformat.read(path, 4).cells:
        if "parameters" in cell.metadata.get("tags", ()):
            exec(cell.source, parameters)
    assert parameters.get("save") is None
    if "profile" in parameters:
        assert "Report(profile, folder, scheduler, confirmed, save)" in path.read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("parameters", [{}, {"profile": "smoke"}])
def test_the_tuning_notebook_saves_only_with_papermill_parameters(parameters, tmp_path):
    """With no parameter, papermill runs the same cells as JupyterLab and nbval."""
    notebook = nbformat.read(get_resource_path("notebooks/03_tuning.ipynb"), 4)
    notebook.cells[1].source = notebook.cells[1].source.replace('"desk"', '"smoke"')
    shutil.copytree(get_resource_path("data/episodes/smoke"), tmp_path / "data/episodes/smoke")

    papermill.execute_notebook(notebook, None, parameters, cwd=tmp_path, progress_bar=False)
    for path in "data/tuned/smoke.json", "figures/smoke/figure_A_1.png":
        assert (tmp_path / path).exists() == bool(parameters)
