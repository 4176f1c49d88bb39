"""Comparisons with other MCTS libraries at equal budgets. They need the `peers` extra."""

import itertools
import random
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from mctslab import registry, stats
from mctslab.bench.timing import Rows, call_on_each, time_functions
from mctslab.planners import UCT

if TYPE_CHECKING:
    import pyspiel

BOARD_GAMES = "tic_tac_toe", "connect_four"
BOARD_SIMULATIONS = 4096, 40_960
STOCHASTIC_GAMES = "pig(winscore=30)", "pig(players=3,winscore=30)"
# The numbers of actions, steps and simulations.
WALK_CASES = (2, 20, 256), (4, 10, 4096), (18, 50, 4096), (4, 200, 4096), (4, 50, 40_960)


def _compare_speeds(simulations: int, peer: str, seconds: list[float]) -> dict[str, float]:
    """Return the simulations per second of mctslab and of `peer`, from their `seconds`."""
    speed, peer_speed = (simulations / duration for duration in seconds)
    return {"mctslab": round(speed), peer: round(peer_speed), "ratio": speed / peer_speed}


class Walk:
    """A game with a minimal step cost. Its only reward depends on the final position."""

    def __init__(self, n_actions: int, length: int) -> None:
        self.n_actions, self.length, self.actions = n_actions, length, list(range(n_actions))

    def reset(self, seed: int) -> tuple[int, int]:
        return 0, 0

    def step(self, state: tuple[int, int], action: int) -> tuple[tuple[int, int], float, bool]:
        time, position = state[0] + 1, (state[1] * 3 + action) % 17
        done = time == self.length
        return (time, position), position / 17 if done else 0.0, done


class _MctsWalkState:
    """The same game in the mcts package's interface, so that no adapter slows that package."""

    __slots__ = "game", "position", "time"

    def __init__(self, game: Walk, time: int, position: int) -> None:
        self.game, self.time, self.position = game, time, position

    def getPossibleActions(self) -> list[int]:
        return self.game.actions

    def takeAction(self, action: int) -> _MctsWalkState:
        return _MctsWalkState(self.game, self.time + 1, (self.position * 3 + action) % 17)

    def isTerminal(self) -> bool:
        return self.time == self.game.length

    def getReward(self) -> float:
        return self.position / 17


def measure_python_games() -> Rows:
    """Simulations per second on a pure-Python game, against the mcts package."""
    import mcts

    for n_actions, length, simulations in WALK_CASES:
        game = Walk(n_actions, length)
        planner = UCT(simulations=simulations, horizon=length, discount=1, exploration=1)
        peer = mcts.mcts(iterationLimit=simulations)
        peer_search = partial(peer.search, _MctsWalkState(game, 0, 0))
        random.seed(0)
        seconds = time_functions(partial(planner.search, game, (0, 0)), peer_search, rounds=3)
        case = {"actions": n_actions, "steps": length, "simulations": simulations}
        yield {**case, **_compare_speeds(simulations, "mcts", seconds)}


def _create_bot(game: "pyspiel.Game", simulations: int, seed: int) -> "pyspiel.MCTSBot":
    """Return OpenSpiel's C++ UCT: one random rollout, its usual constant of 2, and no solver."""
    import pyspiel

    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    return pyspiel.MCTSBot(game, evaluator, 2.0, simulations, 10_000, False, seed, False)


def measure_board_games() -> Rows:
    """Simulations per second from three early positions, against OpenSpiel's MCTSBot."""
    import pyspiel

    for name in BOARD_GAMES:
        game, peer_game = registry.make(name), pyspiel.load_game(name)
        states, peer_states = [game.reset(0)], [peer_game.new_initial_state()]
        for action in 1, 5:
            states.append(game.step(states[-1], action)[0])
            peer_states.append(peer_states[-1].child(action))
        for simulations in BOARD_SIMULATIONS:
            planner, bot = UCT(simulations=simulations), _create_bot(peer_game, simulations, 0)
            search = partial(call_on_each, partial(planner.search, game), states)
            seconds = time_functions(search, partial(call_on_each, bot.step, peer_states))
            speeds = _compare_speeds(len(states) * simulations, "OpenSpiel", seconds)
            yield {"game": name, "simulations": simulations, **speeds}


def measure_strength(game_count: int = 400, simulations: int = 1000) -> Rows:
    """UCT against OpenSpiel's at Connect Four, 1,000 simulations each, alternating first moves."""
    import pyspiel

    game, peer_game = registry.make("connect_four"), pyspiel.load_game("connect_four")
    planner, results = UCT(simulations=simulations), []
    for seed in range(game_count):
        bot, player = _create_bot(peer_game, simulations, seed), seed % 2
        state, peer_state, tree = game.reset(seed), peer_game.new_initial_state(), None
        while not peer_state.is_terminal():
            if game.player(state) == player:
                tree = planner.search(game, state, seed, tree)
                action = tree.best_action
            else:
                action = bot.step(peer_state)
            state, _, _ = game.step(state, action)
            peer_state.apply_action(action)
        results.append(peer_state.returns()[player])
    counts = {"wins": results.count(1), "draws": results.count(0), "losses": results.count(-1)}
    yield {**counts, "score (%)": 50 + 50 * sum(results) / game_count}


def measure_stochastic_games(game_count: int = 300, simulations: int = 50) -> Rows:
    """UCT's win rate against MCTSBot as every other player, with a 90% interval.

    Each has 50 simulations per move, and UCT's player index rotates. Equal strength gives a win
    rate of 1 / the number of players.
    """
    import pyspiel

    planner, rows = UCT(simulations=simulations), []
    for name, seed in itertools.product(STOCHASTIC_GAMES, range(game_count)):
        game = registry.make(peer_game := pyspiel.load_game(name))
        bot, player = _create_bot(peer_game, simulations, seed), seed % peer_game.num_players()
        state, tree = game.reset(seed), None
        while not game.finished(state):
            if game.player(state) == player:
                tree = planner.search(game, state, seed, tree)
                action = tree.best_action
            else:
                action = bot.step(state.state)
            state, _, _ = game.step(state, action)
        returns = state.state.returns()
        win_fraction = (returns[player] == max(returns)) / returns.count(max(returns))
        rows.append({"game": name, "planner": planner.label, "score": win_fraction})
    table = stats.describe(pd.DataFrame(rows)).drop(columns="median")
    yield from table.reset_index().to_dict("records")
