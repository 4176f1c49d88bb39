"""Compare the JIT emulator's RAM, reward and done flag with ale-py's, over many steps."""

import itertools
import random
from collections.abc import Sequence

import pandas as pd
from tqdm import tqdm

from mctslab.games.atari import console_games, make, policies
from mctslab.games.atari.game import Atari
from mctslab.games.atari.policies import Policy, Searcher

# A strong policy may never lose. After this many frames a random policy takes over, to reach game
# over.
MAX_POLICY_FRAMES = 40_000


def verify_games(
    roms: Sequence[str] | None, frames: int, seed: int, planner: Searcher
) -> pd.DataFrame:
    """Play `frames` frames of each game, a third per policy. A difference raises `Mismatch`.

    If `roms` is None, check every game that the JIT emulator supports. Any `planner` works. A cheap
    one with long macros, such as `CA(8, simulations=18, horizon=240)`, progresses furthest per
    second.
    """
    if frames < 1:
        raise ValueError(f"frames must be at least 1, not {frames}")
    games = [make(rom, "console") for rom in roms or console_games()]
    rows = {game.name: _verify_game(game, frames, seed, planner) for game in games}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("game")


def _verify_game(game: Atari, frames: int, seed: int, planner: Searcher) -> dict[str, float]:
    rng = random.Random(f"{game.name} {seed}")
    game_policies = (
        policies.sample_action,
        policies.sample_repeated_action,
        policies.create_planner_policy(planner),
    )
    episodes: list[tuple[int, float, bool]] = []
    with tqdm(total=frames, desc=game.name, unit="frame", leave=False, disable=None) as progress:
        for policy in game_policies:
            steps_left = -(-frames // (len(game_policies) * game.frames_per_step))
            while steps_left:
                step_count, score, done = _play_episode(game, policy, steps_left, rng)
                episodes.append((step_count * game.frames_per_step, score, done))
                steps_left -= step_count
                progress.update(step_count * game.frames_per_step)
    lengths, scores, done_flags = zip(*episodes, strict=True)
    return {
        "frames": sum(lengths),
        "episodes": len(episodes),
        "ends reached": sum(done_flags),
        "longest episode": max(lengths),
        "best score": max(scores),
    }


def _play_episode(
    game: Atari, policy: Policy, step_limit: int, rng: random.Random
) -> tuple[int, float, bool]:
    """Return an episode's step count, score and done flag. Each step is compared with ale-py."""
    state, step_count, score = game.reset(), 0, 0.0
    policy_limit = min(MAX_POLICY_FRAMES // game.frames_per_step, step_limit)
    for actor, limit in (policy, policy_limit), (policies.sample_repeated_action, step_limit):
        transitions = policies.play_steps(game, state, actor, rng)
        for next_state, reward in itertools.islice(transitions, limit - step_count):
            state, step_count, score = next_state, step_count + 1, score + reward
    return step_count, score, state.done
