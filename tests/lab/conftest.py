"""A real JupyterLab on loopback, and headless Chromium to drive it."""

import json
import os
import runpy
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[2]
TIMEOUT_MILLISECONDS = 120_000  # allows for a first compilation on a loaded machine
SESSION = "jupyterapp?.shell.currentWidget?.sessionContext"
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/apputils-extension/themes": {"adaptive-theme": True},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}


@pytest.fixture(scope="module")
def browser():
    executable = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if executable is None and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])


def create_clone_with_local_commit(directory):
    """Commit notebooks/ as origin/HEAD, then commit a modified 11_lab.ipynb and a new notebook."""
    git = ["git", "-C", directory, "-c", "user.name=test", "-c", "user.email=test@example.org"]

    def run_git(*commands):
        for command in commands:
            subprocess.run([*git, *command.split()], check=True, capture_output=True)

    commit = "add notebooks", "commit --no-gpg-sign --message=test"
    run_git("init", *commit, "update-ref refs/remotes/origin/HEAD HEAD")
    notebook = nbformat.read(directory / "notebooks" / "11_lab.ipynb", 4)
    notebook.cells[0].source += "Modified."
    for name in "11_lab.ipynb", "added.ipynb":
        nbformat.write(notebook, directory / "notebooks" / name)
    run_git(*commit)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    directory, token = tmp_path_factory.mktemp("lab"), secrets.token_hex(16)
    shutil.copytree(ROOT / "docs", directory / "docs")
    (directory / "notebooks").mkdir()
    for name in "01_tour.ipynb", "11_lab.ipynb":
        shutil.copy(ROOT / "notebooks" / name, directory / "notebooks")
    create_clone_with_local_commit(directory)
    for plugin, values in SETTINGS.items():
        file = directory / "settings" / f"{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    directory_variables = (
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
    )
    env = (
        os.environ
        | dict.fromkeys(directory_variables, str(directory))
        | {"JUPYTERLAB_SETTINGS_DIR": str(directory / "settings")}
    )
    trust_task, task = runpy.run_path(ROOT / "tasks.py")["MODULES"]["lab"]
    subprocess.run([sys.executable, "-m", *trust_task], cwd=directory, env=env, check=True)
    command = [sys.executable, "-m", *task, "--no-browser", "--allow-root"]
    options = [
        "--ip=127.0.0.1",
        "--port=0",
        f"--IdentityProvider.token={token}",
        "--LabApp.extension_manager=readonly",
        "--LabApp.expose_app_in_browser=True",
    ]
    with subprocess.Popen([*command, *options], cwd=directory, env=env) as process:
        try:
            while not (
                files := [path for path in directory.glob("jpserver-*.json") if path.stat().st_size]
            ):
                assert process.poll() is None, "JupyterLab did not start"
                time.sleep(0.1)
            yield directory, json.loads(files[0].read_text())["url"], token
        finally:
            process.terminate()


class NotebookPage:
    """The notebook and kernel that all tests share, since their startup dominates the run time."""

    def __init__(self, page, directory, url):
        self.page, self.directory, self.url = page, directory, url
        self.output = page.locator(".jp-OutputArea")

    def open(self):
        self.page.goto(self.url)
        self.wait_for_kernel()

    def wait_for_kernel(self):
        self.page.wait_for_function(f"window.{SESSION}?.session?.kernel?.status === 'idle'")

    def evaluate_in_notebook(self, expression):
        return self.page.evaluate(f"jupyterapp.shell.currentWidget.{expression}")

    def run_cell(self, code):
        """Run `code` as the notebook's only cell, and return the widgets that it displays."""
        from playwright.sync_api import expect

        cell = nbformat.v4.new_code_cell(f"import mctslab as ml\n{code}")
        self.page.evaluate(
            """async (cell) => {
                const notebook = jupyterapp.shell.currentWidget.model.sharedModel;
                notebook.insertCell(0, cell);
                notebook.deleteCellRange(1, notebook.cells.length);
                await jupyterapp.commands.execute("notebook:run-all-cells");
            }""",
            cell,
        )
        outputs = self.evaluate_in_notebook("model.toJSON().cells[0].outputs")
        assert all("data" in output for output in outputs), outputs
        widgets = self.output.locator(".mctslab")
        expect(widgets).to_have_count(len(outputs))
        return widgets

    def save_screenshot(self, element, name):
        if output_directory := os.environ.get("MCTSLAB_SCREENSHOTS"):
            element.screenshot(path=Path(output_directory) / f"{name}.png")


@pytest.fixture(scope="module")
def shared_notebook(browser, server):
    from playwright.sync_api import expect

    directory, url, token = server
    page = browser.new_page(viewport={"width": 1300, "height": 1400})
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    page.set_default_timeout(TIMEOUT_MILLISECONDS)
    page.on("dialog", lambda dialog: dialog.accept())  # "leave this page?"
    errors = []
    page.on("pageerror", lambda error: "blob:" in str(error.stack) and errors.append(error))

    def block_request(route):
        errors.append(f"unexpected request to {route.request.url}")
        route.abort()

    page.route(lambda address: not address.startswith((url, "blob:", "data:")), block_request)
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(metadata=kernel), directory / "test.ipynb")
    lab = NotebookPage(page, directory, f"{url}lab/workspaces/test/tree/test.ipynb?token={token}")
    lab.open()
    return lab, errors


@pytest.fixture
def lab(shared_notebook):
    lab, errors = shared_notebook
    errors.clear()
    yield lab
    assert errors == []
