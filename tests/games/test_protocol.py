import copy
import dataclasses
import functools
import random
import threading
import warnings
from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mctslab as ml
from mctslab.content import hash_content
from mctslab.extras.games.boards import TicTacToe
from mctslab.games import checked
from mctslab.games.examples import Corridor
from mctslab.games.shooter import Shooter

PLANNER = ml.UCT(simulations=20, horizon=50)


def make_game(make_state, transition, **members):
    """Return an endless game with no rewards, so that impurity shows only in its states."""
    methods = {
        "reset": lambda self, seed: make_state(),
        "step": lambda *arguments: (transition(*arguments), 0.0, False),
    }
    return type("UserGame", (), {"n_actions": 2} | methods | members)()


@dataclasses.dataclass(slots=True)
class Slots:
    x: int = 0


class Private:
    _x = 0


def make_chain():
    """Return a list that is nested deeper than Python's recursion limit."""
    return functools.reduce(lambda inner, _: [inner], range(5000), [0])


def find_last_link(chain):
    while isinstance(chain[0], list):
        chain = chain[0]
    return chain


def make_mutator(mutate):
    def transition(self, state, action):
        mutate(state)
        return state

    return transition


@pytest.mark.parametrize(
    "game",
    [
        make_game(Slots, make_mutator(lambda state: setattr(state, "x", state.x + 1))),
        make_game(Private, make_mutator(lambda state: setattr(state, "_x", state._x + 1))),
        make_game(lambda: [0] * 600_000, make_mutator(lambda state: state.__setitem__(0, 1))),
        make_game(make_chain, make_mutator(lambda state: find_last_link(state).append(1))),
        make_game(lambda: [threading.Lock()], make_mutator(lambda state: state.append(1))),
        make_game(deque, make_mutator(lambda state: state.append(1))),
        make_game(lambda: np.zeros(3), make_mutator(lambda state: state.fill(1))),
        make_game(
            lambda: [[[[[[{"deep": []}]]]]]], make_mutator(lambda s: s[0][0][0][0][0][0].clear())
        ),
        make_game(lambda: np.random.default_rng(0), make_mutator(lambda state: state.random())),
        make_game(lambda: random.Random(0), make_mutator(lambda state: state.random())),
    ],
)
def test_a_step_that_mutates_its_state_is_rejected(game):
    with pytest.raises(ValueError, match="step changed the state that it was given"):
        ml.play(game, PLANNER, max_frames=1)


class StatefulGame:
    """Keeps its position in `self`. The first trial is too short to end it without a search."""

    n_actions = 2

    def reset(self, seed):
        self.x = 0

    def step(self, state, action):
        self.x += 1
        return None, float(action), self.x >= 200


MODULE_RNG = np.random.default_rng(0)


@pytest.mark.parametrize("game", [StatefulGame(), make_game(int, lambda *_: MODULE_RNG.random())])
def test_a_step_with_external_state_is_rejected(game):
    with pytest.raises(ValueError, match="two results for one state and action"):
        ml.play(game, PLANNER, max_frames=1)


@pytest.mark.parametrize("draw", [random.random, np.random.random])
@pytest.mark.parametrize("first_draw", [0, 40])
def test_a_draw_from_a_global_generator_is_rejected_even_if_late_and_unused(draw, first_draw):
    game = make_game(
        int, lambda self, state, action: state + 1 + (state >= first_draw and draw() > 1)
    )
    with pytest.raises(ValueError, match="global random generator"):
        ml.play(game, ml.Random(), max_frames=50)


def test_a_reset_that_draws_from_a_global_generator_is_rejected():
    with pytest.raises(ValueError, match="reset draws from a global random generator"):
        PLANNER.decide(make_game(random.random, lambda *_: 0), 0.5, 0, None)


class LookaheadAgent:
    def decide(self, game, state, seed, memory):
        checked(game).play(state, [0] * 200)
        return ml.Decision(0)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (StatefulGame(), "two results for one state and action"),
        (
            make_game(
                int, lambda self, state, _: state + 1 + (state >= 40 and random.random() > 1)
            ),
            "step draws from a global",
        ),
        (make_game(random.random, lambda *_: 0), "reset draws from a global"),
    ],
)
def test_purity_is_checked_under_a_user_defined_agent_too(game, message):
    with pytest.raises(ValueError, match=message):
        ml.play(game, LookaheadAgent(), max_frames=50)


class Cached:
    def __init__(self, x=0):
        self.x, self._seen = x, {}

    @functools.cached_property
    def next(self):
        self._seen["next"] = True
        return self.x + 1

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "_seen"}


def step_with_reseeding(self, state, action):
    random.seed(state)
    return random.getrandbits(30)


def make_cyclic_list():
    state = []
    state.append(state)
    return state


@pytest.mark.parametrize(
    "game",
    [
        make_game(Cached, lambda self, state, action: Cached(state.next)),
        make_game(int, step_with_reseeding),
        make_game(lambda: functools.reduce(lambda x, _: [x, x], range(99), 0), lambda *_: 0),
        make_game(make_cyclic_list, lambda *_: make_cyclic_list()),
        make_game(lambda: lambda: 0, lambda *_: lambda: 0),
    ],
)
def test_caches_cycles_and_functions_in_a_state_are_accepted(game):
    assert ml.play(game, ml.UCT(simulations=2, horizon=2), max_frames=3).steps == 3


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("legal_action", len, "legal_actions"),
        ("legalActions", len, "legal_actions"),
        ("resampel", divmod, "resample"),
        ("palyer", len, "player"),
        ("frame_per_step", 4, "frames_per_step"),
        ("Name", "custom", "name"),
    ],
)
def test_a_misspelt_member_causes_a_warning(name, value, expected):
    with pytest.warns(UserWarning, match=f"has {name}, .* Did you mean {expected}"):
        ml.make(make_game(int, max, **{name: value}))
    with warnings.catch_warnings(action="error"):
        assert checked(make_game(int, max, **{name: value, expected: None})).frames_per_step == 1


@pytest.mark.filterwarnings("error")
def test_unrelated_members_cause_no_warning():
    members = {
        "players": 2,
        "player1": "X",
        "names": (),
        "action_name": len,
        "illegal_actions": len,
        "distance": lambda self, first, second: abs(first - second),
    }
    members |= dict.fromkeys(["keys", "sample", "renderer", "finish", "display", "_player"], len)
    assert not checked(make_game(int, max, **members)).has_turns


class RewardsNoop(Shooter):
    def step(self, state, action):
        state, _, done = super().step(state, action)
        return state, float(action == 0), done


class WithPlay(Corridor):
    def play(self, state, actions):
        return state, [float(action) for action in actions], False


class Reversed(WithPlay):
    def step(self, state, action):
        return state, float(action == 0), False


class FirstLegalOnly(TicTacToe):
    def legal_actions(self, state):
        return super().legal_actions(state)[:1]


@pytest.mark.parametrize("game", [RewardsNoop(), Reversed(), FirstLegalOnly()])
@pytest.mark.slow
def test_the_search_uses_the_overrides_of_a_subclass(game):
    tree = ml.UCT(simulations=40, horizon=1).search(game, game.reset(0))
    assert tree.best_action == 0
    assert len(tree.children()) == (1 if isinstance(game, FirstLegalOnly) else game.n_actions)


def test_a_subclass_without_overrides_stays_compiled():
    assert checked(type("Subclass", (TicTacToe,), {})()).native


@pytest.mark.parametrize("names", [["left"], ["left", "right", "up"]])
def test_action_names_of_the_wrong_length_are_rejected(names):
    with pytest.raises(ValueError, match=f"n_actions=2, but {len(names)} action_names"):
        ml.make(make_game(int, max, action_names=names))


values = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.frozensets(st.integers(), max_size=3),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.builds(Slots, inner),
)


@given(values, values)
@pytest.mark.slow
def test_values_have_one_digest_exactly_if_they_are_equal(first, second):
    assert hash_content(first) == hash_content(copy.deepcopy(first))
    assert (hash_content(first) == hash_content(second)) == (first == second)
