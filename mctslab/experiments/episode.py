"""The result of playing one episode."""

from dataclasses import dataclass, field
from functools import cached_property

from mctslab.experiments.checkpoints import SavedMemory
from mctslab.experiments.packing import Packed, unpack_sequence
from mctslab.experiments.schema import AttributesByDigest, EpisodeSettings, hash_json
from mctslab.extensions import load_extension


@dataclass(frozen=True)
class Episode:
    """One game played by one planner, as `play` and `load_episodes` return it.

    Two episodes are equal if their settings, seeds and steps are equal.

    Parameters
    ----------
    game, planner : str
        The labels.
    seed : int
        The seed of the game's start state and of every decision.
    score : float
        The sum of the rewards.
    ended : {"game over", "frame cap"} or None
        Why the episode ended, or None if it is unfinished.
    steps, frames : int
        The numbers of decisions made and of frames played.
    lookahead_frames : int
        The number of frames that the searches simulated.
    seconds : float
        The wall-clock duration.
    made_with : dict of str
        The versions of Python and of the packages, and the processor architecture.
    settings : dict
        Everything that determines the episode except the seed. See docs/store.md.
    packed_actions, packed_rewards, packed_lengths : dict
        The run-length encodings of `actions`, `rewards` and `lengths`.
    memory : list or bytes, optional
        The planner's memory in an unfinished episode: JSON data in a one-element list, which a
        checkpoint stores, or else a pickle, which is only passed between workers.
    attributes : dict, optional
        For each "code" digest in `settings`, the scalar attributes of the digested object.

    Attributes
    ----------
    actions : tuple of int
        The action of each step.
    rewards : tuple of float
        The reward of each step.
    lengths : tuple of int
        For each step, the length of the macro that its action started.
    key : str
        The hash of `settings`. Only episodes with equal keys may be pooled.
    """

    game: str = field(compare=False)
    planner: str = field(compare=False)
    seed: int
    score: float
    ended: str | None
    steps: int
    frames: int
    lookahead_frames: int = field(compare=False)
    seconds: float = field(compare=False)
    made_with: dict[str, str] = field(compare=False, repr=False)
    settings: EpisodeSettings = field(hash=False, repr=False)
    # Decoded lazily, so that loading a score table takes no time per step.
    packed_actions: Packed[int] = field(hash=False, repr=False)
    packed_rewards: Packed[float] = field(hash=False, repr=False)
    packed_lengths: Packed[int] = field(hash=False, repr=False)
    memory: SavedMemory | None = field(default=None, compare=False, repr=False)
    attributes: AttributesByDigest = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def actions(self) -> tuple[int, ...]:
        """The action of each step."""
        return unpack_sequence(self.packed_actions)

    @cached_property
    def rewards(self) -> tuple[float, ...]:
        """The reward of each step."""
        return unpack_sequence(self.packed_rewards)

    @cached_property
    def lengths(self) -> tuple[int, ...]:
        """For each step, the length of the macro that its action started."""
        return unpack_sequence(self.packed_lengths)

    @cached_property
    def key(self) -> str:
        """The hash of `settings`. Only episodes with equal keys may be pooled."""
        return hash_json(self.settings)

    def _repr_mimebundle_(self, **options: object) -> object:
        try:
            player = load_extension("Player")(self)
        except ValueError as error:  # a stored episode of a user-defined game
            return {"text/plain": f"{self!r}\nml.lab.Player cannot replay it: {error}"}
        return player._repr_mimebundle_(**options)
