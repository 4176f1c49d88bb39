"""Diagrams of context tree weighting (CTW)."""

from fractions import Fraction

from matplotlib.figure import Figure

from mctslab.ctw import CTW
from mctslab.viz.style import BLUE, GREEN, VERMILION, AxesLike, create_axes
from mctslab.viz.trees import lay_out_tree


def context_tree(ctw: CTW, *, ax: AxesLike | None = None) -> Figure:
    """Plot a binary context tree, with each context's counts, estimate Pe and weighted Pw.

    Parameters
    ----------
    ctw : CTW
        A model with an alphabet of 2 symbols and a depth of at most 5.
    ax : Axes, optional
        The axes to draw into. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.

    Raises
    ------
    ValueError
        If `ctw` has another alphabet or a greater depth.
    """
    if ctw.alphabet != 2 or ctw.depth > 5:
        raise ValueError(f"ctw needs alphabet=2 and depth<=5, not {ctw.alphabet} and {ctw.depth}")
    contexts = ctw.list_contexts()
    nodes = {context.symbols: node for node, context in enumerate(contexts)}

    def get_children(node: int) -> list[int]:
        extended = [(symbol, *contexts[node].symbols) for symbol in (0, 1)]
        return [nodes[symbols] for symbols in extended if symbols in nodes]

    positions = lay_out_tree(0, get_children)
    row_count = max(row for _, row in positions.values())
    figure, axes = create_axes(2.4 * ctw.depth + 3, 0.95 * row_count + 0.9, ax)
    for node, (x, y) in positions.items():
        context = contexts[node]
        for child in get_children(node):
            axes.plot([x, x + 1], [y, positions[child][1]], color="0.6", lw=1)
        name = "after …" + "".join(map(str, context.symbols)) if node else "any context"
        estimate, weighted = (_format_probability(p) for p in (context.estimate, context.weighted))
        text = f"{name}\na = {context.zeros}, b = {context.ones}\nPe = {estimate}, Pw = {weighted}"
        box = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": BLUE}
        axes.text(x, y, text, bbox=box, ha="center", va="center", size=9)
    axes.set_xlim(-0.5, ctw.depth + 0.5)
    axes.margins(y=0.2)
    axes.invert_yaxis()
    axes.set_axis_off()
    return figure


def _format_probability(probability: float) -> str:
    ratio = Fraction(probability).limit_denominator(2**20)
    return str(ratio) if abs(ratio - probability) < 1e-9 * probability else f"{probability:.3g}"


def plot_ctw_sources(*, ax: AxesLike | None = None) -> Figure:
    """Draw the data flow of a CTW planner: the model's training data, context and output.

    Parameters
    ----------
    ax : Axes, optional
        The axes to draw into. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that contains the axes.
    """
    figure, axes = create_axes(8.5, 3.6, ax)

    def draw_box(x: float, y: float, text: str, edge_colour: str) -> None:
        box = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": edge_colour, "lw": 1.6}
        axes.text(x, y, text, bbox=box, ha="center", va="center", size=10)

    def draw_arrow(start: tuple[float, float], end: tuple[float, float], text: str) -> None:
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "0.35"})
        midpoint = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
        axes.text(*midpoint, text, ha="center", va="center", size=9, backgroundcolor="white")

    def draw_source(y: float, text: str, role: str, edge_colour: str) -> None:
        draw_box(0, y, text, edge_colour)
        draw_arrow((0.62, y), (2.12, 1 + (y - 1) * 0.2), role)

    draw_source(2, "Offline:\nexpert trajectories", "train it once", BLUE)
    draw_source(1, "The actions\nalready played", "are its context", "0.5")
    online = "Online: the path from\nthe root to this node"
    draw_source(0, online, "trains it,\nand is reverted", VERMILION)
    draw_box(2.4, 1, "CTW\nmodel", "black")
    draw_arrow((2.68, 1), (3.72, 1), "draws")
    draw_box(4.3, 1, "A new macro\nfor this node", GREEN)
    axes.set(xlim=(-0.75, 4.9), ylim=(-0.45, 2.45))
    axes.set_axis_off()
    return figure
