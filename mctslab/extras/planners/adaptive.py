"""Adaptive: a planner with no time scale to choose. It is not from the thesis."""

import dataclasses
from dataclasses import dataclass
from typing import Self

from mctslab import checks
from mctslab.extras.planners.many_plans import ManyPlansSearch
from mctslab.extras.planners.single_plan import SinglePlanSearch
from mctslab.games.checked_game import CheckedGame, checked
from mctslab.planners.vts import VTS
from mctslab.search.tree import History, Tree
from mctslab.settings import setting

MAX_DEFAULT_FRAME_BUDGET = 150_000  # for many plans, if the budget is given in simulations
_VTS_SETTINGS = ("simulations", "frame_budget", "horizon", "discount")
_SINGLE_PLAN_SETTINGS = ("holds", "edit_share", "shift_share", "keeps_plan")


@dataclass(frozen=True, kw_only=True, repr=False)
class Adaptive(SinglePlanSearch):
    """A planner that keeps plans (action sequences) between decisions, and improves them at each.

    On Atari it keeps many plans, and elsewhere one. In a game with chance the highest sampled
    return is biased upwards, so there it searches as `VTS` does. It has its own search steps:
    `exploration`, `rollout`, `final_move`, `selection` and `backup` must keep their defaults.

    Parameters
    ----------
    many_plans : bool, default True
        False selects the single-plan search on Atari too. So does a change to `holds`,
        `edit_share`, `shift_share` or `keeps_plan`, which are that search's settings.

    Raises
    ------
    ValueError
        If a setting is out of range or replaces a search step. A search raises it if the game has
        legal moves or turns.
    TypeError
        If a setting has the wrong type.

    Examples
    --------
    >>> game = ml.make("dungeon")
    >>> with ml.interpreted():
    ...     tree = ml.Adaptive(simulations=20, horizon=10).search(game, game.reset(0))
    >>> len(tree.notes["plan"]), tree.notes["plan"][0] == tree.best_action
    (10, True)
    """

    many_plans: bool = setting(True, checks.check_bool, formerly=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(getattr(self, name) != getattr(Adaptive, name) for name in _SINGLE_PLAN_SETTINGS):
            object.__setattr__(self, "many_plans", False)

    def specialise_for(self, game: object) -> Self:
        """Return a copy whose label and `many_plans` describe the search that runs in `game`."""
        game = checked(game)
        name = f"VTS in place of {self.label}" if game.has_chance and not self.name else self.name
        many_plans = self.many_plans and bool(game.rom_hash) and not game.has_chance
        return dataclasses.replace(self, name=name, many_plans=many_plans)

    def build_tree(self, game: CheckedGame, state: object, seed: int, history: History) -> Tree:
        """Run the search that suits `game`."""
        if game.has_turns:
            raise ValueError(
                f"{self.label} cannot play {game.name}, which has legal moves or "
                "turns: a planned action may be illegal, or the opponent's to choose. Use UCT"
            )
        if game.has_chance:
            vts = VTS(**{name: getattr(self, name) for name in _VTS_SETTINGS})
            return vts.build_tree(game, state, seed, history)
        if self.many_plans and game.rom_hash:
            default_budget = min(self.simulations * self.horizon, MAX_DEFAULT_FRAME_BUDGET)
            budget = self.frame_budget or default_budget
            search = ManyPlansSearch(
                frame_budget=budget, horizon=self.horizon, discount=self.discount
            )
            return search.build_tree(game, state, seed, history)
        return super().build_tree(game, state, seed, history)
