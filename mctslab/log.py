"""The logger of status lines. It writes to stderr, unless a user changes its handlers or level."""

import logging
import sys


def escape_control_characters(text: str) -> str:
    """Return `text` with its control characters escaped, so that a terminal only displays it."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, since notebooks and test runners replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        lines = map(escape_control_characters, self.format(record).split("\n"))
        print(*lines, sep="\n", file=sys.stderr, flush=True)


logger = logging.getLogger("mctslab")
logger.addHandler(_StderrHandler())
logger.setLevel(logging.INFO)
logger.propagate = False
