"""Plots of the mean score against one or two settings."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mctslab import stats
from mctslab.experiments.tables import SCORE_COLUMNS
from mctslab.stats.validation import CELL_KEYS, check_names, check_scores
from mctslab.stats.writing import choose_decimals, format_number, is_number
from mctslab.viz import style
from mctslab.viz.style import AxesLike, create_panels, escape_label, strip_settings

type SeriesByName = dict[str, pd.DataFrame]  # each series has one row per point


def sweep(scores: pd.DataFrame, *settings: str, ax: AxesLike | None = None) -> Figure:
    """Plot mean scores against the settings of a run: lines for one, heat maps for two.

    Each game has one panel with a line per planner, or one heat map per planner.

    Parameters
    ----------
    scores : DataFrame
        The result of `ml.run`, which has a column for each setting that varies.
    *settings : str
        One or two of those columns. The default is all of them.
    ax : Axes or sequence of Axes, optional
        One axes per panel, or one subplot to subdivide. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    ValueError
        If `scores` is invalid, a setting is unknown, there are not one or two settings, or two
        cells have the same value in every setting column.

    Examples
    --------
    >>> import pandas as pd
    >>> scores = pd.DataFrame({"game": "pong", "planner": ["CA2", "CA8"], "k": [2, 8], "score": 1})
    >>> ml.viz.sweep(scores).axes[0].get_xlabel()
    'k'
    """
    cells = check_scores(scores).groupby(CELL_KEYS, sort=False)
    varied = [
        name for name in scores if name not in SCORE_COLUMNS and cells[name].nunique().max() == 1
    ]
    check_names("setting", settings, varied)
    plotted = list(dict.fromkeys(settings or varied))
    if not plotted:
        raise ValueError("no setting varies in these scores")
    if len(plotted) > 2:
        raise ValueError(f"settings must name one or two of these columns: {', '.join(plotted)}")
    points = stats.describe(scores).add_suffix(" score").join(cells[varied].first()).reset_index()
    others = [name for name in varied if name not in plotted]
    games = {
        str(game): _group_series(rows, plotted, others)
        for game, rows in points.groupby(points["game"].map(strip_settings), sort=False)
    }
    if len(plotted) == 1:
        return _plot_lines(games, plotted[0], ax)
    return _plot_heat_maps(games, plotted, ax)


def _group_series(points: pd.DataFrame, plotted: list[str], others: list[str]) -> SeriesByName:
    """Group the points that differ only in the `plotted` settings into series."""
    names = points["planner"].map(strip_settings)
    is_complete = points[plotted].notna().all(axis=1)
    value_counts = points[is_complete].groupby(names)[plotted].nunique()
    # A planner's name may encode a setting, as CA8 encodes k.
    names_encode_setting = len(value_counts) > 1 and (value_counts == 1).all().any()
    if names_encode_setting and not points[is_complete].duplicated(plotted + others).any():
        names[is_complete] = f"{names[is_complete].iloc[0]} to {names[is_complete].iloc[-1]}"
    varies = points.groupby(names)[others].transform("nunique") > 1 if others else pd.DataFrame()
    for other in others:
        mask = varies[other]
        names[mask] += [f", {other}={_format_value(value)}" for value in points[other][mask]]
    series = {str(name): rows for name, rows in points.groupby(names, sort=False)}
    for rows in series.values():
        if len(duplicates := rows[rows.duplicated(plotted, keep=False)]):
            raise ValueError(
                "these cells differ in a setting that is not a column of scores: "
                f"{', '.join(duplicates['planner'] + ' on ' + duplicates['game'])}"
            )
    return series


def _plot_lines(games: dict[str, SeriesByName], setting: str, ax: AxesLike | None) -> Figure:
    figure, grid = create_panels(len(games), 2, 6 * min(len(games), 2), 3.2, ax)
    names = list(dict.fromkeys(name for series in games.values() for name in series))
    styles = dict(zip(names, style.assign_styles(names), strict=True))
    for axes, (game, series) in zip(grid, games.items(), strict=True):
        values = _sort_values(pd.concat(series.values())[setting])
        is_numeric = all(map(is_number, values))
        positions = dict(zip(values, values if is_numeric else range(len(values)), strict=True))
        for name, rows in series.items():
            colour, line_style = styles[name]
            rows = rows.assign(x=rows[setting].map(positions)).sort_values("x")
            if rows["x"].isna().all():  # a planner without the setting is a baseline
                mean = rows["mean score"].item()
                axes.axhline(mean, color=colour, ls=line_style, lw=1, label=escape_label(name))
                continue
            axes.vlines(rows["x"], rows["low score"], rows["high score"], color=colour, lw=1)
            line: dict[str, Any] = {"color": colour, "ls": line_style if is_numeric else ""}
            axes.plot(rows["x"], rows["mean score"], marker="o", label=escape_label(name), **line)
        if is_numeric and len(values) > 2 and values[0] > 0:
            steps, log_steps = np.diff(values), np.diff(np.log(values))
            is_geometric = log_steps.min() / log_steps.max() > steps.min() / steps.max()
            axes.set_xscale("log" if is_geometric else "linear")
        _set_x_ticks(axes, list(positions.values()), values)
        axes.minorticks_off()
        axes.set(title=escape_label(game), xlabel=escape_label(setting))
        axes.set_ylabel("mean score, with 90% interval")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _plot_heat_maps(
    games: dict[str, SeriesByName], settings: list[str], ax: AxesLike | None
) -> Figure:
    x_setting, y_setting = settings
    heat_maps = [
        (game, name, rows)
        for game, series in games.items()
        for name, rows in series.items()
        if rows[settings].notna().all(axis=None)
    ]
    figure, grid = create_panels(len(heat_maps), 2, 5.5 * min(len(heat_maps), 2), 3.6, ax)
    for axes, (game, name, rows) in zip(grid, heat_maps, strict=True):
        means = rows.pivot(index=y_setting, columns=x_setting, values="mean score")
        means = means.loc[_sort_values(rows[y_setting]), _sort_values(rows[x_setting])]
        game_means = pd.concat(rows["mean score"] for other, _, rows in heat_maps if other == game)
        norm = Normalize(game_means.min(), game_means.max())  # one colour scale per game
        mesh = axes.pcolormesh(means.to_numpy(), cmap="cividis", norm=norm)
        axes.figure.colorbar(mesh, ax=axes, label="mean score")
        decimals = choose_decimals(means, 1)
        for (row, column), mean in np.ndenumerate(means.to_numpy()):
            if not np.isnan(mean):
                colour = "black" if norm(mean) > 0.5 else "white"
                text = format_number(mean, decimals)
                axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", c=colour, size=9)
        _set_x_ticks(axes, np.arange(means.shape[1]) + 0.5, means.columns.tolist())
        y_labels = [escape_label(_format_value(value)) for value in means.index]
        axes.set_yticks(np.arange(len(means)) + 0.5, y_labels)
        axes.set(xlabel=escape_label(x_setting), ylabel=escape_label(y_setting))
        axes.set_title(escape_label(f"{name} on {game}"))
    return figure


def _set_x_ticks(axes: Axes, positions: ArrayLike, values: list[object]) -> None:
    """Label `positions` with `values`. Crowded numbers are omitted, and names are rotated."""
    axes.set_xticks(positions, [escape_label(_format_value(value)) for value in values])
    if all(map(is_number, values)):
        axes.xaxis.set_major_locator(style.SpacedLocator(axes))
    else:
        axes.tick_params("x", labelrotation=90)


def _sort_values(column: pd.Series) -> list[Any]:
    """Return the distinct values: strings in their original order, then numbers ascending."""
    values = column.dropna().drop_duplicates().tolist()
    return sorted(values, key=lambda value: value if is_number(value) else -np.inf)


def _format_value(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
