"""Plays one episode, either completely or one time slice at a time."""

import dataclasses
import functools
import itertools
import math
import platform
import time
import warnings
import weakref
from collections.abc import Hashable, Iterable, Iterator, Sequence
from importlib import metadata
from typing import Any, Protocol

from mctslab import checks
from mctslab.experiments import identity
from mctslab.experiments.cell import DEFAULT_MAX_FRAMES, AnyGame, Cell
from mctslab.experiments.checkpoints import (
    InexactMemoryError,
    SavedMemory,
    restore_memory,
    save_memory,
)
from mctslab.experiments.digest import Digest
from mctslab.experiments.episode import Episode
from mctslab.experiments.packing import pack_sequence
from mctslab.experiments.schema import EpisodeSettings
from mctslab.games.checked_game import CheckedGame, checked
from mctslab.games.purity import check_reset, guard_purity
from mctslab.provenance import is_built_in
from mctslab.registry import make
from mctslab.search import Agent, Decision, History
from mctslab.search.agent import TreeAgent, get_label
from mctslab.search.tree import MAX_CONTEXT

# The game and planner of each episode from `play`, by id, so that an episode remains pure data.
_episode_objects: dict[int, tuple[AnyGame, Agent]] = {}
# The game and state at the end of this process's last slice, so that the next needs no replay.
_resume_cache: dict[Hashable, tuple[AnyGame, object]] = {}


class MismatchError(ValueError):
    """A recomputed value differs from the stored one."""


class MoveHistory(Protocol):
    """The action and the macro length of each step played."""

    @property
    def actions(self) -> Sequence[int]: ...

    @property
    def lengths(self) -> Sequence[int]: ...


def play(
    game: object, planner: str | Agent, seed: int = 0, max_frames: int = DEFAULT_MAX_FRAMES
) -> Episode:
    """Play one episode in this process, until the game ends or `max_frames` are played.

    The same arguments give the same episode. Nothing is stored.

    Parameters
    ----------
    game : str or Game
        Anything that `make` accepts, such as "shooter", "seaquest" or a Gymnasium environment.
    planner : str or Agent
        A planner, or a name such as "VTS".
    seed : int, default 0
        Any non-negative integer. It determines the start state and every decision.
    max_frames : int, default 20,000
        The frame cap. The episode stops after the last complete step within it.

    Returns
    -------
    Episode
        The finished episode, with its `score`, `actions`, `rewards` and `lengths`.

    Raises
    ------
    ValueError
        If a name is unknown, a number is out of range, or a reward or an action is invalid.
    TypeError
        If the game or the planner does not implement its protocol.

    Examples
    --------
    >>> episode = ml.play("shooter", "Random", seed=0, max_frames=50)
    >>> episode.steps, episode.frames, episode.ended
    (10, 50, 'frame cap')
    """
    cell = Cell(game, planner, [seed], max_frames)
    cell_identity = identity.Identity(cell.game, cell.planner, cell.max_frames)
    episode = advance_episode(cell.game, cell.planner, cell_identity.settings, cell.seeds[0])
    episode = dataclasses.replace(episode, attributes=cell_identity.attributes)
    _episode_objects[id(episode)] = cell.game, cell.planner
    weakref.finalize(episode, _episode_objects.pop, id(episode))
    return episode


def get_game_and_planner(
    episode: Episode, game: object = None, planner: Agent | None = None
) -> tuple[AnyGame, Agent | None]:
    """Return the game and planner of `episode`: the arguments, those from `play`, or built-ins.

    The planner is None if it is user-defined and unavailable.
    """
    original_game, original_planner = _episode_objects.get(id(episode), (None, None))
    resolved_game = original_game if game is None else make(game)
    planner = original_planner if planner is None else planner
    if resolved_game is None:
        try:
            resolved_game = identity.rebuild_game(episode.settings["game"])
        except ValueError:
            raise ValueError(
                f"the game {episode.game!r} is not built in: pass it as game="
            ) from None
    cause = f"The game {checked(resolved_game).name!r} is not the one that played the episode"
    replay_episode(get_reference_game(resolved_game), episode, cause)
    if planner is None and not identity.contains_digest(episode.settings["planner"]):
        planner = identity.rebuild_planner(episode.settings["planner"])
    return resolved_game, planner


def get_reference_game[G](game: G) -> G:
    """Return `game` for real steps only: an Atari game on ale-py, which needs no compilation."""
    checked_game = checked(game)
    source = checked_game.source
    if checked_game.is_built_in and checked_game.rom_hash and source.model == "console":
        return make(source.name, "ale", **source.options.settings())
    return game


def advance_episode(
    game: AnyGame,
    planner: Agent,
    settings: EpisodeSettings,
    seed: int,
    checkpoint: Episode | None = None,
    seconds: float = math.inf,
) -> Episode:
    """Continue from `checkpoint` for at least one decision, and stop after `seconds`."""
    start_time = time.perf_counter()
    is_user_planner = identity.contains_digest(settings["planner"])
    try:
        memory = _load_memory(checkpoint, planner, is_user_planner) if checkpoint else None
    except TypeError, ValueError:  # the memory cannot be restored, so the episode restarts
        checkpoint = memory = None
    game, state = _restore_game(game, checkpoint) if checkpoint else (game, game.reset(seed))
    checked_game, done = checked(game), False
    actions = list(checkpoint.actions) if checkpoint else []
    rewards = list(checkpoint.rewards) if checkpoint else []
    lengths = list(checkpoint.lengths) if checkpoint else []
    lookahead_frames = checkpoint.lookahead_frames if checkpoint else 0
    previous_seconds = checkpoint.seconds if checkpoint else 0.0
    planner_digest = Digest(planner).hexdigest if is_user_planner and seconds < math.inf else None
    saved_memory = None
    max_frames, deadline = settings["max_frames"], time.perf_counter() + seconds
    while not (ended := get_end_reason(checked_game, len(actions), done, max_frames)):
        decision = make_decision(planner, checked_game, state, seed, memory, len(actions))
        state, reward, done = checked_game.step(state, decision.action)
        actions.append(decision.action)
        rewards.append(reward + 0.0)  # normalises -0.0 to 0.0
        lengths.append(decision.length)
        memory, lookahead_frames = decision.memory, lookahead_frames + decision.frames
        is_expired = time.perf_counter() >= deadline
        if is_expired and not get_end_reason(checked_game, len(actions), done, max_frames):
            if saved_memory := _try_save_memory(memory, planner, planner_digest):
                break
            deadline = math.inf
    episode = Episode(
        game=checked_game.name,
        planner=get_label(planner),
        seed=seed,
        score=math.fsum(rewards),
        ended=ended,
        steps=len(actions),
        frames=len(actions) * checked_game.frames_per_step,
        lookahead_frames=lookahead_frames,
        seconds=round(previous_seconds + time.perf_counter() - start_time, 4),
        made_with=_get_installed_versions(),
        settings=settings,
        packed_actions=pack_sequence(actions),
        packed_rewards=pack_sequence(rewards),
        packed_lengths=pack_sequence(lengths),
        memory=saved_memory,
    )
    _resume_cache.clear()
    # A user's game is replayed once, which detects randomness outside its state early.
    if not ended and (checkpoint or not identity.contains_digest(settings["game"])):
        _resume_cache[_get_resume_key(game, episode)] = game, state
    return episode


def _restore_game(game: AnyGame, checkpoint: Episode) -> tuple[AnyGame, object]:
    """Return a game and its state at `checkpoint`: from the previous slice, or from a replay."""
    if cached := _resume_cache.pop(_get_resume_key(game, checkpoint), None):
        return cached
    cause = "A game must keep its randomness in its state, and step must not modify that state"
    return game, replay_episode(game, checkpoint, cause)[0]


def _get_resume_key(game: AnyGame, episode: Episode) -> Hashable:
    # The class identifies an Atari game's model, and the run that copied a user's game.
    return type(game), episode.key, episode.seed, episode.actions


def _try_save_memory(
    memory: object, planner: Agent, planner_digest: str | None
) -> SavedMemory | None:
    """Return the saved memory, or warn and return None if resuming could change the episode.

    `planner_digest` is that of a user's planner at the start of the slice, or None for a built-in.
    """
    try:
        if planner_digest is not None and Digest(planner).hexdigest != planner_digest:
            raise InexactMemoryError("the planner modifies its attributes")
        return save_memory(memory, allows_sets=planner_digest is None)
    except InexactMemoryError as error:
        warnings.warn(
            f"The memory of {get_label(planner)} cannot be saved: {error}. Its episodes are "
            "played without checkpoints, and restart if they are interrupted",
            stacklevel=1,
        )
        return None


def _load_memory(checkpoint: Episode, planner: Agent, is_user_planner: bool) -> object:
    """Return the planner's memory at `checkpoint`, or raise a ValueError if it is unrecoverable."""
    if checkpoint.memory:
        return restore_memory(checkpoint.memory)
    if is_user_planner or not isinstance(planner, TreeAgent) or planner.has_notes_in_memory:
        raise ValueError("the checkpoint contains no memory")
    return History.of(checkpoint.actions, checkpoint.lengths)


def make_decision(
    planner: Agent, game: CheckedGame, state: object, seed: int, memory: Any, step: int = 0
) -> Decision:
    """Call `planner.decide` at the index `step`, and validate the game and the decision."""
    if isinstance(planner, TreeAgent):  # it validates the game itself, as users call it directly
        decision = planner.decide(game.source, state, seed, memory)
    else:
        if step == 0:
            check_reset(game, seed)
        with guard_purity(game, state, step):
            decision = planner.decide(game.source, state, seed, memory)
    if not isinstance(decision, Decision):
        raise TypeError(f"{get_label(planner)}'s decide must return ml.Decision, not {decision!r}")
    return decision._replace(
        action=checks.check_integer(
            "Decision.action", decision.action, game.actions[0], game.actions[-1]
        ),
        length=checks.check_integer("Decision.length", decision.length, 0),
        frames=checks.check_integer("Decision.frames", decision.frames, 0),
    )


def has_history_only_memory(planner: object) -> bool:
    """Return whether its memory is only the move history, so any decision can be made alone."""
    return (
        isinstance(planner, TreeAgent)
        and not planner.has_notes_in_memory
        # A user's override could store notes in the tree.
        and all(is_built_in(getattr(planner, name)) for name in ("decide", "search", "build_tree"))
    )


def recompute_decisions(
    game: AnyGame, planner: Agent, seed: int, moves: MoveHistory, steps: Iterable[int]
) -> Iterator[tuple[int, Decision]]:
    """Yield each of the ascending `steps` with its decision, recomputed along `moves`.

    Unless `has_history_only_memory(planner)`, `steps` must be consecutive and start at 0.
    """
    checked_game, is_history_only = checked(game), has_history_only_memory(planner)
    state, previous_step, memory = game.reset(seed), 0, None
    for step in steps:
        state, _, _ = replay_actions(checked_game, state, moves.actions[previous_step:step])
        if is_history_only:
            context = slice(max(0, step - MAX_CONTEXT), step)
            history = History.of(moves.actions[context], moves.lengths[context])
            memory = history._replace(decision=step)
        decision = make_decision(planner, checked_game, state, seed, memory, step)
        previous_step, memory = step, decision.memory
        yield step, decision


def get_end_reason(game: object, step_count: int, done: bool, max_frames: int) -> str | None:
    """Return why an episode ends after `step_count` steps, or None. It never exceeds the cap."""
    if done:
        return "game over"
    return "frame cap" if (step_count + 1) * checked(game).frames_per_step > max_frames else None


def replay_actions(
    game: object, state: object, actions: Sequence[int]
) -> tuple[object, list[float], bool]:
    """Play `actions` through `game.step`, as an episode does, and never in a lookahead model."""
    step, rewards, done = checked(game).step, [], False
    for action in actions:
        state, reward, done = step(state, action)
        rewards.append(reward + 0.0)
        if done:
            break
    return state, rewards, done


def replay_episode(game: AnyGame, episode: Episode, cause: str) -> tuple[object, bool]:
    """Return the last state and done. If a reward differs, raise a MismatchError with `cause`."""
    state, rewards, done = replay_actions(game, game.reset(episode.seed), episode.actions)
    for step, (stored, replayed) in enumerate(itertools.zip_longest(episode.rewards, rewards)):
        if stored != replayed:
            raise MismatchError(
                f"replay mismatch for seed={episode.seed}: the reward at step {step} is stored as "
                f"{stored}, and replayed as {replayed}. {cause}"
            )
    return state, done


@functools.cache
def _get_installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "processor": platform.machine()}
    for package in "mctslab", "ale-py", "numba", "numpy":
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            versions[package] = "not installed"
    return versions
