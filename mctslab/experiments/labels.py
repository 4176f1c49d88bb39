"""The labels and columns that distinguish the variants of a game or a planner in a score table."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from mctslab.experiments.episode import Episode
from mctslab.experiments.identity import contains_digest
from mctslab.experiments.schema import AttributesByDigest, EpisodeSettings, JsonObject, hash_json

type FlatSettings = dict[str, object]

_CODE_KEYS = "vouch", "namesake"  # these identify user code
_METADATA_KEYS = "class", "name", "code", "rom_hash", *_CODE_KEYS


class Variant(NamedTuple):
    """A game and a planner under one key, with their settings as flat dicts."""

    game: str
    planner: str
    key: str
    game_settings: FlatSettings
    planner_settings: FlatSettings
    code_version: FlatSettings  # of the user's code in either

    @classmethod
    def from_settings(
        cls, labels: tuple[str, str], settings: EpisodeSettings, attributes: AttributesByDigest
    ) -> Variant:
        game: JsonObject = {**settings["game"]}
        planner: JsonObject = {**settings["planner"], "max_frames": settings["max_frames"]}
        if "rom_hash" in game:
            from mctslab.games.atari import Options  # imports ale-py

            game["parameters"] = vars(Options.from_stored_settings({})) | game.get("parameters", {})
        code_version = {name: value for name, value in settings.items() if name in _CODE_KEYS}
        if contains_digest(planner):
            planner |= code_version
        flat_settings = _flatten_settings(game, attributes), _flatten_settings(planner, attributes)
        return cls(*labels, hash_json(settings), *flat_settings, code_version)

    @classmethod
    def from_episode(cls, episode: Episode) -> Variant:
        labels = episode.game, episode.planner
        return cls.from_settings(labels, episode.settings, episode.attributes)


def get_distinct_labels(variants: list[Variant]) -> dict[tuple[str, str], tuple[str, str]]:
    """Return game and planner labels by planner label and key. No pair of them covers two keys.

    A label gains each setting that varies under it within one game, and gains it in every game.
    """
    # A version that no planner's code can account for is the game's.
    game_versions = defaultdict(set)
    for variant in variants:
        if "vouch" not in variant.planner_settings:
            game_versions[variant.game].add(tuple(variant.code_version.values()))
    games = _add_suffixes(
        (game, None, settings | (code_version if len(game_versions[game]) > 1 else {}))
        for game, _, _, settings, _, code_version in variants
    )
    planners = _add_suffixes(
        (variant.planner, game, variant.planner_settings)
        for variant, game in zip(variants, games, strict=True)
    )
    return {
        (variant.planner, variant.key): (game, planner)
        for variant, game, planner in zip(variants, games, planners, strict=True)
    }


def get_varying_settings(variants: list[Variant]) -> dict[str, dict[str, object]]:
    """Return, by name and key, each setting that varies within one game and planner class."""
    values: dict[str, dict[str, object]] = defaultdict(dict)
    distinct_texts: dict[tuple[str, str, object], set[str]] = defaultdict(set)
    for game, _, key, game_settings, planner_settings, _ in variants:
        for prefix, settings in ("game.", game_settings), ("", planner_settings):
            for name, value in settings.items():
                if name.rpartition(".")[2] not in _METADATA_KEYS:
                    is_scalar = isinstance(value, int | float | str)
                    values[prefix + name][key] = value if is_scalar else _abbreviate_value(value)
                    scope = "" if prefix else planner_settings["class"]
                    distinct_texts[prefix + name, game, scope].add(_abbreviate_value(value))
    return {name: values[name] for (name, *_), texts in distinct_texts.items() if len(texts) > 1}


def _add_suffixes(rows: Iterable[tuple[str, Hashable, FlatSettings]]) -> list[str]:
    """Return `CA8 (simulations=64)` for the row of a CA8, if another in its scope has 256."""
    labels, groups = [], defaultdict(list)
    for label, scope, settings in rows:
        texts = {name: _abbreviate_value(value) for name, value in settings.items()}
        labels.append((label, texts))
        groups[label, scope].append(texts)
    suffix_names: dict[str, dict[str, None]] = defaultdict(dict)
    for (label, _), group in groups.items():
        all_names = dict.fromkeys(name for texts in group for name in texts)
        varying = [name for name in all_names if _count_distinct(group, [name]) > 1]
        readable = [name for name in varying if name.rpartition(".")[2] != "code"]
        needs_digests = _count_distinct(group, readable) < _count_distinct(group, varying)
        suffix_names[label] |= dict.fromkeys(varying if needs_digests else readable)
    suffixes = (
        ", ".join(f"{name}={texts.get(name)}" for name in suffix_names[label])
        for label, texts in labels
    )
    return [
        f"{label} ({suffix})" if suffix else label
        for (label, _), suffix in zip(labels, suffixes, strict=True)
    ]


def _count_distinct(rows: list[dict[str, str]], names: list[str]) -> int:
    return len({tuple(map(row.get, names)) for row in rows})


def _flatten_settings(settings: JsonObject, attributes: AttributesByDigest) -> FlatSettings:
    """Replace each nested tool or user object by its name and dotted keys: `RAVE.equivalence`."""
    flat = {name: value for name, value in settings.items() if name != "parameters"}

    def add_setting(name: str, value: object) -> None:
        while name in flat:
            name += "'"
        flat[name] = value

    def add_nested(prefix: str, nested: JsonObject, excluded_name: str) -> None:
        for name, value in _flatten_settings(nested, attributes).items():
            if name != excluded_name:
                add_setting(f"{prefix}.{name}", value)

    parameters = settings.get("parameters", {})
    for name, value in (attributes.get(settings.get("code", ""), {}) | parameters).items():
        items = value if isinstance(value, list) else [value]
        if isinstance(value, dict) and value.keys() == {"name", "code"}:
            add_setting(name, value["name"])
            add_nested(name, value, "name")
        elif items and all(isinstance(item, dict) and "class" in item for item in items):
            add_setting(name, " + ".join(str(item["class"]) for item in items))
            for item in items:
                # A planner with tools repeats the settings of its base planner.
                pairs = item.get("parameters", {}).items()
                unique = dict(pair for pair in pairs if pair not in parameters.items())
                add_nested(item["class"], item | {"parameters": unique}, "class")
        elif (name, value) not in flat.items():
            add_setting(name, value)
    return flat


def _abbreviate_value(value: object) -> str:
    text = json.dumps(value)
    return text.strip('"') if len(text) <= 24 else hash_json(value)[:8]
