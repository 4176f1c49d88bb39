"""Play, store and audit episodes, alone or in grids. See docs/running.md."""

from mctslab.experiments.audit import Audit, verify
from mctslab.experiments.cell import Cell
from mctslab.experiments.cluster import Cluster
from mctslab.experiments.cost import Cost
from mctslab.experiments.episode import Episode
from mctslab.experiments.playing import play
from mctslab.experiments.running import (
    EpisodesFailed,
    NotConfirmed,
    estimate,
    grid,
    run,
    run_cells,
)
from mctslab.experiments.tables import load_cells, load_episodes, load_scores
from mctslab.experiments.trajectories import load_trajectories

__all__ = [
    "Audit",
    "Cell",
    "Cluster",
    "Cost",
    "Episode",
    "EpisodesFailed",
    "NotConfirmed",
    "estimate",
    "grid",
    "load_cells",
    "load_episodes",
    "load_scores",
    "load_trajectories",
    "play",
    "run",
    "run_cells",
    "verify",
]
