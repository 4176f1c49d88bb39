"""Runs a grid of episodes: plays those that the store lacks, and returns every score."""

import math
import time
from collections.abc import Iterable, Sized
from typing import TYPE_CHECKING, Any

from mctslab import checks
from mctslab.experiments.cell import DEFAULT_MAX_FRAMES, MAX_SEEDS, Cell, check_seeds
from mctslab.experiments.cluster import Cluster
from mctslab.experiments.cost import Cost, estimate_cost
from mctslab.experiments.formatting import format_count
from mctslab.experiments.plan import Job, Plan
from mctslab.experiments.tables import make_plan_table
from mctslab.experiments.workers import Failure
from mctslab.files import PathLike
from mctslab.log import logger
from mctslab.search import Agent

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

MAX_UNCONFIRMED_SECONDS = 24 * 3600


class NotConfirmed(RuntimeError):
    """A run that is estimated at over a day was not started, because it was not confirmed."""


class EpisodesFailed(RuntimeError):
    """Some episodes of a run failed. It is raised after the others are stored.

    Parameters
    ----------
    failures : dict
        For each failed episode's title, an object with its `cause` and the worker's `traceback`.
    scores : pandas.DataFrame
        The score table of the other episodes.
    """

    def __init__(self, failures: dict[str, Failure], scores: "pd.DataFrame") -> None:
        self.failures, self.scores = failures, scores
        title, first_failure = next(iter(failures.items()))
        super().__init__(
            f"{format_count(len(failures), 'episode')} failed, and the others are stored. "
            f"{title}: {first_failure.cause}"
        )
        if first_failure.traceback:
            self.add_note(f"On the worker:\n{first_failure.traceback}")


def run(
    games: object,
    planners: str | Agent | Iterable[str | Agent],
    episodes: int = 5,
    max_frames: int = DEFAULT_MAX_FRAMES,
    store: PathLike = "runs",
    *,
    seeds: Iterable[int] | None = None,
    vouch: str | None = None,
    client: "Client | Cluster | None" = None,
    scheduler: str | None = None,
    workers: int | None = None,
    time_limit: float | None = None,
    dry_run: bool = False,
    confirmed: bool = False,
    progress: bool = True,
) -> "pd.DataFrame":
    """Play each planner on each game in parallel, store the episodes, and return their scores.

    Only the episodes that `store` lacks are played, so repeating the call resumes a run.

    Parameters
    ----------
    games : str, Game or iterable of those
        One or more of anything that `make` accepts.
    planners : str, Agent or iterable of those
        One or more planners, or names such as "VTS".
    episodes : int, default 5
        Play the seeds 0 to `episodes` - 1 for each game and planner.
    max_frames : int, default 20,000
        The frame cap. An episode stops after the last complete step within it.
    store : str or path-like, default "runs"
        The directory of stored episodes.
    seeds : iterable of int, optional
        Distinct non-negative seeds to play, in place of `episodes`.
    vouch : str, optional
        A version of your code, such as "v1". Without it, episodes of a user-defined game or
        planner are played again in every run. Change it whenever the code or its inputs change.
    client : distributed.Client or Cluster, optional
        An existing cluster to run on. Give at most one of `client`, `scheduler` and `workers`.
    scheduler : str, optional
        The address of a Dask scheduler to run on, such as "tcp://host:8786".
    workers : int, optional
        The number of local worker processes. The default is one per core.
    time_limit : float, optional
        Stop after this many seconds, and keep a checkpoint of each episode in progress.
    dry_run : bool, default False
        Log the estimated cost of the missing episodes, and write nothing.
    confirmed : bool, default False
        Allow a run that is estimated at over a day.
    progress : bool, default True
        Log the estimated cost, and show a progress bar on stderr.

    Returns
    -------
    pandas.DataFrame
        One row per finished episode, ordered by game, planner and seed, with these columns:

        - game, planner: the labels, with a suffix of settings where two would be equal.
        - seed: the episode's seed.
        - score: the sum of its rewards.
        - ended: "game over" or "frame cap".
        - frames: the number of frames played.
        - lookahead_frames: the number of frames that its searches simulated.
        - seconds: its wall-clock duration.
        - settings: the key of its game, planner and frame cap.
        - One column for each setting that varies, such as simulations or game.frameskip.
        - cell: the index of its game and planner in the grid.

    Raises
    ------
    EpisodesFailed
        If any episode raised an error or kept crashing its worker. The others are stored first.
    NotConfirmed
        If the run is estimated at over a day, and is not `confirmed`.
    ValueError
        If a name is unknown, a number is out of range, or stored records conflict.
    TypeError
        If an argument has the wrong type, or a game or planner cannot be pickled.
    OSError
        If the store cannot be written, or the Dask scheduler is unreachable or has no workers.
    KeyboardInterrupt
        After Ctrl-C. Its message says what is stored, and how to resume.

    Examples
    --------
    >>> scores = ml.run("shooter", "Random", episodes=2, max_frames=50, workers=1, progress=False)
    >>> scores[["game", "planner", "seed", "frames"]]
          game planner  seed  frames
    0  shooter  Random     0      50
    1  shooter  Random     1      50
    """
    return run_cells(
        grid(games, planners, episodes, max_frames, seeds),
        store,
        vouch=vouch,
        client=client,
        scheduler=scheduler,
        workers=workers,
        time_limit=time_limit,
        dry_run=dry_run,
        confirmed=confirmed,
        progress=progress,
    )


def grid(
    games: object,
    planners: str | Agent | Iterable[str | Agent],
    episodes: int = 5,
    max_frames: int = DEFAULT_MAX_FRAMES,
    seeds: Iterable[int] | None = None,
) -> list[Cell]:
    """Return a cell for each combination of a game and a planner.

    Parameters
    ----------
    games : str, Game or iterable of those
        One or more of anything that `make` accepts.
    planners : str, Agent or iterable of those
        One or more planners, or names such as "VTS".
    episodes : int, default 5
        Each cell has the seeds 0 to `episodes` - 1.
    max_frames : int, default 20,000
        The frame cap of each episode.
    seeds : iterable of int, optional
        Distinct non-negative seeds, in place of `episodes`.

    Returns
    -------
    list of Cell
        The cells, ordered by game and then by planner.

    Raises
    ------
    ValueError
        If a name is unknown, a number is out of range, or an iterable is empty.
    TypeError
        If an argument has the wrong type.

    Examples
    --------
    >>> [cell.title for cell in ml.experiments.grid("shooter", ["CA8", "VTS"])]
    ['CA8 on shooter', 'VTS on shooter']
    """
    if seeds is None:
        seeds = range(checks.check_integer("episodes", episodes, 1, MAX_SEEDS))
    elif isinstance(seeds, Sized) and len(seeds) == 0:
        raise ValueError("seeds is empty: give at least one")
    seeds, planners, cells = check_seeds(seeds), convert_to_list("planners", planners), []
    for game in convert_to_list("games", games):
        for planner in planners:
            cells.append(Cell(game, planner, seeds, max_frames))
            game = cells[-1].game  # constructed only once
    return cells


def run_cells(
    cells: Iterable[Cell],
    store: PathLike = "runs",
    *,
    vouch: str | None = None,
    client: "Client | Cluster | None" = None,
    scheduler: str | None = None,
    workers: int | None = None,
    time_limit: float | None = None,
    dry_run: bool = False,
    confirmed: bool = False,
    progress: bool = True,
) -> "pd.DataFrame":
    """Run explicit cells as `run` does a grid. Each may have its own seeds and frame cap.

    Parameters
    ----------
    cells : iterable of Cell
        The cells to play, with at most 5,000,000 episodes in total.
    store : str or path-like, default "runs"
        The directory of stored episodes. Only those that it lacks are played.
    vouch : str, optional
        The version of your code, as in `run`, for each cell that has none.
    client : distributed.Client or Cluster, optional
        An existing cluster to run on. Give at most one of `client`, `scheduler` and `workers`.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    workers : int, optional
        The number of local worker processes. The default is one per core.
    time_limit : float, optional
        Stop after this many seconds. The next run resumes from the checkpoints.
    dry_run : bool, default False
        Log the estimated cost of the missing episodes, and write nothing.
    confirmed : bool, default False
        Allow a run that is estimated at over a day.
    progress : bool, default True
        Log the estimated cost, and show a progress bar on stderr.

    Returns
    -------
    pandas.DataFrame
        One row per finished episode, with the columns of `run`: game, planner, seed, score, ended,
        frames, lookahead_frames, seconds, settings, each setting that varies, and cell, which is
        an index into `cells`.

    Raises
    ------
    EpisodesFailed, NotConfirmed, ValueError, TypeError, OSError, KeyboardInterrupt
        As in `run`.
    """
    limit = math.inf if time_limit is None else checks.check_real("time_limit", time_limit, 0)
    deadline = time.monotonic() + limit
    for name, flag in {"dry_run": dry_run, "confirmed": confirmed, "progress": progress}.items():
        if flag not in (True, False):
            raise TypeError(f"{name} must be True or False, not {flag!r}")
    cluster = Cluster(client, scheduler, workers)
    plan = Plan(cells, store, vouch)
    if progress:
        _log_reuse(plan)
    try:
        if dry_run:
            logger.info(f"Dry run: {estimate_jobs(plan.jobs, cluster)}.")
            return make_plan_table(plan)
        for path in plan.contents.damaged:
            plan.store.quarantine_record(path)
        if plan.jobs and limit > 0:
            _run_jobs(plan, cluster, deadline, confirmed, progress)
    except KeyboardInterrupt as interrupt:
        # The original exception is raised, since Python and callers treat its exact type specially.
        interrupt.args = (message := _format_stop_message(plan, "Interrupted"),)
        vars(interrupt)["_render_traceback_"] = lambda: [message]  # IPython shows only this
        raise interrupt.with_traceback(None) from None
    except OSError as error:
        error.add_note(_format_stop_message(plan, "Stopped"))
        raise
    if plan.failures:
        raise EpisodesFailed(plan.failures, make_plan_table(plan))
    if not all(job.is_finished for job in plan.jobs):
        logger.warning(_format_stop_message(plan, "Stopped at the time limit"))
    return make_plan_table(plan)


def _format_stop_message(plan: Plan, cause: str) -> str:
    """Return what a stopped run lacks, what it has kept, and how to resume it."""
    unfinished_jobs = [job for job in plan.jobs if not job.is_finished]
    stored_episodes = {
        (entry.key, seed)
        for entry in plan.entries
        for seed in entry.cell.seeds
        if seed in entry.episodes and entry.cell.is_repeatable
    }
    checkpoint_count = sum(
        job.entry.cell.is_repeatable and isinstance(job.episode.memory, list)
        for job in unfinished_jobs
        if job.episode
    )
    return (
        f"{cause}, with {format_count(len(unfinished_jobs), 'episode')} missing. Kept "
        f"{format_count(len(stored_episodes), 'finished episode')} and "
        f"{format_count(checkpoint_count, 'checkpoint')} in {plan.store.directory}. "
        f"{plan.resume_hint or 'Run again to resume.'}"
    )


def _log_reuse(plan: Plan) -> None:
    """Log that stored episodes of user code are reused, since that code may have been edited."""
    entries = (entry for entry in plan.entries if entry.user_code)
    if reused := [episode for entry in entries for episode in entry.list_episodes()]:
        versions = ", ".join(sorted({repr(episode.settings["vouch"]) for episode in reused}))
        logger.info(
            f"Reusing {format_count(len(reused), 'stored episode')} under vouch={versions}. "
            "Change it if your code has changed."
        )


def estimate(
    cells: Iterable[Cell],
    store: PathLike = "runs",
    *,
    vouch: str | None = None,
    client: "Client | Cluster | None" = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Cost:
    """Estimate the cost of `run_cells` by timing searches on the workers. This writes nothing.

    Parameters
    ----------
    cells : iterable of Cell
        The cells to estimate.
    store : str or path-like, default "runs"
        The directory of stored episodes, which cost nothing.
    vouch : str, optional
        The version of your code, as in `run`, for each cell that has none.
    client : distributed.Client or Cluster, optional
        An existing cluster to run on. Give at most one of `client`, `scheduler` and `workers`.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    workers : int, optional
        The number of local worker processes. The default is one per core.

    Returns
    -------
    Cost
        The number of missing `episodes`, with their `core_seconds` and `wall_seconds`.

    Raises
    ------
    ValueError, TypeError, OSError
        As in `run`.
    """
    cluster = Cluster(client, scheduler, workers)
    return estimate_jobs(Plan(cells, store, vouch).jobs, cluster)


def estimate_jobs(jobs: list[Job], cluster: Cluster) -> Cost:
    if not jobs:
        return Cost()
    with cluster.connect(len(jobs)) as workers:
        return estimate_cost(jobs, workers)


def _run_jobs(
    plan: Plan, cluster: Cluster, deadline: float, confirmed: bool, is_verbose: bool
) -> None:
    # These import filelock and tqdm, which would slow down `import mctslab`.
    from mctslab.experiments.dispatch import Dispatcher
    from mctslab.experiments.progress import RunProgressBar

    plan.store.create_work_directory()
    for job in plan.jobs:
        _ = job.entry.payload  # raises serialization errors before a cluster starts
    with cluster.connect(len(plan.jobs)) as workers:
        cost = estimate_cost(plan.jobs, workers, deadline)
        if (seconds_to_deadline := deadline - time.monotonic()) <= 0:
            return
        if not confirmed and min(cost.wall_seconds, seconds_to_deadline) > MAX_UNCONFIRMED_SECONDS:
            raise NotConfirmed(
                f"{cost}. To start a run of over a day, pass confirmed=True (--yes on the "
                "command line) or a time limit"
            )
        if is_verbose:
            logger.info(f"{cost}. {plan.resume_hint or ''}".strip())
            if not all(job.entry.cell.is_repeatable for job in plan.jobs):
                logger.warning("Episodes with a wall-clock budget are returned, but not stored.")
        with RunProgressBar(cost, is_verbose) as bar:
            Dispatcher(plan, workers, bar, deadline).run_jobs()


def convert_to_list(name: str, value: object) -> list[Any]:
    """Return one or more games or planners as a non-empty list. A game may itself be a tuple."""
    if isinstance(value, str) or hasattr(value, "step") or not isinstance(value, Iterable):
        return [value]
    if not (items := list(value)):
        raise ValueError(f"{name} is empty: give at least one")
    return items
