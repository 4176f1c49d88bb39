"""The cells of one profile. Later stages are built from the stored results of earlier ones."""

import dataclasses
import json
import statistics
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mctslab import planners, registry
from mctslab.experiments import Cell, Episode, load_cells
from mctslab.files import PathLike, expand_path, write_atomic
from mctslab.games import TOY_GAMES
from mctslab.games.protocol import Game
from mctslab.planners.ctw_uct import CTWPlanner
from mctslab.replication import tuning
from mctslab.replication.printed import use_printed_algorithm
from mctslab.replication.profiles import Budget, Profile, get_profile
from mctslab.replication.published import get_resource_path
from mctslab.replication.tuning import SWEEPS, SettingValue, Sweep

if TYPE_CHECKING:
    import pandas as pd

type Names = Sequence[str]
type Settings = dict[str, SettingValue]

ATARI_GAMES = (
    *("seaquest", "riverraid", "ms_pacman", "road_runner", "boxing"),
    *("enduro", "ice_hockey", "phoenix", "wizard_of_wor", "beam_rider"),
)
COSTLY_GAMES = ("enduro", "ice_hockey")  # which the thesis stops early
SHORT_GAMES = ("freeway", "seaquest")

CA_PLANNERS = tuple(f"CA{2**power}" for power in range(7))
ATARI_PLANNERS = (*CA_PLANNERS, "VTS")
CTW_PLANNERS = ("CTW-UCT1", "CTW-UCT2", "CTW-UCT3", "CTW-UCT")
TOY_PLANNERS = (*ATARI_PLANNERS, *CTW_PLANNERS, "Random")
EXPERT = "CA8"
# Each changes one setting, to test the sensitivity of the toy games' verdicts.
VARIATIONS: dict[str, Settings] = {
    "discount 0.95": {"discount": 0.95},
    "single-step rollouts": {"rollout": "single"},
}

# The seeds of reported episodes start at 0. These ranges are disjoint from them.
TUNING_SEED, EXPERT_SEED, REWARD_SEED = 1000, 2000, 3000

SCORE_COLUMNS = ["game", "planner", "seed", "score", "episode", "cell"]


class MissingResultsError(ValueError):
    """Results that a stage, a notebook or a table needs are not stored."""


def get_project_directory() -> Path:
    """Return the working directory, or its parent in notebooks/, where Jupyter and nbval run."""
    directory = Path.cwd()
    return directory.parent if directory.name == "notebooks" else directory


class Study:
    """The cells of each experiment of a profile, and their stored results. It plays nothing.

    Parameters
    ----------
    profile : str or Profile
        "smoke", "desk", "thesis" or "penalty", or a profile object.
    project_directory : str or path-like, default "."
        The parent of data/.
    allow_missing_episodes : bool, default False
        Use the episodes that are stored, where a missing one would raise MissingResultsError.
    allow_missing_tuning : bool, default False
        Use a setting's untuned value if its tuning has no result.

    Raises
    ------
    ValueError
        If `profile` is unknown.

    Examples
    --------
    >>> from mctslab.replication import Study
    >>> study = Study("desk", allow_missing_episodes=True)
    >>> cell = study.make_atari_cell("seaquest", "VTS")
    >>> cell.seeds, study.load_episodes([cell])
    ((0, 1, 2), [[]])
    """

    def __init__(
        self,
        profile: str | Profile,
        project_directory: PathLike = ".",
        *,
        allow_missing_episodes: bool = False,
        allow_missing_tuning: bool = False,
    ) -> None:
        self.profile = profile if isinstance(profile, Profile) else get_profile(profile)
        self.project_directory = expand_path(project_directory)
        self.store = self.project_directory / "data" / "episodes" / self.profile.protocol
        self.untuned_settings: Settings = dict(tuning.UNTUNED_SETTINGS)
        self._allow_missing_episodes = allow_missing_episodes
        self._allow_missing_tuning = allow_missing_tuning
        self._toy_game_options: dict[str, Any] = {}
        self._chosen_values: Settings = {}
        self._reward_units: dict[str, float] = {}
        self._expert_episodes: dict[str, list[Episode]] = {}

    @cached_property
    def interpretation(self) -> dict[str, Any]:
        """The Atari games' options, their planners' settings, and each game's exploration."""
        path = get_resource_path(f"data/readings/{self.profile.protocol}.json")
        return json.loads(path.read_text(encoding="utf-8"))

    def make_game(self, name: str) -> Game:
        """Return the game `name` with this profile's options."""
        if name in TOY_GAMES:
            return registry.make(name, **self._toy_game_options)
        penalty = self.interpretation.get("life_loss_penalty", {}).get(name, 0)
        return registry.make(name, **self.interpretation["game"], life_loss_penalty=penalty)

    def make_cell(
        self,
        game: str,
        planner: str,
        budget: Budget,
        settings: Settings,
        seeds: range | None = None,
    ) -> Cell:
        """Return a cell with those `settings` that `planner` accepts.

        On Atari the interpretation overrides them. Its discount is the default in all games.
        """
        accepted = {"name", *registry.planner(planner).settings()}
        values = {"discount": self.interpretation["planner"]["discount"], **settings}
        values |= {"simulations": budget.simulations, "horizon": budget.horizon}
        if game in TOY_GAMES:
            values["exploration"] *= self.compute_reward_unit(game)
        else:
            values |= self.interpretation["planner"]
            values["exploration"] = self.interpretation["exploration"][game]
        if "expert" in accepted:
            values["expert"] = self.load_expert_episodes(game) or ()  # if none is stored
        agent = registry.planner(planner, **{key: values[key] for key in accepted if key in values})
        seeds = range(budget.episodes) if seeds is None else seeds
        return Cell(self.make_game(game), agent, seeds, budget.max_frames)

    def make_reward_cells(self, games: Names) -> list[Cell]:
        """Return the random play that measures the magnitude of each game's rewards."""
        seeds, frames = range(REWARD_SEED, REWARD_SEED + 4), self.profile.reward_frames
        return [Cell(self.make_game(game), planners.Random(), seeds, frames) for game in games]

    def make_expert_cells(self, games: Names) -> list[Cell]:
        """Return the cells that train CTW. Tuning needs the toy games', so those are untuned."""
        seeds = range(EXPERT_SEED, EXPERT_SEED + self.profile.expert_episodes)
        return [
            self.make_cell(game, EXPERT, self.profile.toy, self.untuned_settings, seeds)
            if game in TOY_GAMES
            else self.make_cell(game, EXPERT, self.profile.short_atari, {}, seeds)
            for game in games
        ]

    def make_sweep_cells(self, sweep: Sweep) -> list[Cell]:
        """Return the cells of each value of `sweep`, with the values that earlier sweeps chose."""
        budget = self.profile.tuning
        seeds = range(TUNING_SEED, TUNING_SEED + budget.episodes)
        settings = self.untuned_settings | self._choose_values(SWEEPS[: SWEEPS.index(sweep)])
        return [
            self.make_cell(game, planner, budget, settings | {sweep.setting: value}, seeds)
            for value in sweep.values
            for game in TOY_GAMES
            for planner in sweep.planners
        ]

    def make_toy_cells(self, with_finalists: bool = False, games: Names = TOY_GAMES) -> list[Cell]:
        """Return Tables 5.1 and 5.2. The finalists, VTS and the best CA-k, play more episodes."""
        cells = []
        for game in games:
            finalists = ("VTS", self.find_best_ca(game)) if with_finalists else ()
            for planner in TOY_PLANNERS:
                seeds = range(self.profile.finalist_episodes) if planner in finalists else None
                cells += self._make_toy_grid([game], [planner], {}, seeds)
        return cells

    def make_printed_ctw_cells(self) -> list[Cell]:
        """Return the CTW planners with the widening, selection and backup of the pseudocode."""
        return [
            dataclasses.replace(cell, planner=use_printed_algorithm(cast(CTWPlanner, cell.planner)))
            for cell in self._make_toy_grid(TOY_GAMES, CTW_PLANNERS, {})
        ]

    def make_varied_cells(self, variation: str) -> list[Cell]:
        """Return the planners of Tables 5.1 and 5.2 with one setting changed, and none retuned."""
        names, seeds = ATARI_PLANNERS + CTW_PLANNERS, range(self.profile.varied_episodes)
        return self._make_toy_grid(TOY_GAMES, names, VARIATIONS[variation], seeds)

    def make_multiplier_cells(self) -> list[Cell]:
        """Return VTS on the Shooter, with a multiplier probability of 0.1 and of 1."""
        seeds, cells = range(self.profile.multiplier_episodes), []
        for p in 0.1, 1.0:
            settings: Settings = {"p": p, "name": f"VTS, P = {p:g}"}
            cells += self._make_toy_grid(["shooter"], ["VTS"], settings, seeds)
        return cells

    def _make_toy_grid(
        self, games: Names, names: Names, changes: Settings, seeds: range | None = None
    ) -> list[Cell]:
        """Return each planner of `names` in each game, with the tuned settings and `changes`."""
        settings, budget = self.tuned_settings | changes, self.profile.toy
        return [self.make_cell(*pair, budget, settings, seeds) for pair in product(games, names)]

    def make_atari_cell(self, game: str, planner: str) -> Cell:
        """Return one entry of Table 5.3."""
        budget = self.profile.atari
        if game in COSTLY_GAMES:
            budget = dataclasses.replace(budget, max_frames=self.profile.costly_game_frames)
        return self.make_cell(game, planner, budget, {})

    def make_atari_cells(self) -> list[Cell]:
        """Return Table 5.3. One seed of all its cells is a round."""
        return [self.make_atari_cell(game, name) for game in ATARI_GAMES for name in ATARI_PLANNERS]

    def make_short_atari_cells(self) -> list[Cell]:
        """Return CTW-UCT3, and a CTW-UCT that samples half of its steps uniformly."""
        settings = self.tuned_settings | {"epsilon": 0.5}
        return [
            self.make_cell(game, planner, self.profile.short_atari, settings)
            for game in SHORT_GAMES
            for planner in ("CTW-UCT3", "CTW-UCT")
        ]

    def make_adaptive_cells(self, games: Names, **settings: object) -> list[Cell]:
        """Return Adaptive, untuned, with the budgets and seeds of VTS."""
        cells = []
        for cell in self.make_toy_cells(with_finalists=True) + self.make_atari_cells():
            game, label = cell.labels
            if label == "VTS" and game in games:
                budget = {name: getattr(cell.planner, name) for name in ("simulations", "horizon")}
                planner = registry.planner("Adaptive", **budget, **settings)
                cells.append(dataclasses.replace(cell, planner=planner))
        return cells

    def load_episodes(self, cells: list[Cell]) -> list[list[Episode]]:
        """Return the stored episodes of each cell. A missing one is an error, unless allowed."""
        episodes_by_cell = load_cells(cells, self.store)
        for cell, episodes in zip(cells, episodes_by_cell, strict=True):
            if len(episodes) < len(cell.seeds) and not self._allow_missing_episodes:
                raise MissingResultsError(
                    f"episodes of {cell.title} are missing from {self.store}. Run "
                    f"the notebooks in order, or: mctslab run --profile {self.profile.name}"
                )
        return episodes_by_cell

    def load_scores(self, cells: list[Cell]) -> "pd.DataFrame":
        """Return a row for each stored episode. If a cell has none, the rest mislead: no rows."""
        import pandas as pd

        by_cell = self.load_episodes(cells)
        rows = [
            (episode.game, episode.planner, episode.seed, episode.score, episode, cell)
            for cell, episodes in zip(cells, by_cell, strict=True)
            for episode in episodes
        ]
        return pd.DataFrame(rows if all(by_cell) else [], columns=SCORE_COLUMNS)

    def select_complete_rounds(self, cells: list[Cell]) -> list[Cell]:
        """Return `cells` with only the seeds that are stored for all of them."""
        seed_sets = ({e.seed for e in episodes} for episodes in load_cells(cells, self.store))
        seeds = sorted(set.intersection(*seed_sets))
        return [dataclasses.replace(cell, seeds=seeds) for cell in cells]

    def load_sweep_scores(self, sweep: Sweep) -> "pd.DataFrame":
        """Return a row for each stored episode of `sweep`, with the value that it tried."""
        cells = self.make_sweep_cells(sweep)
        values = [value for value in sweep.values for _ in range(len(cells) // len(sweep.values))]
        scores = self.load_scores(cells)
        return scores.assign(value=[values[cells.index(cell)] for cell in scores["cell"]])

    def _choose_values(self, sweeps: Sequence[Sweep]) -> Settings:
        for sweep in sweeps:
            if sweep.setting not in self._chosen_values:
                if len(scores := self.load_sweep_scores(sweep)):
                    self._chosen_values[sweep.setting] = tuning.choose_value(sweep, scores)
                elif self._allow_missing_tuning:
                    self._chosen_values[sweep.setting] = sweep.initial
                else:
                    raise MissingResultsError(f"the sweep of {sweep.setting} is incomplete")
        return {sweep.setting: self._chosen_values[sweep.setting] for sweep in sweeps}

    def tune_settings(self, output_directory: Path | None) -> None:
        """Set `tuned_settings` from the sweeps, and write them under any `output_directory`."""
        self.tuned_settings = self._choose_values(SWEEPS)
        if output_directory:
            path = self.get_tuned_path(output_directory)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(path, json.dumps(self.tuned_settings, indent=2) + "\n")

    def get_tuned_path(self, directory: Path) -> Path:
        """Return the path of this profile's tuned settings under `directory`."""
        return directory / "data" / "tuned" / f"{self.profile.protocol}.json"

    @cached_property
    def tuned_settings(self) -> Settings:
        """The settings that `tune_settings` wrote under the project directory."""
        if (path := self.get_tuned_path(self.project_directory)).exists():
            return json.loads(path.read_text(encoding="utf-8"))
        if self._allow_missing_tuning:
            return self.untuned_settings
        raise MissingResultsError(
            f"{path} is missing: run the tuning notebook first, with save = True"
        )

    def find_best_ca(self, game: str) -> str:
        """Return the label of the CA-k with the highest score in a toy game."""
        cells = self._make_toy_grid([game], CA_PLANNERS, {})
        totals = [sum(e.score for e in episodes) for episodes in self.load_episodes(cells)]
        return CA_PLANNERS[totals.index(max(totals))]

    def compute_reward_unit(self, game: str) -> float:
        """Return a toy game's mean non-zero reward in random play: the unit of its exploration."""
        if game not in self._reward_units:
            (episodes,) = self.load_episodes(self.make_reward_cells([game]))
            magnitudes = [abs(reward) for e in episodes for reward in e.rewards if reward]
            self._reward_units[game] = round(statistics.fmean(magnitudes or [1.0]), 2)
        return self._reward_units[game]

    def load_expert_episodes(self, game: str) -> list[Episode]:
        """Return the episodes that the CTW planners are trained on."""
        if game not in self._expert_episodes:
            (self._expert_episodes[game],) = self.load_episodes(self.make_expert_cells([game]))
        return self._expert_episodes[game]
