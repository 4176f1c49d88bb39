"""Converts episodes and trajectories to recordings with distinct titles."""

from collections.abc import Iterable, Sequence
from typing import Any

from mctslab.experiments import Episode
from mctslab.experiments.playing import get_reference_game, replay_actions
from mctslab.experiments.tables import make_titles
from mctslab.experiments.trajectories import Trajectory
from mctslab.registry import make
from mctslab.search import Agent
from mctslab.viz.recording import Recording

MAX_RECORDINGS = 100

type Replayable = Episode | Trajectory | Sequence[Episode | Trajectory]


def make_recordings(
    arguments: Iterable[Replayable], game: object = None, planner: Agent | None = None
) -> list[Recording]:
    # Not isinstance, since a Trajectory is a subclass of tuple.
    lists: list[Any] = [item if type(item) in (list, tuple) else [item] for item in arguments]
    items = [item for sequence in lists for item in sequence]
    if not 1 <= len(items) <= MAX_RECORDINGS:
        raise ValueError(f"episodes must have 1 to {MAX_RECORDINGS} items, not {len(items):,}")
    recordings = [
        _replay_trajectory(item, game)
        if isinstance(item, Trajectory)
        else Recording.from_episode(item, game, planner)
        for item in items
    ]
    episodes = [item for item in items if isinstance(item, Episode)]
    episode_recordings = [recording for recording in recordings if recording.episode]
    for recording, title in zip(episode_recordings, make_titles(episodes), strict=True):
        recording.title = title
    return recordings


def _replay_trajectory(trajectory: Trajectory, source_game: object) -> Recording:
    name, seed, actions = trajectory.game, trajectory.seed, trajectory.actions
    game = get_reference_game(make(name if source_game is None else source_game))
    recording = Recording(game, None, seed, f"{trajectory.source} on {name}, seed {seed}")
    if not actions:
        raise ValueError(f"the trajectory of {name} with seed={seed} has no actions")
    if invalid := set(actions).difference(recording.checked_game.actions):
        raise ValueError(f"the trajectory's actions {sorted(invalid)} are invalid in {name}")
    _, rewards, done = replay_actions(game, game.reset(seed), actions)
    if len(rewards) < len(actions):
        raise ValueError(
            f"{name} ends after {len(rewards):,} of this trajectory's {len(actions):,} steps. "
            "If it was played in another version or with other options, pass that as game="
        )
    for action, reward in zip(actions, rewards, strict=True):
        recording.append_step(action, reward, 1)
    recording.end_reason = "game over" if done else "stopped"
    return recording
