"""The thesis's bootstrap and mctslab's intervals, on synthetic scores."""

from functools import partial

import numpy as np
import pandas as pd

from mctslab import stats
from mctslab.bench.timing import Rows, time_functions

CELL_SIZES = 16, 160


def measure_intervals() -> Rows:
    """Seconds for ten games by eight planners. `bootstrap_bands` draws 10,000 samples."""
    for episodes in CELL_SIZES:
        scores = pd.DataFrame(np.ndindex(10, 8, episodes), columns=["game", "planner", "seed"])
        scores["score"] = np.random.default_rng(0).normal(size=len(scores))
        names = "bootstrap_bands", "bands", "summary_intervals", "describe"
        times = time_functions(*(partial(getattr(stats, name), scores) for name in names), rounds=2)
        yield {"episodes per cell": episodes, **dict(zip(names, times, strict=True))}
