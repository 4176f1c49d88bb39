"""Writes figures as reproducible files that meet publishers' font requirements."""

import io
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from mctslab.files import PathLike, write_atomic

# Type 42 is TrueType: many publishers reject the default, Type 3. Unsalted SVG ids are random.
SAVE_RC_PARAMS: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "mctslab"}
# By file format, the metadata that would vary with the date or the version of matplotlib.
OMITTED_METADATA: dict[str, dict[str, str | None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "svg": {"Date": None, "Creator": None},
}


class NotebookFigure(Figure):
    """A figure that a notebook displays without pyplot, and that is saved with TrueType fonts."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(SAVE_RC_PARAMS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return render_figure(self, "png")


def save(figure: Figure, path: PathLike) -> None:
    """Write a figure as PDF, SVG or PNG. The same figure always gives the same bytes.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        Any matplotlib figure.
    path : str or path
        The file, whose suffix selects the format: .pdf, .svg or .png.

    Raises
    ------
    ValueError
        If `path` has another suffix.

    Examples
    --------
    >>> ml.viz.save(ml.viz.screens({"start": "x=0, y=0"}), "start.svg")
    """
    path = Path(path)
    if (file_format := path.suffix.lower()[1:]) not in OMITTED_METADATA:
        raise ValueError(f"path must end in .pdf, .svg or .png, not {path.name!r}")
    write_atomic(path, render_figure(figure, file_format))


def render_figure(figure: Figure, file_format: str, **metadata: str) -> bytes:
    file = io.BytesIO()
    with matplotlib.rc_context(SAVE_RC_PARAMS):
        figure.savefig(file, format=file_format, metadata=OMITTED_METADATA[file_format] | metadata)
    return file.getvalue()
