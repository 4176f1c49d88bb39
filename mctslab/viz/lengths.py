"""A plot of the macro lengths that a planner chooses."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from mctslab.experiments import Episode
from mctslab.viz.style import AxesLike, SpacedLocator, create_panels, escape_label, get_colour

LENGTHS = [2**power for power in range(7)]


def lengths(episodes: Mapping[str, Sequence[Episode]], *, ax: AxesLike | None = None) -> Figure:
    """Plot each episode as a horizontal strip, coloured by the macro length of each decision.

    Parameters
    ----------
    episodes : mapping of str to sequence of Episode
        The episodes of each panel, by its title.
    ax : Axes or sequence of Axes, optional
        One axes per title, or one subplot to subdivide. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    ValueError
        If `episodes` is empty, or has over 200 titles.
    """
    figure, grid = create_panels(len(episodes), 2, 10, 1.35, ax)
    colour_map = ListedColormap([get_colour(f"CA{length}") for length in LENGTHS])
    norm = BoundaryNorm(np.arange(len(LENGTHS) + 1) - 0.5, len(LENGTHS), clip=True)
    for axes, (title, group) in zip(grid, episodes.items(), strict=True):
        for row, episode in enumerate(group):
            strip, extent = np.log2([episode.lengths]), (0, episode.frames, row + 0.45, row - 0.45)
            axes.imshow(strip, colour_map, norm, aspect="auto", interpolation="none", extent=extent)
        axes.set(yticks=[], ylabel="episodes")
        axes.set_title(escape_label(title), size=10)
        axes.set(xlim=(0, max(episode.frames for episode in group)), ylim=(len(group) - 0.5, -0.5))
        axes.xaxis.set_major_locator(SpacedLocator(axes))
    for axes in grid[-2:]:
        axes.set_xlabel("frame")
    colour_bar = grid[0].figure.colorbar(ScalarMappable(norm, colour_map), ax=grid, aspect=40)
    colour_bar.set_ticks(range(len(LENGTHS)), labels=list(map(str, LENGTHS)))
    colour_bar.set_label("length of the chosen macro, in steps")
    return figure
