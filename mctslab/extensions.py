"""The one hook through which a layer reaches the optional code above it.

An extension is imported when it is first used, so the replication imports none of them.
"""

import functools
import pkgutil
from typing import Any

_EXTENSIONS = {
    # For the search and its results.
    "create_search": "mctslab.extras.steps.builder:create_search",
    "TreeView": "mctslab.lab:TreeView",
    "Player": "mctslab.lab:Player",
    # For the registry of names.
    "Adaptive": "mctslab.extras.planners.adaptive:Adaptive",
    "IW": "mctslab.extras.planners.iterated_width:IW",
    "PIW": "mctslab.extras.planners.iterated_width:PIW",
    "MacroUCT": "mctslab.extras.planners.macro_uct:MacroUCT",
    "Option": "mctslab.extras.planners.macro_uct:Option",
    "toolbox": "mctslab.toolbox",
    "tic_tac_toe": "mctslab.extras.games.boards:TicTacToe",
    "connect_four": "mctslab.extras.games.boards:ConnectFour",
    "dungeon": "mctslab.extras.games.dungeon:Dungeon",
    "four_rooms": "mctslab.extras.games.four_rooms:FourRooms",
    "GymGame": "mctslab.extras.games.gym.adapter:GymGame",
    "adapt_openspiel": "mctslab.extras.games.openspiel:adapt_game",
}


@functools.cache
def load_extension(name: str) -> Any:
    """Import and return the class, function or module that is registered as `name`."""
    return pkgutil.resolve_name(_EXTENSIONS[name])
