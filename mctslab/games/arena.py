"""The base of the two toy games: a playfield of circles, and an agent that a joystick moves.

All lengths are integers in sixteenths of a pixel, so results are identical on every CPU.
"""

from collections.abc import Iterable
from types import DynamicClassAttribute
from typing import Any, ClassVar

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import jitable
from mctslab._jit.generator import generator
from mctslab.games.compiled import CompiledGame
from mctslab.games.drawing import BLACK, Colour, create_blank_image, paint_disc
from mctslab.games.joystick import ACTION_NAMES, MOVE_X, MOVE_Y

PIXEL = 16
WIDTH, HEIGHT = 256 * PIXEL, 192 * PIXEL
FRAMES_PER_STEP = 5
LATEST_VERSION = 2

Circle = tuple[int, int, int, Colour]


def make_state_dtype(*fields: tuple[object, ...]) -> np.dtype:
    """Return a record dtype with `fields` and a generator, which makes a step deterministic."""
    common = [("rng", "u8", (1,)), ("frame", "i4"), ("x", "i4"), ("y", "i4"), ("dead", "i4")]
    common.append(("safe_until", "i4"))  # the agent cannot collide up to this frame
    common.append(("version", "i4"))  # compiled rules see only the state
    return np.dtype((np.record, np.dtype([*common, *fields], align=True)))


@jitable
def get_velocity(action: int, speed: int) -> tuple[int, int]:
    return speed * MOVE_X[action], speed * MOVE_Y[action]


@jitable
def move_agent(state: np.record, dx: int, dy: int, radius: int) -> None:
    state.x = min(max(state.x + dx, radius), WIDTH - radius)
    state.y = min(max(state.y + dy, radius), HEIGHT - radius)


@jitable
def are_overlapping(dx: int, dy: int, radius_sum: int) -> bool:
    """Return whether two circles overlap, given the offset between their centres."""
    return dx * dx + dy * dy < radius_sum * radius_sum


@jitable
def get_clearance(dx: int, dy: int, radius_sum: int) -> int:
    """Return the minimum distance that two circles must close along an axis before they overlap.

    Collision tests are most of a frame's cost. This bound gives the frames that need no test.
    """
    return max(abs(dx), abs(dy)) - radius_sum


class ArenaGame(CompiledGame):
    """A toy game. `version` selects its constants, so that older stored episodes still replay."""

    # Not in `__dict__`, which becomes an episode's "parameters". The key has the version already.
    __slots__ = ("_version",)

    name: ClassVar[str]
    versions: ClassVar[tuple[Any, ...]]  # each version's `Rules`, from version 1
    n_actions = len(ACTION_NAMES)
    action_names = ACTION_NAMES
    expected_frames = 2100  # the typical duration of a good episode, for cost estimates

    def __init__(self, version: int = LATEST_VERSION) -> None:
        self._version = checks.check_integer(f"{self.name}'s version", version, 1, LATEST_VERSION)

    @DynamicClassAttribute  # a property that the class lacks: only an instance has a version
    def version(self) -> int:
        return self._version

    @property
    def frames_per_step(self) -> int:
        return FRAMES_PER_STEP

    @frames_per_step.setter
    def frames_per_step(self, frames: int) -> None:
        raise AttributeError(
            f"{self.name}'s frames_per_step cannot be set: its rules play {FRAMES_PER_STEP} frames "
            "a step. To hold an action for k steps, plan with CA(k)"
        )

    def reset(self, seed: int = 0) -> np.record:
        """Return the first state of the episode with this `seed`."""
        state = np.zeros(1, self.state_dtype)[0]
        state.rng = generator(self.name, checks.check_integer("seed", seed, 0))
        state.x, state.y = WIDTH // 2, HEIGHT // 2
        state.version = self._version
        return state

    def finished(self, state: object) -> bool:
        """Return whether the agent is dead."""
        return isinstance(state, np.void) and bool(state["dead"])

    def list_circles(self, state: np.record) -> Iterable[Circle]:
        """Return every object on the playfield except the agent."""
        raise NotImplementedError

    def render(self, state: np.record) -> np.ndarray:
        """Return an RGB image of 192 by 256 pixels."""
        image = create_blank_image(HEIGHT // PIXEL, WIDTH // PIXEL)
        agent = state.x, state.y, self.versions[state.version - 1].agent_radius, BLACK
        for x, y, radius, colour in (*self.list_circles(state), agent):
            paint_disc(image, x / PIXEL, y / PIXEL, radius / PIXEL, colour)
        return image

    def __repr__(self) -> str:
        version = "" if self._version == LATEST_VERSION else f"version={self._version}"
        return f"{type(self).__name__}({version})"
