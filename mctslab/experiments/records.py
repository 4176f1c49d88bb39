"""Serializes an episode. docs/store.md specifies the format, which later releases must read."""

import json
from types import UnionType

from mctslab.experiments.episode import Episode
from mctslab.experiments.schema import hash_json

FORMAT = "mctslab episode"
VERSION = 1

_FIELD_TYPES: dict[str, type | UnionType] = {
    "game": str,
    "planner": str,
    "seed": int,
    "score": float,
    "ended": str | None,
    "steps": int,
    "frames": int,
    "lookahead_frames": int,
    "seconds": float,
    "made_with": dict,
    "settings": dict,
}
_SEQUENCE_FIELDS = ("actions", "rewards", "lengths")


class DamagedRecordError(ValueError):
    """The record is corrupt, so its episode counts as missing."""


class UnsupportedVersionError(ValueError):
    """The record has a newer format version, so only a later release can validate it."""


def encode(episode: Episode) -> tuple[bytes, str]:
    """Return the record, with one field per line, and its checksum."""
    record: dict[str, object] = {"format": FORMAT, "version": VERSION}
    record |= {name: getattr(episode, name) for name in _FIELD_TYPES}
    record |= {name: getattr(episode, f"packed_{name}") for name in _SEQUENCE_FIELDS}
    if isinstance(episode.memory, list):
        record["memory"] = episode.memory
    if episode.attributes:
        record["attributes"] = episode.attributes
    record["checksum"] = checksum = hash_json(record)
    lines = (
        f'"{name}": {json.dumps(value, separators=(",", ":"), allow_nan=False)}'
        for name, value in record.items()
    )
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode(), checksum


def decode(content: bytes) -> Episode:
    """Return the episode of a record, after validating its format and checksum."""
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DamagedRecordError(f"invalid JSON ({error})") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise DamagedRecordError(f"expected a JSON object with format={FORMAT!r}")
    version = record.get("version")
    if isinstance(version, int) and version > VERSION:
        raise UnsupportedVersionError(
            f"the record has format {version}, and this mctslab reads formats up to {VERSION}"
        )
    if (checksum := record.pop("checksum", None)) != hash_json(record):
        raise DamagedRecordError(f"the content does not match checksum={checksum!r:.40}")
    for name, field_type in (_FIELD_TYPES | dict.fromkeys(_SEQUENCE_FIELDS, dict)).items():
        if name not in record or not isinstance(record[name], field_type):
            raise DamagedRecordError(f"the field {name!r} is missing or has the wrong type")
    return Episode(
        **{name: record[name] for name in _FIELD_TYPES},
        **{f"packed_{name}": record[name] for name in _SEQUENCE_FIELDS},
        attributes=record["attributes"] if isinstance(record.get("attributes"), dict) else {},
        memory=record["memory"] if isinstance(record.get("memory"), list) else None,
    )
