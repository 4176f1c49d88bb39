"""The Cookie Lover (thesis, section 5.1.2): eat the healthy cookies, and avoid the poisoned ones.

The thesis gives the rules and no constants. These are fitted and frozen: docs/toy_games.md.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mctslab._jit.compilation import jitable
from mctslab._jit.generator import below
from mctslab.games import arena
from mctslab.games.arena import FRAMES_PER_STEP, HEIGHT, PIXEL, WIDTH, get_clearance
from mctslab.games.drawing import BLUE, RED

SURVIVAL_PERIOD = 100  # frames per point, a multiple of FRAMES_PER_STEP
COOKIE_REWARD = 4

COOKIE_COUNT = 10
INITIAL_HEALTHY_RADIUS, INITIAL_POISON_RADIUS = 36 * PIXEL, 2 * PIXEL
OFF_SCREEN_X = -WIDTH  # the x coordinate of an empty cookie slot


class Rules(NamedTuple):
    """Lengths are in sixteenths of a pixel, and speeds in sixteenths of a pixel per frame."""

    agent_radius: int
    agent_speed: int
    spawn_period: int  # frames between cookies; each new one replaces the oldest
    poisoned_one_in: int
    shrinking_period: int  # frames in which the radius of new healthy cookies decreases by 1
    min_healthy_radius: int
    poison_growth_divisor: int  # the radius of new poisoned cookies gains frame**2 / this


VERSION_1 = Rules(
    agent_radius=5 * PIXEL,
    agent_speed=2 * PIXEL,
    spawn_period=45,
    poisoned_one_in=3,
    shrinking_period=6,
    min_healthy_radius=2 * PIXEL,
    poison_growth_divisor=8000,
)
VERSION_2 = Rules(
    agent_radius=3 * PIXEL,
    agent_speed=18,
    spawn_period=18,
    poisoned_one_in=5,
    shrinking_period=2,
    min_healthy_radius=PIXEL,
    poison_growth_divisor=2500,
)

STATE = arena.make_state_dtype(
    ("cookie_x", "i4", (COOKIE_COUNT,)),
    ("cookie_y", "i4", (COOKIE_COUNT,)),
    ("radius", "i4", (COOKIE_COUNT,)),
    ("poisoned", "i1", (COOKIE_COUNT,)),
)


@jitable
def spawn_cookie(state: np.record, rules: Rules) -> None:
    """Replace the oldest cookie with a new one at a random position."""
    cookie = state.frame // rules.spawn_period % COOKIE_COUNT
    state.cookie_x[cookie] = below(state.rng, WIDTH)
    state.cookie_y[cookie] = below(state.rng, HEIGHT)
    state.poisoned[cookie] = below(state.rng, rules.poisoned_one_in) == 0
    state.safe_until = 0
    if state.poisoned[cookie]:
        state.radius[cookie] = INITIAL_POISON_RADIUS + state.frame**2 // rules.poison_growth_divisor
    else:
        radius = INITIAL_HEALTHY_RADIUS - state.frame // rules.shrinking_period
        state.radius[cookie] = max(radius, rules.min_healthy_radius)


@jitable
def collide_agent(state: np.record, rules: Rules) -> int:
    """Resolve the agent's collision with each cookie, and return the reward."""
    reward, min_clearance = 0, WIDTH
    for cookie in range(COOKIE_COUNT):
        dx, dy = state.cookie_x[cookie] - state.x, state.cookie_y[cookie] - state.y
        radius_sum = state.radius[cookie] + rules.agent_radius
        min_clearance = min(min_clearance, get_clearance(dx, dy, radius_sum))
        if not arena.are_overlapping(dx, dy, radius_sum):
            continue
        if state.poisoned[cookie]:
            state.dead = 1
        else:
            state.cookie_x[cookie] = OFF_SCREEN_X
            reward += COOKIE_REWARD
    state.safe_until = state.frame + min_clearance // rules.agent_speed
    return reward


@jitable
def play_step(state: np.record, action: int, rules: Rules) -> tuple[float, bool]:
    reward, (dx, dy) = 0, arena.get_velocity(action, rules.agent_speed)
    frames_to_spawn = -state.frame % rules.spawn_period  # a period is longer than a step
    for frame in range(FRAMES_PER_STEP):
        if state.dead:
            break
        arena.move_agent(state, dx, dy, rules.agent_radius)
        if frame == frames_to_spawn:
            spawn_cookie(state, rules)
        state.frame += 1
        if state.frame > state.safe_until:
            reward += collide_agent(state, rules)
    if state.frame % SURVIVAL_PERIOD == 0 and not state.dead:
        reward += 1
    return float(reward), state.dead != 0


class CookieLover(arena.ArenaGame):
    """The thesis's toy game of eating healthy cookies and avoiding poisoned ones.

    Parameters
    ----------
    version : {1, 2}, default 2
        The set of constants. Version 1 is kept for its stored episodes. See docs/toy_games.md.
    """

    name = "cookie_lover"
    versions = VERSION_1, VERSION_2
    state_dtype = STATE

    def reset(self, seed: int = 0) -> np.record:
        state = super().reset(seed)
        state.cookie_x = OFF_SCREEN_X
        return state

    @staticmethod
    def advance(state: np.record, action: int) -> tuple[float, bool]:
        if state.version == 1:  # separate calls, so that each version's constants are folded
            return play_step(state, action, VERSION_1)
        return play_step(state, action, VERSION_2)

    def list_circles(self, state: np.record) -> Iterator[arena.Circle]:
        cookies = zip(state.cookie_x, state.cookie_y, state.radius, state.poisoned, strict=True)
        for x, y, radius, poisoned in cookies:
            yield x, y, radius, BLUE if poisoned else RED
