"""The command line: `mctslab reproduce`, `run`, `verify` and `bench`."""

import warnings
from collections.abc import Sequence

from mctslab.cli.arguments import create_parser
from mctslab.experiments import NotConfirmed
from mctslab.log import logger


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Return 0 on success, 1 on failure, 2 for invalid input, 130 after Ctrl-C."""
    options = create_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning(
                f"mctslab: warning: {message}"
            )
            return int(options.command(options))
    except KeyboardInterrupt as interrupt:
        logger.warning(f"\nmctslab: {str(interrupt) or 'Interrupted. Run again to resume.'}")
        return 130
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        logger.error(f"mctslab: error: {error}")
        return 2 if isinstance(error, NotConfirmed | TypeError | ValueError) else 1
