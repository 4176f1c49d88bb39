"""Verifies stored episodes by replaying their actions and recomputing a sample of decisions."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import gymnasium

from mctslab import checks
from mctslab.experiments import identity
from mctslab.experiments.cell import AnyGame, Cell
from mctslab.experiments.cluster import Cluster
from mctslab.experiments.episode import Episode
from mctslab.experiments.formatting import format_count
from mctslab.experiments.plan import create_entries, use_latest_settings
from mctslab.experiments.playing import (
    MismatchError,
    get_end_reason,
    has_history_only_memory,
    recompute_decisions,
    replay_episode,
)
from mctslab.experiments.schema import GameSettings
from mctslab.experiments.store import Store
from mctslab.experiments.task_payload import TaskPayload
from mctslab.experiments.workers import Failure
from mctslab.files import PathLike
from mctslab.games.checked_game import checked
from mctslab.log import escape_control_characters
from mctslab.planners import Random
from mctslab.registry import get_class
from mctslab.search import Agent

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_DECISIONS = 3
# The lookahead budget per requested decision, for a planner that must be rerun from step 0.
SEQUENTIAL_FRAME_BUDGET = 1_000_000

_CELLS_HINT = "pass its cell to verify(cells=...)"


class _RebuildError(Exception):
    """The record's game or planner is unavailable here. The record itself may be valid."""


@dataclass
class Audit:
    """The result of `verify`. Its string is a report.

    Parameters
    ----------
    episodes : int, default 0
        The number of episodes that passed every check.
    decisions : int, default 0
        The number of decisions that were recomputed in them.
    failed : dict of Path to str, optional
        The reason for each record that failed.
    unchecked : dict of Path to str, optional
        The reason for each record that could not be fully checked. These have not failed.

    Attributes
    ----------
    ok : bool
        Whether no record failed.
    """

    episodes: int = 0
    decisions: int = 0
    failed: dict[Path, str] = field(default_factory=dict)
    unchecked: dict[Path, str] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether no record failed."""
        return not self.failed

    def __str__(self) -> str:
        lines = [f"FAILED {path}: {reason}" for path, reason in sorted(self.failed.items())]
        directories = {(path.parent, reason) for path, reason in self.unchecked.items()}
        lines += [f"NOT CHECKED {directory}: {reason}" for directory, reason in sorted(directories)]
        lines.append(
            f"{format_count(self.episodes, 'episode')} verified, with "
            f"{format_count(self.decisions, 'decision')} recomputed; {len(self.failed):,} failed, "
            f"{len(self.unchecked):,} not fully checked"
        )
        return "\n".join(map(escape_control_characters, lines))


def verify(
    store: PathLike = "runs",
    *,
    decisions: int = DEFAULT_DECISIONS,
    sample: int = 0,
    model: str | None = None,
    cells: Iterable[Cell] = (),
    client: "Client | Cluster | None" = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Audit:
    """Replay every stored episode, in ale-py for Atari, and recompute some decisions of each.

    Parameters
    ----------
    store : str or path-like, default "runs"
        The store's directory.
    decisions : int, default 3
        The number of decisions to recompute per episode.
    sample : int, default 0
        The seed that selects those decisions.
    model : {"console", "ale"}, optional
        The lookahead model of Atari searches, as in `make`.
    cells : iterable of Cell, optional
        A record contains no code, so a user-defined game or planner is checked only if its cell
        is among these.
    client : distributed.Client or Cluster, optional
        An existing cluster to run on.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    workers : int, optional
        The number of local worker processes. The default is one per core.
    progress : bool, default True
        Show a progress bar on stderr.

    Returns
    -------
    Audit
        The counts, and the reason for each record that failed or could not be checked.

    Raises
    ------
    FileNotFoundError
        If `store` contains no record.
    ValueError
        If a number is out of range, `model` is unknown, or more than one of `client`, `scheduler`
        and `workers` is given.
    """
    from mctslab.experiments.progress import ProgressBar  # imports tqdm

    checks.check_integer("decisions", decisions, 0)
    checks.check_integer("sample", sample, 0)
    if model not in (None, "ale", "console"):
        raise checks.make_unknown_name_error("model", model, ["ale", "console"])
    cluster, episode_store = Cluster(client, scheduler, workers), Store(store)
    contents = episode_store.read_episodes()
    audit = Audit(failed=contents.damaged | contents.rejected)
    if not contents.paths and audit.ok:
        raise FileNotFoundError(f"there are no episodes in {episode_store.directory}")
    use_latest_settings(entries := create_entries(cells), contents)
    payloads = {entry.key: entry.payload for entry in entries}
    tasks = [
        (path, (contents.episodes[key][seed], payloads.get(key), decisions, sample, model))
        for (key, seed), path in contents.paths.items()
    ]
    # The games are interleaved, so that no two workers start by compiling the same one.
    counters: dict[Path, Iterator[int]] = defaultdict(itertools.count)
    tasks.sort(key=lambda task: next(counters[task[0].parent.parent]))
    if not tasks:
        return audit
    with cluster.connect(len(tasks)) as pool, ProgressBar(len(tasks), progress) as bar:
        for path, result in pool.map_unordered(check_episode, tasks):
            bar.update()
            if isinstance(result, Failure):
                audit.failed[path] = result.cause.removeprefix(f"{MismatchError.__name__}: ")
            elif isinstance(result, str):
                audit.unchecked[path] = result
            else:
                audit.episodes += 1
                audit.decisions += result
    return audit


def check_episode(
    episode: Episode,
    payload: TaskPayload | None = None,
    decisions: int = DEFAULT_DECISIONS,
    sample: int = 0,
    model: str | None = None,
) -> int | str:
    """Return the number of decisions recomputed, or the reason why a check was impossible.

    A check that fails raises a ValueError.
    """
    _check_totals(episode)
    try:
        if payload:
            _check_replay(payload.deserialize()[0], episode)
            game, planner = payload.deserialize()
        else:
            _check_replay(_rebuild_game(episode, "ale"), episode)
            game = _rebuild_game(episode, model)
            planner = _rebuild_planner(episode, game)
        return _check_decisions(game, planner, episode, decisions, sample)
    except _RebuildError as error:
        return str(error)
    except MismatchError:
        # A Gymnasium environment is rebuilt from its id, which omits arguments and wrappers.
        game_settings = episode.settings["game"]
        if payload or not identity.contains_digest(game_settings):
            raise
        if _get_game_settings(_rebuild_game(episode, model)) == game_settings:
            raise
        return f"the environment differs from the one that its id creates here: {_CELLS_HINT}"


def _rebuild_game(episode: Episode, model: str | None) -> AnyGame:
    settings = episode.settings["game"]
    has_digest = identity.contains_digest(settings)
    if has_digest and ("code" in settings or settings["name"] not in gymnasium.registry):
        raise _RebuildError(f"the game is user-defined: {_CELLS_HINT}")
    game = identity.rebuild_game(settings, model)
    _check_versions("the game", [settings["version"]], [checked(game).version])
    if not has_digest:
        _check_equal("the game", settings, _get_game_settings(game))
    _check_equal("the game's label", episode.game, checked(game).name)
    return game


def _get_game_settings(game: AnyGame) -> GameSettings:
    return identity.Identity(game, Random(), 1).settings["game"]


def _rebuild_planner(episode: Episode, game: AnyGame) -> Agent:
    settings, subject = episode.settings["planner"], "only replayed, as the planner"
    if identity.contains_digest(settings):
        raise _RebuildError(f"{subject} is user-defined: {_CELLS_HINT}")
    _check_versions(subject, [settings["version"]], [get_class(settings["class"]).version])
    planner = identity.rebuild_planner(settings)
    current = identity.Identity(game, planner, 1, digests=False).settings["planner"]
    _check_versions(subject, identity.list_versions(settings), identity.list_versions(current))
    return planner


def _check_versions(subject: str, stored: Sequence[object], current: Sequence[object]) -> None:
    if stored != current:
        old, new = (", ".join(map(str, versions)) for versions in (stored, current))
        raise _RebuildError(f"{subject} had behaviour version {old}, and now has {new}")


def _check_equal(name: str, stored: object, expected: object) -> None:
    if stored != expected:
        raise MismatchError(f"{name} is stored as {stored!r}, and should be {expected!r}")


def _check_totals(episode: Episode) -> None:
    for name in "actions", "rewards", "lengths":
        _check_equal(f"the number of {name}", len(getattr(episode, name)), episode.steps)
    _check_equal("the score", episode.score, math.fsum(episode.rewards))


def _check_replay(game: AnyGame, episode: Episode) -> None:
    checked_game = checked(game)
    actions = checked_game.actions
    for action in set(episode.actions):
        checks.check_integer("a stored action", action, actions[0], actions[-1])
    _, done = replay_episode(game, episode, "The record or the game has changed")
    expected_frames = episode.steps * checked_game.frames_per_step
    _check_equal("the number of frames", episode.frames, expected_frames)
    max_frames = episode.settings["max_frames"]
    if episode.frames > max_frames:
        raise MismatchError(f"frames={episode.frames} exceeds max_frames={max_frames}")
    end_reason = get_end_reason(checked_game, episode.steps, done, max_frames)
    _check_equal("the end reason", episode.ended, end_reason)


def _sample_steps(episode: Episode, decisions: int, sample: int) -> Iterator[int]:
    """Yield a stratified sample: one step from each of `decisions` equal parts of the episode."""
    rng = random.Random(f"{sample} {episode.key} {episode.seed}")
    count = min(decisions, episode.steps)
    for index in range(count):
        yield rng.randrange(index * episode.steps // count, (index + 1) * episode.steps // count)


def _check_decisions(
    game: AnyGame, planner: Agent, episode: Episode, decisions: int, sample: int
) -> int:
    steps: Iterable[int]
    if has_history_only_memory(planner):
        steps = _sample_steps(episode, decisions, sample)
    else:  # each decision depends on all earlier ones
        steps = range(episode.steps if decisions else 0)
    count, frames = 0, 0
    for step, decision in recompute_decisions(game, planner, episode.seed, episode, steps):
        _check_equal(f"the action at step {step}", episode.actions[step], decision.action)
        _check_equal(f"the macro length at step {step}", episode.lengths[step], decision.length)
        count, frames = count + 1, frames + decision.frames
        if count >= decisions and frames >= decisions * SEQUENTIAL_FRAME_BUDGET:
            break
    return count
