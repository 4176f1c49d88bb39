"""The episodes behind each table of the thesis."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from mctslab import checks
from mctslab.experiments import Cell
from mctslab.files import PathLike
from mctslab.replication.published import get_resource_path
from mctslab.replication.study import MissingResultsError, Study, get_project_directory

if TYPE_CHECKING:
    import pandas as pd

CELL_FACTORIES: dict[str, Callable[[Study], list[Cell]]] = {
    "5.1": lambda study: study.make_toy_cells(with_finalists=True, games=["shooter"]),
    "5.2": lambda study: study.make_toy_cells(with_finalists=True, games=["cookie_lover"]),
    "5.3": lambda study: study.select_complete_rounds(study.make_atari_cells()),
    "5.4": lambda study: study.select_complete_rounds(study.make_atari_cells()),
    "A.1": Study.make_multiplier_cells,
    "A.3": lambda study: study.select_complete_rounds(study.make_short_atari_cells()),
    "A.10": Study.make_printed_ctw_cells,
}


def load_results(
    table: str, profile: str = "desk", project_directory: PathLike | None = None
) -> "pd.DataFrame":
    """Return the stored episodes behind a table of the thesis. It plays nothing.

    Parameters
    ----------
    table : {"5.1", "5.2", "5.3", "5.4", "A.1", "A.3", "A.10"}
        The table's number. "5.4" has the episodes of "5.3". On Atari, only complete rounds count.
    profile : {"smoke", "desk", "thesis", "penalty"}, default "desk"
        The budgets and episode counts.
    project_directory : str or path-like, optional
        The parent of data/. By default, the working directory (or its parent in notebooks/) if it
        has data/episodes, and otherwise the checkout that mctslab is imported from.

    Returns
    -------
    pandas.DataFrame
        One row per episode, with the columns game, planner, seed and score, and two that hold
        objects: episode, the `Episode`, and cell, the `Cell` with its exact game and planner.

    Raises
    ------
    ValueError
        If `table` or `profile` is unknown, or the episodes are not stored.

    Examples
    --------
    >>> from mctslab.replication import load_results
    >>> results = load_results("5.3", "smoke")
    >>> row = results.iloc[0]
    >>> len(results), row.game, row.planner, row.cell.planner.simulations
    (160, 'seaquest', 'CA1', 4)
    """
    if not isinstance(table, str) or table not in CELL_FACTORIES:
        raise checks.make_unknown_name_error("table", table, CELL_FACTORIES)
    if project_directory is None:
        has_episodes = (get_project_directory() / "data" / "episodes").is_dir()
        project_directory = get_project_directory() if has_episodes else get_resource_path("")
    study = Study(profile, project_directory)
    if (results := study.load_scores(CELL_FACTORIES[table](study))).empty:
        raise MissingResultsError(f"{study.store} has no complete round of table {table!r}")
    return results
