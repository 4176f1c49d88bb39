"""Search on the toy games: its overhead over the steps alone, and its speedup from compilation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mctslab import games, planners, registry
from mctslab._jit import compilation
from mctslab._jit.calls import run_kernel
from mctslab.bench.timing import Rows, call_on_each, time_functions
from mctslab.experiments.playing import play, replay_actions
from mctslab.games.native import play_native, to_memory
from mctslab.search import Planner

SIMULATIONS, INTERPRETED_SIMULATIONS = 4096, 64
PLANNER_LABELS = "CA1", "CA4", "CA8", "CA64", "VTS", "CTW-UCT1", "CTW-UCT2", "CTW-UCT", "Adaptive"
SEED = 77
STATE_STEPS = (50, 150, 250, 350)


def measure_searches() -> Rows:
    """Searches of 4,096 simulations, from four states of an episode of each toy game."""
    for name in games.TOY_GAMES:
        game = registry.make(name)
        episode = play(game, planners.CA(8), SEED, max_frames=2000)
        replay = partial(replay_actions, game, game.reset(SEED))
        states = [replay(episode.actions[:step])[0] for step in STATE_STEPS]
        states = [state for state in states if not game.finished(state)]
        for label in PLANNER_LABELS:
            options = {"expert": episode} if label.startswith("CTW") else {}
            planner = registry.planner(label, simulations=SIMULATIONS, **options)
            yield {"game": name, "planner": label, **_measure_planner(game, planner, states)}


def _measure_planner(
    game: games.CompiledGame, planner: Planner, states: list[Any]
) -> dict[str, float]:
    recorder = _RecordingGame(game)
    recorded = games.checked(recorder)
    frames = sum(planner.search(recorded, to_memory(state), SEED).frames for state in states)
    search, small_search = (
        partial(call_on_each, partial(agent.search, game, seed=SEED), states)
        for agent in (planner, replace(planner, simulations=INTERPRETED_SIMULATIONS))
    )
    search_seconds, baseline_seconds = time_functions(search, recorder.create_baseline(), rounds=7)
    with compilation.interpreted():
        (python_seconds,) = time_functions(small_search, rounds=1)
    speedup = python_seconds / INTERPRETED_SIMULATIONS * SIMULATIONS / search_seconds
    simulations = len(states) * SIMULATIONS
    return {
        "simulations/s": round(simulations / search_seconds),
        "JIT speedup": round(speedup),
        "baseline (ns/frame)": baseline_seconds / frames * 1e9,
        "overhead (ns/simulation)": round((search_seconds - baseline_seconds) / simulations * 1e9),
        "overhead (%)": (search_seconds / baseline_seconds - 1) * 100,
    }


class _RecordingGame:
    """A proxy for a game that records each action sequence that a search plays."""

    reset = step = None

    def __init__(self, game: Any) -> None:
        self.n_actions, self.frames_per_step = game.n_actions, game.frames_per_step
        self.kernel = game.native(game.reset(0))[0]
        self.calls: list[tuple[np.ndarray, list[int]]] = []

    def play(self, memory: np.ndarray, actions: list[int]) -> tuple[object, list[float], bool]:
        self.calls.append((memory, actions))
        return play_native(self.kernel, memory, actions)

    def create_baseline(self) -> Callable[[], None]:
        """Return a function that plays the same steps from the same states, without a search."""
        starts = np.array([memory for memory, _ in self.calls])
        flat_actions = np.array([action for _, row in self.calls for action in row], np.int32)
        counts = np.array([len(actions) for _, actions in self.calls])
        scratch = starts[0].copy(), np.empty(counts.max())
        return partial(_replay_calls, self.kernel, starts, flat_actions, counts, *scratch)


@compilation.compile_function
def _replay_calls(
    kernel: int,
    starts: np.ndarray,
    actions: np.ndarray,
    counts: np.ndarray,
    memory: np.ndarray,
    rewards: np.ndarray,
) -> None:
    offset = 0
    for index in range(len(counts)):
        for word in range(len(memory)):
            memory[word] = starts[index, word]
        run_kernel(kernel, memory, actions[offset:], counts[index], rewards)
        offset += counts[index]
