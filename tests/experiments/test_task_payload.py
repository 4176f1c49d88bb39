"""After any edit, `ml.run` plays what `ml.play` would, even on workers that ran the old code."""

import functools
import importlib
import pickle
import sys

import cloudpickle
import numba
import pytest
import typed_code
from distributed import Client
from user_games import SummingAgent, Walk

import mctslab as ml
from mctslab._jit import serialization
from mctslab.experiments import Cluster, EpisodesFailed, dispatch, load_episodes

GAME_TEMPLATE = """
import functools, os, pathlib
import numba

{preamble}

class RewardGame:
    n_actions = 2

    def reset(self, seed):
        return 0

    @functools.cached_property
    def reward(self):
        {inside}
        return {reward}

    def step(self, state, action):
        return state, float(self.reward * action), True
"""
READ_FILE = "int(pathlib.Path('level.txt').read_text())"
REWARD_SOURCES = {
    "global": {"reward": "REWARD"},
    "file": {"reward": READ_FILE},
    "cached file": {
        "preamble": f"@functools.cache\ndef read(): return {READ_FILE}",
        "reward": "read()",
    },
    "variable": {"reward": "int(os.environ['REWARD'])"},
    "compiled": {"preamble": "@numba.njit\ndef compiled(): return REWARD", "reward": "compiled()"},
    "module": {"preamble": "import constants", "reward": "constants.REWARD"},
    "loaded module, imported inside": {"inside": "import constants", "reward": "constants.REWARD"},
    "module file, imported inside": {
        "inside": "from level import REWARD as value",
        "reward": "value",
    },
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One worker process for all of these tests, in a directory with a user's module."""
    directory = tmp_path_factory.mktemp("home")
    (directory / "constants.py").write_text("REWARD = 0\n")
    with pytest.MonkeyPatch.context() as patch, Cluster(workers=1) as local_cluster:
        patch.chdir(directory)
        patch.syspath_prepend(directory)
        patch.setenv("REWARD", "0")
        yield local_cluster, directory
    sys.modules.pop("constants", None)


def define_game(source):
    importlib.import_module("constants")
    namespace = {"__name__": "__main__"}
    exec(GAME_TEMPLATE.format(**{"preamble": "", "inside": ""} | REWARD_SOURCES[source]), namespace)
    return namespace


def get_score(namespace, client, store):
    planner = ml.UCT(simulations=4)
    return ml.run(namespace["RewardGame"](), planner, 1, store=store, client=client).score.item()


@pytest.mark.slow
def test_every_kind_of_edit_reaches_a_worker_that_ran_the_old_code(cluster, store, monkeypatch):
    local_cluster, directory = cluster
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    namespaces = {source: define_game(source) for source in REWARD_SOURCES}
    variable = namespaces.pop("variable")
    with Client(n_workers=1, threads_per_worker=1, set_as_default=False, **loopback) as client:
        for reward in 1, 50:
            (directory / "level.txt").write_text(f"{reward}")
            (directory / "level.py").write_text(f"REWARD = {reward}")
            sys.modules["constants"].REWARD = reward
            for namespace in namespaces.values():
                namespace["REWARD"] = reward
            scores = {
                source: get_score(namespace, client, store)
                for source, namespace in namespaces.items()
            }
            assert scores == dict.fromkeys(namespaces, reward)
        monkeypatch.setenv("REWARD", "7")
        with pytest.raises(EpisodesFailed, match=r"replay mismatch.*the client and the worker"):
            get_score(variable, client, store)
    assert get_score(variable, local_cluster, store) == 7


@pytest.mark.slow
def test_a_user_named_tuple_memory_is_saved_as_json(cluster, store, monkeypatch, capsys):
    monkeypatch.setattr(dispatch, "SLICE_SECONDS", 0)
    ml.run(Walk(), SummingAgent(), 1, store=store, client=cluster[0])
    assert load_episodes(store)[0].actions == ml.play(Walk(), SummingAgent()).actions
    assert "not JSON-serializable" not in capsys.readouterr().err


def test_the_library_internals_that_serialization_uses_are_unchanged():
    class Local:
        pass

    message = "cloudpickle or Numba has changed what mctslab/_jit/serialization.py relies on"
    _, (*_, class_id, extra), *_ = cloudpickle.Pickler(sys.stdout.buffer).reducer_override(Local)
    assert (type(class_id), extra) == (str, None), message
    assert pickle.loads(cloudpickle.dumps(Local)) is Local, message
    assert serialization.loads(serialization.dumps(Local, "run-id")) is not Local, message
    assert numba.njit(lambda: 0)._can_compile, message


@pytest.mark.slow
def test_cached_and_compiled_functions_keep_their_options():
    typed = numba.njit("int32(int32)")(lambda number: number)
    cached = functools.lru_cache(maxsize=3)(lambda number: number)
    typed, cached = serialization.loads(serialization.dumps((typed, cached), "run-id"))
    assert (typed(2**32 + 1), cached.cache_parameters()["maxsize"]) == (1, 3)


@pytest.mark.parametrize("game", [typed_code.Stairs(3), typed_code.CompiledStairs()])
@pytest.mark.slow
def test_annotations_may_name_what_only_a_type_checker_imports(game, store):
    planner = ml.UCT(simulations=20, rollout=typed_code.ConstantRollout(0.0))
    assert ml.play(game, planner, max_frames=3).score == 3
    assert list(ml.run(game, planner, 1, max_frames=3, store=store, workers=1).score) == [3]
