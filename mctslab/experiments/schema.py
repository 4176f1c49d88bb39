"""The JSON settings of an episode, and their hash. docs/store.md specifies both."""

import hashlib
import json
from typing import Any, NotRequired, Required, TypedDict

type JsonObject = dict[str, Any]
type Scalar = bool | int | float | str | None
type AttributesByDigest = dict[str, dict[str, Scalar]]


class GameSettings(TypedDict, total=False):
    """A built-in game has `version`. Any other has `code`, the digest of its data."""

    name: Required[str]
    rom_hash: str
    version: int | None
    parameters: JsonObject
    outcomes: bool
    code: str


PlannerSettings = TypedDict(
    "PlannerSettings",
    {"class": Required[str], "version": int, "parameters": JsonObject, "code": str},
    total=False,
)


class EpisodeSettings(TypedDict):
    """Everything that determines an episode, except its seed."""

    game: GameSettings
    planner: PlannerSettings
    max_frames: int
    vouch: NotRequired[str]  # the version of the user's code
    namesake: NotRequired[int]  # the collision index, among cells that differ only in their code


def hash_json(content: object) -> str:
    """Return 16 hex digits for JSON content, independent of its whitespace and key order."""
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]
