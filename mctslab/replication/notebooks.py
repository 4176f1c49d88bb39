"""Runs the numbered notebooks through papermill."""

import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mctslab import checks
from mctslab.files import PathLike, expand_path, write_atomic
from mctslab.log import logger
from mctslab.replication.profiles import DEFAULT_PROFILE, get_profile
from mctslab.replication.published import get_resource_path
from mctslab.replication.study import MissingResultsError

if TYPE_CHECKING:
    from nbformat import NotebookNode

NOTEBOOK_PATTERN = "[0-9][0-9]_*.ipynb"
THESIS_PREFIX = "0"  # of the file names of the notebooks that take a profile


class NotebookError(RuntimeError):
    """A notebook cell raised an exception of the class named `error_name`."""

    def __init__(self, output_path: Path, error_name: str, reason: str) -> None:
        super().__init__(
            f"{output_path.name} failed with {error_name}: {reason}. See {output_path}"
        )
        self.error_name, self.reason = error_name, reason


def reproduce(
    profile: str = DEFAULT_PROFILE,
    project_directory: PathLike = ".",
    scheduler: str | None = None,
    confirmed: bool = False,
    notebooks: Sequence[str] = (THESIS_PREFIX,),
) -> None:
    """Write every table and figure of a profile, playing the episodes that are not stored.

    A notebook that `project_directory` lacks is copied in. If `profile` is its default profile,
    its outputs are updated in place. Otherwise the executed copy is written to runs/<profile>/.

    Parameters
    ----------
    profile : {"smoke", "desk", "thesis", "penalty"}, default "smoke"
        The budgets and episode counts.
    project_directory : str or path-like, default "."
        The parent of data/, figures/ and notebooks/.
    scheduler : str, optional
        The address of a Dask scheduler. By default, episodes are played on this machine.
    confirmed : bool, default False
        Allow "thesis" and "penalty" to play. Otherwise they render the complete rounds that are
        stored, and skip each notebook whose episodes are missing.
    notebooks : sequence of str, default ("0",)
        Prefixes of the notebooks' file names. The default selects 01 to 09.

    Raises
    ------
    ValueError
        If `profile` is unknown, or a prefix matches no notebook.
    NotebookError
        If a notebook cell raises an exception.
    """
    may_play = confirmed or not get_profile(profile).requires_confirmation
    sources = sorted(get_resource_path("notebooks").glob(NOTEBOOK_PATTERN))
    for prefix in notebooks:
        if not any(source.name.startswith(prefix) for source in sources):
            raise checks.make_unknown_name_error("notebook", prefix, (s.stem for s in sources))
    root = expand_path(project_directory).resolve()
    (root / "notebooks").mkdir(parents=True, exist_ok=True)
    parameters = {"profile": profile, "folder": str(root), "scheduler": scheduler or ""}
    flags = {"confirmed": confirmed, "save": True}
    for source in (source for source in sources if source.name.startswith(tuple(notebooks))):
        path = root / "notebooks" / source.name
        if not path.exists():
            write_atomic(path, source.read_bytes())
        start_time = time.monotonic()
        logger.info(f"Running {path.name}")
        try:
            _execute_notebook(path, root / "runs" / profile / path.name, parameters | flags)
        except NotebookError as error:
            if may_play or error.error_name != MissingResultsError.__name__:
                raise
            logger.info(f"  skipped: {error.reason}")
        else:
            logger.info(f"  done in {time.monotonic() - start_time:.0f} s")
    if (index_path := root / "figures" / profile / "README.md").exists():
        logger.info(f"Tables and figures: {index_path}")


def _execute_notebook(path: Path, output_path: Path, parameters: Mapping[str, object]) -> None:
    import nbformat
    import papermill

    from mctslab.replication.kernel import LocalKernelManager

    output_path.parent.mkdir(parents=True, exist_ok=True)
    initial_bytes, declared = path.read_bytes(), papermill.inspect_notebook(_escape_braces(path))
    try:
        executed = papermill.execute_notebook(
            _escape_braces(path),
            _escape_braces(output_path),
            {name: value for name, value in parameters.items() if name in declared},
            kernel_name="python3",
            cwd=path.parent,
            kernel_manager_class=LocalKernelManager,
            progress_bar=False,
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        raise NotebookError(output_path, error.ename, error.evalue) from None
    for number, cell in enumerate(executed.cells, start=1):
        # papermill treats sys.exit(0) as success, and runs no later cell.
        if any(output.get("ename") == "SystemExit" for output in cell.get("outputs", ())):
            raise NotebookError(output_path, "SystemExit", f"cell {number} ended the run")
    profile = parameters["profile"]
    if "profile" in declared and declared["profile"]["default"].strip("\"'") != profile:
        return
    _strip_volatile_content(executed)
    content = nbformat.writes(executed) + "\n"
    if path.exists() and path.read_bytes() == initial_bytes:
        write_atomic(path, content)
        output_path.unlink()
    else:
        write_atomic(output_path, content)
        logger.info(f"  {path.name} was edited during the run, so its outputs are in {output_path}")


def _escape_braces(path: Path) -> str:
    """papermill treats a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _strip_volatile_content(notebook: "NotebookNode") -> None:
    """Remove what differs between runs: papermill's metadata, paths, progress bars and widgets."""
    notebook.metadata.pop("papermill")
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info.pop("version", None)
    notebook.cells = [
        cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.tags
    ]
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code_cells, start=1):
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
        for node in (cell, *cell.outputs):
            if "execution_count" in node:
                node.execution_count = count
    for cell in notebook.cells:
        for key in ("papermill", "execution", *([] if cell.metadata.tags else ["tags"])):
            cell.metadata.pop(key, None)
