"""Corrections to ale-py's count of lives, and the rule for when a step loses a life.

The functions that the JIT emulator also emits are branch-free, and accept its run-time values.
"""

from collections.abc import Callable

import numpy as np

QBERT_RESERVE = 0x08  # the RAM index of the lives in reserve: 2 at the start, -1 on the last life


def count_qbert_lives(reserve: int, previous_count: int) -> int:
    """Return qbert's lives from its signed `reserve` byte, which is 0 in the first two frames."""
    is_uninitialised = (reserve == 0) & (previous_count == 4)
    return (reserve + 2 & 0xFF) + 2 * is_uninitialised


def has_qbert_restarted(reserve_before: int, reserve: int) -> bool:
    """Return whether one frame lost the last life and began a new game, as FIRE can make it do."""
    return (reserve_before == 0xFF) & (reserve == 2)


# By ROM: the correct count, from ale-py's count and the RAM.
CORRECTIONS: dict[str, Callable[[int, np.ndarray], int]] = {
    "amidar": lambda count, ram: count & 3,  # ale-py includes two bits of the level
    "pooyan": lambda count, ram: int(ram[0x16]) + 1,  # ale-py wraps after 8
    # ale-py ignores bonus lives, and reads a C char, whose sign depends on the processor.
    "qbert": lambda count, ram: count_qbert_lives(int(ram[QBERT_RESERVE]), count),
    "star_gunner": lambda count, ram: count + (int(ram[0x07]) & 0xF0),  # ale-py wraps at 16
}


def is_life_lost(lives_before: int, lives_after: int, game_over: int) -> bool:
    """Return whether a step lost a life.

    ale-py reports 0 lives after any ending, a win included. An ending therefore counts as a lost
    life only if it takes the last one.
    """
    return (game_over == 0) & (lives_after < lives_before) | (game_over != 0) & (lives_before == 1)
