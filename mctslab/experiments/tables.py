"""Loads stored episodes as lists and as score tables, without playing any."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from mctslab.experiments.cell import Cell
from mctslab.experiments.episode import Episode
from mctslab.experiments.labels import Variant, get_distinct_labels, get_varying_settings
from mctslab.experiments.plan import Plan, read_valid_episodes, relabel_episode, use_latest_settings
from mctslab.experiments.store import Store
from mctslab.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

_COLUMN_TYPES = {
    "game": str,
    "planner": str,
    "seed": int,
    "score": float,
    "ended": str,
    "frames": int,
    "lookahead_frames": int,
    "seconds": float,
}
SCORE_COLUMNS = (*_COLUMN_TYPES, "settings", "cell")  # any other column is a setting that varies


def load_cells(cells: Iterable[Cell], store: PathLike = "runs") -> list[list[Episode]]:
    """Return the finished episodes of each cell.

    Parameters
    ----------
    cells : iterable of Cell
        The cells to look up. One with user code and no `vouch` gets the episodes of its latest run.
    store : str or path-like, default "runs"
        The store's directory. If it is absent or empty, no cell has episodes.

    Returns
    -------
    list of list of Episode
        One list per cell, in the order of its seeds and with its labels. It omits missing seeds.

    Raises
    ------
    FileNotFoundError
        If `store` is a non-empty directory that is not a store.
    ValueError
        If records conflict or have a newer format, or the latest run cannot be determined.
    """
    plan = Plan(cells, store)
    if any(plan.store.directory.glob("*")):
        plan.store.check_exists()
    if any(entry.is_unvouched for entry in plan.entries):
        use_latest_settings(plan.entries, read_valid_episodes(plan.store))
    return [entry.list_episodes() for entry in plan.entries]


def load_episodes(store: PathLike = "runs") -> list[Episode]:
    """Return every finished episode in a store. A damaged record is skipped with a warning.

    Parameters
    ----------
    store : str or path-like, default "runs"
        The store's directory.

    Returns
    -------
    list of Episode
        The episodes, grouped by key and ordered by seed, with the labels they were played with.

    Raises
    ------
    FileNotFoundError
        If `store` is not a store.
    ValueError
        If two records conflict, or one has a newer format.
    """
    episode_store = Store(store)
    episode_store.check_exists()
    episodes: list[Episode] = []
    for episodes_by_seed in read_valid_episodes(episode_store).episodes.values():
        group = [episodes_by_seed[seed] for seed in sorted(episodes_by_seed)]
        episodes += [relabel_episode(episode, group[0].game, group[0].planner) for episode in group]
    return episodes


def load_scores(store: PathLike = "runs") -> "pd.DataFrame":
    """Return the score table of every finished episode in a store.

    Parameters
    ----------
    store : str or path-like, default "runs"
        The store's directory.

    Returns
    -------
    pandas.DataFrame
        One row per episode, with the columns of `run` except cell: game, planner, seed, score,
        ended, frames, lookahead_frames, seconds, settings, and each setting that varies.

    Raises
    ------
    FileNotFoundError
        If `store` is not a store.
    ValueError
        If two records conflict, or one has a newer format.
    """
    return make_score_table(load_episodes(store))


def make_plan_table(plan: Plan) -> "pd.DataFrame":
    """Return the score table of `plan`. The column `cell` is an index into its entries."""
    rows: dict[tuple[str, str, int], tuple[int, Episode]] = {}
    for index, entry in enumerate(plan.entries):
        for episode in entry.list_episodes():
            rows.setdefault((episode.planner, entry.key, episode.seed), (index, episode))
    # Labels are disambiguated over all requested cells, so they are stable as a run progresses.
    variants = [
        Variant.from_settings(entry.cell.labels, entry.settings, entry.attributes)
        for entry in plan.entries
    ]
    table = make_score_table([episode for _, episode in rows.values()], variants)
    return table.assign(cell=[index for index, _ in rows.values()]).astype({"cell": int})


def make_titles(episodes: Sequence[Episode]) -> list[str]:
    """Return a title per episode, with the seed and settings that distinguish it."""
    labels = get_distinct_labels(list(map(Variant.from_episode, episodes)))
    all_items = list(map(_format_title_items, episodes))
    value_counts = Counter(name for name, _ in set().union(*all_items))
    titles = []
    for episode, items in zip(episodes, all_items, strict=True):
        title = " on ".join(reversed(labels[episode.planner, episode.key]))
        texts = (text for name, text in items if value_counts[name] > 1 and text not in title)
        titles.append(", ".join([title, *texts]))
    return titles


def _format_title_items(episode: Episode) -> list[tuple[str, str]]:
    """Return the name and the text of the seed and of each setting. Only a scalar has a text."""
    parameters = episode.settings["planner"].get("parameters", {})
    return [("seed", f"seed {episode.seed}")] + [
        (name, "" if isinstance(value, list | dict) else f"{name}={value}")
        for name, value in (parameters | {"max_frames": episode.settings["max_frames"]}).items()
    ]


def make_score_table(
    episodes: list[Episode], variants: list[Variant] | None = None
) -> "pd.DataFrame":
    import pandas as pd

    if variants is None:
        # Records of older releases have no attributes, so one that has them is preferred.
        by_preference = sorted(episodes, key=lambda episode: bool(episode.attributes))
        episodes_by_key = {episode.key: episode for episode in by_preference}
        variants = list(map(Variant.from_episode, episodes_by_key.values()))
    labels = get_distinct_labels(variants)
    columns = {name: [getattr(episode, name) for episode in episodes] for name in _COLUMN_TYPES}
    columns["game"] = [labels[episode.planner, episode.key][0] for episode in episodes]
    columns["planner"] = [labels[episode.planner, episode.key][1] for episode in episodes]
    columns["settings"] = [episode.key for episode in episodes]
    for name, values in get_varying_settings(variants).items():
        column = name + "'" * (name in SCORE_COLUMNS)
        columns[column] = [values.get(episode.key) for episode in episodes]
    table = pd.DataFrame(columns)
    return table if episodes else table.astype(_COLUMN_TYPES | {"settings": str})
