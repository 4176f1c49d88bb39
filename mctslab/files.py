"""Path expansion, and the atomic write that mctslab uses for every file."""

import os
import time
import uuid
from pathlib import Path

type PathLike = str | os.PathLike[str]

REPLACE_TIMEOUT_SECONDS = 10.0


def expand_path(path: PathLike) -> Path:
    """Return `path` with a leading ``~`` replaced by the home directory."""
    return Path(path).expanduser()


def write_atomic(
    path: PathLike,
    content: bytes | str,
    temporary_directory: Path | None = None,
    mode: int = 0o666,
) -> None:
    """Replace the file at `path` with `content`, or leave it unchanged if anything fails.

    The content is written to a file in `temporary_directory`, by default beside `path`, and is
    then renamed. `mode` holds the permission bits before the umask.
    """
    target = expand_path(path).resolve()  # preserves a symbolic link
    temporary = (temporary_directory or target.parent) / f".{uuid.uuid4().hex}.tmp"
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        _replace_file(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def _replace_file(source: Path, target: Path) -> None:
    """Rename `source`. Windows denies that for as long as another process has `target` open."""
    deadline = time.monotonic() + REPLACE_TIMEOUT_SECONDS
    while True:
        try:
            return os.replace(source, target)
        except PermissionError as error:
            if not hasattr(error, "winerror") or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
