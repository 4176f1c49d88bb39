"""How well CTW predicts a planner's actions (thesis, section 5.4.1)."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mctslab.ctw import CTW
from mctslab.replication.study import Study

type Trajectories = Sequence[Sequence[int]]


def compute_bits_per_action(trajectories: Trajectories, n_actions: int, depth: int) -> float:
    """Return the mean log loss of a CTW that learns online. Uniform play costs log2(n_actions)."""
    ctw, log_probability = CTW(n_actions, depth), 0.0
    for actions in trajectories:
        ctw.restart()
        ctw.extend(actions)
        log_probability += ctw.log_probability
    return -log_probability / math.log(2) / sum(map(len, trajectories))


def compute_accuracies(
    training: Trajectories, held_out: Trajectories, n_actions: int, depth: int
) -> Iterator[dict[str, float]]:
    """Yield the fraction of each held-out episode's actions that CTW and two baselines predict.

    CTW continues to learn within a held-out episode, and is reverted before the next.
    """
    ctw = CTW(n_actions, depth)
    for actions in training:
        ctw.extend(actions)
        ctw.restart()
    ((mode, _),) = Counter(action for actions in training for action in actions).most_common(1)
    for actions in held_out:
        hit_counts = dict.fromkeys(("CTW", "most common action", "repeat the last"), 0)
        for previous, action in zip((mode, *actions), actions, strict=False):
            predictions = ctw.predict().argmax(), mode, previous
            for predictor, prediction in zip(hit_counts, predictions, strict=True):
                hit_counts[predictor] += int(prediction == action)
            ctw.update(action)
        for _ in actions:
            ctw.revert()
        yield {predictor: count / len(actions) for predictor, count in hit_counts.items()}


def compute_ca1_accuracies(study: Study, per_frame: bool = False) -> pd.DataFrame:
    """Return the accuracies as scores, on the second half of CA1's episodes in each toy game.

    With `per_frame`, the sequence has an action for each frame, and otherwise one for each step.
    """
    cells = [cell for cell in study.make_toy_cells() if cell.labels[1] == "CA1"]
    depth, rows = int(study.tuned_settings["depth"]), []
    for cell, episodes in zip(cells, study.load_episodes(cells), strict=True):
        repeats = cell.game.frames_per_step if per_frame else 1
        trajectories = [np.repeat(episode.actions, repeats).tolist() for episode in episodes]
        if half := len(trajectories) // 2:
            training, held_out = trajectories[:half], trajectories[half:]
            for accuracies in compute_accuracies(training, held_out, cell.game.n_actions, depth):
                rows += [(cell.labels[0], *item) for item in accuracies.items()]
    return pd.DataFrame(rows, columns=["game", "planner", "score"])
