"""The ROMs that ale-py ships, and the resolution of game names to them."""

import inspect
import re
from pathlib import Path
from typing import Any

import gymnasium
from ale_py import ALEInterface, AtariEnv, roms
from gymnasium.envs.registration import EnvSpec

from mctslab.games.gym_envs import ATARI_ENTRY_POINT

_ENTRY_POINTS = AtariEnv, "ale_py.env:AtariEnv", "ale_py:AtariEnv", ATARI_ENTRY_POINT
# Arguments of AtariEnv that affect neither rewards nor termination.
_IGNORED = "obs_type", "render_mode", "sound_obs", "continuous_action_threshold"


def list_rom_ids() -> list[str]:
    """List the ROMs of the installed ale-py.

    Returns
    -------
    list of str
        The sorted ids, such as "ms_pacman".
    """
    return sorted(roms.get_all_rom_ids())


def resolve_name(name: str) -> tuple[str, dict[str, Any]] | None:
    """Resolve a game's name to its ROM, and to the options that the name implies.

    Parameters
    ----------
    name : str
        A ROM's name, such as "ms-pacman" or "MsPacman", implies no options. A Gymnasium id, such
        as "ALE/MsPacman-v5", implies its registered arguments and the defaults of `AtariEnv`.

    Returns
    -------
    tuple of (str, dict) or None
        The ROM's id and the options, or None if `name` is not an Atari game.

    Raises
    ------
    ValueError
        If a Gymnasium id has continuous actions or additional wrappers.
    """
    if spec := gymnasium.registry.get(name):
        return _read_spec(spec) if spec.entry_point in _ENTRY_POINTS else None
    roms_by_name = {_strip_separators(rom): rom for rom in list_rom_ids()}
    rom = roms_by_name.get(_strip_separators(name.strip().lower()))
    return None if rom is None else (rom, {})


def _read_spec(spec: EnvSpec) -> tuple[str, dict[str, Any]]:
    arguments = inspect.signature(AtariEnv).bind(**spec.kwargs)
    arguments.apply_defaults()
    options = {name: value for name, value in arguments.arguments.items() if name not in _IGNORED}
    if options.pop("continuous") or spec.additional_wrappers:
        raise ValueError(
            f"{spec.id} has continuous=True or additional_wrappers, which are unsupported. "
            f"Use ml.make({options['game']!r}) with the options that you need"
        )
    return options.pop("game"), options | {"max_episode_steps": spec.max_episode_steps}


def _strip_separators(name: str) -> str:
    return re.sub(r"[-_ ]", "", name)


def get_rom_path(rom: str) -> Path:
    """Return the path of a ROM that ale-py supports. Loading any other would exit the process."""
    try:
        path = roms.get_rom_path(rom)
    except FileNotFoundError as error:
        raise ValueError(
            f"this ale-py has no ROM for {rom!r}. Install ale-py with pip, whose build has them"
        ) from error
    if path is None or not ALEInterface.isSupportedROM(path):
        raise ValueError(f"ale-py lists the ROM {rom!r} but cannot play it")
    return path
