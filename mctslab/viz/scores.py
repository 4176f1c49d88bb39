"""Plots of the tables that `mctslab.stats` returns."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mctslab import checks
from mctslab.stats.validation import check_names
from mctslab.viz import style
from mctslab.viz.style import AxesLike, create_axes, create_panels, escape_label, get_colour

SUMMARY_SOURCES = {"average": "means", "median": "medians"}


def summary(
    table: pd.DataFrame, published: pd.DataFrame | None = None, *, ax: AxesLike | None = None
) -> Figure:
    """Plot the normalised scores of the thesis's Table 5.4 in two panels.

    Parameters
    ----------
    table : DataFrame
        The result of `stats.summary` or, for intervals, of `stats.summary_intervals`.
    published : DataFrame, optional
        The result of `stats.summary` for published scores, to mark beside those of `table`.
    ax : Axes or sequence of Axes, optional
        One axes per panel, or one subplot to subdivide. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    TypeError
        If `table` or `published` is not such a table.
    ValueError
        If `table` or `published` is empty.
    """
    _check_table(table, "summary", "average", "median")
    if published is not None:
        _check_table(published, "summary", "average", "median", name="published")
    figure, grid = create_panels(2, 2, 8, 0.3 * len(table) + 0.9, ax, sharey=True)
    for axes, (column, source) in zip(grid, SUMMARY_SOURCES.items(), strict=True):
        rows = table.rename(columns={f"{column}_low": "low", f"{column}_high": "high"})
        handles = _draw_rows(axes, rows, column, None if published is None else published[column])
        axes.set_title(f"{column.capitalize()}:\nfrom the {source}", size=10)
        axes.set(xlabel="normalised score,\nmean over games", xlim=(-0.02, 1.02))
    if len(handles) > 1:
        style.add_legend(grid[0], handles)
    return figure


def distributions(table: pd.DataFrame, *, ax: AxesLike | None = None) -> Figure:
    """Plot each planner's score distribution as a step curve.

    The curves take few distinct values, so many in one plot would overlap. With more than four
    planners, each has its own panel, with the other curves in grey.

    Parameters
    ----------
    table : DataFrame
        The result of `stats.distribution`.
    ax : Axes or sequence of Axes, optional
        One axes per panel, or one subplot to subdivide. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    TypeError
        If `table` is not such a table.
    ValueError
        If `table` is empty.
    """
    _check_table(table, "distribution")
    styles = dict(zip(table, style.assign_styles(table), strict=True))
    # A fraction includes the games that equal its threshold, so the curve steps down after it.
    curves = {name: ([*table.index, 1], [*table[name], 0]) for name in table}
    if len(curves) <= len(style.LINE_STYLES):
        figure, axes = create_axes(7.5, 4.2, ax)
        for name, (rgb, line_style) in styles.items():
            axes.step(*curves[name], label=escape_label(name), color=rgb, ls=line_style, lw=2)
        _format_distribution_axes([axes], list(axes.lines))
        return figure
    figure, grid = create_panels(len(curves), 4, 10, 2.4, ax, sharey=True)
    for axes, (name, (rgb, _)) in zip(grid, styles.items(), strict=True):
        for other in curves.values():
            axes.step(*other, color="0.75", lw=0.6)
        axes.step(*curves[name], label=escape_label(name), color=rgb, lw=2.4)
        axes.set_title(escape_label(name))
    own = Line2D([], [], color="0.15", lw=2.4, label="panel's planner")
    _format_distribution_axes(grid, [own, Line2D([], [], color="0.75", label="other planners")])
    return figure


def bands(table: pd.DataFrame, *planners: str, ax: AxesLike | None = None) -> Figure:
    """Plot score distributions with their confidence bands.

    Parameters
    ----------
    table : DataFrame
        The result of `stats.bands` or `stats.bootstrap_bands`.
    *planners : str
        The planners to plot. The default is all.
    ax : Axes, optional
        The axes to draw into. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    TypeError
        If `table` is not such a table.
    ValueError
        If `table` is empty, or a planner is unknown.
    """
    _check_table(table, "bands", "share", "low", "high")
    known_planners = table.index.unique("planner")
    check_names("planner", planners, known_planners)
    names = planners or known_planners
    figure, axes = create_axes(7.5, 4.2, ax)
    for name, (rgb, line_style) in zip(names, style.assign_styles(names), strict=True):
        x, curve = table.loc[name].index, table.loc[name]
        axes.fill_between(x, curve["low"], curve["high"], step="pre", color=rgb, alpha=0.22, lw=0)
        axes.step(x, curve["share"], color=rgb, ls=line_style, lw=2, label=escape_label(name))
    _format_distribution_axes([axes], [*axes.lines, Patch(color="0.85", label="confidence band")])
    return figure


def _format_distribution_axes(grid: list[Axes], handles: list[Artist]) -> None:
    for axes in grid:
        axes.set(xlabel="score x", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axes in grid[::4]:
        axes.set_ylabel("fraction of games with a\nnormalised score of at least x")
    style.add_legend(grid[0], handles)


def intervals(
    table: pd.DataFrame,
    columns: int = 2,
    *,
    published: pd.Series | None = None,
    ax: AxesLike | None = None,
) -> Figure:
    """Plot each planner's mean score and confidence interval, in one panel per game.

    Parameters
    ----------
    table : DataFrame
        The result of `stats.describe`.
    columns : int, default 2
        The number of panels per row.
    published : Series, optional
        Published scores, indexed by game and planner, which are marked beside those of `table`.
    ax : Axes or sequence of Axes, optional
        One axes per game, or one subplot to subdivide. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    TypeError
        If `table` or `published` is not such a table.
    ValueError
        If `table` is empty, or has over 200 games.

    Examples
    --------
    >>> import pandas as pd
    >>> scores = pd.DataFrame({"game": "pong", "planner": [*"AABB"], "score": [4, 6, 2, 3]})
    >>> figure = ml.viz.intervals(ml.stats.describe(scores))
    >>> [axes.get_title() for axes in figure.axes]
    ['pong']
    """
    _check_table(table, "describe", "mean", "low", "high")
    games = table.index.unique("game")
    height = 0.2 * table.groupby("game").size().max() + 0.9
    checks.check_integer("columns", columns, 1)
    if published is not None and not isinstance(published, pd.Series):
        raise TypeError(f"published must be a Series, not {type(published).__name__}")
    figure, grid = create_panels(len(games), columns, 9.5, height, ax)
    for axes, game in zip(grid, games, strict=True):
        marks = None if published is None else published.reindex(table.index).loc[game]
        handles = _draw_rows(axes, table.loc[game], "mean", marks)
        axes.set(title=escape_label(game), xlabel="mean score")
    style.add_legend(grid[0], handles)
    return figure


def _draw_rows(
    axes: Axes, rows: pd.DataFrame, column: str, published: pd.Series | None
) -> list[Artist]:
    """Draw `column` with any bounds low and high, a planner per row. Return legend handles."""
    positions, palette = np.arange(len(rows)), list(map(get_colour, rows.index))
    handles: list[Artist] = [Line2D([], [], color="0.3", marker="o", ls="", label="measured")]
    if "low" in rows:
        axes.hlines(positions, rows["low"], rows["high"], color=palette)
        handles.append(Line2D([], [], color="0.3", label="interval"))
    axes.scatter(rows[column], positions, color=palette, s=28)
    if published is not None:
        values = published.reindex(rows.index)
        handles += axes.plot(values, positions, "D", mfc="none", mec="k", label="published")
    axes.set_yticks(positions, map(escape_label, rows.index))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.tick_params(labelsize=9)
    axes.grid(axis="y", color="0.93")
    axes.set_axisbelow(True)
    axes.xaxis.set_major_locator(style.SpacedLocator(axes))
    return handles


def _check_table(table: object, function_name: str, *columns: str, name: str = "table") -> None:
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table) or "score" in table:
        actual = list(table) if isinstance(table, pd.DataFrame) else type(table)
        raise TypeError(f"{name} must be the result of stats.{function_name}, not {actual}")
    if table.empty:
        raise ValueError(f"there is nothing to draw: {name} is empty")
