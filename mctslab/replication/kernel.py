"""The Jupyter kernel that `reproduce` runs notebooks in."""

import os
import tempfile
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager


class LocalKernelManager(AsyncKernelManager):
    """Starts `sys.executable`, ignoring any installed "python3" kernel, and on no network port."""

    def __init__(self, **options: object) -> None:
        super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if os.name == "posix":
            # Not in TMPDIR, which may be too long: a socket's path is limited to about 100 bytes.
            self._socket_directory = tempfile.TemporaryDirectory(dir="/tmp")
            self.transport, self.ip = "ipc", str(Path(self._socket_directory.name) / "kernel")

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        quiet_options = [
            "--log-level=CRITICAL",  # a shutdown starts with an interrupt, which may be logged
            "--IPKernelApp.capture_fd_output=False",  # or a worker's stderr is printed twice
        ]
        return super().format_kernel_cmd([*(extra_arguments or []), *quiet_options])
