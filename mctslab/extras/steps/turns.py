"""Games in which the legal moves depend on the state, or players take turns."""

import functools
from typing import NamedTuple, Protocol

import numpy as np

from mctslab._jit.calls import call_kernel
from mctslab._jit.compilation import jitable, piece
from mctslab._jit.generator import below
from mctslab.extras.steps.callbacks import NO_CALLBACK, Callback, create_callback
from mctslab.games.checked_game import CheckedGame
from mctslab.search.driver import Search
from mctslab.search.nodes import NONE, ROOT, GrowingTree
from mctslab.search.steps import Expansion


@jitable
def get_sign(player: int) -> float:
    """Return 1 for player 0, whose rewards the game reports, and -1 for player 1."""
    return 1.0 - 2.0 * player


@jitable
def get_edge_sign(tree: GrowingTree, node: int) -> float:
    """Return the sign of the player who chose the edge into `node`, or who moves at the root."""
    return get_sign(tree.players[ROOT if node == ROOT else tree.nodes[node].parent])


@piece
class Rules(NamedTuple):
    kernel: int  # the address from a compiled game's `native_turn`, or 0
    callback: Callback  # without a kernel, this calls `_encode_turn`
    has_turns: bool
    memory: np.ndarray  # a compiled game's states
    moves: np.ndarray

    def list_moves(self, state_index: int) -> tuple[int, int]:
        """Write the legal moves into `moves`. Return their count, and the player to move."""
        if not self.has_turns:
            return len(self.moves), 0
        count = 0
        if self.kernel:
            legal_mask, player = call_kernel(self.kernel, self.memory[state_index], 0)
            for action in range(len(self.moves)):
                self.moves[count] = action
                count += int(legal_mask) >> action & 1
            return count, int(player)
        self.callback.call(state_index)
        for action in range(len(self.moves)):
            self.moves[count] = action
            count += int(self.callback.result[1 + action])
        return count, int(self.callback.result[0])


def create_rules(search: Search) -> Rules:
    kernel, callback, game = 0, NO_CALLBACK, search.game
    if search.state_store.is_native and game.native_turn:
        kernel = game.native_turn(search.state)
    elif game.has_turns:
        encode = functools.partial(_encode_turn, game)
        callback = create_callback(search, encode, 1 + game.n_actions)
    moves = np.arange(game.n_actions, dtype=np.int32)
    return Rules(kernel, callback, game.has_turns, search.lookahead.memory, moves)


def _encode_turn(game: CheckedGame, state: object) -> np.ndarray:
    """Return the player to move, followed by 1 for each legal action and 0 for each other."""
    encoded = np.zeros(1 + game.n_actions)
    encoded[0] = game.player(state)
    encoded[1:][game.legal_actions(state)] = 1
    return encoded


class MoveExpansion(Expansion, Protocol):
    """An expansion that adds one edge for each move."""

    def add_edge(self, tree: GrowingTree, node: int, move: int, rng: np.ndarray, /) -> int:
        """Add and return the child of `node` for `move`."""


@piece
class LegalMoveExpansion(NamedTuple):
    """The planner's expansion, restricted to the legal moves of each state."""

    rules: Rules
    inner: MoveExpansion

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        if tree.nodes[node].multiplier:
            return self.inner.expand(tree, node, rng)
        tries = tree.nodes[node].tries
        if tries == tree.move_counts[node] and tries > 0:
            return NONE
        count, tree.players[node] = self.rules.list_moves(node)
        tree.move_counts[node] = count
        if tries == count:  # a node reused from the previous search
            return NONE
        tree.nodes[node].tries += 1
        tree.mark_taken(node, len(self.rules.moves))
        untried_count = 0
        for index in range(count):
            action = self.rules.moves[untried_count] = self.rules.moves[index]
            untried_count += not tree.taken[action]
        return self.inner.add_edge(tree, node, self.rules.moves[below(rng, untried_count)], rng)
