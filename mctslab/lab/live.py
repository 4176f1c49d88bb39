"""The base class of widgets that play an episode, one step per request of the front end."""

from mctslab import viz
from mctslab.experiments.cell import DEFAULT_MAX_FRAMES
from mctslab.experiments.playing import get_end_reason
from mctslab.games import Game
from mctslab.lab.player import PlaybackWidget, serialise_step
from mctslab.viz.recording import Recording
from mctslab.viz.saving import render_figure


class LiveWidget(PlaybackWidget):
    """It has no background thread, so closing the page stops the episode."""

    def start_episode(self, recording: Recording) -> None:
        self.state = recording.game.reset(recording.seed)
        preview = serialise_step(_make_preview(recording.game, recording.seed, recording.title), 0)
        self.recordings, self.tree_view = [recording], {}
        self.playback = {"step": -1, "step_count": 0, "panels": [preview], "is_at_end": False}

    def play_action(self, action: int, length: int) -> None:
        (recording,) = self.recordings
        game = recording.checked_game
        self.state, reward, done = game.step(self.state, action)
        recording.append_step(action, reward, length)
        recording.end_reason = get_end_reason(game, len(recording), done, DEFAULT_MAX_FRAMES)


def render_preview(game: Game, title: str) -> bytes:
    return render_figure(viz.screens({title: _make_preview(game, 0, title).get_screen(0)}), "png")


def _make_preview(game: Game, seed: int, title: str) -> Recording:
    """Return one step to show before play starts. Some games have a screen only after a step."""
    recording = Recording(game, None, seed, title)
    recording.append_step(recording.checked_game.legal_actions(game.reset(seed))[0], 0.0, 1)
    return recording
