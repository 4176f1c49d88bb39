"""A transposition table: nodes that reach the same state at the same depth share its value."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import piece
from mctslab._jit.generator import mix_bits
from mctslab.extras.steps.callbacks import NO_CALLBACK, Callback, create_callback
from mctslab.extras.steps.trace import EDGES, Trace
from mctslab.extras.steps.turns import get_sign
from mctslab.search.nodes import NONE, OUTCOME, GrowingTree
from mctslab.settings import setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.scoring import AVERAGE, update_average
from mctslab.toolbox.tool import BaseTool


@piece
class TranspositionTable(NamedTuple):
    memory: np.ndarray  # a compiled game's states
    word_count: int  # the words of each state that are compared
    callback: Callback  # if states are not compared in `memory`, it gives each distinct one an id
    state_ids: np.ndarray  # that id, for each node
    buckets: np.ndarray  # open addressing: a node of each state, or 0
    entries: np.ndarray  # for each node, the first node that had its state
    averages: np.ndarray  # of the returns from each entry's state
    has_outcomes: bool  # then the outcomes have the states, and an edge has no single state
    any_depth: bool

    def find_entry(self, tree: GrowingTree, node: int) -> int:
        """Return the entry of the state of `node`, after inserting it if it is new."""
        code = int(np.uint64(0 if self.any_depth else tree.nodes[node].depth))
        if self.callback.address:
            self.state_ids[node] = self.callback.evaluate(node)
            code = mix_bits(code) ^ int(np.uint64(self.state_ids[node]))
        else:
            for word in range(self.word_count):
                code = mix_bits(code) ^ int(self.memory[node, word])
        bucket = int(np.int64(mix_bits(code) >> 1)) % len(self.buckets)
        while self.buckets[bucket] and not self.are_transposed(tree, node, self.buckets[bucket]):
            bucket = (bucket + 1) % len(self.buckets)
        if not self.buckets[bucket]:
            self.buckets[bucket] = node
        return self.buckets[bucket]

    def are_transposed(self, tree: GrowingTree, node: int, other: int) -> bool:
        first, second = tree.nodes[node], tree.nodes[other]
        is_equal = (self.any_depth or first.depth == second.depth) and first.done == second.done
        if self.callback.address:
            return is_equal and self.state_ids[node] == self.state_ids[other]
        for word in range(self.word_count):
            is_equal = is_equal and self.memory[node, word] == self.memory[other, word]
        return is_equal

    def learn(self, tree: GrowingTree, trace: Trace) -> None:
        for index in range(trace.counts[EDGES]):
            node = trace.path[index]
            edge = tree.nodes[node]
            if edge.action == OUTCOME if self.has_outcomes else edge.length > 0:
                if not self.entries[node]:
                    self.entries[node] = self.find_entry(tree, node)
                update_average(self.averages[self.entries[node]], trace.returns[index])

    def get_value(self, tree: GrowingTree, node: int, child: int) -> float:
        edge = tree.nodes[child]
        if edge.length == 0:
            return edge.value
        if self.has_outcomes:
            return edge.value + tree.discounts[edge.length] * self.compute_correction(tree, child)
        future, sign = self.averages[self.entries[child]]["mean"], get_sign(tree.players[node])
        return sign * (edge.reward + tree.discounts[edge.length] * future)

    def compute_correction(self, tree: GrowingTree, edge: int) -> float:
        """Return the change in the mean return after `edge` if its outcomes use shared values."""
        total, child = 0.0, tree.nodes[edge].first_child
        while child != NONE:
            outcome = tree.nodes[child]
            shared = get_sign(tree.players[edge]) * self.averages[self.entries[child]]["mean"]
            total, child = total + outcome.visits * (shared - outcome.value), outcome.sibling
        return total / tree.nodes[edge].visits


@dataclass(frozen=True)
class Transpositions(BaseTool):
    """Nodes with equal states share a value, and keep their own visits.

    This is UCT2 of Childs et al., 2008. States are compared by `key(state)`, or else in full. On
    Atari the key is the RAM.

    Parameters
    ----------
    any_depth : bool, default False
        Share the value across depths too. That suits a game whose states recur, and whose returns
        the horizon seldom truncates.
    """

    any_depth: bool = setting(False, checks.check_bool, formerly=False)
    version = 3

    def fit(self, builder: SearchBuilder) -> None:
        game, search, state_ids = builder.game, builder.search, dict[Hashable, int]()

        def get_state_id(state: object) -> int:
            return state_ids.setdefault(game.get_key(state), len(state_ids))

        key_words = getattr(game.source, "key_word_count", None) if game.rom_hash else None
        is_memory_key = key_words or not (game.key or game.has_chance)
        compares_memory = search.state_store.is_native and is_memory_key
        table = TranspositionTable(
            memory=search.lookahead.memory,
            word_count=key_words or search.lookahead.memory.shape[1],
            callback=NO_CALLBACK if compares_memory else create_callback(search, get_state_id),
            state_ids=builder.allocate_per_node(np.int64),
            buckets=builder.allocate_table(np.int32, 2 * len(builder.tree.nodes)),
            entries=builder.allocate_per_node(np.int32),
            averages=builder.allocate_per_node(AVERAGE),
            has_outcomes=game.has_chance,
            any_depth=self.any_depth,
        )
        builder.add_estimate(table)
