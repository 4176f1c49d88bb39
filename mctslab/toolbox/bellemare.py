"""The UCT of Bellemare, Naddaf, Veness and Bowling (2013), a standard baseline on Atari."""

from dataclasses import replace

from mctslab._jit.generator import below, generator
from mctslab.games import Game, checked
from mctslab.planners import UCT
from mctslab.toolbox.combined import Combined, combine
from mctslab.toolbox.reuse import TreeReuse

MAX_RANDOM_STEPS = 20_000  # that are played to find a reward


def bellemare_uct(game: Game) -> Combined:
    """Return UCT with the settings of Bellemare et al. (2013).

    Unlike the original, it does not merge actions that lead to the same state. The original scales
    exploration by the first reward that it sees. This uses the first reward of random play.

    Parameters
    ----------
    game : Game
        The game whose rewards set the exploration constant, as `ml.make` returns it.

    Returns
    -------
    Combined
        UCT with 500 simulations of 300 frames, and tree reuse.

    Examples
    --------
    >>> ml.toolbox.bellemare_uct(ml.make("dungeon")).simulations
    500
    """
    exploration = abs(find_first_reward(game)) / 10
    base = UCT(simulations=500, horizon=300, rollout="single", exploration=exploration)
    return combine(base, TreeReuse(decay=1), name="Bellemare's UCT")


def find_first_reward(source: Game) -> float:
    """Return the first non-zero reward of random play, without any life-loss penalty, or else 1."""
    game, rng = checked(source), generator("first reward")
    if game.rom_hash and (options := game.source.options).life_loss_penalty:
        game = checked(type(game.source)(game.name, replace(options, life_loss_penalty=0)))
    state, done = None, True
    for _ in range(MAX_RANDOM_STEPS):
        action = game.actions[below(rng, game.n_actions)]
        state, (reward,), done = game.play(game.reset(0) if done else state, [action])
        if reward:
            return reward
    return 1.0
