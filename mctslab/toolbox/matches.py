"""Matches of planners against one opponent."""

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from mctslab import checks, registry
from mctslab.experiments import Cell, load_cells, run_cells
from mctslab.experiments.episode import Episode
from mctslab.experiments.playing import replay_actions
from mctslab.files import PathLike
from mctslab.games.checked_game import CheckedGame, checked
from mctslab.search.agent import Agent, get_label
from mctslab.toolbox.duel import Duel

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client


def match(
    game: object,
    planners: Agent | Iterable[Agent],
    opponent: Agent,
    games_a_side: int = 50,
    store: PathLike = "runs",
    *,
    vouch: str | None = None,
    client: "Client | None" = None,
    scheduler: str | None = None,
    workers: int | None = None,
    time_limit: float | None = None,
    dry_run: bool = False,
    confirmed: bool = False,
    progress: bool = True,
) -> "pd.DataFrame":
    """Play each planner against an opponent, equally often as each player.

    Parameters
    ----------
    game : str, pyspiel.Game or Game
        A game with `player(state)`, in any form that `ml.make` accepts.
    planners : Agent or iterable of Agent
        The agents to evaluate. Their labels must differ.
    opponent : Agent
        Moves for every player other than the planner's.
    games_a_side : int, default 50
        The number of games for each planner as each player.
    store : str or path-like, default "runs"
        The directory of stored episodes. Only the missing games are played.
    vouch : str, optional
        A version of your own code, such as "v1". Without it, games that involve that code are
        played again every time.
    client : distributed.Client, optional
        A Dask client that plays the games.
    scheduler : str, optional
        The address of a Dask scheduler that plays the games.
    workers : int, optional
        The number of local worker processes. The default is one per core.
    time_limit : float, optional
        The seconds after which the match stops. The next call resumes it.
    dry_run : bool, default False
        Report the missing games and their estimated cost, and play none.
    confirmed : bool, default False
        Allow a match that is estimated to take more than a day.
    progress : bool, default True
        Show status lines and a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each finished game, with the columns `game`, `seed`, `planner`, `player` (the
        planner's index), `moves_first` and `score`. The score is 1 divided by the number of winners
        if the planner is among them, and otherwise 0. So a draw between two players scores 0.5.

    Raises
    ------
    ValueError
        If two planners have the same label, or a game with `player_scores` is played with a
        `TimeBudget`. The errors of `ml.run` apply too.

    Examples
    --------
    >>> tb, planner = ml.toolbox, ml.Random(name="Challenger")
    >>> games = tb.match("tic_tac_toe", planner, ml.Random(), 1, workers=1, progress=False)
    >>> games["player"].tolist()
    [0, 1]
    """
    game, seed_count = registry.make(game), checks.check_integer("games_a_side", games_a_side, 1)
    planners = [planners] if isinstance(planners, Agent) else list(planners)
    labels = [get_label(planner) for planner in planners]
    if len(set(labels)) < len(labels):
        raise ValueError(f"planners have the duplicate labels {labels}: give each a name=")
    checked_game, cells = checked(game), []
    player_count = max(checked_game.n_players, 2)
    for planner, seat in itertools.product(planners, range(player_count)):
        is_second_of_two = (seat, player_count) == (1, 2)
        duel = Duel(opponent, planner) if is_second_of_two else Duel(planner, opponent, seat)
        seeds = range(seat * seed_count, (seat + 1) * seed_count)
        cells.append(Cell(game, duel, seeds, vouch=vouch))
        if checked_game.player_scores and not duel.is_repeatable:
            raise ValueError(
                f"{duel.label} has a time budget, so its episodes are not stored, but the "
                f"player_scores of {checked_game.name} are computed from stored episodes"
            )
    rows = run_cells(
        cells,
        store,
        vouch=vouch,
        client=client,
        scheduler=scheduler,
        workers=workers,
        time_limit=time_limit,
        dry_run=dry_run,
        confirmed=confirmed,
        progress=progress,
    )
    seats = rows["cell"] % player_count
    if checked_game.player_scores:
        episodes = {
            (cell_index, episode.seed): episode
            for cell_index, cell_episodes in enumerate(load_cells(cells, store))
            for episode in cell_episodes
        }
        keys = zip(rows["cell"], rows["seed"], strict=True)
        final_scores = [_get_final_scores(checked_game, episodes[key]) for key in keys]
    else:
        final_scores = [np.array([score, -score]) for score in rows["score"]]
    winner_masks = [scores == scores.max() for scores in final_scores]
    return rows[["game", "seed"]].assign(
        planner=[labels[cell_index // player_count] for cell_index in rows["cell"]],
        player=seats,
        moves_first=seats == 0,
        score=[mask[seat] / mask.sum() for mask, seat in zip(winner_masks, seats, strict=True)],
    )


def _get_final_scores(game: CheckedGame, episode: Episode) -> np.ndarray:
    return game.get_scores(replay_actions(game, game.reset(episode.seed), episode.actions)[0])
