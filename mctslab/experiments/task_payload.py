"""A game and a planner, serialized for a worker that may share no file system with the client."""

import copy
from dataclasses import dataclass

from mctslab._jit import serialization
from mctslab.experiments.cell import AnyGame, Cell
from mctslab.experiments.episode import Episode
from mctslab.experiments.identity import Identity
from mctslab.experiments.playing import advance_episode
from mctslab.experiments.schema import EpisodeSettings
from mctslab.search import Agent


@dataclass(frozen=True)
class TaskPayload:
    """`client_versions` is the part of `settings` that depends on the client's installation."""

    game: bytes
    planner: bytes
    settings: EpisodeSettings
    client_versions: dict[str, object]

    @classmethod
    def from_cell(cls, cell: Cell, settings: EpisodeSettings, run_id: str) -> TaskPayload:
        try:
            game, planner = (serialization.dumps(obj, run_id) for obj in (cell.game, cell.planner))
            payload = cls(game, planner, settings, _get_versions(cell.game, cell.planner))
            payload.deserialize()  # some objects can be pickled but not unpickled
        except Exception as error:  # a user's __reduce__ or __setstate__ may raise anything
            cause = f"{type(error).__name__}: {error}"
            raise TypeError(f"{cell.title} cannot be copied to a worker: {cause}") from error
        return payload

    def deserialize(self) -> tuple[AnyGame, Agent]:
        """Return new copies of the game and the planner, which no other episode has used."""
        game, planner = (
            copy.deepcopy(serialization.loads(content)) for content in (self.game, self.planner)
        )
        for name, worker_value in _get_versions(game, planner).items():
            if worker_value != (client_value := self.client_versions[name]):
                raise ValueError(
                    f"the worker's {name} is {worker_value}, and the client's is {client_value}: "
                    "install the same mctslab and ale-py on both"
                )
        return game, planner

    def play_slice(self, seed: int, checkpoint: Episode | None, seconds: float) -> Episode:
        return advance_episode(*self.deserialize(), self.settings, seed, checkpoint, seconds)


def _get_versions(game: AnyGame, planner: Agent) -> dict[str, object]:
    return dict(Identity(game, planner, max_frames=0, digests=False).settings)
