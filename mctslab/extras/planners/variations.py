"""The four steps of `Adaptive`: each simulation evaluates one variation of the best plan so far.

The tree is a cache of states. A node on the plan holds the state after a prefix of the plan, so a
variation is played only from its *fork*: the first step at which it differs from the plan.
"""

from typing import NamedTuple

import numpy as np

from mctslab._jit.compilation import jitable, piece
from mctslab._jit.generator import below, uniform
from mctslab.search.backup import count_visit
from mctslab.search.lookahead import SCRATCH, Lookahead
from mctslab.search.nodes import LONGEST_MACRO, NONE, ROOT, GrowingTree

RELATIVE_TOLERANCE = 1e-12  # sums of the same rewards can differ by rounding

STATUS = np.dtype(
    [
        ("plan_return", "f8"),
        ("plan_steps", "i8"),  # the plan's steps until the game ends or the horizon is reached
        ("fork", "i8"),  # the trial equals the plan before this step
        ("fork_node", "i8"),  # the deepest node on the plan that is not past the fork
        ("rollout_steps", "i8"),  # played by the trial's rollout
    ]
)


@jitable
def get_run_length(actions: np.ndarray, start: int) -> int:
    """Return how many consecutive entries from `start` equal `actions[start]`."""
    stop = start + 1
    while stop < len(actions) and actions[stop] == actions[start]:
        stop += 1
    return stop - start


@piece
class Variations(NamedTuple):
    hold_lengths: np.ndarray  # the lengths that a new hold may have
    edit_probability: float
    shift_probability: float
    plan: np.ndarray  # an action for each step to the horizon, or NONE if there is no plan yet
    trial: np.ndarray  # the variation that this simulation plays
    plan_nodes: np.ndarray  # plan_nodes[t] is a node with the plan's state after t steps, or NONE
    status: np.ndarray  # one STATUS

    def sample_trial(self, tree: GrowingTree, rng: np.ndarray) -> None:
        """Fill `trial`. The first trial is the plan itself, whose return is evaluated again."""
        self.copy_plan(tree, 0, 0)
        if tree.nodes[ROOT].visits == 0:
            if self.plan[0] == NONE:
                self.write_holds_to_horizon(tree, 0, rng)
            return
        fork = below(rng, self.status[0].plan_steps)
        if uniform(rng) >= self.edit_probability:
            self.write_holds_to_horizon(tree, fork, rng)
        elif uniform(rng) >= self.shift_probability:  # overwrite
            self.write_hold(tree, fork, rng)
        elif below(rng, 2):  # insert
            self.copy_plan(tree, self.write_hold(tree, fork, rng), fork)
        else:  # delete
            self.copy_plan(tree, fork, fork + self.sample_hold_length(rng))
        while fork + 1 < self.status[0].plan_steps and self.trial[fork] == self.plan[fork]:
            fork += 1
        self.status[0].fork = fork

    def sample_hold_length(self, rng: np.ndarray) -> int:
        return self.hold_lengths[below(rng, len(self.hold_lengths))]

    def write_hold(self, tree: GrowingTree, start: int, rng: np.ndarray) -> int:
        """Write a random hold into the trial at `start`. Return the step after it."""
        action = below(rng, tree.n_actions)
        stop = min(start + self.sample_hold_length(rng), tree.horizon)
        for step in range(start, stop):
            self.trial[step] = action
        return stop

    def write_holds_to_horizon(self, tree: GrowingTree, start: int, rng: np.ndarray) -> None:
        while start < tree.horizon:
            start = self.write_hold(tree, start, rng)

    def copy_plan(self, tree: GrowingTree, start: int, source: int) -> None:
        """Copy `plan[source:]` to `trial[start:]`, padded with the plan's last action."""
        for step in range(start, tree.horizon):
            self.trial[step] = self.plan[min(step - start + source, tree.horizon - 1)]

    def select(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        """Return the child on the path to `fork_node`."""
        child = self.status[0].fork_node
        while tree.nodes[child].parent != node:
            child = tree.nodes[child].parent
        return child

    def expand(self, tree: GrowingTree, node: int, rng: np.ndarray) -> int:
        """At `fork_node`, add the edge to the fork or, if it is at the fork, the new hold."""
        if node == ROOT:
            self.sample_trial(tree, rng)
            step = self.status[0].fork
            while self.plan_nodes[step] == NONE:
                step -= 1
            self.status[0].fork_node = self.plan_nodes[step]
        if node != self.status[0].fork_node:
            return NONE
        depth = tree.nodes[node].depth
        length = self.status[0].fork - depth or get_run_length(self.trial, depth)
        child = tree.add_child(node, self.trial[depth], min(length, LONGEST_MACRO))
        for step in range(tree.nodes[child].length):
            tree.macros[child, step] = self.trial[depth + step]
        return child

    def roll_out(self, tree: GrowingTree, node: int, game: Lookahead, rng: np.ndarray) -> float:
        depth, old_step_count = tree.nodes[node].depth, game.steps_played[0]
        for step in range(depth, tree.horizon):
            game.actions[step - depth] = self.trial[step]
        future, _ = game.play(node, SCRATCH, tree.horizon - depth)
        self.status[0].rollout_steps = game.steps_played[0] - old_step_count
        return future

    def back_up(self, tree: GrowingTree, node: int, future: float) -> None:
        """Set each edge's value to its best return. A trial that is no worse becomes the plan."""
        status, leaf, depth = self.status[0], node, tree.nodes[node].depth
        while node != NONE:
            edge = tree.nodes[node]
            future = count_visit(tree, node, future, 1.0)
            edge.value = edge.reward + tree.discounts[edge.length] * edge.highest
            node = edge.parent
        # Accepting ties lets the plan make a random walk where all returns are equal.
        is_accepted = future >= status.plan_return - RELATIVE_TOLERANCE * abs(future)
        if is_accepted:
            status.plan_return, status.plan_steps = future, depth + status.rollout_steps
            for step in range(status.fork, tree.horizon):
                self.plan[step], self.plan_nodes[step + 1] = self.trial[step], NONE
        if is_accepted or depth <= status.fork:
            self.plan_nodes[depth] = leaf
        status.rollout_steps = 0  # the next simulation may have no rollout
