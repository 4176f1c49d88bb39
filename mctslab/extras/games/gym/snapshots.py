"""Fast copies of a Gymnasium environment, with its random generators preserved or reseeded."""

import copy
import io
import pickle
import random
import types
from typing import NoReturn

import gymnasium
import numpy as np

from mctslab.games.checked_game import StochasticStepError
from mctslab.provenance import is_library_code

GENERATOR_TYPES = np.random.Generator, np.random.RandomState, random.Random
NO_RNG = -1  # in place of a seed

# Copying these attributes would cost more than a simulation, and no step changes them.
_CONSTANTS = ("spec", "_cached_spec", "_saved_kwargs")
_GYMNASIUM_CONSTANTS = ("P", "desc", "initial_state_distrib")
_SPACE_CONSTANTS = ("low", "high", "bounded_below", "bounded_above", "dtype")

type Generator = np.random.Generator | np.random.RandomState | random.Random


class Snapshot:
    """The state of an environment. Unpickling it is several times faster than a deep copy."""

    def __init__(self, env: gymnasium.Env) -> None:
        constant_ids, indices, external = _get_constant_ids(env), dict[int, int](), list[object]()

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                if isinstance(value, gymnasium.Space):  # it is copied, as it may hold a generator
                    names = vars(value).keys() & _SPACE_CONSTANTS
                    constant_ids.update(id(vars(value)[name]) for name in names)
                if id(value) not in constant_ids and not isinstance(value, _NOT_PICKLED):
                    return None
                if id(value) not in indices:
                    indices[id(value)] = len(external)
                    external.append(
                        value.replaced_generator if type(value) is _GeneratorGuard else value
                    )
                return indices[id(value)]

        file = io.BytesIO()
        Pickler(file, pickle.HIGHEST_PROTOCOL).dump(env)
        self.pickled, self._external = file.getvalue(), external
        self._generators = {
            index: copy.deepcopy(value)
            for index, value in enumerate(external)
            if isinstance(value, GENERATOR_TYPES)
        }

    def restore(self, seed: int | None = None) -> gymnasium.Env:
        """Return a new copy. With a `seed`, every random generator in it is reseeded.

        With `seed=NO_RNG`, the copy raises `StochasticStepError` as soon as it uses a generator.
        """
        external = list(self._external)
        for stream, (index, generator) in enumerate(self._generators.items()):
            external[index] = _copy_generator(generator, seed, stream)
        return _Unpickler(self.pickled, external).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, external: list[object]) -> None:
        super().__init__(io.BytesIO(pickled))
        self.external = external

    def persistent_load(self, index: int) -> object:
        return self.external[index]


class _GeneratorGuard:
    """Raises on any use. A later snapshot stores `replaced_generator` instead of the guard."""

    def __init__(self, replaced_generator: Generator) -> None:
        self.replaced_generator = replaced_generator

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # pickle probes for special methods
            raise AttributeError(name)
        raise StochasticStepError("the environment drew a random number: use game.with_chance()")


_NOT_PICKLED = (*GENERATOR_TYPES, _GeneratorGuard, type, types.FunctionType)


def _copy_generator(
    generator: Generator, seed: int | None, stream: int
) -> Generator | _GeneratorGuard:
    if seed is None:
        return copy.deepcopy(generator)
    if seed == NO_RNG:
        return _GeneratorGuard(generator)
    seed += stream << 32
    if isinstance(generator, random.Random):
        return random.Random(seed)
    return type(generator)(np.random.PCG64(seed))


def unseed_spaces(env: gymnasium.Env) -> None:
    """Remove the generators of the spaces of `env`, so that earlier sampling has no effect."""
    for value in vars(env).values():
        if isinstance(value, gymnasium.Space):
            vars(value)["_np_random"] = None
    if isinstance(env, gymnasium.Wrapper):
        unseed_spaces(env.env)


def remove_checkers(env: gymnasium.Env) -> gymnasium.Env:
    """Remove the wrappers that only warn of misuse. They would double the cost of a copy."""
    if not isinstance(env, gymnasium.Wrapper):
        return env
    if type(env) in (gymnasium.wrappers.PassiveEnvChecker, gymnasium.wrappers.OrderEnforcing):
        return remove_checkers(env.env)
    env.env = remove_checkers(env.env)
    return env


def _get_constant_ids(env: gymnasium.Env) -> set[int]:
    names = _CONSTANTS + _GYMNASIUM_CONSTANTS * is_library_code(type(env), "gymnasium")
    ids = {id(value) for name in names if (value := vars(env).get(name)) is not None}
    return ids | _get_constant_ids(env.env) if isinstance(env, gymnasium.Wrapper) else ids
