"""Golden episodes: the same behaviour versions must play the same moves.

After incrementing a `version`, or adding a planner or game, run this file as a script:

    python tests/experiments/test_golden.py

It plays the episodes whose versions or settings are new and deletes the outdated ones. It never
rewrites an episode under unchanged versions.
"""

import contextlib
import shutil
from dataclasses import MISSING, fields
from pathlib import Path

import pytest

import mctslab as ml
from mctslab import planners, toolbox
from mctslab.experiments import Cell, load_cells, play, records
from mctslab.experiments.playing import advance_episode
from mctslab.experiments.store import CELL_DIRECTORY_PATTERN, Store
from mctslab.games import TOY_GAMES
from mctslab.games.examples import Corridor, Password
from mctslab.registry import GAME_NAMES, PLANNER_NAMES, get_class
from mctslab.toolbox.compatibility import COMPATIBILITY

GOLDEN_DIRECTORY = Path(__file__).parent / "golden"
SEED = 1
PLANNERS = {name: get_class(name) for name in (*PLANNER_NAMES, "Combined", "Duel", "TBAStar")}
TOOLS = {cls.__name__: cls for cls in COMPATIBILITY}

# The episodes were played under these defaults, which later releases may change.
DISCOUNT = {"discount": 0.99}
VERSION_1_GAMES = {name: ml.make(name, version=1) for name in TOY_GAMES}
SHOOTER = VERSION_1_GAMES["shooter"]

BUDGET = {"simulations": 200, "horizon": 400, **DISCOUNT}
EXPERT = [[action for action in (1, 3, 11, 4, 12, 2, 5) for _ in range(5)] * 3]
ATARI = [ml.make(name, model="ale", lives="ignore") for name in ("boxing", "seaquest")]
FULL_LENGTH = {"simulations": 24, "horizon": 1000, "discount": 0.999, "exploration": 102}
OTHER_STEPS = {"exploration": 2.0, "discount": 0.9, "rollout": "single", "final_move": "mean"}


def make_planner(name, **settings):
    if name == "Random":
        return ml.Random()
    extra = {"k": 8} if name == "CA" else {"expert": EXPERT} if name.startswith("CTWUCT") else {}
    return PLANNERS[name](**BUDGET | extra | settings)


def make_uct_with_tool(name):
    return toolbox.combine(ml.UCT(simulations=60, horizon=20, **DISCOUNT), TOOLS[name]())


SEAQUEST, FRAME_BUDGET = ml.make("seaquest", noop_max=30), {"frame_budget": 3000, "horizon": 200}
ROOMS = ml.make("four_rooms")
SMALL_UCT = ml.UCT(simulations=100, **DISCOUNT)
SPECIAL_CELLS = {  # planners that cannot play the Shooter with their defaults
    "Combined": Cell(SHOOTER, toolbox.combine(make_planner("CA"), toolbox.RAVE()), [SEED], 300),
    "MacroUCT": Cell(
        "dungeon", ml.MacroUCT([(2, 2, 3), (3, 3)], simulations=30, horizon=20), [SEED], 30
    ),
    "Duel": Cell("connect_four", toolbox.Duel(SMALL_UCT, ml.Random()), [SEED]),
    "TBAStar": Cell("dungeon", toolbox.TBAStar(), [SEED], 200),
    "IW": Cell(SEAQUEST, ml.IW(**FRAME_BUDGET), [SEED], 400),
    "PIW": Cell(SEAQUEST, ml.PIW(**FRAME_BUDGET), [SEED], 400),
}
# The other tools require a user's function, or depend on wall-clock time.
DEFAULT_CONSTRUCTIBLE_TOOLS = [
    name
    for name, tool in TOOLS.items()
    if all(field.default is not MISSING for field in fields(tool))
]

# Each thesis planner on the current toy games. These are fast once the search loop is cached.
VERSION_2_CELLS = [
    Cell(ml.make(game, version=2), make_planner(name), [SEED], 600)
    for game in TOY_GAMES
    for name in planners.__all__
]
SLOW_CELLS = [
    *(
        SPECIAL_CELLS.get(name) or Cell(SHOOTER, make_planner(name), [SEED], 300)
        for name in PLANNERS
    ),
    *(Cell(SHOOTER, make_planner(name, **OTHER_STEPS), [SEED], 300) for name in ("CA", "VTS")),
    *(
        Cell("tic_tac_toe" if name == "Solver" else "dungeon", make_uct_with_tool(name), [SEED], 30)
        for name in DEFAULT_CONSTRUCTIBLE_TOOLS
    ),
    # Complete episodes of a strong planner, so that the rules of a game's late stages are covered.
    *(Cell(game, make_planner("CA", simulations=64), [SEED]) for game in VERSION_1_GAMES.values()),
    *(Cell(game, make_planner("CA", simulations=64), [SEED]) for game in TOY_GAMES),
    *(
        Cell(game, SMALL_UCT, [SEED], 50)
        for game in GAME_NAMES
        if game not in (*TOY_GAMES, ROOMS.name)
    ),
    *(Cell(game, make_planner("VTS"), [SEED], 30) for game in (Corridor(), Password())),
    Cell(
        ROOMS, ml.MacroUCT(ROOMS.create_hallway_options(), simulations=16, horizon=30), [SEED], 30
    ),
    *(Cell(game, ml.Random(), [SEED], 1500) for game in ATARI),
    Cell(ATARI[1], ml.CA(8, simulations=4, horizon=100, **DISCOUNT), [SEED], 150),
    # The full-length run's options: a lost life ends a rollout, and the seed selects the start.
    *(
        Cell(SEAQUEST, planner, [SEED], 400)
        for planner in (ml.CA(8, **FULL_LENGTH), ml.VTS(**FULL_LENGTH))
    ),
    Cell(SEAQUEST, ml.Adaptive(**FRAME_BUDGET), [SEED], 2000),
]
CELL_PARAMETERS = [
    *VERSION_2_CELLS,
    *(pytest.param(cell, marks=pytest.mark.slow) for cell in SLOW_CELLS),
]


def select_execution_mode(cell):
    # Interpreting a small search takes less time than compiling each combination of tools.
    return ml.interpreted() if cell.game.n_actions < 18 else contextlib.nullcontext()


def play_cell(cell):
    with select_execution_mode(cell):
        return play(cell.game, cell.planner, SEED, cell.max_frames)


@pytest.mark.parametrize("cell", CELL_PARAMETERS, ids=lambda cell: cell.title)
def test_behaviour_changes_only_with_a_version(cell):
    (stored,) = load_cells([cell], GOLDEN_DIRECTORY)
    assert stored, (
        "these versions and settings have no golden episode, so stored results would be played "
        "again too. If that is intended, run this file as a script. "
        "For a new setting, see docs/store.md"
    )
    episode, message = play_cell(cell), "behaviour changed: revert it, or increment the version"
    for sequence in "actions", "rewards", "lengths":
        assert getattr(episode, sequence) == getattr(stored[0], sequence), message


@pytest.mark.parametrize("cell", CELL_PARAMETERS, ids=lambda cell: cell.title)
def test_a_checkpoint_after_every_step_changes_nothing(cell):
    ((expected,),), episode = load_cells([cell], GOLDEN_DIRECTORY), None
    for steps in range(1, min(expected.steps, 12) + 1):
        with select_execution_mode(cell):
            episode = advance_episode(
                cell.game, cell.planner, expected.settings, SEED, episode, seconds=0
            )
        episode = records.decode(records.encode(episode)[0])
        assert (episode.actions, episode.lengths) == (
            expected.actions[:steps],
            expected.lengths[:steps],
        )


def regenerate_episodes():
    store, keys = Store(GOLDEN_DIRECTORY), set()
    for cell in VERSION_2_CELLS + SLOW_CELLS:
        (stored,) = load_cells([cell], GOLDEN_DIRECTORY)
        episode = stored[0] if stored else play_cell(cell)
        keys.add(episode.key)
        if not stored:
            print("wrote", store.save(episode).relative_to(GOLDEN_DIRECTORY))
    for directory in GOLDEN_DIRECTORY.glob("[!.]*/*/"):
        if CELL_DIRECTORY_PATTERN.fullmatch(directory.name)[1] not in keys:
            shutil.rmtree(directory)
    shutil.rmtree(store.work_directory, ignore_errors=True)


if __name__ == "__main__":
    regenerate_episodes()
