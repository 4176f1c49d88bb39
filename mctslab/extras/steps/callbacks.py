"""Lets the compiled loop call a Python function of a state."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mctslab._jit.calls import call_python
from mctslab._jit.compilation import piece
from mctslab.search.driver import Search


@piece
class Callback(NamedTuple):
    address: int  # of the Python function, or 0 if there is none
    result: np.ndarray

    def call(self, state_index: int) -> None:
        """Fill `result` for the state at `state_index`."""
        call_python(self.address, state_index, 0, 0)

    def evaluate(self, state_index: int) -> float:
        """Return the function's one number for that state, or 0 if there is no function."""
        if self.address:
            self.call(state_index)
        return self.result[0]


NO_CALLBACK = Callback(0, np.zeros(1))


def create_callback(
    search: Search, function: Callable[[object], ArrayLike], size: int = 1
) -> Callback:
    """Wrap `function`, which maps a state of the search's game to `size` numbers."""
    store, result = search.state_store, np.zeros(size)

    def fill_result(state_index: int, *_: int) -> int:
        result[:] = function(store.get_state(state_index))
        return 0

    return Callback(search.register_callback(fill_result), result)
