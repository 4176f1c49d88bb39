import contextlib
import dataclasses
import math
from typing import NamedTuple

import numpy as np
import pytest
from tiny_games import Table, make_bandit

import mctslab as ml
from mctslab.search.expansion import ConstantLength


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ml.make("rivr_raid"), "unknown game 'rivr_raid'. Did you mean 'riverraid'"),
        (lambda: ml.make("shoter"), "Did you mean 'shooter'"),
        (lambda: ml.make("shooter", model="ale"), "only to an Atari game"),
        (
            lambda: ml.make(make_bandit(1), size=3),
            "size=3 applies only to a game given by its name",
        ),
        (lambda: ml.make(object()), "has no n_actions, reset, step"),
        (lambda: ml.make(Table), "must be an instance"),
        (lambda: ml.planner("VST"), "unknown planner 'VST'. Did you mean 'VTS'"),
        (lambda: ml.planner("CA0"), "k must be from 1"),
        (lambda: ml.UCT(simulations=0), "simulations must be from 1"),
        (lambda: ml.UCT(simulations=10**12), "simulations must be from 1 to 10,000,000"),
        (lambda: ml.UCT(simulations=2.5), "simulations must be an integer"),
        (lambda: ml.UCT(simulation=5), "unexpected keyword argument 'simulation'"),
        (lambda: ml.UCT(horizon=0), "horizon must be from 1"),
        (lambda: ml.UCT(discount=1.5), "discount must be finite and from 0 to 1"),
        (lambda: ml.UCT(exploration=math.nan), "exploration must be finite"),
        (lambda: ml.UCT(rollout="hold"), "unknown rollout 'hold'. Did you mean 'held'"),
        (lambda: ml.UCT(selection=len), "selection must be an instance with a select method"),
        (lambda: ml.UCT(selection=len, exploration=2), "exploration=2.0 .* with selection=<"),
        (lambda: ml.VTS(p="0.1"), "p must be a number"),
        (lambda: ml.CTWUCT2(length=65), "length must be from 1 to 64"),
        (lambda: ml.CTWUCT(expert="file.json"), "expert must be episodes or sequences"),
        (lambda: ml.UCT().search(make_bandit(1), 0, seed=-1), "seed must be at least 0"),
        (lambda: ml.UCT().search("shooter", 0), r"pass ml.make\('shooter'\)"),
        (lambda: ml.UCT().search(make_bandit(1), 0, previous=3), "previous must be"),
        (lambda: ml.UCT().search(make_bandit(1, math.nan), 0), "reward nan for action 1"),
        (lambda: ml.UCT().search(make_bandit(None), 0), "reward None for action 0"),
        (lambda: ml.UCT().search(Table([[(0, 1)]]), 0), r"must return \(state, reward, done\)"),
        (lambda: ml.play(make_bandit(math.inf), ml.Random()), "reward inf"),
        (lambda: (g := ml.make("shooter")).step(g.reset(0), 18), "action must be from 0 to 17"),
        (lambda: ml.UCT().search(ml.make("shooter"), np.zeros(1)), "not a state of Shooter"),
        (lambda: ml.make("shooter").step(ml.make("cookie_lover").reset(0), 0), "not a state of"),
    ],
)
def test_the_error_names_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


class NanReward(ml.CompiledGame):
    n_actions = 2

    def reset(self, seed):
        return np.zeros(1)

    @staticmethod
    def advance(state, action):
        state[0] += 1
        return np.nan if state[0] == 100 else 0.0, False


@pytest.mark.slow
def test_a_nan_reward_in_compiled_code_is_reported():
    with pytest.raises(ValueError, match="reward that is NaN"):
        ml.UCT().search(NanReward(), np.zeros(1))


class InstanceMethodAdvance(NanReward):
    def advance(self, state, action):
        return 0.0, False


def test_an_advance_that_takes_self_is_rejected():
    with pytest.raises(TypeError, match="must be a @staticmethod"):
        ml.UCT().search(InstanceMethodAdvance(), np.zeros(1))


def test_a_games_exception_propagates_through_the_compiled_loop():
    with pytest.raises(IndexError, match="list index"):
        ml.UCT().search(Table([[(7, 0, False)]]), 0)


class LongMacros(ml.Planner):
    def expansion(self, tree, history):
        return ConstantLength(80)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, ml.interpreted])
def test_a_macro_that_is_too_long_is_reported_with_its_length(mode):
    with mode(), pytest.raises(ValueError, match="length=80 exceeds longest_macro=64"):
        LongMacros().search(make_bandit(1), 0)


class SelectsParent:
    def select(self, tree, node, rng):
        return node


def test_a_selection_that_returns_no_child_is_reported():
    with pytest.raises(ValueError, match="must return one of the node's children"):
        ml.UCT(selection=SelectsParent()).search(make_bandit(1), 0)


@ml.piece
class Uncompilable(NamedTuple):
    def select(self, tree, node, rng):
        return tree.first_chlid


@pytest.mark.slow
def test_a_piece_that_does_not_compile_gets_a_short_error():
    with pytest.raises(TypeError, match=r"(?s)Uncompilable.*first_chlid") as error:
        ml.UCT(selection=Uncompilable()).search(make_bandit(1), 0)
    assert len(str(error.value)) < 600


def test_a_search_from_a_terminal_state_is_rejected():
    game, done = ml.make("shooter"), False
    state = game.reset(0)
    while not done:
        state, _, done = game.step(state, 0)
    with pytest.raises(ValueError, match="has ended"):
        ml.UCT().search(game, state)


class LargeStates:
    """Each state has its own array of `size` numbers, and refers to a shared one of 10 MB."""

    n_actions, shared = 2, np.zeros(1_250_000)

    def __init__(self, size):
        self.size = size

    def reset(self, seed):
        return self.shared, np.zeros(self.size)

    def step(self, state, action):
        return (self.shared, state[1] + 1), 0.0, True


@pytest.mark.parametrize(("size", "simulations"), [(100_000, 10**7), (2_000_000, 999)])
def test_an_oversized_search_reports_its_memory_requirement(size, simulations, monkeypatch):
    monkeypatch.setattr("distributed.system.memory_limit", lambda: 10**9)
    game, gigabytes = LargeStates(size), f"{2 * simulations * size * 8 / 1e9:,.1f}"[:3]
    with pytest.raises(ValueError, match=f"{simulations:,} simul.* up to {gigabytes}.* at most"):
        ml.UCT(simulations=simulations).search(game, game.reset(0))


def test_shared_objects_are_not_counted_for_each_state(monkeypatch):
    monkeypatch.setattr("distributed.system.memory_limit", lambda: 10**9)
    game = LargeStates(10)
    assert ml.UCT(simulations=999).search(game, game.reset(0)).simulations == 999


@pytest.mark.parametrize("expert", [[], [[]], [()], iter(())])
def test_an_expert_with_no_action_is_rejected(expert):
    with pytest.raises(ValueError, match="expert has no action"):
        ml.CTWUCT(expert=expert)


def test_names_ignore_case_and_separators():
    labels = [ml.planner(name).label for name in ("ca8", "ctw_uct2", "CTWUCT")]
    assert labels == ["CA8", "CTW-UCT2", "CTW-UCT"]
    assert ml.make("Cookie Lover").name == "cookie_lover"


def test_a_subclass_that_changes_a_default_keeps_its_check():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class FrequentMultipliers(ml.VTS):
        p: float = 0.5

    assert FrequentMultipliers().p == 0.5
    with pytest.raises(ValueError, match="p must be finite and from 0 to 1"):
        FrequentMultipliers(p=2)
