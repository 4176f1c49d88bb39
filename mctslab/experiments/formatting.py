"""Formats names for file paths, and quantities for messages."""

import re


def make_slug(name: str) -> str:
    """Return `name` in a form that every file system accepts. Slugs are not unique."""
    slug = re.sub(r"[^a-z0-9]+", "_", name.lower())[:40].strip("_")
    is_reserved_on_windows = re.fullmatch(r"|con|prn|aux|nul|(com|lpt)\d", slug)
    return f"{slug}_" if is_reserved_on_windows else slug


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(seconds: float) -> str:
    for unit, unit_seconds in ("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.1f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
