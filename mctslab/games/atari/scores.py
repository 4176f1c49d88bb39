"""Score wrap-around: a counter that overflows restarts at 0, which ale-py reports as a loss."""

from collections.abc import Sequence

DEFAULT_SCORE_LIMITS = (100_000, 1_000_000)  # five or six digits
# Measured by writing to each ROM's RAM and reading ale-py's reward. The games with still shorter
# counters either end before an overflow, or can really lose that many points.
SCORE_LIMITS_BY_ROM = {
    "flag_capture": 100,
    **dict.fromkeys(("frogger", "keystone_kapers", "king_kong", "tutankham"), 10_000),
    "solaris": 10_000_000,
    "atlantis": 100_000_000,
}


def get_score_limits(rom: str) -> tuple[int, ...]:
    return (SCORE_LIMITS_BY_ROM[rom],) if rom in SCORE_LIMITS_BY_ROM else DEFAULT_SCORE_LIMITS


def unwrap_reward(reward: int, limits: Sequence[int]) -> int:
    """Return `reward` corrected for wrap-around. Branch-free, so the JIT emulator can emit it."""
    for limit in limits:
        reward = reward + limit * ((reward > -limit) & (reward <= -limit * 9 // 10))
    return reward
