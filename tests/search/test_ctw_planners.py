import math

import numpy as np
import pytest
from tiny_games import Recorder

import mctslab as ml
from mctslab.experiments.identity import Identity, rebuild_planner
from mctslab.search import History

CYCLE = [0, 1, 2] * 300
CYCLE_SETTINGS = {"horizon": 80, "expert": CYCLE}


def get_root_macros(planner, n_actions=3, **options):
    tree = planner.search(Recorder(n_actions), (), **options)
    return [tree.actions(child) for child in tree.child_nodes()]


@pytest.mark.parametrize(
    ("rule", "visits"), [("product", [0, 0, 3, 9, 21, 45]), ("sum", [0, 0, 4, 9, 16, 27])]
)
def test_the_widening_schedule(rule, visits):
    planner = ml.CTWUCT(first_children=2, widening_gap=3, widening_growth=2, widening_rule=rule)
    assert planner.get_widening_schedule(6).tolist() == visits


@pytest.mark.parametrize("cls", [ml.CTWUCT1, ml.CTWUCT2, ml.CTWUCT3, ml.CTWUCT])
def test_under_algorithm_3_a_node_starts_with_one_child_and_widens_by_the_sum(cls):
    algorithm_3 = {
        "first_children": 1,
        "widening_rule": "sum",
        "widening_gap": 3,
        "widening_growth": 2,
    }
    planners = [cls(simulations=budget, horizon=20, **algorithm_3) for budget in (4, 5, 16, 17)]
    assert [len(get_root_macros(planner, 18)) for planner in planners] == [1, 2, 3, 4]


def test_the_settings_of_algorithm_3_are_in_a_key_only_when_used():
    algorithm_3 = ml.CTWUCT(widening_rule="sum", draws=100)
    for planner, is_in_key in (ml.CTWUCT(), False), (algorithm_3, True):
        described = Identity(ml.make("shooter"), planner, 100).settings["planner"]
        assert ({"widening_rule", "draws"} & set(described["parameters"]) != set()) == is_in_key
        assert rebuild_planner(described) == planner


def test_an_unknown_widening_rule_is_rejected():
    with pytest.raises(ValueError, match="Choose from: product, sum"):
        ml.CTWUCT(widening_rule="plus")


@pytest.mark.parametrize("cls", [ml.CTWUCT1, ml.CTWUCT2, ml.CTWUCT3, ml.CTWUCT])
@pytest.mark.parametrize(("simulations", "children"), [(3, 2), (4, 3), (9, 3), (10, 4), (22, 5)])
def test_a_node_widens_on_schedule(cls, simulations, children):
    schedule = {"first_children": 2, "widening_gap": 3, "widening_growth": 2}
    assert (
        len(get_root_macros(cls(simulations=simulations, horizon=20, **schedule), 18)) == children
    )


def test_ctw_uct1_adds_each_action_once_and_the_likeliest_first():
    planner = ml.CTWUCT1(length=5, simulations=40, **CYCLE_SETTINGS)
    macros = get_root_macros(planner, previous=History(2, (0, 1)))
    assert macros[0] == (2,) * 5
    assert sorted(macros) == [(0,) * 5, (1,) * 5, (2,) * 5]


@pytest.mark.parametrize(("context", "expected"), [((0, 1), (2, 0, 1, 2)), ((1, 2), (0, 1, 2, 0))])
def test_ctw_uct2_continues_the_experts_pattern_from_the_actions_played(context, expected):
    planner = ml.CTWUCT2(length=4, simulations=1, **CYCLE_SETTINGS)
    assert get_root_macros(planner, previous=History(2, context)) == [expected]


def test_a_low_entropy_model_adds_no_duplicate_and_terminates():
    macros = get_root_macros(
        ml.CTWUCT2(length=2, simulations=500, first_children=500, **CYCLE_SETTINGS)
    )
    assert len(macros) == len(set(macros)) < 9


def test_with_enough_draws_each_widening_finds_a_new_macro():
    options = {"length": 2, "simulations": 3, "first_children": 3, **CYCLE_SETTINGS}
    for draws, children in (1, 1), (10_000, 3):
        planner = ml.CTWUCT2(draws=draws, **options)
        assert len(get_root_macros(planner, previous=History(2, (0, 1)))) == children


def test_no_macro_exceeds_64_steps():
    assert (
        max(map(len, get_root_macros(ml.CTWUCT3(simulations=5, threshold=30, **CYCLE_SETTINGS))))
        == 64
    )


@pytest.mark.slow
def test_each_macro_ends_where_a_model_trained_on_its_own_path_crosses_the_threshold():
    """This shows that the search trains on the expert and the path, and on nothing else."""
    expert, context = np.random.default_rng(0).choice(3, 12, p=[0.8, 0.1, 0.1]).tolist(), (2, 2, 1)
    planner = ml.CTWUCT(simulations=150, horizon=2000, threshold=5, first_children=2, expert=expert)
    tree = planner.search(Recorder(3), (), previous=History(3, context))
    assert tree.nodes["depth"].max() > 20
    paths = {0: ()}
    for node in range(1, len(tree)):
        path, macro = paths[tree.nodes[node].parent], tree.actions(node)
        paths[node] = path + macro
        ctw = ml.CTW(3, planner.depth)
        ctw.extend(expert)
        ctw.restart(context)
        ctw.extend(path)
        start, bits = ctw.log_probability, [0.0]
        for action in macro:
            ctw.update(action)
            bits.append((start - ctw.log_probability) / math.log(2))
        assert bits[-2] < 5 + 1e-9
        assert bits[-1] > 5 - 1e-9 or len(macro) == 64


@pytest.mark.parametrize("epsilon", [0, 0.5, 1])
def test_a_fraction_epsilon_of_steps_is_random(epsilon):
    planner = ml.CTWUCT(epsilon=epsilon, simulations=1, horizon=1, expert=CYCLE)
    first_macros = [
        get_root_macros(planner, seed=seed, previous=History(2, (0, 1)))[0] for seed in range(400)
    ]
    assert 1 - first_macros.count((2,)) / 400 == pytest.approx(epsilon * 2 / 3, abs=0.07)


def test_an_expert_is_episodes_or_actions_alone_or_in_a_list():
    episode = ml.play("shooter", ml.Random(), max_frames=50)
    forms = episode, [episode], episode.actions, [list(episode.actions)], np.array(episode.actions)
    assert {ml.CTWUCT(expert=form).expert for form in forms} == {(episode.actions,)}


def test_an_expert_of_another_game_is_rejected():
    with pytest.raises(ValueError, match="expert has the action 17, but the game has 3"):
        get_root_macros(ml.CTWUCT(expert=[17]))


def test_an_oversized_model_is_rejected_before_training():
    planner = ml.CTWUCT(depth=64, horizon=100, expert=[[0] * 1000] * 100)
    # 100,101 contexts of each length from 4 to 64, and 18 cells of 24 bytes in each.
    with pytest.raises(ValueError, match=r"depth=64 needs up to 2\.64 GB for 100,100 symbols"):
        get_root_macros(planner, 18)
