"""Expert trajectories in a JSON Lines file, so that saving only appends."""

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mctslab import checks
from mctslab.experiments.records import UnsupportedVersionError
from mctslab.files import PathLike, expand_path
from mctslab.log import escape_control_characters

FORMAT = 1

_LINE_PREFIX = '{"format":'


class Trajectory(NamedTuple):
    """The actions of one episode. `source` is what played them, such as "keyboard"."""

    game: str
    seed: int
    actions: tuple[int, ...]
    source: str


def append_trajectories(path: PathLike, trajectories: Iterable[Trajectory]) -> None:
    path = expand_path(path)
    if path.exists() and path.stat().st_size:
        _read_trajectories(path)  # raises if the file has another format
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        for trajectory in trajectories:
            file.write("\n" + json.dumps({"format": FORMAT, **trajectory._asdict()}))
        file.flush()
        os.fsync(file.fileno())


def load_trajectories(path: PathLike, game: str | None = None) -> list[Trajectory]:
    """Return the trajectories in a file, for the `expert` of a CTW planner.

    Parameters
    ----------
    path : str or path-like
        A file that `lab.Keyboard` saved. A damaged line is skipped with a warning.
    game : str, optional
        The name of the game to select. It is required if the file contains several games.

    Returns
    -------
    list of Trajectory
        Named tuples of `game`, `seed`, `actions` and `source`, in file order.

    Raises
    ------
    ValueError
        If the file has another format or no actions, or `game` is unknown or required.
    FileNotFoundError
        If `path` does not exist.
    """
    trajectories = _read_trajectories(expand_path(path))
    if not any(trajectory.actions for trajectory in trajectories):
        raise ValueError(f"{path} contains no actions, so it cannot train an expert model")
    games = sorted({trajectory.game for trajectory in trajectories})
    if game is None and len(games) > 1:
        raise ValueError(f"{path} contains the games {games}: choose one with game=")
    if game is not None and game not in games:
        raise checks.make_unknown_name_error(f"game in {path}:", game, games)
    return [trajectory for trajectory in trajectories if game in (None, trajectory.game)]


def _read_trajectories(path: Path) -> list[Trajectory]:
    """Parse the valid lines. Warn of a damaged one, and raise if the file has another format."""
    trajectories, errors = [], []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    for line_number, line in enumerate(map(str.strip, lines), start=1):
        try:
            trajectories += [_parse_trajectory(line)] if line else []
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
            message = escape_control_characters(
                f"line {line_number} of {path} is not a trajectory: {cause}"
            )
            if isinstance(error, UnsupportedVersionError):
                raise ValueError(message) from None
            errors.append((message, _LINE_PREFIX.startswith(line[: len(_LINE_PREFIX)])))
    for message, has_valid_prefix in errors:
        if not (trajectories or has_valid_prefix):
            raise ValueError(message)
        warnings.warn(f"{message}. It is skipped", stacklevel=3)
    return trajectories


def _parse_trajectory(line: str) -> Trajectory:
    fields = json.loads(line)
    if checks.check_integer("format", fields["format"], 1) > FORMAT:
        raise UnsupportedVersionError(f"format={fields['format']} needs a newer mctslab")
    for name, field_type in ("game", str), ("actions", list):
        if not isinstance(fields[name], field_type):
            raise TypeError(f"{name} must be a {field_type.__name__}, not {fields[name]!r:.100}")
    actions = tuple(checks.check_integer("action", action, 0) for action in fields["actions"])
    seed = checks.check_integer("seed", fields["seed"], 0)
    return Trajectory(fields["game"], seed, actions, fields["source"])
