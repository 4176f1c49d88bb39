"""What the JIT emulator needs to know about a game besides its ROM. games.py has each game's."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, Protocol

from mctslab.games.atari.console.ir import Int

FIRST_ADDRESS = 0x80


class Bytes(Protocol):
    """An emitted `Array`, or a list of integers."""

    def __getitem__(self, index: int, /) -> Int: ...


class Ram:
    """What a rule can read after a frame: `ram[address]` from 0x80 to 0xFF, `before`, `lives`."""

    def __init__(self, current: Bytes, before: Bytes, lives: Int) -> None:
        self._current, self._before = current, before
        self.lives = lives  # the count after the previous frame

    def __getitem__(self, address: int) -> Int:
        return self._current[address - FIRST_ADDRESS]

    @property
    def before(self) -> Ram:
        """The RAM after the previous frame. It has no `before` or `lives` of its own."""
        return Ram(self._before, (), None)


class Control(Enum):
    """The controller that ale-py gives the agent."""

    LEFT_JOYSTICK = auto()
    RIGHT_JOYSTICK = auto()
    FIRST_PADDLE = auto()
    SECOND_PADDLE = auto()


class Rules(NamedTuple):
    """How ale-py derives a game's reward, game over and lives from the RAM after each frame.

    Parameters
    ----------
    score : callable
        `score(ram)` returns the score.
    ended : callable
        `ended(ram)` is non-zero once the game is over.
    lives : callable, optional
        `lives(ram)` returns the number of lives. By default it is 0.
    reward : callable, optional
        `reward(change, ram)` maps a frame's change in the score to its reward. By default the
        reward is that change.
    control : Control, default Control.LEFT_JOYSTICK
        The controller that the actions drive.
    blind : bool, default False
        Whether to speculate that the game never uses a collision latch. It affects only the speed.
    """

    score: Callable[[Ram], Int]
    ended: Callable[[Ram], Int]
    lives: Callable[[Ram], Int] = lambda ram: 0
    reward: Callable[[Int, Ram], Int] = lambda delta, ram: delta
    control: Control = Control.LEFT_JOYSTICK
    blind: bool = False

    def evaluate_frame(self, ram: Ram) -> tuple[Int, Int, Int]:
        """Return a frame's reward, whether the game is over, and the number of lives."""
        score_change = self.score(ram) - self.score(ram.before)
        return self.reward(score_change, ram), self.ended(ram) != 0, self.lives(ram)
