"""The widget that plays a game with a planner and settings chosen from menus."""

import copy
from collections.abc import Iterable

import traitlets

from mctslab.experiments.cell import Cell
from mctslab.experiments.playing import make_decision
from mctslab.experiments.running import convert_to_list
from mctslab.extras.planners.adaptive import Adaptive
from mctslab.games import TOY_GAMES, checked
from mctslab.lab.live import LiveWidget, render_preview
from mctslab.lab.widget import bundle_script
from mctslab.registry import make, planner
from mctslab.search.agent import Agent, TreeAgent, get_label
from mctslab.viz.recording import Recording

GAMES = (*TOY_GAMES, "seaquest", "ms_pacman", "boxing", "freeway", "dungeon", "CartPole-v1")
PLANNERS = ("VTS", "Adaptive", "UCT", *(f"CA{2**n}" for n in range(1, 7)), "CTW-UCT", "Random")
EDITABLE_SETTINGS = ("simulations", "horizon", "discount", "exploration")


class Playground(LiveWidget):
    """A widget with menus for a game, a planner and its settings, which plays them step by step.

    Parameters
    ----------
    games : Game, str, or a list of them, optional
        The entries of the game menu, as `ml.make` takes them. The default is eight built-in games.
    planners : Agent, str, or a list of them, optional
        The entries of the planner menu. The default is VTS, Adaptive, UCT, CA2 to CA64, CTW-UCT
        and Random.

    Raises
    ------
    ValueError
        If `games` or `planners` is empty, or a planner or the first game has an unknown name.
    """

    _esm = bundle_script("tree playback playground", "Menus Controls Playback Tree")
    menus = traitlets.Dict().tag(sync=True)
    form_values = traitlets.Dict().tag(sync=True)  # the values that the user has set, by field name

    def __init__(
        self, games: object = GAMES, planners: Agent | str | Iterable[Agent | str] = PLANNERS
    ) -> None:
        game_items = convert_to_list("games", games)
        planner_items = convert_to_list("planners", planners)
        self.games = [item if isinstance(item, str) else make(item) for item in game_items]
        self.planners = [planner(item) if isinstance(item, str) else item for item in planner_items]
        super().__init__()
        game_names = [game if isinstance(game, str) else checked(game).name for game in self.games]
        labels = list(map(get_label, self.planners))
        planner_labels = [  # a TreeAgent's repr lists its non-default settings
            repr(agent) if isinstance(agent, TreeAgent) and labels.count(label) > 1 else label
            for agent, label in zip(self.planners, labels, strict=True)
        ]
        self.menus = {
            "games": _number_duplicates(game_names),
            "planners": _number_duplicates(planner_labels),
            "settings": list(map(_get_editable_settings, self.planners)),
        }
        self._restart_episode()

    def on_set_field(self, name: str, value: float | None) -> None:
        """Set a field, or reset it with None. The episode restarts, so that it matches the form."""
        values = self.form_values | {name: value}
        self.form_values = {field: values[field] for field in values if values[field] is not None}
        self._restart_episode()

    def _restart_episode(self) -> None:
        self.recordings, self.playback, self.tree_view = [], {}, {}  # a setting may be invalid
        values = {"game": 0, "planner": 0, "seed": 0} | self.form_values
        agent = self.planners[values["planner"]]
        if changes := {key: values[key] for key in _get_editable_settings(agent) if key in values}:
            agent = copy.replace(agent, **changes)
        cell = Cell(self.games[values["game"]], agent, [values["seed"]])
        self._agent, self._memory = cell.planner, None
        self.start_episode(Recording(cell.game, cell.planner, cell.seeds[0], cell.title))

    def on_step(self, offset: int) -> None:
        """Plan the step after the last one, or replay a recorded step."""
        if not self.recordings:
            self._restart_episode()
        (recording,) = self.recordings
        game, step_count = recording.checked_game, len(recording)
        if self.playback["step"] + offset == step_count and not recording.end_reason:
            decision = make_decision(
                self._agent, game, self.state, recording.seed, self._memory, step_count
            )
            self.play_action(decision.action, decision.length)
            self._memory = decision.memory
        if len(recording):
            super().on_step(offset)

    def render_fallback(self) -> bytes:
        return render_preview(make(self.games[0]), "A playground: run this cell to use it")


def _number_duplicates(labels: list[str]) -> list[str]:
    """Append its one-based menu position to each label that occurs more than once."""
    return [f"{text} #{n}" if labels.count(text) > 1 else text for n, text in enumerate(labels, 1)]


def _get_editable_settings(agent: Agent) -> dict[str, object]:
    settings = agent.settings() if isinstance(agent, TreeAgent) else {}
    if isinstance(agent, Adaptive) or settings.get("selection") is not None:  # neither uses UCB1
        settings.pop("exploration", None)
    return {name: settings[name] for name in EDITABLE_SETTINGS if name in settings}
