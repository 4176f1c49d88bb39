"""Options, action sequences, and holds under legal moves, against dynamic programming."""

import copy
import functools
import random

import numpy as np
import pytest

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.experiments import records
from mctslab.experiments.playing import advance_episode
from mctslab.extras.games.four_rooms import GOAL, MAP

ROOMS = ml.make("four_rooms")
HALLWAY_OPTIONS = ROOMS.create_hallway_options()
CELLS = [(r, c) for r, row in enumerate(MAP) for c, tile in enumerate(row) if tile == "."]
DISCOUNT = 0.9


@pytest.fixture
def interpreter():
    with ml.interpreted():
        yield


def move_in_rooms(cell, action):
    target = cell[0] + (action == 2) - (action == 0), cell[1] + (action == 1) - (action == 3)
    return target if MAP[target[0]][target[1]] == "." else cell


@functools.cache
def compute_smdp_value(cell, steps_left, has_primitives):
    """Semi-Markov value iteration over the hallway options, to a finite horizon."""
    if cell == GOAL or steps_left == 0:
        return 0.0
    paths = [[move_in_rooms(cell, action)] for action in range(4) if has_primitives]
    for option in HALLWAY_OPTIONS:
        if option.initiation(cell):
            path = [move_in_rooms(cell, option.policy(cell))]
            while not (path[-1] == GOAL or option.termination(path[-1])):
                path.append(move_in_rooms(path[-1], option.policy(path[-1])))
            paths.append(path[:steps_left])
    return max(
        DISCOUNT ** (len(path) - 1) * (path[-1] == GOAL)
        + DISCOUNT ** len(path)
        * compute_smdp_value(path[-1], steps_left - len(path), has_primitives)
        for path in paths
    )


@pytest.mark.parametrize(
    ("cells", "horizon", "primitives"),
    [(CELLS[::6], 22, False), ([(6, 9), (10, 7), (11, 11)], 4, True)],
    ids=["options", "options and primitives"],
)
def test_proven_values_equal_semi_markov_value_iteration(interpreter, cells, horizon, primitives):
    settings = {"horizon": horizon, "discount": DISCOUNT, "primitives": primitives}
    base = ml.MacroUCT(HALLWAY_OPTIONS, simulations=3000, **settings)
    planner = tb.combine(base, tb.ScoreBounds(0, 1))
    expected = [compute_smdp_value(cell, horizon, primitives) for cell in cells]
    assert len(set(expected)) > 1
    for cell, value in zip(cells, expected, strict=True):
        assert planner.search(ROOMS, np.array(cell)).notes["bounds"] == pytest.approx(
            (value, value)
        )


@pytest.mark.slow
def test_options_beat_uct_with_four_times_the_simulations():
    def compute_mean_steps(planner):
        planner = copy.replace(planner, horizon=50, discount=DISCOUNT)
        return np.mean([ml.play(ROOMS, planner, seed, 100).steps for seed in range(8)])

    with_options = compute_mean_steps(ml.MacroUCT(HALLWAY_OPTIONS, simulations=64))
    assert with_options < 0.75 * compute_mean_steps(ml.UCT(simulations=256))


class SlipperyRoad:
    """Action 1 advances with probability 1/2. Each step earns 1 plus the new position."""

    n_actions = 2

    def reset(self, seed):
        return 0, seed

    def resample(self, state, seed):
        return state[0], seed

    def step(self, state, action):
        rng = random.Random(state[1])
        position = state[0] + action * rng.getrandbits(1)
        return (position, rng.getrandbits(31)), 1.0 + position, False


def test_with_chance_each_simulation_is_discounted_by_its_own_steps(interpreter):
    """The only policy advances to position 2 in a random number of steps, and then waits."""
    advance = ml.Option(lambda state: 1, lambda state: state[0] == 2, lambda state: state[0] < 2)
    wait = ml.Option(lambda state: 0, lambda state: False, lambda state: state[0] == 2)

    def compute_value(position, steps):
        successors = position, min(position + 1, 2)
        returns = (1 + after + 0.7 * compute_value(after, steps - 1) for after in successors)
        return sum(returns) / 2 if steps else 0.0

    settings = {"primitives": False, "horizon": 8, "discount": 0.7, "simulations": 1500}
    tree = ml.MacroUCT([advance, wait], **settings).search(SlipperyRoad(), (0, 0))
    standard_error = (
        (tree.nodes[0].highest - tree.nodes[0].lowest) / 2 / 1500**0.5
    )  # an upper bound
    assert tree.nodes[tree.best].value == pytest.approx(compute_value(0, 8), abs=3 * standard_error)


@pytest.mark.parametrize("name", ["four_rooms", "FrozenLake-v1"])
def test_sequences_that_repeat_each_action_give_the_tree_of_ca(interpreter, name):
    game, settings = ml.make(name), {"simulations": 60, "horizon": 20}
    macros = ml.MacroUCT([[action] * 3 for action in range(4)], primitives=False, **settings)
    actual, expected = (p.search(game, game.reset(0)) for p in (macros, ml.CA(3, **settings)))
    assert np.array_equal(actual.nodes, expected.nodes)


def test_each_macro_has_one_edge_where_it_can_start(interpreter):
    limited = ml.Option(lambda state: 2, lambda state: False, max_steps=2)
    planner = ml.MacroUCT([*HALLWAY_OPTIONS, limited, [1, 2, 1]], simulations=30, horizon=30)
    tree = planner.search(ROOMS, np.array([3, 2]))
    edges = {tree.label(node): tree.actions(node) for node in tree.child_nodes()}
    assert len(tree.child_nodes()) == len(edges)
    assert edges == {
        "north hallway": (1,) * 4,
        "west hallway": (2,) * 3,
        "DOWN x2": (2, 2),
        "RIGHT DOWN RIGHT": (1, 2, 1),
    } | {name: (action,) for action, name in enumerate(ROOMS.action_names)}
    assert tree.frames >= 16


def test_primitives_are_the_fallback_where_no_macro_can_start(interpreter):
    planner = ml.MacroUCT(HALLWAY_OPTIONS[:1], primitives=False, simulations=9, horizon=9)
    assert len(planner.search(ROOMS, np.array([1, 1])).children()) == 1
    assert len(planner.search(ROOMS, np.array([11, 1])).children()) == 4


class Track:
    """Positions 0 to 5, with a reward for each position. An illegal action raises an error."""

    n_actions = 2

    def reset(self, seed):
        return 2, seed

    def legal_actions(self, state):
        return [action for action in (0, 1) if 0 <= state[0] + 2 * action - 1 <= 5]

    def step(self, state, action):
        assert action in self.legal_actions(state)
        position = state[0] + 2 * action - 1
        return (position, state[1]), (3.0, 0.0, 1.0, 0.0, 0.5, 2.0)[position], False


class WindyTrack(Track):
    """After each step, the wind moves position 2 to position 4 with probability 1/2."""

    def resample(self, state, seed):
        return state[0], seed

    def step(self, state, action):
        (position, seed), reward, _ = super().step(state, action)
        rng = random.Random(seed)
        return (
            (position + 2 * rng.getrandbits(1) * (position == 2), rng.getrandbits(31)),
            reward,
            False,
        )


def test_holds_that_stop_at_an_illegal_action_have_the_value_of_exhaustive_search(interpreter):
    game = Track()

    def compute_value(state, steps_left, action=None, repeats_left=0):
        legal = game.legal_actions(state)
        choices = [(action, repeats_left)] if repeats_left and action in legal else []
        return steps_left and max(
            reward + DISCOUNT * compute_value(after, steps_left - 1, choice, repeats - 1)
            for choice, repeats in choices or [(each, 4) for each in legal]
            for after, reward, _ in [game.step(state, choice)]
        )

    base = ml.CA(4, simulations=500, horizon=13, discount=DISCOUNT)
    tree = tb.combine(base, tb.ScoreBounds(0, 40)).search(game, game.reset(0))
    assert tree.notes["bounds"] == pytest.approx((compute_value(game.reset(0), 13),) * 2)
    assert set(tree.children()["actions"]) == {(0, 0), (1, 1, 1)}


TRACK_PLANNERS = [
    ml.CA(4),
    ml.VTS(p=0.5),
    ml.MacroUCT([[1, 1, 1, 1, 0], ml.Option(lambda state: 0, lambda state: False)]),
    tb.combine(ml.VTS(), tb.RAVE(), tb.MAST(), tb.PUCT(lambda state: [1, 2])),
]


@pytest.mark.parametrize("game", [Track(), WindyTrack()], ids=["deterministic", "chance"])
@pytest.mark.parametrize("planner", TRACK_PLANNERS, ids=lambda planner: planner.label)
def test_no_macro_plays_an_illegal_action(interpreter, game, planner):
    planner = copy.replace(planner, simulations=25, horizon=14)
    assert ml.play(game, planner, max_frames=5).steps == 5


def test_a_rollout_holds_an_action_while_it_is_legal(interpreter):
    class RecordingTrack(Track):
        def play(self, state, actions):
            if actions:
                state, reward, _ = self.step(state, *actions)
                positions.append(state[0])
            return state, [reward], False

    positions = []
    ml.CA(8, simulations=1, horizon=40).search(RecordingTrack(), (0, 0))
    assert positions[-40:] == [1, 2, 3, 4, 5, 4, 3, 2, 1, 0] * 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "planner"),
    [(ROOMS, ml.MacroUCT([*HALLWAY_OPTIONS, [1, 2]])), (WindyTrack(), ml.VTS(p=0.5))],
    ids=["options", "holds"],
)
def test_compiled_and_interpreted_searches_give_the_same_tree(game, planner):
    planner = copy.replace(planner, simulations=80, horizon=30)
    compiled = planner.search(game, game.reset(0))
    with ml.interpreted():
        assert np.array_equal(compiled.nodes, planner.search(game, game.reset(0)).nodes)


def test_the_lab_shows_an_option_by_name(interpreter):
    planner = ml.MacroUCT(HALLWAY_OPTIONS, simulations=12, horizon=20)
    assert "west hallway" in str(ml.lab.TreeView(planner.search(ROOMS, ROOMS.reset(0))).tree_view)
    ml.lab.Player(ml.play(ROOMS, planner, max_frames=3)).on_show_tree(0)


def test_an_episode_with_options_resumes_exactly(interpreter):
    planner, episode = ml.MacroUCT(HALLWAY_OPTIONS, simulations=12, horizon=20), None
    expected = ml.play(ROOMS, planner, seed=3, max_frames=12)
    for _ in range(expected.steps):
        episode = advance_episode(ROOMS, planner, expected.settings, 3, episode, seconds=0)
        episode = records.decode(records.encode(episode)[0])
    assert episode == expected


def search_rooms(*macros):
    return ml.MacroUCT(macros, simulations=9, horizon=9).search(ROOMS, ROOMS.reset(0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ml.MacroUCT([]), "the number of macros must be from 1"),
        (lambda: ml.MacroUCT(HALLWAY_OPTIONS[0]), "macros must be a list"),
        (lambda: ml.MacroUCT([1, 2]), r"macros\[0\] must be a sequence of actions or an Option"),
        (lambda: ml.MacroUCT([[1], []]), r"the length of macros\[1\]"),
        (lambda: ml.MacroUCT([["UP"]]), r"an action of macros\[0\] must be an integer"),
        (lambda: ml.Option(1, bool), "policy must be a function, not 1"),
        (lambda: ml.Option(int, bool, max_steps=0), "max_steps must be from 1"),
        (lambda: search_rooms([1, 4]), r"macros\[0\] must be from 0 to 3, not 4"),
        (lambda: search_rooms(ml.Option(lambda _: 7, any)), r"policy\(state\) must be from 0 to 3"),
        (lambda: search_rooms(ml.Option(len, lambda _: 0.5)), "True or False, not 0.5"),
        (lambda: search_rooms(ml.Option(len, any, lambda state: state > 0)), "initiation"),
        (lambda: ml.play("tic_tac_toe", ml.MacroUCT([[0, 1]])), "the opponent's to choose"),
        (lambda: ml.play(Track(), ml.CTWUCT()), "Use UCT, CA, VTS or MacroUCT"),
    ],
)
def test_bad_input_names_the_parameter(interpreter, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
