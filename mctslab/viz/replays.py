"""Plots of episodes over time."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from mctslab.experiments import Episode
from mctslab.experiments.tables import make_titles
from mctslab.viz.images import draw_screen
from mctslab.viz.recording import Recording
from mctslab.viz.style import AxesLike, assign_styles, create_panels, escape_label

type Episodes = Episode | Sequence[Episode | Recording]


def episodes(episodes: Episodes, *, game: object = None, ax: AxesLike | None = None) -> Figure:
    """Plot the middle screen of each episode, then the cumulative scores and macro lengths.

    Parameters
    ----------
    episodes : Episode or sequence of Episode
        The episodes. Titles name the settings and seeds that differ between them.
    game : Game, optional
        The game to replay them in. A stored episode of a user-defined game requires it.
    ax : Axes or sequence of Axes, optional
        One axes per panel, or one subplot to subdivide. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    ValueError
        If `episodes` is empty, or an episode cannot be replayed in the game.
    TypeError
        If an item is not an episode.
    """
    recordings = [
        item if isinstance(item, Recording) else Recording.from_episode(item, game)
        for item in ([episodes] if isinstance(episodes, Episode) else episodes)
    ]
    if not recordings:
        raise ValueError("there is nothing to draw: episodes is empty")
    titles = [recording.title for recording in recordings]
    sources = [recording.episode for recording in recordings if recording.episode]
    if len(sources) == len(recordings):
        titles = make_titles(sources)
    count = len(recordings) + 2
    figure, (*grid, score_axes, length_axes) = create_panels(count, count, 2.7 * count, 2.9, ax)
    styles = assign_styles(getattr(recording.planner, "label", "") for recording in recordings)
    for recording, axes, title, (rgb, ls) in zip(recordings, grid, titles, styles, strict=True):
        middle, steps = len(recording) // 2, np.arange(1, len(recording) + 1)
        title = textwrap.fill(title, 28)
        draw_screen(axes, f"{title}\nstep {middle + 1}", recording.get_screen(middle))
        scores = np.cumsum(recording.rewards)
        score_axes.plot(steps, scores, c=rgb, ls=ls, label=escape_label(title))
        length_axes.step(steps, recording.lengths, c=rgb, ls=ls, lw=1)
    score_axes.set(xlabel="step", ylabel="score")
    score_axes.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=8)
    length_axes.set_yscale("log", base=2)
    length_axes.yaxis.set_major_formatter("{x:g}")
    length_axes.set(xlabel="step", ylabel="macro length")
    return figure
