import copy
import json
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_games import StepCounter, make_bandit

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.games.examples import Corridor
from mctslab.search import History, from_plain, to_plain

SMALL_BUDGET = {"simulations": 12, "horizon": 10}
UCT_WITH_REUSE = tb.combine(ml.UCT(**SMALL_BUDGET), tb.TreeReuse())


@pytest.fixture(autouse=True)
def interpreted_mode():
    with ml.interpreted():
        yield


def round_trip_json(memory):
    return from_plain(json.loads(json.dumps(to_plain(memory), allow_nan=False)))


@dataclass(frozen=True, repr=False)
class LeastPlayed(ml.UCT):
    """Plays its least played action, and keeps the counts in its notes."""

    def search(self, game, state, seed=0, previous=None):
        tree = super().search(game, state, seed, previous)
        counts = previous.notes["counts"] if isinstance(previous, ml.Tree) else np.zeros(5)
        tree.best_action = int(counts.argmin())
        tree.notes["counts"] = counts + np.eye(5)[tree.best_action]
        return tree


class RoundRobin:
    """An agent with no base class, which plays the first legal move, then the second, and so on."""

    def decide(self, game, state, seed, memory):
        legal, count = game.legal_actions(state), memory or 0
        return ml.Decision(legal[count % len(legal)], memory=count + 1)


def collect_decisions(game, agent, convert_memory=lambda memory: memory, steps=12):
    game, memory, decisions = ml.make(game), None, []
    state = game.reset(3)
    for _ in range(steps):
        decisions.append(agent.decide(game, state, 3, memory))
        memory = convert_memory(decisions[-1].memory)
        state, _, done = game.step(state, decisions[-1].action)
        if done:
            break
    return decisions


@pytest.mark.parametrize(
    ("game", "agent"),
    [
        *(
            (Corridor(3), ml.planner(name, **SMALL_BUDGET))
            for name in ("CA2", "VTS", "CTW-UCT", "Random")
        ),
        ("dungeon", ml.Adaptive(**SMALL_BUDGET)),
        ("dungeon", UCT_WITH_REUSE),
        ("dungeon", tb.combine(UCT_WITH_REUSE, tb.Inertia(), tb.Hybrid(0.3, 2))),
        ("dungeon", tb.TBAStar(simulations=3)),
        ("dungeon", LeastPlayed(**SMALL_BUDGET)),
        ("connect_four", tb.Duel(UCT_WITH_REUSE, RoundRobin())),
    ],
)
def test_serialising_memory_at_every_step_changes_no_decision(game, agent):
    expected, resumed = (
        collect_decisions(game, agent),
        collect_decisions(game, agent, round_trip_json),
    )
    for actual, reference in zip(resumed, expected, strict=True):
        assert (actual.action, actual.length) == (reference.action, reference.length)
        assert actual.frames == reference.frames
        assert actual.tree.nodes.tolist() == reference.tree.nodes.tolist()


def test_a_users_notes_reach_the_next_search():
    assert [
        d.action for d in collect_decisions("dungeon", LeastPlayed(**SMALL_BUDGET), steps=6)
    ] == [*range(5), 0]


def test_each_agent_of_a_duel_has_its_own_memory():
    decisions = collect_decisions(
        "connect_four", tb.Duel(RoundRobin(), RoundRobin()), round_trip_json, steps=6
    )
    assert [decision.action for decision in decisions] == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    "agent", [ml.VTS(**SMALL_BUDGET), ml.Adaptive(**SMALL_BUDGET), UCT_WITH_REUSE]
)
def test_memory_is_equivalent_to_the_previous_tree(agent):
    game, tree = Corridor(), None
    for decision in collect_decisions(game, agent, steps=2):
        state = game.step(0, tree.best_action)[0] if tree else 0
        tree = agent.search(game, state, 3, previous=tree)
        assert decision.tree.nodes.tolist() == tree.nodes.tolist()


@pytest.mark.parametrize(
    ("game", "agent"),
    [
        (StepCounter(), ml.VTS(**SMALL_BUDGET)),
        (Corridor(), ml.Adaptive(keeps_plan=False, **SMALL_BUDGET)),
        ("tic_tac_toe", tb.Duel(tb.combine(ml.UCT(**SMALL_BUDGET), tb.Solver()), ml.Random())),
    ],
)
def test_the_record_of_an_episode_gives_a_memory_without_notes(game, agent):
    decisions = collect_decisions(game, agent)
    assert decisions[-1].memory == History.of(
        [d.action for d in decisions], [d.length for d in decisions]
    )


@pytest.mark.parametrize(
    "make_agent",
    [ml.Random, tb.TBAStar, lambda **settings: tb.Duel(UCT_WITH_REUSE, UCT_WITH_REUSE, **settings)],
)
def test_an_agent_rejects_a_setting_that_it_does_not_use(make_agent):
    with pytest.raises(TypeError, match="exploration"):
        make_agent(exploration=1)


def test_random_by_name_ignores_search_settings():
    assert ml.planner("Random", simulations=9, name="baseline") == ml.Random(name="baseline")
    with pytest.raises(TypeError, match="simulation"):
        ml.planner("Random", simulation=9)


def test_a_combined_planner_takes_its_settings_from_its_base():
    planner = copy.replace(tb.combine(ml.CA(8), tb.RAVE()), simulations=9, name="custom")
    assert planner == tb.combine(ml.CA(8, simulations=9), tb.RAVE(), name="custom")
    assert planner.simulations == 9


class Point(NamedTuple):
    x: int


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
keys = st.integers() | st.text() | st.tuples(st.integers()) | st.builds(Point)


@given(
    st.recursive(
        leaves | st.frozensets(keys, max_size=1),
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(keys, inner),
        max_leaves=8,
    )
)
def test_built_in_types_round_trip(memory):
    assert repr(round_trip_json(memory)) == repr(memory)


def test_numpy_values_round_trip():
    board = ml.make("tic_tac_toe").reset(0)
    values = [np.arange(6, dtype="i2").reshape(2, 3), np.float32(math.inf), board]
    for original, restored in zip(values, round_trip_json(values), strict=True):
        assert type(restored) is type(original)
        assert (restored.dtype, restored.shape) == (original.dtype, original.shape)
        assert restored.tobytes() == original.tobytes()


@pytest.mark.parametrize("memory", [make_bandit(1), [len], np.array([None])])
def test_to_plain_rejects_an_unrestorable_value(memory):
    with pytest.raises(TypeError, match="not plain data"):
        to_plain(memory)


@pytest.mark.parametrize("data", [["named", "builtins", "print", "hello"], ["code"], []])
def test_from_plain_resolves_only_named_tuples(data):
    with pytest.raises(ValueError, match="not a saved memory"):
        from_plain(data)
