"""The stages of a profile, in the order in which `mctslab run` plays them."""

from collections.abc import Callable, Container, Iterator
from functools import partial
from pathlib import Path

from mctslab.experiments import Cell
from mctslab.files import PathLike
from mctslab.games import TOY_GAMES
from mctslab.replication.study import ATARI_GAMES, SHORT_GAMES, VARIATIONS, Study
from mctslab.replication.tuning import SWEEPS

type CellFactories = dict[str, Callable[[], list[Cell]]]


def get_store_path(profile: str, project_directory: PathLike) -> Path:
    """Return the directory that holds a profile's episodes.

    Parameters
    ----------
    profile : str
        The name of a profile.
    project_directory : str or path-like
        The parent of data/.

    Returns
    -------
    pathlib.Path
        data/episodes/<protocol> under `project_directory`. It may not exist yet.

    Raises
    ------
    ValueError
        If `profile` is unknown.
    """
    return Study(profile, project_directory).store


def iterate_stages(
    profile: str,
    project_directory: PathLike,
    estimate: bool = False,
    only: Container[str] | None = None,
) -> Iterator[tuple[str, list[Cell]]]:
    """Yield the stages of a profile. Play each before requesting the next, which may depend on it.

    Parameters
    ----------
    profile : str
        The name of a profile.
    project_directory : str or path-like
        The parent of data/. The tuned settings are written there, before the first stage that
        needs them.
    estimate : bool, default False
        Substitute placeholders for missing results, and write nothing, so that the cost of every
        stage can be estimated before any is played.
    only : container of str, optional
        The names of the stages to yield. By default, all.

    Yields
    ------
    name : str
        The stage's name.
    cells : list of Cell
        The episodes that it plays.

    Raises
    ------
    ValueError
        If `profile` is unknown, or a stage needs results that are not stored.

    Examples
    --------
    >>> from mctslab import replication
    >>> name, cells = next(replication.iterate_stages("smoke", ".", only=["random play"]))
    >>> name, len(cells)
    ('random play', 2)
    """
    study = Study(
        profile, project_directory, allow_missing_episodes=estimate, allow_missing_tuning=estimate
    )
    before_tuning: CellFactories = {
        # First, because it is by far the longest, and its settings do not depend on tuning.
        "Atari games": study.make_atari_cells,
        "random play": partial(study.make_reward_cells, TOY_GAMES),
        "toy experts": partial(study.make_expert_cells, TOY_GAMES),
        **{f"tuning {sweep.setting}": partial(study.make_sweep_cells, sweep) for sweep in SWEEPS},
    }
    after_tuning: CellFactories = {
        "toy games": lambda: study.make_toy_cells() + study.make_multiplier_cells(),
        "toy finalists": partial(study.make_toy_cells, with_finalists=True),
        "printed CTW": study.make_printed_ctw_cells,
        **{f"varied, {name}": partial(study.make_varied_cells, name) for name in VARIATIONS},
        "Atari experts": partial(study.make_expert_cells, SHORT_GAMES),
        "short Atari games": study.make_short_atari_cells,
        "Adaptive": partial(study.make_adaptive_cells, TOY_GAMES + ATARI_GAMES),
    }
    selected = before_tuning | after_tuning if only is None else only
    yield from ((name, before_tuning[name]()) for name in before_tuning if name in selected)
    if later_names := [name for name in after_tuning if name in selected]:
        study.tune_settings(None if estimate else study.project_directory)
    yield from ((name, after_tuning[name]()) for name in later_names)
