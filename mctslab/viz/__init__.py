"""Figures. Each plot function returns a matplotlib figure, which a notebook displays.

Each takes `ax=`, to draw into an existing figure. See docs/figures.md.
"""

from mctslab.viz.diagrams import context_tree, plot_ctw_sources
from mctslab.viz.images import screens
from mctslab.viz.lengths import lengths
from mctslab.viz.parameter_sweep import sweep
from mctslab.viz.replays import episodes
from mctslab.viz.saving import save
from mctslab.viz.scores import bands, distributions, intervals, summary
from mctslab.viz.style import get_colour
from mctslab.viz.trees import tree

__all__ = [
    "bands",
    "context_tree",
    "distributions",
    "episodes",
    "get_colour",
    "intervals",
    "lengths",
    "plot_ctw_sources",
    "save",
    "screens",
    "summary",
    "sweep",
    "tree",
]
