"""Compiles the current definition of a user's functions and pieces, with bounds checks.

Numba freezes the globals of a function when it first compiles it, and checks no index. This module
therefore compiles copies, and makes new ones whenever a value that they read has changed.
"""

import dis
import functools
import types
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature

from mctslab._jit.compilation import is_piece, piece
from mctslab.provenance import is_built_in, is_library_code

MAX_FROZEN_BYTES = 10**6  # Numba reads a larger global array by its address, and does not copy it

type Names = tuple[str, ...]
type Namespace = dict[str, object]
type Memo = dict[object, Any]

# Never evicted, since searches hold the addresses of their machine code.
_dispatchers: dict[object, Dispatcher] = {}
_piece_classes: dict[object, type] = {}


def get_current_dispatcher(function: Callable[..., object]) -> Dispatcher:
    """Return a dispatcher for `function`: the same one until a value that it reads changes."""
    key = _make_key(function, (), {})
    if key not in _dispatchers:
        _dispatchers[key] = _copy_code(function, (), {})
    return _dispatchers[key]


def refresh_piece(value: Any) -> Any:
    """Return `value`, with each user-defined piece and function replaced by a current copy."""
    if _get_user_function(value):
        return get_current_dispatcher(value)
    if not is_piece(value):
        return value
    cls = type(value) if is_built_in(type(value)) else _get_current_class(type(value))
    return tuple.__new__(cls, map(refresh_piece, value))


def _get_current_class(cls: type[NamedTuple]) -> type:
    methods = {
        name: member
        for name, member in vars(cls).items()
        if _get_user_function(member) and not name.startswith("_")
    }
    key = cls.__qualname__, cls._fields, _make_key(tuple(methods.items()), (), {})
    if key not in _piece_classes:
        copies = {name: _copy_code(method, (), {}).py_func for name, method in methods.items()}
        namespace = copies | {"__module__": cls.__module__}
        _piece_classes[key] = piece(type(cls.__name__, (cls,), namespace))
    return _piece_classes[key]


def _is_user_code(definition: object) -> bool:
    """Return False for the libraries that Numba has its own implementations of."""
    return not is_library_code(definition, "numba", "numpy", "scipy")


def _is_user_module(value: object) -> bool:
    return isinstance(value, types.ModuleType) and _is_user_code(value)


def _get_user_function(value: object) -> types.FunctionType | None:
    """Return the Python function of a user's function or dispatcher, and otherwise None."""
    if isinstance(value, Dispatcher):
        value = value.py_func
    return value if isinstance(value, types.FunctionType) and _is_user_code(value) else None


@functools.cache
def _find_names(code: types.CodeType) -> tuple[Names, Names]:
    """Return the globals that `code` reads, and every name that it may look up in a module."""
    global_names = [op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"]
    nested = [_find_names(const) for const in code.co_consts if isinstance(const, types.CodeType)]
    return (
        tuple(sorted(set(global_names).union(*(names for names, _ in nested)))),
        tuple(sorted(set(code.co_names).union(*(names for _, names in nested)))),
    )


def _select_members(namespace: Namespace, names: Names) -> Namespace:
    return {name: namespace[name] for name in names if name in namespace}


def _make_key(value: object, names: Names, visited: dict[object, int]) -> object:
    """Return a key that is equal for values that compile alike. A module's covers only `names`."""
    function = _get_user_function(value)
    if function or _is_user_module(value):
        identity = value if function else (value, names)
        if identity in visited:
            return visited[identity]
        visited[identity] = len(visited)
        if not function:
            return _make_key((*_select_members(vars(value), names).items(),), names, visited)
        global_names, names = _find_names(function.__code__)
        global_items = _select_members(function.__globals__, global_names).items()
        cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
        inputs = *global_items, cells, function.__defaults__
        return function.__code__, repr(_get_jit_options(value)), _make_key(inputs, names, visited)
    if isinstance(value, tuple):
        return type(value), *(_make_key(item, names, visited) for item in value)
    if isinstance(value, np.ndarray) and value.nbytes > MAX_FROZEN_BYTES:
        return value.dtype, value.shape, value.strides, value.ctypes.data
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, hash(value.tobytes())
    if isinstance(value, int | float | complex):
        return type(value), repr(value)
    return value if isinstance(value, Hashable) else type(value)  # Numba rejects a list or a dict


def _copy_code(value: Any, names: Names, memo: Memo) -> Any:
    """Return `value`, with each reachable user function replaced by an uncompiled dispatcher."""
    if _is_user_module(value):
        if (value, names) not in memo:
            module = memo[value, names] = types.ModuleType(value.__name__)
            vars(module).update(_copy_members(_select_members(vars(value), names), names, memo))
        return memo[value, names]
    if not (function := _get_user_function(value)):
        return value
    if value not in memo:
        global_names, names = _find_names(function.__code__)
        namespace: Namespace = {"__name__": function.__module__}
        cells = tuple(types.CellType() for _ in function.__closure__ or ())
        clone = types.FunctionType(function.__code__, namespace, None, function.__defaults__, cells)
        options, signatures = _get_jit_options(value)
        # Memoised before its globals are copied, since they may refer to it.
        dispatcher = memo[value] = numba.jit(**options | {"boundscheck": True})(clone)
        namespace |= _copy_members(_select_members(function.__globals__, global_names), names, memo)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = _copy_code(original.cell_contents, names, memo)
        for signature in signatures:
            dispatcher.compile(signature)
        if signatures:
            dispatcher.disable_compile()
    return memo[value]


def _copy_members(members: Namespace, names: Names, memo: Memo) -> Namespace:
    return {name: _copy_code(member, names, memo) for name, member in members.items()}


def _get_jit_options(function: object) -> tuple[dict[str, object], list[Signature]]:
    """Return the options that the user gave Numba, and the signatures if they are explicit."""
    if not isinstance(function, Dispatcher):
        return {"nopython": True}, []
    signatures = [] if function._can_compile else function.nopython_signatures
    return function.targetoptions | {"locals": function.locals}, signatures
