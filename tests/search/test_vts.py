import statistics

import pytest
from tiny_games import Recorder

import mctslab as ml
from mctslab.games.examples import Corridor, Password
from mctslab.search import History


@pytest.mark.parametrize("seed", range(5))
def test_vts_solves_the_password_of_chapter_3(seed):
    assert ml.play(Password("AAABBBBBBBAAAAAA"), ml.VTS(), seed).score == 16


@pytest.mark.parametrize("seed", range(3))
def test_vts_chooses_long_macros_for_a_distant_reward(seed):
    episode = ml.play(Corridor(120), ml.VTS(horizon=200), seed, max_frames=200)
    assert episode.score == 1
    assert statistics.median(episode.lengths) >= 16


@pytest.mark.parametrize("seed", range(3))
def test_vts_chooses_short_macros_where_actions_must_alternate(seed):
    episode = ml.play(Password("AB" * 20), ml.VTS(), seed)
    assert episode.score == 40
    assert statistics.median(episode.lengths) == 1


@pytest.mark.parametrize(
    ("previous_length", "expected"), [(1, [1, 2]), (8, [4, 8, 16]), (64, [32, 64])]
)
def test_the_roots_children_halve_keep_and_double_the_previous_length(previous_length, expected):
    tree = ml.VTS(simulations=60, horizon=70).search(
        Recorder(2), (), previous=History(length=previous_length)
    )
    assert sorted(tree.nodes["scale"][tree.child_nodes()]) == expected
    assert sorted(tree.children()["actions"].map(len)) == sorted(expected * 2)


def test_the_length_passes_from_tree_to_tree():
    game, planner, tree, lengths = Corridor(120), ml.VTS(horizon=200), None, [1]
    for _ in range(12):
        tree = planner.search(game, 0, previous=tree)
        assert tree.length in (lengths[-1] // 2, lengths[-1], lengths[-1] * 2)
        lengths.append(tree.length)
    assert max(lengths) > 2


@pytest.mark.parametrize("p", [0, 0.1, 1])
def test_a_fraction_p_of_nodes_are_multipliers_and_only_they_change_the_length(p):
    nodes = ml.VTS(p=p, simulations=3000, horizon=30).search(Recorder(3), ()).nodes
    edges, parents = nodes[1:], nodes[nodes["parent"][1:]]
    is_macro = edges["length"] > 0
    assert edges["multiplier"][is_macro].mean() == pytest.approx(p, abs=0.02)
    assert (parents["multiplier"] == ~is_macro).all()
    assert not edges["multiplier"][~is_macro].any()
    assert (edges["scale"] == parents["scale"])[is_macro].all()


def test_the_final_move_passes_through_the_most_visited_length():
    tree = ml.VTS().search(Password(forgiving=True), 0, previous=History(length=4))
    lengths = tree.nodes[tree.child_nodes()]
    assert tree.length == lengths["scale"][lengths["visits"].argmax()]
