"""Sticky actions: in each frame, the previous action may be repeated in place of the new one.

Within a step this amounts to a delay: the number of frames before the new action applies. Real
steps take it from ale-py's random stream, so that they replay there. Lookahead has its own stream.

`advance_rng` and `get_draw` are branch-free, so that the JIT emulator can emit them too.
"""

import functools

import numpy as np

DRAW_RANGE = 2**32
_SEED_RANGE = 2**31  # ale-py's seed is a C int
_DRAWS_PER_FRAME = 2  # one for each player


def compute_threshold(probability: float) -> int:
    """Return the value below which a draw repeats the previous action."""
    return int(np.ceil(probability * DRAW_RANGE))


def advance_rng(rng_state: int) -> int:
    """Advance Knuth's 64-bit linear congruential generator, truncated to 63 bits."""
    return (rng_state * 6364136223846793005 + 1442695040888963407) & (2**63 - 1)


def get_draw(rng_state: int) -> int:
    return rng_state >> 31


def sample_lookahead_delay(rng_state: int, threshold: int, frame_count: int) -> tuple[int, int]:
    """Return the delay of a lookahead step, and the next `rng_state`."""
    delay = 0
    while delay < frame_count and get_draw(rng_state := advance_rng(rng_state)) < threshold:
        delay += 1
    return delay, rng_state


def get_real_delay(seed: int, frame: int, threshold: int, frame_count: int) -> int:
    """Return the delay of the step that starts at `frame`, in ale-py with `random_seed=seed`."""
    stop = frame + frame_count
    draws = _generate_first_player_draws(seed % _SEED_RANGE, 1 << stop.bit_length())
    is_repeated = draws[frame:stop] < threshold
    return frame_count if is_repeated.all() else int(is_repeated.argmin())


@functools.lru_cache(maxsize=8)
def _generate_first_player_draws(seed: int, frame_count: int) -> np.ndarray:
    rng = np.random.RandomState(seed)  # the same stream as C++'s mt19937
    draws = rng.randint(DRAW_RANGE, size=frame_count * _DRAWS_PER_FRAME, dtype=np.uint32)
    return draws[::_DRAWS_PER_FRAME].astype(np.int64)
