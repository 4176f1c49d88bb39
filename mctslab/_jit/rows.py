"""Plays a batch of action sequences, one for each compiled state, on all CPU cores."""

import functools
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mctslab._jit.atomics import fetch_and_increment
from mctslab._jit.calls import run_kernel
from mctslab._jit.compilation import compile_function, compute_fingerprint

STEPS_PER_CHUNK = 10_000  # per thread. About 0.1 s on Atari, which bounds the latency of Ctrl-C
MIN_PARALLEL_SECONDS = 0.0003  # a shorter batch takes less time than waking a thread

_seconds_per_step: dict[int, float] = {}  # by kernel: its last time for an element of `actions`


def _play_rows(
    kernel: int,
    next_row: np.ndarray,
    memories: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    step_counts: np.ndarray,
    done: np.ndarray,
) -> None:
    """Claim rows from the shared counter `next_row`, since rows differ in duration."""
    row = fetch_and_increment(next_row)
    while row < len(actions):
        step_counts[row], done[row] = run_kernel(
            kernel, memories[row], actions[row], step_counts[row], rewards[row]
        )
        row = fetch_and_increment(next_row)


_compiled_play_rows = compile_function(_play_rows, compute_fingerprint(Path(__file__)))


@functools.cache
def _get_thread_pool(process_id: int, thread_count: int) -> ThreadPoolExecutor:
    """Return one pool for each `process_id`, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count)


def play_rows(
    kernel: int, memories: np.ndarray, actions: np.ndarray, counts: int | np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Play the first `counts` actions of each row, and update `memories` in place.

    Return the rewards, and each row's step count and done flag.
    """
    start_time, thread_count = time.perf_counter(), os.process_cpu_count() or 1
    row_count, row_length = actions.shape
    step_counts = np.full(row_count, counts, np.int64)
    results = np.zeros(actions.shape), step_counts, np.zeros(row_count, np.bool_)
    if actions.size * _seconds_per_step.get(kernel, 1.0) < MIN_PARALLEL_SECONDS:
        thread_count = 1
    pool = _get_thread_pool(os.getpid(), thread_count)
    chunk_size = thread_count * max(STEPS_PER_CHUNK // row_length, 1)
    for start in range(0, row_count, chunk_size):
        chunk = [array[start : start + chunk_size] for array in (memories, actions, *results)]
        play = functools.partial(_compiled_play_rows, kernel, np.zeros(1, np.int64), *chunk)
        futures = [pool.submit(play) for _ in range(min(thread_count, row_count - start) - 1)]
        play()
        for future in futures:
            future.result()
    _seconds_per_step[kernel] = (time.perf_counter() - start_time) / actions.size
    return results
