"""The order in which tools are fitted, and what each cannot be combined with.

A tool, a planner or a game has *traits*. A tool is refused with anything that has a trait among
its *conflicts*. A trait's text completes the sentence "X cannot be used with Y, which ...".
"""

from collections.abc import Sequence
from typing import NamedTuple

from mctslab.extras.planners.macro_uct import MacroUCT
from mctslab.games.checked_game import CheckedGame
from mctslab.planners.ctw_uct import CTWPlanner
from mctslab.search import Planner
from mctslab.toolbox.bounds import PUCT, UCB1Tuned
from mctslab.toolbox.breadth_first import BreadthFirst
from mctslab.toolbox.budgets import RootParallel, TimeBudget
from mctslab.toolbox.final_moves import RobustMax, SecureChild
from mctslab.toolbox.knowledge import (
    HeuristicRollout,
    KnowledgeBased,
    PriorKnowledge,
    ProgressiveBias,
    ValueFunction,
)
from mctslab.toolbox.move_statistics import RAVE, ProgressiveHistory
from mctslab.toolbox.network import PolicyValue
from mctslab.toolbox.overrides import Hybrid, Inertia
from mctslab.toolbox.parallel import LeafParallel, TreeParallel
from mctslab.toolbox.policies import MAST, LastGoodReply, NGram
from mctslab.toolbox.reuse import TreeReuse
from mctslab.toolbox.sampling import DirichletNoise, Temperature
from mctslab.toolbox.score_bounds import ScoreBounds
from mctslab.toolbox.solver import Solver
from mctslab.toolbox.tool import Tool
from mctslab.toolbox.transpositions import Transpositions
from mctslab.toolbox.widening import ProgressiveWidening

type Traits = set[str]

# Traits of tools.
BONUS = {"decides the exploration bonus"}
EXPANSION = {"decides the order of expansion"}
AVERAGES = {"keeps move averages for the rollouts"}
EVALUATION = {"evaluates the end of a rollout"}
FINAL_MOVE = {"decides the final move"}
STOPPING = {"decides when the search ends"}
BATCHING = {"draws its rollouts in advance, and plays them later"}
NETWORK = {"evaluates its leaves in batches, with no rollouts"}
WIDENING = {"leaves actions untried until a node has enough visits"}
NODE_DATA = {"keeps data for each node"}
PRUNING = {"prunes the subtree of a solved node"}
MULTIPLE_TREES = {"grows several trees, and merges them only at the end"}
# Traits of planners.
CUSTOM_SELECTION = {"has its own selection step"}
CUSTOM_ROLLOUT = {"has its own rollout step"}
CUSTOM_BACKUP = {"has its own backup step"}
CUSTOM_EXPLORATION = {"sets exploration=, and that would have no effect"}
CUSTOM_FINAL_MOVE = {"sets final_move=, and that would have no effect"}
FRAME_BUDGET = {"has a frame_budget, where the tool needs a number of simulations"}
MACROS = {"plays one step of a macro, so no subtree starts at the next state"}
MODEL = {"lets its model choose which edges a node has"}
CUSTOM_EDGES = {"does not have one edge for each action"}
OPTIONS = {"has options, whose actions may differ between trees"}
NO_PRIOR = {"has no prior: add PolicyValue or PUCT"}
# Traits of games.
CHANCE = {"has chance"}
TURNS = {"has legal moves or turns, so an action chosen in advance may be illegal"}
OPPONENT = {"has an opponent"}
ONE_PLAYER = {"is not a game between two players"}
PLAYER_SCORES = {"has player_scores, where the tool has one player's values"}
MAX_N = {'has player_scores: a tool that learns from returns needs backup="paranoid"'}
NO_DISTANCES = {"has no distances(state) method"}
NO_HEURISTIC = {"has no steps_to_win(state) method to guide A*"}
HIDDEN_STATE = {
    "may give equal observations in different states. If the observation shows all of the "
    "state, pass fully_observed=True to ml.make"
}

# The conflicts of any tool that changes selection, changes rollouts, learns from returns, or
# decides when the search ends.
SELECTS = CUSTOM_SELECTION
ROLLS_OUT = CUSTOM_ROLLOUT | BATCHING | NETWORK
LEARNS = CUSTOM_BACKUP | MAX_N | BATCHING | NETWORK
STOPS = STOPPING | FRAME_BUDGET | MULTIPLE_TREES | BATCHING | NETWORK


class Entry(NamedTuple):
    """One tool's row of the table."""

    traits: Traits
    conflicts: Traits


_HEURISTIC_VALUE = Entry(NODE_DATA, SELECTS | LEARNS | PLAYER_SCORES)
_MOVE_STATISTICS = Entry(NODE_DATA, SELECTS | ROLLS_OUT | LEARNS)
_MOVE_AVERAGES = Entry(AVERAGES, AVERAGES | ROLLS_OUT | LEARNS)
_PRIOR_CONFLICTS = BONUS | CUSTOM_EXPLORATION | SELECTS | MODEL | CUSTOM_EDGES
_SOLVER_CONFLICTS = STOPS | SELECTS | LEARNS | CHANCE | WIDENING
_PARALLEL = Entry(BATCHING, ROLLS_OUT | LEARNS | TURNS | FRAME_BUDGET)

# Tools are fitted in this order, however they were listed. A later one wraps an earlier one.
COMPATIBILITY: dict[type, Entry] = {
    UCB1Tuned: Entry(BONUS | NODE_DATA, BONUS | CUSTOM_EXPLORATION | SELECTS | LEARNS),
    DirichletNoise: Entry(set(), NO_PRIOR),
    PUCT: Entry(BONUS | EXPANSION | NODE_DATA, _PRIOR_CONFLICTS),
    Transpositions: Entry(NODE_DATA, SELECTS | LEARNS | HIDDEN_STATE),
    PriorKnowledge: _HEURISTIC_VALUE,
    RAVE: _MOVE_STATISTICS,
    ProgressiveBias: _HEURISTIC_VALUE,
    ProgressiveHistory: _MOVE_STATISTICS,
    MAST: _MOVE_AVERAGES,
    NGram: _MOVE_AVERAGES,
    LastGoodReply: Entry(set(), ROLLS_OUT | LEARNS),
    HeuristicRollout: Entry(set(), ROLLS_OUT),
    ValueFunction: Entry(EVALUATION, EVALUATION | ROLLS_OUT | PLAYER_SCORES),
    KnowledgeBased: Entry(EVALUATION, EVALUATION | ROLLS_OUT | PLAYER_SCORES | NO_DISTANCES),
    SecureChild: Entry(FINAL_MOVE, FINAL_MOVE | CUSTOM_FINAL_MOVE),
    Temperature: Entry(FINAL_MOVE, FINAL_MOVE | CUSTOM_FINAL_MOVE),
    RobustMax: Entry(FINAL_MOVE | STOPPING, FINAL_MOVE | CUSTOM_FINAL_MOVE | STOPS),
    Solver: Entry(STOPPING | NODE_DATA | PRUNING, _SOLVER_CONFLICTS | ONE_PLAYER),
    ScoreBounds: Entry(STOPPING | NODE_DATA | PRUNING, _SOLVER_CONFLICTS | MODEL),
    BreadthFirst: Entry(
        NODE_DATA,
        EXPANSION
        | PRUNING
        | SELECTS
        | LEARNS
        | MODEL
        | CUSTOM_EDGES
        | CHANCE
        | FRAME_BUDGET
        | WIDENING,
    ),
    TimeBudget: Entry(set(), FRAME_BUDGET),
    TreeReuse: Entry(set(), MACROS | NODE_DATA | MULTIPLE_TREES | PLAYER_SCORES | WIDENING),
    LeafParallel: _PARALLEL,
    TreeParallel: _PARALLEL,
    PolicyValue: Entry(
        BONUS | EXPANSION | NODE_DATA | NETWORK,
        _PRIOR_CONFLICTS | ROLLS_OUT | CUSTOM_BACKUP | PLAYER_SCORES | FRAME_BUDGET,
    ),
    ProgressiveWidening: Entry(WIDENING, MODEL),
    Inertia: Entry(set(), TURNS | FRAME_BUDGET),
    Hybrid: Entry(set(), NO_HEURISTIC | CHANCE | OPPONENT | FRAME_BUDGET),
    RootParallel: Entry(MULTIPLE_TREES, FRAME_BUDGET | OPTIONS),
}
_ENTRIES = [*COMPATIBILITY.values(), Entry(set(), set())]  # a user-defined tool comes last


def get_rank(tool: Tool) -> int:
    """Return the index of the tool's row in the table."""
    matches = (rank for rank, cls in enumerate(COMPATIBILITY) if isinstance(tool, cls))
    return next(matches, len(COMPATIBILITY))


def check_planner(planner: Planner, tools: Sequence[Tool]) -> None:
    """Raise a ValueError if one of `tools` conflicts with `planner` or with another tool."""
    for index, tool in enumerate(tools):
        name, others = type(tool).__name__, [*tools[:index], *tools[index + 1 :]]
        if type(tool) in map(type, others):
            raise ValueError(f"{name} is listed twice")
        _check_conflicts(others, name, _ENTRIES[get_rank(tool)].traits)
    traits = _select_traits(
        (CUSTOM_SELECTION, planner.selection is not None),
        (CUSTOM_ROLLOUT, not isinstance(planner.rollout, str)),
        (CUSTOM_BACKUP, not isinstance(planner.backup, str | None)),
        (CUSTOM_EXPLORATION, planner.exploration is not None),
        (CUSTOM_FINAL_MOVE, planner.final_move != "visits"),
        (FRAME_BUDGET, planner.frame_budget),
        (MACROS, planner.longest_macro > 1),
        (MODEL, isinstance(planner, CTWPlanner)),
        (CUSTOM_EDGES, isinstance(planner, MacroUCT)),
        (OPTIONS, isinstance(planner, MacroUCT) and planner.options),
        (NO_PRIOR, not any(isinstance(tool, PUCT | PolicyValue) for tool in tools)),
    )
    _check_conflicts(tools, planner.label, traits)


def check_game(game: CheckedGame, planner: Planner, tools: Sequence[Tool]) -> None:
    """Raise a ValueError if one of `tools` conflicts with `game`."""
    traits = _select_traits(
        (CHANCE, game.has_chance),
        (TURNS, game.has_turns),
        (OPPONENT, game.has_opponent),
        (ONE_PLAYER, not game.has_opponent),
        (PLAYER_SCORES, game.player_scores),
        (MAX_N, game.player_scores and planner.backup != "paranoid"),
        (NO_DISTANCES, not game.distances),
        (NO_HEURISTIC, not game.steps_to_win),
        (HIDDEN_STATE, not game.key_is_state),
    )
    _check_conflicts(tools, game.name, traits)


def _select_traits(*conditions: tuple[Traits, object]) -> Traits:
    return {trait for traits, condition in conditions if condition for trait in traits}


def _check_conflicts(tools: Sequence[Tool], owner: str, traits: Traits) -> None:
    for tool in tools:
        if conflicts := _ENTRIES[get_rank(tool)].conflicts & traits:
            name = type(tool).__name__
            raise ValueError(f"{name} cannot be used with {owner}, which {min(conflicts)}")
