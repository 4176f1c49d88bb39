"""A direct-mapped cache of lookahead steps, from a machine state and an input to the next state.

Rollouts repeat steps where a game treats several actions alike, and in consecutive decisions. A hit
compares every byte of the state, so the cache changes no result. All programs and threads of a
process share one cache, and a thread skips an entry that another has locked.

The entries are too large for the CPU's caches. So a small table of fingerprints rules out most
misses, and the entry to be replaced is prefetched while the step runs.
"""

import contextlib
import functools
import itertools
import operator
import random
from collections.abc import Callable, Iterator

import numpy as np

from mctslab.games.atari.console import ir
from mctslab.games.atari.console.ir import Int, Value, if_then
from mctslab.games.atari.console.machine import MACHINE, Machine
from mctslab.games.atari.console.memory import Array, Record, Variable, offset_pointer

INDEX_BITS = 16
CACHE_LINE_BYTES = 64
SYMBOL = "transition_cache"  # a program's global, which holds the result of `create_binding`
# A tag is a program id and a packed input.
ENTRY = np.dtype([("lock", "i8"), ("tag", "i8"), ("before", MACHINE), ("after", MACHINE)])

_entries = np.zeros(1 << INDEX_BITS, ENTRY)  # the OS commits each page at its first write
_fingerprints = np.zeros(1 << INDEX_BITS, np.uint8)
_program_ids = itertools.count(1)


def create_binding() -> bytes:
    """Return the addresses of the two tables, and a new program id."""
    binding = _entries.ctypes.data, _fingerprints.ctypes.data, next(_program_ids)
    return np.array(binding, np.int64).tobytes()


def clear_cache() -> None:
    """Remove every entry, so that a benchmark can repeat its steps. No step may be running."""
    _entries["tag"] = _fingerprints[:] = 0


@contextlib.contextmanager
def _if_lock_acquired(entry: Record) -> Iterator[None]:
    with if_then(ir.emit_value(f"atomicrmw xchg ptr {entry.pointer}, i64 1 acquire") == 0):
        yield
        ir.emit_line(f"store atomic i64 0, ptr {entry.pointer} release, align 8")


def _compute_hash(words: list[Int]) -> Int:
    """Return a multiplicative hash. Its high bits are the best mixed."""
    rng = random.Random(0)
    total = sum(word * (rng.getrandbits(63) | 1) for word in words)
    return (total ^ total >> 32) * (rng.getrandbits(63) | 1)


def _find_entry(m: Machine, step_input: Int) -> tuple[Record, Int, Array, Int]:
    """Return the step's entry and tag, and the entry's stored and expected fingerprints."""
    ir.define_global(SYMBOL, lambda: f"@{SYMBOL} = global [3 x i64] zeroinitializer")
    binding = Array(Value(f"@{SYMBOL}"), np.int64)
    entries, fingerprints = (ir.emit_value(f"inttoptr i64 {binding[i]} to ptr") for i in range(2))
    tag = binding[2] << 32 | step_input
    digest = _compute_hash([tag, *m.load_words()])
    index = digest >> 64 - INDEX_BITS & (1 << INDEX_BITS) - 1
    entry = Record(offset_pointer(entries, index * ENTRY.itemsize), ENTRY)
    return entry, tag, Array(offset_pointer(fingerprints, index), np.uint8), digest >> 32 & 0xFF


def run_cached(
    m: Machine, before: Machine, step_input: Int, is_enabled: Int, run_step: Callable[[], None]
) -> None:
    """Emit `run_step`, a function of `m` and `step_input` alone. `before` is a copy of `m`."""
    entry, tag, stored_fingerprint, fingerprint = _find_entry(m, step_input)
    key, value = (Machine(entry.get_field_pointer(n), m.cartridge) for n in ("before", "after"))
    with ir.breakable_block() as skip_step:
        with if_then(is_enabled):
            is_hit = Variable(0)
            with if_then(stored_fingerprint[0] == fingerprint), _if_lock_acquired(entry):
                differences = map(operator.xor, key.load_words(), m.load_words(), strict=True)
                with if_then(functools.reduce(operator.or_, differences, entry.tag ^ tag) == 0):
                    m.copy_from(value)
                    is_hit.value = 1
            with if_then(is_hit.value):
                skip_step()
            for offset in range(0, ENTRY.itemsize, CACHE_LINE_BYTES):
                ir.emit_write_prefetch(offset_pointer(entry.pointer, offset))
        run_step()
        with if_then(is_enabled), _if_lock_acquired(entry):
            entry.tag, stored_fingerprint[0] = tag, fingerprint
            key.copy_from(before)
            value.copy_from(m)
