import errno
import os
import re

import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from mctslab.replication import Study, gallery
from mctslab.replication.published import get_resource_path
from mctslab.replication.report import Report

GALLERY = "figures/smoke"


def make_report(directory):
    return Report("smoke", str(directory), save=True)


def save_figure(directory, number):
    make_report(directory).show_figure(str(number), Figure(figsize=(2, 1)), "A caption.")


def save_table(directory, number):
    make_report(directory).show_table(str(number), pd.DataFrame({"x": [number]}), "A caption.")


def save_tuned_settings(directory, _):
    study = Study("smoke", directory, allow_missing_episodes=True, allow_missing_tuning=True)
    study.tune_settings(directory)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_the_caption_is_in_the_index_and_not_in_the_figure(tmp_path):
    for name, caption in ("one", "A caption."), ("other", "Quite another…"):
        make_report(tmp_path / name).show_figure("5.4 (published)", Figure((2, 1)), caption)
    one, other = (tmp_path / name / GALLERY / "figure_5_4_published" for name in ("one", "other"))
    for suffix in ".pdf", ".svg":
        assert one.with_suffix(suffix).read_bytes() == other.with_suffix(suffix).read_bytes()
    assert (imread(one.with_suffix(".png")) == 1).all()
    assert (
        "**Figure 5.4 (published).** Quite another… Profile: `smoke`. "
        "[PDF](figure_5_4_published.pdf), [SVG](figure_5_4_published.svg)"
    ) in (other.parent / "README.md").read_text(encoding="utf-8")


def test_the_index_opens_with_the_main_figure_and_links_to_the_verdict_once_they_exist(tmp_path):
    index_path = tmp_path / GALLERY / "README.md"
    save_figure(tmp_path, "2.1")
    assert "](" not in index_path.read_text().partition("\n## ")[0]

    save_figure(tmp_path, "5.4")
    save_table(tmp_path, "A.7")
    introduction = index_path.read_text().partition("\n## ")[0]
    assert re.findall(r"\]\((.*?(?:png|md))\)", introduction) == ["figure_5_4.png", "table_A_7.md"]
    assert re.search(r"\*\*CA-k\*\* holds.*\*\*VTS\*\* chooses", introduction)


@pytest.mark.parametrize("profile", ["smoke", "desk"])
def test_every_committed_result_names_its_games_and_has_no_negative_zero(profile):
    directory = get_resource_path("figures") / profile
    index = (directory / "README.md").read_text(encoding="utf-8")
    captions = dict(re.findall(r"^\*\*(\w+ [5A]\..*?)\*\* (.*)", index, re.M))
    names_games = re.compile("Atari|toy game|Shooter|synthetic games|verdict")
    assert len(captions) > 30
    assert [name for name, text in captions.items() if not names_games.search(text)] == []
    for path in [*directory.glob("*.md"), *directory.glob("*.tex")]:
        assert not re.search(r"-0\.0+\b", path.read_text(encoding="utf-8")), path.name


def test_a_table_can_be_formatted_in_another_layout_than_its_csv(tmp_path):
    table = pd.DataFrame({"game": "pong", "planner": ["A", "B"], "mean": [1.0, 2.0]})
    wide = table.pivot(index="game", columns="planner", values="mean")
    make_report(tmp_path).show_table("1", table, "A caption.", formatted=wide, digits=1, bold="row")
    texts = {path.name: " ".join(path.read_text().split()) for path in tmp_path.rglob("table_*")}
    assert texts["table_1.csv"] == "game,planner,mean,profile pong,A,1,smoke pong,B,2,smoke"
    assert "| pong | 1.0 | **2.0** |" in texts["table_1.md"]
    assert r"pong & 1.0 & \textbf{2.0}" in texts["table_1.tex"]


def test_a_notebook_can_save_while_another_is_drawing(tmp_path, monkeypatch):
    savefig = Figure.savefig

    def savefig_with_concurrent_save(figure, target, **options):
        if isinstance(target, os.PathLike):
            target.write_bytes(b"")  # opening a file for writing truncates it
        save_table(tmp_path, 2)
        savefig(figure, target, **options)

    monkeypatch.setattr(Figure, "savefig", savefig_with_concurrent_save)
    save_figure(tmp_path, 1)
    index = (tmp_path / GALLERY / "README.md").read_text()
    assert ("(figure_1.png)" in index, "(table_2.csv)" in index) == (True, True)


def test_a_stale_index_does_not_hide_what_another_notebook_saved(tmp_path, monkeypatch):
    write = gallery.write_atomic

    def write_after_concurrent_save(path, content):
        if path.name == "README.md":
            monkeypatch.undo()
            save_table(tmp_path, 2)
        write(path, content)

    monkeypatch.setattr(gallery, "write_atomic", write_after_concurrent_save)
    save_table(tmp_path, 1)
    index = (tmp_path / GALLERY / "README.md").read_text()
    assert ("(table_1.csv)" in index, "(table_2.csv)" in index) == (True, True)


@pytest.mark.parametrize(
    "save", [save_figure, save_table, pytest.param(save_tuned_settings, marks=pytest.mark.slow)]
)
def test_a_file_that_notebooks_share_is_replaced_atomically(save, tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(tmp_path, 1)
    before = read_files(tmp_path)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space left"):
        save(tmp_path, 1)
    assert read_files(tmp_path) == before != {}
