import dataclasses
import functools
import importlib
import os
import subprocess
import sys

import gymnasium
import pytest
from gymnasium import wrappers

import mctslab as ml
from mctslab import toolbox
from mctslab.experiments import Cell
from mctslab.experiments.audit import check_episode
from mctslab.experiments.identity import Identity, rebuild_game, rebuild_planner
from mctslab.experiments.packing import pack_sequence
from mctslab.experiments.plan import create_entries
from mctslab.games.examples import Corridor

NOTEBOOK_CELL = """
import dataclasses, enum, functools, random
import numba, numpy as np
import mctslab as ml

class Mode(enum.Enum):
    NORMAL, FAST = 1, 2

@functools.cache
def cached(x):
    return x

@numba.njit
def compiled(x):
    return x

def make_rule(factor, shift=10):
    def rule(children, offset=shift):
        return factor * 0 if children is not None else rule
    return rule

class Game:
    n_actions = 2

    def __init__(self, width=20):
        self.width, self.cycle, self.generator = width, self, random.Random(30)
        self.table, self.directions = np.array([1.0, 40.0]), {"north", "south", "east", ("x", 1)}
        self.mode, self.helpers, self.bonus = Mode.NORMAL, [cached, compiled], lambda state: 50

    @functools.cached_property
    def walls(self):
        return sorted(map(str, self.directions))

    def reset(self, seed):
        return 0

    def step(self, state, action):
        return state, cached(0) + compiled(0), False

@dataclasses.dataclass(frozen=True)
class CustomPlanner(ml.CA):
    extra: int = 60

game, planner = Game(), CustomPlanner(4, final_move=make_rule(70), name="custom")
"""


def get_key(game, planner, max_frames=100):
    (entry,) = create_entries([Cell(game, planner, [0], max_frames)], vouch="v1")
    return entry.key


def execute_source(source, file="<cell>"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, file, "exec"), namespace)
    return namespace["game"], namespace["planner"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((f"{number}", f"{number + 1}") for number in range(10, 80, 10)),
        ("north", "up"),
        ("Mode.NORMAL", "Mode.FAST"),
        ("[cached, compiled]", "[compiled, cached]"),
        ("Game()", "Game(width=20.0)"),
        ("CustomPlanner(4", "CustomPlanner(8"),
    ],
)
def test_different_data_changes_the_key_under_one_vouch(old, new):
    assert old in NOTEBOOK_CELL
    assert get_key(*execute_source(NOTEBOOK_CELL.replace(old, new, 1))) != get_key(
        *execute_source(NOTEBOOK_CELL)
    )


def test_rerunning_a_notebook_cell_or_using_its_objects_keeps_the_key():
    game, planner = execute_source(
        "# a comment\n\nunrelated = 5\n" + NOTEBOOK_CELL, "<another cell>"
    )
    game.step(0, 0)
    assert game.walls
    assert get_key(game, dataclasses.replace(planner, name="other")) == get_key(
        *execute_source(NOTEBOOK_CELL)
    )


@pytest.mark.slow
def test_the_key_is_the_same_in_other_processes():
    source = NOTEBOOK_CELL + (
        "from mctslab.experiments.plan import Cell, create_entries\n"
        "print(create_entries([Cell(game, planner, [0], 100)], 'v1')[0].key)"
    )
    for hash_seed in "1", "2":
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        output = subprocess.check_output([sys.executable, "-c", source], env=environment)
        assert output.decode().strip() == get_key(*execute_source(NOTEBOOK_CELL))


def test_colliding_keys_are_disambiguated_or_rejected():
    cells = [Cell(execute_source(NOTEBOOK_CELL)[0], "UCT", [0]) for _ in range(2)]
    first, second, first_again = (entry.key for entry in create_entries([*cells, cells[0]]))
    assert first == first_again != second
    with pytest.raises(ValueError, match="rename a class or function"):
        create_entries(cells, vouch="v1")


def choose_child(children, sign):
    return int((sign * children["value"]).argmax())


def make_wrapped_partial(sign):
    return functools.update_wrapper(functools.partial(choose_child, sign=sign), choose_child)


def make_function_with_attribute(sign):
    def choose(children):
        return choose_child(children, choose.sign)

    choose.sign = sign
    return choose


def make_function_with_global(sign):
    return eval("lambda children: sign", {"sign": sign})


@pytest.mark.parametrize(
    "make", [make_wrapped_partial, make_function_with_attribute, make_function_with_global]
)
def test_two_functions_that_differ_never_share_a_key(make):
    first, second = create_entries(
        Cell("shooter", ml.UCT(final_move=make(s)), [0]) for s in (1, -1)
    )
    assert first.key != second.key


@pytest.mark.parametrize("module_name", ["turtle", "gymnasium", "mctslab.custom", "builtins"])
def test_a_user_class_needs_a_vouch_under_any_module_name(module_name):
    members = {"n_actions": 1, "reset": abs, "step": max, "__module__": module_name}
    assert create_entries([Cell(type("Game", (), members)(), "UCT", [0])])[0].is_unvouched


def test_a_local_file_with_the_name_of_a_standard_module_needs_a_vouch(tmp_path, monkeypatch):
    (tmp_path / "turtle.py").write_text("def choose(children): return 0")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "turtle", None)
    del sys.modules["turtle"]
    planner = ml.UCT(final_move=importlib.import_module("turtle").choose)
    assert create_entries([Cell("shooter", planner, [0])])[0].is_unvouched


def test_built_ins_are_keyed_by_their_settings_and_behaviour_version(monkeypatch):
    shooter = ml.make("shooter")

    class Subclass(ml.Planner):
        pass

    keys = [
        get_key(shooter, ml.VTS()),
        get_key(shooter, ml.VTS(), max_frames=105),
        get_key(shooter, ml.VTS(simulations=255)),
        get_key(shooter, ml.CTWUCT(expert=[0] * 40)),
        get_key(shooter, ml.CTWUCT(expert=[0] * 41)),
        get_key(shooter, Subclass()),
        get_key(ml.make("cookie_lover"), ml.VTS()),
        get_key(Corridor(5), ml.VTS()),
        get_key(Corridor(6), ml.VTS()),
    ]
    monkeypatch.setattr(ml.Planner, "version", 99)
    keys.append(get_key(shooter, Subclass()))
    monkeypatch.setattr(ml.VTS, "version", 99)
    keys.append(get_key(shooter, ml.VTS()))
    keys.append(get_key(ml.make("shooter", version=1), ml.VTS()))
    assert len(set(keys)) == len(keys)


def test_a_setting_added_later_keeps_the_old_key_at_its_former_value(monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class UCT(ml.UCT):
        __module__, __qualname__ = ml.UCT.__module__, "UCT"
        noise: float = dataclasses.field(default=0.5, metadata={"formerly": 0.0})

    game = Corridor()
    old_key, old_settings = get_key(game, ml.UCT()), Identity(game, ml.UCT(), 1).settings
    monkeypatch.setattr(ml.planners, "UCT", UCT)
    monkeypatch.setattr(sys.modules[UCT.__module__], "UCT", UCT)
    assert old_key == get_key(game, UCT(noise=0.0)) != get_key(game, UCT())
    assert rebuild_planner(old_settings["planner"]) == UCT(noise=0.0)


def test_a_label_and_an_atari_model_are_not_in_the_key():
    ale_key = get_key(ml.make("boxing", model="ale"), ml.VTS(name="custom"))
    assert ale_key == get_key(ml.make("boxing"), ml.VTS())


@pytest.mark.parametrize(
    "planner",
    [
        ml.CA(8, exploration=3),
        ml.Random(),
        ml.CTWUCT(),
        toolbox.combine(ml.CTWUCT1(), toolbox.RAVE()),
        ml.CTWUCT(expert=[[1, 0] * 30, [1]]),
        toolbox.combine(ml.CTWUCT(expert=[1, 0] * 30), toolbox.Inertia(0.25)),
        toolbox.Duel(ml.UCT(), toolbox.combine(ml.UCT(), toolbox.RAVE())),
    ],
    ids=lambda planner: planner.label,
)
def test_built_ins_are_rebuilt_from_their_settings(planner):
    settings = Identity(Corridor(5), planner, 100).settings
    assert rebuild_planner(settings["planner"]) == planner
    assert rebuild_game(settings["game"]) == Corridor(5)


@pytest.mark.slow
def test_an_audit_rebuilds_an_environment_only_if_its_id_is_sufficient():
    planner = ml.UCT(simulations=4, horizon=5)
    assert check_episode(ml.play("CartPole-v1", planner, max_frames=5)) == 3
    truncated_env = gymnasium.make("CartPole-v1", max_episode_steps=3)
    assert "differs from the one that its id creates" in check_episode(
        ml.play(truncated_env, planner, max_frames=5)
    )
    with pytest.raises(ValueError, match="the action at step"):
        episode = ml.play("CartPole-v1", planner, max_frames=5)
        check_episode(
            dataclasses.replace(
                episode, packed_actions=pack_sequence([1 - a for a in episode.actions])
            )
        )


def test_a_gymnasium_environment_is_keyed_by_its_arguments():
    def get_lake_key(**arguments):
        return get_key(ml.make(gymnasium.make("FrozenLake-v1", **arguments)), ml.UCT())

    assert (
        get_lake_key(is_slippery=True)
        == get_lake_key(is_slippery=True)
        != get_lake_key(is_slippery=False)
    )


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: env,
        wrappers.RecordEpisodeStatistics,
        lambda env: wrappers.FrameStackObservation(env, 3),
        wrappers.TimeAwareObservation,
        wrappers.FlattenObservation,
    ],
)
def test_using_a_gymnasium_environment_keeps_its_key_and_changing_it_does_not(wrap):
    unused, used, modified = (wrap(gymnasium.make("CartPole-v1")) for _ in range(3))
    used.reset()
    used.step(used.action_space.sample())
    used.observation_space.sample()
    modified.unwrapped.gravity = 20.0
    entries = create_entries(Cell(env, "UCT", [0]) for env in (unused, used, modified))
    assert entries[0].key == entries[1].key != entries[2].key
    assert not any(entry.is_unvouched for entry in entries)


def test_a_gymnasium_environment_with_a_users_function_needs_a_vouch():
    env = wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: 2 * reward)
    assert create_entries([Cell(env, "UCT", [0])])[0].is_unvouched
