"""The tree during a search: flat arrays that both compiled code and Python can access.

A node also stores the edge that leads to it. A simulation adds one macro action, and at
most one multiplier edge and one outcome of chance above it.
"""

import functools
from typing import NamedTuple

import numpy as np

from mctslab._jit.calls import call_python
from mctslab._jit.compilation import jitable, piece
from mctslab._jit.generator import below

ROOT = 0
NONE = 2**31 - 1  # not -1: with unsigned links, indexing need not handle negative indices
OUTCOME = -1  # the `action` of a node that represents an outcome of chance
LONGEST_MACRO = 64  # steps, for every planner that chooses its own lengths
MAX_OPTIONS = 2**16  # the limit on `option_count`
MAX_STATE_SIZE = 4096  # numbers, in the output of `read_state`
READ_STATE = -2  # a sentinel for the `count` of actions in a call of the state store

# 64 bytes, one cache line.
_FIELDS = [
    ("value", "f8"),  # the edge's mean return: its own reward, plus what follows it
    ("visits", "i4"),
    ("sibling", "u4"),
    ("first_child", "u4"),
    ("parent", "u4"),
    ("tries", "i4"),  # the number of attempts to add a child
    ("depth", "i4"),  # steps from the root
    ("action", "i2"),  # the macro's first action; on a multiplier edge, which factor
    ("length", "i2"),  # steps in the macro, up to the horizon; 0 on a multiplier edge or outcome
    ("scale", "i2"),  # the macro length here, before truncation: `prd` in the thesis
    ("multiplier", "?"),
    ("done", "?"),  # the game ended on this edge
    ("reward", "f8"),  # the edge's own discounted reward
    ("lowest", "f8"),  # the range of the returns seen from this node's state
    ("highest", "f8"),
]
NODE = np.dtype((np.record, np.dtype(_FIELDS, align=True)))


class MacroLengthError(ValueError):
    """A macro does not fit `macros`. Its length is in the `depth` of the first unused node."""


@piece
class GrowingTree(NamedTuple):
    """The `tree` that each step of a search is given. Its actions are zero-based.

    Parameters
    ----------
    nodes : ndarray
        A record for each node, the root first. docs/planners.md lists the fields.
    macros : ndarray
        Row i starts with the actions of the edge into node i.
    size : ndarray
        One element: the number of nodes in use.
    n_actions : int
        The number of actions.
    first_action : int
        The game's action that has the index 0.
    horizon : int
        The maximum depth, in steps.
    discounts : ndarray
        ``discounts[t]`` is the discount to the power t.
    logs : ndarray
        ``logs[n]`` is ln(n), with the same bits on every CPU.
    inverse_sqrts : ndarray
        ``inverse_sqrts[n]`` is 1 / sqrt(n), which is slow to compute.
    taken : ndarray
        Scratch space for `untried`.
    options : ndarray
        For each node, the `option` given to `add_sequence`, or -1 if its action is its option.
    store_address : ndarray
        One element: the address of the search's `StateStore`, or 0 if there is none.
    state : ndarray
        The output buffer of `read_state`.
    players, move_counts : ndarray
        For each node, the player to move and the number of legal moves. Both are 0 until the node
        is first expanded, and in a game without turns.
    """

    nodes: np.ndarray
    macros: np.ndarray
    size: np.ndarray
    n_actions: int
    first_action: int
    horizon: int
    discounts: np.ndarray
    logs: np.ndarray
    inverse_sqrts: np.ndarray
    taken: np.ndarray
    options: np.ndarray
    store_address: np.ndarray
    state: np.ndarray
    players: np.ndarray
    move_counts: np.ndarray

    def add_child(self, node: int, action: int, length: int) -> int:
        """Add and return a child that repeats `action` for `length` steps, or to the horizon."""
        index = int(self.size[0])
        if index == len(self.nodes):
            raise ValueError("the tree is full: expand may add at most two nodes per simulation")
        if length > self.macros.shape[1] and self.macros.shape[1] < self.horizon:
            self.nodes[index].depth = length
            raise MacroLengthError("length exceeds longest_macro")
        self.size[0] += 1
        parent, child = self.nodes[node], self.nodes[index]
        child.parent, child.sibling, child.first_child = node, parent.first_child, NONE
        parent.first_child = index
        child.action, child.scale, self.options[index] = action, length, -1
        child.length = min(int(length), self.horizon - parent.depth)
        child.depth = parent.depth + child.length
        child.lowest, child.highest = np.inf, -np.inf
        for step in range(child.length):
            self.macros[index, step] = action
        return index

    def add_sequence(self, node: int, actions: np.ndarray, option: int = NONE) -> int:
        """Add and return a child that plays `actions`, up to the horizon.

        `option` is the result of `untried` that the child represents, if there is one.
        """
        if len(actions) == 0:
            raise ValueError("add_sequence needs at least one action in actions")
        child = self.add_child(node, actions[0], len(actions))
        self.options[child] = option
        for step in range(self.nodes[child].length):
            self.macros[child, step] = actions[step]
        return child

    def read_state(self, node: int) -> int:
        """Write the planner's `encode_state` of a node's state into `state`. Return its size."""
        if not (self.store_address[0] and 0 <= node < self.size[0]):
            raise ValueError("read_state needs a node of a search that is in progress")
        return call_python(int(self.store_address[0]), node, 0, READ_STATE)

    def mark_taken(self, node: int, option_count: int) -> None:
        """Set `taken[option]` for each option that a child of `node` has."""
        for option in range(option_count):
            self.taken[option] = False
        child = self.nodes[node].first_child
        while child != NONE:
            option = self.nodes[child].action if self.options[child] < 0 else self.options[child]
            if option < option_count:
                self.taken[option] = True
            child = self.nodes[child].sibling

    def untried(self, node: int, option_count: int, rng: np.ndarray) -> int:
        """Return an option below `option_count` that no child of `node` has yet, or NONE.

        The draw is uniform, so the order of children is random, and so is every tie among them.
        """
        while self.nodes[node].tries < option_count:
            if option_count > MAX_OPTIONS:
                raise ValueError("option_count must be at most 65,536")
            self.mark_taken(node, option_count)
            rank, untried_count, choice = below(rng, option_count - self.nodes[node].tries), 0, 0
            self.nodes[node].tries += 1
            for option in range(option_count):  # branchless, since a branch here is unpredictable
                untried_count += not self.taken[option]
                choice += untried_count <= rank
            if choice < option_count:  # false only if a child was added without `untried`
                return choice
        return NONE


@jitable
def is_final(tree: GrowingTree, node: int) -> bool:
    """Return whether the game has ended at `node`, or `node` is at the horizon."""
    return tree.nodes[node].done or tree.nodes[node].depth == tree.horizon


def allocate_tree(
    simulations: int, actions: range, horizon: int, discount: float, longest_macro: int
) -> GrowingTree:
    """Return a tree with only a root, and capacity for `simulations`, aligned to cache lines."""
    capacity = 2 * simulations + 1
    memory = np.zeros((capacity + 1) * NODE.itemsize, np.uint8)
    nodes = np.ndarray(capacity, NODE, memory, offset=-memory.ctypes.data % NODE.itemsize)
    root = nodes[ROOT]
    root.parent = root.sibling = root.first_child = NONE
    root.scale, root.lowest, root.highest = 1, np.inf, -np.inf
    return GrowingTree(
        nodes=nodes,
        macros=np.empty((capacity, min(longest_macro, horizon)), np.int16),
        size=np.ones(1, np.int64),
        n_actions=len(actions),
        first_action=actions.start,
        horizon=horizon,
        discounts=np.cumprod(np.concatenate([[1.0], np.full(horizon, discount)])),
        logs=compute_logarithms(simulations),
        inverse_sqrts=compute_inverse_sqrts(simulations),
        taken=np.empty(MAX_OPTIONS, np.bool_),
        options=np.empty(capacity, np.int32),
        store_address=np.zeros(1, np.int64),
        state=np.empty(MAX_STATE_SIZE),
        players=np.zeros(capacity, np.int8),
        move_counts=np.zeros(capacity, np.int32),
    )


@functools.lru_cache(maxsize=4)
def compute_inverse_sqrts(maximum: int) -> np.ndarray:
    return 1 / np.sqrt(np.maximum(np.arange(maximum + 1.0), 1))


@functools.lru_cache(maxsize=4)
def compute_logarithms(maximum: int) -> np.ndarray:
    """Return ln(n) for each n up to `maximum`, with 0 for n = 0.

    The last bit of libm's result depends on the CPU, and could change an episode. The four
    basic operations do not, so this sums the series ln(m) = 2 atanh((m - 1) / (m + 1)).
    """
    mantissa, exponent = np.frexp(np.maximum(np.arange(maximum + 1.0), 1))
    ratio = (2 * mantissa - 1) / (2 * mantissa + 1)
    series = np.zeros_like(ratio)
    for denominator in range(35, 0, -2):
        series = series * ratio * ratio + 1 / denominator
    return 2 * ratio * series + (exponent - 1) * 0.6931471805599453
