from types import SimpleNamespace

import nbformat

from mctslab.replication.published import get_resource_path


def load_rules(notebook):
    """Return the names that are defined by a notebook's cells with the tag "rules"."""
    namespace = {}
    for cell in nbformat.read(get_resource_path(f"notebooks/{notebook}.ipynb"), 4).cells:
        if "rules" in cell.metadata.get("tags", ()):
            exec(cell.source, namespace)
    return SimpleNamespace(**namespace)
