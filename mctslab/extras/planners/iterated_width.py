"""IW(1) (Lipovetzky, Ramirez and Geffner, 2015) and p-IW(1) (Shleyfman, Tuisov and Domshlak, 2016).

Both search breadth first, and expand only novel states. For IW(1), a state is novel if its RAM has
an atom not seen before. For p-IW(1), an atom reached with more reward than before counts too.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mctslab import checks
from mctslab.extras.planners.layers import ATOM_COUNT, LayeredPlanner, LayeredSearch
from mctslab.games.checked_game import CheckedGame
from mctslab.search.nodes import ROOT
from mctslab.search.planner import MAX_FRAME_BUDGET, MAX_HORIZON
from mctslab.search.tree import History, Tree
from mctslab.settings import setting

UNIT_WEIGHTS = np.ones(ATOM_COUNT, np.int64)


@dataclass(frozen=True, kw_only=True, repr=False)
class IW(LayeredPlanner):
    """IW(1): breadth-first search that expands only states with a new value in a byte of the RAM.

    It plays the first action of the path to the best state found. The next decision replays the
    rest of that path, and expands each state on it, novel or not. The defaults are the published
    settings.

    Parameters
    ----------
    frame_budget : int, default 150_000
        The simulated frames of one decision, from `horizon` to 10 million.
    horizon : int, default 1500
        The maximum depth of the search, in frames.
    discount : float, default 0.995
        The discount of each step.

    Raises
    ------
    ValueError
        If a setting is out of range. A search raises it if the game is not an Atari game.

    Examples
    --------
    >>> ml.IW(frame_budget=15_000).label
    'IW(1)'
    """

    frame_budget: int = 150_000
    horizon: int = setting(1500, checks.check_integer, 1, MAX_HORIZON)
    discount: float = setting(0.995, checks.check_real, 0, 1)

    is_prioritised: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_field("frame_budget", checks.check_integer, self.horizon, MAX_FRAME_BUDGET)

    def build_tree(self, game: CheckedGame, state: object, seed: int, history: History) -> Tree:
        """Expand the novel states, layer by layer, until the budget or the horizon is reached."""
        if game.rom_hash is None:
            raise ValueError(f"{self.label} needs an Atari game's RAM, and {game.name} has none")
        search = LayeredSearch(self, game, state, seed, history)
        search.replay_path(np.arange(search.size))
        previous_path = np.flatnonzero(~search.nodes["done"][: search.size])  # a node per depth
        best_rewards = np.full(ATOM_COUNT, -np.inf)  # with which each atom has been reached
        best_rewards[search.get_atoms(ROOT)], layer = 0.0, previous_path[:1]
        for depth in range(1, search.horizon + 1):
            children = search.expand_layer(layer, game.n_actions)
            rewards = search.path_rewards[children] * self.is_prioritised
            order = np.argsort(-rewards, kind="stable")
            children, rewards = children[order], rewards[order]
            is_novel = search.update_novelty(children, rewards, best_rewards, UNIT_WEIGHTS) > 0
            layer = np.append(previous_path[depth : depth + 1], children[is_novel])
            if not (layer.size and search.remaining_steps):
                break
        nodes = np.arange(ROOT + 1, search.size)
        is_alive = ~(search.nodes["done"][nodes] & search.terminal_on_life_loss)
        order = np.lexsort((search.nodes["depth"][nodes], search.path_rewards[nodes], is_alive))
        return search.create_tree(nodes[order[-1]], frontier=nodes[:0])

    @property
    def has_notes_in_memory(self) -> bool:
        """True, since it keeps the path to its best state."""
        return True

    def _get_default_label(self) -> str:
        return "p-" * self.is_prioritised + "IW(1)"


@dataclass(frozen=True, kw_only=True, repr=False)
class PIW(IW):
    """p-IW(1): `IW` that also expands a state if it reaches a known value with a higher reward.

    Raises
    ------
    ValueError
        If a setting is out of range. A search raises it if the game is not an Atari game.

    Examples
    --------
    >>> ml.PIW(frame_budget=15_000).label
    'p-IW(1)'
    """

    is_prioritised = True
