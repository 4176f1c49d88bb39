"""Checks that a game's `step` is pure: it depends only on its arguments, and modifies neither.

An impure game would silently invalidate every result.
"""

import contextlib
import functools
import pickle
import random
from collections.abc import Callable, Iterator

import numpy as np

from mctslab._jit.generator import below, generator
from mctslab.content import hash_content
from mctslab.games.checked_game import CheckedGame

FIRST_TRIAL_STEPS, LATER_TRIAL_STEPS = 32, 2  # at the first decision, and at each later one
CONSECUTIVE_TRIALS = 20  # another thread may draw too, so a draw must occur in all of these


@contextlib.contextmanager
def guard_purity(game: CheckedGame, state: object, decision: int) -> Iterator[None]:
    """Play the same steps from `state` before and after a search, and raise if they differ."""
    if game.is_built_in:
        yield
        return
    trial = functools.partial(_play_trial, game, state, decision)
    digest, rng_states = hash_content(state), get_global_rng_states()
    first_result = trial()
    if get_global_rng_states() != rng_states and uses_global_rng(trial):
        raise ValueError(
            f"{game.name}'s step draws from a global random generator, so episodes are not "
            "reproducible. Keep a seed in the state, and give the game resample(state, seed)"
        )
    _check_unchanged(game, state, digest)  # before the search fails on a corrupted state
    yield
    _check_unchanged(game, state, digest)
    if trial() != first_result:
        raise ValueError(
            f"{game.name}'s step gave two results for one state and action. All mutable data "
            "belongs in the state that step returns: not in self, a global variable or a random "
            "generator outside the state, nor in the state that step was given"
        )


def check_reset(game: CheckedGame, seed: int) -> None:
    """Raise a ValueError if the game's `reset` draws from a global random generator."""
    if not game.is_built_in and uses_global_rng(lambda: game.reset(seed)):
        raise ValueError(
            f"{game.name}'s reset draws from a global random generator, so episodes are not "
            "reproducible. Draw from its seed, as with random.Random(seed)"
        )


def _check_unchanged(game: CheckedGame, state: object, digest: bytes) -> None:
    if hash_content(state) != digest:
        raise ValueError(
            f"{game.name}'s step changed the state that it was given. It must return a changed "
            "copy. To keep a cache in a state, use functools.cached_property, or leave the "
            "attribute out in __getstate__"
        )


def _play_trial(game: CheckedGame, state: object, decision: int) -> tuple[list[float], bool, bytes]:
    rng, rewards, done = generator("trial", decision), [], False
    for _ in range(LATER_TRIAL_STEPS if decision else FIRST_TRIAL_STEPS):
        legal = game.legal_actions(state)
        state, reward, done = game.step(state, legal[below(rng, len(legal))])
        rewards.append(reward)
        if done:
            break
    return rewards, done, hash_content(state)


def get_global_rng_states() -> tuple[object, bytes]:
    """Return the states of the global generators of `random` and NumPy."""
    return random.getstate(), pickle.dumps(np.random.get_state(legacy=False))  # noqa: NPY002


def uses_global_rng(function: Callable[[], object]) -> bool:
    """Return whether every call advances a global generator. A call that seeds it does not."""
    for _ in range(CONSECUTIVE_TRIALS):
        before = get_global_rng_states()
        function()
        if get_global_rng_states() == before:
            return False
    return True
