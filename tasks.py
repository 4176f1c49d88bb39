"""Installs mctslab into .venv with the pinned versions, then runs a command there.

python tasks.py reproduce   regenerate every table and figure; the evidence is --profile desk
python tasks.py test        pytest, with nbval over every notebook; quick with -m "not slow"
python tasks.py lint        ruff, mypy, import-linter and numpydoc
python tasks.py docs        build the static site, at build/site/index.html
python tasks.py lab         JupyterLab, with the tour open

Any other command, such as run, verify or bench, is passed to mctslab, as are its arguments.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# Without --fresh-env, a second build would omit the warnings of the pages that have not changed.
SPHINX_OPTIONS = ["--conf-dir", "docs/site", "--fresh-env", "--fail-on-warning", "--quiet"]
MODULES = {
    "test": [["pytest", "-n", "auto", "--maxprocesses", "4"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]],
    "docs": [["sphinx", ".", "build/site", "--doctree-dir", "build/doctrees", *SPHINX_OPTIONS]],
    # It serves the repository's root, so that the notebooks' links to docs/ work.
    "lab": [
        ["mctslab.lab.trust"],
        ["jupyterlab", "--LabApp.default_url=/lab/tree/notebooks/01_tour.ipynb"],
    ],
}


def check_python_version() -> None:
    """Exit unless the interpreter is the version for which the pinned libraries have builds."""
    required = (ROOT / ".python-version").read_text().strip()
    python = PYTHON if PYTHON.exists() else sys.executable
    actual = subprocess.check_output([python, "--version"], text=True).strip()
    if not actual.startswith(f"Python {required}."):
        if python == PYTHON:
            sys.exit(f"mctslab needs Python {required}, and .venv has {actual}. Delete .venv.")
        sys.exit(f"mctslab needs Python {required}, not {actual}. Run python{required} tasks.py.")


def install_dependencies() -> None:
    requirements = b"".join(
        (ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")
    )
    stamp_file = VENV / "installed-from"
    if stamp_file.exists() and stamp_file.read_bytes() == requirements:
        return
    check_python_version()
    print("Installing into .venv, once.", file=sys.stderr)
    if not PYTHON.exists():  # the user may have made it already
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    subprocess.run([PYTHON, "-m", "ensurepip"], check=True, stdout=subprocess.DEVNULL)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt"]
    subprocess.run([*pip, "--editable", ".[docs,lab,peers,test]"], cwd=ROOT, check=True)
    stamp_file.write_bytes(requirements)


def main(command: str = "--help", *arguments: str) -> None:
    if command in ("-h", "--help"):
        print(__doc__)
        return
    install_dependencies()
    for module in MODULES.get(command, [["mctslab", command]]):
        subprocess.run([PYTHON, "-m", *module, *arguments], cwd=ROOT, check=True)
    if command == "lint":  # import-linter cannot be run with -m
        subprocess.run([PYTHON.with_name("lint-imports")], cwd=ROOT, check=True)
        subprocess.run([PYTHON, ".ci/check_docstrings.py"], cwd=ROOT, check=True)
    if command == "docs":
        print(f"The site is at {(ROOT / 'build/site/index.html').as_uri()}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
