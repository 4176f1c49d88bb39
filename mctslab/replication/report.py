"""A notebook's interface to its study: parameters, runs, and the figures and tables it shows."""

import ast
import os
from pathlib import Path

import pandas as pd
from IPython import get_ipython
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from mctslab import checks
from mctslab.experiments import Cell, Cluster, run_cells
from mctslab.files import expand_path
from mctslab.replication.gallery import Gallery
from mctslab.replication.study import MissingResultsError, Study, get_project_directory
from mctslab.stats.writing import format_csv, format_latex, format_markdown
from mctslab.viz.saving import render_figure

PARAMETERS = ("profile", "folder", "scheduler", "confirmed", "save")


class Report(Study):
    """A study that is built from a notebook's parameters, and displays which profile it has.

    Parameters
    ----------
    profile : str
        The name of a profile.
    folder : str, default ""
        The parent of data/ and figures/. By default, `get_project_directory()`.
    scheduler : str, default ""
        The address of a Dask scheduler. By default, episodes are played on this machine.
    confirmed : bool, default False
        Allow the profiles that require confirmation to play, and any run of more than a day.
    save : bool, optional
        Whether figures and tables are written as well as shown. See `get_output_directory`.
    """

    def __init__(
        self,
        profile: str,
        folder: str = "",
        scheduler: str = "",
        confirmed: bool = False,
        save: bool | None = None,
    ) -> None:
        for name, value in {"folder": folder, "scheduler": scheduler}.items():
            if not isinstance(value, str):
                raise TypeError(f"the parameter {name} must be a string, not {value!r}")
        self._confirmed = checks.check_bool("the parameter confirmed", confirmed)
        self.output_directory = get_output_directory(save, folder)
        super().__init__(profile, folder or get_project_directory())
        self._gallery = self.output_directory and Gallery(self.output_directory, self.profile)
        self.may_play = confirmed or not self.profile.requires_confirmation
        # The runs in one `with cluster:` block share their workers.
        self.cluster = Cluster(scheduler=scheduler or None)
        display_markdown(f"**Profile: `{profile}`.** {self.profile.caveat}")

    def run_cells(self, cells: list[Cell]) -> pd.DataFrame:
        """Play the episodes that the store lacks, and return a row for each episode."""
        if not self.may_play:
            self.load_episodes(cells)  # raises if any is missing
        return run_cells(cells, self.store, client=self.cluster, confirmed=self._confirmed)

    def select_available_rounds(self, cells: list[Cell], minimum: int = 1) -> list[Cell]:
        """Return `cells`, restricted to their complete rounds unless episodes may be played."""
        cells = cells if self.may_play else self.select_complete_rounds(cells)
        if (count := len(cells[0].seeds)) < minimum:
            raise MissingResultsError(f"complete Atari rounds: {count} stored, {minimum} needed")
        return cells

    def make_atari_cells(self) -> list[Cell]:
        """Return the available rounds of Table 5.3, of which an interval needs at least two."""
        return self.select_available_rounds(super().make_atari_cells(), minimum=2)

    def show_figure(self, number: str, figure: Figure, caption: str) -> None:
        """Display a figure under the thesis's `number`, and write it to any output directory."""
        title = f"**Figure {number}.** {caption} Profile: `{self.profile.name}`."
        png = render_figure(figure, "png", Description=title)
        if self._gallery:
            contents = {suffix: render_figure(figure, suffix) for suffix in ("pdf", "svg")}
            self._gallery.save_files(f"figure {number}", contents | {"png": png})
        display(Image(png))
        display_markdown(title)

    def show_table(
        self,
        number: str,
        table: pd.DataFrame,
        caption: str,
        *,
        formatted: pd.DataFrame | None = None,
        digits: int = 2,
        bold: str | None = None,
    ) -> None:
        """Display a table under the thesis's `number`, and write it to any output directory.

        `formatted` replaces `table` everywhere but in the CSV file. `digits` and `bold` are as in
        `stats.write_table`.
        """
        name, formatted = self.profile.name, table if formatted is None else formatted
        title = f"**Table {number}.** {caption} Profile: `{name}`."
        markdown = f"{title}\n\n{format_markdown(formatted, digits, bold)}"
        if self._gallery:
            csv = format_csv(table.assign(profile=name))
            latex = f"% Profile: {name}\n{format_latex(formatted, digits, bold)}\n"
            contents = {"csv": csv, "tex": latex, "md": markdown + "\n"}
            self._gallery.save_files(f"table {number}", contents)
        display_markdown(markdown)


def get_output_directory(save: bool | None, folder: str = "") -> Path | None:
    """Return the directory under which a notebook writes its results, or None to write none.

    Parameters
    ----------
    save : bool or None
        The notebook's parameter. None means True if papermill passed it any parameter.
    folder : str, default ""
        The notebook's parameter. By default, `get_project_directory()`.

    Returns
    -------
    pathlib.Path or None
        `folder` if `save` is true. Otherwise the environment variable MCTSLAB_RESULTS, if set.
    """
    injected_names = _list_injected_parameters()
    for name in injected_names:
        if name not in PARAMETERS:  # papermill only warns, and runs with the default
            raise checks.make_unknown_name_error("parameter", name, PARAMETERS)
    if injected_names if save is None else checks.check_bool("the parameter save", save):
        return expand_path(folder or get_project_directory())
    directory = os.environ.get("MCTSLAB_RESULTS")
    return expand_path(directory) if directory else None


def _list_injected_parameters() -> list[str]:
    """Return the names that papermill assigned, in the notebook cell that it inserts."""
    shell = get_ipython()
    sources = shell.user_ns["In"] if shell else []
    modules = (ast.parse(source) for source in sources if source.startswith("# Parameters\n"))
    return [node.id for tree in modules for node in ast.walk(tree) if isinstance(node, ast.Name)]


def display_markdown(text: str) -> None:
    """Display Markdown, for prose that contains computed numbers."""
    display(Markdown(text))


def display_table(
    table: pd.DataFrame | pd.Series, digits: int = 2, bold: str | None = None
) -> None:
    """Display a table as Markdown, which is the same under every version of pandas."""
    display_markdown(format_markdown(table, digits, bold))
