"""Estimates the cost of a run by timing searches on its workers."""

import copy
import math
import timeit
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from mctslab.experiments.formatting import format_count, format_duration
from mctslab.experiments.plan import Job, PlanEntry
from mctslab.experiments.playing import make_decision
from mctslab.experiments.schema import hash_json
from mctslab.experiments.task_payload import TaskPayload
from mctslab.experiments.workers import Failure, Workers
from mctslab.games.checked_game import checked
from mctslab.log import logger

MIN_TIMING_SECONDS = 0.02  # a search must take this long to be extrapolated

_BUDGET_SETTINGS = "simulations", "frame_budget", "horizon"


@dataclass(frozen=True)
class Cost:
    """The estimated cost of a run's missing episodes. Adding two gives that of consecutive runs.

    Parameters
    ----------
    episodes : int, default 0
        The number of missing episodes.
    core_seconds : float, default 0
        Their expected duration on one core.
    max_core_seconds : float, default 0
        Their duration on one core if each reaches its frame cap.
    wall_seconds : float, default 0
        Their expected duration on `workers`.
    workers : int, default 0
        The number of workers.
    """

    episodes: int = 0
    core_seconds: float = 0.0
    max_core_seconds: float = 0.0
    wall_seconds: float = 0.0
    workers: int = 0

    def __add__(self, other: Cost) -> Cost:
        return Cost(
            self.episodes + other.episodes,
            self.core_seconds + other.core_seconds,
            self.max_core_seconds + other.max_core_seconds,
            self.wall_seconds + other.wall_seconds,
            max(self.workers, other.workers),
        )

    def __str__(self) -> str:
        if not self.episodes:
            return "nothing to play"
        bound = " if all reach the frame cap"
        if self.max_core_seconds > 1.1 * self.core_seconds:
            bound = f", or {format_duration(self.max_core_seconds)}{bound}"
        return (
            f"{format_count(self.episodes, 'episode')} to play: "
            f"about {format_duration(self.wall_seconds)} on {format_count(self.workers, 'worker')} "
            f"({format_duration(self.core_seconds)} of one core{bound})"
        )


def estimate_cost(jobs: list[Job], workers: Workers, deadline: float = math.inf) -> Cost:
    """Set the `seconds_per_frame` of each job's entry, and return the cost of the jobs."""
    groups = defaultdict(list)  # cells that differ only in, say, the discount are timed once
    entries = dict.fromkeys(job.entry for job in jobs)
    # Sorted by planner, so that each worker compiles a different game and finds the rest cached.
    for entry in sorted(entries, key=lambda entry: entry.cell.title):
        groups[_get_timing_key(entry)].append(entry)
    tasks = [(key, (group[0].payload,)) for key, group in groups.items()]
    for key, result in workers.map_unordered(measure_seconds_per_frame, tasks, deadline):
        if isinstance(result, Failure):
            title = groups[key][0].cell.title
            logger.warning(f"The cost estimate omits {title}, which failed: {result.cause}")
        else:
            for entry in groups[key]:
                entry.seconds_per_frame = result
    seconds, worker_count = [job.remaining_seconds for job in jobs], max(1, workers.thread_count)
    max_seconds = sum(
        job.entry.seconds_per_frame * (job.entry.cell.max_frames - job.frames_played)
        for job in jobs
    )
    # An episode runs on one worker at a time, so the longest is a lower bound.
    wall_seconds = max(sum(seconds) / worker_count, max(seconds))
    return Cost(len(jobs), sum(seconds), max_seconds, wall_seconds, worker_count)


def measure_seconds_per_frame(payload: TaskPayload) -> float:
    """Time the first decision on a worker, or extrapolate from a smaller budget if it is slow."""
    planner: Any  # a dataclass if it has a budget
    game, planner = payload.deserialize()
    parameters = payload.settings["planner"].get("parameters", {})
    if "frame_budget" in parameters:
        budget_name, units_per_simulation = "frame_budget", parameters["horizon"]
    else:
        budget_name, units_per_simulation = "simulations", 1
    budget_limit = parameters.get(budget_name, 1) // units_per_simulation
    state, checked_game = game.reset(0), checked(game)

    def time_step(simulations: int) -> float:
        budget = {budget_name: simulations * units_per_simulation}
        scaled_planner = copy.replace(planner, **budget) if budget_limit > 1 else planner

        def play_step() -> None:
            decision = make_decision(scaled_planner, checked_game, state, 0, None, step=1)
            checked_game.step(state, decision.action)

        # The minimum of three, since the first may compile and any may be preempted.
        return min(timeit.repeat(play_step, number=1, repeat=3))

    simulations = 1
    while (seconds := time_step(simulations)) < MIN_TIMING_SECONDS and simulations < budget_limit:
        simulations = min(budget_limit, 4 * simulations)
    return seconds * budget_limit / simulations / checked_game.frames_per_step


def _get_timing_key(entry: PlanEntry) -> str:
    parameters = entry.settings["planner"].get("parameters", {})
    budget = [parameters.get(name) for name in _BUDGET_SETTINGS]
    return hash_json([entry.settings["game"], entry.cell.title, budget])
