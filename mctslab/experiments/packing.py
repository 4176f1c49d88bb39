"""Run-length encoding of sequences with few distinct values: about one letter per step, or less."""

import itertools
import re
import string
from collections.abc import Sequence
from typing import TypedDict

MAX_STEPS = 100_000_000

_RUN_PATTERN = re.compile(r"([a-z]*[A-Z])([0-9]*)")


class Packed[T](TypedDict):
    """An encoded sequence. `values` [0, 3] with `runs` "A3BA" decodes to 0, 0, 0, 3, 0."""

    values: list[T]
    runs: str


def pack_sequence[T: float](sequence: Sequence[T]) -> Packed[T]:
    values = sorted(set(sequence))
    symbols = {value: _encode_index(index) for index, value in enumerate(values)}
    runs = ((symbols[value], len(list(run))) for value, run in itertools.groupby(sequence))
    text = "".join(symbol if count == 1 else f"{symbol}{count}" for symbol, count in runs)
    return {"values": values, "runs": text}


def unpack_sequence[T](packed: Packed[T]) -> tuple[T, ...]:
    values = {_encode_index(index): value for index, value in enumerate(packed["values"])}
    text = packed["runs"]
    runs = [(symbol, int(count or 1)) for symbol, count in _RUN_PATTERN.findall(text)]
    if _RUN_PATTERN.sub("", text) or any(symbol not in values for symbol, _ in runs):
        raise ValueError(f"a packed sequence has a symbol without a value: runs={text!r:.100}")
    if (length := sum(count for _, count in runs)) > MAX_STEPS:
        raise ValueError(f"a packed sequence has {length:,} steps, which exceeds {MAX_STEPS:,}")
    sequence: list[T] = []
    for symbol, count in runs:
        sequence += [values[symbol]] * count
    return tuple(sequence)


def _encode_index(index: int) -> str:
    """Return `index` in base 26 with the last digit in upper case: A to Z, then bA, bB, ..."""
    index, digit = divmod(index, 26)
    symbol = string.ascii_uppercase[digit]
    while index:
        index, digit = divmod(index, 26)
        symbol = string.ascii_lowercase[digit] + symbol
    return symbol
