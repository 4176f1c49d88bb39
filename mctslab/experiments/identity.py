"""Serializes a game and a planner to an episode's settings, and rebuilds built-ins from those.

A built-in is identified by its behaviour version. Any other object is identified by its name and
a digest of its data, under "code". For user code, a run adds the user's version, under "vouch".
"""

import functools
import math
import pickle
import types
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, TypeGuard

import gymnasium
import numpy as np

from mctslab.experiments.cell import AnyGame
from mctslab.experiments.digest import Digest, get_attributes, get_closure
from mctslab.experiments.packing import pack_sequence, unpack_sequence
from mctslab.experiments.schema import (
    AttributesByDigest,
    EpisodeSettings,
    GameSettings,
    JsonObject,
    PlannerSettings,
    Scalar,
)
from mctslab.games import TOY_GAMES, examples
from mctslab.games.checked_game import checked
from mctslab.provenance import is_built_in
from mctslab.registry import get_class, make
from mctslab.search.agent import Agent, TreeAgent
from mctslab.settings import HasSettings

MIN_PACKED_LENGTH = 32  # of a list of integers, such as an expert's actions

NO_DIGEST = "none"  # for an object that cannot be pickled, whose episodes are never stored


class Identity:
    """The settings of a game, a planner and a frame cap.

    With `digests` False, they contain only what depends on the installed mctslab and ROMs.

    Attributes
    ----------
    settings : EpisodeSettings
        The settings, without "vouch".
    user_code : list
        An identifier for each user-defined module, class and function in the game or planner.
    attributes : dict
        The scalar attributes of each digested object, by digest.
    error : str or None
        Why an object has no digest, if any has none.
    """

    def __init__(self, game: object, planner: Agent, max_frames: int, digests: bool = True) -> None:
        self._computes_digests = digests
        self.attributes: AttributesByDigest = {}
        self.user_code: list[Hashable] = []
        self.error: str | None = None
        self.settings: EpisodeSettings = {
            "game": self._serialize_game(game),
            "planner": self._serialize_planner(planner),
            "max_frames": max_frames,
        }

    def _serialize_game(self, game: Any) -> GameSettings:
        checked_game = checked(game)
        settings: GameSettings = {"name": checked_game.name}
        if checked_game.rom_hash:
            settings["rom_hash"] = checked_game.rom_hash
        if not checked_game.is_built_in:
            if checked_game.has_chance:  # records without this were planned with no outcome nodes
                settings["outcomes"] = True
            return settings | {"code": self._compute_digest(game, type(game).__name__)}
        settings["version"] = checked_game.version
        if checked_game.rom_hash:  # its attributes other than the options are emulators
            parameters = game.parameters
        else:
            parameters = self._serialize_value(get_attributes(game))
        return settings | {"parameters": parameters} if parameters else settings

    def _serialize_planner(self, planner: Agent) -> PlannerSettings:
        cls = type(planner)
        settings: PlannerSettings = {"class": cls.__name__}
        if not isinstance(planner, TreeAgent):
            return settings | {"code": self._compute_digest(planner, cls.__name__)}
        settings["version"] = planner.version
        settings["parameters"] = self._serialize_value(planner.get_stored_settings())
        if not is_built_in(cls):
            state = get_attributes(planner)
            state.pop("name", None)
            settings["code"] = self._compute_digest((cls, state), cls.__name__)
        return settings

    def _serialize_value(self, value: Any) -> Any:
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        cls = type(value)
        if _is_scalar(value):
            return value
        if cls in (list, tuple):
            if len(value) >= MIN_PACKED_LENGTH and set(map(type, value)) == {int}:
                return {"packed": pack_sequence(value)}
            return [self._serialize_value(item) for item in value]
        if cls is dict and all(type(name) is str for name in value):
            return {name: self._serialize_value(item) for name, item in value.items()}
        if isinstance(value, HasSettings) and is_built_in(cls):  # a nested planner or tool
            parameters = self._serialize_value(value.get_stored_settings())
            return {"class": cls.__name__, "version": cls.version, "parameters": parameters}
        definition = value if isinstance(value, types.FunctionType | type) else cls
        if isinstance(value, gymnasium.Env):  # named after the environment, not its wrapper
            definition = type(value.unwrapped)
        name = definition.__name__
        return {"name": name, "code": self._compute_digest(value, name)}

    def _compute_digest(self, value: object, name: str) -> str:
        if not self._computes_digests:
            return NO_DIGEST
        try:
            digest = Digest(value)
        except (TypeError, ValueError, pickle.PickleError) as error:
            self.error = f"{name} cannot be copied to a worker: {error}"
            return NO_DIGEST
        self.user_code += digest.user_code
        if scalars := _get_scalar_attributes(value):
            self.attributes[digest.hexdigest] = scalars
        return digest.hexdigest


def _get_scalar_attributes(value: object) -> dict[str, Scalar]:
    """Return the public attributes that a table can show or, for a function, its closure's."""
    attributes: Mapping[str, object]
    if isinstance(value, gymnasium.Env):
        env = value.unwrapped  # its attributes include its state, so its arguments are preferred
        attributes = env.spec.kwargs if env.spec else get_attributes(env)
    elif isinstance(value, functools.partial):
        attributes = value.keywords
    elif isinstance(value, types.FunctionType):
        attributes = get_closure(value)
    elif isinstance(value, tuple):
        attributes = dict(zip(getattr(value, "_fields", ()), value, strict=False))
    else:
        slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
        attributes = slots | get_attributes(value)
    public_attributes = {
        name: item.item() if isinstance(item, np.generic) else item
        for name, item in attributes.items()
        if not name.startswith("_")
    }
    return {name: item for name, item in public_attributes.items() if _is_scalar(item)}


def _is_scalar(value: object) -> TypeGuard[Scalar]:
    if type(value) is float:
        return math.isfinite(value)
    return type(value) in (type(None), bool, int, str)


def contains_digest(settings: object) -> bool:
    """Return whether `settings` identify any object by its digest, which cannot rebuild it."""
    return any("code" in nested for nested in _iterate_objects(settings))


def list_versions(settings: object) -> list[int]:
    """Return the behaviour versions of a planner and of its nested planners and tools."""
    return [nested["version"] for nested in _iterate_objects(settings) if "version" in nested]


def _iterate_objects(value: object) -> Iterator[JsonObject]:
    if isinstance(value, dict):
        yield value
        value = [value[name] for name in sorted(value)]
    for item in value if isinstance(value, list) else ():
        yield from _iterate_objects(item)


def rebuild_game(settings: GameSettings, model: str | None = None) -> AnyGame:
    """Return the built-in game that `settings` identify. `model` applies to an Atari game."""
    name, parameters = settings["name"], settings.get("parameters", {})
    if "rom_hash" in settings:
        from mctslab.games.atari import Options  # imports ale-py

        return make(name, model, **Options.from_stored_settings(parameters).settings())
    example_class = vars(examples).get(name)
    if isinstance(example_class, type) and is_built_in(example_class):
        return example_class(**parameters)
    game = make(name, see_hidden_state="guesses" not in parameters)
    if name in TOY_GAMES and settings["version"] < game.version:
        game = make(name, version=settings["version"])
    if not contains_digest(settings):
        vars(game).update(parameters)
    return game


def rebuild_planner(settings: PlannerSettings) -> Agent:
    """Return the built-in planner that `settings` identify."""
    return _deserialize_value(settings)


def _deserialize_value(value: object) -> Any:
    if isinstance(value, list):
        return tuple(map(_deserialize_value, value))
    if not isinstance(value, dict):
        return value
    if "class" in value:
        cls = get_class(value["class"])
        return cls.from_stored_settings(_deserialize_value(value["parameters"]))
    if "packed" in value:
        return unpack_sequence(value["packed"])
    return {name: _deserialize_value(item) for name, item in value.items()}
