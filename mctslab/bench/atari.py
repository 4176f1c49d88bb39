"""The JIT emulator against ale-py, through each of its entry points."""

import itertools
import random
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mctslab import toolbox
from mctslab.bench.timing import Rows, time_call
from mctslab.games.atari import Atari, console_games, make, policies
from mctslab.games.atari.console import transition_cache
from mctslab.games.atari.emulator import Emulator
from mctslab.games.atari.roms import get_rom_path
from mctslab.games.atari.state import State
from mctslab.planners import CA
from mctslab.replication.study import ATARI_GAMES
from mctslab.search.agent import TreeAgent

PLANNER = CA(8, simulations=18, horizon=500)
PARALLEL_BASE = CA(8, simulations=256, horizon=1000)
PARALLEL_GAMES = "seaquest", "ms_pacman", "riverraid"
STATE_COUNT = 3  # per game
STATE_INTERVAL = 100  # played by the planner before each state
ROW_COUNT, STEP_COUNT = 64, 100  # of random held actions, from each state

type Workload = Callable[[State], int]  # plays or searches from a state, and returns the step count


def measure_thesis_games() -> Rows:
    """Frames per second in the thesis's games, relative to ale-py called directly."""
    return _measure_games(ATARI_GAMES)


def measure_other_games() -> Rows:
    """Frames per second of a search in the JIT emulator's other games, relative to ale-py."""
    return _measure_games([rom for rom in console_games() if rom not in ATARI_GAMES], "search")


def measure_parallel_search() -> Rows:
    """Frames per wall-clock second on all cores, relative to a sequential search."""
    tools = [*map(toolbox.TreeParallel, (4, 16, 64)), toolbox.LeafParallel(8)]
    planners = [PARALLEL_BASE, *(toolbox.combine(PARALLEL_BASE, tool) for tool in tools)]
    for rom in PARALLEL_GAMES:
        game = make(rom, "console")
        states, searches = _sample_states(game), (partial(_run_search, game, p) for p in planners)
        base, *speeds = (_measure_speed(search, states, time.perf_counter) for search in searches)
        yield {"game": rom} | dict(zip(map(repr, tools), np.divide(speeds, base), strict=True))


def _measure_games(roms: Sequence[str], *workload_names: str) -> Rows:
    rows = [_measure_game(rom, workload_names) for rom in roms]
    means = {name: statistics.geometric_mean(row[name] for row in rows) for name in rows[0]}
    for name, row in zip([*roms, "geometric mean"], [*rows, means], strict=True):
        yield {"game": name, **row}


def _measure_game(rom: str, workload_names: Sequence[str]) -> dict[str, float]:
    """Measure the named workloads, or all if `workload_names` is empty."""
    game, rng = make(rom, "console"), np.random.default_rng(0)
    states = _sample_states(game)
    actions = rng.integers(game.n_actions, size=(ROW_COUNT, STEP_COUNT))
    rows = actions.repeat(8, axis=1)[:, :STEP_COUNT]
    tool = toolbox.ValueFunction(steps=20, value=lambda leaf: float(game.ram(leaf)[0]))
    workloads: dict[str, Workload] = {
        "search": partial(_run_search, game, PLANNER),
        "search with a Python value": partial(_run_search, game, toolbox.combine(PLANNER, tool)),
        "step": partial(_call_step, game, rows),
        "play": lambda state: sum(len(game.play(state, row)[1]) for row in rows.tolist()),
        "play_many, one core": partial(_call_play_many, game, rows),
        "play_many, all cores": partial(_call_play_many, game, rows),
    }
    play_in_ale = partial(_play_in_ale, game, Emulator(get_rom_path(rom)), rows[0])
    baseline = _measure_speed(play_in_ale, states, time.process_time)
    speeds = {"ale-py frames/s": baseline * game.frames_per_step}
    for name in workload_names or workloads:
        clock = time.perf_counter if name.endswith("all cores") else time.process_time
        speeds[name] = _measure_speed(workloads[name], states, clock) / baseline
    return speeds


def _measure_speed(workload: Workload, states: list[State], clock: Callable[[], float]) -> float:
    """Return the steps per second of the fastest of three runs. The first may compile."""
    speeds = []
    for _ in range(3):
        transition_cache.clear_cache()  # or a run would repeat the cached steps of the last
        step_count, seconds = time_call(lambda: sum(map(workload, states)), clock)
        speeds.append(step_count / seconds)
    return max(speeds)


def _play_in_ale(game: Atari, emulator: Emulator, row: np.ndarray, state: State) -> int:
    assert state.checkpoint is not None
    ale = emulator.ale
    ale.restoreState(state.checkpoint.snapshot)
    start_frame = ale.getEpisodeFrameNumber()
    for code in row.repeat(game.frames_per_step).tolist():
        ale.act(code)
    return (ale.getEpisodeFrameNumber() - start_frame) // game.frames_per_step


def _run_search(game: Atari, planner: TreeAgent, state: State) -> int:
    return planner.search(game, state).frames // game.frames_per_step


def _call_step(game: Atari, rows: np.ndarray, start: State) -> int:
    steps = 0
    for row in rows.tolist():
        state = start
        for action in row:
            state, _, done = game.step(state, action)
            steps += 1
            if done:
                break
    return steps


def _call_play_many(game: Atari, rows: np.ndarray, state: State) -> int:
    return int(game.play_many(state, rows).steps.sum())


def _sample_states(game: Atari) -> list[State]:
    rng, policy = random.Random(game.name), policies.create_planner_policy(PLANNER)
    episodes = (policies.play_steps(game, game.reset(), policy, rng) for _ in itertools.count())
    states = (state for episode in episodes for state, _ in episode if not state.done)
    stop = STATE_INTERVAL * STATE_COUNT + 1
    return list(itertools.islice(states, STATE_INTERVAL, stop, STATE_INTERVAL))
