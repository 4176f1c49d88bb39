"""Plots of search trees, with the root on the left."""

import heapq
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from mctslab import checks
from mctslab.search import Tree
from mctslab.search.final_move import choose_best_mean, choose_most_visited, choose_on_path
from mctslab.search.nodes import ROOT
from mctslab.viz.style import BLUE, ORANGE, VERMILION, AxesLike, create_axes, escape_label

MAX_LABEL_LENGTH, MAX_NODES, MAX_LEVELS = 26, 1000, 100
# Inches from a node's centre to its children's labels, and to its own border.
LABEL_OFFSET, NODE_HALF_WIDTH = 0.62, 0.45
PLAYED_STYLE: dict[str, Any] = {"color": VERMILION, "lw": 3}
BEST_LINE_STYLE: dict[str, Any] = {"color": VERMILION, "lw": 1.2, "ls": "--"}
DEFAULT_STYLE: dict[str, Any] = {"color": "0.6", "lw": 1, "zorder": 1}
CRITERIA = {"visits": "the most visits", "value": "the highest value"}  # by field of a node


def lay_out_tree(
    root: int, get_children: Callable[[int], Sequence[int]]
) -> dict[int, tuple[int, float]]:
    """Return each node's column and row. A leaf has its own row, and a parent is centred."""
    positions: dict[int, tuple[int, float]] = {}
    leaf_count = 0

    def assign_position(node: int, column: int) -> float:
        nonlocal leaf_count
        rows = [assign_position(child, column + 1) for child in get_children(node)]
        rows = rows or [leaf_count := leaf_count + 1]
        positions[node] = column, (rows[0] + rows[-1]) / 2
        return positions[node][1]

    assign_position(root, 0)
    return positions


def select_most_visited(tree: Tree, count: int, levels: int) -> set[int]:
    """Return the `count` most visited nodes within `levels` edges of the root, as a subtree."""
    visible, frontier = set[int](), [(0, 0, ROOT)]
    while frontier and len(visible) < count:
        _, level, node = heapq.heappop(frontier)
        visible.add(node)
        for child in tree.child_nodes(node) if level < levels else ():
            heapq.heappush(frontier, (-int(tree.nodes[child].visits), level + 1, child))
    return visible


def describe_ranking(tree: Tree, node: int) -> str:
    """Return why the final-move rule selects `node`, as a predicate: "has the most visits"."""
    edge, rule = tree.nodes[node], tree.choose_child
    siblings = tree.nodes[tree.child_nodes(edge.parent)]
    if len(siblings) == 1:
        return "is the only edge there"
    if getattr(rule, "func", None) is choose_on_path:
        tie_count = np.isclose(siblings["value"], edge.value, rtol=1e-9, atol=0).sum()
        # Only a layered search saves branches. The single-plan search accepts each tying variation.
        is_layered = "branches" in tree.notes
        breaker = "plan length, then search order" if is_layered else "the newest plan"
        tie = f" ({tie_count} tie in value; tie-break: {breaker})" if tie_count > 1 else ""
        return f"starts the best plan{tie}"
    is_by_visits = getattr(rule, "args", ()) == (choose_most_visited,)
    if not is_by_visits and getattr(rule, "args", ()) != (choose_best_mean,):
        return "is picked by the planner's own final-move rule"
    first, second = CRITERIA if is_by_visits else reversed(CRITERIA)
    tied = siblings[siblings[first] == edge[first]]
    if len(tied) > 1:
        is_tied_again = (tied[second] == edge[second]).sum() > 1
        breaker = CRITERIA[second] + (", then the newest edge" if is_tied_again else "")
        return f"has {CRITERIA[first]} ({len(tied)} tie; tie-break: {breaker})"
    leads = [text for key, text in CRITERIA.items() if (siblings[key] >= edge[key]).sum() == 1]
    return f"has {' and '.join(leads)}"


def tree(tree: Tree, levels: int = 4, max_nodes: int = 40, *, ax: AxesLike | None = None) -> Figure:
    """Plot the top of a search tree.

    An edge shows its macro or length, and a node its visits and value. The played path is always
    drawn. Omitted children are shown as a count.

    Parameters
    ----------
    tree : Tree
        The result of `planner.search`.
    levels : int, default 4
        The maximum depth in edges, at most 100.
    max_nodes : int, default 40
        The number of most visited nodes to draw, at most 1,000.
    ax : Axes, optional
        The axes to draw into. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    TypeError
        If `tree` is not a Tree.
    ValueError
        If `levels` or `max_nodes` is out of range.
    """
    if not isinstance(tree, Tree):
        raise TypeError(f"tree must be an ml.Tree, as from planner.search, not {tree!r}")
    checks.check_integer("levels", levels, 1, MAX_LEVELS)
    checks.check_integer("max_nodes", max_nodes, 1, MAX_NODES)
    best_line, played = tree.best_line(), tree.get_played_path()
    visible = select_most_visited(tree, max_nodes, levels)
    visible.update(played)
    omitted = {node: set(tree.child_nodes(node)) - visible for node in visible}

    def get_children(node: int) -> list[int]:
        """Return the visible children, and then the negative index ~node if any are omitted."""
        if node < 0:
            return []
        children = visible.intersection(tree.child_nodes(node))
        ordered = sorted(children, key=lambda child: (tree.nodes[child].scale, tree.actions(child)))
        return ordered + [~node] * bool(omitted[node])

    positions = lay_out_tree(ROOT, get_children)
    labels = {node: _format_label(tree, node) for node in visible - {ROOT}}
    labels |= {~node: f"+{len(nodes)} more" for node, nodes in omitted.items() if nodes}
    column_width = LABEL_OFFSET + max(map(_measure_inches, labels.values())) + NODE_HALF_WIDTH
    depth = max(positions[node][0] for node in visible)
    width = max(column_width * depth + NODE_HALF_WIDTH + LABEL_OFFSET + 0.7, 7.5)
    row_count = max(row for _, row in positions.values())
    figure, axes = create_axes(width, 0.3 * row_count + 1.4, ax)
    for node in sorted(visible):
        x, y = column_width * positions[node][0], positions[node][1]
        _draw_node(axes, x, y, tree, node)
        fork_x, label_x = x + NODE_HALF_WIDTH / 2, x + LABEL_OFFSET
        for child in get_children(node):
            row = positions[child][1]
            if child < 0:
                axes.plot([fork_x, label_x], [y, row], ls=":", **DEFAULT_STYLE)
                axes.text(label_x + 0.03, row, labels[child], size=8, color="0.4", va="center")
                continue
            style = BEST_LINE_STYLE if child in best_line else DEFAULT_STYLE
            style = PLAYED_STYLE if child in played else style
            axes.plot([x, fork_x, label_x, x + column_width], [y, y, row, row], **style)
            font: dict[str, Any] = {"size": 8, "weight": "bold" if child in played else "normal"}
            axes.annotate(labels[child], (label_x, row), (2, 3.5), "data", "offset points", **font)
    handles = [
        Line2D([], [], color=BLUE, marker="o", ls="", label="decision node: visits | value"),
        Line2D([], [], color=ORANGE, marker="s", ls="", label="multiplier node"),
        Line2D([], [], label="played", **PLAYED_STYLE),
        Line2D([], [], label="best line after it", **BEST_LINE_STYLE),
    ]
    if not tree.nodes["multiplier"].any():
        del handles[1]
    placement = {"bbox_to_anchor": (0, 0), "ncols": 4, "columnspacing": 1}
    axes.legend(handles=handles, loc="upper left", frameon=False, fontsize=8, **placement)
    axes.set_title("\n".join(_describe_choice(tree, node) for node in played), loc="left", size=9)
    axes.set(xlim=(-NODE_HALF_WIDTH, width - NODE_HALF_WIDTH - 0.1), ylim=(row_count + 0.6, 0.1))
    axes.set_axis_off()
    return figure


def _draw_node(axes: Axes, x: float, y: float, tree: Tree, node: int) -> None:
    edge = tree.nodes[node]
    value = f"{edge.value:,.0f}" if abs(edge.value) >= 100 else f"{edge.value:.3g}"
    text = f" {edge.visits} " if node == ROOT else f"{edge.visits} | {value}"
    shape, fill = ("square", ORANGE) if edge.multiplier else ("round,rounding_size=0.8", BLUE)
    box = {"boxstyle": f"{shape},pad=0.35", "fc": fill, "ec": "none"}
    text_colour = "black" if edge.multiplier else "white"
    axes.text(x, y, text, bbox=box, color=text_colour, ha="center", va="center", size=8, zorder=4)


def _format_label(tree: Tree, node: int) -> str:
    """Return the label of the edge into `node`. A truncated one ends with the macro's length."""
    label, edge = " ".join(tree.label(node).split()), tree.nodes[node]
    if len(label) > MAX_LABEL_LENGTH:
        suffix = f"… ({edge.length} steps)" if edge.length > 1 else "…"
        # "x16" must not be truncated to "x1".
        label = re.sub(r" x\d*$", "", label[: MAX_LABEL_LENGTH - len(suffix)]) + suffix
    return escape_label(label) + (" (end)" if edge.done and not tree.child_nodes(node) else "")


def _describe_choice(tree: Tree, node: int) -> str:
    """Describe a played edge, and why it was selected among its siblings."""
    edge = tree.nodes[node]
    prefix = "Chosen:" if edge.length == 0 else "Played:"
    prefix += " the first step of" if edge.length > 1 else ""
    return f"{prefix} {_format_label(tree, node)}, which {describe_ranking(tree, node)}"


def _measure_inches(label: str) -> float:
    font = FontProperties(size=8, weight="bold")
    return text_to_path.get_text_width_height_descent(label, font, ismath=False)[0] / 72
