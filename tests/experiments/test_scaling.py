"""The work of a run is linear in its size, and its threads do not outnumber the cores."""

import os
from dataclasses import dataclass
from types import SimpleNamespace

import loky
import pytest
from distributed import Client
from user_games import Walk

import mctslab as ml
from mctslab.experiments import Cluster, dispatch, load_episodes, run
from mctslab.experiments.playing import recompute_decisions


@dataclass
class StepCountingWalk(Walk):
    """Appends a byte to the file `counter_path` at each step, from any process."""

    counter_path: str = ""

    def step(self, state, action):
        with open(self.counter_path, "ab") as file:
            file.write(b".")
        return super().step(state, action)


@pytest.fixture(params=["local", "dask"])
def two_workers(request):
    if request.param == "local":
        cluster = Cluster(workers=2)
    else:
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        cluster = Client(n_workers=2, threads_per_worker=1, set_as_default=False, **loopback)
    with cluster:
        yield cluster


@pytest.mark.slow
def test_a_slice_replays_no_earlier_step_even_if_another_worker_is_idle(
    two_workers, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(dispatch, "SLICE_SECONDS", 0)
    counter_path, excess_counts = tmp_path / "steps", []
    for length in 6, 60:
        game = StepCountingWalk(length=-1, counter_path=str(counter_path))
        counter_path.write_bytes(b"")
        expected_score = ml.play(game, "Random", max_frames=length).score
        play_count = counter_path.stat().st_size
        counter_path.write_bytes(b"")
        assert run(game, "Random", 1, length, store, client=two_workers).score[0] == expected_score
        excess_counts.append(counter_path.stat().st_size - play_count)
    # The client replays a remote episode once. A replay per slice would add 1,755 steps.
    client_replay_count = 60 - 6 if isinstance(two_workers, Client) else 0
    assert excess_counts[1] - excess_counts[0] == client_replay_count


def test_directory_listings_do_not_increase_with_the_episodes_played(store, client, monkeypatch):
    listed_paths = []

    def record_calls(function):
        return lambda path=".": listed_paths.append(str(path)) or function(path)

    def count_listings(episode_count):
        listed_paths.clear()
        run("shooter", "Random", episode_count, 5, store, client=client)
        return sum(path.startswith(str(store)) for path in listed_paths)

    count_listings(1)
    for name in "listdir", "scandir":
        monkeypatch.setattr(os, name, record_calls(getattr(os, name)))
    assert count_listings(3) == count_listings(30) > 0


def test_recomputing_a_late_decision_reads_a_bounded_number_of_moves():
    class CountingList(list):
        read_count = 0

        def __getitem__(self, index):
            items = super().__getitem__(index)
            self.read_count += len(items)
            return items

    game, planner = Walk(length=1000), ml.Random()
    episode = ml.play(game, planner)
    moves = SimpleNamespace(actions=CountingList(episode.actions), lengths=episode.lengths)
    decisions = recompute_decisions(game, planner, 0, moves, range(1000))
    assert tuple(decision.action for _, decision in decisions) == episode.actions
    assert moves.actions.read_count <= 65 * 1000  # a history has the last 64 actions


class CpuCountAgent:
    def decide(self, game, state, seed, memory):
        return ml.Decision(0, length=os.process_cpu_count())


@pytest.mark.slow
@pytest.mark.parametrize(("episode_count", "expected_cpu_count"), [(1, 12), (2, 6)])
def test_local_workers_divide_the_cores(store, monkeypatch, episode_count, expected_cpu_count):
    monkeypatch.setattr(loky, "cpu_count", lambda: 12)
    run(Walk(), CpuCountAgent(), episode_count, 1, store)
    lengths = [episode.lengths for episode in load_episodes(store)]
    assert lengths == [(expected_cpu_count,)] * episode_count
