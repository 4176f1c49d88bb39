"""The startup time and memory use of a new process."""

import subprocess
import sys
from functools import partial

from mctslab.bench.timing import Rows, time_call

STARTUP_CASES = ("shooter", "CA8", 4096), ("cookie_lover", "CTW-UCT", 4096), ("seaquest", "VTS", 8)
MEMORY_CASES = ("shooter", 4096, 20_000), ("enduro", 4, 20_000)

_SEARCH_SCRIPT = """
import mctslab as ml
game = ml.make({game!r})
ml.planner({planner!r}, simulations={simulations}).search(game, game.reset(seed=0))
"""

_PLAY_SCRIPT = """
import distributed, psutil, mctslab as ml
episode = ml.play({game!r}, ml.VTS(simulations={simulations}, horizon=200), max_frames={frames})
print(episode.frames, psutil.Process().memory_info().rss >> 20)
"""


def _run_script(template: str, **values: object) -> str:
    return subprocess.check_output([sys.executable, "-c", template.format(**values)], text=True)


def measure_startup() -> Rows:
    """Seconds from Python's startup to the first decision, with a warm compilation cache."""
    for game, planner, count in STARTUP_CASES:
        run = partial(_run_script, _SEARCH_SCRIPT, game=game, planner=planner, simulations=count)
        run()  # compiles
        yield {"game": game, "planner": planner, "seconds": time_call(run)[1]}


def measure_memory() -> Rows:
    """The resident memory of a process with Dask loaded, after a short episode and a long one."""
    for game, simulations, max_frames in MEMORY_CASES:
        run = partial(_run_script, _PLAY_SCRIPT, game=game, simulations=simulations)
        run(frames=5)  # compiles
        for frame_cap in max_frames // 100, max_frames:
            frames, megabytes = run(frames=frame_cap).split()
            yield {"game": game, "frames": int(frames), "MB": int(megabytes)}
