"""The visible rows of a tree. Only these are sent to the front end, so large trees stay fast."""

import numpy as np

from mctslab.search import Tree
from mctslab.search.nodes import ROOT
from mctslab.viz.trees import describe_ranking

MAX_SNAPSHOTS = 40  # positions of the slider
MAX_CHILDREN = 100  # visible per node
PRUNING_NOTE = " Alternatives that earlier decisions tried and pruned are not shown."


class Outline:
    """A tree's expanded nodes, and its selected snapshot: its state after fewer simulations."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.expanded = tree, {ROOT, *tree.get_played_path()} - {tree.best}
        self.simulation_counts = [tree.simulations]
        if tree.can_replay_growth:
            counts = np.geomspace(1, tree.simulations, MAX_SNAPSHOTS)
            self.simulation_counts = np.unique(np.rint(counts).astype(int)).tolist()
        self.snapshot_index = len(self.simulation_counts) - 1
        self._snapshots = {self.snapshot_index: tree}

    def select_snapshot(self, index: int) -> None:
        """Select a snapshot. Node indices are the same in all, so expanded nodes stay expanded."""
        if index not in self._snapshots:
            # One search per snapshot: continuing a search would change its steps' earlier bonuses.
            (self._snapshots[index],) = self.tree.growth([self.simulation_counts[index]])
        self.snapshot_index = index

    def toggle_node(self, node: int) -> None:
        self.expanded ^= {node}

    def open_best_line(self) -> None:
        self.expanded |= set(self._snapshots[self.snapshot_index].best_line()[:MAX_CHILDREN])

    def get_view(self) -> dict[str, object]:
        """Return the state that static/tree.js renders."""
        tree, rows = self._snapshots[self.snapshot_index], []
        best_line, played = {ROOT, *tree.best_line()}, tree.get_played_path()
        roles = dict.fromkeys(played, "chosen length") | {tree.best: "played"}
        stack = [(ROOT, 0)]
        while stack:
            node, depth = stack.pop()
            children, edge = tree.child_nodes(node), tree.nodes[node]
            is_expanded = node in self.expanded and bool(children)
            rows.append(
                {
                    "node": node,
                    "depth": depth,
                    "label": tree.label(node),
                    "visits": int(edge.visits),
                    "value": float(edge.value),
                    "bonus": tree.bonus(node),
                    "child_count": len(children),
                    "hidden_count": len(children[MAX_CHILDREN:]) if is_expanded else 0,
                    "is_expanded": is_expanded,
                    "is_multiplier": bool(edge.multiplier),
                    "is_terminal": bool(edge.done),
                    "is_on_best_line": node in best_line,
                    "role": roles.get(node),
                }
            )
            if is_expanded:
                edges, is_best = tree.nodes[children], np.isin(children, list(best_line))
                order = np.lexsort((edges["value"], edges["visits"], is_best))
                # The chosen length is listed last, or its children would push its siblings away.
                order = order[::-1] if edge.multiplier else order
                stack += [(children[index], depth + 1) for index in order[-MAX_CHILDREN:]]
        return {
            "rows": rows,
            "explanation": "\n".join(_explain_choice(tree, node) for node in played),
            "node_count": len(tree),
            "snapshot_count": len(self.simulation_counts),
            "snapshot_index": self.snapshot_index,
        }


def _explain_choice(tree: Tree, node: int) -> str:
    """Describe a played edge, and why it was selected among its siblings."""
    edge = tree.nodes[node]
    sibling_count = len(tree.child_nodes(edge.parent))
    if edge.length == 0:
        choice = f"It chooses {tree.label(node)}"
    else:
        choice = f"It plays {tree.action_names[tree.get_action_indices(node)[0]]}"
        choice += f", the first step of {tree.label(node)}" if edge.length > 1 else ""
    subject = f"Of the {sibling_count} edges there, that one" if sibling_count > 1 else "That"
    pruning_note = PRUNING_NOTE if "plan" in tree.previous_history.notes else ""
    return f"{choice}. {subject} {describe_ranking(tree, node)}.{pruning_note}"
