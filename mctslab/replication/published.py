"""The numbers that the thesis and other papers report. None of them was computed by mctslab."""

from pathlib import Path
from typing import TYPE_CHECKING

from mctslab._jit.compilation import PACKAGE

if TYPE_CHECKING:
    import pandas as pd

# Section 5.4.1 gives these in its text.
SHOOTER_BY_P = {0.1: 388.5, 1.0: 347.5}
CTW_ACCURACY = 0.74
SHORT_ATARI = {
    ("freeway", "CTW-UCT3"): 1.59,
    ("freeway", "CTW-UCT"): 1.8,
    ("seaquest", "CTW-UCT3"): 115.2,
    ("seaquest", "CTW-UCT"): 250.4,
}


def get_resource_path(relative_path: str) -> Path:
    """Resolve a path that is relative to the repository, or to the copy of it in a wheel."""
    wheel_path = PACKAGE / "shipped" / relative_path
    return wheel_path if wheel_path.exists() else PACKAGE.parent / relative_path


def load_scores(table: str) -> "pd.DataFrame":
    """Return Table "5.1", "5.2" or "5.3": the mean and median of each game and planner."""
    return _read_csv("scores", "table").loc[table].reset_index(drop=True)


def load_summary() -> "pd.DataFrame":
    """Return Table 5.4."""
    return _read_csv("table_5_4", "planner")


def load_planners() -> "pd.DataFrame":
    """Return four planners' scores in 54 Atari games. data/README.md gives the sources."""
    return _read_csv("planners", "game")


def load_later_planners() -> "pd.DataFrame":
    """Return the best scores of planners up to 2018, by game. data/README.md gives the sources."""
    return _read_csv("later_planners", "game")


def _read_csv(name: str, index_column: str) -> "pd.DataFrame":
    import pandas as pd

    path = get_resource_path(f"data/published/{name}.csv")
    return pd.read_csv(path, dtype={index_column: str}).set_index(index_column)
