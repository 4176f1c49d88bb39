"""The timers of the benchmarks, and the type of their results."""

import time
from collections.abc import Callable, Iterable, Iterator

type Rows = Iterator[dict[str, object]]  # of a table, by column name


def time_functions(
    *functions: Callable[[], object], rounds: int = 5, clock: Callable[[], float] = time.thread_time
) -> list[float]:
    """Return each function's minimum time. Interleaving exposes all to the same noise."""
    best_seconds = [float("inf")] * len(functions)
    for _ in range(rounds):
        for index, function in enumerate(functions):
            start_time = clock()
            function()  # unlike in time_call, freeing the result is timed too
            best_seconds[index] = min(best_seconds[index], clock() - start_time)
    return best_seconds


def time_call[Result](
    function: Callable[[], Result], clock: Callable[[], float] = time.perf_counter
) -> tuple[Result, float]:
    """Return the result of `function` and its duration, by default in wall-clock seconds."""
    start_time = clock()
    return function(), clock() - start_time


def call_on_each[Item](function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Discard each result at once, so that the next call can reuse its memory."""
    for item in items:
        function(item)
