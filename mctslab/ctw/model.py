"""The Python interface of CTW. The arithmetic is in context_tree.py."""

import functools
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mctslab import checks
from mctslab._jit import compilation
from mctslab.ctw.context_tree import (
    SYMBOLS,
    ContextTree,
    allocate_model,
    check_size,
    set_past,
)

MAX_ALPHABET, MAX_DEPTH = 256, 64


def _update_tree(tree: ContextTree, symbols: np.ndarray, probabilities: np.ndarray) -> None:
    for index in range(len(symbols)):
        probabilities[index] = tree.update(symbols[index])


def _predict_symbols(tree: ContextTree, probabilities: np.ndarray) -> None:
    for symbol in range(tree.alphabet):
        probabilities[symbol] = tree.get_probability(symbol)


def _revert_tree(tree: ContextTree, length: int) -> None:
    tree.revert(length)


@functools.cache
def _compile_function(function: Callable[..., None]) -> Callable[..., None]:
    return compilation.compile_function(
        function, compilation.compute_fingerprint(Path(__file__).parent)
    )


def _call_function(function: Callable[..., None], *arguments: object) -> None:
    (_compile_function(function) if compilation.is_enabled() else function)(*arguments)


class Context(NamedTuple):
    """A node of a binary context tree."""

    symbols: tuple[int, ...]  # oldest first
    zeros: int  # how often each bit followed this context
    ones: int
    estimate: float  # Pe
    weighted: float  # Pw


class CTW:
    """Context tree weighting: predicts the next symbol from all contexts up to `depth` symbols.

    Parameters
    ----------
    alphabet : int, default 2
        The number of symbols, which are the integers from 0. At most 256.
    depth : int, default 3
        The length of the longest context. At most 64.
    past : iterable of int, default ()
        The symbols before the sequence, oldest first, padded with zeros to `depth` symbols. They
        are context only, and do not train the model.

    Attributes
    ----------
    log_probability : float
        The natural logarithm of the probability of the sequence so far.

    Raises
    ------
    ValueError
        If an argument or a symbol is out of range.
    TypeError
        If an argument or a symbol is not an integer.

    Examples
    --------
    >>> ctw = ml.CTW(alphabet=2, depth=3, past=[0, 1, 0])
    >>> ctw.extend([0, 1, 1, 0, 1, 0, 0])
    >>> ctw.predict().round(3).tolist()  # 8/19 and 11/19
    [0.421, 0.579]
    """

    def __init__(self, alphabet: int = 2, depth: int = 3, past: Iterable[int] = ()) -> None:
        self.alphabet = checks.check_integer("alphabet", alphabet, 1, MAX_ALPHABET)
        self.depth = checks.check_integer("depth", depth, 0, MAX_DEPTH)
        self.tree = allocate_model(self.alphabet, self.depth, capacity=0)
        self._free_capacity = self._symbol_count = 0
        self.restart(past)

    def restart(self, past: Iterable[int] = ()) -> None:
        """Start a new sequence. Earlier updates stay in the model, and can no longer be reverted.

        Parameters
        ----------
        past : iterable of int, default ()
            The context of the new sequence, oldest first.
        """
        past = self._check_symbols(past)
        self._reserve_capacity(1)
        set_past(self.tree, past)
        self._log_probabilities = [0.0]

    def update(self, symbol: int) -> None:
        """Train on the next symbol.

        Parameters
        ----------
        symbol : int
            From 0 to `alphabet` - 1.
        """
        self.extend([symbol])

    def extend(self, symbols: Iterable[int]) -> None:
        """Train on several symbols, in order.

        Parameters
        ----------
        symbols : iterable of int
            Each from 0 to `alphabet` - 1.

        Raises
        ------
        ValueError
            If a symbol is out of range, or the model may exceed 1 GB. The model is then unchanged.
        """
        sequence = np.array(self._check_symbols(symbols), np.int64)
        self._reserve_capacity(len(sequence))
        probabilities = np.empty(len(sequence))
        _call_function(_update_tree, self.tree, sequence, probabilities)
        for log in np.log(probabilities).tolist():
            self._log_probabilities.append(self.log_probability + log)

    def predict(self) -> np.ndarray:
        """Return the distribution of the next symbol, as an array of `alphabet` probabilities."""
        probabilities = np.empty(self.alphabet)
        _call_function(_predict_symbols, self.tree, probabilities)
        return probabilities

    def revert(self) -> None:
        """Undo the last update, bit for bit. Raise a ValueError if this sequence has none."""
        if len(self._log_probabilities) == 1:
            raise ValueError("there is no update to revert")
        _call_function(_revert_tree, self.tree, int(self.tree.sizes[SYMBOLS]) - 1)
        self._log_probabilities.pop()
        self._free_capacity += 1
        self._symbol_count -= 1

    @property
    def log_probability(self) -> float:
        """The natural logarithm of the sequence's probability."""
        return self._log_probabilities[-1]

    def list_contexts(self) -> list[Context]:
        """Return the contexts of a binary CTW that have a nonzero count, the empty one first."""
        if self.alphabet != 2:
            raise ValueError(f"listing the contexts requires alphabet=2, not {self.alphabet}")
        return self._list_subtree(0, ())

    def _list_subtree(self, index: int, symbols: tuple[int, ...]) -> list[Context]:
        cells = self.tree.cells[index]
        zeros, ones = cells[1].counts.tolist()
        logs = math.lgamma(zeros + 0.5) + math.lgamma(ones + 0.5) - math.lgamma(zeros + ones + 1)
        estimate = math.exp(logs) / math.pi
        # The odds are Pe over the children's product, and Pw is the mean of those two.
        odds = cells[1].odds if len(symbols) < self.depth else 1.0
        subtree = [Context(symbols, zeros, ones, estimate, (estimate + estimate / odds) / 2)]
        for symbol, child in enumerate(cells["child"]):
            if child and self.tree.cells[child, 1].counts.any():
                subtree += self._list_subtree(child, (symbol, *symbols))
        return subtree

    def _check_symbols(self, symbols: Iterable[int]) -> list[int]:
        return [checks.check_integer("symbol", symbol, 0, self.alphabet - 1) for symbol in symbols]

    def _reserve_capacity(self, count: int) -> None:
        check_size(self.alphabet, self.depth, self._symbol_count + count)
        self._symbol_count += count
        if count > self._free_capacity:  # doubling keeps the cost of copies linear
            self._free_capacity = count + max(len(self.tree.paths), 16)
            self.tree = allocate_model(self.alphabet, self.depth, self._free_capacity, self.tree)
        self._free_capacity -= count
