"""The colour of each planner, and the subplot layout that all figures use."""

import re
import zlib
from collections.abc import Iterable, Sequence
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import Locator

from mctslab.viz.saving import NotebookFigure

type AxesLike = Axes | Sequence[Axes] | Sequence[Sequence[Axes]] | np.ndarray

# The Okabe-Ito palette, and viridis for the ordered CA family: all safe for colour-blind readers.
BLUE, ORANGE, VERMILION, PINK, GREEN = "#0072B2", "#E69F00", "#D55E00", "#CC79A7", "#009E73"
PLANNER_COLOURS = {
    **{f"CA{2**n}": to_hex(matplotlib.colormaps["viridis"](n * 0.15)) for n in range(7)},
    "VTS": VERMILION,
    "CTW-UCT1": "#E8B4D0",
    "CTW-UCT2": PINK,
    "CTW-UCT3": "#A04C7B",
    "CTW-UCT": "#6B2450",
    "Adaptive": BLUE,
    "Random": "#8C8C8C",
}
PLANNER_COLOURS["UCT"] = PLANNER_COLOURS["CA1"]
FALLBACK_COLOURS = (BLUE, ORANGE, GREEN, "#56B4E9", "#000000", "#8C510A")
LINE_STYLES = ("-", "--", "-.", ":")
MAX_PANELS = 200
CHARACTER_EMS, GAP_EMS = 0.64, 0.3  # the width of a digit, and the least gap between tick labels


def strip_settings(label: object) -> str:
    """Remove the settings from a label: "CA8 (simulations=64)" becomes "CA8"."""
    return re.sub(r" \([\w.']+=.*\)$", "", str(label))


def get_colour(planner: object) -> str:
    """Return the colour that a planner has in every figure.

    Parameters
    ----------
    planner : str
        The planner's label. Settings in parentheses are ignored.

    Returns
    -------
    str
        A hexadecimal RGB string. A label that is not built in is hashed into a fixed palette.
    """
    name = strip_settings(planner)
    fallback = FALLBACK_COLOURS[zlib.crc32(name.encode()) % len(FALLBACK_COLOURS)]
    return PLANNER_COLOURS.get(name, fallback)


def assign_styles(planners: Iterable[object]) -> list[tuple[str, str]]:
    """Return each planner's colour and line style. A repeated colour becomes an unused one."""
    defaults = list(map(get_colour, planners))
    unused = (rgb for rgb in FALLBACK_COLOURS[1:] if rgb not in defaults)  # blue is close to CA4's
    colours = [next(unused, rgb) if rgb in defaults[:i] else rgb for i, rgb in enumerate(defaults)]
    return list(zip(colours, cycle(LINE_STYLES)))


def escape_label(text: object) -> str:
    """Keep matplotlib from parsing `text` as mathtext, or omitting it from a legend."""
    label = str(text).replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


def create_axes(width: float, height: float, ax: AxesLike | None = None) -> tuple[Figure, Axes]:
    """Return a figure of this size in inches, and its only axes."""
    figure, (axes,) = create_panels(1, 1, width, height - 0.4, ax)
    return figure, axes


def create_panels(
    count: int,
    columns: int,
    width: float,
    height: float,
    ax: AxesLike | None = None,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Return a figure and `count` axes in rows of `columns`. `height` is per row, in inches.

    `ax` holds the user's axes for each panel, or one subplot that is subdivided into the panels.
    """
    if not count:
        raise ValueError("there is nothing to draw: the input is empty")
    if count > MAX_PANELS:
        raise ValueError(f"the figure needs {count:,} panels, but the limit is {MAX_PANELS}")
    columns = min(columns, count)
    rows = -(-count // columns)
    if ax is None:  # not through pyplot, which would keep a reference to every figure
        figure = NotebookFigure((width, height * rows + 0.4), dpi=100, layout="constrained")
        grid_spec = figure.add_gridspec(rows, columns)
    else:
        user_axes = list(np.ravel(np.asarray(ax)))
        if not all(isinstance(axes, Axes) for axes in user_axes):
            raise TypeError(f"ax must be matplotlib axes, not {ax!r}")
        if len(user_axes) == count:
            return user_axes[0].figure.figure, user_axes  # a subfigure's `figure` is the root
        if len(user_axes) != 1 or user_axes[0].get_subplotspec() is None:
            raise ValueError(f"ax must be one subplot or {count} axes, one per panel, not {ax!r}")
        (subplot,) = user_axes
        figure, grid_spec = subplot.figure, subplot.get_subplotspec().subgridspec(rows, columns)
        subplot.remove()
    grid = list(grid_spec.subplots(squeeze=False, sharey=sharey).flat)
    for axes in grid[count:]:
        axes.remove()
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
    return figure.figure, grid[:count]


def add_legend(axes: Axes, handles: Sequence[Artist]) -> None:
    """Add a legend above the panels of a new figure, or within `axes` in a figure of the user's."""
    if isinstance(figure := axes.figure, NotebookFigure):
        columns = 4 if all(len(str(handle.get_label())) <= 16 for handle in handles) else 1
        figure.legend(handles=handles, loc="outside upper center", ncols=columns, fontsize=8)
    else:
        axes.legend(handles=handles, fontsize=8)


class SpacedLocator(Locator):
    """Wraps the x locator of `axes`, and omits each tick whose label would touch the next.

    It runs at each draw, so it follows the layout and the figure's size.
    """

    def __init__(self, axes: Axes) -> None:
        self._axes, self._locator = axes, axes.xaxis.get_major_locator()

    def __call__(self) -> list[float]:
        axis, ticks = self._axes.xaxis, list(self._locator())
        points = axis.get_major_ticks(1)[0].label1.get_fontproperties().get_size()
        em = points * self._axes.figure.dpi / 72  # in pixels
        labels = axis.get_major_formatter().format_ticks(ticks)
        kept_ticks, left_edge = [], np.inf
        for tick, label in sorted(zip(ticks, labels, strict=True), reverse=True):
            x = self._axes.get_xaxis_transform().transform((tick, 0))[0]
            half_width = em * (CHARACTER_EMS * len(label) + GAP_EMS) / 2
            if x + half_width <= left_edge:
                kept_ticks.append(tick)
                left_edge = x - half_width
        return kept_ticks[::-1]
