"""The widget that plays a game from the keyboard, and records expert trajectories."""

import traitlets

from mctslab import checks
from mctslab.experiments.playing import get_reference_game
from mctslab.experiments.trajectories import Trajectory, append_trajectories
from mctslab.files import PathLike, expand_path
from mctslab.games.checked_game import checked
from mctslab.games.joystick import ACTION_NAMES
from mctslab.lab.live import LiveWidget, render_preview
from mctslab.lab.widget import bundle_script
from mctslab.registry import make
from mctslab.viz.recording import Recording


class Keyboard(LiveWidget):
    """A widget in which the arrow keys or WASD move, and the space bar fires.

    Parameters
    ----------
    game : Game or str
        A game with the 18 joystick actions, as `ml.make` takes it.
    path : str or path, default "expert.jsonl"
        The file to which the Save button appends the trajectories that are not yet saved.
    seed : int, default 0
        The seed of the first episode. Each new episode uses the next seed.

    Raises
    ------
    ValueError
        If `game` has other actions, or `seed` is negative.
    """

    _esm = bundle_script("playback keyboard", "Keyboard")
    status = traitlets.Unicode().tag(sync=True)

    def __init__(self, game: object, path: PathLike = "expert.jsonl", seed: int = 0) -> None:
        self.game, self.path = get_reference_game(make(game)), expand_path(path).absolute()
        checked_game = checked(self.game)
        self._game_name = checked_game.name
        if tuple(checked_game.action_names) != ACTION_NAMES:
            raise ValueError(f"game={self._game_name!r} does not have the 18 joystick actions")
        self._first_seed, self._saved_count = checks.check_integer("seed", seed, 0), 0
        self._history: list[Recording] = []
        super().__init__()
        self.on_new_game()

    @property
    def trajectories(self) -> list[Trajectory]:
        """Every episode played in this widget, in the form that `expert=` takes."""
        return [
            Trajectory(self._game_name, recording.seed, tuple(recording.actions), "keyboard")
            for recording in self._history
            if len(recording)
        ]

    def on_new_game(self) -> None:
        seed = self._first_seed + len(self.trajectories)
        self._history.append(Recording(self.game, None, seed, f"{self._game_name}, seed {seed}"))
        self.start_episode(self._history[-1])
        self.status = ""

    def on_tick(self, keys: list[str]) -> None:
        if not self._history[-1].end_reason:
            self.play_action(get_joystick_action(keys), 1)
            self.status = ""
        self.on_seek(len(self._history[-1]))

    def on_save(self) -> None:
        """Save the new trajectories, and end the current episode so that it is saved only once."""
        self.status, trajectories = "", self.trajectories
        if not trajectories:
            self.status = "Nothing to save: play first."
            return
        append_trajectories(self.path, trajectories[self._saved_count :])
        self._saved_count = len(trajectories)
        # Totals, so that a repeated request leaves the status unchanged.
        step_count = sum(map(len, self._history))
        self.status = f"Saved to {self.path} (games: {len(trajectories):,}, steps: {step_count:,})."
        if current := self._history[-1]:
            current.end_reason = current.end_reason or "saved"
            self.on_seek(len(current))

    def render_fallback(self) -> bytes:
        return render_preview(self.game, "Run this cell to play")


def get_joystick_action(keys: list[str]) -> int:
    """Return the action for the pressed `keys`. Opposite directions cancel each other."""
    pressed = set(keys)
    for pair in {"UP", "DOWN"}, {"LEFT", "RIGHT"}:
        pressed -= pair if pair <= pressed else set()
    name = "".join(key for key in ("UP", "DOWN", "RIGHT", "LEFT", "FIRE") if key in pressed)
    return ACTION_NAMES.index(name or "NOOP")
