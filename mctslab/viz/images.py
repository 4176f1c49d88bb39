"""Plots of game screens."""

import textwrap
from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mctslab.viz.recording import Screen
from mctslab.viz.style import AxesLike, create_panels, escape_label


def screens(images: Mapping[str, Screen], *, ax: AxesLike | None = None) -> Figure:
    """Plot game screens in one row.

    Parameters
    ----------
    images : mapping of str to ndarray or str
        An RGB image for each title. A string is shown as text.
    ax : Axes or sequence of Axes, optional
        One axes per image, or one subplot to subdivide. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    ValueError
        If `images` is empty, or has over 200 entries.
    """
    first = next(iter(images.values()), "")
    aspect = 0.5 if isinstance(first, str) else first.shape[0] / first.shape[1]
    count = len(images)
    figure, grid = create_panels(count, count, max(2.4 * count, 3.4), 2.3 * aspect + 0.2, ax)
    for axes, (title, screen) in zip(grid, images.items(), strict=True):
        draw_screen(axes, title, screen)
    return figure


def draw_screen(axes: Axes, title: str, screen: Screen) -> None:
    """Draw an image or, for a game that cannot render, its state as text."""
    if isinstance(screen, str):
        text = escape_label(textwrap.fill(screen[:200], 28))
        axes.text(0.5, 0.5, text, ha="center", va="center", size=9)
    else:
        axes.imshow(screen, interpolation="none")  # a PDF then embeds the image unresampled
    axes.set_title(escape_label(title), fontsize=10)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
