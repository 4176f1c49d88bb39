"""The widget of a search tree."""

import traitlets

from mctslab import viz
from mctslab.lab.outline import Outline
from mctslab.lab.widget import Widget, bundle_script
from mctslab.search import Tree
from mctslab.viz.saving import render_figure


class TreeWidget(Widget):
    """The base class of widgets with a tree panel."""

    tree_view = traitlets.Dict().tag(sync=True)
    outline: Outline

    def show_tree(self, tree: Tree, title: str = "") -> None:
        self.outline = Outline(tree)
        self.tree_view = self.outline.get_view() | {"title": title}

    def on_toggle_node(self, node: int) -> None:
        self.outline.toggle_node(node)
        self._sync_tree_view()

    def on_open_best_line(self) -> None:
        self.outline.open_best_line()
        self._sync_tree_view()

    def on_select_snapshot(self, index: int) -> None:
        self.outline.select_snapshot(index)
        self._sync_tree_view()

    def _sync_tree_view(self) -> None:
        if self.tree_view:  # else the request was queued before a seek closed the panel
            self.tree_view = self.tree_view | self.outline.get_view()


class TreeView(TreeWidget):
    """An expandable table of a search tree's edges, with a slider over its simulations.

    A `Tree` that is the last value of a notebook cell is displayed with this widget.

    Parameters
    ----------
    tree : Tree
        The result of `planner.search`.
    **traits
        Traits of an ipywidgets `DOMWidget`, such as `layout`.

    Raises
    ------
    TypeError
        If `tree` is not a Tree.
    """

    _esm = bundle_script("tree", "Tree")

    def __init__(self, tree: Tree, **traits: object) -> None:
        if not isinstance(tree, Tree):
            raise TypeError(f"tree must be an ml.Tree, as from planner.search, not {tree!r}")
        super().__init__(**traits)
        self.show_tree(tree)

    def render_fallback(self) -> bytes:
        return render_figure(viz.tree(self.outline.tree, levels=3, max_nodes=24), "png")

    def __repr__(self) -> str:
        return repr(self.outline.tree)
