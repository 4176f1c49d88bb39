"""Compares the requested cells with the episodes that a store already contains."""

import contextlib
import dataclasses
import datetime
import statistics
import uuid
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property

from mctslab.experiments.cell import Cell, check_vouch
from mctslab.experiments.episode import Episode
from mctslab.experiments.identity import Identity
from mctslab.experiments.records import DamagedRecordError
from mctslab.experiments.schema import EpisodeSettings, hash_json
from mctslab.experiments.store import Store, StoreContents
from mctslab.experiments.task_payload import TaskPayload
from mctslab.experiments.workers import Failure
from mctslab.files import PathLike
from mctslab.games.checked_game import checked
from mctslab.log import escape_control_characters

MAX_EPISODES = 5_000_000
FINISH_TIME_KEY = "finished_at"  # in the `made_with` of an episode with user code


class PlanEntry:
    """A cell with its `settings` and `key`. User code without a vouch has `run_id` as its vouch."""

    episodes: dict[int, Episode]  # the finished ones with its key, by seed. A `Plan` sets this
    seconds_per_frame = 0.0  # until `estimate_cost` has timed it

    def __init__(self, cell: Cell, run_id: str, vouch: str | None = None) -> None:
        if not isinstance(cell, Cell):
            raise TypeError(f"expected a Cell(game, planner, seeds, max_frames), not {cell!r}")
        self.cell, self._run_id, vouch = cell, run_id, cell.vouch or vouch
        identity = Identity(cell.game, cell.planner, cell.max_frames)
        if identity.error:
            raise TypeError(f"{cell.title}: {identity.error}")
        self.attributes, self.user_code = identity.attributes, identity.user_code
        self.is_unvouched = bool(self.user_code) and not vouch
        if self.user_code:
            identity.settings["vouch"] = vouch or run_id
        self.set_settings(identity.settings)

    def annotate_episode(self, episode: Episode) -> Episode:
        """Return `episode` with the client's metadata: the attributes and a timestamp."""
        made_with = episode.made_with
        if self.user_code:  # one clock orders the runs. File times would not survive a copy
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
            made_with = made_with | {FINISH_TIME_KEY: now}
        return dataclasses.replace(episode, made_with=made_with, attributes=self.attributes)

    def set_settings(self, settings: EpisodeSettings) -> None:
        self.settings, self.key = settings, hash_json(settings)

    @cached_property
    def payload(self) -> TaskPayload:
        return TaskPayload.from_cell(self.cell, self.settings, self._run_id)

    @cached_property
    def expected_frames(self) -> float:
        """The mean length of its stored episodes, or else the cell's or the game's hint."""
        if self.episodes:
            return statistics.fmean(episode.frames for episode in self.episodes.values())
        hint = self.cell.expected_frames or checked(self.cell.game).expected_frames
        return min(hint or self.cell.max_frames, self.cell.max_frames)

    def list_episodes(self) -> list[Episode]:
        """Return the cell's finished episodes, in the order of its seeds and with its labels."""
        episodes, labels = filter(None, map(self.episodes.get, self.cell.seeds)), self.cell.labels
        return [relabel_episode(episode, *labels) for episode in episodes]


@dataclasses.dataclass(eq=False)
class Job:
    """An episode that was missing when the run started. `episode` is its latest known state."""

    entry: PlanEntry
    seed: int
    episode: Episode | None = None

    @property
    def title(self) -> str:
        return f"{self.entry.cell.title}, seed {self.seed}"

    @property
    def is_finished(self) -> bool:
        return self.seed in self.entry.episodes

    @property
    def frames_played(self) -> int:
        return self.episode.frames if self.episode else 0

    @property
    def remaining_seconds(self) -> float:
        if self.episode and self.episode.ended:
            return 0.0
        expected_frames = self.entry.expected_frames
        remaining_frames = max(expected_frames - self.frames_played, 0.05 * expected_frames)
        return self.entry.seconds_per_frame * remaining_frames


def create_entries(cells: Iterable[Cell], vouch: str | None = None) -> list[PlanEntry]:
    run_id = f"{datetime.date.today()}-{uuid.uuid4().hex[:10]}"
    entries = [PlanEntry(cell, run_id, check_vouch(vouch)) for cell in cells]
    indices_by_key: dict[str, dict[Hashable, int]] = defaultdict(dict)
    for entry in entries:  # keys collide if two classes or functions have equal names and data
        indices = indices_by_key[entry.key]
        if collision_index := indices.setdefault(tuple(entry.user_code), len(indices)):
            if not entry.is_unvouched:
                raise ValueError(
                    f"{entry.cell.title} and an earlier cell have different code under the same "
                    "names: rename a class or function, so that vouch= can distinguish them"
                )
            entry.set_settings(entry.settings | {"namesake": collision_index})
    return entries


def use_latest_settings(entries: list[PlanEntry], contents: StoreContents) -> None:
    """Give each entry with unvouched user code the settings of the latest run that played it."""
    latest_by_hash = defaultdict(list)  # one per vouch
    for episodes_by_seed in filter(None, contents.episodes.values()):
        latest = max(episodes_by_seed.values(), key=_get_finish_time)
        if "vouch" in latest.settings:
            latest_by_hash[_hash_without_vouch(latest.settings)].append(latest)
    for entry in entries:
        candidates = latest_by_hash[_hash_without_vouch(entry.settings)]
        if entry.is_unvouched and candidates:
            latest = max(candidates, key=_get_finish_time)
            if len(candidates) > 1 and not _get_finish_time(latest):
                versions = sorted(episode.settings["vouch"] for episode in candidates)
                raise ValueError(
                    f"the records of {entry.cell.title} have no timestamps, so the latest run is "
                    f"unknown. Pass one of these to its cell as vouch=: {versions}"
                )
            entry.set_settings(latest.settings)
            entry.episodes = contents.episodes[entry.key]


def _hash_without_vouch(settings: EpisodeSettings) -> str:
    return hash_json({**settings, "vouch": None})


def _get_finish_time(episode: Episode) -> str:
    return episode.made_with.get(FINISH_TIME_KEY, "")


class Plan:
    """The `entries` of one run, its `store`, and the `contents` that are stored for them.

    `failures` has the cause of each failed job, by title.
    """

    def __init__(self, cells: Iterable[Cell], store: PathLike, vouch: str | None = None) -> None:
        self.entries = create_entries(cells, vouch)
        if (episode_count := sum(len(entry.cell.seeds) for entry in self.entries)) > MAX_EPISODES:
            raise ValueError(f"the run has {episode_count:,} episodes, more than {MAX_EPISODES:,}")
        self.store = Store(store)
        self.contents = read_valid_episodes(self.store, [entry.key for entry in self.entries])
        self.failures: dict[str, Failure] = {}
        for entry in self.entries:
            entry.episodes = self.contents.episodes[entry.key]

    @property
    def resume_hint(self) -> str | None:
        """How to resume this run, if it has user code without a vouch."""
        for entry in self.entries:
            if entry.is_unvouched:
                return (
                    "Episodes with user code are played again in every run. To reuse or resume "
                    f'this one, add vouch="{entry.settings["vouch"]}" while that code is unchanged.'
                )
        return None

    @cached_property
    def jobs(self) -> list[Job]:
        """The missing episodes in round-robin order: every first seed, then every second."""
        requests = [
            (round_index, entry, seed)
            for entry in self.entries
            for round_index, seed in enumerate(entry.cell.seeds)
            if seed not in entry.episodes
        ]
        jobs: dict[tuple[str, int], Job] = {}
        for _, entry, seed in sorted(requests, key=lambda request: request[0]):
            job = jobs.setdefault((entry.key, seed), Job(entry, seed))
            with contextlib.suppress(DamagedRecordError):  # reported when the job is locked
                job.episode = self.store.read_checkpoint(entry.key, seed)
        return list(jobs.values())


def read_valid_episodes(store: Store, keys: Iterable[str] | None = None) -> StoreContents:
    """Read `store`, with a warning for each damaged record and an error for a rejected one."""
    contents = store.read_episodes(keys)
    contents.raise_if_rejected()
    for path, reason in contents.damaged.items():
        warn_of_damage(f"{path} is damaged, and a run will play its episode again: {reason}")
    return contents


def warn_of_damage(message: str) -> None:
    warnings.warn(escape_control_characters(message), stacklevel=2)


def relabel_episode(episode: Episode, game: str, planner: str) -> Episode:
    if (episode.game, episode.planner) == (game, planner):
        return episode
    return dataclasses.replace(episode, game=game, planner=planner)
