"""The notebooks are safe to edit, and readable as they are committed."""

import ast
import base64
import platform
import re
import shutil

import nbformat
import papermill
import pytest

from mctslab.replication import reproduce
from mctslab.replication.notebooks import NOTEBOOK_PATTERN
from mctslab.replication.published import get_resource_path

PATHS = {
    path.name[:2]: path for path in sorted(get_resource_path("notebooks").glob(NOTEBOOK_PATTERN))
}


def read_notebook(number):
    return nbformat.read(PATHS[number], 4)


def list_outputs(cells, mime_type):
    outputs = (output for cell in cells for output in cell.get("outputs", ()))
    return [output.data[mime_type] for output in outputs if mime_type in output.get("data", ())]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def copy_project(directory):
    """Link the stores, and copy the files that a notebook may write."""
    for name in "figures/desk", "data/tuned":
        shutil.copytree(get_resource_path(name), directory / name)
    (directory / "data/episodes").symlink_to(get_resource_path("data/episodes"))


def run_edited_notebook(number, old, new, directory):
    """Run the notebook as JupyterLab would after an edit, and return its Markdown outputs."""
    notebook = read_notebook(number)
    (cell,) = (cell for cell in notebook.cells if cell.cell_type == "code" and old in cell.source)
    cell.source = cell.source.replace(old, new)
    executed = papermill.execute_notebook(notebook, None, cwd=directory, progress_bar=False)
    return list_outputs(executed.cells, "text/markdown")


@pytest.mark.parametrize("number", PATHS)
def test_no_notebook_asserts_on_a_result(number):
    """A notebook displays each check, and nbval compares that output."""
    sources = [cell.source for cell in read_notebook(number).cells if cell.cell_type == "code"]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    assert not any(isinstance(node, ast.Assert) for node in nodes)
    assert not any(getattr(node, "attr", "").startswith("assert") for node in nodes)


@pytest.mark.parametrize("number", [number for number in PATHS if number not in ("01", "10", "11")])
def test_the_word_cell_is_only_the_class(number):
    """Notebook 10 defines the word for its rule. In 01 and 11 it means a notebook cell."""
    prose = [cell.source for cell in read_notebook(number).cells if cell.cell_type == "markdown"]
    assert re.findall(r".{0,20}(?<!`)\bcells?\b", "\n".join(prose), re.I) == []


def test_the_verdict_opens_with_the_answer_and_shows_only_the_code_of_its_rules():
    cells = read_notebook("09").cells
    (answer,) = list_outputs(cells[:2], "text/markdown")
    rows = get_resource_path("figures/desk/table_A_7.md").read_text(encoding="utf-8")
    claims = re.findall(r"^\| +(\d+) \| (.*?) +\| (.*?) +\|", rows, re.M)
    assert len(claims) == 10
    for number, statement, verdict in claims:
        line = re.search(rf"^- \*\*{verdict}:.*", answer, re.M | re.I)[0]
        assert f"({number}) {statement}" in line
    assert len(list_outputs(cells[:2], "image/png")) == 1

    code_cells = [cell for cell in cells if cell.cell_type == "code"]
    visible = [cell for cell in code_cells if "jupyter" not in cell.metadata]
    expected = ["parameters", "rules", "rules", *(f"claim-{number}" for number in range(1, 11))]
    assert sorted(tag for cell in visible for tag in cell.metadata.tags) == sorted(expected)


def test_the_gymnasium_notebook_shows_an_episode():
    cells = read_notebook("13").cells
    (player,) = (cell for cell in cells if cell.source.endswith("game=taxi)"))
    assert len(list_outputs([player], "image/png")) == 1


def test_the_notebooks_images_are_the_gallerys():
    """nbval ignores images, so a stale one would appear only as a change after `reproduce`."""
    cells = [cell for number in PATHS if number < "10" for cell in read_notebook(number).cells]
    images = set(map(base64.b64decode, list_outputs(cells, "image/png")))
    paths = list(get_resource_path("figures/desk").glob("*.png"))
    assert paths and [path.name for path in paths if path.read_bytes() not in images] == []


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "aarch64", reason="the images were rendered on Arm")
def test_reproduce_changes_no_committed_file(tmp_path):
    copy_project(tmp_path)
    shutil.copytree(get_resource_path("notebooks"), tmp_path / "notebooks")
    before = read_files(tmp_path)
    reproduce("desk", tmp_path, notebooks=["06"])
    after = read_files(tmp_path)
    assert [path.name for path in after if after[path] != before.get(path)] == []


@pytest.mark.slow
def test_an_edited_rule_changes_the_answer_and_no_file(tmp_path, monkeypatch):
    monkeypatch.delenv("MCTSLAB_RESULTS", raising=False)
    copy_project(tmp_path)
    before = read_files(tmp_path)
    old = '"Atari", compute_lead_over_ca1, above='
    answer, *_ = run_edited_notebook("09", f"{old}0", f"{old}5", tmp_path)
    assert re.search(r"\*\*Not replicated:.*\(2\) VTS beats CA1", answer)
    assert read_files(tmp_path) == before


@pytest.mark.slow
def test_fewer_frozen_lake_episodes_give_a_new_table(tmp_path):
    shutil.copytree(
        get_resource_path("data/episodes/gymnasium"), tmp_path / "data/episodes/gymnasium"
    )
    outputs = run_edited_notebook("13", "episodes=100", "episodes=10", tmp_path)
    assert re.search(r"\| UCT \+ Transpositions +\| +10 \|", "\n".join(outputs))
