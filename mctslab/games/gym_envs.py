"""The toy games as Gymnasium environments, and the registration of every "mctslab/..." id."""

from typing import ClassVar

import gymnasium
import numpy as np

from mctslab.games.cookie_lover import CookieLover
from mctslab.games.shooter import Shooter

GAME_CLASSES = {game.__name__: game for game in (Shooter, CookieLover)}

ATARI_ENTRY_POINT = "mctslab.extras.games.gym.atari:AtariRamEnv"
_ATARI_VECTOR_ENTRY_POINT = "mctslab.extras.games.gym.atari:AtariRamVectorEnv"
# A copy of `atari.console_games()`, which would import ale-py.
_ATARI_ROMS = """
    alien amidar assault asterix asteroids atlantis bank_heist battle_zone beam_rider berzerk
    bowling boxing breakout carnival centipede chopper_command crazy_climber demon_attack
    double_dunk elevator_action enduro fishing_derby freeway frostbite gopher gravitar hero
    ice_hockey jamesbond journey_escape kangaroo krull kung_fu_master montezuma_revenge ms_pacman
    name_this_game phoenix pong pooyan private_eye qbert riverraid road_runner robotank seaquest
    space_invaders star_gunner tennis time_pilot tutankham up_n_down venture video_pinball
    wizard_of_wor zaxxon
"""
# The registered arguments of ale-py's "ALE/...-v5" ids.
_ATARI_DEFAULTS = {
    "repeat_action_probability": 0.25,
    "full_action_space": False,
    "frameskip": 4,
    "max_num_frames_per_episode": 108_000,
}


class ToyEnv(gymnasium.Env):
    """The observation is the RGB image. `reset(seed=n)` starts the game's episode with seed n."""

    metadata: ClassVar[dict[str, object]] = {"render_modes": ["rgb_array"], "render_fps": 12}  # type: ignore[misc]

    def __init__(self, game: str, render_mode: str | None = None) -> None:
        self.game, self.render_mode = GAME_CLASSES[game](), render_mode
        self.state = self.game.reset(0)
        self.action_space = gymnasium.spaces.Discrete(self.game.n_actions)
        self.observation_space = gymnasium.spaces.Box(
            0, 255, self.game.render(self.state).shape, np.uint8
        )

    def reset(
        self, *, seed: int | None = None, options: object = None
    ) -> tuple[np.ndarray, dict[str, object]]:
        super().reset(seed=seed)
        self.state = self.game.reset(int(self.np_random.integers(2**63)) if seed is None else seed)
        return self.game.render(self.state), {}

    def step(
        self, action: int | np.integer | np.ndarray
    ) -> tuple[np.ndarray, float, bool, bool, dict[str, object]]:
        self.state, reward, done = self.game.step(self.state, np.asarray(action).item())
        return self.game.render(self.state), reward, done, False, {}

    def render(self) -> np.ndarray | None:
        return self.game.render(self.state) if self.render_mode else None


def register_environments() -> None:
    for name in GAME_CLASSES:
        gymnasium.register(f"mctslab/{name}-v0", f"{__name__}:ToyEnv", kwargs={"game": name})
    for rom in _ATARI_ROMS.split():
        gymnasium.register(
            f"mctslab/{rom.title().replace('_', '')}-ram-v0",
            ATARI_ENTRY_POINT,
            vector_entry_point=_ATARI_VECTOR_ENTRY_POINT,
            kwargs={"game": rom, **_ATARI_DEFAULTS},
        )
