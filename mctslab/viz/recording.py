"""An episode together with its game and planner, from which screens and trees are recomputed."""

import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Self

import numpy as np

from mctslab.experiments import Episode
from mctslab.experiments.playing import (
    get_game_and_planner,
    has_history_only_memory,
    recompute_decisions,
)
from mctslab.games import Game, checked
from mctslab.search import Agent, Tree
from mctslab.search.agent import get_label

type Screen = np.ndarray | str  # an RGB image or, for a game that cannot render, its state as text
type CompressedScreen = tuple[tuple[int, ...], bytes] | str  # an image's shape and zlib data


class Recording:
    """The steps of an episode, which may still be in progress: see `append_step`."""

    def __init__(self, game: Game, planner: Agent | None, seed: int, title: str) -> None:
        self.game, self.planner, self.seed, self.title = game, planner, seed, title
        self.checked_game = checked(game)
        self.episode: Episode | None = None  # set by `from_episode`
        self.actions: list[int] = []
        self.rewards: list[float] = []
        self.lengths: list[int] = []
        self.end_reason: str | None = None  # None while steps may still be appended
        self._screens = self._replay_screens()
        self._screen_cache: list[CompressedScreen] = []

    @classmethod
    def from_episode(
        cls, episode: Episode, game: object = None, planner: Agent | None = None
    ) -> Self:
        if not isinstance(episode, Episode):
            raise TypeError(f"an episode must be an ml.Episode, as from ml.play, not {episode!r}")
        title = f"{episode.planner} on {episode.game}"
        recording = cls(*get_game_and_planner(episode, game, planner), episode.seed, title)
        recording.episode, recording.end_reason = episode, episode.ended or "stopped"
        for step in zip(episode.actions, episode.rewards, episode.lengths, strict=True):
            recording.append_step(*step)
        return recording

    def append_step(self, action: int, reward: float, length: int) -> None:
        self.actions.append(action)
        self.rewards.append(reward)
        self.lengths.append(length)

    def __len__(self) -> int:
        return len(self.actions)

    def get_end_message(self, step: int) -> str:
        """Return a text such as "Game over at step 77", or "" if play continues after `step`."""
        has_ended = self.end_reason and step >= len(self) - 1
        return f"{self.end_reason} at step {len(self):,}".capitalize() if has_ended else ""

    def get_screen(self, step: int) -> Screen:
        """Return the screen after `step`, which is clamped to the last step."""
        step = min(step, len(self) - 1)
        try:
            while len(self._screen_cache) <= step:
                self._screen_cache.append(_compress_screen(next(self._screens)))
        except BaseException:  # any exception, even KeyboardInterrupt, exhausts the generator
            self._screens = islice(self._replay_screens(), len(self._screen_cache), None)
            raise
        if isinstance(cached := self._screen_cache[step], str):
            return cached
        shape, data = cached
        return np.frombuffer(zlib.decompress(data), np.uint8).reshape(shape)

    def _replay_screens(self) -> Iterator[Screen]:
        actions = iter(self.actions)  # a list iterator also yields items that are appended later
        if self.checked_game.can_draw:
            for image in self.checked_game.screens(actions, self.seed):
                yield np.asarray(image, np.uint8)
        state = self.game.reset(self.seed)
        for action in actions:
            state, _, _ = self.checked_game.step(state, action)
            yield repr(state)[:500]

    def rebuild_tree(self, step: int) -> Tree:
        """Repeat the search that chose the action of `step`, and return its tree."""
        if self.planner is None:
            raise ValueError("this episode's planner is not built in: pass it as planner=")
        steps = [step] if has_history_only_memory(self.planner) else range(step + 1)
        for index, decision in recompute_decisions(self.game, self.planner, self.seed, self, steps):
            if decision.action != self.actions[index]:
                raise ValueError(
                    f"cannot rebuild the tree: at step {index + 1} the planner now chooses action "
                    f"{decision.action}, but the episode has action {self.actions[index]}"
                )
        if decision.tree is None:
            raise ValueError(f"{get_label(self.planner)} returned no tree at step {step + 1}")
        return decision.tree


def _compress_screen(screen: Screen) -> CompressedScreen:
    """Compress an image, since those of a long episode would take hundreds of megabytes."""
    return screen if isinstance(screen, str) else (screen.shape, zlib.compress(screen.tobytes(), 1))
