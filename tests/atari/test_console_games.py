import itertools

import numpy as np
import pytest
from stock import load_stock_ale, sample_actions, step_stock_ale

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.games import atari
from mctslab.games.atari.console import build
from mctslab.games.atari.console.games import GAMES
from mctslab.games.atari.console.linker import Program
from mctslab.games.atari.roms import get_rom_path
from mctslab.games.atari.verify import verify_games
from mctslab.games.checked_game import checked
from mctslab.games.native import play_native, to_memory
from mctslab.search import History

pytestmark = pytest.mark.slow

# 4K, F8 and F6 cartridges.
ROMS = ["seaquest", "ms_pacman", "road_runner"]
PLANNER = ml.CA(8, simulations=18, horizon=120)


@pytest.mark.parametrize("rom", ROMS)
def test_the_jit_emulator_matches_stock_ale_until_game_over(rom):
    game, ale = atari.make(rom, lives="ignore"), load_stock_ale(rom)
    address, memory = game.native(game.reset(0))
    memory, score = to_memory(memory), 0
    # Random play seldom scores in road_runner, so that game starts along its input trace.
    prefix = build.load_input_trace(rom)[:100] if rom == "road_runner" else []
    for action in prefix + sample_actions(0, 5000):
        memory, (reward,), done = play_native(address, memory, [action])
        assert (reward, done) == step_stock_ale(ale, action)
        assert np.array_equal(memory.view(np.uint8)[:128], ale.getRAM())
        score += reward
        if done:
            break
    assert done
    assert score > 0


def test_the_jit_emulator_matches_stock_ale_in_the_late_levels_of_an_input_trace():
    game, ale = atari.make("road_runner", lives="ignore"), load_stock_ale("road_runner")
    address, memory = game.native(game.reset(0))
    memory, score = to_memory(memory), 0
    for action in build.load_input_trace("road_runner"):
        memory, (reward,), done = play_native(address, memory, [action])
        assert (reward, done) == step_stock_ale(ale, action)
        assert np.array_equal(memory.view(np.uint8)[:128], ale.getRAM())
        score += reward
    assert score == 148_300  # the score of the stored episode that the trace comes from


def test_every_game_has_a_stored_profile_that_the_profiler_reproduces():
    with np.load(build.PROFILES) as stored:
        assert set(stored) == set(GAMES)
        expected = build.profile_rom(get_rom_path("seaquest"), GAMES["seaquest"])
        assert np.array_equal(stored["seaquest"], expected)


def test_verify_reports_each_game():
    table = verify_games(ROMS, frames=6000, seed=0, planner=PLANNER)
    assert list(table.index) == ROMS
    assert (table["frames"] == 6000).all()
    assert (table["best score"] > 0).all()


@pytest.mark.parametrize("rom", [*ROMS, "beam_rider"])  # beam_rider is blind
def test_either_model_gives_the_same_tree(rom):
    trees = []
    for model in "console", "ale":
        game = atari.make(rom, model)
        state, _, _ = game.play(game.reset(0), [12, 4, 10] * 30)
        trees.append(ml.VTS(simulations=60, horizon=200).search(game, state, seed=1).nodes)
    assert np.array_equal(*trees)
    assert len({tuple(node) for node in trees[0].tolist()}) > 50


def test_either_model_gives_the_same_episode():
    planner = ml.CA(4, simulations=4, horizon=40)
    jit_result, ale_result = (
        ml.play(atari.make("ms_pacman", model), planner, seed=3, max_frames=450)
        for model in ("console", "ale")
    )
    assert list(jit_result.actions) == list(ale_result.actions)
    assert list(jit_result.rewards) == list(ale_result.rewards)
    assert jit_result.score > 0


def test_marking_a_game_blind_changes_no_result(monkeypatch):
    """Ms. Pac-Man uses a latch once the opening tune has ended."""
    rom, rules = get_rom_path("ms_pacman"), GAMES["ms_pacman"]._replace(blind=True)
    code = build.compile_rom(rom, rules, build.profile_rom(rom, rules, steps=40))
    monkeypatch.setitem(build._programs, "ms_pacman", Program(code))
    games = [atari.make("ms_pacman", model) for model in ("console", "ale")]
    address, memory = games[0].native(games[0].reset(0))
    assert np.isnan(play_native(address, to_memory(memory), [0] * 90)[1][-1])
    planner = ml.CA(4, simulations=4, horizon=40)
    jit_result, ale_result = (ml.play(game, planner, seed=3, max_frames=450) for game in games)
    assert jit_result == ale_result and jit_result.score > 0


def test_transpositions_are_detected_across_paths():
    game = atari.make("beam_rider")
    start = game.reset(0)
    planner = tb.combine(ml.CA(2, simulations=342, horizon=20), tb.Transpositions())
    builder = planner.create_builder(checked(game), start, History(), 0)
    builder.run(342)
    nodes = builder.tree.nodes[: builder.tree.size[0]]
    deepest = np.flatnonzero(nodes["depth"] == 4)
    assert len(deepest) == 18 * 18

    paths = itertools.product(range(18), repeat=2)
    states = {game.play(start, [a, a, b, b])[0].ram for a, b in paths}
    assert len(set(builder.estimate.entries[deepest])) == len(states) < 100


@pytest.mark.parametrize("options", [{}, {"repeat_action_probability": 0.25}])
def test_transpositions_give_one_tree_in_either_model(options):
    planner = tb.combine(ml.UCT(simulations=80, horizon=200), tb.Transpositions())
    jit_result, ale_result = (
        planner.search(game, game.reset(0))
        for model in ("console", "ale")
        for game in [atari.make("seaquest", model, frameskip=40, **options)]
    )
    assert np.array_equal(jit_result.nodes, ale_result.nodes)
