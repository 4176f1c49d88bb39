"""Import paths and import dependencies. import-linter checks the order of the layers."""

import graphlib
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import mctslab as ml
from mctslab.extensions import _EXTENSIONS, load_extension
from mctslab.search.driver import COMPILED_PACKAGES

# The names in the released documentation, by the module that they are imported from.
RELEASED_NAMES = {
    "mctslab": """
        Adaptive CA CTW CTWUCT CTWUCT1 CTWUCT2 CTWUCT3 CompiledGame Planner Random UCT VTS
        interpreted load_episodes load_scores load_trajectories make piece planner play run screens
        Agent Decision IW PIW games.checked search.to_plain search.from_plain
        stats.judge stats.verdict stats.bootstrap_bands stats.best_of stats.planner_averages
        viz.save viz.sweep viz.episodes viz.lengths viz.screens viz.context_tree
        search.History.of search.selection.UCB1
        lab.Keyboard lab.Player lab.Playground lab.save_gif
        viz.bands viz.distributions viz.intervals viz.summary viz.tree
        stats.bands stats.cell_means stats.describe stats.distribution stats.improvement_interval
        stats.interquartile_mean stats.measure stats.median_over_games stats.normalise
        stats.normalise_means stats.probability_of_improvement stats.rank_sum stats.read_scores
        stats.summary stats.summary_intervals stats.write_table
    """,
    "mctslab.experiments": "Cell Cluster EpisodesFailed estimate grid load_cells run_cells verify",
    "mctslab.generator": "below generator uniform",
    "mctslab.games.atari": "console_games",
    "mctslab.games.atari.console.games": "Rules bcd",
    "mctslab.replication.pilot": "Pilot",
    "mctslab.toolbox": """
        BreadthFirst Duel HeuristicRollout Hybrid Inertia KnowledgeBased LastGoodReply MAST NGram
        PUCT PriorKnowledge ProgressiveBias ProgressiveHistory RAVE RobustMax RootParallel
        SecureChild Solver TBAStar TimeBudget Transpositions TreeReuse UCB1Tuned ValueFunction
        LeafParallel ScoreBounds TreeParallel bellemare_uct combine match
    """,
}


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_every_released_name_is_importable(module):
    for name in RELEASED_NAMES[module].split():
        assert callable(pkgutil.resolve_name(f"{module}:{name}")), name


def test_the_search_cache_key_covers_every_package_with_compiled_code():
    package = Path(ml.__file__).parent
    directories = {
        file.relative_to(package).parts[0]
        for file in package.rglob("*.py")
        if re.search(r"^@(piece|jitable)", file.read_text(encoding="utf-8"), re.M)
    }
    # Every key covers _jit, and a game is compiled separately, under its own key.
    assert directories - {"_jit", "games"} == set(COMPILED_PACKAGES)


def test_the_import_graph_is_acyclic():
    """import-linter compares siblings, and so misses a cycle through a package's __init__.py."""
    graph = grimp.build_graph("mctslab", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()  # raises at a cycle
    imports["mctslab.search.loop"].add("mctslab.planners.vts")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports).prepare()


REPLICATION_SCRIPT = """
import sys
import mctslab as ml
from mctslab.replication import Study, report
with ml.interpreted():
    ml.play("shooter", ml.planner("VTS", simulations=2), max_frames=5)
Study("smoke").make_atari_cells()
print([name for name in sys.modules if name.startswith(OPTIONAL)])
"""


@pytest.mark.slow
def test_the_replication_imports_no_optional_part():
    optional = "mctslab.extras", "mctslab.toolbox", "mctslab.lab", "mctslab.bench"
    command = [sys.executable, "-c", f"OPTIONAL = {optional}{REPLICATION_SCRIPT}"]
    assert subprocess.check_output(command, text=True) == "[]\n"


@pytest.mark.parametrize("name", _EXTENSIONS)
def test_every_extension_resolves_to_an_optional_part(name):
    module = inspect.getmodule(load_extension(name))
    assert module.__name__.split(".")[1] in ("extras", "lab", "toolbox")
