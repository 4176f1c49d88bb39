"""Each tool on a case with a closed-form result. Interpreted, which avoids compiling each."""

import itertools
import math
import types

import numpy as np
import pytest
from tiny_games import Recorder, StepCounter, Table, make_bandit, make_random_game

import mctslab as ml
from mctslab import toolbox as tb
from mctslab._jit.generator import generator
from mctslab.games.checked_game import checked
from mctslab.search import History
from mctslab.search.nodes import ROOT
from mctslab.toolbox import budgets


@pytest.fixture(autouse=True)
def disable_compilation():
    with ml.interpreted():
        yield


class ScriptedSearch:
    """A search whose simulations the test specifies: a path, a rollout and the return."""

    def __init__(self, *tools, n_actions=3):
        planner = tb.combine(ml.UCT(simulations=2000, discount=1, horizon=9), *tools)
        self.builder = planner.create_builder(checked(Recorder(n_actions)), (), History(), 0)
        self.tree, self.steps, self.nodes = self.builder.tree, self.builder.search.steps, {(): ROOT}

    def simulate(self, path, rollout, value):
        if path not in self.nodes:
            self.nodes[path] = self.tree.add_child(self.nodes[path[:-1]], path[-1], 1)
            self.builder.search.state_store.states[self.nodes[path]] = path
        trace = self.steps.backup.trace
        trace.record_tree_moves(self.tree, self.nodes[path])
        for action in rollout:
            trace.record_move(action, 0)
        self.steps.backup.back_up(self.tree, self.nodes[path], value)

    def get_value(self, *path):
        return self.builder.estimate.get_value(self.tree, self.nodes[path[:-1]], self.nodes[path])

    def sample_actions(self, *path):
        """Return the set of actions that the rollout policy plays after `path`."""
        trace, rng = self.steps.backup.trace, generator(0)
        trace.record_tree_moves(self.tree, self.nodes[path])
        return {
            int(self.builder.policy.choose_action(trace, 0, np.arange(3), 3, 0, rng))
            for _ in range(40)
        }


def test_ucb1_tuned_uses_the_variance():
    search = ScriptedSearch(tb.UCB1Tuned())
    for index in range(1000):
        search.simulate((0,), [], 5.0)
        search.simulate((1,), [], 10.0 * (index % 2))
    log_ratio = math.log(2000) / 1000
    children = search.nodes[(0,)], search.nodes[(1,)]
    bonuses = [search.builder.bound.bonus(search.tree, ROOT, child) for child in children]
    low_variance, high_variance = (
        10 * math.sqrt(log_ratio * math.sqrt(2 * log_ratio)),
        10 * math.sqrt(log_ratio / 4),
    )
    assert bonuses == pytest.approx([low_variance, high_variance])


def test_rave_counts_a_later_action_once_per_simulation():
    search = ScriptedSearch(tb.RAVE(equivalence=3))
    search.simulate((0,), [1, 1], 6.0)
    search.simulate((1,), [2], 0.0)
    search.simulate((2,), [2], 1.0)
    # Three visits and an equivalence of 3 give a weight of one half. Action 1 had 6 and 0.
    values = [search.get_value(action) for action in range(3)]
    assert values == pytest.approx([6, (0 + 3) / 2, (1 + 0.5) / 2])


def test_progressive_history_decays_with_losses():
    search = ScriptedSearch(tb.ProgressiveHistory(weight=2))
    search.simulate((0,), [1], 4.0)
    search.simulate((1,), [], 0.0)
    # Action 1's history is 2 in a range of 4, and its edge has lost once. Action 0 never lost.
    assert [search.get_value(0), search.get_value(1)] == pytest.approx(
        [4 + 4 * 2 * 1 / 1, 4 * 2 * 0.5 / 2]
    )


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        (tb.ProgressiveBias(lambda state: 6, weight=2), 2 + 2 * 6 / 3),
        (tb.PriorKnowledge(lambda state: 6, visits=6), 5),
    ],
)
def test_a_heuristic_value_decays_with_visits(tool, expected):
    search = ScriptedSearch(tool)
    search.simulate((0,), [], 1.0)
    search.simulate((0,), [], 3.0)
    assert search.get_value(0) == pytest.approx(expected)


def test_transposed_paths_share_a_value_but_not_across_depths():
    search = ScriptedSearch(tb.Transpositions())
    search.builder.game.key = sum
    for path, value in ((0,), 0.0), ((1,), 20.0), ((0, 1), 8.0), ((1, 0), 2.0), ((0, 0), 1.0):
        search.simulate(path, [], value)
    assert [search.get_value(*path) for path in [(0, 1), (1, 0), (0, 0), (1,)]] == [5, 5, 1, 11]


def test_mast_plays_unseen_actions_first_and_then_the_best_average():
    search = ScriptedSearch(tb.MAST(epsilon=0))
    search.simulate((0,), [1], 4.0)
    assert search.sample_actions(0) == {2}
    search.simulate((0,), [2], 1.0)
    assert search.sample_actions(0) == {1}


def test_an_n_gram_is_used_once_it_has_least_count_samples():
    search = ScriptedSearch(tb.NGram(n=2, epsilon=0, least_count=2))
    for _ in range(3):
        search.simulate((1,), [1], 6.0)
    search.simulate((0,), [1], 0.0)
    search.simulate((0,), [2], 3.0)
    assert search.sample_actions(0) == {1}  # 36/7 against 3
    search.simulate((0,), [1], 0.0)
    assert search.sample_actions(0) == {2}  # (36/8 + 0) / 2 against 3
    assert search.sample_actions(1) == {1}


def test_a_good_reply_is_kept_until_it_fails():
    search = ScriptedSearch(tb.LastGoodReply())
    search.simulate((0,), [1], 0.0)
    assert search.sample_actions(0) == {0, 1, 2}
    search.simulate((0,), [2], 4.0)
    search.simulate((0,), [1], 0.0)
    assert search.sample_actions(0) == {2}
    search.simulate((0,), [2], 0.0)
    assert search.sample_actions(0) == {0, 1, 2}


def test_puct_distributes_visits_in_proportion_to_the_prior_where_values_tie():
    planner = tb.combine(ml.UCT(simulations=100), tb.PUCT(lambda state: [7, 2, 1, 0]))
    children = planner.search(make_bandit(1, 1, 1, 1), 0).children()
    assert children["actions"].tolist() == [(0,), (1,), (2,)]
    assert children["visits"].tolist() == pytest.approx([70, 20, 10], abs=1)


def test_a_value_function_estimates_the_rest_of_a_rollout():
    planner = tb.combine(
        ml.CA(2, simulations=1, discount=0.5), tb.ValueFunction(lambda state: 16 * state, steps=1)
    )
    assert planner.search(StepCounter(), 0).children()["value"].item() == 1 + 2 / 2 + 3 / 4 + 48 / 8
    assert planner.search(StepCounter(3), 0).children()["value"].item() == 1 + 2 / 2 + 3 / 4


def test_knowledge_based_evaluation_weights_inverse_distances():
    game = ml.make("dungeon")
    state = game.reset(0)._replace(resources=frozenset({(4, 1)}), phase=0)
    assert game.distances(state) == {"resource": 3, "enemy": 8}
    assert tb.KnowledgeBased(resource=8, enemy=-9).evaluate_state(game, state) == 8 / 4 - 9 / 9


def test_a_heuristic_rollout_follows_its_advice_for_the_macros_length():
    game, advice = Recorder(9), tb.HeuristicRollout(len, epsilon=0)
    tree = tb.combine(ml.CA(2, simulations=1, horizon=7), advice).search(game, ())
    assert (*tree.actions(tree.best), 2, 2, 4, 4, 6) in game.reached


def test_the_secure_child_has_the_best_lower_bound():
    search = ScriptedSearch(tb.SecureChild(caution=0.5), tb.UCB1Tuned())
    for action, values in enumerate([[10.0], [9.0] * 4, [0.0] * 9]):
        for value in values:
            search.simulate((action,), [], value)
    # Its bound is 9 - 5/2. The best mean has 10 - 5/1, and the most visited 0 - 5/3.
    assert search.builder.search.get_tree().best_action == 1


def test_robust_max_continues_until_visits_and_means_agree():
    extended_count = 0
    for seed in range(12):
        planner = tb.combine(ml.UCT(simulations=9, horizon=6), tb.RobustMax(extra=10))
        children = planner.search(make_random_game(seed), 0, seed).children()
        assert children["value"].iloc[0] == children["value"].max()
        extended_count += children["visits"].sum() > 9
    assert 0 < extended_count < 12


def test_breadth_first_tries_every_path_even_past_the_budget():
    game = Table([[(0, 100, False), (0, 0, False), (0, 0, False)]])
    tree = tb.combine(ml.UCT(simulations=2, horizon=5), tb.BreadthFirst(2)).search(game, 0)
    assert np.bincount(tree.nodes["depth"]).tolist() == [1, 3, 9]


def test_root_parallel_trees_are_merged_by_macro():
    planner = tb.combine(ml.VTS(simulations=12, discount=1, horizon=2), tb.RootParallel(3))
    tree = planner.search(Table([[(0, 0, False), (0, 1, False)]]), 0)
    children = tree.children().set_index("label")
    assert sorted(children.index) == ["0", "0 x2", "1", "1 x2"]
    assert (children["visits"].sum(), children["value"]["1 x2"], tree.best_action) == (36, 2, 1)


def test_a_time_budget_replaces_the_count_of_simulations(monkeypatch):
    game = Recorder(2)  # the mock clock advances a second at each game step
    clock = types.SimpleNamespace(perf_counter=lambda: float(len(game.reached)))
    for module in budgets, ml.search.driver:
        monkeypatch.setattr(module, "time", clock)
    planner = tb.combine(ml.UCT(simulations=1, horizon=10), tb.TimeBudget(25, most=99))
    assert planner.search(game, ()).simulations == 3


@pytest.mark.slow
def test_episodes_with_a_time_budget_are_not_stored(tmp_path):
    planner = tb.combine(ml.UCT(), tb.TimeBudget(0.01))
    assert len(ml.run("shooter", planner, 1, 10, tmp_path, workers=1)) == 1
    assert list(tmp_path.rglob("*.json")) == []


def test_tree_reuse_starts_from_the_decayed_subtree():
    game, planner = Recorder(2), tb.combine(ml.UCT(simulations=42, horizon=30), tb.TreeReuse(0.5))
    first = planner.search(game, ())
    assert first.nodes[first.best].visits == 21  # all returns tie, so visits split evenly
    builder = planner.create_builder(checked(game), (first.best_action,), first.history, 0)
    restored = builder.search.get_tree()
    assert (restored.simulations, restored.children()["visits"].tolist()) == (10, [5, 5])
    assert builder.search.state_store.states[1] == (first.best_action, *restored.actions(1))
    assert planner.search(game, (first.best_action,), previous=first).simulations == 52


def test_inertia_repeats_the_last_action_without_searching():
    planner, history = tb.combine(ml.UCT(simulations=2), tb.Inertia(0.25)), History(1, (0,))
    trees = [planner.search(make_bandit(0, 1), 0, seed, history) for seed in range(300)]
    assert {(tree.best_action, tree.frames) for tree in trees} == {(0, 0), (1, 2)}
    assert sum(tree.frames == 0 for tree in trees) == pytest.approx(75, abs=20)


class NumberLineGame:
    """Start at 0. The goal is at -3, but the heuristic points to a dead end at 2."""

    n_actions = 2

    def reset(self, seed):
        return 0

    def step(self, state, action):
        state = min(state + (1 if action else -1), 2)
        return state, float(state == -3), state == -3

    def steps_to_win(self, state):
        return 0 if state > 0 else 2 * (state > -2)


def test_time_bounded_a_star_backtracks_when_its_best_path_changes():
    episode = ml.play(NumberLineGame(), tb.TBAStar(simulations=1))
    positions = itertools.accumulate(2 * action - 1 for action in episode.actions)
    assert list(positions) == [1, 2, 1, 0, -1, -2, -3]
    assert ml.play(NumberLineGame(), tb.TBAStar(simulations=9)).actions == (0, 0, 0)


class TruncatedLookaheadGame(NumberLineGame):
    """As with a life on Atari, its lookahead ends in a state where the real game continues."""

    def play(self, state, actions):
        rewards = []
        for action in actions:
            state, reward, done = self.step(state, action)
            rewards.append(reward)
            if done := done or state == -1:
                break
        return state, rewards, done


def test_a_star_uses_the_same_lookahead_as_the_search():
    trees = [tb.TBAStar().search(game, 0) for game in (NumberLineGame(), TruncatedLookaheadGame())]
    assert [min(tree.notes["astar"].costs) for tree in trees] == [-3, 0]


def test_the_hybrid_gives_a_fifth_of_the_decisions_to_a_star():
    planner = tb.combine(ml.UCT(simulations=2, horizon=2), tb.Hybrid())
    astar_count = sum(
        "astar" in planner.search(NumberLineGame(), 0, seed).notes for seed in range(300)
    )
    assert astar_count == pytest.approx(60, abs=20)


@pytest.mark.parametrize("seed", range(5))
def test_the_dungeon_can_be_won(seed):
    rewards = ml.play("dungeon", tb.TBAStar(simulations=10**5), seed, max_frames=100).rewards
    assert [reward for reward in rewards if reward] == [1, 1, 1, 10]
