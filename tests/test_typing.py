"""A user's annotated program passes `mypy --strict`, and one with a wrong signature does not."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mctslab as ml

pytestmark = pytest.mark.slow

PACKAGE = Path(ml.__file__).parent

VALID_PROGRAM = """
from typing import NamedTuple, assert_type

import numpy as np

import mctslab as ml
from mctslab.generator import below
from mctslab.search import Expansion, GrowingTree, History, Lookahead
from mctslab.search.lookahead import SCRATCH
from mctslab.search.nodes import NONE


class Corridor:
    n_actions = 2

    def reset(self, seed: int) -> int:
        return 0

    def step(self, position: int, action: int) -> tuple[int, float, bool]:
        return position + action, float(action), position == 9


class CompiledCorridor(ml.CompiledGame):
    n_actions = 2

    def reset(self, seed: int) -> np.ndarray:
        return np.zeros(1)

    @staticmethod
    def advance(state: np.ndarray, action: int) -> tuple[float, bool]:
        return float(action), False


@ml.piece
class FirstChild(NamedTuple):
    def select(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        return int(tree.nodes[node].first_child)


@ml.piece
class Repeat(NamedTuple):
    length: int

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        action = tree.untried(node, tree.n_actions, rng)
        return NONE if action == NONE else tree.add_child(node, action, self.length)


@ml.piece
class OneStep(NamedTuple):
    def roll_out(self, tree: GrowingTree, node: int, game: Lookahead, rng: np.ndarray) -> float:
        game.actions[0] = below(rng, tree.n_actions)
        return game.play(node, SCRATCH, 1)[0]


@ml.piece
class CountVisits(NamedTuple):
    def back_up(self, tree: GrowingTree, node: int, future: float) -> None:
        while node != NONE:
            tree.nodes[node].visits += 1
            node = tree.nodes[node].parent


class Repeating(ml.Planner):
    def expansion(self, tree: GrowingTree, history: History) -> Expansion:
        return Repeat(3)


class Alternating:
    def decide(self, game: Corridor, position: int, seed: int, count: int | None) -> ml.Decision:
        return ml.Decision((count or 0) % 2, memory=(count or 0) + 1)


game: ml.Game[int] = Corridor()
planner = Repeating(selection=FirstChild(), rollout=OneStep(), backup=CountVisits())
combined = ml.toolbox.combine(ml.CA(8), ml.toolbox.RAVE())
agents: list[ml.Agent] = [Alternating(), planner, combined, ml.Random()]

tree = planner.search(game, game.reset(0), seed=1)
combined.search(CompiledCorridor(), CompiledCorridor().reset(0), previous=tree)
ml.VTS().search(ml.games.checked(game), 0)
episode = ml.play(Corridor(), Alternating(), max_frames=10)
ml.play("shooter", "CA8")
ml.play(CompiledCorridor(), combined)
ml.CTWUCT(expert=episode), ml.CTWUCT(expert=[episode]), ml.CTWUCT(expert=[[0, 1]])

assert_type(Repeat(3), Repeat)
assert_type(Repeat(3).length, int)
assert_type(tree, ml.Tree)
assert_type(tree.best_action, int)
assert_type(episode, ml.Episode)
"""

# Each line that ends with an error code must get that error, and no other line may get one.
INVALID_PROGRAM = """
from typing import NamedTuple

import mctslab as ml
from mctslab.search import GrowingTree
from valid import Repeat


class StepWithoutDone:
    n_actions = 2

    def reset(self, seed: int) -> int:
        return 0

    def step(self, state: int, action: int) -> tuple[int, float]:
        return state, 0.0


@ml.piece
class TooFewParameters(NamedTuple):
    def select(self, tree: GrowingTree, node: int) -> int:
        return node

    def expand(self, tree: GrowingTree, node: int) -> int:
        return node

    def roll_out(self, tree: GrowingTree, node: int) -> float:
        return 0.0

    def back_up(self, tree: GrowingTree, node: int) -> None:
        pass


class ReturnsAction:
    def decide(self, game: object, state: object, seed: int, memory: None) -> int:
        return 0


game: ml.Game[int] = StepWithoutDone()  # assignment
ml.UCT().search(StepWithoutDone(), 0)  # arg-type
ml.UCT(selection=TooFewParameters())  # arg-type
ml.UCT(rollout=TooFewParameters())  # arg-type
ml.UCT(backup=TooFewParameters())  # arg-type
expansion: ml.search.Expansion = TooFewParameters()  # assignment
agent: ml.Agent = ReturnsAction()  # assignment
ml.toolbox.combine(ml.UCT(), ml.UCT())  # arg-type
Repeat("3")  # arg-type
"""


@pytest.fixture(scope="module")
def mypy_output(tmp_path_factory, pytestconfig):
    """Check both programs in one run. As for an installed package, mctslab's errors are silent."""
    directory = tmp_path_factory.mktemp("programs")
    (directory / "valid.py").write_text(VALID_PROGRAM)
    (directory / "invalid.py").write_text(INVALID_PROGRAM)
    options = "--strict", "--follow-imports=silent", "--config-file="
    command = [sys.executable, "-m", "mypy", *options, "valid.py", "invalid.py"]
    variables = {
        "MYPYPATH": str(PACKAGE.parent),
        "MYPY_CACHE_DIR": str(pytestconfig.cache.mkdir("mypy")),
    }
    result = subprocess.run(
        command, cwd=directory, env=os.environ | variables, capture_output=True, text=True
    )
    assert "(checked 2 source files)" in result.stdout, result.stdout + result.stderr
    return result.stdout


def find_errors(output, filename):
    pattern = rf"^{filename}:(\d+): error: .*\[([\w-]+)\]$"
    return [(int(line), code) for line, code in re.findall(pattern, output, re.M)]


def test_the_package_is_marked_as_typed():
    assert (PACKAGE / "py.typed").is_file()


def test_a_valid_program_has_no_errors(mypy_output):
    assert find_errors(mypy_output, "valid.py") == [], mypy_output


def test_each_wrong_signature_is_an_error(mypy_output):
    lines = enumerate(INVALID_PROGRAM.split("\n"), start=1)
    expected = [(number, line.partition("  # ")[2]) for number, line in lines if "  # " in line]
    assert find_errors(mypy_output, "invalid.py") == expected, mypy_output
