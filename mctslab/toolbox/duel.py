"""An agent that combines two others, so that they play against each other."""

import copy
from dataclasses import dataclass

from mctslab import checks
from mctslab.games.checked_game import CheckedGame
from mctslab.search import Agent, History, Tree
from mctslab.search.agent import TreeAgent, get_label
from mctslab.settings import setting


@dataclass(frozen=True, repr=False)
class Duel(TreeAgent):
    """Two agents as one, so that `ml.play` plays a game between them.

    Parameters
    ----------
    first : Agent
        Moves for the player with the index `seat`.
    second : Agent
        Moves for every other player.
    seat : int, default 0
        The index of the player that `first` controls.

    Raises
    ------
    TypeError
        If `first` or `second` is not an agent.
    ValueError
        From a search, if the game has no `player(state)`, or no player with the index `seat`.

    Examples
    --------
    >>> ml.toolbox.Duel(ml.UCT(), ml.Random()).label
    'UCT against Random'
    """

    first: Agent
    second: Agent
    seat: int = setting(0, checks.check_integer, 0, formerly=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, agent in ("first", self.first), ("second", self.second):
            if isinstance(agent, type) or not isinstance(agent, Agent):
                raise TypeError(
                    f"{name} must be a planner instance, such as ml.UCT(), not {agent!r}"
                )

    def build_tree(self, game: CheckedGame, state: object, seed: int, history: History) -> Tree:
        """Return the decision of the agent whose turn it is."""
        if not game.has_opponent:
            raise ValueError(f"{game.name} has no player(state), so no second player")
        checks.check_integer("seat", self.seat, 0, game.n_players - 1)
        player, memories = game.player(state), history.notes.get("memories", {})
        agent = self.first if player == self.seat else self.second
        # A built-in agent without notes is given the history of all players' moves.
        is_built_in = isinstance(agent, TreeAgent)
        memory = memories.get(player, history._replace(note_items=()) if is_built_in else None)
        decision = agent.decide(game.source, state, seed, memory)
        tree = copy.copy(decision.tree) or Tree.from_action(game, decision.action, history)
        tree.best_action, tree.length = decision.action, decision.length
        tree.frames = decision.frames
        tree.previous_history, tree.transient_notes = history, set(tree.notes)
        if not is_built_in or decision.memory.note_items:
            memories = memories | {player: decision.memory}
        tree.notes = tree.notes | ({"memories": memories} if memories else {})
        return tree

    @property
    def has_notes_in_memory(self) -> bool:
        """Whether either agent may keep notes."""
        agents = self.first, self.second
        return any(getattr(agent, "has_notes_in_memory", True) for agent in agents)

    @property
    def is_repeatable(self) -> bool:
        """Whether both agents are repeatable."""
        return all(getattr(agent, "is_repeatable", True) for agent in (self.first, self.second))

    def _get_default_label(self) -> str:
        return f"{get_label(self.first)} against {get_label(self.second)}"
