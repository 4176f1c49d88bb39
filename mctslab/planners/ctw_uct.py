"""The four planners whose macros come from a CTW model (thesis, chapter 4).

Algorithm 3 is the search loop that all planners share, with one block of its own:

    stop at the horizon, roll out from a leaf      `simulate`, in search/loop.py
    if number of simulations = t_add: add a macro  `LikelySequences.expand`, below
    choose a child by UCB1, and play its macro     `simulate`
    ctw.update(m) going down, remove(m) going up   `learn_path`, only where a macro is added
    update N and V                                 `simulate`
"""

from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from mctslab import checks
from mctslab._jit.compilation import jitable, piece
from mctslab._jit.generator import below, uniform
from mctslab.ctw.context_tree import ContextTree
from mctslab.planners.ctw_training import Expert, create_root_model, learn_path, parse_expert
from mctslab.search.nodes import LONGEST_MACRO, NONE, GrowingTree
from mctslab.search.planner import Planner
from mctslab.search.tree import MAX_CONTEXT, History
from mctslab.settings import setting

WIDENING_RULES = ("product", "sum")
MAX_DRAWS = 10_000


@piece
class LikelySequences(NamedTuple):
    """Algorithm 3's block that adds a macro. The comments on the right are its lines."""

    ctw: ContextTree
    t_add: np.ndarray  # t_add[n]: the visits at which a node adds its child number n
    path: np.ndarray  # scratch space
    m: np.ndarray  # the new macro. Its size is the longest allowed
    draws: int  # the limit on "goto 1". A low-entropy model could draw duplicates indefinitely
    threshold: float  # as a probability, 2**-bits: a logarithm would differ between CPUs
    epsilon: float

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        current, ctw, m = tree.nodes[node], self.ctw, self.m
        if current.visits < self.t_add[current.tries]:  # if number of simulations = t_add
            return NONE
        current.tries += 1  # t_add = t_add + (A + B^n)
        learn_path(ctw, tree, node, self.path)
        max_length = min(len(m), tree.horizon - current.depth)
        for _ in range(self.draws):  # 1:
            length, probability = 0, 1.0  # m = []
            while probability > self.threshold and length < max_length:  # while bits < threshold
                if uniform(rng) < self.epsilon:  # if random < epsilon
                    m[length] = below(rng, tree.n_actions)  # m = m + a random action
                else:
                    m[length] = ctw.sample(rng)  # m = m + ctw.next()
                probability *= ctw.update(m[length])  # ctw.update()
                length += 1
            ctw.revert(current.depth)  # ctw.remove(m)
            if not has_child(tree, node, m, length):  # if m in children: goto 1
                return tree.add_sequence(node, m[:length], NONE)  # children.add(m)
        return NONE


@piece
class LikelyRepeats(NamedTuple):
    """The same block for CTW-UCT1: draw an untried action from the model, and hold it."""

    ctw: ContextTree
    t_add: np.ndarray
    path: np.ndarray  # scratch space
    cumulative: np.ndarray  # scratch space
    predictions: np.ndarray  # the model's distribution at each node, cached for all its children
    length: int

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        current = tree.nodes[node]
        if current.tries == tree.n_actions or current.visits < self.t_add[current.tries]:
            return NONE
        if current.tries == 0:
            learn_path(self.ctw, tree, node, self.path)
            for action in range(tree.n_actions):
                self.predictions[node, action] = self.ctw.get_probability(action)
        current.tries += 1
        tree.mark_taken(node, tree.n_actions)
        total = 0.0
        for action in range(tree.n_actions):
            total += 0.0 if tree.taken[action] else self.predictions[node, action]
            self.cumulative[action] = total
        draw, action = uniform(rng) * total, 0
        while tree.taken[action] or self.cumulative[action] < draw:
            action += 1
        return tree.add_child(node, action, self.length)


@jitable
def has_child(tree: GrowingTree, node: int, macro: np.ndarray, length: int) -> bool:
    child = tree.nodes[node].first_child
    while child != NONE:
        if tree.nodes[child].length == length:
            step = 0
            while step < length and tree.macros[child, step] == macro[step]:
                step += 1
            if step == length:
                return True
        child = tree.nodes[child].sibling
    return False


@dataclass(frozen=True, kw_only=True, repr=False)
class CTWPlanner(Planner):
    """The base class of the four planners that sample macros from a CTW model.

    Parameters
    ----------
    expert : Episode, sequence of int, or a list of either, optional
        Trajectories that train the model before play, so that the search tries macros that
        resemble them: results of `ml.play` or `ml.load_trajectories`, or lists of actions. By
        default the model is untrained, and learns only from the path to each node.
    depth : int, default 2
        The length of the model's longest context: how many previous actions it conditions the
        next one on. At most 64. It does not limit the depth of the search tree.
    first_children : int, default 8
        F in the thesis: the number of children that a node adds before progressive widening.
    widening_gap : float, default 2.0
        A in `widening_rule`.
    widening_growth : float, default 1.2
        B in `widening_rule`. At least 1.
    widening_rule : {"product", "sum"}, default "product"
        The number of visits between one child and the next: A * B**n, as in the thesis's section
        4.1.2, or A + B**n, as in its Algorithm 3.
    draws : int, default 4
        How many macros a node may sample to find a new one, at most 10,000. If all are
        duplicates, it adds no child until its next widening. CTW-UCT1 needs only one draw.
    """

    expert: Expert = field(default=(), repr=False)
    depth: int = setting(2, checks.check_integer, 0, MAX_CONTEXT)
    first_children: int = setting(8, checks.check_integer, 1)
    widening_gap: float = setting(2.0, checks.check_real, 0)
    widening_growth: float = setting(1.2, checks.check_real, 1)
    widening_rule: str = field(default="product", metadata={"formerly": "product"})
    draws: int = setting(4, checks.check_integer, 1, MAX_DRAWS, formerly=4)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "expert", parse_expert(self.expert))
        if self.widening_rule not in WIDENING_RULES:
            raise checks.make_unknown_name_error(
                "widening_rule", self.widening_rule, WIDENING_RULES
            )

    def get_widening_schedule(self, child_count: int) -> np.ndarray:
        """Return `t_add`: the visit counts at which a node adds its first children."""
        a, b = self.widening_gap, np.full(child_count, self.widening_growth)
        with np.errstate(over="ignore"):
            if self.widening_rule == "product":
                gaps = np.cumprod(np.append(a, b))
            else:
                gaps = a + np.cumprod(np.append(1, b))
            initial = np.zeros(min(self.first_children, child_count))
            return np.append(initial, np.cumsum(gaps))[:child_count]

    def _create_shared_fields(
        self, tree: GrowingTree, history: History
    ) -> tuple[ContextTree, np.ndarray, np.ndarray]:
        """Return the `ctw`, `t_add` and `path` of either expansion."""
        ctw = create_root_model(cast(tuple, self.expert), self.depth, tree, history)
        return ctw, self.get_widening_schedule(len(tree.nodes)), np.empty(tree.horizon, np.int32)

    def _create_expansion(
        self,
        tree: GrowingTree,
        history: History,
        max_length: int = LONGEST_MACRO,
        bits: float = np.inf,
        epsilon: float = 0.0,
    ) -> LikelySequences:
        shared, macro = self._create_shared_fields(tree, history), np.empty(max_length, np.int32)
        return LikelySequences(*shared, macro, self.draws, 0.5**bits, epsilon)

    def _get_default_label(self) -> str:
        return type(self).__name__.replace("CTWUCT", "CTW-UCT")


@dataclass(frozen=True, kw_only=True, repr=False)
class _FixedLength(CTWPlanner):
    """A CTW planner whose macros all have the same length.

    Parameters
    ----------
    length : int, default 8
        The macro length in steps, from 1 to 64.
    """

    length: int = setting(8, checks.check_integer, 1, LONGEST_MACRO)


class CTWUCT1(_FixedLength):
    """CTW-UCT1: each macro repeats one action. The model orders the expansion of the actions."""

    def expansion(self, tree: GrowingTree, history: History) -> LikelyRepeats:
        shared = self._create_shared_fields(tree, history)
        predictions = np.empty((len(tree.nodes), tree.n_actions))
        return LikelyRepeats(*shared, np.empty(tree.n_actions), predictions, self.length)


class CTWUCT2(_FixedLength):
    """CTW-UCT2: each macro is a sequence of `length` actions, sampled from the model."""

    def expansion(self, tree: GrowingTree, history: History) -> LikelySequences:
        return self._create_expansion(tree, history, max_length=self.length)


@dataclass(frozen=True, kw_only=True, repr=False)
class _BitBounded(CTWPlanner):
    """A CTW planner whose macros are bounded by their code length.

    Parameters
    ----------
    threshold : int, default 12
        The code length in bits at which a macro ends: actions are appended until its probability
        under the model is at most 2**-threshold, or it has 64 steps. A higher threshold or a more
        predictable sequence gives a longer macro. From 1 to 1,000.
    """

    threshold: int = setting(12, checks.check_integer, 1, 1000)


class CTWUCT3(_BitBounded):
    """CTW-UCT3: each macro is sampled from the model until its code length is `threshold` bits."""

    def expansion(self, tree: GrowingTree, history: History) -> LikelySequences:
        return self._create_expansion(tree, history, bits=self.threshold)


@dataclass(frozen=True, kw_only=True, repr=False)
class CTWUCT(_BitBounded):
    """CTW-UCT: UCT with macros that are sampled from a model of an expert (thesis, chapter 4).

    The model is context tree weighting, which predicts the next action from the previous `depth`.
    This is CTW-UCT3 with epsilon-random actions. The game may have at most 256 actions.

    Parameters
    ----------
    epsilon : float, default 0.1
        The probability that an action of a new macro is uniformly random, and not the model's.

    Examples
    --------
    >>> game = ml.make("shooter")
    >>> planner = ml.CTWUCT(expert=[1, 3] * 200, epsilon=0, simulations=20)
    >>> tree = planner.search(game, game.reset(seed=0))
    >>> tree.simulations, tree.length > 1
    (20, True)
    """

    epsilon: float = setting(0.1, checks.check_real, 0, 1)

    def expansion(self, tree: GrowingTree, history: History) -> LikelySequences:
        return self._create_expansion(tree, history, bits=self.threshold, epsilon=self.epsilon)
