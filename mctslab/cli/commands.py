"""The handler of each command. It takes the parsed options, and returns the exit status."""

import math
import time
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mctslab import checks, registry, replication
from mctslab.cli.stages import select_stages
from mctslab.experiments import audit, running
from mctslab.experiments.cluster import Cluster
from mctslab.experiments.cost import Cost
from mctslab.experiments.plan import Plan
from mctslab.experiments.store import find_stores
from mctslab.experiments.workers import Failure
from mctslab.log import escape_control_characters, logger
from mctslab.planners import CA
from mctslab.replication.profiles import get_profile

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_COMPARED_FRAMES = 60_000

_GRID_OPTIONS = "episodes", "max_frames", "simulations", "horizon", "set", "game_set", "store"


def reproduce_profile(options: Namespace) -> int:
    replication.reproduce(
        _get_profile_name(options),
        options.folder,
        options.scheduler,
        options.yes,
        **_get_given_options(options, "notebooks"),
    )
    return 0


def run_episodes(options: Namespace) -> int:
    if options.games and options.planners and options.profile is None:
        return _run_grid(options)
    for name in _GRID_OPTIONS:
        if getattr(options, name) is not None:
            raise ValueError(
                f"--{name.replace('_', '-')} applies only to a custom grid: "
                "give --games and --planners, and no --profile"
            )
    return _run_profile(options)


def _run_grid(options: Namespace) -> int:
    if options.stages:
        raise ValueError("--stages filters a profile: give --profile")
    if options.seeds and options.episodes is not None:
        raise ValueError("give --episodes or --seeds, not both")
    settings = _get_given_options(options, "simulations", "horizon") | dict(options.set or ())
    planners = [registry.planner(name, **settings) for name in options.planners]
    scores = running.run(
        [registry.make(name, **dict(options.game_set or ())) for name in options.games],
        planners,
        **_get_given_options(options, "episodes", "max_frames", "seeds", "time_limit"),
        client=_create_cluster(options),
        store=options.store or options.folder / "runs",
        dry_run=options.dry_run,
        confirmed=options.yes,
    )
    if not options.dry_run:
        _print_scores(scores)
    return 0


def _run_profile(options: Namespace) -> int:
    profile = _get_profile_name(options)
    if options.dry_run:
        _print_cost(profile, options)
        return 0
    if get_profile(profile).requires_confirmation and not options.yes:
        logger.warning(f"The {profile} profile needs --yes. Timing searches to estimate its cost.")
        _print_cost(profile, options)
        raise running.NotConfirmed(f"nothing was played: add --yes to start the {profile} profile")
    store, limit = replication.get_store_path(profile, options.folder), options.time_limit
    deadline = time.monotonic() + (math.inf if limit is None else limit)
    with _create_cluster(options) as cluster:
        for stage, cells in select_stages(profile, options, estimate=False):
            logger.info(f"{profile}: {stage}")
            seconds = None if limit is None else max(0.0, deadline - time.monotonic())
            running.run_cells(
                cells, store, client=cluster, time_limit=seconds, confirmed=options.yes
            )
            if time.monotonic() >= deadline:  # the next stage may depend on the missing episodes
                logger.warning("The time limit is reached, so no later stage is started.")
                break
    return 0


def _get_profile_name(options: Namespace) -> str:
    profile = replication.DEFAULT_PROFILE if options.profile is None else options.profile
    return get_profile(profile).name


def _print_cost(profile: str, options: Namespace) -> None:
    """Print each stage's cost, and their total. An episode counts in its first stage."""
    store, total = replication.get_store_path(profile, options.folder), Cost()
    counted: set[tuple[str, int]] = set()
    with _create_cluster(options) as cluster:
        for stage, cells in select_stages(profile, options, estimate=True):
            plan = Plan(cells, store)
            jobs = [job for job in plan.jobs if (job.entry.key, job.seed) not in counted]
            counted |= {(job.entry.key, job.seed) for job in jobs}
            total += (cost := running.estimate_jobs(jobs, cluster))
            print(f"{stage}: {cost}", flush=True)
    print(f"{profile} in total: {total}", flush=True)


def _print_scores(scores: "pd.DataFrame") -> None:
    if not scores.empty:
        labels = [scores[name].map(escape_control_characters) for name in ("game", "planner")]
        table = scores.groupby(labels, sort=False)["score"].agg(["count", "mean", "min", "max"])
        print(table.rename(columns={"count": "episodes"}).reset_index().to_string(index=False))


def verify_stores(options: Namespace) -> int:
    if options.console:
        return _verify_emulator(options)
    if options.games or options.frames is not None:
        raise ValueError("--games and --frames require --console")
    stores: list[Path] = []
    for directory in options.stores or [Path("data")]:
        if not (found_stores := find_stores(directory)):
            raise FileNotFoundError(f"there is no store of episodes in {directory}")
        stores += found_stores
    status, settings = 0, _get_given_options(options, "decisions", "sample", "model")
    with _create_cluster(options) as cluster:
        for store in dict.fromkeys(stores):
            report = audit.verify(store, **settings, client=cluster)
            print(f"{escape_control_characters(str(store))}:\n{report}", flush=True)
            status |= not report.ok
    return status


def _verify_emulator(options: Namespace) -> int:
    import pandas as pd

    from mctslab.games import atari
    from mctslab.games.atari.verify import verify_games as compare_with_ale

    if options.stores or _get_given_options(options, "decisions", "model"):
        raise ValueError("--console takes no store directory, --decisions or --model")
    roms = [registry.make(name, "console").name for name in options.games or atari.console_games()]
    frames = checks.check_integer(
        "frames", DEFAULT_COMPARED_FRAMES if options.frames is None else options.frames, 1
    )
    agent = CA(8, simulations=18, horizon=240)  # fast, and still reaches later levels
    tasks = [(rom, ([rom], frames, options.sample or 0, agent)) for rom in dict.fromkeys(roms)]
    tables = {}
    with _create_cluster(options).connect(len(tasks)) as workers:
        for rom, result in workers.map_unordered(compare_with_ale, tasks):
            if isinstance(result, Failure):
                print(f"FAILED {rom}: {result.cause}", flush=True)
            else:
                logger.info(f"{rom} agrees with ale-py")
                tables[rom] = result
    if tables:
        print(pd.concat(tables.values()).sort_index().reset_index().to_string(index=False))
    return int(len(tables) < len(tasks))


def run_benchmarks(options: Namespace) -> int:
    from mctslab import bench

    bench.print_report(options.sections)
    return 0


def _create_cluster(options: Namespace) -> Cluster:
    return Cluster(scheduler=options.scheduler, workers=options.workers)


def _get_given_options(options: Namespace, *names: str) -> dict[str, Any]:
    values = {name: getattr(options, name) for name in names}
    return {name: value for name, value in values.items() if value is not None}
