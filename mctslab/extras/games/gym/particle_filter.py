"""A particle filter: copies of an environment that have given the same observations so far.

A particle is made without the real episode's seed or state, so it uses only observations.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from mctslab._jit.generator import derive_key
from mctslab.content import hash_content
from mctslab.extras.games.gym.observability import get_observed_initial_state
from mctslab.extras.games.gym.snapshots import NO_RNG, Snapshot
from mctslab.games.checked_game import StochasticStepError

PARTICLE_COUNT = 32
MAX_RESETS, MAX_STEPS = 50_000, 2_000  # limits on the rejection sampling of particles


class InitialParticles:
    """The environment's initial states by observation, sampled lazily."""

    def __init__(self, env: gymnasium.Env) -> None:
        self._template, self._sampler = Snapshot(env), Snapshot(env).restore()
        self._untried_seeds = map(_get_reset_seed, range(MAX_RESETS))
        self._seeds: dict[bytes, list[int]] = defaultdict(list)
        self._get_particle = functools.cache(self._make_particle)

    def find_matches(self, env: gymnasium.Env, observation: object) -> list[Snapshot]:
        """Return particles whose reset gives `observation`, as that of `env` just has."""
        if (state := get_observed_initial_state(env, observation)) is not None:
            seeds = map(_get_reset_seed, range(PARTICLE_COUNT))
            particles = (self._make_particle(seed, (state, observation)) for seed in seeds)
            return [particle for particle in particles if particle]
        matches = self._seeds[hash_content(observation)]
        while len(matches) < PARTICLE_COUNT and (seed := next(self._untried_seeds, None)):
            self._seeds[hash_content(self._sampler.reset(seed=seed)[0])].append(seed)
        return list(filter(None, map(self._get_particle, matches[:PARTICLE_COUNT])))

    def _make_particle(
        self, seed: int, observed: tuple[np.ndarray, Any] | None = None
    ) -> Snapshot | None:
        """Reset a copy. `observed` forces the unwrapped environment's state and observation."""
        env = self._template.restore()
        base: Any = env.unwrapped
        if observed is None:
            env.reset(seed=seed)
        else:
            reset = base.reset

            def reset_to_observed(**options: object) -> tuple[object, object]:
                _, info = reset(**options)
                base.state = observed[0].copy()
                return observed[1].copy(), info

            base.reset = reset_to_observed  # inside the wrappers, which may store the observation
            if hash_content(env.reset(seed=seed)[0]) != hash_content(observed[1]):
                return None
            del base.reset
        base._np_random_seed = -1  # Gymnasium's record of the seed would make all particles differ
        return Snapshot(env)


def _get_reset_seed(index: int) -> int:
    """Return a seed from 1 to 2**31, which NumPy's legacy generator accepts too."""
    return 1 + derive_key("start", index) % 2**31


def are_identical(particles: list[Snapshot]) -> bool:
    """Return whether all particles have the same state, apart from their random generators."""
    return len({particle.pickled for particle in particles}) == 1


def update_particles(
    particles: list[Snapshot], step: Callable[[gymnasium.Env], object], result: object, time: int
) -> list[Snapshot]:
    """Apply `step` to the particles cyclically, with new seeds. Keep those that give `result`."""
    expected = hash_content(result)
    if are_identical(particles):
        try:
            env = particles[0].restore(NO_RNG)
            return [Snapshot(env)] if hash_content(step(env)) == expected else []
        except StochasticStepError:
            pass
    trials = zip(range(MAX_STEPS), itertools.cycle(particles))
    envs = (particle.restore(derive_key("guess", time, trial)) for trial, particle in trials)
    matches = (Snapshot(env) for env in envs if hash_content(step(env)) == expected)
    return list(itertools.islice(matches, PARTICLE_COUNT))
