"""The Sphinx configuration of `python tasks.py docs`.

The source directory is the repository's root, so a relative link means the same on the site as on
a git host. What only Sphinx needs is added to the pages as they are read.
"""

import json
import sys
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert

SITE_DIRECTORY = Path(__file__).parent
sys.path.insert(0, str(SITE_DIRECTORY.parents[1]))

import mctslab  # noqa: E402

project = html_title = "mctslab"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = [
    *("README.md", "CHANGELOG.md", "data/README.md", "figures/desk/*.md"),
    *("docs/*.md", "docs/site/api.md", "docs/site/api/*.rst", "notebooks/*.ipynb"),
]
# These only shorten the directory traversal.
exclude_patterns = [".*", "build", "data/episodes", "runs"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 6
smartquotes_action = "D"  # dashes only, so that a quoted default value stays valid Python
suppress_warnings = ["misc.highlighting_failure"]  # an excerpt with "..." is invalid JSON

nb_execution_mode = "off"
nb_render_markdown_format = "myst"  # CommonMark has no tables
# A live widget needs scripts from the network, so its static representation is shown.
nb_ipywidgets_js = {}
nb_mime_priority_overrides = [("html", "application/vnd.jupyter.widget-view+json", None)]

default_role = "literal"
add_module_names = False
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"  # the docstrings give the types
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_extra_path = ["root"]
html_math_renderer = "mathml"  # MathJax would be loaded from the network
html_show_search_summary = False  # a page that is opened from a file cannot fetch the excerpts
html_copy_source = html_show_copyright = False


def adapt_source(app, docname, source):
    """Add the navigation to the root page, titles to the tables, and tags to collapsed cells."""
    if docname == root_doc:
        source[0] += "\n" + (SITE_DIRECTORY / "navigation.md").read_text(encoding="utf-8")
    elif docname.startswith("figures/") and not docname.endswith("README"):
        kind, _, number = Path(docname).name.partition("_")
        title = f"{kind.title()} {number.replace('_', '.')}"
        source[0] = f"---\norphan: true\nhide-toc: true\n---\n# {title}\n\n{source[0]}"
    elif docname.startswith("notebooks/"):
        notebook = json.loads(source[0])
        for metadata in (cell["metadata"] for cell in notebook["cells"]):
            if metadata.get("jupyter", {}).get("source_hidden"):
                metadata["tags"] = sorted({*metadata.get("tags", ()), "hide-input"})
        source[0] = json.dumps(notebook)


def skip_reexport(app, scope, name, member, skip, options):
    """Document each export of `mctslab` on that page only. None leaves the choice to autodoc."""
    is_subpackage = scope == "module" and app.env.docname != "docs/site/api/mctslab"
    is_reexport = name in mctslab.__all__ and getattr(mctslab, name) is member
    return (is_subpackage and is_reexport) or None


def write_mathml(translator, node):
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    translator.body.append(convert(node.astext(), display=display))
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", adapt_source)
    app.connect("autodoc-skip-member", skip_reexport)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
