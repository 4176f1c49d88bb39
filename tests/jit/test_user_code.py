import types
from typing import NamedTuple

import numba
import numpy as np
import pytest
from tiny_games import make_bandit

import mctslab as ml
from mctslab._jit import user_code
from mctslab.search.nodes import NONE

pytestmark = pytest.mark.slow

CELL_SOURCE = """
import numba, numpy as np, mctslab as ml
from typing import NamedTuple

NUMBER, TABLE, LARGE = 1, np.array([10]), np.full(200_000, 100)

@numba.njit("i8(i8)")
def scale_integer(x):
    return NUMBER * x

@numba.njit
def count_down(n):
    return TABLE[0] if n == 0 else count_down(n - 1)

def get_bonus():
    return LARGE[7] + settings.BONUS

class Game(ml.CompiledGame):
    n_actions = 1

    def reset(self, seed):
        return np.zeros(1)

    @staticmethod
    def advance(state, action):
        return float(scale_integer(1.5) + count_down(2) + get_bonus()), True

@ml.piece
class Estimate(NamedTuple):
    def roll_out(self, tree, node, game, rng):
        return float(scale_integer(1))
"""


@pytest.fixture
def namespace():
    """Return the globals of a notebook after it has run CELL_SOURCE."""
    settings = types.ModuleType("settings")
    settings.BONUS = 1000
    variables = {"__name__": "__main__", "settings": settings}
    exec(CELL_SOURCE, variables)
    return variables


def test_a_compiled_game_is_recompiled_after_each_edit(namespace):
    game = namespace["Game"]()
    for edit, reward in [
        ("", 1111),
        ("NUMBER = 2", 1112),
        ("TABLE[0] = 20", 1122),
        ("LARGE[7] = 200", 1222),
        ("settings.BONUS = 2000", 2222),
        ("def get_bonus(): return 0", 22),
    ]:
        exec(edit, namespace)
        assert game.step(game.reset(0), 0)[1] == reward, edit


def test_a_change_to_an_unread_global_causes_no_recompilation(namespace):
    first = user_code.get_current_dispatcher(namespace["Game"].advance)
    exec("action = 3; BONUS = 4; settings.OTHER = 5; NUMBER = 1", namespace)
    assert user_code.get_current_dispatcher(namespace["Game"].advance) is first


def test_a_piece_is_recompiled_after_an_edit(namespace):
    planner = ml.UCT(simulations=1, horizon=2, discount=1, rollout=namespace["Estimate"]())
    game = make_bandit(0)
    game.moves = [[(0, 0, False)]]
    for namespace["NUMBER"] in 1, 2:
        assert planner.search(game, 0).children()["value"].item() == namespace["NUMBER"]


@numba.njit
def get_item(array, index):
    return array[index]


class OutOfBoundsGame(ml.CompiledGame):
    n_actions = 1

    def reset(self, seed):
        return np.zeros(4)

    @staticmethod
    def advance(state, action):
        return get_item(state, 4), True


def test_an_already_compiled_helper_gets_bounds_checks():
    get_item(np.zeros(4), 0)
    with pytest.raises(IndexError):
        ml.play(OutOfBoundsGame(), ml.UCT())


@ml.piece
class OutOfBoundsRollout(NamedTuple):
    fault: int

    def roll_out(self, tree, node, game, rng):
        if self.fault == 0:
            return tree.nodes[NONE].value
        if self.fault == 1:
            return get_item(tree.discounts, 10**9)
        if self.fault == 2:
            return float(tree.untried(NONE, 2, rng))
        game.actions[0] = tree.n_actions if self.fault == 3 else 0
        return game.play(node if self.fault == 3 else 10**9, -1, 1)[0]


@pytest.mark.parametrize("fault", range(5))
def test_a_piece_gets_bounds_checks_in_built_in_methods_too(fault):
    game = ml.make("shooter")
    with pytest.raises(IndexError):
        ml.UCT(rollout=OutOfBoundsRollout(fault)).search(game, game.reset(0))


def test_a_field_may_have_the_name_of_another_pieces_method():
    @ml.piece
    class Constant(NamedTuple):
        hold: int
        expand: float

        def roll_out(self, tree, node, game, rng):
            return self.hold * self.expand

    game = ml.make("shooter")
    planner = ml.UCT(simulations=1, discount=1, rollout=Constant(3, 0.5))
    assert planner.search(game, game.reset(0)).children()["value"].tolist() == [1.5]
