"""The digest and the size of a state's content, for any type, size and nesting depth."""

import dataclasses
import functools
import hashlib
import marshal
import sys
import types
from collections.abc import Hashable
from typing import Any

import numpy as np

_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
_MARSHAL_VERSION = 2  # the last that does not record which equal objects are identical
_CYCLE = b"cycle"


class ContentHasher:
    """Hashes object graphs by value. An object is visited once, however often it is referenced.

    Attributes
    ----------
    byte_count : int
        The memory that the objects visited so far occupy.
    """

    def __init__(self) -> None:
        self.byte_count = 0
        self._digests: dict[int, bytes] = {}
        self._visited: list[object] = []  # kept alive, so that no id is reused

    def hash(self, root: object) -> bytes:
        """Return a digest that is equal for objects with equal content."""
        digests = self._digests
        stack: list[tuple[object, tuple[bytes, list[object]] | None]] = [(root, None)]
        while stack:  # in post-order, without recursion
            value, parts = stack.pop()
            if parts is not None:
                data, children = parts
                child_digests = [digests[id(child)] for child in children]
                if type(value) in (set, frozenset):
                    child_digests.sort()
                digests[id(value)] = hashlib.sha256(b"".join([data, *child_digests])).digest()
            elif id(value) not in digests:
                digests[id(value)], parts = _CYCLE, _decompose(value)
                self._visited.append(value)
                self.byte_count += max(sys.getsizeof(value, 0), len(parts[0]))
                stack.append((value, parts))
                stack += [(child, None) for child in parts[1]]
        return digests[id(root)]


def hash_content(value: object) -> bytes:
    """Return a digest that is equal for objects with equal content."""
    return ContentHasher().hash(value)


def _decompose(value: Any) -> tuple[bytes, list[object]]:
    """Return the object's own data, and the objects that it refers to."""
    cls = type(value)
    if cls in _SCALARS or (cls in (tuple, list) and _SCALARS.issuperset(map(type, value))):
        return marshal.dumps(value, _MARSHAL_VERSION), []
    name = cls.__qualname__.encode()
    if cls in (tuple, list, set, frozenset):
        return name, list(value)
    if cls is dict:
        return name, [list(value), list(value.values())]
    if isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
        return value.__qualname__.encode(), []
    if isinstance(value, np.ndarray | np.generic):
        array: Any = value
        if array.dtype.names:  # field by field, since padding bytes are undefined
            return name, [array[field] for field in array.dtype.names]
        if array.dtype.hasobject:
            return name, [array.tolist()]
        return f"{array.dtype.str}{array.shape}".encode() + array.tobytes(), []
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # such as a lock. A user's __reduce__ may raise anything
        return name, []
    if isinstance(reduced, str):  # the name of a global
        return reduced.encode(), []
    _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if state is None or type(state) is dict:
        state = drop_cached_properties(cls, state or {})
    return name, [arguments, state, list(items or ()), list(pairs or ())]


def drop_cached_properties[T](cls: type, attributes: dict[str, T]) -> dict[str, T]:
    """Return an instance's `attributes` without those that `cls` declares as cached properties."""
    return {
        name: value
        for name, value in attributes.items()
        if not isinstance(getattr(cls, str(name), None), functools.cached_property)
    }


def make_hashable(value: object) -> Hashable:
    """Return `value` if it is hashed by value throughout, and otherwise its bytes or its digest."""
    if isinstance(value, np.ndarray | np.void):
        return value.tobytes()
    pending = [value]
    while pending:
        part = pending.pop()
        if type(part) in _SCALARS:
            continue
        if isinstance(part, tuple | frozenset):
            pending += part
        elif type(part).__hash__ in (None, object.__hash__):
            return hash_content(value)
        elif dataclasses.is_dataclass(part):
            fields = dataclasses.fields(part)
            pending += [getattr(part, field.name) for field in fields if field.compare]
    return value
