"""Warns of a member whose name resembles that of an optional one, which the game lacks."""

import difflib
import functools
import inspect
import warnings

from mctslab.games.protocol import OPTIONAL_ATTRIBUTES, OPTIONAL_METHODS


def warn_of_misspellings(game: object) -> None:
    """Warn, and do not raise: such a member may be a valid helper."""
    for name, intended in _find_similar_names(frozenset(dir(game))):
        value = getattr(game, name)
        if _matches_signature(value, intended):
            warnings.warn(
                f"{type(game).__name__} has {name}, which mctslab does not read. Did you mean "
                f"{intended}? If not, set {intended} = None in the class",
                stacklevel=1,
            )


def _matches_signature(value: object, member: str) -> bool:
    if not callable(value) or member in OPTIONAL_ATTRIBUTES:
        return not callable(value) and member in OPTIONAL_ATTRIBUTES
    _, *arguments = inspect.signature(OPTIONAL_METHODS[member]).parameters
    try:
        inspect.signature(value).bind(*arguments)
    except TypeError, ValueError:
        return False
    return True


@functools.lru_cache(maxsize=256)
def _find_similar_names(names: frozenset[str]) -> list[tuple[str, str]]:
    """Return the pairs of a name and a missing member that differ by about one character."""
    members = {*OPTIONAL_ATTRIBUTES, *OPTIONAL_METHODS}
    unknown = sorted(name for name in names - members if not name.startswith("_"))
    return [(name, each) for name in unknown for each in members - names if _is_similar(name, each)]


def _is_similar(name: str, member: str) -> bool:
    name, member = (word.replace("_", "").lower() for word in (name, member))
    is_close = difflib.SequenceMatcher(None, name, member).ratio() > 0.8
    # One character makes another word of a short name, as in "keys".
    return name == member or (is_close and len(member) > 4 and abs(len(name) - len(member)) < 2)
