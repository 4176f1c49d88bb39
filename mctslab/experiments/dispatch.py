"""Plays a plan's missing episodes on workers in time slices, and stores a checkpoint after each.

Only the client accesses the store. A slice returns the partial episode, so a crash loses only the
running slices, and a worker whose client has died stops at the end of its slice.
"""

import contextlib
import functools
import sys
import time
from collections import deque

from filelock import BaseFileLock, FileLock, Timeout

from mctslab._jit import serialization
from mctslab.experiments.episode import Episode
from mctslab.experiments.plan import Job, Plan, warn_of_damage
from mctslab.experiments.playing import MismatchError, replay_episode
from mctslab.experiments.progress import RunProgressBar
from mctslab.experiments.records import DamagedRecordError
from mctslab.experiments.task_payload import TaskPayload
from mctslab.experiments.workers import Failure, Workers
from mctslab.log import logger

SLICE_SECONDS = 25.0
GRACE_PERIOD_SECONDS = 60.0  # after a time limit, for the decisions in progress
FIRST_SLICE_SECONDS = 3.0  # at the start of a run, to show a measured throughput early


class Dispatcher:
    """Schedules the jobs of one run. A job's lock excludes other runs until this process ends."""

    def __init__(self, plan: Plan, workers: Workers, bar: RunProgressBar, deadline: float) -> None:
        self._plan, self._workers, self._bar, self._deadline = plan, workers, bar, deadline
        self._queue, self._start_time = deque(plan.jobs), time.monotonic()
        self._locks: dict[Job, BaseFileLock] = {}
        self._log_once = functools.cache(lambda log, message: log(message))

    def run_jobs(self) -> None:
        """Return when each job has finished or failed, or the deadline has passed."""
        workers = self._workers
        try:
            self._submit_jobs()
            while workers.running or (self._queue and self._seconds_to_deadline > 0):
                for job, result in workers.poll_results():
                    self._handle_result(job, result)
                self._submit_jobs()
                self._bar.update(0)
                grace_period = GRACE_PERIOD_SECONDS if workers.thread_count else 0
                if self._seconds_to_deadline < -grace_period:
                    break
        finally:
            for lock in self._locks.values():
                lock.release()

    def _submit_jobs(self) -> None:
        """Fill the idle threads from the queue. A job that another run has locked stays first."""
        blocked_jobs = []
        while self._queue and self._workers.has_capacity and self._seconds_to_deadline > 0:
            job = self._queue.popleft()
            if job not in self._locks and not self._try_lock_job(job):
                blocked_jobs.append(job)
            elif job.is_finished:
                self._finish_job(job)
            else:
                arguments = job.seed, job.episode, self._get_slice_seconds()
                self._workers.submit(job, job.entry.payload.play_slice, *arguments)
        self._queue.extendleft(reversed(blocked_jobs))
        if blocked_jobs and not self._workers.running:
            message = f"\nWaiting for another run, which is playing {blocked_jobs[0].title}."
            self._log_once(logger.info, message)

    def _get_slice_seconds(self) -> float:
        elapsed = time.monotonic() - self._start_time
        return min(self._seconds_to_deadline, SLICE_SECONDS, max(FIRST_SLICE_SECONDS, elapsed))

    def _try_lock_job(self, job: Job) -> bool:
        """Lock `job` without blocking, and load any progress that another run has made on it."""
        store, key = self._plan.store, job.entry.key
        lock = FileLock(store.get_work_path(key, job.seed, ".lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self._locks[job] = lock
        store.read_new_episodes(self._plan.contents)
        try:
            episode = job.entry.episodes.get(job.seed) or store.read_checkpoint(key, job.seed)
        except DamagedRecordError as error:
            warn_of_damage(f"{error}. The episode restarts")
            episode = None
        self._update_job(job, episode)
        return True

    def _handle_result(self, job: Job, result: Episode | Failure) -> None:
        entry, is_remote = job.entry, not self._workers.is_local
        if isinstance(result, Episode) and result.ended and entry.user_code and is_remote:
            result = _verify_on_client(entry.payload, result)
        if isinstance(result, Failure):
            self._plan.failures[job.title] = result
            logger.error(f"\n{job.title} failed: {result.cause}")
            self._bar.remaining_seconds -= job.remaining_seconds
            self._locks.pop(job).release()
            return
        episode = entry.annotate_episode(result)
        if entry.cell.is_repeatable:
            self._plan.store.save(episode)
        if isinstance(episode.memory, bytes):
            self._log_once(
                logger.warning,
                f"\nThe memory of {episode.planner} is not JSON-serializable, or references one "
                "object twice, so it is not stored: unfinished episodes restart in the next run.",
            )
        frames = episode.lookahead_frames - (job.episode.lookahead_frames if job.episode else 0)
        self._bar.record_slice(self._update_job(job, episode), frames)
        if episode.ended:
            self._finish_job(job)
        else:
            self._queue.appendleft(job)

    def _update_job(self, job: Job, episode: Episode | None) -> float:
        """Set the latest `episode` of `job`, and return the decrease in its remaining seconds."""
        previous_seconds, job.episode = job.remaining_seconds, episode
        if episode and episode.ended:
            job.entry.episodes[job.seed] = episode
        self._bar.remaining_seconds -= (decrease := previous_seconds - job.remaining_seconds)
        return decrease

    def _finish_job(self, job: Job) -> None:
        self._locks.pop(job).release()
        # The next holder of the lock, on this file or a new one, finds the finished record.
        for suffix in ".json", ".lock":
            with contextlib.suppress(OSError):
                self._plan.store.get_work_path(job.entry.key, job.seed, suffix).unlink()
        self._bar.update()

    @property
    def _seconds_to_deadline(self) -> float:
        return self._deadline - time.monotonic()


def _verify_on_client(payload: TaskPayload, episode: Episode) -> Episode | Failure:
    """Replay `episode` here, since a remote worker has its own files and environment variables."""
    loaded_modules = set(sys.modules)
    cause = "The game must find the same files, variables and packages on the client and the worker"
    try:
        with contextlib.suppress(OSError):  # a file that only the workers have
            replay_episode(payload.deserialize()[0], episode, cause)
    except MismatchError as error:
        return Failure(str(error))
    finally:
        serialization.unload_local_modules(keep=loaded_modules)
    return episode
