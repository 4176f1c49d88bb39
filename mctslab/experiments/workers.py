"""Runs functions on workers. An error in a task is returned as a `Failure`."""

import abc
import functools
import math
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent import futures
from dataclasses import dataclass
from typing import Any

POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Failure:
    """Why a task has no result: a one-line `cause`, and the worker's traceback if there is one."""

    cause: str
    traceback: str = ""


WORKER_DIED = Failure("its worker died on every attempt: it crashed or ran out of memory")


class Workers(abc.ABC):
    """Local processes or a Dask cluster. `running` maps each pending future to the caller's tag.

    Consecutive tasks with one tag go to one worker, which may have cached their state.
    """

    is_local: bool  # whether they inherit this process's files and environment variables

    def __init__(self, thread_count: int) -> None:
        self.running: dict[futures.Future[Any], Any] = {}
        self.thread_count, self._is_interrupted = thread_count, False

    @abc.abstractmethod
    def _start_task(self, tag: Hashable, task: Callable[[], object]) -> futures.Future[Any]:
        """Start `task`. If its worker dies, it is retried a limited number of times."""

    @abc.abstractmethod
    def close(self) -> None:
        """Cancel the running tasks, and release the processes or the connection."""

    def _get_result(self, future: futures.Future[Any], tag: Hashable) -> object:
        return future.result()

    def __enter__(self) -> Workers:
        self._previous_hook, sys.unraisablehook = sys.unraisablehook, self._catch_interrupt
        return self

    def _catch_interrupt(self, unraisable: sys.UnraisableHookArgs) -> None:
        """Record an interrupt in a finaliser, such as a Dask future's. Python would ignore it."""
        if unraisable.exc_type is KeyboardInterrupt:
            self._is_interrupted = True
        else:
            self._previous_hook(unraisable)

    def __exit__(self, *_: object) -> None:
        sys.unraisablehook = self._previous_hook

    @property
    def has_capacity(self) -> bool:
        """Whether a thread is idle. Submitting one task per thread preserves the caller's order."""
        return len(self.running) < max(1, self.thread_count)

    def submit(self, tag: Hashable, function: Callable[..., object], *arguments: object) -> None:
        """Start a task while `has_capacity`. No running task may have the same `tag`."""
        # A partial is opaque to Dask, which would traverse the arguments for subtasks.
        task = functools.partial(_run_task, function, *arguments)
        self.running[self._start_task(tag, task)] = tag

    def poll_results(self) -> Iterator[tuple[Any, Any]]:
        """Wait up to POLL_SECONDS, and yield each finished task's tag and result or `Failure`."""
        if self._is_interrupted:
            raise KeyboardInterrupt
        if not self.running:
            time.sleep(POLL_SECONDS)
        for future in futures.wait(self.running, POLL_SECONDS, futures.FIRST_COMPLETED).done:
            tag = self.running.pop(future)
            yield tag, self._get_result(future, tag)

    def map_unordered[Tag: Hashable, Result](
        self,
        function: Callable[..., Result],
        tasks: Iterable[tuple[Tag, tuple[object, ...]]],
        deadline: float = math.inf,
    ) -> Iterator[tuple[Tag, Result | Failure]]:
        """Yield each task's tag and result, in order of completion, until `deadline`."""
        queue = deque(tasks)
        while (queue or self.running) and time.monotonic() < deadline:
            while queue and self.has_capacity:
                tag, arguments = queue.popleft()
                self.submit(tag, function, *arguments)
            yield from self.poll_results()


def _run_task(function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:  # as text: a user's exception may not pickle
        return Failure(f"{type(error).__name__}: {error}", traceback.format_exc())
