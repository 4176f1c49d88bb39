"""Checks of users' arguments. Each error names the parameter, its valid range and its value."""

import difflib
import math
import numbers
from collections.abc import Iterable

MAX_LISTED_CHOICES = 20


def check_integer(
    name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf
) -> int:
    """Return `value` as an int, or raise if it is not an integer from `minimum` to `maximum`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not minimum <= int(value) <= maximum:
        raise ValueError(f"{name} must be {_format_range(minimum, maximum)}, not {value}")
    return int(value)


def check_bool(name: str, value: object) -> bool:
    """Return `value`, or raise if it is neither True nor False."""
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return value


def check_real(name: str, value: object, minimum: float, maximum: float = math.inf) -> float:
    """Return `value` as a float, or raise if it is not finite and from `minimum` to `maximum`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not (math.isfinite(value) and minimum <= float(value) <= maximum):
        valid_range = _format_range(minimum, maximum)
        raise ValueError(f"{name} must be finite and {valid_range}, not {value}")
    return float(value)


def check_callable[T](name: str, value: T) -> T:
    """Return `value`, or raise if it cannot be called."""
    if not callable(value):
        raise TypeError(f"{name} must be a function, not {value!r}")
    return value


def make_unknown_name_error(kind: str, name: object, choices: Iterable[str]) -> ValueError:
    """Return the error for a `name` that is not among `choices`, with the closest match."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    message = f"unknown {kind} {name!r}."
    if matches:
        message += f" Did you mean {by_lower_case[matches[0]]!r}?"
    if len(by_lower_case) <= MAX_LISTED_CHOICES:
        message += f" Choose from: {', '.join(by_lower_case.values())}."
    return ValueError(message)


def _format_range(minimum: float, maximum: float) -> str:
    if minimum == -math.inf:
        return "real" if maximum == math.inf else f"at most {maximum:,}"
    return f"at least {minimum:,}" if maximum == math.inf else f"from {minimum:,} to {maximum:,}"
