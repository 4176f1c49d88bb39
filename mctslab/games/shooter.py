"""The Shooter (thesis, section 5.1.1): avoid enemies that cross the screen, and shoot to slow them.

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
from mctslab.games.joystick import FIRES

SURVIVAL_PERIOD = 30  # frames per point, a multiple of FRAMES_PER_STEP
MAX_HIT_REWARD = 6  # for a first hit at close range. It falls to 1 at the maximum distance

ENEMY_COUNT = 8
OFF_SCREEN_X = -WIDTH  # the x coordinate of an enemy that has not entered yet


class Rules(NamedTuple):
    """Lengths are in sixteenths of a pixel, and speeds in sixteenths of a pixel per frame."""

    agent_radius: int
    agent_speed: int
    entry_period: int  # frames between the first enemies; later, one enters whenever one leaves
    min_spawn_speed: int  # the range of a new enemy's speed
    max_speed: int
    min_speed: int  # no hit slows an enemy below this
    initial_radius: int
    growth_power: int  # the radius of new enemies gains frame**growth_power / growth_divisor
    growth_divisor: int
    bullet_radius: int
    bullet_speed: int


VERSION_1 = Rules(
    agent_radius=5 * PIXEL,
    agent_speed=2 * PIXEL,
    entry_period=20,
    min_spawn_speed=12,
    max_speed=28,
    min_speed=8,
    initial_radius=5 * PIXEL,
    growth_power=1,
    growth_divisor=5,
    bullet_radius=2 * PIXEL,
    bullet_speed=6 * PIXEL,
)
VERSION_2 = Rules(
    agent_radius=2 * PIXEL,
    agent_speed=6 * PIXEL,
    entry_period=30,
    min_spawn_speed=24,
    max_speed=48,
    min_speed=20,
    initial_radius=24,
    growth_power=2,
    growth_divisor=5000,
    bullet_radius=5 * PIXEL,
    bullet_speed=8 * PIXEL,
)

STATE = arena.make_state_dtype(
    ("origin", "i4", (ENEMY_COUNT,)),  # the enemy's x coordinate, extrapolated to frame 0
    ("speed", "i4", (ENEMY_COUNT,)),
    ("enemy_y", "i4", (ENEMY_COUNT,)),
    ("radius", "i4", (ENEMY_COUNT,)),
    ("exit", "i4", (ENEMY_COUNT,)),  # the frame at which the enemy has left, and a new one enters
    ("was_hit", "i1", (ENEMY_COUNT,)),
    ("next_exit", "i4"),
    ("bullet_x", "i4"),  # 0 or less when there is no bullet
    ("bullet_y", "i4"),
    ("bullet_clear_until", "i4"),  # the bullet cannot collide up to this frame
)


@jitable
def get_enemy_x(state: np.record, enemy: int) -> int:
    return state.origin[enemy] + state.speed[enemy] * state.frame


@jitable
def set_enemy_motion(state: np.record, enemy: int, x: int, speed: int) -> None:
    state.origin[enemy], state.speed[enemy] = x - speed * state.frame, speed
    state.exit[enemy] = state.frame + 1 + max(WIDTH + state.radius[enemy] - x, 0) // speed


@jitable
def replace_enemies(state: np.record, rules: Rules) -> None:
    """Spawn an enemy at the left edge for each one that has exited at the right edge."""
    for enemy in range(ENEMY_COUNT):
        if state.frame >= state.exit[enemy]:
            growth = state.frame**rules.growth_power // rules.growth_divisor
            state.radius[enemy] = rules.initial_radius + growth
            state.enemy_y[enemy], state.was_hit[enemy] = below(state.rng, HEIGHT), 0
            speed_count = rules.max_speed - rules.min_spawn_speed + 1
            speed = rules.min_spawn_speed + below(state.rng, speed_count)
            set_enemy_motion(state, enemy, -state.radius[enemy] - rules.agent_radius, speed)
            state.safe_until = state.bullet_clear_until = 0
    state.next_exit = state.exit[0]
    for enemy in range(ENEMY_COUNT):
        state.next_exit = min(state.next_exit, state.exit[enemy])


@jitable
def collide_agent(state: np.record, rules: Rules) -> None:
    """Kill the agent if it overlaps an enemy."""
    min_clearance = WIDTH
    for enemy in range(ENEMY_COUNT):
        dx, dy = get_enemy_x(state, enemy) - state.x, state.enemy_y[enemy] - state.y
        radius_sum = state.radius[enemy] + rules.agent_radius
        clearance = get_clearance(dx, dy, radius_sum)
        min_clearance = min(min_clearance, clearance)
        if clearance < 0 and arena.are_overlapping(dx, dy, radius_sum):
            state.dead = 1
    state.safe_until = state.frame + min_clearance // (rules.agent_speed + rules.max_speed)


@jitable
def collide_bullet(state: np.record, rules: Rules) -> int:
    """If the bullet overlaps an enemy, remove it and slow the enemy. Return the reward."""
    min_clearance = WIDTH
    for enemy in range(ENEMY_COUNT):
        x = get_enemy_x(state, enemy)
        dx, dy = x - state.bullet_x, state.enemy_y[enemy] - state.bullet_y
        radius_sum = state.radius[enemy] + rules.bullet_radius
        if arena.are_overlapping(dx, dy, radius_sum):
            state.bullet_x = 0
            set_enemy_motion(state, enemy, x, max(rules.min_speed, state.speed[enemy] * 3 // 4))
            is_first_hit, state.was_hit[enemy] = state.was_hit[enemy] == 0, 1
            distance = min(abs(state.x - x), WIDTH - 1)
            return MAX_HIT_REWARD - distance * MAX_HIT_REWARD // WIDTH if is_first_hit else 0
        clearance = get_clearance(dx, dy, radius_sum) if abs(dy) < radius_sum else WIDTH
        min_clearance = min(min_clearance, clearance)
    closing_speed = rules.bullet_speed + rules.max_speed
    state.bullet_clear_until = state.frame + min_clearance // closing_speed
    return 0


@jitable
def play_step(state: np.record, action: int, rules: Rules) -> tuple[float, bool]:
    reward, (dx, dy) = 0, arena.get_velocity(action, rules.agent_speed)
    for _ in range(FRAMES_PER_STEP):
        if state.dead:
            break
        state.frame += 1
        arena.move_agent(state, dx, dy, rules.agent_radius)
        if state.frame >= state.next_exit:
            replace_enemies(state, rules)
        if state.bullet_x > 0:
            state.bullet_x -= rules.bullet_speed
            if state.frame > state.bullet_clear_until:
                reward += collide_bullet(state, rules)
        elif FIRES[action]:
            state.bullet_x, state.bullet_y, state.bullet_clear_until = state.x, state.y, 0
        if state.frame > state.safe_until:
            collide_agent(state, rules)
    if state.frame % SURVIVAL_PERIOD == 0 and not state.dead:
        reward += 1
    return float(reward), state.dead != 0


class Shooter(arena.ArenaGame):
    """The thesis's toy game of avoiding and shooting enemies that cross the screen.

    Parameters
    ----------
    version : {1, 2}, default 2
        The set of constants. Version 1 is kept for its stored episodes. See docs/toy_games.md.
    """

    name = "shooter"
    versions = VERSION_1, VERSION_2
    state_dtype = STATE

    def reset(self, seed: int = 0) -> np.record:
        state = super().reset(seed)
        state.x, state.origin = WIDTH * 2 // 3, OFF_SCREEN_X
        state.exit = np.arange(ENEMY_COUNT) * self.versions[state.version - 1].entry_period
        return state

    @staticmethod
    def advance(state: np.record, action: int) -> tuple[float, bool]:
        if state.version == 1:  # separate calls, so that each version's constants are folded
            return play_step(state, action, VERSION_1)
        return play_step(state, action, VERSION_2)

    def list_circles(self, state: np.record) -> Iterator[arena.Circle]:
        for enemy in range(ENEMY_COUNT):
            yield get_enemy_x(state, enemy), state.enemy_y[enemy], state.radius[enemy], BLUE
        if state.bullet_x > 0:
            radius = self.versions[state.version - 1].bullet_radius
            yield state.bullet_x, state.bullet_y, radius, RED
