"""A search's arrays are freed as soon as its last reference is.

The garbage collector counts objects and not bytes, so trees in reference cycles would accumulate.
"""

import gc

import gymnasium
import numpy as np
import pytest

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.games.checked_game import checked
from mctslab.search.lookahead import StateStore
from mctslab.search.nodes import GrowingTree
from mctslab.toolbox.compatibility import COMPATIBILITY

ARGUMENTS = {
    tb.PUCT: [lambda state: np.ones(9)],
    tb.PolicyValue: [lambda states: (np.ones((len(states), 9)), np.zeros(len(states)))],
    tb.DirichletNoise: [0.3],
    tb.PriorKnowledge: [lambda state: 0.0],
    tb.ProgressiveBias: [lambda state: 0.0],
    tb.ValueFunction: [lambda state: 0.0],
    tb.HeuristicRollout: [lambda state: None],
    tb.ScoreBounds: [-1, 1],
    tb.TimeBudget: [0.01, 100],
}
TOOLS = [tool(*ARGUMENTS.get(tool, [])) for tool in COMPATIBILITY]


class NegativeActionEnv(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(3, start=-1)
    observation_space = gymnasium.spaces.Discrete(1)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(action), False, False, {}


def find_objects_in_cycles(game, planner):
    max_frames = 2 * checked(game).frames_per_step
    ml.play(game, planner, max_frames=max_frames)  # compiling creates reference cycles too
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        ml.play(game, planner, max_frames=max_frames)
        gc.collect()
        return [value for value in gc.garbage if isinstance(value, GrowingTree | StateStore)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


@pytest.mark.slow
@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: type(tool).__name__)
def test_no_tool_leaves_its_tree_in_a_reference_cycle(tool):
    single_player_tools = tb.KnowledgeBased, tb.Hybrid, tb.Inertia, tb.LeafParallel, tb.TreeParallel
    game = ml.make("dungeon" if isinstance(tool, single_player_tools) else "tic_tac_toe")
    priors = [tb.PUCT(*ARGUMENTS[tb.PUCT])] if isinstance(tool, tb.DirichletNoise) else []
    planner = tb.combine(ml.UCT(simulations=20, horizon=9), tool, *priors)
    with ml.interpreted():
        assert not find_objects_in_cycles(game, planner)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "planner"),
    [
        *(("shooter", name) for name in ("UCT", "VTS", "CTW-UCT", "Adaptive")),
        *(("seaquest", name) for name in ("CA8", "Adaptive", "IW(1)", "p-IW(1)")),
        (gymnasium.make("FrozenLake-v1"), "UCT"),
        (NegativeActionEnv(), "UCT"),
    ],
)
def test_no_planner_leaves_its_tree_in_a_reference_cycle(game, planner):
    assert not find_objects_in_cycles(
        ml.make(game), ml.planner(planner, horizon=9, frame_budget=500)
    )
