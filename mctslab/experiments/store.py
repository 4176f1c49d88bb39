"""A directory of episode records: `<game>/<planner>-<key>/<seed>-<checksum>.json`.

File names depend on the content, so concurrent writers never collide and stores merge by copying.
Each writer also appends the path to a journal, from which concurrent runs learn of the record.
"""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mctslab.experiments import records
from mctslab.experiments.episode import Episode
from mctslab.experiments.formatting import make_slug
from mctslab.experiments.records import DamagedRecordError, UnsupportedVersionError
from mctslab.experiments.schema import hash_json
from mctslab.files import PathLike, expand_path, write_atomic

CELL_DIRECTORY_PATTERN = re.compile(r"[^.].*-([0-9a-f]{16})")
_JOURNAL_LINE_PATTERN = re.compile(rb"^(\w+/\w+-([0-9a-f]{16})/[\w-]+\.json)\n", re.MULTILINE)


@dataclass
class StoreContents:
    """Episodes and their paths by key and seed, and the reason why each other file is unusable.

    A `damaged` record counts as missing. A `rejected` one is an error.
    """

    episodes: dict[str, dict[int, Episode]] = field(default_factory=lambda: defaultdict(dict))
    paths: dict[tuple[str, int], Path] = field(default_factory=dict)
    damaged: dict[Path, str] = field(default_factory=dict)
    rejected: dict[Path, str] = field(default_factory=dict)

    def add_record(self, path: Path, key: str) -> None:
        try:
            episode = records.decode(path.read_bytes())
            if episode.key != key:
                raise DamagedRecordError(
                    f"the settings have key {episode.key}, but the directory has key {key}"
                )
            if episode.ended is None:
                raise DamagedRecordError("the episode is unfinished")
        except FileNotFoundError:  # a concurrent run has quarantined it
            return
        except DamagedRecordError as error:
            self.damaged[path] = str(error)
        except UnsupportedVersionError as error:
            self.rejected[path] = f"{error}: upgrade mctslab"
        else:
            first_path = self.paths.setdefault((key, episode.seed), path)
            if self.episodes[key].setdefault(episode.seed, episode) != episode:
                self.rejected[path] = (
                    f"it has the settings and seed of {first_path} but different steps. Either one "
                    "was modified or the game is not deterministic: delete the incorrect one"
                )

    def raise_if_rejected(self) -> None:
        for path, reason in self.rejected.items():
            raise ValueError(f"cannot use {path}: {reason}")


class Store:
    """Reads and writes the records in `directory`, and the checkpoints of unfinished episodes."""

    def __init__(self, directory: PathLike) -> None:
        self.directory = expand_path(directory)
        if self.directory.exists() and not self.directory.is_dir():
            raise NotADirectoryError(f"store must be a directory, but {self.directory} is a file")
        self.work_directory = self.directory / ".unfinished"
        self._journal_path, self._journal_offset = self.work_directory / "journal", 0

    def read_episodes(self, keys: Iterable[str] | None = None) -> StoreContents:
        """Return the finished episodes with any of `keys`, by default all. This writes nothing."""
        selected_keys = None if keys is None else set(keys)
        contents = StoreContents()
        with contextlib.suppress(OSError):
            self._journal_offset = self._journal_path.stat().st_size
        for cell_directory, key in _find_cell_directories(self.directory, "[!.]*/*/"):
            if selected_keys is None or key in selected_keys:
                for name in sorted(os.listdir(cell_directory)):
                    if name.endswith(".json") and not name.startswith("."):
                        contents.add_record(cell_directory / name, key)
        return contents

    def read_new_episodes(self, contents: StoreContents) -> None:
        """Add to `contents` the episodes with its keys that were saved since the previous read."""
        try:
            with self._journal_path.open("rb") as journal:
                journal.seek(self._journal_offset)
                lines = journal.read()
        except OSError:  # as in `save`
            return
        self._journal_offset += lines.rfind(b"\n") + 1  # the last line may be incomplete
        for path, key in _JOURNAL_LINE_PATTERN.findall(lines):
            if key.decode() in contents.episodes:
                contents.add_record(self.directory / path.decode(), key.decode())
        contents.raise_if_rejected()

    def check_exists(self) -> None:
        """Raise a FileNotFoundError unless a run has written to this directory."""
        if not (self.work_directory.is_dir() or _find_cell_directories(self.directory, "[!.]*/*/")):
            nested_stores = ", ".join(map(str, find_stores(self.directory)))
            hint = f". These are stores: {nested_stores}" if nested_stores else ""
            raise FileNotFoundError(f"there is no store at {self.directory}{hint}")

    def create_work_directory(self) -> None:
        """Create the directory for checkpoints and locks, with a .gitignore."""
        self.work_directory.mkdir(parents=True, exist_ok=True)
        write_atomic(self.work_directory / ".gitignore", "*\n")

    def save(self, episode: Episode) -> Path:
        """Write the record of a finished episode, or the checkpoint of an unfinished one."""
        if not self.work_directory.is_dir():
            self.create_work_directory()
        content, checksum = records.encode(episode)
        checkpoint_path = self.get_work_path(episode.key, episode.seed, ".json")
        if episode.ended is None:
            write_atomic(checkpoint_path, content)
            return checkpoint_path
        cell_name = f"{make_slug(episode.game)}/{make_slug(episode.planner)}-{episode.key}"
        path = self.directory / (name := f"{cell_name}/{episode.seed!s:.20}-{checksum[:8]}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, content, temporary_directory=self.work_directory)
        # Without this line in the journal, a concurrent run merely plays the episode again.
        with contextlib.suppress(OSError), self._journal_path.open("ab") as journal:
            journal.write(f"{name}\n".encode())
        checkpoint_path.unlink(missing_ok=True)
        return path

    def read_checkpoint(self, key: str, seed: int) -> Episode | None:
        """Return the unfinished episode, if any. An unusable one raises an error with its path."""
        path = self.get_work_path(key, seed, ".json")
        try:
            episode = records.decode(path.read_bytes())
            if (episode.key, episode.seed) != (key, seed):
                raise DamagedRecordError(
                    f"expected key {key} and seed {seed}, not {episode.key} and {episode.seed}"
                )
        except FileNotFoundError:
            return None
        except (DamagedRecordError, UnsupportedVersionError) as error:
            raise type(error)(f"cannot use {path}: {error}") from None
        return episode

    def get_work_path(self, key: str, seed: int, suffix: str) -> Path:
        return self.work_directory / f"{key}-{hash_json(seed)}{suffix}"

    def quarantine_record(self, path: Path) -> None:
        """Keep a damaged record for inspection, under a name that is no longer read."""
        with contextlib.suppress(FileNotFoundError):
            path.replace(path.with_suffix(".damaged"))


def find_stores(directory: PathLike) -> list[Path]:
    """Return the stores at or below `directory`."""
    cell_directories = _find_cell_directories(expand_path(directory), "**/*/")
    return sorted({path.parent.parent for path, _ in cell_directories})


def _find_cell_directories(root: Path, pattern: str) -> list[tuple[Path, str]]:
    """Return each cell's directory that matches the glob `pattern`, with its key."""
    matches = ((path, CELL_DIRECTORY_PATTERN.fullmatch(path.name)) for path in root.glob(pattern))
    return sorted((path, match[1]) for path, match in matches if match)
