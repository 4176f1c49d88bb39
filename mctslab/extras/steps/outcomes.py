"""Chance: each state that an edge leads to gets a node, so that the next move can depend on it.

An outcome is a child of its edge and has length 0, like a multiplier edge of VTS. The search loop
treats it as any other child that the expansion step returns.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from mctslab._jit.calls import call_python
from mctslab._jit.compilation import piece
from mctslab._jit.generator import below
from mctslab.search.driver import Search
from mctslab.search.nodes import OUTCOME, GrowingTree
from mctslab.search.steps import Expansion

WIDENING_FACTOR = 2.0  # an edge has at most WIDENING_FACTOR * sqrt(visits) outcomes


@piece
class OutcomeExpansion(NamedTuple):
    inner: Expansion
    table_address: int  # of an OutcomeTable

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        edge = tree.nodes[node]
        if edge.length == 0:
            return self.inner.expand(tree, node, rng)
        child = call_python(self.table_address, node, below(rng, 2**31), below(rng, 2**31))
        if child == tree.size[0]:
            outcome = tree.nodes[tree.add_child(node, OUTCOME, 0)]
            outcome.scale, outcome.multiplier = edge.scale, edge.multiplier
            # An outcome's value is that of the player who chose its edge.
            tree.players[node] = tree.players[edge.parent]
        return child


class OutcomeTable:
    """Progressive widening (Couëtoux et al., 2011), so that the tree deepens under any chance.

    At an edge's limit, a new state is replaced by one sampled there before. The reward stays.
    """

    def __init__(self, search: Search) -> None:
        self.store, self.game, self.node_keys = search.state_store, search.game, search.outcomes
        self.tree_size, self.visits = search.tree.size, search.tree.nodes["visits"]
        self.outcomes_by_key: dict[int, dict[Hashable, int]] = defaultdict(dict)  # for each edge
        self.samples: dict[int, list[int]] = defaultdict(list)  # for each edge, with repetitions

        # An Atari game can present its flat memory as a state that `key` and `resample` accept.
        has_view = self.store.is_native and self.game.is_built_in and self.game.rom_hash
        self._view_memory = self.game.source.get_state_view if has_view else None

    def _get_state_view(self, node: int) -> object:
        if self._view_memory:
            return self._view_memory(self.store.states[node])
        return self.store.get_state(node)

    def __call__(self, edge: int, random_index: int, seed: int) -> int:
        """Return the node of the state that `edge` has just reached. It may be the next to add."""
        outcomes, samples = self.outcomes_by_key[edge], self.samples[edge]
        key = self.game.get_key(self._get_state_view(edge))
        if key not in outcomes:
            if len(outcomes) >= WIDENING_FACTOR * math.sqrt(self.visits[edge]):
                outcome = samples[random_index % len(samples)]
                self.store.set_state(edge, self.game.resample(self._get_state_view(outcome), seed))
                return outcome
            outcomes[key] = int(self.tree_size[0])
            self.node_keys[outcomes[key]] = key
        samples.append(outcomes[key])
        return samples[-1]
