"""The standard MCTS toolbox, as tools that combine with any planner. See docs/toolbox.md."""

from mctslab.toolbox.astar import TBAStar
from mctslab.toolbox.bellemare import bellemare_uct
from mctslab.toolbox.bounds import PUCT, UCB1Tuned
from mctslab.toolbox.breadth_first import BreadthFirst
from mctslab.toolbox.budgets import RootParallel, TimeBudget
from mctslab.toolbox.combined import Combined, combine
from mctslab.toolbox.duel import Duel
from mctslab.toolbox.final_moves import RobustMax, SecureChild
from mctslab.toolbox.knowledge import (
    HeuristicRollout,
    KnowledgeBased,
    PriorKnowledge,
    ProgressiveBias,
    ValueFunction,
)
from mctslab.toolbox.matches import match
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
from mctslab.toolbox.training_data import TrainingData, compute_training_data
from mctslab.toolbox.transpositions import Transpositions
from mctslab.toolbox.widening import ProgressiveWidening

__all__ = [
    "MAST",
    "PUCT",
    "RAVE",
    "BreadthFirst",
    "Combined",
    "DirichletNoise",
    "Duel",
    "HeuristicRollout",
    "Hybrid",
    "Inertia",
    "KnowledgeBased",
    "LastGoodReply",
    "LeafParallel",
    "NGram",
    "PolicyValue",
    "PriorKnowledge",
    "ProgressiveBias",
    "ProgressiveHistory",
    "ProgressiveWidening",
    "RobustMax",
    "RootParallel",
    "ScoreBounds",
    "SecureChild",
    "Solver",
    "TBAStar",
    "Temperature",
    "TimeBudget",
    "Tool",
    "TrainingData",
    "Transpositions",
    "TreeParallel",
    "TreeReuse",
    "UCB1Tuned",
    "ValueFunction",
    "bellemare_uct",
    "combine",
    "compute_training_data",
    "match",
]
