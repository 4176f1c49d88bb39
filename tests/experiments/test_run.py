import dataclasses
import inspect
import logging.handlers
import re
import threading
from typing import NamedTuple

import numpy as np
import pytest
from distributed import Client
from user_games import (
    PLANNERS,
    SMALL_BUDGET,
    DataclassMemory,
    FaultyWalk,
    SummingAgent,
    Walk,
    add_vouch,
)

import mctslab as ml
from mctslab._jit.compilation import is_piece
from mctslab.experiments import (
    Cell,
    EpisodesFailed,
    NotConfirmed,
    dask_workers,
    dispatch,
    estimate,
    load_cells,
    load_scores,
    play,
    run,
    run_cells,
)
from mctslab.experiments.cluster import Cluster
from mctslab.experiments.plan import Plan, create_entries
from mctslab.experiments.playing import advance_episode
from mctslab.experiments.store import Store
from mctslab.games.examples import Corridor

ENDLESS_CELL = Cell(
    Walk(length=-1, delay_seconds=0.002), ml.UCT(**SMALL_BUDGET), range(3), 10**8, vouch="v1"
)


@pytest.fixture
def saved_episodes(monkeypatch):
    """Every episode and checkpoint that a run stores, in order."""
    episodes, save = [], Store.save

    def record_and_save(store, episode):
        episodes.append(episode)
        return save(store, episode)

    monkeypatch.setattr(Store, "save", record_and_save)
    return episodes


@pytest.mark.slow
def test_rows_follow_the_grid_and_equal_play(store, client):
    games = [Walk(), "shooter"]
    scores = run(games, PLANNERS, episodes=2, max_frames=60, store=store, client=client, vouch="v1")
    expected = [
        play(game, planner, seed, 60) for game in games for planner in PLANNERS for seed in range(2)
    ]
    expected[:4] = map(add_vouch, expected[:4])
    assert scores[["game", "planner", "seed", "score", "settings"]].values.tolist() == [
        [episode.game, episode.planner, episode.seed, episode.score, episode.key]
        for episode in expected
    ]
    assert load_cells([Cell("shooter", PLANNERS[1], [1, 7, 0], 60)], store) == [expected[:-3:-1]]


def test_only_missing_episodes_are_played_in_round_robin_order(store, client, saved_episodes):
    run(Walk(), PLANNERS[0], 1, store=store, client=client, vouch="v1")
    run(Walk(), PLANNERS, 3, store=store, client=client, vouch="v1")
    assert [(episode.seed, episode.planner) for episode in saved_episodes] == [
        (seed, planner.label) for seed in range(3) for planner in PLANNERS
    ]


def test_cells_with_different_seed_counts_are_interleaved(store):
    cells = [Cell(Walk(2), "Random", [5]), Cell(Walk(3), "Random", [7, 5, 6])]
    plan = Plan([*cells, Cell(Walk(2), "Random", [8, 5])], store, vouch="v1")
    order = [(plan.entries.index(job.entry), job.seed) for job in plan.jobs]
    assert order == [(0, 5), (1, 7), (2, 8), (1, 5), (1, 6)]


def test_a_failure_is_logged_as_an_error_and_a_time_limit_as_a_warning(store, client, monkeypatch):
    handler = logging.handlers.BufferingHandler(capacity=10)
    monkeypatch.setattr(logging.getLogger("mctslab"), "handlers", [handler])
    options = {"store": store, "client": client, "progress": False}
    with pytest.raises(EpisodesFailed):
        run(FaultyWalk(), "Random", seeds=[1], **options)
    run(Walk(), "Random", time_limit=0, **options)
    assert [record.levelname for record in handler.buffer] == ["ERROR", "WARNING"]


def test_run_has_every_keyword_of_run_cells():
    expected = list(inspect.signature(run_cells).parameters.values())[2:]
    assert list(inspect.signature(run).parameters.values())[-len(expected) :] == expected


def test_a_rerun_starts_no_cluster_and_logs_only_the_reuse(store, client, monkeypatch, capsys):
    first = run(Walk(), PLANNERS, 2, store=store, client=client, vouch="v1")
    output = capsys.readouterr()
    assert output.out == ""
    assert all(part in output.err for part in ("to play: about", "4/4 episodes", "frames/s"))
    monkeypatch.delattr(Cluster, "connect")
    assert run(Walk(), PLANNERS, 2, store=store, vouch="v1").equals(first)
    expected_message = (
        "Reusing 4 stored episodes under vouch='v1'. Change it if your code has changed.\n"
    )
    assert capsys.readouterr() == ("", expected_message)


def play_partially(planner, steps):
    expected, episode = add_vouch(play(Walk(), planner)), None
    for _ in range(steps):
        episode = advance_episode(Walk(), planner, expected.settings, 0, episode, 0)
    return expected, episode


@pytest.mark.parametrize(
    ("planner", "changes", "first_step"),
    [
        (PLANNERS[1], {}, 6),
        (ml.Adaptive(**SMALL_BUDGET), {}, 6),
        (SummingAgent(), {}, 6),
        # A checkpoint of 0.1.0 has no memory:
        (PLANNERS[1], {"memory": None}, 6),
        (ml.Adaptive(**SMALL_BUDGET), {"memory": None}, 1),
        (SummingAgent(DataclassMemory), {}, 1),  # its memory is a pickle, which is never stored
        (SummingAgent(), {"memory": [["named", "os", "getcwd"]]}, 1),
    ],
)
@pytest.mark.slow
def test_a_checkpoint_is_resumed_or_restarted(
    store, client, saved_episodes, monkeypatch, planner, changes, first_step
):
    expected, episode = play_partially(planner, 5)
    Store(store).save(dataclasses.replace(episode, **changes))
    monkeypatch.setattr(dispatch, "SLICE_SECONDS", 0)
    run(Walk(), planner, 1, store=store, client=client, vouch="v1")
    assert [episode.steps for episode in saved_episodes[1:]] == list(range(first_step, 13))
    assert saved_episodes[-1] == expected
    assert {path.name for path in (store / ".unfinished").iterdir()} == {".gitignore", "journal"}


def test_a_planner_that_modifies_its_attributes_has_no_checkpoints(
    store, client, saved_episodes, monkeypatch
):
    class StatefulAgent:
        count = 0

        def decide(self, game, state, seed, memory):
            self.count += 1
            return ml.Decision(self.count % 3)

    monkeypatch.setattr(dispatch, "SLICE_SECONDS", 0)
    run(Walk(), StatefulAgent(), 1, store=store, client=client)
    assert [episode.actions for episode in saved_episodes] == [(1, 2, 0) * 4]


@pytest.mark.slow
def test_an_episode_with_a_time_budget_is_never_stored(store, client, saved_episodes):
    planner = ml.toolbox.combine(ml.UCT(**SMALL_BUDGET), ml.toolbox.TimeBudget(0.001))
    assert len(run(Walk(), planner, 1, store=store, client=client)) == 1
    assert not saved_episodes


@pytest.mark.slow
def test_user_code_is_played_again_unless_it_has_a_vouch(store, client, saved_episodes, capsys):
    def list_played_games(**options):
        saved_episodes.clear()
        run_cells(cells, store, client=client, **options)
        return [episode.game for episode in saved_episodes]

    cells = [Cell(game, PLANNERS[0], [0], 20) for game in (Walk(), Corridor())]
    assert list_played_games() == ["walk", "Corridor"]
    (generated_vouch,) = re.findall(r'vouch="(.*)"', capsys.readouterr().err)
    assert list_played_games() == ["walk"]
    assert load_cells(cells, store)[0] == saved_episodes
    assert list_played_games(vouch=generated_vouch) == []
    assert [list_played_games(vouch=version) for version in ("v1", "v1", "v2")] == [
        ["walk"],
        [],
        ["walk"],
    ]
    assert not load_scores(store).duplicated(["game", "planner"]).any()


@pytest.mark.slow
def test_a_run_with_no_worker_times_out(store, monkeypatch):
    monkeypatch.setattr(dask_workers, "WORKER_TIMEOUT_SECONDS", 0.1)
    loopback = {"processes": False, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with (
        Client(n_workers=0, protocol="tcp://", set_as_default=False, **loopback) as empty_client,
        pytest.raises(TimeoutError, match="no worker"),
    ):
        run(Walk(), PLANNERS, store=store, client=empty_client)


@pytest.mark.slow
def test_a_time_limit_keeps_a_checkpoint(store, client, capsys):
    assert run_cells([ENDLESS_CELL], store, client=client, time_limit=3).empty
    assert "time limit, with 3 episodes missing" in capsys.readouterr().err
    assert Store(store).read_checkpoint(create_entries([ENDLESS_CELL])[0].key, 0).steps > 0


@pytest.mark.slow
def test_an_interrupt_says_what_was_kept_and_how_to_resume(
    store, client, saved_episodes, monkeypatch
):
    def interrupt_in_the_second_episode(*_):
        if len(saved_episodes) == 12 + 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(dispatch, "SLICE_SECONDS", 0)
    monkeypatch.setattr(dispatch.RunProgressBar, "update", interrupt_in_the_second_episode)
    with pytest.raises(KeyboardInterrupt, match="with 2 episodes missing") as raised:
        run(Walk(), "Random", 3, store=store, client=client)
    assert f"Kept 1 finished episode and 1 checkpoint in {store}." in str(raised.value)
    vouch = re.search('vouch="(.*)"', str(raised.value))[1]
    scores = run(Walk(), "Random", 3, store=store, client=client, vouch=vouch)
    assert list(scores.score) == [play(Walk(), "Random", seed).score for seed in range(3)]
    assert len(saved_episodes) == 3 * 12  # no step was played twice


@pytest.mark.slow
def test_a_very_long_run_must_be_confirmed(store, client):
    with pytest.raises(NotConfirmed, match=r"3 episodes to play.*(days|years).*confirmed=True"):
        run_cells([ENDLESS_CELL], store, client=client)
    assert not list(store.rglob("*.json"))


def test_a_dry_run_estimates_missing_episodes_and_writes_nothing(store, client, capsys):
    assert run(Walk(), PLANNERS, 3, store=store, client=client, dry_run=True).empty
    assert "6 episodes to play" in capsys.readouterr().err
    assert not store.exists()


def test_a_dry_run_reports_a_cell_that_it_could_not_time(store, client, capsys):
    run(Walk(delay_seconds="long"), PLANNERS[0], store=store, client=client, dry_run=True)
    assert "omits CA2 on walk, which failed: TypeError" in capsys.readouterr().err


@pytest.mark.slow
def test_the_estimate_scales_with_the_budget_and_uses_stored_episode_lengths(store, client):
    game, endless = Walk(length=10), Walk(length=-1, delay_seconds=0.001)
    large = Cell(endless, ml.UCT(simulations=10**6, horizon=10), [0], 1000, expected_frames=10)
    cost = estimate([large], store, client=client)
    assert cost.core_seconds > 10 * 10**6 * 0.001  # each simulation sleeps ten times
    assert cost.max_core_seconds == pytest.approx(100 * cost.core_seconds)
    Store(store).save(add_vouch(play(game, PLANNERS[0], max_frames=50)))
    cost = estimate([Cell(game, PLANNERS[0], range(3), 50)], store, client=client, vouch="v1")
    assert (cost.episodes, cost.max_core_seconds) == (2, pytest.approx(5 * cost.core_seconds))


@pytest.mark.parametrize(("fault", "cause"), [("raise", "no such level"), ("exit", "exited")])
def test_a_failing_episode_is_reported_and_the_others_finish(store, client, fault, cause):
    with pytest.raises(EpisodesFailed, match=f"CA2 on walk, seed 1: .*{cause}") as raised:
        run(FaultyWalk(fault=fault), PLANNERS[0], 3, store=store, client=client)
    assert list(raised.value.scores.seed) == list(load_scores(store).seed) == [0, 2]
    assert "in reset" in raised.value.__notes__[0]


def test_equal_labels_are_disambiguated(store, client):
    planners = [ml.CA(2, simulations=simulations, horizon=8) for simulations in (4, 6)]
    scores = run([Walk(5), Walk(6)], [*planners, ml.Random()], 1, store=store, client=client)
    for table in scores, load_scores(store):
        assert set(table.planner) == {"CA2 (simulations=4)", "CA2 (simulations=6)", "Random"}
        assert table.game.nunique() == 2
        assert not table.duplicated(["game", "planner"]).any()


def test_one_planner_under_two_labels_is_played_once(store, client, saved_episodes):
    renamed = dataclasses.replace(PLANNERS[0], name="custom")
    scores = run(Walk(), [PLANNERS[0], renamed, renamed], 1, store=store, client=client)
    assert (list(scores.planner), len(saved_episodes)) == (["CA2", "custom"], 1)


@pytest.mark.slow
def test_an_edited_compiled_piece_replaces_the_old_one_on_a_worker(store, client):
    namespace = {"__name__": "__main__"}
    source = """
from typing import NamedTuple
import mctslab as ml
from mctslab._jit.compilation import jitable
from mctslab.search.nodes import NONE

@jitable
def get_action():
    return ACTION

@ml.piece
class SingleActionExpansion(NamedTuple):
    def expand(self, tree, node, rng):
        return NONE if tree.untried(node, 1, rng) == NONE else tree.add_child(node, get_action(), 1)

class SingleActionPlanner(ml.Planner):
    def expansion(self, tree, history):
        assert ml._jit.compilation.is_piece(SingleActionExpansion())
        return SingleActionExpansion()
"""
    exec(source, namespace)
    for action in 1, 2:
        namespace["ACTION"] = action
        cells = [Cell("shooter", namespace["SingleActionPlanner"](**SMALL_BUDGET), [0], 20)]
        run_cells(cells, store, client=client)
        assert load_cells(cells, store)[0][0].actions == (action,) * 4


def test_a_piece_among_the_settings_stays_compiled_on_a_worker():
    @ml.piece
    class FirstChildSelection(NamedTuple):
        def select(self, tree, node, rng):
            return tree.nodes[node].first_child

    (entry,) = create_entries([Cell(Walk(), ml.UCT(selection=FirstChildSelection()), [0])])
    selection = entry.payload.deserialize()[1].selection
    assert is_piece(selection)
    assert type(selection) is not FirstChildSelection


def test_episodes_do_not_share_a_game_instance(store, client):
    class ResetCountingWalk(Walk):
        def __init__(self):
            self.resets = np.zeros(1)

        def reset(self, seed):
            self.resets += 1
            return super().reset(int(self.resets[0]))

    scores = run(ResetCountingWalk(), PLANNERS[0], 3, store=store, client=client)
    assert list(scores.score) == [
        play(ResetCountingWalk(), PLANNERS[0], seed).score for seed in range(3)
    ]


def test_a_worker_with_another_behaviour_version_raises(monkeypatch):
    payload = create_entries([Cell("shooter", "VTS", [0])])[0].payload
    monkeypatch.setattr(ml.VTS, "version", 99)
    with pytest.raises(ValueError, match="install the same mctslab"):
        payload.deserialize()


def test_an_unpicklable_game_is_rejected_before_the_run(store):
    game = Walk()
    game.lock = threading.Lock()
    with pytest.raises(TypeError, match=r"Walk cannot be copied.*lock"):
        run(game, PLANNERS, store=store)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"episodes": 0}, "episodes must be from 1"),
        ({"games": []}, "games is empty"),
        ({"seeds": []}, "seeds is empty"),
        ({"workers": 0}, "workers must be from 1"),
        ({"workers": 1, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
        ({"client": "tcp://127.0.0.1:1"}, "client must be"),
        ({"time_limit": "1h"}, "time_limit must be a number"),
        ({"vouch": True}, "vouch must name a version"),
        ({"confirmed": "false"}, "confirmed must be True or False"),
    ],
)
def test_an_invalid_option_is_rejected(store, overrides, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(**{"games": Walk(), "planners": PLANNERS, "store": store} | overrides)


def test_a_game_that_cannot_be_unpickled_is_rejected_before_the_run(store, monkeypatch):
    class UnloadableWalk(Walk):
        def __reduce__(self):
            return int, ("not a number",)

    monkeypatch.delattr(Cluster, "connect")
    with pytest.raises(TypeError, match="cannot be copied to a worker: ValueError: invalid"):
        run(UnloadableWalk(), PLANNERS, store=store)
