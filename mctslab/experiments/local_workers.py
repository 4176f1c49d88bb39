"""Worker processes on this machine. They open no port, and leave the caller's process unchanged."""

import multiprocessing
import multiprocessing.reduction
import multiprocessing.resource_tracker
import os
import signal
import threading
import time
import types
from collections.abc import Callable, Hashable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor

import cloudpickle
import loky
import loky.backend.resource_tracker
import psutil

from mctslab.experiments.workers import WORKER_DIED, Workers

MAX_ATTEMPTS = 4  # of a task whose worker dies, as in Dask
PARENT_POLL_SECONDS = 0.5

# For the workers, unless the caller has set them. The episodes already use every core, and all
# slices of an episode must iterate over a set of strings in one order.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "6640",
}


class LocalWorkers(Workers):
    """Runs tasks on up to `worker_count` processes, which start when they are first needed.

    Each process has its own executor, so a crash affects only one task.
    """

    is_local = True

    def __init__(self, worker_count: int | None, task_count: int) -> None:
        core_count = loky.cpu_count()  # unlike os.process_cpu_count, it respects cgroup quotas
        super().__init__(min(worker_count or core_count, task_count))
        self._environment = {name: os.getenv(name, value) for name, value in _ENVIRONMENT.items()}
        # os.process_cpu_count returns this, so an agent's threads use its worker's share.
        self._environment["PYTHON_CPU_COUNT"] = str(max(1, core_count // self.thread_count))
        self._threads = ThreadPoolExecutor(self.thread_count, initializer=_block_sigint)
        self._last_tags: list[Hashable] = [None] * self.thread_count  # by process index
        self._executors: dict[int, loky.ProcessPoolExecutor] = {}  # likewise
        self._lock, self._is_closed = threading.Lock(), False

    def _start_task(self, tag: Hashable, task: Callable[[], object]) -> Future[object]:
        tags, running_tags = self._last_tags, set(self.running.values())
        if tag not in tags:
            tags[[last_tag in running_tags for last_tag in tags].index(False)] = tag
        return self._threads.submit(self._run_with_retries, tags.index(tag), task)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for executor in self._executors.values():
                executor.shutdown(kill_workers=True)
        self._threads.shutdown(cancel_futures=True)

    def _run_with_retries(self, index: int, task: Callable[[], object]) -> object:
        for _ in range(MAX_ATTEMPTS):
            try:
                with self._lock:
                    if self._is_closed:
                        return None
                    if index not in self._executors:
                        self._executors[index] = _create_executor(self._environment)
                    future = self._executors[index].submit(task)
                return future.result()
            except BrokenExecutor, BrokenPipeError:
                with self._lock:
                    self._executors.pop(index, None)
        return WORKER_DIED


def _create_executor(environment: dict[str, str]) -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(
        1, initializer=_initialise_worker, initargs=(os.getpid(),), env=environment
    )


def _block_sigint() -> None:
    """Block SIGINT, which a terminal also sends to the workers. Only the client should handle it.

    A process inherits the signal mask of the thread that starts it, before Python even loads.
    """
    if os.name == "posix":
        for module in multiprocessing.resource_tracker, loky.backend.resource_tracker:
            module.ensure_running()  # starting it later would unblock the signal
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _initialise_worker(client_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no signal mask
    threading.Thread(target=_exit_with_client, args=(client_pid,), daemon=True).start()
    # loky would replace a worker that has grown by 300 MB, as one does with a large search.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")
    # For an agent that starts processes. Those do not use loky, and cannot import the
    # user's functions and classes, which were pickled by value.
    multiprocessing.set_start_method("spawn", force=True)
    multiprocessing.reduction.ForkingPickler.reducer_override = _reduce_by_value  # type: ignore[assignment]


def _reduce_by_value(_: object, value: object) -> object:
    if isinstance(value, type | types.FunctionType) and value is not cloudpickle.loads:
        return cloudpickle.loads, (cloudpickle.dumps(value),)
    return NotImplemented


def _exit_with_client(client_pid: int) -> None:
    try:
        client = psutil.Process(client_pid)
        while client.is_running() and client.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_POLL_SECONDS)
    finally:
        os._exit(1)
