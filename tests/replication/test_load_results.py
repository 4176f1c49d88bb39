"""`load_results` returns the episodes behind each committed table."""

import shutil

import pandas as pd
import pytest

import mctslab as ml
from mctslab.replication import load_results
from mctslab.replication.published import get_resource_path


@pytest.mark.slow
@pytest.mark.parametrize("table", ["5.1", "5.2", "5.3", "A.1", "A.3", "A.10"])
def test_the_episodes_give_the_committed_counts_and_means(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which has no episodes, so those of the checkout are read
    committed = pd.read_csv(get_resource_path(f"figures/desk/table_{table.replace('.', '_')}.csv"))
    keys = [name for name in ("game", "planner") if name in committed]
    groups = load_results(table).groupby(keys, sort=False)["score"]
    actual = groups.agg(episodes="size", mean="mean").reset_index()
    pd.testing.assert_frame_equal(actual, committed[actual.columns])


@pytest.mark.slow
def test_the_episodes_give_the_committed_normalised_scores():
    committed = pd.read_csv(get_resource_path("figures/desk/table_5_4.csv"), index_col="planner")
    actual = ml.stats.summary(load_results("5.4"))["average"]
    assert actual.to_dict() == pytest.approx(committed["average"].to_dict())


@pytest.mark.slow
def test_a_row_has_the_planner_that_plays_its_episode_again():
    row = load_results("5.2", "smoke").query("planner == 'CTW-UCT3'").iloc[-1]
    assert ml.play(row.cell.game, row.cell.planner, row.seed, row.cell.max_frames) == row.episode
    (recording,) = ml.lab.Player(row.episode, planner=row.cell.planner).recordings
    assert recording.rebuild_tree(3).best_action == row.episode.actions[3]


@pytest.mark.slow
def test_the_working_directory_is_read_first_and_only_complete_rounds_count(tmp_path, monkeypatch):
    store = tmp_path / "data/episodes/smoke"
    shutil.copytree(get_resource_path("data/episodes/smoke"), store)
    monkeypatch.chdir(tmp_path)
    key = load_results("5.3", "smoke")["episode"][0].key
    next(store.glob(f"*/*{key}/0-*")).unlink()
    assert load_results("5.3", "smoke")["seed"].tolist() == [1] * 80


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("5.9", "unknown table '5.9'.* Choose from: 5.1, 5.2, 5.3"),
        (5.3, "unknown table 5.3. Did you mean '5.3'"),
        ("5.3", "has no complete round of table '5.3'"),
        ("5.1", "run the tuning notebook first"),
    ],
)
def test_an_unknown_table_or_an_empty_directory_is_named(table, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load_results(table, project_directory=tmp_path)
