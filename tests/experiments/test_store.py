import dataclasses
import errno
import os
import shutil

import pytest
from user_games import PLANNERS, Walk, add_vouch

from mctslab.experiments import Cell, load_cells, load_scores, play, run, run_cells
from mctslab.experiments.packing import pack_sequence
from mctslab.experiments.store import Store

PLANNER = PLANNERS[0]


def save_episode(store, seed=0, **changes):
    return Store(store).save(dataclasses.replace(add_vouch(play(Walk(), PLANNER, seed)), **changes))


def test_stores_merge_by_copying_and_count_a_shared_episode_once(tmp_path):
    for name, seeds, seconds in ("laptop", [0, 1], 1.0), ("node", [1, 2], 2.0):
        for seed in seeds:
            save_episode(tmp_path / name, seed, seconds=seconds)
    shutil.copytree(tmp_path / "node", tmp_path / "laptop", dirs_exist_ok=True)
    assert len(list(tmp_path.glob("laptop/*/*/*.json"))) == 4
    assert list(load_scores(tmp_path / "laptop").seed) == [0, 1, 2]


def test_two_conflicting_records_are_both_reported(store):
    paths = save_episode(store), save_episode(store, packed_actions=pack_sequence([0] * 12))
    with pytest.raises(ValueError, match="different steps") as raised:
        load_scores(store)
    assert all(path.name in str(raised.value) for path in paths)


def test_a_record_that_another_run_saves_later_is_found_once_its_journal_line_is_complete(store):
    key = save_episode(store, 0).parent.name.rpartition("-")[2]
    reader, journal_path = Store(store), store / ".unfinished" / "journal"
    contents = reader.read_episodes([key])
    Store(store).save(play(Walk(5), PLANNER))  # under a key that was not requested
    for seed in 1, 2:
        save_episode(store, seed)
    journal = journal_path.read_bytes()
    for content, expected_seeds in (journal[:-9], [0, 1]), (journal, [0, 1, 2]):
        journal_path.write_bytes(content)
        reader.read_new_episodes(contents)
        assert list(contents.paths) == [(key, seed) for seed in expected_seeds]


def test_a_damaged_record_is_reported_quarantined_and_played_again(store, client):
    before = run(Walk(), PLANNER, 2, store=store, client=client, vouch="v1")
    (path,) = store.glob("*/*/1-*.json")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.warns(UserWarning, match=path.name):
        after = run(Walk(), PLANNER, 2, store=store, client=client, vouch="v1")
    assert list(after.score) == list(before.score)
    assert len(path.with_suffix(".damaged").read_bytes()) == 200


def test_a_damaged_checkpoint_is_reported_and_restarted(store, client):
    path = save_episode(store, ended=None)
    path.write_text("{")
    with pytest.warns(UserWarning, match=path.name):
        scores = run(Walk(), PLANNER, 1, store=store, client=client, vouch="v1")
    assert list(scores.score) == [play(Walk(), PLANNER).score]


@pytest.mark.parametrize("ended", ["game over", None])
def test_a_record_in_a_newer_format_is_rejected_and_unchanged(store, client, ended):
    path = save_episode(store, ended=ended)
    path.write_text(newer_record := '{"format": "mctslab episode", "version": 2, "moves": "new"}')
    with pytest.raises(ValueError, match=f"{path.name}.*format 2"):
        run(Walk(), PLANNER, 1, store=store, client=client, vouch="v1")
    assert path.read_text() == newer_record
    assert list(store.rglob("*.json")) == [path]


def test_a_record_in_another_keys_directory_is_not_used(store):
    other = Cell(Walk(), PLANNERS[1], [0, 1], vouch="v1")
    cell_directory = Store(store).save(add_vouch(play(other.game, other.planner, 1))).parent
    shutil.copy(save_episode(store), cell_directory)
    with pytest.warns(UserWarning, match="but the directory has key"):
        (episodes,) = load_cells([other], store)
    assert [episode.seed for episode in episodes] == [1]


def test_unrelated_files_are_ignored(store):
    cell_directory = save_episode(store).parent
    for path in (
        cell_directory / "._0-x.json",
        cell_directory / "notes.txt",
        store / "settings.json",
    ):
        path.write_text("not a record")
    assert len(load_scores(store)) == 1


def test_a_full_disk_stops_the_run_and_keeps_stored_episodes(store, client, monkeypatch):
    allowed_writes = iter(range(3))  # .gitignore and two episodes

    def fsync(_):
        if next(allowed_writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match=r"No space.*store"):
            run(Walk(), PLANNER, 4, store=store, client=client, vouch="v1")
    assert list(load_scores(store).seed) == [0, 1]
    assert not list(store.rglob("*.tmp"))
    resumed = run(Walk(), PLANNER, 4, store=store, client=client, vouch="v1")
    assert list(resumed.score) == [play(Walk(), PLANNER, seed).score for seed in range(4)]


@pytest.mark.parametrize("name", ["../../up", "/a/b", "<b>x</b>", "=1+1", "", "NUL", "猫" * 300])
def test_any_label_round_trips_and_stays_inside_the_store(store, name):
    planner = dataclasses.replace(PLANNER, name=name)
    path = Store(store).save(play(Walk(name=name), planner, seed=10**300))
    assert path.resolve().parents[2] == store.resolve()
    assert path.parts[-3] != "nul"
    assert load_scores(store).loc[0, ["game", "planner", "seed"]].tolist() == [name, name, 10**300]


def test_a_missing_store_and_a_file_as_store_are_rejected(store):
    with pytest.raises(FileNotFoundError, match="no store"):
        load_scores(store)
    store.touch()
    with pytest.raises(NotADirectoryError, match="is a file"):
        run(Walk(), PLANNER, store=store)


def test_the_error_for_a_non_store_lists_nested_stores(store):
    save_episode(store / "deeper" / "runs")
    for load in load_scores, lambda path: load_cells([Cell(Walk(), PLANNER, [0])], path):
        with pytest.raises(FileNotFoundError, match=r"no store at .* These are stores: .*runs$"):
            load(store)


def test_the_latest_run_is_independent_of_file_times(store, client):
    cells = [Cell(Walk(), PLANNER, [0])]
    for version in "b", "c", "a":
        run_cells(cells, store, client=client, vouch=version)
    for order in 1, -1:
        for index, path in enumerate(sorted(store.glob("*/*/*.json"))[::order]):
            os.utime(path, (index, index))
        assert load_cells(cells, store)[0][0].settings["vouch"] == "a"


def test_runs_without_timestamps_need_an_explicit_vouch(store):
    for version in "v1", "v2":
        Store(store).save(add_vouch(play(Walk(), PLANNER), version))
    with pytest.raises(ValueError, match=r"the latest run is unknown.*\['v1', 'v2'\]"):
        load_cells([Cell(Walk(), PLANNER, [0])], store)
