"""Writes replays as GIF files."""

import io
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from mctslab import checks
from mctslab.experiments.progress import ProgressBar
from mctslab.files import PathLike, expand_path, write_atomic
from mctslab.lab.recordings import Replayable, make_recordings
from mctslab.viz.recording import Recording

CHARACTER_WIDTH, LINE_HEIGHT, GAP = 5, 12, 6  # pixels
FRAME_DURATION_MS = 80  # about five game frames, in the GIF format's unit of 10 ms
LAST_FRAME_DURATION_MS = 1500  # so that the result can be read before the replay restarts
MAX_PIXELS = 2**30  # Pillow keeps all frames in memory until it writes


def save_gif(
    path: PathLike,
    *episodes: Replayable,
    every: int = 1,
    game: object = None,
    progress: bool = True,
) -> Path:
    """Write episodes side by side as an animated GIF.

    Parameters
    ----------
    path : str or path
        The file to write.
    *episodes : Episode, Trajectory, or a list of them
        From 1 to 100 in total.
    every : int, default 1
        The stride in steps, which is also the factor by which the replay is sped up.
    game : Game or str, optional
        The game to replay them in, as for `Player`.
    progress : bool, default True
        Show a progress bar on stderr.

    Returns
    -------
    Path
        `path`, with ``~`` expanded.

    Raises
    ------
    TypeError
        If a game cannot render its screen.
    ValueError
        If an episode cannot be replayed, or the frames exceed 2**30 pixels in total.
    """
    recordings = make_recordings(episodes, game)
    for recording in recordings:
        if not (checked_game := recording.checked_game).can_draw:
            raise TypeError(f"a GIF needs screens, but {checked_game.name} has no render method")
    last_step = max(map(len, recordings)) - 1
    steps = [*range(0, last_step, checks.check_integer("every", every, 1)), last_step]
    durations = [FRAME_DURATION_MS] * (len(steps) - 1) + [LAST_FRAME_DURATION_MS]
    file = io.BytesIO()
    with ProgressBar(len(steps), checks.check_bool("progress", progress), "frames") as bar:
        frames = _render_frames(recordings, steps, bar.update)
        first = next(frames)
        if first.width * first.height * len(steps) > MAX_PIXELS:
            raise ValueError(
                f"every={every} gives {len(steps):,} frames of {first.width}x{first.height}, "
                f"which exceed {MAX_PIXELS:,} pixels: increase it"
            )
        first.save(file, "gif", save_all=True, append_images=frames, duration=durations, loop=0)
    write_atomic(path, file.getvalue())
    return expand_path(path)


def _render_frames(
    recordings: list[Recording], steps: list[int], on_frame: Callable[[], object]
) -> Iterator[Image.Image]:
    scores = [np.cumsum(recording.rewards) for recording in recordings]
    for step in steps:
        screens = [Image.fromarray(np.asarray(item.get_screen(step))) for item in recordings]
        width = sum(screen.width + GAP for screen in screens) - GAP
        titles = [
            textwrap.fill(recording.title, max(screen.width // CHARACTER_WIDTH, 8))
            for recording, screen in zip(recordings, screens, strict=True)
        ]
        top = LINE_HEIGHT * (max(title.count("\n") for title in titles) + 3) + GAP
        height = top + max(screen.height for screen in screens)
        frame, left = Image.new("RGB", (width, height), "lightgrey"), 0
        draw = ImageDraw.Draw(frame)
        for item, title, screen, score in zip(recordings, titles, screens, scores, strict=True):
            index = min(step, len(item) - 1)
            caption = f"{title}\nscore {score[index]:g}, macro of {item.lengths[index]}"
            draw.multiline_text((left + 2, 1), caption, fill="black", spacing=2)
            if message := item.get_end_message(step):
                draw.rectangle((left, top - LINE_HEIGHT - 2, left + screen.width - 1, top), "black")
                draw.text((left + 2, top - LINE_HEIGHT - 1), message, fill="white")
            frame.paste(screen, (left, top))
            left += screen.width + GAP
        on_frame()
        yield frame.quantize(method=Image.Quantize.FASTOCTREE)
