"""Gymnasium: the overhead and strength of a search in it, and the Atari environments' speed."""

import dataclasses
import time
from functools import partial

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from mctslab import toolbox
from mctslab.bench.timing import Rows, time_call, time_functions
from mctslab.planners import UCT
from mctslab.registry import make
from mctslab.search.agent import TreeAgent

ENVIRONMENT_IDS = (
    *("CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Blackjack-v1"),
    *("FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4"),
)
PLANNER = UCT(horizon=50)
BASELINE_STEP_COUNT = 3000
SEARCH_COUNT = 16  # per state
ATARI_NAMES = "Seaquest", "MsPacman", "BeamRider", "Qbert"
ENVIRONMENT_COUNT = 64
ALE_STEP_COUNT, SINGLE_STEP_COUNT, VECTOR_STEP_COUNT = 3000, 40_000, 2000


def measure_adapter() -> Rows:
    """Microseconds per step in a search (256 simulations, 50 steps) and in `env.step` alone."""
    return map(_measure_environment, ENVIRONMENT_IDS)


def measure_frozen_lake() -> Rows:
    """The win probability on slippery FrozenLake, computed from the action in each state."""
    for simulations in 256, 2000, 20_000:
        uct = UCT(simulations=simulations)
        planners = uct, toolbox.combine(uct, toolbox.Transpositions(any_depth=True))
        probabilities = {planner.label: _compute_win_probability(planner) for planner in planners}
        yield {"simulations": simulations, **probabilities}


def measure_atari_environments() -> Rows:
    """Steps per CPU second with random actions and resets, and the ratios to ale-py's environment.

    The vector environment's CPU time is the sum over its threads.
    """
    for name in ATARI_NAMES:
        env_id, ale_id = f"mctslab/{name}-ram-v0", f"ale_py:ALE/{name}-v5"
        baseline = _measure_step_rate(gymnasium.make(ale_id, obs_type="ram"), ALE_STEP_COUNT)
        single = _measure_step_rate(gymnasium.make(env_id), SINGLE_STEP_COUNT)
        envs = gymnasium.make_vec(env_id, ENVIRONMENT_COUNT)
        vector = _measure_step_rate(envs, VECTOR_STEP_COUNT) * ENVIRONMENT_COUNT
        ratios = {"Env ratio": single / baseline, "VectorEnv ratio": vector / baseline}
        yield {"game": name, "ale-py": baseline, "Env": single, "VectorEnv": vector, **ratios}


def _compute_win_probability(planner: TreeAgent) -> float:
    """Evaluate the planner's policy, which is far more precise than episodes of equal cost.

    The planner does not observe the remaining time.
    """
    game = make("FrozenLake-v1")
    model, tiles = game.env.unwrapped.P, game.env.unwrapped.desc.flatten()
    transitions, rewards = np.zeros((len(model), len(model))), np.zeros(len(model))
    for square in np.flatnonzero(np.isin(tiles, [b"S", b"F"])).tolist():
        state = dataclasses.replace(game.reset(0), observation=square)
        for seed in range(square * SEARCH_COUNT, (square + 1) * SEARCH_COUNT):
            action = planner.search(game, state, seed).best_action
            for probability, next_square, reward, _ in model[square][action]:
                transitions[square, next_square] += probability / SEARCH_COUNT
                rewards[square] += reward * probability / SEARCH_COUNT
    values = np.zeros(len(model))
    for _ in range(game.expected_frames):
        values = rewards + transitions @ values
    return float(values[0])


def _measure_environment(name: str) -> dict[str, object]:
    game, env = make(name), gymnasium.make(name)
    run_search = partial(PLANNER.search, game, game.reset(0))
    actions = np.random.default_rng(0).integers(game.n_actions, size=BASELINE_STEP_COUNT).tolist()

    def play_from_start() -> int:
        env.reset(seed=0)
        return 1 + _play_actions(env, actions)

    resets = range(play_from_start())
    search_time, play_time, reset_time = time_functions(
        run_search, play_from_start, lambda: [env.reset() for _ in resets]
    )
    search = search_time / run_search().frames * 1e6
    baseline = (play_time - reset_time) / BASELINE_STEP_COUNT * 1e6
    return {"environment": name, "search": search, "baseline": baseline, "ratio": search / baseline}


def _measure_step_rate(env: gymnasium.Env | VectorEnv, step_count: int) -> float:
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(step_count)]
    env.step(actions[0])  # loads the machine code
    return step_count / time_call(partial(_play_actions, env, actions), time.process_time)[1]


def _play_actions(env: gymnasium.Env | VectorEnv, actions: list[int]) -> int:
    """Play `actions` in `env`, and return the number of resets. A VectorEnv resets itself."""
    reset_count, needs_reset = 0, not isinstance(env, VectorEnv)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if needs_reset and (terminated or truncated):
            env.reset()
            reset_count += 1
    return reset_count
