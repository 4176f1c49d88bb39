import os
import shutil
import signal
import subprocess
import sys
from typing import NamedTuple

import cloudpickle
import numpy as np
import pytest
from tiny_games import make_bandit

import mctslab as ml
from mctslab._jit import compilation
from mctslab.search.selection import UCB1


class PythonWrapper:
    """Exposes a compiled game without its kernel, so that the search calls `step` from Python."""

    def __init__(self, game):
        self.n_actions, self.frames_per_step = game.n_actions, game.frames_per_step
        self.reset, self.step, self.action_names = game.reset, game.step, game.action_names


@pytest.mark.parametrize("name", ["CA8", "VTS", "CTW-UCT1", "CTW-UCT", "Adaptive"])
@pytest.mark.parametrize("game_name", ["shooter", "cookie_lover"])
@pytest.mark.slow
def test_compiled_and_interpreted_searches_give_the_same_tree(game_name, name):
    game, planner = ml.make(game_name), ml.planner(name, simulations=40, horizon=250)
    state = game.reset(3)
    for _ in range(30):
        state, _, _ = game.step(state, 0)
    compiled = planner.search(game, state, 5)
    mixed = planner.search(PythonWrapper(game), state, 5)
    with ml.interpreted():
        interpreted = planner.search(game, state, 5)
    assert compiled.children()["value"].nunique() > 1
    for other in mixed, interpreted:
        assert np.array_equal(compiled.nodes, other.nodes)
        assert compiled.children().equals(other.children())
        assert compiled.frames == other.frames


class PythonUCB1:
    def select(self, tree, node, rng):
        return UCB1().select(tree, node, rng)


def test_an_uncompiled_step_gives_the_same_tree():
    game = ml.make("shooter")
    first, second = (ml.VTS(selection=s).search(game, game.reset(0)) for s in (None, PythonUCB1()))
    assert np.array_equal(first.nodes, second.nodes)


def make_fixed_selection(action):
    @ml.piece
    class FixedAction(NamedTuple):
        def select(self, tree, node, rng):
            child = tree.nodes[node].first_child
            while tree.nodes[child].action != action:
                child = tree.nodes[child].sibling
            return child

    return FixedAction()


@pytest.mark.slow
def test_a_piece_defined_again_under_the_same_name_takes_effect():
    trees = [
        ml.UCT(selection=make_fixed_selection(n)).search(make_bandit(0, 0, 0), 0) for n in (2, 1)
    ]
    assert [tree.best_action for tree in trees] == [2, 1]


@pytest.mark.slow
def test_an_unpickled_piece_is_recognised_in_another_process():
    payload = cloudpickle.dumps(make_fixed_selection(2))
    script = "import pickle; from mctslab._jit.compilation import is_piece; "
    script += f"print(is_piece(pickle.loads({payload!r})))"
    assert run_python(script) == "True"


class Walk(ml.CompiledGame):
    n_actions = 3

    def reset(self, seed):
        return np.zeros(2)

    @staticmethod
    def advance(state, action):
        state[action] += 1  # out of bounds for action 2
        return state[1] - state[0], False


@pytest.mark.slow
def test_a_users_compiled_game_plays_with_bounds_checks():
    game = Walk()
    with pytest.raises(IndexError):
        ml.UCT().search(game, game.reset(0))
    game.n_actions = 2
    assert ml.play(game, ml.UCT(horizon=3), max_frames=4).rewards == (1, 2, 3, 4)


def run_python(script, cwd=None, **variables):
    command, env = [sys.executable, "-c", script], os.environ | variables
    return subprocess.check_output(command, text=True, env=env, cwd=cwd).strip()


PLAY_SCRIPT = """
import mctslab as ml
from numba.core import event
with event.install_recorder("numba:compile") as compiles:
    episode = ml.play("cookie_lover", ml.CA(8, simulations=5, horizon=50), 2**80, max_frames=200)
print(len(compiles.buffer) > 0, episode.score, hash(episode.actions))
"""


@pytest.mark.slow
def test_the_cache_hits_in_a_second_process_and_misses_after_an_edit(tmp_path):
    shutil.copytree(compilation.PACKAGE, tmp_path / "mctslab")
    cache = tmp_path / "cache"

    def play_in_subprocess(**variables):
        variables = {"MCTSLAB_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"} | variables
        return run_python(PLAY_SCRIPT, tmp_path, **variables).split(maxsplit=1)

    (compiled, first), second = play_in_subprocess(), play_in_subprocess()
    assert (compiled, second) == ("True", ["False", first])
    assert play_in_subprocess(NUMBA_DISABLE_JIT="1") == ["False", first]

    callee = tmp_path / "mctslab" / "_jit" / "generator.py"
    callee.write_text(callee.read_text().replace("bits >> 31", "bits >> 29"))
    compiled, edited = play_in_subprocess()
    assert compiled == "True"
    assert first != edited == play_in_subprocess(NUMBA_DISABLE_JIT="1")[1]


def test_a_corrupt_or_unwritable_cache_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("MCTSLAB_CACHE", str(tmp_path))
    compilation.save_cache_entry("key", b"machine code")
    assert compilation.load_cache_entry("key") == b"machine code"
    (tmp_path / "key").write_bytes((tmp_path / "key").read_bytes()[:-1])
    assert compilation.load_cache_entry("key") is None
    monkeypatch.setenv("MCTSLAB_CACHE", str(tmp_path / "key" / "below a file"))
    compilation.save_cache_entry("key", b"machine code")
    assert compilation.load_cache_entry("key") is None


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
@pytest.mark.parametrize(("relative_path", "mode"), [("key", 0o664), ("key", 0o646), (".", 0o1777)])
def test_a_cache_that_others_can_write_is_not_loaded(tmp_path, monkeypatch, relative_path, mode):
    monkeypatch.setenv("MCTSLAB_CACHE", str(tmp_path))
    compilation.save_cache_entry("key", b"machine code")
    (tmp_path / relative_path).chmod(mode)
    assert compilation.load_cache_entry("key") is None


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_another_users_cache_is_neither_loaded_nor_written(tmp_path, monkeypatch):
    monkeypatch.setenv("MCTSLAB_CACHE", str(tmp_path))
    compilation.save_cache_entry("key", b"machine code")
    if os.getuid() == 0:
        os.chown(tmp_path, 1, 1)
    else:
        monkeypatch.setattr(os, "getuid", lambda: -1)
    assert compilation.load_cache_entry("key") is None
    with pytest.warns(UserWarning, match="other users can write"):
        compilation.save_cache_entry("other", b"machine code")
    assert not (tmp_path / "other").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.slow
def test_ctrl_c_stops_a_compiled_search():
    script = """
import numpy as np, mctslab as ml
class Endless(ml.CompiledGame):
    n_actions = 2
    def reset(self, seed): return np.zeros(1)
    @staticmethod
    def advance(state, action): return 0.0, False
ml.UCT(simulations=1).search(Endless(), np.zeros(1))
try:
    print("searching", flush=True)
    ml.UCT(simulations=10**6, horizon=10**6).search(Endless(), np.zeros(1))  # would take hours
except KeyboardInterrupt:
    print("stopped")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            child.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "stopped\n"
        finally:
            child.kill()
