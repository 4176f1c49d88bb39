"""The workers of a Dask cluster."""

import contextlib
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import CancelledError, Future
from typing import Any

from distributed import Client, KilledWorker, get_worker
from distributed.comm import get_address_host_port

from mctslab.experiments.formatting import format_duration
from mctslab.experiments.workers import POLL_SECONDS, WORKER_DIED, Workers
from mctslab.log import logger

WORKER_TIMEOUT_SECONDS = 15 * 60  # with no worker, as when a batch system has ended every job


class DaskWorkers(Workers):
    """Runs tasks through a client, or a scheduler's address. Workers may join and leave."""

    is_local = False

    def __init__(self, client: Client | str) -> None:
        super().__init__(thread_count=1)
        self._owns_client = isinstance(client, str)
        self._client = _connect_client(client) if isinstance(client, str) else client
        self._executor = self._client.get_executor(pure=False)
        self._last_tags: dict[str, Hashable] = {}  # by worker address
        self._heartbeat_time = time.monotonic()

    def __enter__(self) -> Workers:
        self._update_thread_count()
        return super().__enter__()

    def _start_task(self, tag: Hashable, task: Callable[[], object]) -> Future[Any]:
        addresses = [address for address, last_tag in self._last_tags.items() if last_tag == tag]
        preference = {"workers": addresses, "allow_other_workers": True} if addresses else {}
        with self._translate_errors():
            return self._executor.submit(_run_with_address, task, **preference)

    def _get_result(self, future: Future[Any], tag: Hashable) -> object:
        try:
            with self._translate_errors():
                address, result = future.result()
        except KilledWorker:
            return WORKER_DIED
        self._last_tags[address] = tag
        return result

    def poll_results(self) -> Iterator[tuple[Any, Any]]:
        yield from super().poll_results()
        if time.monotonic() - self._heartbeat_time > POLL_SECONDS:
            self._update_thread_count()

    def close(self) -> None:
        if self.running and self._client.status == "running":
            self._executor.shutdown(wait=False)
        if self._owns_client:
            self._client.close()

    def _update_thread_count(self) -> None:
        with self._translate_errors():
            had_workers = self.thread_count > 0
            self.thread_count = sum(self._client.nthreads().values())
        if self.thread_count or had_workers:
            self._heartbeat_time = time.monotonic()
        timeout = format_duration(WORKER_TIMEOUT_SECONDS)
        if had_workers and not self.thread_count:
            logger.warning(f"\nThere is no worker. Waiting {timeout} for one to join.")
        if time.monotonic() - self._heartbeat_time > WORKER_TIMEOUT_SECONDS:
            raise TimeoutError(
                f"the Dask scheduler has had no worker for {timeout}. Start some, and run again"
            )

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert each of Dask's errors for a lost scheduler to a ConnectionError."""
        disconnected = ConnectionError("the Dask scheduler is unreachable, or its client is closed")
        if self._client.status != "running":
            raise disconnected
        try:
            yield
        except (OSError, CancelledError) as error:
            raise disconnected from error


def _run_with_address(task: Callable[[], object]) -> tuple[str, object]:
    return get_worker().address, task()


def _connect_client(address: str) -> Client:
    try:
        get_address_host_port(address)  # a client would hang on a malformed address
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler at {address}: {error}") from None
