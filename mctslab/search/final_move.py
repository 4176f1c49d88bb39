"""Rules for the move to play (thesis, section 2.6). Each selects one of a node's children.

Children are in random order, so taking the last of several equal rows breaks the tie at random.
"""

from collections.abc import Callable

import numpy as np


def choose_most_visited(children: np.ndarray) -> int:
    """Return the row index of the most visited child. The highest mean breaks a tie."""
    return int(np.lexsort((children["value"], children["visits"]))[-1])


def choose_best_mean(children: np.ndarray) -> int:
    """Return the row index of the child with the highest mean. The most visits break a tie."""
    return int(np.lexsort((children["visits"], children["value"]))[-1])


def choose_by_rule(
    rule: Callable[[np.ndarray], int], nodes: np.ndarray, children: list[int]
) -> int:
    """Return the node among `children` whose row `rule` selects."""
    return children[rule(nodes[children])]


def choose_on_path(path: np.ndarray, nodes: np.ndarray, children: list[int]) -> int:
    """Return the child on `path`, which maps depths to nodes, or else the highest-valued child."""
    edges = nodes[children]
    return children[np.lexsort((edges["value"], path[edges["depth"]] == children))[-1]]


FINAL_MOVES = {"visits": choose_most_visited, "mean": choose_best_mean}
