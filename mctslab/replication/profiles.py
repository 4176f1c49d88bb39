"""Budgets and episode counts. Profiles that differ only in their counts use the same store."""

from dataclasses import dataclass, replace

from mctslab import checks


@dataclass(frozen=True)
class Budget:
    """The limits of one decision and of one episode, and the episodes per game and planner."""

    simulations: int
    horizon: int  # frames
    max_frames: int
    episodes: int

    def __str__(self) -> str:
        return (
            f"{self.simulations:,} simulations, a horizon of {self.horizon:,} frames, "
            f"episodes of at most {self.max_frames:,} frames"
        )


@dataclass(frozen=True)
class Profile:
    """The size of every experiment of the thesis."""

    name: str
    protocol: str  # the name of its files in data/: episodes, tuned settings and interpretation
    caveat: str
    requires_confirmation: bool  # it takes core-days, so it plays only with `confirmed`
    tuning: Budget
    toy: Budget
    finalist_episodes: int  # for VTS and the best CA-k on each toy game
    multiplier_episodes: int  # for P = 0.1 against P = 1, whose published gap is small
    varied_episodes: int  # for the toy games with one setting changed
    atari: Budget
    costly_game_frames: int  # max_frames in enduro and ice_hockey
    short_atari: Budget  # section 5.4.1's "very short time span"
    expert_episodes: int
    reward_frames: int  # of random play, to measure the magnitude of a toy game's rewards


THESIS = Profile(
    name="thesis",
    protocol="thesis",
    caveat="This is the thesis's own protocol.",
    requires_confirmation=True,
    tuning=Budget(256, 1000, 20_000, 16),
    toy=Budget(4096, 1000, 20_000, 16),
    finalist_episodes=64,
    multiplier_episodes=128,
    varied_episodes=8,
    atari=Budget(256, 1000, 20_000, 16),
    costly_game_frames=7200,
    short_atari=Budget(256, 1000, 1000, 16),
    expert_episodes=4,
    reward_frames=5000,
)

PENALTY = replace(
    THESIS,
    name="penalty",
    protocol="penalty",
    caveat="This is the thesis's protocol with a discount of 0.9886 and a fitted penalty for a "
    "lost life.",
)

STORED_ROUNDS = 3

DESK = replace(
    THESIS,
    name="desk",
    caveat=f"This is the thesis's own protocol, with {STORED_ROUNDS} of its "
    f"{THESIS.atari.episodes} episodes for each planner in each Atari game.",
    requires_confirmation=False,
    atari=replace(THESIS.atari, episodes=STORED_ROUNDS),
    short_atari=replace(THESIS.short_atari, episodes=STORED_ROUNDS),
)

SMOKE = Profile(
    name="smoke",
    protocol="smoke",
    caveat="Its budgets are tiny. It shows that everything runs, and is no evidence for or "
    "against the thesis.",
    requires_confirmation=False,
    tuning=Budget(32, 200, 1000, 1),
    toy=Budget(64, 400, 2000, 2),
    finalist_episodes=2,
    multiplier_episodes=2,
    varied_episodes=2,
    atari=Budget(4, 40, 500, 2),
    costly_game_frames=500,
    short_atari=Budget(4, 40, 400, 2),
    expert_episodes=1,
    reward_frames=1000,
)

PROFILES = {profile.name: profile for profile in (SMOKE, DESK, THESIS, PENALTY)}
DEFAULT_PROFILE = "smoke"  # takes minutes, even with an empty store


def get_profile(name: str) -> Profile:
    if not isinstance(name, str) or name not in PROFILES:
        raise checks.make_unknown_name_error("profile", name, PROFILES)
    return PROFILES[name]
