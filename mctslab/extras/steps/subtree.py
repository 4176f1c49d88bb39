"""Copies part of an earlier tree into a new one."""

import numpy as np

from mctslab._jit.compilation import jitable
from mctslab.search.nodes import NONE, ROOT, GrowingTree


@jitable
def copy_subtree(
    tree: GrowingTree, source: np.ndarray, new_root: int, new_indices: np.ndarray
) -> None:
    """Copy the single-step edges below `new_root` into the empty `tree`, without statistics.

    `source` has the fields "parent" and "action", with a parent before its children. On entry,
    `new_indices` is NONE for a node to omit with its subtree. On return it has each node's
    index in `tree`, or NONE.
    """
    for index in range(len(source)):
        parent = new_indices[source[index]["parent"]] if index > new_root else NONE
        if index == new_root:
            new_indices[index] = ROOT
        elif parent == NONE or new_indices[index] == NONE:
            new_indices[index] = NONE
        else:
            new_indices[index] = tree.add_child(parent, source[index]["action"], 1)
            tree.nodes[parent].tries += 1
