"""Every file is written atomically, and every path argument expands `~`."""

import errno
import os

import pandas as pd
import pytest

import mctslab as ml
from mctslab import files
from mctslab.experiments.trajectories import Trajectory, append_trajectories
from mctslab.replication import Study

TABLE = pd.DataFrame({"game": ["pong"], "planner": ["A"], "score": [1.5]})
WRITERS = {
    "table.csv": lambda path: ml.stats.write_table(TABLE, path),
    "table.md": lambda path: ml.stats.write_table(TABLE, path),
    "figure.svg": lambda path: ml.viz.save(ml.viz.style.create_axes(1, 1)[0], path),
    "replay.gif": lambda path: ml.lab.save_gif(path, ml.play("shooter", "Random", max_frames=10)),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failed_write_keeps_the_earlier_file(tmp_path, monkeypatch, name, error):
    def raise_error(_):
        raise error

    (tmp_path / name).write_text("earlier")
    monkeypatch.setattr(os, "fsync", raise_error)
    with pytest.raises(type(error)):
        WRITERS[name](tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_replacement_waits_for_a_reader_on_windows(tmp_path, monkeypatch):
    denial = PermissionError(errno.EACCES, "Access is denied")
    denial.winerror = 5
    denials, replace = [denial] * 2, os.replace

    def replace_unless_open(source, target):
        if denials:
            raise denials.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    files.write_atomic(tmp_path / "file", "new")
    assert ((tmp_path / "file").read_text(), denials) == ("new", [])


def test_every_path_expands_a_tilde(tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    for name, write in WRITERS.items():
        write(f"~/{name}")
    append_trajectories("~/expert.jsonl", [Trajectory("shooter", 0, (1,), "a test")])
    assert {*WRITERS, "expert.jsonl"} <= {path.name for path in tmp_path.iterdir()}
    assert ml.stats.read_scores("~/table.csv")["score"].tolist() == [1.5]
    assert ml.load_trajectories("~/expert.jsonl")[0].actions == (1,)
    assert Study("smoke", "~").project_directory == tmp_path
