"""IW(1), p-IW(1) and Adaptive's many plans, checked against direct calls of `game.play`."""

import collections
import itertools
import math

import pytest

import mctslab as ml
from mctslab.search import from_plain, to_plain

pytestmark = pytest.mark.slow

SMALL_BUDGET = {"frame_budget": 1500, "horizon": 100}
PLANNER_CLASSES = [ml.IW, ml.PIW, ml.Adaptive]


@pytest.fixture(scope="module")
def game():
    return ml.make("seaquest")


@pytest.fixture(scope="module")
def near_reward(game):
    """A state a few steps before a reward."""
    episode = ml.play(game, ml.CA(8, simulations=36, horizon=200), max_frames=1000)
    step = next(step for step, reward in enumerate(episode.rewards) if reward)
    return game.play(game.reset(0), episode.actions[: step - 2])[0]


def make_decisions(game, planner, state, count, transfer=lambda memory: memory):
    decisions, memory = [], None
    for _ in range(count):
        decisions.append(planner.decide(game, state, 0, memory))
        state, memory = game.step(state, decisions[-1].action)[0], transfer(decisions[-1].memory)
    return decisions


@pytest.mark.parametrize("planner_class", [ml.IW, ml.PIW])
def test_a_state_is_expanded_if_and_only_if_it_is_novel(game, near_reward, planner_class):
    tree = planner_class(frame_budget=150_000, horizon=25, discount=1).search(game, near_reward)
    states, path_rewards = {0: near_reward}, {0: 0.0}
    for node, edge in list(enumerate(tree.nodes))[1:]:
        states[node], (reward,), _ = game.play(states[edge.parent], [edge.action])
        path_rewards[node] = path_rewards[edge.parent] + reward
    assert max(path_rewards.values()) == tree.nodes[0].value > 0
    priorities = path_rewards if planner_class is ml.PIW else dict.fromkeys(path_rewards, 0)
    best = collections.defaultdict(lambda: -math.inf)
    for node in sorted(states, key=lambda node: (tree.nodes[node].depth, -priorities[node])):
        novel_atoms = [
            atom for atom in enumerate(states[node].ram) if priorities[node] > best[atom]
        ]
        best.update(dict.fromkeys(novel_atoms, priorities[node]))
        is_expanded = bool(novel_atoms) and tree.nodes[node].depth < 5
        assert len(tree.child_nodes(node)) == 18 * is_expanded


@pytest.mark.parametrize("planner_class", PLANNER_CLASSES)
def test_the_budget_and_horizon_hold_and_values_match_replayed_returns(
    game, near_reward, planner_class
):
    state, tree, planner = near_reward, None, planner_class(**SMALL_BUDGET, discount=0.9)
    for _ in range(30):
        tree = planner.search(game, state, previous=tree)
        assert tree.frames <= 1500 and tree.nodes["depth"].max() <= 20
        assert tree.notes["plan"][: tree.length] == (tree.best_action,) * tree.length
        returns = {0: 0.0}
        for node, edge in list(enumerate(tree.nodes))[1:]:
            returns[node] = returns[edge.parent] + 0.9 ** (edge.depth - 1) * edge.reward
        *_, last = path = tree.best_line()[: len(tree.notes["plan"])]
        assert tuple(tree.nodes["action"][path]) == tree.notes["plan"]
        rewards = game.play(state, tree.notes["plan"])[1]
        expected = sum(reward * 0.9**step for step, reward in enumerate(rewards))
        assert returns[last] == pytest.approx(expected)
        state = game.step(state, tree.best_action)[0]


@pytest.mark.parametrize("planner_class", PLANNER_CLASSES)
def test_every_simulated_frame_is_counted(planner_class, monkeypatch):
    game, steps = ml.make("seaquest", "ale"), []
    play = type(game).play
    monkeypatch.setattr(type(game), "play", lambda *args: steps.append(len(args[2])) or play(*args))
    decisions = make_decisions(game, planner_class(frame_budget=300, horizon=50), game.reset(0), 6)
    probe_count = len(decisions)  # check_memory plays one step to measure a state
    assert sum(decision.frames for decision in decisions) == 5 * (sum(steps) - probe_count)
    assert max(decision.frames for decision in decisions) <= 300


@pytest.mark.parametrize("planner_class", PLANNER_CLASSES)
def test_the_model_and_the_compiler_change_no_move(game, near_reward, planner_class):
    planner = planner_class(frame_budget=400, horizon=40)
    compiled = make_decisions(
        game, planner, near_reward, 8, lambda memory: from_plain(to_plain(memory))
    )
    in_ale = make_decisions(ml.make("seaquest", "ale"), planner, near_reward, 8)
    with ml.interpreted():
        interpreted = make_decisions(game, planner, near_reward, 8)
    expected = [decision.tree.nodes.tolist() for decision in compiled]
    for decisions in in_ale, interpreted:
        assert [decision.tree.nodes.tolist() for decision in decisions] == expected


def test_states_saved_by_another_model_or_emulator_version_are_replayed(game, near_reward):
    planner = ml.Adaptive(frame_budget=400, horizon=40)
    first, second = make_decisions(game, planner, near_reward, 2)
    next_state, notes = game.step(near_reward, first.action)[0], first.memory.notes
    notes["branches"] = notes["branches"]._replace(emulator_hash="outdated", states=b"")
    stale = first.memory._replace(note_items=tuple(notes.items()))
    for model, memory in (ml.make("seaquest", "ale"), first.memory), (game, stale):
        decision = planner.decide(model, next_state, 0, memory)
        assert decision.tree.nodes.tolist() == second.tree.nodes.tolist()
        assert decision.frames > second.frames


@pytest.mark.parametrize("planner_class", PLANNER_CLASSES)
def test_branches_from_another_state_are_discarded(game, near_reward, planner_class):
    planner = planner_class(**SMALL_BUDGET)
    tree = planner.search(game, near_reward, previous=planner.search(game, game.reset(0)))
    assert len(tree) == tree.frames // 5  # the root has no frames, and one step has no node


def test_many_plans_lose_no_life_and_outscore_a_single_plan(game):
    many_plans, single_plan = (
        ml.play(game, ml.Adaptive(frame_budget=1500, horizon=500, many_plans=is_enabled), 0, 3000)
        for is_enabled in (True, False)
    )
    assert many_plans.score > single_plan.score
    states = itertools.accumulate(
        many_plans.actions, lambda state, action: game.step(state, action)[0], initial=game.reset()
    )
    assert min(state.lives for state in states) == 4


def test_adaptive_continues_after_unavoidable_life_losses(game):
    episode = ml.play(game, ml.Adaptive(frame_budget=30, horizon=20))
    assert episode.ended == "game over"


def test_a_setting_of_the_single_plan_search_selects_it(game):
    assert "branches" in ml.Adaptive(**SMALL_BUDGET).search(game, game.reset()).notes
    assert "branches" not in ml.Adaptive(**SMALL_BUDGET, holds=[8]).search(game, game.reset()).notes


def test_the_baselines_have_names_and_need_ram():
    assert [ml.planner(name) for name in ("IW(1)", "p-iw(1)", "iw")] == [ml.IW(), ml.PIW(), ml.IW()]
    with pytest.raises(ValueError, match="needs an Atari game's RAM, and shooter has none"):
        ml.play("shooter", "IW(1)")


def test_bellemares_uct_scales_exploration_by_the_first_reward(game):
    planner = ml.toolbox.bellemare_uct(game)
    assert (planner.exploration, planner.simulations * planner.horizon) == (2, 150_000)


def test_another_planners_branches_are_discarded(game, near_reward):
    tree = ml.Adaptive(**SMALL_BUDGET).search(game, near_reward)
    state, without_notes = (
        game.step(near_reward, tree.best_action)[0],
        tree.history._replace(note_items=()),
    )
    actual, expected = (
        ml.IW(**SMALL_BUDGET).search(game, state, previous=last) for last in (tree, without_notes)
    )
    assert actual.nodes.tobytes() == expected.nodes.tobytes()
