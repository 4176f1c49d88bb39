"""Compiles a game's rules into a kernel, which calls.py calls by its address."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

from mctslab._jit import compilation, user_code
from mctslab._jit.calls import KERNEL
from mctslab.provenance import is_built_in

type Advance = Callable[..., tuple[float, bool]]


def get_kernel(advance: Advance, state: np.ndarray | np.void) -> int:
    """Return the address of `advance`, compiled for the dtype and shape of `state`."""
    if not is_built_in(advance):
        advance = user_code.get_current_dispatcher(advance)
    return _compile_kernel(advance, state.dtype, state.shape)[0]


@functools.cache
def _compile_kernel(
    advance: Advance, dtype: np.dtype, shape: tuple[int, ...]
) -> tuple[int, Dispatcher]:
    """Return the kernel's address, and the dispatcher that keeps it alive."""
    is_cacheable = is_built_in(advance)
    rules = compilation.jitable(advance) if is_cacheable else advance

    def step_array(memory: int, action: int) -> tuple[float, bool]:
        return rules(numba.carray(memory, shape, dtype), action)

    def step_record(memory: int, action: int) -> tuple[float, bool]:
        return rules(numba.carray(memory, 1, dtype)[0], action)

    kernel = step_array if shape else step_record
    # Cached machine code is linked by name, so two games must not share one.
    kernel.__qualname__ = f"{advance.__module__}.{advance.__qualname__}.kernel"
    key = None
    if is_cacheable:
        sources = sorted(Path(inspect.getfile(advance)).parent.glob("*.py"))
        key = compilation.compute_fingerprint(*sources, kernel.__qualname__, repr(dtype))
    dispatcher = compilation.compile_function(
        kernel, key, _nrt=True
    )  # carray needs Numba's runtime
    with compilation.shorten_errors(advance.__qualname__, "It must return (reward, done)"):
        return compilation.get_address(dispatcher, KERNEL), dispatcher
