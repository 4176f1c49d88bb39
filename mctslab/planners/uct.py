"""UCT (thesis, section 2.7), and CA-k: UCT whose every edge holds one action for k steps."""

from dataclasses import dataclass

from mctslab import checks
from mctslab.search.expansion import ConstantLength
from mctslab.search.nodes import GrowingTree
from mctslab.search.planner import Planner
from mctslab.search.tree import History
from mctslab.settings import REQUIRED, setting

MAX_LENGTH = 1024


@dataclass(frozen=True, repr=False)
class UCT(Planner):
    """UCT without macro actions: each edge plays one action for one step (thesis, section 2.7).

    Examples
    --------
    >>> game = ml.make("shooter")
    >>> tree = ml.UCT(simulations=50).search(game, game.reset(seed=0))
    >>> tree.simulations, tree.length
    (50, 1)
    """

    longest_macro = 1

    def expansion(self, tree: GrowingTree, history: History) -> ConstantLength:
        return ConstantLength(1)


@dataclass(frozen=True, repr=False)
class CA(Planner):
    """Constant Action, CA-k: UCT in which each edge repeats one action for `k` steps.

    Parameters
    ----------
    k : int
        The macro length in steps, from 1 to 1,024. CA(1) is UCT.

    Examples
    --------
    >>> game = ml.make("shooter")
    >>> ml.CA(8, simulations=50).search(game, game.reset(seed=0)).length
    8
    """

    k: int = setting(REQUIRED, checks.check_integer, 1, MAX_LENGTH)

    @property
    def longest_macro(self) -> int:  # type: ignore[override]
        return self.k

    def expansion(self, tree: GrowingTree, history: History) -> ConstantLength:
        return ConstantLength(self.k)

    def _get_default_label(self) -> str:
        return f"{type(self).__name__}{self.k}"
