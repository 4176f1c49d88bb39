"""The tree, the one search loop, and its default steps. The planners are in mctslab.planners."""

from mctslab.search.agent import Agent, Decision
from mctslab.search.lookahead import Lookahead
from mctslab.search.memory import from_plain, to_plain
from mctslab.search.nodes import GrowingTree
from mctslab.search.planner import Planner
from mctslab.search.steps import Backup, Expansion, Rollout, Selection
from mctslab.search.tree import History, Tree

__all__ = [
    "Agent",
    "Backup",
    "Decision",
    "Expansion",
    "GrowingTree",
    "History",
    "Lookahead",
    "Planner",
    "Rollout",
    "Selection",
    "Tree",
    "from_plain",
    "to_plain",
]
