"""The baseline that does not plan."""

from dataclasses import dataclass

from mctslab._jit.generator import below, derive_key, generator
from mctslab.games.checked_game import CheckedGame
from mctslab.search.agent import TreeAgent
from mctslab.search.tree import History, Tree


@dataclass(frozen=True, repr=False)
class Random(TreeAgent):
    """The baseline that plays a uniformly random legal action at each step, with no search.

    Examples
    --------
    >>> ml.play("shooter", ml.Random(), max_frames=50).lookahead_frames
    0
    """

    def build_tree(self, game: CheckedGame, state: object, seed: int, history: History) -> Tree:
        rng = generator(derive_key("search", seed, history.decision))
        actions = game.legal_actions(state)
        return Tree.from_action(game, actions[below(rng, len(actions))], history)
