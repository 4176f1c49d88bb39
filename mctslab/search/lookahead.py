"""The search's interface to the game: indexed states, and a method to play from one into another.

State i belongs to node i, and rollouts use SCRATCH. A compiled game's states are rows of memory.
Any other game's states stay in Python, which is called once for each sequence of actions.
"""

import functools
import math
from array import array
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mctslab._jit import compilation
from mctslab._jit.calls import call_python, run_kernel
from mctslab._jit.compilation import piece
from mctslab._jit.generator import below
from mctslab.games.checked_game import CheckedGame
from mctslab.games.compiled import CompiledGame
from mctslab.games.native import NativeFallbackError, from_memory, to_memory
from mctslab.search.nodes import MAX_STATE_SIZE, READ_STATE, ROOT, GrowingTree

SCRATCH = -1
RESAMPLE = -1  # a sentinel for the `count` of actions


@piece
class Lookahead(NamedTuple):
    """The `game` that a rollout step is given. A step uses `actions` and `play`.

    Parameters
    ----------
    kernel : int
        The address of the compiled step function, or 0 for a Python game.
    store_address : int
        The address of the `StateStore` that plays a Python game.
    has_chance : bool
        Whether the game has `resample`.
    memory : ndarray
        A compiled game's states, one per row.
    actions : ndarray
        Write the zero-based actions here before `play`. It has an entry for each step to the
        horizon.
    valid_actions : ndarray
        An entry for each action, which `play` indexes as a bounds check.
    rewards : ndarray
        The undiscounted reward of each step of the last `play`.
    discounts : ndarray
        ``discounts[t]`` is the discount to the power t.
    steps_played : ndarray
        One element: the number of steps simulated so far.
    edge_address : int, default 0
        The address of a Python object that plays the tree's edges, if their actions depend on the
        state.
    """

    kernel: int
    store_address: int
    has_chance: bool
    memory: np.ndarray
    actions: np.ndarray
    valid_actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    steps_played: np.ndarray
    edge_address: int = 0

    def play(self, source: int, target: int, count: int) -> tuple[float, bool]:
        """Play the first `count` of `actions` from the state `source` into the state `target`.

        Return their discounted reward, and whether the game ended.
        """
        edge_address = 0 if target == SCRATCH else self.edge_address
        if self.kernel and not edge_address:
            for step in range(count):  # optimised away, unless a user's piece enables bounds checks
                self.valid_actions[np.uint32(self.actions[step])]
            if source != target:
                for word in range(self.memory.shape[1]):
                    self.memory[target, word] = self.memory[source, word]
            state = self.memory[target]
            step_count, done = run_kernel(self.kernel, state, self.actions, count, self.rewards)
        else:
            packed = call_python(edge_address or self.store_address, source, target, count)
            step_count, done = packed >> 1, packed & 1 == 1
        self.steps_played[0] += step_count
        total = 0.0
        for step in range(step_count):
            total += self.discounts[step] * self.rewards[step]
        if not math.isfinite(total):
            # NaN is also how the JIT emulator reports hardware behaviour that it does not model.
            raise NativeFallbackError("the game gave a reward that is NaN or infinite")
        return total, done

    def resample_root(self, rng: np.ndarray) -> None:
        """Resample the root state with a seed drawn from `rng`, to hide the real game's draws."""
        call_python(self.store_address, below(rng, 2**31), ROOT, RESAMPLE)


def _play_zero_based(
    game: CheckedGame, state: object, indices: list[int]
) -> tuple[object, list[float], bool]:
    return game.play(state, [game.actions[index] for index in indices])


class StateStore:
    """Holds a search's states. It must outlive its `lookahead`, which has its address."""

    def __init__(self, game: CheckedGame, root_state: Any, tree: GrowingTree) -> None:
        self._tree, tree.store_address[0] = tree, id(self)
        self.encode_state: Callable[[object], ArrayLike] = np.ravel  # type: ignore[assignment]
        self.game, self.root_state = game, root_state
        self._native = game.native if compilation.is_enabled() else None
        self.is_native = self._native is not None
        self.states: Any = {}  # by index: the game's own states, or rows of memory
        kernel, memory = 0, np.empty((1, 1), np.uint64)
        if self._native:
            kernel, content = self._native(root_state)
            memory = np.empty((len(tree.nodes) + 1, to_memory(content).size), np.uint64)
            self.states = memory
        self.lookahead = Lookahead(
            kernel=kernel,
            store_address=id(self),
            has_chance=game.has_chance,
            memory=memory,
            actions=np.empty(tree.horizon, np.int32),
            valid_actions=np.empty(game.n_actions, np.bool_),
            rewards=np.empty(tree.horizon),
            discounts=tree.discounts,
            steps_played=np.zeros(1, np.int64),
        )
        self.play = functools.partial(_play_zero_based, game) if game.actions.start else game.play
        # Slices of a memoryview are several times faster than NumPy's.
        self._actions = self.lookahead.actions.data
        self._rewards: Any = self.lookahead.rewards.data
        self.set_state(ROOT, root_state)

    def __del__(self) -> None:
        if hasattr(self, "_tree"):  # the tree outlives its store
            self._tree.store_address[0] = 0

    def get_state(self, index: int) -> object:
        """Return the game's own form of a state."""
        if not self.is_native:
            return self.states[index]
        if not isinstance(self.game.source, CompiledGame):
            raise NativeFallbackError("a function of the state needs the game's own states")
        return from_memory(self.states[index].copy(), self.root_state)

    def set_state(self, index: int, state: object) -> None:
        """Store one of the game's own states."""
        self.states[index] = to_memory(self._native(state)[1]) if self._native else state

    def _read_state(self, node: int) -> int:
        """Write the encoded state of `node` into the tree's buffer, and return its size."""
        encoded = self.encode_state(self.get_state(node))
        try:
            numbers = np.ravel(np.asarray(encoded, float))
            self._tree.state[: numbers.size] = numbers
        except TypeError, ValueError:
            raise TypeError(
                f"encode_state must return at most {MAX_STATE_SIZE:,} numbers, not "
                f"{encoded!r:.100}: override it in the planner"
            ) from None
        return numbers.size

    def __call__(self, source: int, target: int, count: int) -> int:
        """Serve the lookahead. Return twice the steps played, plus 1 if the game ended."""
        if count < 0:
            if count == READ_STATE:
                return self._read_state(source)
            self.set_state(ROOT, self.game.resample(self.root_state, source))  # RESAMPLE, by seed
            return 0
        states = self.states
        states[target], rewards, done = self.play(states[source], self._actions[:count].tolist())
        step_count = len(rewards)
        self._rewards[:step_count] = array("d", rewards)
        return 2 * step_count + (1 if done else 0)
