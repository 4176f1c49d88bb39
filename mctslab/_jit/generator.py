"""SplitMix64 random numbers. Integer arithmetic makes them equal on every CPU, compiled or not.

A generator is an array of one uint64. The masks have no cost in compiled code, and make Python's
unbounded integers overflow in the same way.
"""

import hashlib

import numpy as np

from mctslab._jit.compilation import jitable

MASK = 0xFFFF_FFFF_FFFF_FFFF
INCREMENT = 0x9E37_79B9_7F4A_7C15


def derive_key(*parts: int | str) -> int:
    """Return the 63-bit key of the stream that `parts` identify. An integer may have any size."""
    text = "/".join(part if isinstance(part, str) else hex(part) for part in parts)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little") >> 1


def generator(*parts: int | str) -> np.ndarray:
    """Create a random generator for `below` and `uniform`.

    Parameters
    ----------
    *parts : int or str
        The values that identify the stream, such as a seed and a decision's index.

    Returns
    -------
    ndarray
        The generator's state, which each draw updates in place.

    Examples
    --------
    >>> from mctslab.generator import below, generator
    >>> below(generator(7, "rollout"), 1000) == below(generator(7, "rollout"), 1000)
    True
    """
    return np.array([derive_key(*parts)], np.uint64)


@jitable
def mix_bits(bits: int) -> int:
    bits = ((bits ^ (bits >> 30)) * 0xBF58_476D_1CE4_E5B9) & MASK
    bits = ((bits ^ (bits >> 27)) * 0x94D0_49BB_1331_11EB) & MASK
    return bits ^ (bits >> 31)


@jitable
def seed_stream(rng: np.ndarray, key: int, index: int) -> None:
    """Set `rng` to the start of the substream `index` of `key`."""
    rng[0] = mix_bits(int(np.uint64(key ^ index)))


@jitable
def draw_bits(rng: np.ndarray) -> int:
    counter = (int(rng[0]) + INCREMENT) & MASK
    rng[0] = counter
    return mix_bits(counter)


@jitable
def below(rng: np.ndarray, bound: int) -> int:
    """Draw a uniformly distributed integer.

    Parameters
    ----------
    rng : ndarray
        The `rng` that a search step is given, or the result of `generator`.
    bound : int
        The exclusive upper bound, at most 2**31.

    Returns
    -------
    int
        A value from 0 to `bound` - 1.
    """
    return (int(np.int64(draw_bits(rng) >> 32)) * int(bound)) >> 32


@jitable
def uniform(rng: np.ndarray) -> float:
    """Draw a uniformly distributed float.

    Parameters
    ----------
    rng : ndarray
        The `rng` that a search step is given, or the result of `generator`.

    Returns
    -------
    float
        A value in [0, 1).
    """
    return (draw_bits(rng) >> 11) / 2.0**53
