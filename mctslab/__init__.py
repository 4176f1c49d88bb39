"""Planning with macro actions: UCT, CA-k, VTS and CTW-UCT, on toy games and Atari."""

import importlib
from typing import TYPE_CHECKING

from mctslab._jit.compilation import interpreted, piece
from mctslab.ctw import CTW
from mctslab.experiments import Episode, load_episodes, load_scores, load_trajectories, play, run
from mctslab.extensions import load_extension
from mctslab.games import CompiledGame, Game, gym_envs, screens
from mctslab.planners import CA, CTWUCT, CTWUCT1, CTWUCT2, CTWUCT3, UCT, VTS, Random
from mctslab.registry import make, planner
from mctslab.search import Agent, Decision, Planner, Tree

if TYPE_CHECKING:
    from mctslab import lab, stats, toolbox, viz
    from mctslab.extras.planners.adaptive import Adaptive
    from mctslab.extras.planners.iterated_width import IW, PIW
    from mctslab.extras.planners.macro_uct import MacroUCT, Option

__all__ = [
    "CA",
    "CTW",
    "CTWUCT",
    "CTWUCT1",
    "CTWUCT2",
    "CTWUCT3",
    "IW",
    "PIW",
    "UCT",
    "VTS",
    "Adaptive",
    "Agent",
    "CompiledGame",
    "Decision",
    "Episode",
    "Game",
    "MacroUCT",
    "Option",
    "Planner",
    "Random",
    "Tree",
    "interpreted",
    "lab",
    "load_episodes",
    "load_scores",
    "load_trajectories",
    "make",
    "piece",
    "planner",
    "play",
    "run",
    "screens",
    "stats",
    "toolbox",
    "viz",
]

gym_envs.register_environments()


def __getattr__(name: str) -> object:
    """Import the optional parts, and those that need pandas or matplotlib, on first use."""
    if name in ("lab", "stats", "toolbox", "viz"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in __all__:
        return load_extension(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
