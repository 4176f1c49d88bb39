"""Converts an agent's memory to JSON-compatible data and back. Unlike a pickle, it runs no code.

A container becomes a list that starts with a type tag, so that a tuple is restored as a tuple.
"""

import base64
import io
import math
from typing import Any

import numpy as np

from mctslab.provenance import find_definition

_COLLECTIONS = {cls.__name__: cls for cls in (list, tuple, set, frozenset)}


def to_plain(value: Any) -> object:
    """Convert an agent's memory to JSON-compatible data.

    Parameters
    ----------
    value : object
        None, a number, a string, bytes, a NumPy value, or a list, tuple, set, dict or module-level
        named tuple of those.

    Returns
    -------
    object
        None, a finite number, a string, or nested lists of those.

    Raises
    ------
    TypeError
        If `value` contains an object that `from_plain` could not restore.

    Examples
    --------
    >>> ml.search.to_plain({"plan": (1, 2)})
    ['dict', ['tuple', 'plan', ['tuple', 1, 2]]]
    """
    cls = type(value)
    if cls in (type(None), bool, int, str) or (cls is float and math.isfinite(value)):
        return value
    if cls is float:
        return ["float", repr(value)]
    if cls is bytes:
        return ["bytes", base64.b64encode(value).decode()]
    if cls in _COLLECTIONS.values():
        return [cls.__name__, *map(to_plain, value)]
    if cls is dict:
        return ["dict", *map(to_plain, value.items())]
    if (cls is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        np.save(file := io.BytesIO(), value)
        is_record = value.dtype.type is np.record
        return ["numpy", to_plain(file.getvalue()), cls is np.ndarray, is_record]
    if cls is _find_named_tuple(cls.__module__, cls.__qualname__):
        return ["named", cls.__module__, cls.__qualname__, *map(to_plain, value)]
    raise TypeError(f"memory cannot be saved: a value of type {cls.__name__} is not plain data")


def from_plain(data: object) -> Any:
    """Restore an agent's memory.

    Parameters
    ----------
    data : object
        A result of `to_plain`.

    Returns
    -------
    object
        A value that equals the argument of `to_plain`, and has the same types.

    Raises
    ------
    ValueError
        If `data` is malformed, or refers to a named tuple whose module is not loaded.
    """
    if not isinstance(data, list):
        return data
    match [*data[:1], *map(from_plain, data[1:])]:
        case ["float", text]:
            return float(text)
        case ["bytes", text]:
            return base64.b64decode(text)
        case [str(tag), *items] if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](items)
        case ["dict", *pairs]:
            return dict(pairs)
        case ["numpy", saved, is_array, is_record]:
            array = np.load(io.BytesIO(saved), allow_pickle=False)
            array = array.view((np.record, array.dtype)) if is_record else array
            return array if is_array else array[()]
        case ["named", module, name, *fields] if cls := _find_named_tuple(module, name):
            return tuple.__new__(cls, fields)
    raise ValueError(f"data={data!r:.100} is not a saved memory")


def _find_named_tuple(module: str, name: str) -> type[tuple] | None:
    """Return the class `name`, if it is a named tuple in a module that is already loaded."""
    cls = find_definition(module, name)
    if isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return cls
    return None
