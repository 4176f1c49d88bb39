"""A digest of an object's data that is equal in every process.

Functions and classes are hashed by name. Their behaviour cannot be proved unchanged, since they
may read files, globals and other state. `Digest.user_code` lists those that need a `vouch`.
"""

import contextlib
import hashlib
import io
import pickle
import types
from collections.abc import Hashable
from typing import Any

import gymnasium
from gymnasium import wrappers

from mctslab._jit.serialization import unwrap_function
from mctslab.content import drop_cached_properties
from mctslab.provenance import get_module_name, is_built_in, is_library_code

# Their state, such as counters and timers, affects no reward.
_PASSIVE_WRAPPERS = (
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.FrameStackObservation,
)


def get_attributes(instance: object) -> dict[str, object]:
    """Return the instance attributes, without the values of cached properties."""
    return drop_cached_properties(type(instance), getattr(instance, "__dict__", {}))


class Digest(pickle.Pickler):
    """Hashes the pickle of `value`. Its bytes are in stored keys, so they must not change.

    Attributes
    ----------
    hexdigest : str
        The digest.
    user_code : list
        An identifier for each user-defined module, class and function that `value` references.
    """

    def __init__(self, value: object) -> None:
        super().__init__(file := io.BytesIO(), protocol=4)
        self.fast = True  # no memo, so that the interning of equal strings has no effect
        self.user_code: list[Hashable] = []
        self._visited: dict[int, tuple[int, object]] = {}  # kept alive, so that no id is reused
        try:
            self.dump(value)
        except RecursionError:
            raise TypeError("its data is nested too deeply") from None
        self.hexdigest = hashlib.sha256(file.getvalue()).hexdigest()[:32]

    def persistent_id(self, value: Any) -> object:
        if isinstance(value, types.ModuleType):
            self._record_user_code(value, value)
            return value.__name__
        if isinstance(value, type):
            self._record_user_code(value, value)
            version = getattr(value, "version", None) if is_built_in(value) else None
            return value.__qualname__, version
        if type(value) in (set, frozenset):  # iteration order differs between processes
            return sorted(value, key=repr)
        if type(value) in (list, dict) or hasattr(value, "__dict__"):  # these can form cycles
            if id(value) in self._visited:
                return self._visited[id(value)][0]
            self._visited[id(value)] = len(self._visited), value
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType):
            self._record_user_code(value, (value.__code__, id(value.__globals__)))
            return tuple, _reduce_function(value)
        if (function := unwrap_function(value)) is not value:
            return tuple, (function,)  # without its cached results or machine code
        if isinstance(value, gymnasium.Space):  # without its random generator
            return tuple, (repr(value),)
        if type(value) in _PASSIVE_WRAPPERS:
            return tuple, (type(value), value.observation_space, value.env)
        if len(get_attributes(value)) < len(getattr(value, "__dict__", {})):
            factory, arguments, state, *rest = (*value.__reduce_ex__(4), None)[:5]
            if isinstance(state, dict):
                return factory, arguments, drop_cached_properties(type(value), state) or None, *rest
        return NotImplemented

    def _record_user_code(self, definition: object, identifier: Hashable) -> None:
        # Gymnasium's environments have their version in their id, and mctslab's in `version`.
        if not is_library_code(definition, "gymnasium", "numpy"):
            self.user_code.append(identifier)


def get_closure(function: types.FunctionType) -> dict[str, object]:
    """Return the free variables of `function` by name."""
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            closure[name] = cell.cell_contents
    return closure


def _reduce_function(function: types.FunctionType) -> tuple[object, ...]:
    closure, code = list(get_closure(function).values()), function.__code__
    if get_module_name(function).startswith("gymnasium."):
        # A wrapper's function references the user's original environment, only for its spaces.
        closure = [value for value in closure if not isinstance(value, gymnasium.Env)]
    body = None
    if code.co_name == "<lambda>":  # no name identifies it
        constants = [value for value in code.co_consts if not isinstance(value, types.CodeType)]
        body = code.co_code, code.co_names, constants
    parts = function.__qualname__, body, closure, function.__defaults__, function.__kwdefaults__
    attributes = {key: value for key, value in vars(function).items() if not key.startswith("__")}
    return (*parts, attributes) if attributes else parts
