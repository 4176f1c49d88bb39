"""A small study under another interpretation of the thesis. Notebooks 9 and 23 use its episodes."""

from dataclasses import replace

from mctslab.files import PathLike
from mctslab.replication.profiles import THESIS, Budget
from mctslab.replication.study import Study

PILOT = replace(
    THESIS,
    name="pilot",
    protocol="pilot",
    caveat="Atari episodes last 40 seconds, a lost life costs nothing, and the discount is steep.",
    finalist_episodes=32,
    atari=Budget(256, 500, 2400, 5),
    costly_game_frames=2400,
    short_atari=Budget(256, 500, 1000, 5),
)


class Pilot(Study):
    """The pilot study. It allows missing episodes, and its interpretation holds all its settings.

    Parameters
    ----------
    project_directory : str or path-like, default "."
        The parent of data/.
    """

    def __init__(self, project_directory: PathLike = ".") -> None:
        super().__init__(PILOT, project_directory, allow_missing_episodes=True)
        self.untuned_settings |= self.interpretation["toy expert"]
        self.tuned_settings = self.interpretation["tuned"]
        self._toy_game_options = {"version": 1}
