"""Progress bars on stderr, which both a terminal and JupyterLab redraw in place."""

import sys
import threading
import time

from tqdm import tqdm

from mctslab.experiments.cost import Cost
from mctslab.experiments.formatting import format_duration


class ProgressBar(tqdm):
    """Shows the count of finished units and the elapsed time."""

    _lock = threading.RLock()  # tqdm's default is a semaphore, which a killed kernel would leak

    def __init__(self, total: int, is_visible: bool, unit: str = "episodes") -> None:
        # A log file or a saved notebook keeps every redraw, so those are updated less often.
        super().__init__(
            total=total,
            disable=not is_visible,
            mininterval=0.5 if sys.stderr.isatty() else 2,
            miniters=0,
            unit=unit,
            bar_format="{n_fmt}/{total_fmt} {unit} |{bar:20}| {elapsed}{postfix}",
        )


class RunProgressBar(ProgressBar):
    """Also shows the lookahead frames per second and the remaining time.

    Episodes differ in cost by a factor of 1,000, so the remaining time is their estimated cost,
    `remaining_seconds`, scaled by the observed ratio of wall-clock time to estimated cost.
    """

    def __init__(self, cost: Cost, is_visible: bool) -> None:
        super().__init__(cost.episodes, is_visible)
        self.remaining_seconds, self._wall_time_ratio = cost.core_seconds, 1 / cost.workers
        self._start_time, self._played_seconds, self._frame_count = time.monotonic(), 0.0, 0
        self._throughput_text = ""

    def record_slice(self, core_seconds: float, lookahead_frames: int) -> None:
        """Record a slice that this run played, and that was estimated at `core_seconds`."""
        self._played_seconds += core_seconds
        self._frame_count += lookahead_frames
        elapsed = max(time.monotonic() - self._start_time, 1e-6)
        self._throughput_text = f"{self.format_sizeof(self._frame_count / elapsed)} frames/s, "
        if self._played_seconds > 0:
            self._wall_time_ratio = elapsed / self._played_seconds

    def update(self, n: float | None = 1) -> None:
        remaining = format_duration(max(self.remaining_seconds, 0.0) * self._wall_time_ratio)
        self.set_postfix_str(f"{self._throughput_text}{remaining} left", refresh=False)
        super().update(n)
