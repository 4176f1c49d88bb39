"""Time-bounded A* (Björnsson, Bulitko and Sturtevant, 2009): a planner without simulations."""

import heapq
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from mctslab import checks
from mctslab._jit.generator import below, generator
from mctslab.games.checked_game import CheckedGame
from mctslab.search import History, Tree
from mctslab.search.agent import TreeAgent
from mctslab.search.planner import MAX_SIMULATIONS
from mctslab.settings import setting


class Progress(NamedTuple):
    """The state of an A* search, in a form that an agent's memory can hold."""

    parents: dict[Hashable, tuple[Hashable, int] | None]  # the previous state, and the action
    costs: dict[Hashable, int]
    # A heap of (estimated total cost, -cost, push count, done, state).
    frontier: list[tuple[float, int, int, bool, Hashable]]
    push_count: int

    @classmethod
    def from_state(cls, state: Hashable) -> Progress:
        return cls({state: None}, {state: 0}, [(0, 0, 0, False, state)], 0)


class AStar:
    """Resumable A* for the shortest path to a terminal state with a positive reward."""

    def __init__(self, game: CheckedGame, progress: Progress) -> None:
        self.game, self.step_count, self._push_count = game, 0, progress.push_count
        self.parents, self.costs = dict(progress.parents), dict(progress.costs)
        self.frontier = list(progress.frontier)

    @property
    def progress(self) -> Progress:
        return Progress(self.parents, self.costs, self.frontier, self._push_count)

    def _play_step(self, state: Hashable, action: int) -> tuple[Hashable, float, bool]:
        self.step_count += 1
        next_state, (reward,), done = self.game.play(state, [action])
        return next_state, reward, bool(done)

    def expand_states(self, count: int) -> None:
        for _ in range(count):
            if not self.frontier or self.frontier[0][3]:  # exhausted, or the best state is a goal
                return
            *_, state = heapq.heappop(self.frontier)
            cost = self.costs[state] + 1
            for action in self.game.legal_actions(state):
                child, reward, done = self._play_step(state, action)
                if (done and reward <= 0) or cost >= self.costs.get(child, cost + 1):
                    continue
                self.parents[child], self.costs[child] = (state, action), cost
                total = cost + (0 if done else self.game.source.steps_to_win(child))
                self._push_count += 1  # ties go to the deepest state, and then to the oldest
                heapq.heappush(self.frontier, (total, -cost, self._push_count, done, child))

    def choose_action(self, state: Hashable) -> int | None:
        """Return the next action toward the best open state. Off that path, backtrack one step."""
        link = self.parents[self.frontier[0][4]] if self.frontier else None
        while link is not None:
            if link[0] == state:
                return link[1]
            link = self.parents[link[0]]
        if link := self.parents.get(state):
            for action in self.game.legal_actions(state):
                if self._play_step(state, action)[0] == link[0]:
                    return action
        return None


@dataclass(frozen=True, kw_only=True, repr=False)
class TBAStar(TreeAgent):
    """Time-bounded A*: one A* search that is resumed at each decision.

    The game needs hashable states and `steps_to_win(state)`, a lower bound. If the best path
    changes and the game has no action that backtracks, A* restarts from the current state.

    Parameters
    ----------
    simulations : int, default 50
        The states that A* expands at each decision.

    Raises
    ------
    ValueError
        From a search, if the game has chance or an opponent, or lacks `steps_to_win`.

    Examples
    --------
    >>> ml.play("dungeon", ml.toolbox.TBAStar(), max_frames=5).steps
    5
    """

    simulations: int = setting(50, checks.check_integer, 1, MAX_SIMULATIONS)

    def build_tree(self, game: CheckedGame, state: object, seed: int, history: History) -> Tree:
        """Resume A*, and return a tree with the one action that it chooses."""
        prefix = f"TBAStar cannot play {game.name}"
        if not game.steps_to_win:
            raise ValueError(f"{prefix}, which has no steps_to_win(state) method to guide A*")
        if game.has_chance or game.has_opponent:
            raise ValueError(f"{prefix}: A* needs a game without chance or an opponent")
        action, step_count = None, 0
        for progress in filter(None, [history.notes.get("astar"), Progress.from_state(state)]):
            astar = AStar(game, progress)
            astar.expand_states(self.simulations)
            action = astar.choose_action(state)
            step_count += astar.step_count
            if action is not None:
                break
        if action is None:  # no path leads to a goal
            actions = game.legal_actions(state)
            action = actions[below(generator("astar", seed, history.decision), len(actions))]
        tree = Tree.from_action(game, action, history, step_count * game.frames_per_step)
        tree.notes["astar"] = astar.progress
        return tree

    @property
    def has_notes_in_memory(self) -> bool:
        """True, since it keeps its A* search."""
        return True

    def _get_default_label(self) -> str:
        return "TBA*"
