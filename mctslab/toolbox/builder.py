"""One search while tools are fitted to it."""

from collections.abc import Callable
from typing import cast

import numpy as np

from mctslab.extras.steps.builder import StepBuilder
from mctslab.search import Planner
from mctslab.search.driver import Search
from mctslab.search.steps import Backup, Rollout
from mctslab.toolbox.scoring import Bound, Estimate, LearningEstimate, MeanEstimate, ScoredSelection


class SearchBuilder(StepBuilder):
    """Adds the two terms of selection, and the function that runs the search.

    An attribute must not refer back to the builder. Such a cycle would keep each search's
    arrays until the garbage collector runs, which may be gigabytes later.
    """

    def __init__(self, planner: Planner, search: Search) -> None:
        super().__init__(planner, search)
        self.simulations = planner.get_simulation_limit(self.game)
        self.estimate: Estimate = MeanEstimate()
        # It is UCB1 wherever it is used: compatibility.py refuses a custom selection there.
        self.bound = cast(Bound, search.steps.selection)
        self.run: Callable[[int], None] = search.run
        self.root_noise, self.noise_fraction = np.zeros(self.game.n_actions), 0.0  # for priors
        self.leaf_steps: tuple[Rollout, Backup] | None = None  # they replace the assembled ones

    def add_estimate(self, estimate: LearningEstimate) -> None:
        """Select by `estimate`, which may wrap the current one, and add it to the learners."""
        self.estimate = estimate
        self.learners.append(estimate)

    def assemble(self) -> None:
        steps = self.search.steps
        if type(self.estimate) is not MeanEstimate or self.bound is not steps.selection:
            self.search.steps = steps._replace(selection=ScoredSelection(self.estimate, self.bound))
        super().assemble()
        if self.leaf_steps:
            rollout, backup = self.leaf_steps
            self.search.steps = self.search.steps._replace(rollout=rollout, backup=backup)
