"""Atari 2600 games. ale-py plays them, and a JIT emulator runs the lookahead of those it can."""

import dataclasses
from typing import Any

from mctslab import checks
from mctslab.games.atari.console.games import GAMES
from mctslab.games.atari.differential_check import Mismatch
from mctslab.games.atari.fast import FastAtari
from mctslab.games.atari.game import Atari
from mctslab.games.atari.options import Options
from mctslab.games.atari.roms import list_rom_ids, resolve_name

__all__ = ["Atari", "Mismatch", "Options", "console_games", "list_rom_ids", "make", "resolve_name"]

_EPISODE_LIMITS = "max_num_frames_per_episode", "max_episode_steps"  # from a Gymnasium id


def console_games() -> list[str]:
    """List the games that the JIT emulator supports.

    Returns
    -------
    list of str
        The sorted ids of the ROMs whose default is `model="console"`.

    Examples
    --------
    >>> from mctslab.games.atari import console_games
    >>> console_games()[:3]
    ['alien', 'amidar', 'assault']
    """
    return sorted(GAMES)


def make(name: str, model: str | None = None, **options: Any) -> Atari:
    """Create an Atari game.

    Parameters
    ----------
    name : str
        A ROM's name, such as "ms_pacman" or "MsPacman", or a Gymnasium id.
    model : {"console", "ale"}, optional
        The emulator for lookahead: the JIT emulator or ale-py. The default is the JIT emulator
        where it supports the game. The choice never changes a result.
    **options
        The fields of `Options`. They override those that a Gymnasium id implies.

    Returns
    -------
    Atari
        The game. Nothing is compiled until its first step or search.

    Raises
    ------
    ValueError
        If `name`, `model` or an option is unknown or out of range, or the game is unsupported.
    TypeError
        If an option has the wrong type.

    Examples
    --------
    >>> from mctslab.games import atari
    >>> atari.make("Pong", frameskip=4)
    Atari('pong', model='console', frameskip=4)
    """
    resolved = resolve_name(name)
    if resolved is None:
        raise ValueError(f"name={name!r} is not a game of ale-py")
    rom, implied_options = resolved
    if model not in (None, "ale", "console"):
        raise ValueError(f'model must be "ale" or "console", not {model!r}')
    if model == "console" and rom not in GAMES:
        raise ValueError(f'model="console" does not support {rom}: use model="ale"')
    option_names = [field.name for field in dataclasses.fields(Options)]
    for option in options.keys() - set(option_names):
        raise checks.make_unknown_name_error("option of an Atari game", option, option_names)
    if isinstance(frameskip := (implied_options | options).get("frameskip"), tuple | list):
        raise ValueError(
            f"{name} has frameskip={frameskip}, but a random number of frames is unsupported. "
            "Pass an integer frameskip, or use the game's ALE/...-v5 id"
        )
    game_class = FastAtari if rom in GAMES and model != "ale" else Atari
    frame_limit, step_limit = (implied_options.pop(key, None) for key in _EPISODE_LIMITS)
    game_options = Options(**implied_options | options)
    limits = filter(None, [frame_limit, step_limit and step_limit * game_options.frameskip])
    return game_class(rom, game_options, min(limits, default=None))
