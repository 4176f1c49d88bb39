"""PolicyValue, the tools of self-play, and progressive widening."""

import math
from dataclasses import dataclass, field

import numpy as np
import pytest
from scipy import stats
from tiny_games import Recorder, make_bandit, make_random_game

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.experiments import records
from mctslab.experiments.playing import advance_episode
from mctslab.generator import generator
from mctslab.search import History
from mctslab.search.nodes import NONE
from mctslab.toolbox.sampling import draw_log_gamma


@pytest.fixture(autouse=True)
def select_execution_mode(request):
    """Interpret each test, unless its name contains "compiled"."""
    if "compiled" in request.node.name:
        yield
    else:
        with ml.interpreted():
            yield


def draw_numbers(path, count):
    return np.random.default_rng([len(path), *path]).random(count)


class PathGame:
    """A state is the actions so far. Rewards are pseudorandom, and the game ends at depth 4."""

    n_actions = 4

    def reset(self, seed):
        return ()

    def step(self, state, action):
        path = *state, action
        return path, draw_numbers(path, 6)[5] - 0.5, len(path) == 4


class TwoPlayerPathGame(PathGame):
    def player(self, state):
        return len(state) % 2

    def legal_actions(self, state):
        return [action for action in range(4) if action != sum(state) % 4]


def evaluate_paths(states):
    numbers = np.array([draw_numbers(state, 5) for state in states])
    return numbers[:, :4], 2 * numbers[:, 4] - 1


def make_uniform_network(action_count):
    return lambda states: (np.ones((len(states), action_count)), np.zeros(len(states)))


def search(game, *tools, planner=ml.UCT, seed=0, **settings):
    return tb.combine(planner(**settings), *tools).search(game, game.reset(0), seed)


@dataclass
class ReferenceNode:
    """It keeps every return, and derives its statistics from them on demand."""

    state: tuple
    reward: float = 0.0
    is_done: bool = False
    children: dict = field(default_factory=dict)
    returns: list = field(default_factory=list)  # from this state, for player 0
    edge_returns: list = field(default_factory=list)  # for the player who chose the edge
    losses: list = field(default_factory=list)

    def get_samples(self):
        return self.edge_returns + self.losses


def run_reference_search(game, simulations, batch):
    """Batched PUCT as docs/networks.md defines it. Return the root."""
    root, pending = ReferenceNode(()), []

    def get_sign(node):
        return -1 if hasattr(game, "player") and game.player(node.state) else 1

    def flush_paths():
        for path in pending:
            future = 0 if path[-1].is_done else evaluate_paths([path[-1].state])[1][0]
            for node, parent in zip(path[::-1], [*path[-2::-1], root], strict=True):
                node.returns.append(future)
                future += node.reward
                node.edge_returns.append(get_sign(parent) * future)
                node.losses.clear()
        pending.clear()

    def select_action(node):
        legal = game.legal_actions(node.state) if hasattr(game, "player") else range(4)
        weights = evaluate_paths([node.state])[0][0]
        if not node.children:
            return max(legal, key=weights.__getitem__)
        returns = node.returns or [0]
        scale = 1.5 * (np.ptp(returns) or abs(returns[0]) or 1) / weights[list(legal)].sum()
        samples = {action: child.get_samples() for action, child in node.children.items()}
        all_samples = np.concatenate(list(samples.values()))

        def compute_score(action):
            bonus = scale * weights[action] * math.sqrt(len(node.get_samples()))
            count = len(samples.get(action, []))
            return np.mean(samples.get(action, all_samples)) + bonus / (1 + count)

        return max(legal, key=compute_score)

    for _ in range(simulations):
        path, is_new = [root], False
        while not (is_new or path[-1].is_done):
            node = path[-1]
            if node is not root and not node.returns:
                flush_paths()
            action = select_action(node)
            if is_new := action not in node.children:
                node.children[action] = ReferenceNode(*game.step(node.state, action))
            path.append(node.children[action])
        for parent, node in zip([root, *path], path, strict=False):
            node.losses.append(min((get_sign(parent) * x for x in parent.returns), default=0))
        pending.append(path)
        if len(pending) == batch:
            flush_paths()
    flush_paths()
    return root


def assert_equal_trees(tree, node, expected):
    assert tree.nodes[node].visits == len(expected.edge_returns)
    assert tree.nodes[node].value == pytest.approx(np.mean(expected.edge_returns))
    children = {tree.actions(child)[0]: child for child in tree.child_nodes(node)}
    assert children.keys() == expected.children.keys()
    for action, child in children.items():
        assert_equal_trees(tree, child, expected.children[action])


@pytest.mark.parametrize("batch", [1, 3, 16])
@pytest.mark.parametrize("game", [PathGame(), TwoPlayerPathGame()], ids=["one", "two"])
def test_the_tree_equals_that_of_a_reference_search(game, batch):
    tree = search(game, tb.PolicyValue(evaluate_paths, batch), simulations=70, discount=1)
    assert_equal_trees(tree, 0, run_reference_search(game, 70, batch))


@pytest.mark.parametrize("planner", [lambda **settings: ml.CA(2, **settings), ml.VTS])
def test_with_macros_a_batch_of_one_equals_puct_with_a_value_function(planner):
    separate_tools = (
        tb.PUCT(lambda state: evaluate_paths([state])[0][0]),
        tb.ValueFunction(lambda state: evaluate_paths([state])[1][0]),
    )
    settings = {"planner": planner, "simulations": 80}
    tree = search(PathGame(), tb.PolicyValue(evaluate_paths, 1), **settings)
    assert np.array_equal(tree.nodes, search(PathGame(), *separate_tools, **settings).nodes)


@pytest.mark.parametrize("planner", [ml.UCT, lambda **settings: ml.CA(3, **settings)])
def test_each_state_is_evaluated_once_in_batches_up_to_the_limit(planner):
    calls = []

    def evaluate(states):
        calls.append(states)
        return make_uniform_network(9)(states)

    search(Recorder(9), tb.PolicyValue(evaluate, 8), planner=planner, simulations=50)
    assert calls[0] == [()]
    assert max(map(len, calls)) == 8
    states = [state for call in calls for state in call]
    assert len(states) == len(set(states)) == 51


class CoinGame:
    """Take 0.6, or see a coin and then call it for 1."""

    n_actions = 2

    def reset(self, seed):
        return None, seed

    def resample(self, state, seed):
        return state[0], seed

    def step(self, state, action):
        face, seed = state
        if face is not None:
            return state, float(action == face), True
        return ((seed % 2, seed), 0.0, False) if action else (state, 0.6, True)


def test_each_outcome_of_chance_has_its_own_priors():
    def evaluate(states):
        priors = [[1, 1] if face is None else np.eye(2)[face] for face, _ in states]
        return priors, [1] * len(states)

    tree = search(CoinGame(), tb.PolicyValue(evaluate), simulations=100, discount=1)
    assert (tree.best_action, tree.simulations) == (1, 100)
    assert len(tree.child_nodes(tree.best)) == 2
    assert tree.nodes[tree.best].value == 1


def test_a_time_budget_leaves_no_virtual_loss():
    def evaluate(states):
        return np.ones((len(states), 20)), np.ones(len(states))

    tree = search(Recorder(20), tb.PolicyValue(evaluate), tb.TimeBudget(0, 100), discount=1)
    assert tree.simulations < 100
    assert (tree.nodes["value"] == 1).all()


@pytest.mark.slow
def test_compiled_and_interpreted_searches_give_one_tree():
    def evaluate(states):
        numbers = np.array([draw_numbers(state.stones.tolist(), 10) for state in states])
        return numbers[:, :9], numbers[:, 9]

    game = ml.make("tic_tac_toe")
    tools = tb.PolicyValue(evaluate), tb.DirichletNoise(1), tb.ProgressiveWidening()
    tree = search(game, *tools, simulations=300)
    with ml.interpreted():
        assert np.array_equal(tree.nodes, search(game, *tools, simulations=300).nodes)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.ones(2), r"must return \(priors, values\)"),
        (([1, 1], [0]), r"shape \(1, 2\) and values of shape \(1,\), not \(2,\) and \(1,\)"),
        (([[1, 1]], 0), "values of shape"),
        (([[1, -1]], [0]), "not logits"),
        (([[1, np.nan]], [0]), "finite priors"),
        (([[1, 1]], [np.inf]), "finite values"),
    ],
)
def test_an_invalid_result_of_evaluate_is_refused(result, message):
    with pytest.raises((TypeError, ValueError), match=message):
        search(Recorder(2), tb.PolicyValue(lambda states: result))


@pytest.mark.parametrize(
    "tools",
    [
        *([tb.PolicyValue(evaluate_paths), tool] for tool in (tb.RAVE(), tb.TreeParallel())),
        *([tb.PolicyValue(evaluate_paths), tool] for tool in (tb.RobustMax(), tb.TreeReuse())),
        *([tb.ProgressiveWidening(), tool] for tool in (tb.Solver(), tb.TreeReuse())),
        [tb.DirichletNoise(0.3)],
        [tb.Temperature(), tb.SecureChild()],
    ],
)
def test_conflicting_tools_are_refused(tools):
    with pytest.raises(ValueError, match="cannot be used with"):
        tb.combine(ml.UCT(), *tools)


@pytest.mark.parametrize("shape", [0.03, 1, 7.5])
def test_gamma_variates_have_scipys_distribution(shape):
    rng = generator("test")
    samples = [draw_log_gamma(rng, shape) for _ in range(2000)]
    assert stats.kstest(samples, stats.loggamma(shape).cdf).pvalue > 0.01


@pytest.mark.slow
def test_root_noise_is_a_dirichlet_sample_over_the_legal_actions_at_the_root_only():
    game, shares = TwoPlayerPathGame(), []
    network = tb.PolicyValue(make_uniform_network(4))
    for seed in range(300):
        tree = search(game, network, tb.DirichletNoise(0.5, 0.4), simulations=4, seed=seed)
        priors = tree._selection.bound.priors
        assert priors[0, 0] < 0
        assert priors[0, 1:].sum() == pytest.approx(1)
        assert set(priors[1:].ravel()) <= {-1, 0, 1 / 3}
        shares.append((priors[0, 1] - 0.6 / 3) / 0.4)
    assert stats.kstest(shares, stats.beta(0.5, 1).cdf).pvalue > 0.01


@pytest.mark.slow
@pytest.mark.parametrize("temperature", [0.5, 2])
def test_moves_are_sampled_in_proportion_to_a_power_of_their_visits(temperature):
    game, counts = make_bandit(0, 0.5, 1), np.zeros(3)
    for seed in range(400):
        tree = search(game, tb.Temperature(temperature), simulations=12, seed=seed)
        counts[tree.best_action] += 1
        assert tree.best_line() == [tree.best]
    weights = tree.children().sort_values("actions")["visits"].to_numpy() ** (1 / temperature)
    assert stats.chisquare(counts, 400 * weights / weights.sum()).pvalue > 0.01


def test_sampling_stops_after_the_given_decisions():
    planner = tb.combine(ml.UCT(simulations=12), tb.Temperature(100, decisions=3))

    def collect_actions(decision):
        trees = (planner.search(make_bandit(0, 1), 0, i, History(decision)) for i in range(20))
        return {tree.best_action for tree in trees}

    assert (collect_actions(2), collect_actions(3)) == ({0, 1}, {1})


SELF_PLAY = tb.combine(
    ml.UCT(simulations=20, discount=1),
    *(tb.PolicyValue(evaluate_paths, 4), tb.DirichletNoise(1), tb.Temperature()),
)


def test_self_play_resumes_exactly():
    game, episode = TwoPlayerPathGame(), None
    expected = ml.play(game, SELF_PLAY, seed=3)
    for _ in range(expected.steps):
        episode = advance_episode(game, SELF_PLAY, expected.settings, 3, episode, seconds=0)
        episode = records.decode(records.encode(episode)[0])
    assert episode == expected


@pytest.mark.parametrize(
    ("game", "planner"),
    [(TwoPlayerPathGame(), SELF_PLAY), (PathGame(), ml.VTS(simulations=20))],
    ids=["two players", "macros"],
)
def test_training_data_has_each_search_of_the_episode(game, planner):
    episode, tree = ml.play(game, planner, seed=1), None
    data = tb.compute_training_data(episode)
    assert data.states.tolist() == [episode.actions[:step] for step in range(4)]
    for step, state in enumerate(data.states):
        tree = planner.search(game, state, 1, tree)
        children, expected = tree.children(), np.zeros(4)
        for actions, visits in zip(children["actions"], children["visits"], strict=True):
            expected[actions[0]] += visits / 20
        player = game.player(state) if hasattr(game, "player") else 0
        mean = np.average(children["value"], weights=children["visits"])
        assert data.players[step] == player
        assert data.policies[step] == pytest.approx(expected)
        assert data.values[step] == pytest.approx(-mean if player else mean)
        assert data.returns[step] == pytest.approx(sum(episode.rewards[step:]))


def test_training_data_without_a_search_has_the_action_played():
    episode = ml.play(PathGame(), ml.Random())
    data = tb.compute_training_data(episode)
    assert np.array_equal(data.policies, np.eye(4)[list(episode.actions)])
    assert np.isnan(data.values).all()


def test_training_data_needs_the_planner_that_played():
    game = make_bandit(0, 1)
    episode = ml.play(game, tb.combine(ml.UCT(simulations=9), tb.PUCT(lambda state: [1, 0])))
    with pytest.raises(ValueError, match="chose action 1 at step 0, but the episode has 0"):
        tb.compute_training_data(episode, planner=ml.UCT(simulations=9))
    with pytest.raises(ValueError, match="pass it as planner="):
        tb.compute_training_data(records.decode(records.encode(episode)[0]), game)


@pytest.mark.parametrize(("factor", "exponent"), [(1, 0.5), (2, 0.25), (0.1, 1), (3, 0)])
def test_widening_gives_each_node_the_children_that_its_visits_allow(factor, exponent):
    tree = search(
        Recorder(2000), tb.ProgressiveWidening(factor, exponent), simulations=82, horizon=90
    )
    for node, visits in enumerate(tree.nodes["visits"]):
        expected = 0
        for previous_visits in range(node > 0, visits):
            expected += expected == 0 or expected < factor * previous_visits**exponent - 1e-9
        assert len(tree.child_nodes(node)) == expected
    assert tree.nodes["depth"].max() > 2


def test_widening_adds_actions_by_descending_prior():
    tools = tb.ProgressiveWidening(), tb.PUCT(lambda state: np.arange(100, 150))
    tree = search(Recorder(50), *tools, simulations=16, horizon=3)
    assert [tree.actions(child)[0] for child in tree.child_nodes()] == [49, 48, 47, 46]


def test_tools_wrap_an_expansion_that_is_not_compiled():
    class PythonExpansion:
        def expand(self, tree, node, rng):
            action = tree.untried(node, tree.n_actions, rng)
            return NONE if action == NONE else tree.add_child(node, action, 1)

    class PythonUCT(ml.UCT):
        def expansion(self, tree, history):
            return PythonExpansion()

    game, tools = make_random_game(0), [tb.PolicyValue(make_uniform_network(3))]
    tools.append(tb.ProgressiveWidening())
    tree = search(game, *tools, planner=PythonUCT, simulations=30)
    with ml.interpreted():
        assert np.array_equal(tree.nodes, search(game, *tools, simulations=30).nodes)
