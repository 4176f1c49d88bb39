"""How runs scale with workers, and how fast a large store loads."""

import dataclasses
import math
import tempfile
from functools import partial

from mctslab.bench.timing import Rows, time_call
from mctslab.experiments import load_scores, play, records, run
from mctslab.experiments.store import Store
from mctslab.planners import CA, VTS

_GAME, _FRAMES = "shooter", 1000


def measure_scaling(episodes: int = 12, episode_seconds: float = 15.0) -> Rows:
    """The same run on one worker and on two, including their startup."""
    calibration_planner = CA(8, simulations=256)
    play(_GAME, calibration_planner, max_frames=5)  # compiles
    factor = episode_seconds / play(_GAME, calibration_planner, max_frames=_FRAMES).seconds
    planner = CA(8, simulations=math.ceil(calibration_planner.simulations * factor))
    results = {}
    for workers in 1, 2:
        with tempfile.TemporaryDirectory() as store:
            run_episodes = partial(run, _GAME, planner, episodes, _FRAMES, store, progress=False)
            table, seconds = results[workers] = time_call(partial(run_episodes, workers=workers))
        yield {
            "workers": workers,
            "episodes": episodes,
            "shortest episode (s)": table.seconds.min(),
            "run (s)": seconds,
            "same scores": table.score.equals(results[1][0].score),
            "speedup": results[1][1] / seconds,
        }


def measure_loading(episodes: int = 20_000) -> Rows:
    """The time to load a store of copies of one real episode, each with a different seed."""
    episode = play(_GAME, VTS(simulations=128))
    with tempfile.TemporaryDirectory() as store:
        cell_directory = Store(store).save(episode).parent
        for seed in range(1, episodes):  # not through the store, which would sync every file
            content, checksum = records.encode(dataclasses.replace(episode, seed=seed))
            (cell_directory / f"{seed}-{checksum[:8]}.json").write_bytes(content)
        size = sum(path.stat().st_size for path in cell_directory.iterdir())
        table, seconds = time_call(partial(load_scores, store))
    yield {"episodes": len(table), "steps": episode.steps, "MB": size / 1e6, "load (s)": seconds}
