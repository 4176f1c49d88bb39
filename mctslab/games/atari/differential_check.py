"""Differential checks of the JIT emulator against ale-py, while an episode is played."""

import random
import time
from collections.abc import Callable

import numpy as np

from mctslab.games.atari.emulator import RAM_SIZE
from mctslab.games.atari.game import Atari, PlayResult, StepResult
from mctslab.games.atari.state import State, get_codes_between

SPOT_CHECK_TIME_FRACTION = 0.02  # of a run's CPU time
SPOT_CHECK_FRAMES = 1000


class Mismatch(RuntimeError):
    """The JIT emulator and ale-py disagree. Use `model="ale"` for this game."""


def _get_outcome(result: StepResult | PlayResult) -> tuple[float | list[float], bool, int, bytes]:
    state, rewards, done = result
    return rewards, done, state.lives, state.ram


def check_results_match(
    name: str, actual: StepResult | PlayResult, expected: StepResult | PlayResult
) -> None:
    """Raise `Mismatch` if the JIT emulator's result, `actual`, differs from ale-py's."""
    if _get_outcome(actual) == _get_outcome(expected):
        return
    rams = (np.frombuffer(state.ram, np.uint8) for state, _, _ in (actual, expected))
    addresses = " ".join(f"{RAM_SIZE + index:02X}" for index in np.flatnonzero(np.not_equal(*rams)))
    raise Mismatch(
        f"the JIT emulator disagrees with ale-py in {name} at frame "
        f"{len(get_codes_between(None, expected[0].history))} "
        f"(reward {np.sum(actual[1])} against {np.sum(expected[1])}, "
        f"done {actual[2]} against {expected[2]}, "
        f"lives {actual[0].lives} against {expected[0].lives}, "
        f"RAM addresses that differ: {addresses or 'none'}). "
        f'Use ml.make("{name}", model="ale")'
    )


class SpotChecker:
    """Periodically compares a random rollout in both emulators: real steps avoid risky states."""

    def __init__(
        self, reference: Atari, play_jit: Callable[[State, list[int]], PlayResult | None]
    ) -> None:
        self._reference, self._play_jit = reference, play_jit
        self._rng = random.Random(0)
        self._next_check_time = time.thread_time() + 1

    def check_if_due(self, state: State) -> None:
        start_time = time.thread_time()
        if start_time < self._next_check_time:
            return
        reference, repeat_count = self._reference, 2 ** self._rng.randrange(6)
        step_count = SPOT_CHECK_FRAMES // reference.frames_per_step
        samples = self._rng.choices(range(reference.n_actions), k=step_count)
        actions = [samples[step // repeat_count] for step in range(step_count)]
        actual = self._play_jit(state, actions)
        if actual and _get_outcome(actual) != _get_outcome(reference.play(state, actions)):
            # ale-py's snapshots are incomplete, so confirm with a replay from a fresh load.
            fresh_game = Atari(reference.name, reference.options)
            expected = fresh_game.play(state._replace(checkpoint=None), actions)
            check_results_match(reference.name, actual, expected)
        elapsed = time.thread_time() - start_time
        self._next_check_time = start_time + elapsed / SPOT_CHECK_TIME_FRACTION
