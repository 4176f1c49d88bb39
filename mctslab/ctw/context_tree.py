"""Context tree weighting (Willems, Shtarkov and Tjalkens, 1995; thesis, section 2.9).

A context is the last few symbols. A symbol is encoded as bits by bisecting the alphabet until one
symbol is left, so every code is valid. Each such split has a binary CTW of its own.

CTW weights each context's estimate Pe against the product of its children, Pw = (Pe + product) / 2.
Storing only their ratio, the odds, needs no logarithm, so results are bit-identical on every CPU.
"""

from typing import NamedTuple

import numpy as np

from mctslab._jit.compilation import jitable, piece
from mctslab._jit.generator import uniform

# Cell [context, n] holds the split at symbol n, and the link to the context extended by symbol n.
_CELL_FIELDS = [("odds", "f8"), ("counts", "i4", (2,)), ("exponent", "i4"), ("child", "i4")]
CELL = np.dtype((np.record, np.dtype(_CELL_FIELDS, align=True)))
SYMBOLS, CONTEXTS, CHANGES = range(3)

# A long sequence would overflow the odds. Beyond RADIX**2 or its inverse, factors of RADIX move
# into `exponent`. The stored odds are then still so extreme that no prediction changes.
RADIX = 2.0**100

MAX_GIGABYTES = 1  # of contexts. A search updates a copy, so a planner needs twice as much


@jitable
def get_kt_estimate(cell: np.record, bit: int) -> float:
    """Return the Krichevsky-Trofimov probability of `bit`."""
    return (cell.counts[bit] + 0.5) / (cell.counts[0] + cell.counts[1] + 1.0)


@jitable
def normalise_odds(cell: np.record) -> None:
    if cell.odds > RADIX * RADIX or (cell.exponent < 0 and cell.odds > 1 / RADIX):
        cell.odds, cell.exponent = cell.odds / RADIX, cell.exponent + 1
    elif cell.odds < 1 / (RADIX * RADIX) or (cell.exponent > 0 and cell.odds < RADIX):
        cell.odds, cell.exponent = cell.odds * RADIX, cell.exponent - 1


@piece
class ContextTree(NamedTuple):
    """A CTW model in preallocated arrays, with an undo journal."""

    alphabet: int
    depth: int
    cells: np.ndarray  # context 0 is the empty one
    sizes: np.ndarray  # the counts of SYMBOLS, CONTEXTS and CHANGES
    symbols: np.ndarray  # `depth` symbols of the past, then the sequence
    paths: np.ndarray  # paths[t, d]: the context of the d symbols before symbol t
    checkpoints: np.ndarray  # checkpoints[t]: `sizes` before symbol t
    journal_indices: np.ndarray  # the journal for `revert`: the index of each modified cell,
    journal_cells: np.ndarray  # and its previous content

    def get_bit_probability(self, split: int, bit: int) -> float:
        position = self.sizes[SYMBOLS]
        weighted = get_kt_estimate(self.cells[self.paths[position, self.depth], split], bit)
        for level in range(self.depth - 1, -1, -1):
            cell = self.cells[self.paths[position, level], split]
            weighted = (cell.odds * get_kt_estimate(cell, bit) + weighted) / (cell.odds + 1)
        return weighted

    def update_bit(self, split: int, bit: int) -> float:
        """Count `bit` in each context, longest first. Return its predicted probability."""
        position, weighted = self.sizes[SYMBOLS], 0.0
        for level in range(self.depth, -1, -1):
            cell = self.edit_cell(self.paths[position, level], split)
            estimate, child_weighted = get_kt_estimate(cell, bit), weighted
            cell.counts[bit] += 1
            if level == self.depth:
                weighted = estimate
            else:
                weighted = (cell.odds * estimate + child_weighted) / (cell.odds + 1)
                cell.odds *= estimate / child_weighted
                normalise_odds(cell)
        return weighted

    def get_probability(self, symbol: int) -> float:
        low, high, probability = 0, self.alphabet, 1.0
        while high - low > 1:
            split = (low + high) // 2
            probability *= self.get_bit_probability(split, int(symbol >= split))
            low, high = (split, high) if symbol >= split else (low, split)
        return probability

    def sample(self, rng: np.ndarray) -> int:
        low, high = 0, self.alphabet
        while high - low > 1:
            split = (low + high) // 2
            is_upper = uniform(rng) < self.get_bit_probability(split, 1)
            low, high = (split, high) if is_upper else (low, split)
        return low

    def update(self, symbol: int) -> float:
        """Train on the next symbol. Return its predicted probability."""
        position = self.sizes[SYMBOLS]
        self.checkpoints[position, CONTEXTS] = self.sizes[CONTEXTS]
        self.checkpoints[position, CHANGES] = self.sizes[CHANGES]
        low, high, probability = 0, self.alphabet, 1.0
        while high - low > 1:
            split = (low + high) // 2
            probability *= self.update_bit(split, int(symbol >= split))
            low, high = (split, high) if symbol >= split else (low, split)
        self.symbols[self.depth + position] = symbol
        self.sizes[SYMBOLS] += 1
        self.find_contexts()
        return probability

    def revert(self, length: int) -> None:
        """Undo the updates after the first `length` symbols, bit for bit."""
        if length == self.sizes[SYMBOLS]:
            return
        for change in range(self.sizes[CHANGES] - 1, self.checkpoints[length, CHANGES] - 1, -1):
            context, split = self.journal_indices[change, 0], self.journal_indices[change, 1]
            self.cells[context, split] = self.journal_cells[change]
        self.sizes[SYMBOLS] = length
        self.sizes[CONTEXTS] = self.checkpoints[length, CONTEXTS]
        self.sizes[CHANGES] = self.checkpoints[length, CHANGES]

    def find_contexts(self) -> None:
        """Find the contexts of the next symbol, and add those that do not exist yet."""
        position, context = self.sizes[SYMBOLS], 0
        for level in range(1, self.depth + 1):
            symbol = self.symbols[self.depth + position - level]
            if self.cells[context, symbol].child == 0:
                self.edit_cell(context, symbol).child = self.add_context()
            context = self.paths[position, level] = self.cells[context, symbol].child

    def add_context(self) -> int:
        context = self.sizes[CONTEXTS]
        self.sizes[CONTEXTS] += 1
        for split in range(self.alphabet):
            cell = self.cells[context, split]
            cell.odds = 1.0
            cell.counts[0] = cell.counts[1] = cell.exponent = cell.child = 0
        return context

    def edit_cell(self, context: int, split: int) -> np.record:
        """Save a cell in the journal, and return it for modification."""
        change = self.sizes[CHANGES]
        self.sizes[CHANGES] += 1
        self.journal_indices[change, 0], self.journal_indices[change, 1] = context, split
        self.journal_cells[change] = self.cells[context, split]
        return self.cells[context, split]


def get_max_contexts(alphabet: int, depth: int, symbol_count: int) -> int:
    """Return an upper bound: a symbol adds one context of each length, until all exist."""
    return sum(min(alphabet**level, symbol_count + 1) for level in range(depth + 1))


def check_size(alphabet: int, depth: int, symbol_count: int) -> None:
    """Raise a ValueError if a model of `symbol_count` symbols may exceed MAX_GIGABYTES."""
    gigabytes = get_max_contexts(alphabet, depth, symbol_count) * alphabet * CELL.itemsize / 1e9
    if gigabytes > MAX_GIGABYTES:
        raise ValueError(
            f"a CTW with depth={depth} needs up to {gigabytes:,.2f} GB for {symbol_count:,} "
            f"symbols (actions) with alphabet={alphabet}, and the limit is {MAX_GIGABYTES} GB. "
            "Reduce depth, or the length of the training data"
        )


def allocate_model(
    alphabet: int, depth: int, capacity: int, old: ContextTree | None = None
) -> ContextTree:
    """Return a new tree, or a copy of `old`, that can hold `capacity` more symbols."""
    symbols, contexts, changes = (0, 0, 0) if old is None else old.sizes.tolist()
    rows_in_use = contexts, 3, depth + symbols, symbols + 1, symbols, changes, changes
    symbols += capacity + 1
    contexts += get_max_contexts(alphabet, depth, capacity + 1)
    changes += (capacity + 1) * ((alphabet - 1).bit_length() + 1) * (depth + 1)
    tree = ContextTree(
        alphabet=alphabet,
        depth=depth,
        cells=np.zeros((contexts, alphabet), CELL),
        sizes=np.zeros(3, np.int64),
        symbols=np.zeros(depth + symbols, np.int32),
        paths=np.zeros((symbols, depth + 1), np.int32),
        checkpoints=np.zeros((symbols, 3), np.int64),
        journal_indices=np.zeros((changes, 2), np.int32),
        journal_cells=np.zeros(changes, CELL),
    )
    if old is None:
        tree.add_context()
    else:
        # Rows that are never written take no memory.
        for source, target, rows in zip(old[2:], tree[2:], rows_in_use, strict=True):
            target[:rows].view(np.uint8)[...] = source[:rows].view(np.uint8)  # records copy slowly
    return tree


def set_past(tree: ContextTree, past: list[int]) -> None:
    """Discard the journal, and start a new sequence after `past`, which is padded with zeros."""
    tree.symbols[: tree.depth] = ([0] * tree.depth + past)[len(past) :]
    tree.sizes[SYMBOLS] = tree.sizes[CHANGES] = 0
    tree.find_contexts()
