"""The widget of one episode, or of several side by side."""

import numpy as np
import traitlets

from mctslab import viz
from mctslab.lab.recordings import Replayable, make_recordings
from mctslab.lab.tree_view import TreeWidget
from mctslab.lab.widget import bundle_script, encode_data_url
from mctslab.search import Agent
from mctslab.viz.recording import Recording
from mctslab.viz.saving import render_figure

MAX_CHART_POINTS = 600


class PlaybackWidget(TreeWidget):
    """The base class of widgets that show one step of each recording, and its tree on request."""

    playback = traitlets.Dict().tag(sync=True)
    recordings: list[Recording]

    def on_seek(self, step: int) -> None:
        step_count = max(map(len, self.recordings))
        step = max(0, min(step, step_count - 1))
        if step != self.playback.get("step"):
            self.tree_view = {}
        self.playback = {
            "step": step,
            "step_count": step_count,
            "panels": [serialise_step(recording, step) for recording in self.recordings],
            "is_at_end": all(recording.get_end_message(step) for recording in self.recordings),
        }

    def on_step(self, offset: int) -> None:
        self.on_seek(self.playback["step"] + offset)

    def on_show_tree(self, index: int) -> None:
        recording = self.recordings[index]
        step = min(self.playback["step"], len(recording) - 1)
        self.show_tree(recording.rebuild_tree(step), f"{recording.title}, step {step + 1}")

    def render_fallback(self) -> bytes:
        return render_figure(viz.episodes(self.recordings), "png")


def serialise_step(recording: Recording, step: int) -> dict[str, object]:
    """Return the panel that static/playback.js renders for `step`, clamped to the last step."""
    game, last_step = recording.checked_game, len(recording) - 1
    step = min(step, last_step)
    screen, scores = recording.get_screen(step), np.cumsum(recording.rewards)
    chart_steps = np.unique(np.linspace(0, last_step, MAX_CHART_POINTS).astype(int))
    return {
        "title": recording.title,
        "text": screen if isinstance(screen, str) else None,
        "image_url": None if isinstance(screen, str) else encode_data_url(screen),
        "end_message": recording.get_end_message(step),
        "action": game.action_names[game.actions.index(recording.actions[step])],
        "reward": recording.rewards[step],
        "score": float(scores[step]),
        "length": recording.lengths[step],
        "has_planner": recording.planner is not None,
        "chart_steps": chart_steps.tolist(),
        "scores": scores[chart_steps].tolist(),
        "lengths": np.array(recording.lengths)[chart_steps].tolist(),
    }


class Player(PlaybackWidget):
    """A widget that replays episodes or trajectories side by side.

    An `Episode` that is the last value of a notebook cell is displayed with this widget.

    Parameters
    ----------
    *episodes : Episode, Trajectory, or a list of them
        From 1 to 100 in total.
    game : Game or str, optional
        The game to replay them in. A stored episode contains no code, so a user-defined game must
        be passed. So must the game of a trajectory that was played with other options.
    planner : Agent, optional
        The planner that rebuilds the tree of a step, for a stored episode of a user-defined one.

    Raises
    ------
    ValueError
        If the number of episodes is out of range, or one cannot be replayed in the game.
    TypeError
        If an item is neither an episode nor a trajectory.
    """

    _esm = bundle_script("tree playback", "Controls Playback Tree")

    def __init__(
        self, *episodes: Replayable, game: object = None, planner: Agent | None = None
    ) -> None:
        self.recordings = make_recordings(episodes, game, planner)
        super().__init__()
        self.on_seek(0)

    def __repr__(self) -> str:
        return f"<Player of {' and '.join(recording.title for recording in self.recordings)}>"
