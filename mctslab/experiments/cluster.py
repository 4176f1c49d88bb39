"""Selects the workers: a Dask client, a Dask scheduler, or processes on this machine."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from mctslab import checks
from mctslab.experiments.workers import Workers

if TYPE_CHECKING:
    from distributed import Client

MAX_WORKERS = 1024


class Cluster:
    """The workers of one or more runs. They start only when there is work.

    Inside ``with Cluster() as cluster``, runs with ``client=cluster`` reuse the same workers.

    Parameters
    ----------
    client : distributed.Client or Cluster, optional
        An existing cluster to run on.
    scheduler : str, optional
        The address of a Dask scheduler, such as "tcp://host:8786".
    workers : int, optional
        The number of local worker processes, at most 1,024. The default is one per core.

    Raises
    ------
    ValueError
        If more than one argument is given, or `workers` is out of range.
    TypeError
        If an argument has the wrong type.
    """

    def __init__(
        self,
        client: "Client | Cluster | None" = None,
        scheduler: str | None = None,
        workers: int | None = None,
    ) -> None:
        arguments = {"client": client, "scheduler": scheduler, "workers": workers}
        given = [f"{name}={value!r}" for name, value in arguments.items() if value is not None]
        if len(given) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both: each selects the workers")
        if workers is not None:
            checks.check_integer("workers", workers, 1, MAX_WORKERS)
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler):
            raise TypeError(f"scheduler must be like 'tcp://host:8786', not {scheduler!r}")
        if not (client is None or isinstance(client, Cluster) or hasattr(client, "submit")):
            raise TypeError(f"client must be a distributed.Client, not {client!r}")
        self._target, self._worker_count = scheduler or client, workers
        self._is_shared = False  # whether the workers outlive a run
        self._idle_workers: Workers | None = None
        self._process_context: object = None  # the state that a local worker inherits at startup

    def __enter__(self) -> Cluster:
        self._is_shared = True
        return self

    def __exit__(self, *_: object) -> None:
        self._is_shared = False
        self._close_idle_workers()

    def _close_idle_workers(self) -> None:
        workers, self._idle_workers = self._idle_workers, None
        if workers:
            workers.close()

    @contextlib.contextmanager
    def connect(self, task_count: int) -> Iterator[Workers]:
        """Yield the workers. Outside a `with` block, a local pool has at most `task_count`."""
        if isinstance(self._target, Cluster):
            with self._target.connect(task_count) as workers:
                yield workers
            return
        if (context := (dict(os.environ), os.getcwd(), list(sys.path))) != self._process_context:
            self._process_context = context
            self._close_idle_workers()
        workers, self._idle_workers = self._idle_workers or self._start_workers(task_count), None
        try:
            with workers:
                yield workers
            if self._is_shared and not workers.running:
                self._idle_workers = workers
        finally:
            if workers is not self._idle_workers:
                workers.close()

    def _start_workers(self, task_count: int) -> Workers:
        # Both libraries are slow to import, and a run with nothing to play needs neither.
        if self._target is None:
            from mctslab.experiments.local_workers import LocalWorkers

            return LocalWorkers(self._worker_count, MAX_WORKERS if self._is_shared else task_count)
        from mctslab.experiments.dask_workers import DaskWorkers

        return DaskWorkers(cast("Client | str", self._target))  # `connect` has unwrapped a Cluster
