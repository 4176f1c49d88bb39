"""An agent's memory between the slices of an episode. It is restored exactly, or not saved."""

import pickle
from typing import Any

import numpy as np

from mctslab._jit import serialization
from mctslab.search import from_plain, to_plain

type SavedMemory = list[object] | bytes


class InexactMemoryError(TypeError):
    """A copy of the memory could behave differently from the original."""


def save_memory(memory: object, allows_sets: bool) -> SavedMemory:
    """Return JSON data in a one-element list, which a store can keep, or else a pickle.

    `allows_sets` is for a built-in planner, which never depends on a set's iteration order.

    Raises
    ------
    InexactMemoryError
        If neither would restore `memory` exactly.
    """
    pickler = _MemoryPickler(allows_sets)
    try:
        pickler.dump(memory)
    except Exception as error:  # a user's __reduce__ may raise anything
        raise InexactMemoryError(str(error)) from error
    try:
        return pickler.get_bytes() if pickler.has_aliases else [to_plain(memory)]
    except TypeError, RecursionError:
        return pickler.get_bytes()


def restore_memory(saved: SavedMemory) -> object:
    """Return the memory that `save_memory` was given. A stored memory is never a pickle."""
    return pickle.loads(saved) if isinstance(saved, bytes) else from_plain(saved[0])


class _MemoryPickler(serialization.Pickler):
    """Sets `has_aliases` if a mutable object is referenced twice, which JSON cannot express."""

    def __init__(self, allows_sets: bool) -> None:
        super().__init__()
        self._allows_sets = allows_sets
        self.has_aliases = False
        self._visited: dict[int, object] = {}  # kept alive, so that no id is reused
        self._views: dict[int, int] = {}  # the id of an array, by that of its buffer

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, type):  # sets in class attributes are not part of the memory
            return pickle.loads, (serialization.dump_definition(value),)
        return super().reducer_override(value)

    def persistent_id(self, value: object) -> None:
        if isinstance(value, set | frozenset) and len(value) > 1 and not self._allows_sets:
            raise TypeError("it contains a set, whose order a copy does not preserve. Use a dict")
        if isinstance(value, np.ndarray):
            buffer = value.base if isinstance(value.base, np.ndarray) else value
            if self._views.setdefault(id(buffer), id(value)) != id(value):
                raise TypeError("it contains two views of one array, which a copy would separate")
        if isinstance(value, list | dict | set | np.ndarray):
            self.has_aliases |= id(value) in self._visited
            self._visited[id(value)] = value
