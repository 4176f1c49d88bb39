"""Each benchmark at a minimal size. These test that its comparison is fair, and not its speed."""

import types

import numpy as np
import pandas as pd
import pytest

import mctslab as ml
from mctslab import bench
from mctslab.bench import atari, gymnasium, network, peers, processes, runs, statistics, timing, toy
from mctslab.games.native import to_memory

SEARCH_SECONDS = {"CA1": 8.0, "CA8": 2.0, "CA64": 1.0}
BASELINE_SECONDS = 0.5


def get_fixed_seconds(search, *baselines, rounds):
    """A stub for the timer: it calls each function once, and returns constant times."""
    for function in search, *baselines:
        function()
    planner = search.args[0].func.__self__
    return [SEARCH_SECONDS.get(planner.label, 4.0), *(BASELINE_SECONDS for _ in baselines)]


@pytest.mark.slow
def test_toy_search_overhead_is_relative_to_the_baseline(monkeypatch):
    monkeypatch.setattr(toy, "SIMULATIONS", 8)
    monkeypatch.setattr(toy, "INTERPRETED_SIMULATIONS", 1)
    monkeypatch.setattr(toy, "STATE_STEPS", (5,))
    monkeypatch.setattr(ml.games, "TOY_GAMES", ("shooter",))
    monkeypatch.setattr(toy, "time_functions", get_fixed_seconds)
    table = pd.DataFrame(toy.measure_searches()).set_index("planner")
    assert {"CA1", "CA64", "VTS", "CTW-UCT", "Adaptive"} < set(table.index)
    rows = table.loc[list(SEARCH_SECONDS)]
    assert rows["simulations/s"].tolist() == [1, 4, 8]
    assert rows["overhead (%)"].tolist() == [1500, 300, 100]


@pytest.mark.slow
def test_the_baseline_has_the_steps_of_the_real_search():
    game, planner = ml.make("shooter"), ml.CA(8, simulations=30, horizon=200)
    recorder, state = toy._RecordingGame(game), game.reset(0)
    recorded, expected = planner.search(recorder, to_memory(state)), planner.search(game, state)
    assert np.array_equal(recorded.nodes, expected.nodes)
    assert (
        sum(len(actions) for _, actions in recorder.calls) * game.frames_per_step
        >= expected.frames
        > 0
    )


def test_both_libraries_are_given_the_same_walk():
    game = peers.Walk(4, 5)
    state, peer_state = game.reset(0), peers._MctsWalkState(game, 0, 0)
    for action in 3, 0, 2, 1, 3:
        (state, reward, done), peer_state = game.step(state, action), peer_state.takeAction(action)
        assert done == peer_state.isTerminal()
    assert done
    assert reward == peer_state.getReward() == (3 * 81 + 2 * 9 + 1 * 3 + 3) % 17 / 17


@pytest.mark.parametrize(
    ("section", "module", "peer"),
    [
        (peers.measure_python_games, "mcts", "mcts"),
        (peers.measure_board_games, "pyspiel", "OpenSpiel"),
    ],
)
@pytest.mark.slow
def test_a_ratio_above_one_means_that_mctslab_is_faster(section, module, peer, monkeypatch):
    pytest.importorskip(module)
    monkeypatch.setattr(peers, "WALK_CASES", [(3, 5, 50)])
    monkeypatch.setattr(peers, "BOARD_SIMULATIONS", [50])
    table = pd.DataFrame(section())
    assert table["ratio"].tolist() == pytest.approx(list(table["mctslab"] / table[peer]), rel=0.01)


@pytest.mark.slow
def test_the_match_counts_results_for_mctslabs_player(monkeypatch):
    pytest.importorskip("pyspiel")
    create_bot = peers._create_bot
    monkeypatch.setattr(peers, "_create_bot", lambda game, _, seed: create_bot(game, 2, seed))
    (row,) = peers.measure_strength(game_count=4, simulations=500)
    assert row == {"wins": 4, "draws": 0, "losses": 0, "score (%)": 100}


def test_stochastic_games_count_results_for_mctslabs_player(monkeypatch):
    pytest.importorskip("pyspiel")
    monkeypatch.setattr(peers, "STOCHASTIC_GAMES", ["pig(players=3,winscore=6)"])
    monkeypatch.setattr(
        peers, "_create_bot", lambda *_: types.SimpleNamespace(step=lambda state: 1)
    )
    with ml.interpreted():  # the opponents never roll, so they never score
        (row,) = peers.measure_stochastic_games(game_count=3, simulations=8)
    assert row["mean"] == 1


@pytest.mark.slow
def test_the_scripts_for_new_processes_run(monkeypatch):
    monkeypatch.setattr(processes, "STARTUP_CASES", [("shooter", "CA8", 4)])
    monkeypatch.setattr(processes, "MEMORY_CASES", [("shooter", 4, 500)])
    assert pd.DataFrame(processes.measure_startup())["planner"].tolist() == ["CA8"]
    table = pd.DataFrame(processes.measure_memory())
    assert table["frames"].iloc[0] == 5 < table["frames"].iloc[1] <= 500
    assert table["MB"].between(20, 5000).all()


@pytest.mark.slow
def test_every_copied_episode_is_loaded():
    assert pd.DataFrame(runs.measure_loading(episodes=20))["episodes"].tolist() == [20]


@pytest.mark.slow
def test_one_worker_and_two_get_the_same_scores():
    table = pd.DataFrame(runs.measure_scaling(episodes=2, episode_seconds=0.01))
    assert table["workers"].tolist() == [1, 2]
    assert table["same scores"].all()


def test_a_section_is_printed_with_its_caption(monkeypatch, capsys):
    monkeypatch.setattr(statistics, "CELL_SIZES", [3])
    bench.print_report(["statistics"])
    title, caption, table = capsys.readouterr().out.strip().split("\n\n")
    assert (title, caption) == ("## statistics", statistics.measure_intervals.__doc__)
    header, _, row = table.splitlines()
    assert "bootstrap_bands" in header
    assert row.split("|")[1].strip() == "3"


def test_the_frozen_lake_win_probability_matches_value_iteration(monkeypatch):
    optimal_actions = [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]

    def search(game, state, seed):
        return types.SimpleNamespace(best_action=optimal_actions[state.observation])

    monkeypatch.setattr(gymnasium, "SEARCH_COUNT", 2)
    probability = gymnasium._compute_win_probability(types.SimpleNamespace(search=search))
    assert probability == pytest.approx(0.74, abs=0.005)


@pytest.mark.parametrize("has_mctx", [False, True])
def test_the_network_section_compares_with_mctx_only_if_it_is_installed(has_mctx, monkeypatch):
    def run_once(*functions, rounds, clock):
        for function in functions:
            function()
        return [8.0, 2.0, 1.0, 4.0][: len(functions)]

    monkeypatch.setattr(network, "SIMULATIONS", [8])
    monkeypatch.setattr(network, "find_spec", lambda name: has_mctx)
    monkeypatch.setattr(network, "_create_mctx_search", lambda simulations: lambda state: None)
    monkeypatch.setattr(network, "time_functions", run_once)
    with ml.interpreted():
        (row,) = network.measure_network_search()
    expected = {"mctx": 16, "batch=16 / mctx": 2} if has_mctx else {"mctx": "not installed"}
    assert row == {"simulations": 8, "batch=1": 8, "batch=16": 32, "batch=64": 64} | expected


def test_timed_functions_are_interleaved_and_each_minimum_is_returned():
    clock = iter([0, 5, 5, 6, 6, 8, 8, 12]).__next__  # the durations are 5, 1, 2 and 4
    assert timing.time_functions(list, list, rounds=2, clock=clock) == [2, 1]


@pytest.mark.slow
def test_atari_workloads_play_the_same_steps(monkeypatch):
    """If every workload takes one second, its ratio to ale-py is that of their step counts."""
    monkeypatch.setattr(atari, "ATARI_GAMES", ["seaquest"])
    monkeypatch.setattr(atari, "STATE_INTERVAL", 2)
    monkeypatch.setattr(atari, "ROW_COUNT", 3)
    monkeypatch.setattr(atari, "STEP_COUNT", 4)
    monkeypatch.setattr(atari, "time_call", lambda function, clock: (function(), 1.0))
    row, mean_row = atari.measure_thesis_games()
    assert row["ale-py frames/s"] == atari.STATE_COUNT * 4 * ml.make("seaquest").frames_per_step
    assert (row["step"], row["play"], row["play_many, one core"]) == (3, 3, 3)
    assert mean_row == pytest.approx(row | {"game": "geometric mean"})
