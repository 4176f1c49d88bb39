"""An Atari game's state: its action history, and snapshots that avoid replaying that history."""

from typing import Any, NamedTuple

import numpy as np
from ale_py import ALEState

# The action code of every frame since the ROM was loaded, as a persistent linked list of
# (earlier history, codes). States share their common prefix, so a step takes constant time.
type ActionHistory = tuple[ActionHistory, bytes] | None


class Checkpoint(NamedTuple):
    """An ale-py snapshot, and the history that led to it."""

    history: ActionHistory
    snapshot: ALEState


class State(NamedTuple):
    history: ActionHistory
    checkpoint: Checkpoint | None  # the latest one along `history`
    memory: np.ndarray | None  # the JIT emulator's state, if it is in use
    ram: bytes
    lives: int
    done: bool
    # For sticky actions:
    seed: int  # with `frame`, determines the random draws of real steps
    frame: int
    rng_state: int  # determines the random draws of lookahead

    @property
    def held_code(self) -> int:
        """The action code of the last frame."""
        return self.history[1][-1] if self.history else 0

    def __reduce__(self) -> tuple[object, ...]:
        """Flatten `history`, since pickle would recurse once for each of its steps."""
        prefix, snapshot = self.checkpoint or (None, None)
        codes = get_codes_between(None, prefix), get_codes_between(prefix, self.history)
        return _unpickle_state, (*codes, snapshot, self[2:])

    def __repr__(self) -> str:
        return f"<Atari state: {self.lives} lives{', ended' if self.done else ''}>"


def extend_history(history: ActionHistory, codes: bytes) -> ActionHistory:
    return (history, codes) if codes else history


def get_codes_between(start: ActionHistory, end: ActionHistory) -> bytes:
    chunks = []
    while end is not start and end is not None:
        end, codes = end
        chunks.append(codes)
    return b"".join(reversed(chunks))


def _unpickle_state(
    prefix_codes: bytes, suffix_codes: bytes, snapshot: ALEState | None, fields: tuple[Any, ...]
) -> State:
    prefix = extend_history(None, prefix_codes)
    checkpoint = None if snapshot is None else Checkpoint(prefix, snapshot)
    return State(extend_history(prefix, suffix_codes), checkpoint, *fields)
