"""Runs in real processes that are killed, are interrupted or share a store."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from user_games import PLANNERS, FaultyWalk, Walk

import mctslab as ml
from mctslab.experiments import EpisodesFailed, load_episodes, load_scores, play, run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals"),
]

TIMEOUT_SECONDS = 180  # for a process that hangs

# A user's script: no __main__ guard, and a game from a module beside it.
SCRIPT = """
import json, os, sys
from mctslab.experiments import dispatch, run, store
from user_games import PLANNERS, Walk

print("started", flush=True)
dispatch.SLICE_SECONDS = 0.1
save = store.Store.save

def save_and_print(self, episode):
    save(self, episode)
    print(episode.planner, episode.seed, episode.steps, flush=True)

store.Store.save = save_and_print
length, options = json.loads(sys.argv[1])
run(Walk(length, delay_seconds=0.001), PLANNERS, episodes=2, store="store", vouch="v1", **options)
"""


@pytest.fixture
def start_process(tmp_path):
    """Return a function that starts Python in a new process group, killed after the test."""
    processes = []

    def start_python(*arguments, directory=tmp_path):
        directory.mkdir(exist_ok=True)
        with (tmp_path / "stderr").open("a") as stderr:
            streams = {"stdout": subprocess.PIPE, "stderr": stderr, "text": True}
            command = [sys.executable, *map(str, arguments)]
            processes.append(
                subprocess.Popen(command, cwd=directory, start_new_session=True, **streams)
            )
        return processes[-1]

    (tmp_path / "script.py").write_text(SCRIPT)
    shutil.copy(Path(__file__).with_name("user_games.py"), tmp_path)
    yield start_python
    for process in processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()


@pytest.fixture
def start_script(start_process):
    return lambda length, **options: start_process("script.py", json.dumps([length, options]))


@pytest.fixture
def scheduler(start_process, tmp_path):
    """A scheduler and two workers, in directories without the store or the user's code."""
    scheduler_file = tmp_path / "scheduler.json"
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    arguments = (
        "-m",
        "dask",
        "scheduler",
        "--port",
        0,
        "--scheduler-file",
        scheduler_file,
        *loopback,
    )
    process = start_process(*arguments, directory=tmp_path / "head")
    wait_until(
        lambda: scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("}")
    )
    process.address = json.loads(scheduler_file.read_text())["address"]
    arguments = "-m", "dask", "worker", process.address, "--nthreads", 1, "--nworkers", 2, *loopback
    process.node = start_process(*arguments, directory=tmp_path / "node")
    return process


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_for_slice(process):
    """Wait until the script has stored another slice, and return its output line."""
    while (line := process.stdout.readline()) == "started\n":
        pass
    assert line, "the run ended early"
    return line


def list_workers(process):
    children = psutil.Process(process.pid).children(recursive=True)
    workers = []
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            if re.search("spawn_main|popen_loky", " ".join(child.cmdline())):
                workers.append(child)
    return workers


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_equals_uninterrupted(store, length):
    def get_steps(episode):
        return episode.planner, episode.seed, episode.actions, episode.rewards, episode.lengths

    expected = [play(Walk(length), planner, seed) for planner in PLANNERS for seed in range(2)]
    assert sorted(map(get_steps, load_episodes(store))) == sorted(map(get_steps, expected))


def test_one_worker_two_workers_and_a_scheduler_give_the_same_scores(tmp_path, scheduler):
    grid = ["shooter", Walk()], [*PLANNERS, ml.CTWUCT(simulations=8, horizon=40)], 2, 100
    cluster_options = {"workers": 1}, {"workers": 2}, {"scheduler": scheduler.address}
    one_worker, two_workers, external = (
        run(*grid, store=tmp_path / f"store{index}", vouch="v1", **options).drop(columns="seconds")
        for index, options in enumerate(cluster_options)
    )
    assert len(one_worker) == 12
    assert one_worker.equals(two_workers)
    assert one_worker.equals(external)


def test_twenty_kills_at_random_times_lose_no_stored_slice(start_script, scheduler, store):
    rng, slices = random.Random(0), []
    process = start_script(150, scheduler=scheduler.address)
    for target in ["client", "worker"] * 10:
        slices.append(wait_for_slice(process))
        time.sleep(rng.uniform(0, 0.15))
        if target == "client":
            process.kill()
            slices += process.communicate()[0].splitlines(keepends=True)
            process = start_script(150, scheduler=scheduler.address)
        else:
            wait_until(lambda: list_workers(scheduler.node))
            rng.choice(list_workers(scheduler.node)).kill()
    slices += process.communicate(timeout=TIMEOUT_SECONDS)[0].splitlines(keepends=True)
    assert process.returncode == 0
    assert len(set(slices)) == len(slices), "a stored slice was played again"
    assert_equals_uninterrupted(store, 150)


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill -9"])
def test_a_local_run_opens_no_socket_and_exits_with_its_client(start_script, store, stop_signal):
    process = start_script(10**6, workers=2)
    wait_for_slice(process)
    wait_until(lambda: len(list_workers(process)) == 2)
    workers = list_workers(process)
    sockets = [
        connection
        for member in (psutil.Process(process.pid), *workers)
        for connection in member.net_connections()
    ]
    assert not sockets
    (os.killpg if stop_signal == signal.SIGINT else os.kill)(process.pid, stop_signal)
    assert "started" not in process.communicate(timeout=TIMEOUT_SECONDS)[0]
    wait_until(lambda: all(map(has_exited, workers)))
    assert list(store.glob(".unfinished/*.json"))
    assert process.returncode == -stop_signal
    if stop_signal == signal.SIGINT:
        stderr = (store.parent / "stderr").read_text()
        assert stderr.count("  File ") == 3  # the script, run and run_cells
        assert "KeyboardInterrupt: Interrupted, with 4 episodes missing." in stderr


def test_ctrl_c_stops_an_ipython_cell_with_one_line(start_process, tmp_path):
    cell = "import sys; sys.argv[1:] = ['[1000000, {}]']; import script; print('not stopped')"
    process = start_process("-m", "IPython", f"--ipython-dir={tmp_path}", "-c", cell)
    wait_for_slice(process)
    process.send_signal(signal.SIGINT)
    output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
    (line,) = (line for line in output.splitlines() if not re.fullmatch(r"\w+ \d \d+", line))
    assert re.fullmatch(r"Interrupted, .* in store\. Run again to resume\.", line)


def test_ctrl_c_in_a_finaliser_stops_the_run(store, monkeypatch):
    class InterruptedFinaliser:
        def __del__(self):
            raise KeyboardInterrupt

    monkeypatch.setattr(ml.experiments.store.Store, "save", lambda *_: bool(InterruptedFinaliser()))
    with pytest.raises(KeyboardInterrupt):
        run("shooter", "Random", episodes=50, store=store, workers=1)


def test_ctrl_c_during_worker_startup_prints_no_traceback(start_process, tmp_path):
    grid = "--games", "shooter", "--planners", "VTS", "--episodes", 1000, "--workers", 1
    process = start_process("-m", "mctslab", "run", *grid)
    wait_until(lambda: list_workers(process))
    (worker,) = list_workers(process)
    wait_until(lambda: sum(worker.cpu_times()[:2]) > 0.1)  # Python has set up its own handler
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(TIMEOUT_SECONDS) == 130
    assert "Traceback" not in (tmp_path / "stderr").read_text()
    wait_until(lambda: has_exited(worker))


def test_a_local_worker_may_die_while_it_starts_or_restarts(start_script, store):
    process, killed = start_script(30, workers=1), set()

    def kill_next_worker():
        wait_until(lambda: set(list_workers(process)) - killed)
        for worker in set(list_workers(process)) - killed:
            killed.add(worker)
            worker.kill()

    kill_next_worker()
    wait_for_slice(process)
    kill_next_worker()
    kill_next_worker()
    process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0
    assert_equals_uninterrupted(store, 30)


def test_two_runs_share_a_store_and_its_work(start_script, store):
    runs = [start_script(30, workers=1), start_script(30, workers=1)]
    outputs = [process.communicate(timeout=TIMEOUT_SECONDS)[0].splitlines() for process in runs]
    assert [process.returncode for process in runs] == [0, 0]
    assert [output.count("started") for output in outputs] == [1, 1]
    assert sum(line.endswith(" 30") for output in outputs for line in output) == 4
    assert_equals_uninterrupted(store, 30)


def test_a_run_raises_when_its_scheduler_dies(start_script, scheduler, tmp_path):
    process = start_script(10**6, scheduler=scheduler.address)
    wait_for_slice(process)
    scheduler.kill()
    assert process.wait(TIMEOUT_SECONDS) == 1
    assert "ConnectionError: the Dask scheduler" in (tmp_path / "stderr").read_text()


def test_a_worker_crash_fails_only_its_episode(store):
    with pytest.raises(EpisodesFailed, match=r"1 episode failed.*seed 1: its worker died"):
        run(FaultyWalk(fault="crash"), PLANNERS[0], 4, store=store, workers=2)
    assert list(load_scores(store).seed) == [0, 2, 3]


def test_a_local_run_leaves_the_callers_environment_unchanged(store, monkeypatch):
    for name in "OMP_NUM_THREADS", "PYTHONHASHSEED":
        monkeypatch.delenv(name, raising=False)
    before = dict(os.environ)
    run("dungeon", "Random", 1, max_frames=3, store=store, workers=1)
    assert dict(os.environ) == before


AGENT_WITH_A_POOL = """
import concurrent.futures
import mctslab as ml

def evaluate_action(action):
    return -abs(action - 3)

class PoolAgent:
    def decide(self, game, state, seed, memory):
        with concurrent.futures.ProcessPoolExecutor(1) as pool:
            values = list(pool.map(evaluate_action, range(game.n_actions)))
        return ml.Decision(values.index(max(values)))

ml.run("dungeon", PoolAgent(), 1, max_frames=1, workers=1)
print(ml.load_episodes()[0].actions)
"""


def test_an_agent_may_send_user_functions_to_its_subprocesses(start_process, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT_WITH_A_POOL)
    output, _ = start_process("agent.py").communicate(timeout=TIMEOUT_SECONDS)
    assert output == "(3,)\n", (tmp_path / "stderr").read_text()
