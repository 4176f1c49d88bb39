"""Signs the shipped notebooks, as `jupyter trust` does. `python tasks.py lab` runs this module.

JupyterLab restores a widget after a reload only in a trusted notebook. A signature covers the whole
content, and the signed content is read from git, so a modified or added notebook stays untrusted.
"""

import shutil
import subprocess
from pathlib import Path

import nbformat
from nbformat.sign import NotebookNotary

if __name__ == "__main__" and shutil.which("git"):
    with NotebookNotary() as notary:
        for path in Path("notebooks").glob("*.ipynb"):
            # Not HEAD, which includes local commits. --git-dir excludes an enclosing repository.
            command = ["git", "--git-dir=.git", "show", f"origin/HEAD:{path.as_posix()}"]
            if content := subprocess.run(command, capture_output=True, encoding="utf-8").stdout:
                notary.sign(nbformat.reads(content, as_version=4))
