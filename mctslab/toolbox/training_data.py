"""An episode's decisions as arrays, for training a network."""

from typing import NamedTuple

import numpy as np

from mctslab.experiments.episode import Episode
from mctslab.experiments.playing import get_game_and_planner, recompute_decisions
from mctslab.extras.steps.turns import get_sign
from mctslab.games.checked_game import checked
from mctslab.search.agent import Agent, get_label
from mctslab.search.nodes import ROOT


class TrainingData(NamedTuple):
    """The result of `compute_training_data`. Each array has a row for each decision.

    Parameters
    ----------
    states : ndarray of object
        The game's state before the decision.
    players : ndarray of int
        The player to move.
    policies : ndarray of float
        A column for each action: the fraction of the simulations that started with it. A decision
        without a search has 1 for the action played.
    values : ndarray of float
        The search's mean return, or NaN without a search. It is player 0's or, in a game with
        `player_scores`, that of the player to move.
    returns : ndarray of float
        The undiscounted sum of player 0's rewards from the decision to the episode's end.
    """

    states: np.ndarray
    players: np.ndarray
    policies: np.ndarray
    values: np.ndarray
    returns: np.ndarray


def compute_training_data(
    episode: Episode, game: object = None, planner: Agent | None = None
) -> TrainingData:
    """Repeat an episode's searches, and return each one's state, visit distribution and value.

    Parameters
    ----------
    episode : Episode
        From `ml.play` or `ml.load_episodes`.
    game : Game, optional
        Required for a stored episode of your own game.
    planner : Agent, optional
        Required for a stored episode whose planner has your own code, such as a network.

    Returns
    -------
    TrainingData
        Arrays with a row for each decision.

    Raises
    ------
    ValueError
        If a required argument is missing, or the planner does not repeat the episode's actions.
    TypeError
        If `episode` is not an episode.

    Examples
    --------
    >>> episode = ml.play("shooter", ml.UCT(simulations=50), max_frames=20)
    >>> ml.toolbox.compute_training_data(episode).policies.shape
    (4, 18)
    """
    if not isinstance(episode, Episode):
        raise TypeError(f"episode must be an Episode, as ml.play returns, not {episode!r:.100}")
    source, planner = get_game_and_planner(episode, game, planner)
    if planner is None:
        raise ValueError(f"the planner {episode.planner!r} is not built in: pass it as planner=")
    checked_game, state, step_count = checked(source), source.reset(episode.seed), episode.steps
    data = TrainingData(
        states=np.empty(step_count, object),
        players=np.empty(step_count, int),
        policies=np.zeros((step_count, checked_game.n_actions)),
        values=np.full(step_count, np.nan),
        returns=np.cumsum(episode.rewards[::-1])[::-1].copy(),
    )
    decisions = recompute_decisions(source, planner, episode.seed, episode, range(step_count))
    for step, decision in decisions:
        if decision.action != episode.actions[step]:
            raise ValueError(
                f"{get_label(planner)} chose action {decision.action} at step {step}, but the "
                f"episode has {episode.actions[step]}. Its weights or settings may have changed, "
                "or it has a time budget"
            )
        player, tree = checked_game.player(state), decision.tree
        data.states[step], data.players[step] = state, player
        if tree is None or tree.simulations == 0:
            data.policies[step, decision.action - checked_game.actions.start] = 1
        else:
            lengths = tree.nodes["length"]
            edges = np.flatnonzero((lengths > 0) & (lengths == tree.nodes["depth"]))
            visits = tree.nodes["visits"][edges]
            np.add.at(data.policies[step], tree.arrays.macros[edges, 0], visits)
            data.policies[step] /= visits.sum()
            sign = 1.0 if checked_game.player_scores else get_sign(player)
            data.values[step] = sign * tree.nodes["value"][ROOT]
        state, _, _ = checked_game.step(state, decision.action)
    return data
