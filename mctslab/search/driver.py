"""Runs the loop: compiled if every step is a piece, and as Python otherwise."""

import functools
import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from mctslab._jit import compilation, user_code
from mctslab._jit.calls import compile_entry_point
from mctslab._jit.generator import derive_key
from mctslab.provenance import PACKAGE, is_built_in
from mctslab.search.lookahead import StateStore
from mctslab.search.loop import run_simulations
from mctslab.search.nodes import GrowingTree, MacroLengthError
from mctslab.search.steps import Steps
from mctslab.search.tree import ChooseChild, History, Tree

BATCH_SECONDS = 0.1  # compiled code ignores Ctrl-C, so it returns about this often
# A built-in piece may call code from any of these. A game's step is called by its address.
COMPILED_PACKAGES = "ctw", "search", "planners", "extras", "toolbox", "replication"


@dataclass(eq=False)
class Search:
    """One decision's search, which can be run further at any time. A planner creates it."""

    tree: GrowingTree
    state_store: StateStore
    steps: Steps
    choose_child: ChooseChild
    seed: int
    history: History
    frame_budget: int | None

    def __post_init__(self) -> None:
        self.game, self.state = self.state_store.game, self.state_store.root_state
        self.lookahead = self.state_store.lookahead
        self.simulations = 0  # so far
        self.max_rollout_steps = self.tree.horizon
        self.deadline = math.inf  # by time.perf_counter
        self.outcomes: dict[int, Hashable] = {}  # the key of each node that is an outcome of chance
        self.edge_names: dict[int, str] = {}  # the name of each edge that is a named option
        self.annotators: list[Callable[[Tree], None]] = []  # they add notes to each `get_tree`
        self._callbacks: list[object] = []
        self._planner_steps = self.steps  # a piece may come to wrap one that is not a piece
        self._batch_size = 1

    def register_callback(self, function: Callable[[int, int, int], int]) -> int:
        """Keep `function` alive as long as the search, and return its address for `call_python`."""
        self._callbacks.append(function)
        return id(function)

    @property
    def frames(self) -> int:
        """The frames simulated so far."""
        return int(self.state_store.lookahead.steps_played[0]) * self.game.frames_per_step

    @property
    def has_time(self) -> bool:
        """Whether the deadline is still ahead."""
        return time.perf_counter() < self.deadline

    def run(self, until: int) -> None:
        """Simulate until the total is `until`, or the deadline or the frame budget is reached."""
        loop = self.loop
        while self.simulations < until:
            start, start_time = self.simulations, time.perf_counter()
            batch_size = min(self._batch_size, until - start, self._count_simulations_in_budget())
            if start and (start_time >= self.deadline or batch_size < 1):
                break
            self.simulations = start + max(batch_size, 1)
            try:
                loop(start, self.simulations)
            except MacroLengthError:  # compiled code cannot format the values
                length, limit = self.tree.nodes[self.tree.size[0]].depth, self.tree.macros.shape[1]
                raise ValueError(f"length={length} exceeds longest_macro={limit}") from None
            now = time.perf_counter()
            rate = (self.simulations - start) / max(now - start_time, 1e-6)
            seconds = min(BATCH_SECONDS, (self.deadline - now) / 2)
            self._batch_size = max(1, min(int(rate * seconds), 16 * self._batch_size))

    def _count_simulations_in_budget(self) -> int:
        """Return how many more simulations fit the frame budget, however far each may play."""
        if self.frame_budget is None:
            return self._batch_size
        tree, step_count = self.tree, (self.frame_budget - self.frames) // self.game.frames_per_step
        if step_count >= tree.horizon:
            return step_count // tree.horizon
        # With chance, a simulation plays its whole path again.
        path_steps = tree.nodes["depth"][: tree.size[0]].max() if self.game.has_chance else 0
        return int(step_count >= path_steps + tree.macros.shape[1] + self.max_rollout_steps)

    def get_tree(self, restart: Callable[[], Search] | None = None) -> Tree:
        """Return the tree so far. `restart` creates the same search again, for `Tree.growth`."""
        game, selection = self.game, self.steps.selection
        tree = Tree(
            self.tree, self.history, game, self.frames, self.choose_child, selection, restart
        )
        tree.outcomes, tree.edge_names = dict(self.outcomes), dict(self.edge_names)
        for annotate in self.annotators:
            annotate(tree)
        return tree

    @functools.cached_property
    def loop(self) -> Callable[[int, int], None]:
        """`run_simulations` with all but its range bound. The first access may compile it."""
        steps, rng_key = self.steps, derive_key("search", self.seed, self.history.decision)
        arguments = self.tree, self.lookahead, np.zeros(1, np.uint64), rng_key
        are_pieces = all(map(compilation.is_piece, (*self._planner_steps, *steps)))
        if not (compilation.is_enabled() and are_pieces):
            return functools.partial(run_simulations, steps, *arguments)
        if not _are_built_in(steps):
            steps = user_code.refresh_piece(steps)
        subject = f"the steps {', '.join(type(step).__name__ for step in steps)}"
        with compilation.shorten_errors(subject, "Without @piece, a step runs as Python"):
            compiled = compile_entry_point(run_simulations, get_cache_key, steps, *arguments, 0, 0)
        return functools.partial(compiled, steps, *arguments)


def call_compiled(function: Callable[..., None], tree: GrowingTree, *arguments: object) -> None:
    """Call a built-in `function`, compiled if that is enabled. Its argument types must not vary."""
    if compilation.is_enabled():
        function = compile_entry_point(function, get_cache_key, tree, *arguments)
    function(tree, *arguments)


def get_cache_key(steps: object) -> str | None:
    """Return None if a piece is user-defined, since changes to its code cannot be detected."""
    if not _are_built_in(steps):
        return None
    return compilation.compute_fingerprint(*(PACKAGE / name for name in COMPILED_PACKAGES))


def _are_built_in(value: object) -> bool:
    """Return whether `value` holds no piece of the user's, at any depth."""
    if not (isinstance(value, tuple) and compilation.is_piece(value)):
        return True
    return is_built_in(type(value)) and all(map(_are_built_in, value))
