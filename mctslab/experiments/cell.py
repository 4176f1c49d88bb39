"""One cell of an experiment grid: a game, a planner and their seeds."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mctslab import checks, registry
from mctslab.games.checked_game import checked
from mctslab.games.protocol import Game
from mctslab.search.agent import Agent, TreeAgent, get_label

DEFAULT_MAX_FRAMES = 20_000
MAX_FRAMES = 100_000_000
MAX_SEEDS = 1_000_000

type AnyGame = Game[Any]  # with any type of state


@dataclass(frozen=True)
class Cell:
    """One planner on one game, with one episode per seed.

    Parameters
    ----------
    game : str or Game
        Anything that `make` accepts. The attribute is the resulting game.
    planner : str or Agent
        A planner or its name. The attribute is the resulting planner.
    seeds : sequence of int
        Distinct non-negative seeds, at most 1,000,000.
    max_frames : int, default 20,000
        The frame cap of each episode, at most 100,000,000.
    expected_frames : int, optional
        The typical length of an episode. It improves the cost estimate, and changes no result.
    vouch : str, optional
        The version of your code, as in `run`. For this cell it overrides that of the run.

    Raises
    ------
    ValueError
        If a name is unknown, a number is out of range or a seed is repeated.
    TypeError
        If an argument has the wrong type.

    Examples
    --------
    >>> cell = ml.experiments.Cell("shooter", "CA8", range(3), max_frames=600)
    >>> cell.title, cell.seeds
    ('CA8 on shooter', (0, 1, 2))
    """

    game: Any
    planner: Any
    seeds: Sequence[int]
    max_frames: int = DEFAULT_MAX_FRAMES
    expected_frames: int | None = None
    vouch: str | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        game = registry.make(self.game)
        checked_game = checked(game)
        max_frames = checks.check_integer(
            "max_frames", self.max_frames, checked_game.frames_per_step, MAX_FRAMES
        )
        atari_max_frames = game.max_frames if checked_game.rom_hash else None
        values = {
            "game": game,
            "planner": _resolve_planner(self.planner, game),
            "seeds": check_seeds(self.seeds),
            "max_frames": min(max_frames, atari_max_frames or max_frames),
            "vouch": check_vouch(self.vouch),
        }
        if self.expected_frames is not None:
            checks.check_integer("expected_frames", self.expected_frames, 1)
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @property
    def labels(self) -> tuple[str, str]:
        """The labels of the game and of the planner."""
        return checked(self.game).name, get_label(self.planner)

    @property
    def title(self) -> str:
        """Both labels, as in "CA8 on shooter"."""
        return " on ".join(reversed(self.labels))

    @property
    def is_repeatable(self) -> bool:
        """False if the planner has a wall-clock budget."""
        return getattr(self.planner, "is_repeatable", True)


def check_vouch(vouch: object) -> str | None:
    if vouch is None or (isinstance(vouch, str) and vouch):
        return vouch
    raise TypeError(f'vouch must name a version of your code, such as "v1", not {vouch!r}')


def _resolve_planner(planner: object, game: AnyGame) -> Agent:
    if isinstance(planner, str):
        planner = registry.planner(planner)
    if isinstance(planner, type):
        raise TypeError(f"planner must be an instance: write {planner.__name__}(...)")
    if not isinstance(planner, Agent):
        raise TypeError(
            "planner must be a name, or have a method decide(game, state, seed, memory) as "
            f"CA(8) does, not {planner!r}"
        )
    return planner.specialise_for(game) if isinstance(planner, TreeAgent) else planner


def check_seeds(seeds: object) -> tuple[int, ...]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        raise TypeError(f"seeds must be an iterable of integers, such as range(5), not {seeds!r}")
    items = list(itertools.islice(seeds, MAX_SEEDS + 1))
    if len(items) > MAX_SEEDS:
        raise ValueError(f"a cell takes at most {MAX_SEEDS:,} seeds, not seeds={seeds!r:.100}")
    integers = tuple(checks.check_integer("seed", seed, 0) for seed in items)
    if len(set(integers)) < len(integers):
        raise ValueError(f"seeds={integers!r:.100} has a duplicate, which would count twice")
    return integers
