"""Calls by address, so that one compiled search serves every game and every Python function.

A kernel is a function with the signature `KERNEL`. It plays one step in place, in flat memory.
"""

import ctypes
from collections.abc import Callable, Hashable

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core.base import BaseContext
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature
from numba.extending import intrinsic, overload

from mctslab._jit.compilation import (
    OPTIONS,
    compile_and_inline,
    compile_function,
    compute_fingerprint,
)

KERNEL = types.Tuple((types.float64, types.boolean))(types.voidptr, types.int64)

type Lowering = tuple[Signature, Callable[..., object]]  # an intrinsic's signature and IR emitter

# By function and piece type. The dispatcher keeps the machine code alive.
_entry_points: dict[tuple[object, types.Type], tuple[Callable, Dispatcher]] = {}
_piece_types: dict[Hashable, types.Type] = {}


def _get_type_key(value: object) -> Hashable:
    """Return a key that determines `typeof(value)`, and is much faster to compute for a piece."""
    if isinstance(value, tuple):
        return type(value), *map(_get_type_key, value)
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.num
    return float if type(value) is float else typeof(value)


def compile_entry_point[Result](
    function: Callable[..., Result],
    get_cache_key: Callable[[object], str | None],
    piece: object,
    *other_arguments: object,
) -> Callable[..., Result]:
    """Compile `function` once for each type of `piece`, with bounds checks if it has no cache key.

    Numba's own dispatch identifies a tuple's class by name, and would run a piece's old definition
    after its notebook cell was edited.
    """
    type_key = _get_type_key(piece)
    if type_key not in _piece_types:
        _piece_types[type_key] = typeof(piece)
    piece_type = _piece_types[type_key]
    if (function, piece_type) not in _entry_points:
        key = get_cache_key(piece)
        dispatcher = compile_function(function, key, boundscheck=key is None)
        entry = dispatcher.compile((piece_type, *map(typeof, other_arguments)))
        _entry_points[function, piece_type] = entry, dispatcher
    return _entry_points[function, piece_type][0]


@intrinsic
def _call_kernel(
    typing_context: object, kernel: types.Integer, memory: types.Array, action: types.Integer
) -> Lowering:
    def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: tuple) -> object:
        address, array, action = arguments
        convention = context.call_conv
        function_type = convention.get_function_type(KERNEL.return_type, KERNEL.args)
        function = builder.inttoptr(address, function_type.as_pointer())
        data = context.make_array(memory)(context, builder, array).data
        pointer = builder.bitcast(data, context.get_value_type(types.voidptr))
        status, result = convention.call_function(
            builder, function, KERNEL.return_type, KERNEL.args, [pointer, action]
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return KERNEL.return_type(types.int64, memory, types.int64), emit


def _run_actions(
    kernel: int, memory: np.ndarray, actions: np.ndarray, count: int, rewards: np.ndarray
) -> tuple[int, bool]:
    """Play the first `count` actions in place. Return the step count and the done flag."""
    for index in range(count):
        rewards[index], done = _call_kernel(kernel, memory, actions[index])
        if done:
            return index + 1, True
    return count, False


def _call_once(kernel: int, memory: np.ndarray, argument: int) -> tuple[float, bool]:
    return _call_kernel(kernel, memory, argument)


run_kernel = compile_and_inline(_run_actions, compute_fingerprint())
call_kernel = compile_and_inline(_call_once, compute_fingerprint())


def call_python(address: int, first: int, second: int, count: int) -> int:
    """Call the Python object at `address`. Its exceptions propagate through compiled code too."""
    return ctypes.cast(address, ctypes.py_object).value(int(first), int(second), int(count))


@intrinsic
def _call_with_gil(
    typing_context: object, address: object, first: object, second: object, count: object
) -> Lowering:
    def emit(context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: tuple) -> object:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        boxed = [python.long_from_longlong(number) for number in arguments[1:]]
        callee = builder.inttoptr(arguments[0], python.pyobj)
        result = python.call_function_objargs(callee, boxed)
        for number in boxed:
            python.decref(number)
        with builder.if_then(builder.icmp_unsigned("==", result, result.type(None)), likely=False):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)
        unboxed = python.long_as_longlong(result)
        python.decref(result)
        python.gil_release(gil)
        return unboxed

    return types.int64(*[types.int64] * 4), emit


overload(call_python, jit_options=OPTIONS, strict=False)(
    lambda address, first, second, count: (
        lambda address, first, second, count: _call_with_gil(address, first, second, count)
    )
)
