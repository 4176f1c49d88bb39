"""The four-rooms grid of Sutton, Precup and Singh (1999), with deterministic moves."""

import functools
from collections import deque

import numpy as np

from mctslab._jit.generator import below, generator
from mctslab.extras.planners.macro_uct import Option
from mctslab.games.compiled import CompiledGame
from mctslab.games.drawing import BLACK, create_blank_image, paint_disc

type Position = tuple[int, int]  # a row and a column

MAP = (
    "#############",
    "#.....#.....#",
    "#.....#.....#",
    "#...........#",
    "#.....#.....#",
    "#.....#.....#",
    "##.####.....#",
    "#.....###.###",
    "#.....#.....#",
    "#.....#.....#",
    "#...........#",
    "#.....#.....#",
    "#############",
)
WALLS = np.array([[tile == "#" for tile in row] for row in MAP])
MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)
HALLWAYS = {"north": (3, 6), "east": (7, 9), "south": (10, 6), "west": (6, 2)}
GOAL = 9, 9  # G2 in the paper: inside the south-east room, so no hallway option ends there
START_ROOM_SIZE = 5
TILE_PIXELS = 16


@functools.cache
def compute_route(hallway: Position) -> dict[Position, int]:
    """Return the first action of a shortest path to `hallway`, from each cell of its two rooms."""
    route, frontier = dict[Position, int](), deque([hallway])
    while frontier:
        row, column = frontier.popleft()
        for action, (row_step, column_step) in enumerate(MOVES):
            source = row - row_step, column - column_step
            if not WALLS[source] and source != hallway and source not in route:
                route[source] = action
                if source not in HALLWAYS.values():
                    frontier.append(source)
    return route


def _get_route_action(hallway: Position, state: np.ndarray) -> int:
    return compute_route(hallway)[state[0], state[1]]


def _is_on_route(hallway: Position, state: np.ndarray) -> bool:
    return (state[0], state[1]) in compute_route(hallway)


def _is_at_hallway(hallway: Position, state: np.ndarray) -> bool:
    return (state[0], state[1]) == hallway


class FourRooms(CompiledGame):
    """Walk from the north-west room to the goal in the south-east room, for a reward of 1.

    A state is the array ``[row, column]``. The seed selects the first cell.
    """

    name = "four_rooms"
    version = 1
    n_actions = len(MOVES)
    action_names = "UP", "RIGHT", "DOWN", "LEFT"

    def reset(self, seed: int = 0) -> np.ndarray:
        index = below(generator(self.name, seed), START_ROOM_SIZE**2)
        return np.array(divmod(index, START_ROOM_SIZE), np.int64) + 1

    @staticmethod
    def advance(state: np.ndarray, action: int) -> tuple[float, bool]:
        row, column = state[0] + MOVES[action][0], state[1] + MOVES[action][1]
        if not WALLS[row, column]:
            state[0], state[1] = row, column
        is_at_goal = state[0] == GOAL[0] and state[1] == GOAL[1]
        return 1.0 if is_at_goal else 0.0, is_at_goal

    def create_hallway_options(self) -> list[Option]:
        """Return an option for each hallway: a shortest path to it, from either of its rooms."""
        return [
            Option(
                policy=functools.partial(_get_route_action, hallway),
                termination=functools.partial(_is_at_hallway, hallway),
                initiation=functools.partial(_is_on_route, hallway),
                name=f"{name} hallway",
            )
            for name, hallway in HALLWAYS.items()
        ]

    def render(self, state: np.ndarray) -> np.ndarray:
        image = create_blank_image(len(MAP) * TILE_PIXELS, len(MAP[0]) * TILE_PIXELS)
        image[WALLS.repeat(TILE_PIXELS, 0).repeat(TILE_PIXELS, 1)] = 150
        for (row, column), radius, colour in (GOAL, 0.5, (0, 158, 115)), (state, 0.33, BLACK):
            x, y = TILE_PIXELS * (column + 0.5), TILE_PIXELS * (row + 0.5)
            paint_disc(image, x, y, TILE_PIXELS * radius, colour)
        return image
