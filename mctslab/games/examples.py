"""Two uncompiled games with two actions, small enough to draw their trees."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Password:
    """Spell `letters`: a correct step has reward 1, and a wrong one ends the game.

    This is the example of the thesis's chapter 3. If `forgiving`, a wrong step has reward 0, and
    the game continues with the next letter.
    """

    letters: str = "AAABBBBBBBAAAAAA"
    forgiving: bool = False
    n_actions: ClassVar[int] = 2
    action_names: ClassVar[str] = "AB"
    version: ClassVar[int] = 1

    def reset(self, seed: int = 0) -> int:
        return 0

    def step(self, state: int, action: int) -> tuple[int, float, bool]:
        is_correct = self.action_names[action] == self.letters[state]
        done = state + 1 == len(self.letters) or not (is_correct or self.forgiving)
        return state + 1, float(is_correct), done


@dataclass(frozen=True)
class Corridor:
    """Walk left or right. The only reward is `distance` steps to the right."""

    distance: int = 20
    n_actions: ClassVar[int] = 2
    action_names: ClassVar[tuple[str, str]] = ("LEFT", "RIGHT")
    version: ClassVar[int] = 1

    def reset(self, seed: int = 0) -> int:
        return 0

    def step(self, state: int, action: int) -> tuple[int, float, bool]:
        state += 1 if action else -1
        return state, float(state == self.distance), state == self.distance
