"""What is tuned, over which values, and how a value is chosen. Only the toy games are used."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

type SettingValue = float | str

ONE_PER_FAMILY = ("CA8", "VTS", "CTW-UCT")
CTW_FAMILY = ("CTW-UCT1", "CTW-UCT2", "CTW-UCT")


@dataclass(frozen=True)
class Sweep:
    """The values to try for one setting, and the planners that try them."""

    setting: str
    initial: SettingValue  # the value before this sweep
    values: tuple[SettingValue, ...]
    planners: tuple[str, ...]


# One setting at a time, in this order. Each sweep keeps the choices made before it.
# `exploration` is in units of the game's mean non-zero reward. The discount is not tuned:
# it must be high enough for the thesis's horizon to have an effect.
SWEEPS = (
    Sweep("rollout", "held", ("single", "held"), ONE_PER_FAMILY),
    Sweep("final_move", "visits", ("visits", "mean"), ONE_PER_FAMILY),
    Sweep("exploration", 2.0, (0.125, 0.5, 2.0, 8.0, 32.0), ONE_PER_FAMILY),
    Sweep("first_children", 8, (2, 8, 18), CTW_FAMILY),
    Sweep("widening_gap", 2.0, (0.5, 2.0, 8.0), CTW_FAMILY),
    Sweep("widening_growth", 1.2, (1.05, 1.2, 1.6), CTW_FAMILY),
    Sweep("depth", 2, (1, 2, 4), CTW_FAMILY),
    Sweep("threshold", 12, (6, 12, 24, 48), ("CTW-UCT3", "CTW-UCT")),
    Sweep("length", 8, (2, 4, 8, 16, 32), ("CTW-UCT1", "CTW-UCT2")),
)
UNTUNED_SETTINGS = {sweep.setting: sweep.initial for sweep in SWEEPS}


def compute_relative_scores(scores: "pd.DataFrame") -> "pd.Series":
    """Divide each score by the mean of its game and planner, so that all have equal weight."""
    return scores["score"] / scores.groupby(["game", "planner"])["score"].transform("mean")


def choose_value(sweep: Sweep, scores: "pd.DataFrame") -> SettingValue:
    """Return the value with the best mean relative score, if significantly above `sweep.initial`.

    The test is one-sided at 5%, with a Bonferroni correction for the number of alternatives.
    """
    from scipy.stats import t

    keys = [scores[name] for name in ("value", "game", "planner")]
    groups = compute_relative_scores(scores).groupby(keys)
    means = groups.mean().groupby("value").mean()
    best = max(sweep.values, key=lambda value: (means[value], value == sweep.initial))
    pair = [best, sweep.initial]
    variances, counts = groups.var().loc[pair], groups.count().loc[pair]
    standard_error = (variances / counts).sum(skipna=False) ** 0.5 / (len(counts) / 2)
    margin = standard_error * t.isf(0.05 / (len(sweep.values) - 1), (counts - 1).sum())
    return best if means[best] - means[sweep.initial] > margin else sweep.initial
