"""The base class of games whose rules Numba compiles."""

import inspect
from typing import Any, ClassVar

import numpy as np

from mctslab import checks
from mctslab._jit import compilation
from mctslab._jit.kernels import get_kernel
from mctslab.games.native import NumpyState, from_memory, play_native, to_memory


class CompiledGame:
    """The base class of games that are compiled, so that the search loop makes no Python calls.

    A subclass defines `n_actions`, ``reset(seed)`` and the static method `advance`. A state is a
    NumPy array or record, always of the same dtype and shape.

    Attributes
    ----------
    n_actions : int
        The number of actions.
    state_dtype : numpy.dtype, optional
        If it is set, a state of another dtype raises a TypeError.

    Examples
    --------
    >>> import numpy as np
    >>> class Corridor(ml.CompiledGame):
    ...     n_actions = 2
    ...
    ...     def reset(self, seed):
    ...         return np.zeros(1, np.int64)
    ...
    ...     @staticmethod
    ...     def advance(state, action):
    ...         state[0] += 1 if action else -1
    ...         return 1.0 if state[0] == 20 else 0.0, state[0] == 20
    >>> Corridor().step(np.array([19]), 1)
    (array([20]), 1.0, True)
    """

    n_actions: int
    state_dtype: ClassVar[np.dtype | None] = None

    def reset(self, seed: int) -> Any:
        """Return the first state of the episode with this `seed`."""
        raise NotImplementedError("a CompiledGame needs a method reset(seed)")

    @staticmethod
    def advance(state: Any, action: int) -> tuple[float, bool]:
        """Play one step, updating `state` in place. Return the reward and the done flag."""
        raise NotImplementedError("a CompiledGame needs a static method advance(state, action)")

    def step(self, state: Any, action: int) -> tuple[Any, float, bool]:
        """Call `advance` on a copy of `state`. Return the copy, the reward and the done flag."""
        action = checks.check_integer("action", action, 0, self.n_actions - 1)
        if not compilation.is_enabled():
            state = state.copy()
            reward, done = self.advance(state, action)
            return state, float(reward), bool(done)
        kernel, _ = self.native(state)
        memory, (reward,), done = play_native(kernel, to_memory(state), [action])
        return from_memory(memory, state), reward, done

    def native(self, state: object) -> tuple[int, NumpyState]:
        """Return the address of the compiled `advance`, and the validated `state`."""
        if not isinstance(state, np.ndarray | np.void) or state.dtype.hasobject:
            raise TypeError(
                f"a CompiledGame's state must be a NumPy array or record of numbers, not {state!r}"
            )
        if inspect.ismethod(self.advance):
            raise TypeError("advance must be a @staticmethod: compiled code has no access to self")
        if self.state_dtype is not None and state.dtype != self.state_dtype:
            raise TypeError(f"{state!r} is not a state of {self!r}")
        return get_kernel(self.advance, state), state

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
