import dataclasses
import json
import shutil

import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest

from mctslab.games import TOY_GAMES
from mctslab.replication import Study, iterate_stages, notebooks, prediction, published, tuning
from mctslab.replication.pilot import Pilot
from mctslab.replication.profiles import STORED_ROUNDS
from mctslab.replication.published import get_resource_path
from mctslab.replication.report import Report
from mctslab.replication.study import SHORT_GAMES, VARIATIONS, MissingResultsError

NOTEBOOKS = sorted(get_resource_path("notebooks").glob(notebooks.NOTEBOOK_PATTERN))
FIGURE_COUNTS = {2: 2, 3: 3, 4: 5, 5: 10}


@pytest.mark.parametrize("profile", ["smoke", "desk"])
def test_the_gallery_has_every_table_and_figure_of_the_thesis(profile):
    directory = get_resource_path("figures") / profile
    index = (directory / "README.md").read_text(encoding="utf-8")
    names = [
        f"figure_{chapter}_{n + 1}.png"
        for chapter in FIGURE_COUNTS
        for n in range(FIGURE_COUNTS[chapter])
    ]
    names += [f"table_5_{n}.{kind}" for n in (1, 2, 3, 4) for kind in ("csv", "md")]
    assert [
        name for name in names if f"({name})" not in index or not (directory / name).exists()
    ] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_committed_notebook_has_its_outputs_and_no_local_path(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    if path.name.startswith(notebooks.THESIS_PREFIX):
        assert any(cell.source.startswith('profile = "desk"') for cell in cells)
        assert "Profile: `desk`" in json.dumps([cell.outputs for cell in cells])
    assert str(get_resource_path("")) not in path.read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_fitted_rows_of_the_toy_games_are_within_15_percent_of_the_published_means():
    study = Study("desk", get_resource_path(""))
    cells = [c for c in study.make_toy_cells() if c.planner.label in ("Random", "CA1", "CA8")]
    means = study.load_scores(cells).groupby(["game", "planner"])["score"].mean()
    published_means = pd.concat(map(published.load_scores, ("5.1", "5.2"))).set_index(
        ["game", "planner"]
    )["mean"]
    assert len(means) == 6
    assert means.tolist() == pytest.approx(published_means[means.index].tolist(), rel=0.15)


@pytest.mark.slow
def test_a_varied_cell_differs_from_the_tuned_one_in_one_setting():
    study = Study("smoke", get_resource_path(""))
    tuned = {cell.title: cell.planner for cell in study.make_toy_cells()}
    for name, change in VARIATIONS.items():
        cells = study.make_varied_cells(name)
        assert len(cells) == 24
        for cell in cells:
            assert cell.planner == dataclasses.replace(tuned[cell.title], **change)
            assert cell.planner != tuned[cell.title]


@pytest.mark.slow
def test_a_dry_run_can_list_an_entire_profile_and_writes_nothing(tmp_path):
    cells = dict(iterate_stages("desk", tmp_path, estimate=True))
    assert sum(len(cell.seeds) for cell in cells["Atari games"]) == 10 * 8 * STORED_ROUNDS
    assert sum(len(cell.seeds) for cell in cells["toy finalists"]) == 2 * (11 * 16 + 2 * 64)
    reported = {
        seed for cell in cells["toy finalists"] + cells["Atari games"] for seed in cell.seeds
    }
    tuned = [cell for name in cells if name.startswith("tuning") for cell in cells[name]]
    assert {cell.game.name for cell in tuned} == {"shooter", "cookie_lover"}
    assert reported.isdisjoint(seed for cell in tuned for seed in cell.seeds)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_stage_never_builds_on_missing_episodes(tmp_path):
    with pytest.raises(MissingResultsError, match="Random on shooter are missing"):
        list(iterate_stages("smoke", tmp_path))
    with pytest.raises(MissingResultsError, match="run the tuning notebook first"):
        Study("smoke", tmp_path).make_toy_cells()


def test_missing_episodes_and_missing_tuning_are_allowed_separately(tmp_path):
    study = Study("smoke", tmp_path, allow_missing_episodes=True)
    assert study.load_episodes([study.make_atari_cell("boxing", "CA4")]) == [[]]
    with pytest.raises(MissingResultsError, match=r"smoke\.json is missing"):
        study.make_toy_cells()
    with pytest.raises(MissingResultsError, match="the sweep of rollout is incomplete"):
        study.tune_settings(None)

    study = Study("smoke", tmp_path, allow_missing_tuning=True)
    assert study.tuned_settings == study.untuned_settings
    with pytest.raises(MissingResultsError, match="CA4 on boxing are missing"):
        study.load_episodes([study.make_atari_cell("boxing", "CA4")])


@pytest.mark.slow
def test_thesis_only_adds_episodes_to_desk(tmp_path):
    desk, thesis = (
        dict(iterate_stages(name, tmp_path, estimate=True)) for name in ("desk", "thesis")
    )
    assert list(desk) == list(thesis)
    for stage in desk:
        for desk_cell, thesis_cell in zip(desk[stage], thesis[stage], strict=True):
            assert set(desk_cell.seeds) <= set(thesis_cell.seeds)
            assert (repr(desk_cell.game), desk_cell.planner, desk_cell.max_frames) == (
                repr(thesis_cell.game),
                thesis_cell.planner,
                thesis_cell.max_frames,
            )


def test_desk_and_thesis_share_their_episodes_and_no_profile_its_figures(tmp_path):
    names = ["desk", "smoke", "thesis"]
    desk, smoke, thesis = reports = [Report(name, str(tmp_path), save=True) for name in names]
    assert smoke.store != desk.store == thesis.store
    desk_path, smoke_path, thesis_path = (report.get_tuned_path(tmp_path) for report in reports)
    assert smoke_path != desk_path == thesis_path
    for report in reports:
        report.show_table("1", pd.DataFrame({"x": [1]}), "A caption.")
    assert sorted(path.parent.name for path in tmp_path.rglob("table_1.csv")) == names


@pytest.mark.slow
def test_the_pilot_finds_every_episode_that_the_verdict_uses():
    pilot = Pilot(get_resource_path(""))
    cells = pilot.make_expert_cells(TOY_GAMES + SHORT_GAMES) + pilot.make_toy_cells(
        with_finalists=True
    )
    cells += (
        pilot.make_multiplier_cells() + pilot.make_atari_cells() + pilot.make_short_atari_cells()
    )
    assert list(map(len, pilot.load_episodes(cells))) == [len(cell.seeds) for cell in cells]


def make_sweep_scores(means, noise, seed=0):
    """Return 16 episodes for each value, in two games whose scores differ a thousandfold."""
    rng = np.random.default_rng(seed)
    rows = [
        (game, "CA8", value, scale * rng.normal(mean, noise))
        for game, scale in (("a", 1), ("b", 1000))
        for value, mean in enumerate(means[game])
        for _ in range(16)
    ]
    return pd.DataFrame(rows, columns=["game", "planner", "value", "score"])


def test_tuning_weighs_games_equally_and_keeps_the_initial_value_in_a_tie():
    sweep = tuning.Sweep("x", 1, (0, 1), ("CA8",))
    assert (
        tuning.choose_value(sweep, make_sweep_scores({"a": (3, 1), "b": (1, 1.1)}, noise=0.01)) == 0
    )
    assert tuning.choose_value(sweep, make_sweep_scores({"a": (1, 1), "b": (1, 1)}, noise=0)) == 1


@pytest.mark.slow
def test_noise_alone_rarely_replaces_the_initial_value():
    sweep, equal_means = tuning.Sweep("x", 1, (0, 1, 2, 3), ("CA8",)), dict.fromkeys("ab", [10] * 4)
    samples = [make_sweep_scores(equal_means, noise=2, seed=seed) for seed in range(100)]
    assert sum(tuning.choose_value(sweep, scores) != 1 for scores in samples) <= 8
    assert sum(scores.groupby("value")["score"].mean().idxmax() != 1 for scores in samples) > 60


@pytest.mark.slow
def test_no_tuning_changes_how_atari_is_played(tmp_path):
    before = Study("smoke", tmp_path).make_atari_cells()
    study = Study("smoke", tmp_path)
    path = study.get_tuned_path(tmp_path)
    path.parent.mkdir(parents=True)
    path.write_text('{"rollout": "single", "exploration": 32, "discount": 0.5}')
    assert [cell.planner for cell in study.make_atari_cells()] == [cell.planner for cell in before]


@pytest.mark.slow
def test_only_complete_rounds_are_rendered(tmp_path):
    shutil.copytree(get_resource_path("data/episodes/smoke"), tmp_path / "data/episodes/smoke")
    report = Report("smoke", str(tmp_path))
    report.may_play = False
    (cell,) = (cell for cell in report.make_atari_cells() if cell.title == "VTS on boxing")
    ((first, _),) = report.load_episodes([cell])

    next(report.store.glob(f"boxing/*{first.key}/1-*")).unlink()
    scores = report.run_cells(report.select_available_rounds(Study.make_atari_cells(report)))
    assert (len(scores), set(scores["seed"])) == (80, {0})
    with pytest.raises(MissingResultsError, match="1 stored, 2 needed"):
        report.make_atari_cells()
    next(report.store.glob(f"boxing/*{first.key}/0-*")).unlink()
    with pytest.raises(MissingResultsError, match="0 stored, 2 needed"):
        report.make_atari_cells()


@pytest.mark.slow
def test_a_stage_needs_only_the_stages_that_it_depends_on(tmp_path):
    shutil.copytree(get_resource_path("data/episodes/smoke"), tmp_path / "data/episodes/smoke")
    study = Study("smoke", tmp_path)
    study.tune_settings(tmp_path)
    ((first, _),) = study.load_episodes(study.make_toy_cells()[:1])
    next(study.store.glob(f"*/*{first.key}/0-*")).unlink()

    assert len(dict(iterate_stages("smoke", tmp_path, only=["printed CTW"]))["printed CTW"]) == 8
    with pytest.raises(MissingResultsError, match="CA1 on shooter"):
        dict(iterate_stages("smoke", tmp_path, only=["toy finalists"]))


@pytest.mark.slow
def test_ctw_predicts_a_cycle_better_than_the_baselines():
    cycle = [0, 0, 1] * 50
    (result,) = prediction.compute_accuracies([cycle], [cycle], n_actions=18, depth=2)
    expected = {"CTW": 1, "most common action": 2 / 3, "repeat the last": 1 / 3}
    assert result == pytest.approx(expected, abs=0.02)
    assert prediction.compute_bits_per_action([cycle], 18, 2) < 0.6


@pytest.mark.slow
def test_a_log_of_frames_repeats_the_last_action_within_each_step():
    study = Study("smoke", get_resource_path(""))
    by_step, by_frame = (
        prediction.compute_ca1_accuracies(study, per_frame).query("planner == 'repeat the last'")
        for per_frame in (False, True)
    )
    assert len(by_step) == 2
    assert by_frame["score"].tolist() == pytest.approx((4 + by_step["score"].to_numpy()) / 5)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"profile": "smok"}, "unknown profile 'smok'. Did you mean 'smoke'"),
        ({"profile": "thesis", "confirmed": "false"}, "confirmed must be True or False"),
        ({"profile": "smoke", "save": "no"}, "save must be True or False, not 'no'"),
    ],
)
def test_an_invalid_parameter_is_named(parameters, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Report(**parameters)


@pytest.mark.slow
def test_papermill_fails_on_a_misspelt_parameter(tmp_path):
    with pytest.raises(
        papermill.PapermillExecutionError, match=r"'profle'\. Did you mean 'profile'"
    ):
        papermill.execute_notebook(
            NOTEBOOKS[1], tmp_path / "out.ipynb", {"profle": "desk"}, cwd=tmp_path
        )


@pytest.mark.slow
def test_another_profile_does_not_modify_the_committed_notebook(tmp_path):
    notebooks.reproduce("smoke", tmp_path, notebooks=["02"])
    assert (tmp_path / "notebooks" / NOTEBOOKS[1].name).read_bytes() == NOTEBOOKS[1].read_bytes()
    assert (tmp_path / "runs" / "smoke" / NOTEBOOKS[1].name).exists()
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["smoke"]


@pytest.mark.slow
def test_the_thesis_profile_plays_nothing_unless_confirmed(tmp_path, capsys):
    notebooks.reproduce("thesis", tmp_path, notebooks=["05"])
    assert "skipped" in capsys.readouterr().err
    assert not (tmp_path / "data").exists()


def write_notebook(directory, source):
    path = directory / "notebooks" / "01_tour.ipynb"
    path.parent.mkdir(parents=True)
    kernel = {"kernelspec": {"name": "python3", "display_name": "", "language": "python"}}
    cell = nbformat.v4.new_code_cell(source)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), path)
    return path


@pytest.mark.slow
def test_the_terminal_shows_each_stderr_line_once(tmp_path, monkeypatch, capfd):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # or ipykernel does not capture the streams
    source = """import os, sys, time
os.system("echo from a worker >&2")
print("from the kernel", file=sys.stderr)
time.sleep(0.5)"""
    write_notebook(tmp_path, source)
    notebooks.reproduce("smoke", tmp_path, notebooks=["01"])
    stderr = capfd.readouterr().err
    assert (stderr.count("from a worker"), stderr.count("from the kernel")) == (1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("edit", ["", "open('01_tour.ipynb', 'a').write(' ')"])
def test_a_notebook_saved_while_it_runs_is_not_overwritten(edit, tmp_path, monkeypatch):
    """In a directory with braces, under a TMPDIR too long for a socket."""
    (long_directory := tmp_path / ("t" * 100)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long_directory))
    path = write_notebook(tmp_path / "run{a}", f"{edit}\nprint(6 * 7)")
    before = path.read_text()

    notebooks.reproduce("smoke", path.parents[1], notebooks=["01"])
    if edit:
        assert path.read_text() == before + " "
        path = path.parents[1] / "runs" / "smoke" / path.name
    assert nbformat.read(path, 4).cells[0].outputs[0].text == "42\n"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["import sys; sys.exit(0)", "raise SystemExit"])
def test_a_notebook_that_exits_early_fails_and_is_not_overwritten(source, tmp_path):
    path = write_notebook(tmp_path, source)
    before = path.read_bytes()
    with pytest.raises(notebooks.NotebookError, match="SystemExit"):
        notebooks.reproduce("smoke", tmp_path, notebooks=["01"])
    assert path.read_bytes() == before
