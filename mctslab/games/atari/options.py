"""The options of an Atari game. Each is part of an episode's key. See docs/atari.md."""

from dataclasses import dataclass, field

from mctslab import checks
from mctslab.settings import HasSettings

LIVES_CHOICES = ("protect", "ignore", "one")
MAX_FRAMESKIP = 255
MAX_NOOPS = 10_000
MAX_PENALTY = 1_000_000_000


def _declare_option[T](default: T) -> T:
    return field(default=default, metadata={"formerly": default})


@dataclass(frozen=True, kw_only=True)
class Options(HasSettings):
    """The options of an Atari game.

    All but `lives` and `life_loss_penalty` have ale-py's names and meanings.

    Parameters
    ----------
    lives : {"protect", "one", "ignore"}, default "protect"
        What a lost life terminates: the lookahead, the episode too, or neither.
    life_loss_penalty : float, default 0
        Subtracted from the reward of a lookahead step that loses a life. At most 1e9.
    frameskip : int, default 5
        The number of frames for which a step repeats its action, from 1 to 255.
    repeat_action_probability : float, default 0
        Sticky actions: the probability, in each frame, that the previous action is repeated.
    full_action_space : bool, default True
        Whether the game has all 18 actions, or only its minimal set.
    mode, difficulty : int, optional
        The game's variant. The default is the cartridge's first.
    noop_max : int, default 0
        The episode starts after `1 + seed % noop_max` no-op frames, or none if it is 0. At most
        10,000.

    Raises
    ------
    ValueError
        If an option is out of range.
    TypeError
        If an option has the wrong type.
    """

    lives: str = field(default="protect", metadata={"formerly": "ignore"})
    life_loss_penalty: float = _declare_option(0.0)
    frameskip: int = _declare_option(5)
    repeat_action_probability: float = _declare_option(0.0)
    full_action_space: bool = _declare_option(True)
    mode: int | None = _declare_option(None)
    difficulty: int | None = _declare_option(None)
    noop_max: int = _declare_option(0)

    def __post_init__(self) -> None:
        if self.lives not in LIVES_CHOICES:
            raise checks.make_unknown_name_error("value of lives", self.lives, LIVES_CHOICES)
        self._check_field("life_loss_penalty", checks.check_real, 0, MAX_PENALTY)
        self._check_field("frameskip", checks.check_integer, 1, MAX_FRAMESKIP)
        self._check_field("repeat_action_probability", checks.check_real, 0, 1)
        self._check_field("full_action_space", checks.check_bool)
        for variant in "mode", "difficulty":
            if getattr(self, variant) is not None:
                self._check_field(variant, checks.check_integer, 0)
        self._check_field("noop_max", checks.check_integer, 0, MAX_NOOPS)

    def get_noop_count(self, seed: int) -> int:
        """Count the initial no-ops. It is not random, so `noop_max` consecutive seeds differ."""
        return self.noop_max and 1 + seed % self.noop_max
