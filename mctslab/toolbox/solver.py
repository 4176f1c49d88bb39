"""MCTS-Solver (Winands, Björnsson and Saito, 2010), extended to draws."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mctslab._jit.compilation import piece
from mctslab.extras.steps.trace import EDGES, Trace
from mctslab.extras.steps.turns import get_sign
from mctslab.search import Tree
from mctslab.search.nodes import NONE, ROOT, GrowingTree
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.scoring import Estimate
from mctslab.toolbox.tool import BaseTool

CHECK_INTERVAL = 64  # simulations between checks of whether the root is solved


def add_stop_condition(builder: SearchBuilder, is_solved: Callable[[], bool]) -> None:
    """Make the search stop early when `is_solved()` is true."""
    search, run = builder.search, builder.run

    def run_until_solved(until: int) -> None:
        while search.simulations < until and not is_solved():
            run(min(search.simulations + CHECK_INTERVAL, until))
            if not search.has_time:
                break

    builder.run = run_until_solved


@piece
class SolverEstimate(NamedTuple):
    inner: Estimate
    solved: np.ndarray
    results: np.ndarray  # of solved nodes: 1, 0 or -1 for player 0
    distances: np.ndarray  # of solved nodes: the moves until the end, along the proof

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        leaf = tree.nodes[trace.path[0]]
        if not leaf.done:
            if leaf.reward != 0:
                raise ValueError("Solver needs a game whose only reward comes at the end")
            return
        self.solved[trace.path[0]], self.results[trace.path[0]] = True, np.sign(leaf.reward)
        for index in range(1, trace.counts[EDGES] + 1):
            if not self.solve_node(tree, trace.path[index]):
                break

    def solve_node(self, tree: GrowingTree, node: int) -> bool:
        """Return whether `node` is solved: by one winning move, or because all its moves are.

        A winner takes the shortest proof, and a loser the longest.
        """
        sign, best, unsolved = get_sign(tree.players[node]), -1.0, tree.move_counts[node]
        child, shortest_win, longest = tree.nodes[node].first_child, tree.horizon, 0
        while child != NONE:
            if self.solved[child]:
                best, unsolved = max(best, sign * self.results[child]), unsolved - 1
                longest = max(longest, self.distances[child])
                if sign * self.results[child] == 1:
                    shortest_win = min(shortest_win, self.distances[child])
            child = tree.nodes[child].sibling
        self.distances[node] = 1 + (shortest_win if best == 1 else longest)
        self.solved[node], self.results[node] = best == 1 or unsolved == 0, sign * best
        return self.solved[node]

    def get_value(self, tree: GrowingTree, node: int, child: int) -> float:
        """A solved move is not selected again, since its result is known."""
        return -np.inf if self.solved[child] else self.inner.get_value(tree, node, child)


@dataclass(frozen=True)
class Solver(BaseTool):
    """Proves wins, draws and losses in a two-player game. It has no parameters.

    It plays the shortest proven win, avoids a proven loss, and stops when the root is solved.
    ``tree.notes["result"]`` is then 1, 0 or -1 for the player to move, and otherwise None.

    Raises
    ------
    ValueError
        From a search, if the game gives a reward before its end.
    """

    version = 2

    def fit(self, builder: SearchBuilder) -> None:
        solved, results = builder.allocate_per_node(bool), builder.allocate_per_node(float)
        distances, players = builder.allocate_per_node(np.int64), builder.tree.players
        choose = builder.search.choose_child

        def choose_with_proofs(nodes: np.ndarray, children: list[int]) -> int:
            sign = get_sign(players[nodes[children[0]].parent])
            wins = [child for child in children if solved[child] and sign * results[child] == 1]
            if wins:
                shortest = min(distances[wins])
                return choose(nodes, [child for child in wins if distances[child] == shortest])
            draws = [child for child in children if solved[child] and results[child] == 0]
            unsolved = [child for child in children if not solved[child]]
            if unsolved and nodes[choice := choose(nodes, unsolved)].value > 0:
                return choice
            return choose(nodes, draws or unsolved or children)

        def annotate_result(tree: Tree) -> None:
            result = int(get_sign(players[ROOT]) * results[ROOT])
            tree.notes["result"] = result if solved[ROOT] else None
            tree.transient_notes.add("result")

        builder.add_estimate(SolverEstimate(builder.estimate, solved, results, distances))
        add_stop_condition(builder, lambda: solved[ROOT])
        builder.search.choose_child = choose_with_proofs
        builder.search.annotators.append(annotate_result)
