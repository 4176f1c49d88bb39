"""A compiled game's states as flat memory, which its kernel updates in place."""

from collections.abc import Sequence

import numpy as np

from mctslab._jit.calls import run_kernel

type NumpyState = np.ndarray | np.void


class NativeFallbackError(ValueError):
    """A search cannot continue in flat memory. It is restarted on the game's own states."""


def to_memory(state: NumpyState) -> np.ndarray:
    """Return a copy of the bytes of `state`, padded to a multiple of 16 to keep rows aligned."""
    content = state.tobytes()
    return np.frombuffer(bytearray(content + bytes(-len(content) % 16)), np.uint64)


def from_memory(memory: np.ndarray, like: NumpyState) -> NumpyState:
    """Return a view of `memory` as an array or record with the dtype and shape of `like`."""
    return np.ndarray(like.shape, like.dtype, memory)[()]


def play_native(
    kernel: int, memory: np.ndarray, actions: Sequence[int]
) -> tuple[np.ndarray, list[float], bool]:
    """Play `actions` on a copy of `memory`. Return the copy, the rewards and the done flag."""
    memory, rewards = memory.copy(), np.empty(len(actions))
    count, done = run_kernel(kernel, memory, np.array(actions, np.int32), len(actions), rewards)
    return memory, rewards[:count].tolist(), done
