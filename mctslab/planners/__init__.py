"""The thesis's planners, with a module for each family. See docs/planners.md."""

from mctslab.planners.ctw_uct import CTWUCT, CTWUCT1, CTWUCT2, CTWUCT3
from mctslab.planners.random import Random
from mctslab.planners.uct import CA, UCT
from mctslab.planners.vts import VTS

__all__ = ["CA", "CTWUCT", "CTWUCT1", "CTWUCT2", "CTWUCT3", "UCT", "VTS", "Random"]
