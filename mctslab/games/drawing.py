"""Drawing primitives for the built-in games."""

import math

import numpy as np

Colour = tuple[int, int, int]
WHITE, BLACK, BLUE, RED = (250, 250, 250), (20, 20, 20), (0, 114, 178), (213, 60, 0)


def create_blank_image(height: int, width: int) -> np.ndarray:
    return np.full((height, width, 3), WHITE[0], np.uint8)


def paint_disc(image: np.ndarray, x: float, y: float, radius: float, colour: Colour) -> None:
    height, width, _ = image.shape
    rows, columns = (
        np.arange(max(math.floor(centre - radius), 0), min(math.ceil(centre + radius), size))
        for centre, size in ((y, height), (x, width))
    )
    inside_rows, inside_columns = np.nonzero(
        (rows[:, None] - y) ** 2 + (columns - x) ** 2 < radius**2
    )
    image[rows[inside_rows], columns[inside_columns]] = colour
