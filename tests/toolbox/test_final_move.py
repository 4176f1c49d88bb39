"""The move that a tool plays is legal, and does not postpone a proven win."""

import pytest

import mctslab as ml
from mctslab import toolbox as tb


class WinOrWait:
    """Player 0 wins by `length` actions 0 in a row. Player 1 can only pass."""

    def __init__(self, length, n_actions):
        self.length, self.n_actions = length, n_actions

    def reset(self, seed):
        return 0, 0  # the player, and the progress

    def player(self, state):
        return state[0]

    def legal_actions(self, state):
        return [1] if state[0] else range(self.n_actions)

    def step(self, state, action):
        progress = state[1] if state[0] else (state[1] + 1) * (action == 0)
        return (1 - state[0], progress), float(progress == self.length), progress == self.length


@pytest.mark.slow
@pytest.mark.parametrize("tool", [tb.Solver(), tb.ScoreBounds(-1, 1)], ids=repr)
@pytest.mark.parametrize(("length", "n_actions", "max_steps"), [(1, 12, 1), (2, 3, 5)])
def test_a_proven_win_is_played_by_the_shortest_path(tool, length, n_actions, max_steps):
    planner = tb.combine(ml.UCT(discount=1, horizon=20), tool)
    with ml.interpreted():
        episodes = [ml.play(WinOrWait(length, n_actions), planner, seed, 30) for seed in range(8)]
    assert all(episode.score == 1 and episode.steps <= max_steps for episode in episodes)


class BranchingGame:
    """The first move selects a branch, and each branch has different legal moves."""

    n_actions = 3

    def __init__(self, make_state):
        self.make_state = make_state

    def reset(self, seed):
        return self.make_state([0, 0])  # the time, and the branch

    def legal_actions(self, state):
        return [2] if state[1] else [0, 1]

    def step(self, state, action):
        time, branch = state
        next_state = self.make_state([time + 1, branch if time else action])
        return next_state, float(time == 0 and action == 0), time == 2


@pytest.mark.parametrize("make_state", [tuple, list])
def test_a_tree_is_reused_only_after_its_best_move(make_state):
    game, planner = BranchingGame(make_state), tb.combine(ml.UCT(simulations=50), tb.TreeReuse())
    with ml.interpreted():
        first = planner.search(game, game.reset(0))
        reused, new = (
            planner.search(game, game.step(game.reset(0), action)[0], previous=first)
            for action in (first.best_action, 1 - first.best_action)
        )
    assert reused.simulations > 50
    assert (new.simulations, new.best_action, len(new.children())) == (50, 2, 1)
