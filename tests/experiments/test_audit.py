import copy
import dataclasses
import math

import pytest
from user_games import PLANNERS, SummingAgent, Walk, add_vouch

import mctslab as ml
from mctslab.experiments import Cell, play, verify
from mctslab.experiments.audit import check_episode
from mctslab.experiments.packing import pack_sequence
from mctslab.experiments.playing import replay_actions
from mctslab.experiments.store import Store


@pytest.fixture(scope="module")
def episode():
    return play("shooter", ml.VTS(simulations=80, horizon=200), seed=1, max_frames=200)


def replace_rewards(episode, rewards, **changes):
    changes |= {"packed_rewards": pack_sequence(rewards), "score": math.fsum(rewards)}
    return dataclasses.replace(episode, **changes)


def replace_actions(episode, actions):
    """Return a modified episode whose rewards and score are consistent with `actions`."""
    game = ml.make("shooter")
    _, rewards, _ = replay_actions(game, game.reset(episode.seed), actions)
    return replace_rewards(
        episode,
        rewards,
        steps=len(actions),
        frames=5 * len(actions),
        packed_actions=pack_sequence(actions),
        packed_lengths=pack_sequence(episode.lengths[: len(actions)]),
    )


def replace_parameters(episode, **parameters):
    settings = copy.deepcopy(episode.settings)
    settings["planner"]["parameters"] |= parameters
    return dataclasses.replace(episode, settings=settings)


@pytest.mark.slow
def test_valid_episodes_pass(store, client, episode):
    expert = ml.CTWUCT(expert=episode, simulations=8, horizon=50)
    boxing, small_planner = ml.make("boxing", model="ale"), ml.CA(4, simulations=2, horizon=10)
    for valid in episode, play("cookie_lover", expert, 0, 50), play(boxing, small_planner, 0, 10):
        Store(store).save(valid)
    audit = verify(store, client=client, model="ale")
    assert (audit.ok, audit.episodes, audit.decisions, audit.unchecked) == (True, 3, 8, {})


@pytest.mark.parametrize(
    ("tamper", "reason"),
    [
        (lambda e: dataclasses.replace(e, score=e.score + 1), "the score"),
        (lambda e: replace_rewards(e, [9.0, *e.rewards[1:]]), "the reward at step 0"),
        (lambda e: replace_actions(e, [*e.actions[:-1], (e.actions[-1] + 1) % 18]), "the action"),
        (lambda e: replace_actions(e, e.actions[:-1]), "the end reason"),
        (
            lambda e: dataclasses.replace(e, packed_actions=pack_sequence([18] * e.steps)),
            "stored action",
        ),
        (
            lambda e: dataclasses.replace(e, packed_lengths=pack_sequence([64] * e.steps)),
            "at step 0",
        ),
        (lambda e: dataclasses.replace(e, seed=2), "stored as"),
        (lambda e: dataclasses.replace(e, game="boxing"), "the game's label"),
        (lambda e: replace_parameters(e, simulations=4096), "at step"),
        (lambda e: replace_parameters(e, horizon=20), "at step"),
    ],
)
@pytest.mark.slow
def test_a_tampered_record_with_a_valid_checksum_fails(store, client, episode, tamper, reason):
    path = Store(store).save(tamper(episode))
    audit = verify(store, client=client, decisions=1000)
    assert not audit.ok
    assert reason in audit.failed[path]


@pytest.mark.parametrize("field", ['"score": ', '"runs":"', '"simulations":'])
@pytest.mark.slow
def test_a_manual_edit_fails_the_checksum(store, episode, field):
    path = Store(store).save(episode)
    path.write_text(path.read_text().replace(field, field + "1", 1))
    assert "checksum" in verify(store).failed[path]


def test_user_code_is_checked_only_with_its_cell(store, client):
    valid_episode = add_vouch(play(Walk(), PLANNERS[0]))
    path = Store(store).save(replace_rewards(valid_episode, [9.0] * 12))
    audit = verify(store, client=client)
    assert (audit.episodes, list(audit.unchecked)) == (0, [path])
    assert path in verify(store, client=client, cells=[Cell(Walk(), PLANNERS[0], [0])]).failed


def test_an_agent_with_no_base_class_is_audited_from_step_0(store, client):
    cells = [Cell(Walk(), SummingAgent(), [0, 1])]
    ml.experiments.run_cells(cells, store, client=client)
    audit = verify(store, client=client, cells=cells)
    assert (audit.ok, audit.episodes, audit.decisions) == (True, 2, 24)


@pytest.mark.slow
def test_an_older_planner_version_is_replayed_and_reported_as_unchecked(
    store, client, episode, monkeypatch
):
    valid_path = Store(store).save(episode)
    tampered_path = Store(store).save(replace_rewards(episode, [9.0] * episode.steps, seed=2))
    monkeypatch.setattr(ml.VTS, "version", 99)
    audit = verify(store, client=client)
    assert "now has 99" in audit.unchecked[valid_path]
    assert list(audit.failed) == [tampered_path]


@pytest.mark.slow
def test_every_decision_is_checked_with_tree_reuse(store, client, monkeypatch):
    planner = ml.toolbox.combine(ml.UCT(simulations=20, horizon=20), ml.toolbox.TreeReuse())
    path = Store(store).save(play("dungeon", planner, max_frames=8))
    audit = verify(store, client=client)
    assert (audit.episodes, audit.decisions) == (1, 8)
    monkeypatch.setattr(ml.toolbox.TreeReuse, "version", 99)
    assert list(verify(store, client=client).unchecked) == [path]


@pytest.mark.slow
def test_a_planner_with_notes_is_audited_within_a_frame_budget(monkeypatch):
    episode = play("shooter", ml.Adaptive(simulations=10, horizon=50), max_frames=200)
    monkeypatch.setattr(
        "mctslab.experiments.audit.SEQUENTIAL_FRAME_BUDGET", episode.lookahead_frames // 10
    )
    assert 6 <= check_episode(episode, decisions=2) <= 10
    assert check_episode(episode, decisions=episode.steps) == episode.steps == 40
    assert check_episode(episode, decisions=0) == 0


def test_an_empty_store_raises(store):
    with pytest.raises(FileNotFoundError, match="no episodes"):
        verify(store)
