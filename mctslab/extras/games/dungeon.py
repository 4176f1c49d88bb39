"""A small grid game with resources, a portal and enemies, in pure Python."""

import functools
from collections import deque
from typing import NamedTuple

import numpy as np

from mctslab._jit.generator import below, generator
from mctslab.games.drawing import BLACK, BLUE, RED, create_blank_image, paint_disc

Position = tuple[int, int]

MAP = (
    "#############",
    "#.....#.....#",
    "#.###.#.###.#",
    "#.#.......#.#",
    "#.#.##.##.#.#",
    "#...........#",
    "#.#.##.##.#.#",
    "#.#.......#.#",
    "#.###.#.###.#",
    "#.....#.....#",
    "#############",
)
FLOOR = [(x, y) for y, row in enumerate(MAP) for x, tile in enumerate(row) if tile == "."]
MOVES = {"WAIT": (0, 0), "UP": (0, -1), "RIGHT": (1, 0), "DOWN": (0, 1), "LEFT": (-1, 0)}
NEIGHBOURS = {
    (x, y): [
        (x + dx, y + dy) if MAP[y + dy][x + dx] == "." else (x, y) for dx, dy in MOVES.values()
    ]
    for x, y in FLOOR
}
START = 1, 1
PATROLS = (3, 3, 9), (7, 3, 9)  # an enemy's row, and the columns that it moves between
PATROL_PERIOD = 12
RESOURCE_COUNT = 3
RESOURCE_REWARD, PORTAL_REWARD, DEATH_REWARD = 1.0, 10.0, -5.0
TILE_PIXELS = 16


class State(NamedTuple):
    position: Position
    resources: frozenset[Position]
    portal: Position
    phase: int  # of the patrols


@functools.cache
def get_enemy_positions(phase: int) -> tuple[Position, ...]:
    """Each enemy moves back and forth along its row. They start at opposite ends."""
    offset = min(phase, PATROL_PERIOD - phase)
    return tuple(
        (right - offset if index % 2 else left + offset, row)
        for index, (row, left, right) in enumerate(PATROLS)
    )


@functools.cache
def compute_distances(origin: Position) -> dict[Position, int]:
    """Return the length of the shortest path from `origin` to each floor position."""
    distances, frontier = {origin: 0}, deque([origin])
    while frontier:
        position = frontier.popleft()
        for neighbour in NEIGHBOURS[position]:
            if neighbour not in distances:
                distances[neighbour] = distances[position] + 1
                frontier.append(neighbour)
    return distances


class Dungeon:
    """Collect three resources, and then leave through the portal. The seed positions them."""

    name = "dungeon"
    version = 1
    n_actions = len(MOVES)
    action_names = tuple(MOVES)

    def reset(self, seed: int = 0) -> State:
        rng, empty = generator(self.name, seed), [tile for tile in FLOOR if tile != START]
        portal, *resources = (empty.pop(below(rng, len(empty))) for _ in range(RESOURCE_COUNT + 1))
        return State(START, frozenset(resources), portal, below(rng, PATROL_PERIOD))

    def step(self, state: State, action: int) -> tuple[State, float, bool]:
        position, phase = NEIGHBOURS[state.position][action], (state.phase + 1) % PATROL_PERIOD
        is_collected = position in state.resources
        resources = state.resources - {position} if is_collected else state.resources
        next_state = State(position, resources, state.portal, phase)
        if position in get_enemy_positions(state.phase) or position in get_enemy_positions(phase):
            return next_state, DEATH_REWARD, True
        if position == state.portal and not resources:
            return next_state, PORTAL_REWARD, True
        return next_state, RESOURCE_REWARD * is_collected, False

    def distances(self, state: State) -> dict[str, int]:
        """Return the steps to the nearest object of each kind. The portal counts once open."""
        goals = {"resource": state.resources} if state.resources else {"portal": {state.portal}}
        objects = {**goals, "enemy": get_enemy_positions(state.phase)}
        steps = compute_distances(state.position)
        return {kind: min(steps[tile] for tile in tiles) for kind, tiles in objects.items()}

    def steps_to_win(self, state: State) -> int:
        """Return a lower bound: the longest of the paths to the portal through one resource."""
        from_player = compute_distances(state.position)
        from_portal = compute_distances(state.portal)
        return max(
            (from_player[tile] + from_portal[tile] for tile in state.resources),
            default=from_player[state.portal],
        )

    def render(self, state: State) -> np.ndarray:
        image = create_blank_image(len(MAP) * TILE_PIXELS, len(MAP[0]) * TILE_PIXELS)
        walls = np.array([[tile == "#" for tile in row] for row in MAP])
        image[walls.repeat(TILE_PIXELS, 0).repeat(TILE_PIXELS, 1)] = 150
        for positions, radius, colour in (
            ([state.portal], 0.5, (0, 158, 115)),
            (state.resources, 0.25, RED),
            (get_enemy_positions(state.phase), 0.4, BLUE),
            ([state.position], 0.33, BLACK),
        ):
            for position in positions:
                x, y = (TILE_PIXELS * (coordinate + 0.5) for coordinate in position)
                paint_disc(image, x, y, TILE_PIXELS * radius, colour)
        return image

    def __repr__(self) -> str:
        return "Dungeon()"
