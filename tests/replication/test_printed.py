"""The planners "as printed", against a recursive transcription of Algorithm 3."""

import math
import shutil
from collections import defaultdict
from dataclasses import replace

import pytest

import mctslab as ml
from mctslab.experiments import verify
from mctslab.replication import load_results
from mctslab.replication.printed import StateValueBackup, use_printed_algorithm
from mctslab.replication.published import get_resource_path
from mctslab.search.nodes import NONE, ROOT

DISCOUNT, EXPLORATION, MACRO_LENGTH = 0.9, 1.5, 2


class Paths:
    """A state is the tuple of actions so far. No two paths have equal rewards, so none ties."""

    n_actions, frames_per_step = 4, 1

    def reset(self, seed):
        return (seed,)

    def step(self, state, action):
        state = (*state, action)
        return state, math.sin(sum(a * 1.7**i for i, a in enumerate(state)) + len(state)), False


class DepthRollout:
    def roll_out(self, tree, node, game, rng):
        return math.cos(tree.nodes[node].depth)


class Algorithm3:
    """The recursion, with each node's macros added in the order that `orders` gives."""

    def __init__(self, orders):
        self.orders = orders
        self.children = {}
        self.simulations, self.N, self.V = defaultdict(int), defaultdict(int), defaultdict(float)
        self.t_add = defaultdict(int)

    def get_bound(self, state, child):
        if self.N[child] == 0:
            return math.inf
        return self.V[child] + EXPLORATION * math.sqrt(math.log(self.N[state]) / self.N[child])

    def simulate(self, state):
        previous_count = self.simulations[state]
        self.simulations[state] += 1
        if state not in self.children:
            self.children[state] = []
            return math.cos(len(state) - 1)
        children = self.children[state]
        if previous_count >= self.t_add[state] and len(children) < Paths.n_actions:
            self.t_add[state] += 2 + 1.2 ** len(children)
            children.insert(0, self.orders[state][len(children)])
        child = max(children, key=lambda child: self.get_bound(state, child))
        reward = sum(
            DISCOUNT**step * Paths().step(child[: len(state) + step], child[-1])[1]
            for step in range(MACRO_LENGTH)
        )
        result = reward + DISCOUNT**MACRO_LENGTH * self.simulate(child)
        self.N[state] += 1
        self.V[state] += (result - self.V[state]) / self.N[state]
        return result


@pytest.mark.parametrize("seed", range(3))
def test_the_printed_planner_has_the_counts_and_values_of_algorithm_3(seed):
    settings = {"discount": DISCOUNT, "exploration": EXPLORATION, "rollout": DepthRollout()}
    planner = use_printed_algorithm(ml.CTWUCT1(length=MACRO_LENGTH, simulations=200, **settings))
    nodes = planner.search(Paths(), (seed,), seed=seed).nodes
    states, orders = {ROOT: (seed,)}, defaultdict(list)
    for index, node in enumerate(nodes):
        if node["parent"] != NONE:
            parent = states[node["parent"]]
            states[index] = parent + (int(node["action"]),) * MACRO_LENGTH
            orders[parent].append(states[index])

    reference = Algorithm3(orders)
    reference.children[seed,] = []
    for _ in range(planner.simulations):
        reference.simulate((seed,))

    descendants = list(states.values())[1:]
    assert len(descendants) == 200
    assert (nodes["visits"][1:] - 1).tolist() == [reference.N[state] for state in descendants]
    assert nodes["value"][1:].tolist() == pytest.approx([reference.V[s] for s in descendants])


class OneReward:
    """Action 0 earns 1 and ends the game. Action 1 earns nothing, and keeps the choice open."""

    n_actions, frames_per_step = 2, 1

    def reset(self, seed):
        return 0

    def step(self, state, action):
        return state + 1, float(action == 0), action == 0


def test_state_values_postpone_a_reward_for_ever():
    planner = ml.UCT(simulations=50, horizon=20, discount=0.9, final_move="mean")
    assert ml.play(OneReward(), planner, max_frames=30).actions == (0,)
    postponing = replace(planner, backup=StateValueBackup())
    assert ml.play(OneReward(), postponing, max_frames=30).actions == (1,) * 30


@pytest.mark.slow
def test_the_stored_episodes_of_the_printed_planners_are_recomputed(tmp_path):
    results = load_results("A.10", "smoke").query("game == 'shooter' and planner == 'CTW-UCT'")
    key = results["episode"].iloc[0].key
    (directory,) = get_resource_path("data/episodes/smoke").glob(f"shooter/*{key}")
    shutil.copytree(directory, tmp_path / "shooter" / directory.name)
    audit = verify(tmp_path, cells=results["cell"], workers=1, progress=False)
    assert (audit.episodes, audit.decisions, audit.failed, audit.unchecked) == (2, 6, {}, {})
