"""The two sources of randomness in self-play: noise on the root's priors, and a sampled move."""

import bisect
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mctslab import checks
from mctslab._jit.generator import generator, uniform
from mctslab.search.tree import ChooseChild
from mctslab.settings import REQUIRED, setting
from mctslab.toolbox.builder import SearchBuilder
from mctslab.toolbox.portable_math import compute_exp, compute_log
from mctslab.toolbox.tool import BaseTool

MIN_PARAMETER = 1e-6  # of `alpha` and `temperature`, which are divisors


def draw_log_gamma(rng: np.ndarray, shape: float) -> float:
    """Return the logarithm of a Gamma(`shape`) variate, which itself could underflow.

    It multiplies a Gamma(shape + 1) variate (Marsaglia and Tsang, 2000) by U ** (1 / shape).
    """
    offset = shape + 2 / 3
    while True:
        x, y = 2 * uniform(rng) - 1, 2 * uniform(rng) - 1
        if not 0 < (square_radius := x * x + y * y) < 1:
            continue
        normal = x * math.sqrt(-2 * compute_log(square_radius) / square_radius)
        if (root := 1 + normal / math.sqrt(9 * offset)) <= 0:
            continue
        cube, log_cube = root * root * root, 3 * compute_log(root)
        if compute_log(1 - uniform(rng)) < normal * normal / 2 + offset * (1 - cube + log_cube):
            return compute_log(offset) + log_cube + compute_log(1 - uniform(rng)) / shape


def compute_softmax(logits: Sequence[float]) -> list[float]:
    maximum = max(logits)
    weights = [compute_exp(logit - maximum) for logit in logits]
    total = math.fsum(weights)
    return [weight / total for weight in weights]


@dataclass(frozen=True)
class DirichletNoise(BaseTool):
    """Mixes a Dirichlet sample into the root's priors. It needs `PolicyValue` or `PUCT`.

    Parameters
    ----------
    alpha : float
        The concentration of each legal action, from 1e-6 to 1e6. A smaller value puts the noise on
        fewer actions. About 10 divided by the number of legal actions is usual.
    fraction : float, default 0.25
        The root's priors become ``(1 - fraction) * priors + fraction * noise``.
    """

    alpha: float = setting(REQUIRED, checks.check_real, MIN_PARAMETER, 1 / MIN_PARAMETER)
    fraction: float = setting(0.25, checks.check_real, 0, 1)

    def fit(self, builder: SearchBuilder) -> None:
        game, search = builder.game, builder.search
        rng = generator("noise", search.seed, search.history.decision)
        legal = np.array(game.legal_actions(search.state)) - game.actions.start
        builder.root_noise[legal] = compute_softmax(
            [draw_log_gamma(rng, self.alpha) for _ in legal]
        )
        builder.noise_fraction = self.fraction


def _check_decisions(name: str, value: object) -> int | None:
    return None if value is None else checks.check_integer(name, value, 0)


@dataclass(frozen=True)
class Temperature(BaseTool):
    """Samples the move to play, with probability proportional to ``visits ** (1 / temperature)``.

    Parameters
    ----------
    temperature : float, default 1.0
        At least 1e-6. A lower value favours the most visited move more.
    decisions : int, optional
        Sample only in this many decisions of an episode, of all players together, and then play the
        most visited move. By default every move is sampled.
    """

    temperature: float = setting(1.0, checks.check_real, MIN_PARAMETER)
    decisions: int | None = setting(None, _check_decisions)

    def fit(self, builder: SearchBuilder) -> None:
        search, decision = builder.search, builder.search.history.decision
        if self.decisions is None or decision < self.decisions:
            search.choose_child = functools.partial(
                self._sample_child, search.choose_child, search.seed, decision
            )

    def _sample_child(
        self, default: ChooseChild, seed: int, decision: int, nodes: np.ndarray, children: list[int]
    ) -> int:
        """Sample at depth 0. The draw depends on the parent alone, so every call repeats it."""
        parent = int(nodes["parent"][children[0]])
        if nodes["depth"][parent] > 0:
            return default(nodes, children)
        visits = nodes["visits"][children].tolist()
        probabilities = compute_softmax([compute_log(count) / self.temperature for count in visits])
        cumulative = list(itertools.accumulate(probabilities))
        draw = uniform(generator("temperature", seed, decision, parent)) * cumulative[-1]
        return children[bisect.bisect(cumulative, draw, hi=len(children) - 1)]
