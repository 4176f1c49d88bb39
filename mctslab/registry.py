"""The built-in games and planners by name."""

import dataclasses
import re
from typing import Any

import gymnasium

from mctslab import checks, planners
from mctslab.extensions import load_extension
from mctslab.games import CookieLover, Shooter, checked
from mctslab.search import Planner
from mctslab.settings import HasSettings

_TOY_GAME_CLASSES: dict[str, type] = {cls.name: cls for cls in (Shooter, CookieLover)}
GAME_NAMES = (*_TOY_GAME_CLASSES, "tic_tac_toe", "connect_four", "dungeon", "four_rooms")
_EXTRA_PLANNERS = "Adaptive", "IW", "PIW", "MacroUCT"
PLANNER_NAMES = (*planners.__all__, *_EXTRA_PLANNERS)  # class names


def make(
    game: object,
    model: str | None = None,
    *,
    see_hidden_state: bool = False,
    fully_observed: bool = False,
    **options: object,
) -> Any:
    """Return a game that every planner can play.

    Parameters
    ----------
    game : str, gymnasium.Env, pyspiel.Game or Game
        A built-in game's name ("shooter", "cookie_lover", "tic_tac_toe", "connect_four",
        "dungeon", "four_rooms"), an Atari ROM's name, a Gymnasium id or environment, or an
        OpenSpiel game. A user-defined game is validated and returned unchanged.
    model : {"console", "ale"}, optional
        The emulator of an Atari search's lookahead. The default is the JIT emulator, "console",
        if it supports the game. This changes the speed, and never a result.
    see_hidden_state : bool, default False
        Let the search see what a Gymnasium environment hides from its player.
    fully_observed : bool, default False
        Declare that a Gymnasium environment's observation shows all of its state.
    **options
        Constructor arguments of a game that is given by its name, such as ``frameskip=4``.

    Returns
    -------
    Game
        An object with `n_actions`, `reset` and `step`. Its class depends on `game`.

    Raises
    ------
    ValueError
        If the name or an option is unknown, or the search cannot plan in the environment.
    TypeError
        If `game` lacks a required member.

    Examples
    --------
    >>> game = ml.make("shooter")
    >>> state, reward, done = game.step(game.reset(seed=0), 1)
    >>> game.n_actions, done
    (18, False)
    """
    checks.check_bool("see_hidden_state", see_hidden_state)
    checks.check_bool("fully_observed", fully_observed)
    if isinstance(game, str):
        by_spelling = {name.replace("_", ""): name for name in GAME_NAMES}
        if name := by_spelling.get(re.sub(r"[\s_-]", "", game).lower()):
            game, options = (_TOY_GAME_CLASSES.get(name) or load_extension(name))(**options), {}
        else:
            from mctslab.games import atari  # imports ale-py, which other games do not need

            if atari.resolve_name(game):
                return atari.make(game, model, **options)
            if game not in gymnasium.registry:
                choices = *gymnasium.registry, *GAME_NAMES, *atari.list_rom_ids()
                raise checks.make_unknown_name_error("game", game, choices)
            game, options = gymnasium.make(game, **options), {}  # type: ignore[arg-type]
    if model is not None:
        raise ValueError(f"model={model!r} applies only to an Atari game given by its name")
    if options:
        arguments = ", ".join(f"{key}={value!r}" for key, value in options.items())
        raise ValueError(f"{arguments} applies only to a game given by its name")
    if isinstance(game, gymnasium.Env):
        game = load_extension("GymGame")(game, see_hidden_state, fully_observed)
    elif hasattr(game, "new_initial_state"):
        game = load_extension("adapt_openspiel")(game)
    checked(game)
    return game


def planner(name: str, /, **settings: object) -> Any:
    """Return a built-in planner by its name.

    Parameters
    ----------
    name : str
        Such as "UCT", "CA8", "VTS", "CTW-UCT2", "Adaptive", "IW(1)" or "Random", in any case.
    **settings
        Keywords of the planner's class. Random ignores those of a search, so that one set of
        settings serves a list of names.

    Returns
    -------
    Agent
        The planner. Its class depends on `name`.

    Raises
    ------
    ValueError
        If `name` is unknown, or a setting is out of range.

    Examples
    --------
    >>> ml.planner("ca8", simulations=64)
    CA(k=8, simulations=64)
    """
    spelling = re.sub(r"[\s_-]|\(1\)$", "", str(name)).upper()
    if match := re.fullmatch(r"CA(\d+)", spelling):
        return get_class("CA")(k=int(match[1]), **settings)
    class_names = {each.upper(): each for each in PLANNER_NAMES if each not in ("CA", "MacroUCT")}
    if spelling not in class_names:
        labels = [planner(each).label for each in class_names.values()]
        fixed_lengths = (f"CA{2**power}" for power in range(7))
        raise checks.make_unknown_name_error("planner", name, [*labels, *fixed_lengths])
    if spelling == "RANDOM":
        ignored = {field.name for field in dataclasses.fields(Planner)} - {"name"}
        settings = {key: value for key, value in settings.items() if key not in ignored}
    return get_class(class_names[spelling])(**settings)


def get_class(name: str) -> Any:
    """Return the built-in planner or tool class that an episode's settings call `name`."""
    if name in _EXTRA_PLANNERS:
        return load_extension(name)
    found = vars(planners if name in PLANNER_NAMES else load_extension("toolbox")).get(name)
    if not (isinstance(found, type) and issubclass(found, HasSettings)):
        raise ValueError(f"there is no built-in planner or tool with the class {name!r}")
    return found
