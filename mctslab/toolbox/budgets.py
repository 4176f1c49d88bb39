"""Tools that change the search budget: a time limit, or several trees in parallel."""

import contextvars
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from mctslab import checks
from mctslab._jit.generator import derive_key
from mctslab.games.checked_game import CheckedGame
from mctslab.search import History, Planner, Tree
from mctslab.search.nodes import ROOT, GrowingTree, allocate_tree
from mctslab.search.planner import MAX_SIMULATIONS
from mctslab.settings import REQUIRED, setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.tool import BaseTool, CreateBuilder


@dataclass(frozen=True)
class TimeBudget(BaseTool):
    """Replaces the planner's number of simulations by a time limit.

    The moves then depend on the machine's speed, so such episodes are never stored.

    Parameters
    ----------
    seconds : float
        The wall-clock time of one decision, without compilation.
    most : int, default 500_000
        The maximum number of simulations, for which the tree is allocated.
    """

    seconds: float = setting(REQUIRED, checks.check_real, 0)
    most: int = setting(500_000, checks.check_integer, 1, MAX_SIMULATIONS)

    def get_capacity(self, simulations: int, planner: Planner, game: CheckedGame) -> int:
        return self.most

    def fit(self, builder: SearchBuilder) -> None:
        search, run = builder.search, builder.run

        def run_until_deadline(until: int) -> None:
            _ = search.loop  # compile before the timer starts
            search.deadline = min(search.deadline, time.perf_counter() + self.seconds)
            run(until)

        builder.run, builder.simulations = run_until_deadline, self.most


@dataclass(frozen=True)
class RootParallel(BaseTool):
    """Grows independent trees in threads, and merges the statistics of their first macros.

    Only a compiled game runs faster. The result does not depend on the number of cores.

    Parameters
    ----------
    trees : int, default 2
        The number of trees, at most 256. Each gets the planner's full budget.
    """

    trees: int = setting(2, checks.check_integer, 1, 256)

    def override_decision(
        self, create: CreateBuilder, game: CheckedGame, state: object, seed: int, history: History
    ) -> Tree:
        builders = [create(derive_key("tree", seed, index)) for index in range(self.trees)]
        with ThreadPoolExecutor(os.process_cpu_count()) as executor:
            try:
                futures = [
                    executor.submit(
                        contextvars.copy_context().run, builder.run, builder.simulations
                    )
                    for builder in builders
                ]
                for future in futures:
                    future.result()
            finally:  # after an error or Ctrl-C, stop the other searches
                for builder in builders:
                    builder.search.deadline = -math.inf
        trees = [builder.search.get_tree() for builder in builders]
        horizon, max_length = builders[0].tree.horizon, builders[0].tree.macros.shape[1]
        edge_count = sum(int((tree.nodes["depth"] == tree.nodes["length"]).sum()) for tree in trees)
        merged = allocate_tree(edge_count, game.actions, horizon, 1.0, max_length)
        _merge_nodes(merged, ROOT, [(tree, ROOT) for tree in trees])
        frames = sum(tree.frames for tree in trees)
        return Tree(merged, history, game, frames, builders[0].search.choose_child)


def _merge_nodes(merged: GrowingTree, node: int, sources: list[tuple[Tree, int]]) -> None:
    """Merge the statistics of `sources` into `node`, recursively down to the first macros."""
    rows, edge = [tree.nodes[source] for tree, source in sources], merged.nodes[node]
    edge.visits = sum(int(row.visits) for row in rows)
    edge.value = math.fsum(row.value * row.visits for row in rows) / edge.visits
    edge.lowest, edge.highest = min(row.lowest for row in rows), max(row.highest for row in rows)
    edge.scale = rows[0].scale
    if edge.length > 0:
        return
    edge.multiplier = rows[0].multiplier
    children_by_macro: dict[tuple[int, tuple[int, ...]], list[tuple[Tree, int]]] = {}
    for tree, source in sources:
        for child in tree.child_nodes(source):
            key = int(tree.nodes[child].action), tuple(tree.get_action_indices(child))
            children_by_macro.setdefault(key, []).append((tree, child))
    for (action, macro), children in children_by_macro.items():
        child = merged.add_child(node, action, len(macro))
        merged.macros[child, : len(macro)] = macro
        _merge_nodes(merged, child, children)
