import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mctslab as ml
from mctslab._jit.generator import below, draw_bits
from mctslab.experiments.identity import Identity, rebuild_game
from mctslab.games import TOY_GAMES, arena, cookie_lover, drawing, shooter
from mctslab.games.arena import PIXEL
from mctslab.games.joystick import ACTION_NAMES
from mctslab.replication import published

NOOP, FIRE, RIGHT = 0, 1, 3
VERSIONS = range(1, arena.LATEST_VERSION + 1)


def repeat_action(game, state, action, step_count):
    rewards = []
    for _ in range(step_count):
        state, reward, _ = game.step(state, action)
        rewards.append(reward)
    return state, rewards


# The expected values of these scenes are derived from each version's constants, not from a run.
def make_enemy_scene(version, distance, speed=PIXEL):
    """Return a Shooter with one enemy of radius 5 pixels, `distance` pixels left of the agent."""
    game = ml.make("shooter", version=version)
    state = game.reset(0)
    state.exit, state.next_exit = 10**6, 10**6
    state.enemy_y[0], state.radius[0] = state.y, 5 * PIXEL
    shooter.set_enemy_motion(state, 0, state.x - distance * PIXEL, speed)
    return game, state


def make_cookie_scene(version, poisoned):
    """Return a Cookie Lover with one cookie of radius 4 pixels, 20 pixels right of the agent."""
    game = ml.make("cookie_lover", version=version)
    state = game.reset(0)
    state.frame = 1  # the next cookie spawns at frame 45 in version 1, and 18 in version 2
    state.cookie_x[5], state.cookie_y[5] = state.x + 20 * PIXEL, state.y
    state.radius[5], state.poisoned[5] = 4 * PIXEL, poisoned
    return game, state


def test_the_generator_is_splitmix64():
    rng = np.array([1234567], np.uint64)
    assert [draw_bits(rng) for _ in range(2)] == [6457827717110365317, 3203168211198807973]
    assert {below(rng, 3) for _ in range(50)} == {0, 1, 2}


def test_the_joystick_is_numbered_as_in_ale_py():
    from ale_py import Action

    assert tuple(Action(code).name for code in range(18)) == ACTION_NAMES


@pytest.mark.parametrize(
    ("name", "version", "speed"),
    [("shooter", 1, 32), ("shooter", 2, 96), ("cookie_lover", 1, 32), ("cookie_lover", 2, 18)],
)
def test_a_step_moves_the_agent_for_5_frames(name, version, speed):
    game = ml.make(name, version=version)
    start = game.reset(0)
    state, _, _ = game.step(start, RIGHT)
    assert (state.x - start.x, state.y - start.y) == (5 * speed, 0)


# The enemy moves a pixel per frame, until the centres are under 5 + 5, or 5 + 2, pixels apart.
@pytest.mark.parametrize(("version", "frame"), [(1, 21), (2, 24)])
def test_a_collision_with_an_enemy_ends_the_game(version, frame):
    game, state = make_enemy_scene(version, 30)
    state, _ = repeat_action(game, state, NOOP, 10)
    assert game.finished(state)
    assert state.frame == frame


# In version 2, the bullet appears at frame 1. It and the enemy close 8 + 2 pixels per frame, and
# collide under 10 pixels apart: at frames 3, 10, 13 and 17. The enemy is then 24, 80, 99 and 131
# pixels from the agent, and each sixth of the 256 pixels costs a point.
@pytest.mark.parametrize(("distance", "points"), [(30, 6), (100, 5), (125, 4), (165, 3)])
# Each hit takes a quarter off the speed, down to `min_speed`: 16, 12, 9, 8, or 32, 24, 20.
@pytest.mark.parametrize(("version", "speed", "final_speeds"), [(1, 16, (8, 9)), (2, 32, (20,))])
def test_a_hit_slows_an_enemy_and_only_the_first_is_rewarded_by_distance(
    version, speed, final_speeds, distance, points
):
    game, state = make_enemy_scene(version, distance, speed)
    state, rewards = repeat_action(game, state, FIRE, 2 if distance == 30 else 11)
    assert sum(rewards) - state.frame // 30 == points
    assert state.speed[0] in final_speeds  # hit at least twice


# In version 2 the hit is at frame 28 and 219 pixels, which is over five sixths of the width.
@pytest.mark.parametrize(("version", "agent_radius", "speed"), [(1, 5, 8), (2, 2, 20)])
def test_a_hit_at_the_maximum_distance_has_reward_1(version, agent_radius, speed):
    game, state = make_enemy_scene(version, 0)
    state.x = arena.WIDTH - agent_radius * PIXEL
    shooter.set_enemy_motion(state, 0, 0, speed)
    state, rewards = repeat_action(game, state, FIRE, 9)
    assert sum(rewards) - state.frame // 30 == 1


# Enemy 7 enters at frame 7 * 20, or 7 * 30. In version 2, enemy 0 has exited by then.
@pytest.mark.parametrize(
    ("version", "step_count", "earlier_enemy", "speeds"),
    [(1, 29, 0, range(12, 29)), (2, 42, 6, range(24, 49))],
)
def test_enemies_enter_from_the_left_at_different_speeds(
    version, step_count, earlier_enemy, speeds
):
    game = ml.make("shooter", version=version)
    state, _ = repeat_action(game, game.reset(0), NOOP, step_count)
    assert set(state.speed) <= set(speeds)
    assert len(set(state.speed)) > 3
    assert shooter.get_enemy_x(state, 7) < 10 * PIXEL < shooter.get_enemy_x(state, earlier_enemy)


@pytest.mark.parametrize("version", VERSIONS)
def test_survival_is_rewarded_every_30_and_every_100_frames(version):
    _, rewards = repeat_action(*make_enemy_scene(version, -50), NOOP, 12)
    assert np.flatnonzero(rewards).tolist() == [5, 11]
    game, state = make_cookie_scene(version, poisoned=False)
    state.frame = 95
    assert repeat_action(game, state, NOOP, 2)[1] == [1, 0]


# The agent must cover over 20 - 4 - 5 pixels at 2 per frame, which takes 6 frames. In version 2,
# it must cover over 20 - 4 - 3 pixels at 18/16 per frame, which takes 12.
@pytest.mark.parametrize(("version", "expected"), [(1, [0, 4, 0, 0]), (2, [0, 0, 4])])
def test_a_healthy_cookie_is_rewarded_once(version, expected):
    game, state = make_cookie_scene(version, poisoned=False)
    state, rewards = repeat_action(game, state, RIGHT, len(expected))
    assert (rewards, game.finished(state)) == (expected, False)


@pytest.mark.parametrize(("version", "frame"), [(1, 1 + 6), (2, 1 + 12)])
def test_a_poisoned_cookie_ends_the_game(version, frame):
    game, state = make_cookie_scene(version, poisoned=True)
    state, rewards = repeat_action(game, state, RIGHT, 4)
    assert (sum(rewards), game.finished(state), state.frame) == (0, True, frame)


@pytest.mark.parametrize("rules", cookie_lover.CookieLover.versions)
def test_cookies_are_replaced_by_smaller_healthy_ones_and_larger_poisoned_ones(rules):
    state, radii = ml.make("cookie_lover").reset(0), ([], [])
    for index in range(60):
        state.frame = index * rules.spawn_period
        cookie_lover.spawn_cookie(state, rules)
        slot = index % cookie_lover.COOKIE_COUNT
        radii[state.poisoned[slot]].append(state.radius[slot])
    assert (np.diff(radii[0]) < 0).all()
    assert (np.diff(radii[1][1:]) > 0).all()
    assert set(state.radius).isdisjoint(radii[0][:5])


def test_a_cookie_spawns_every_18_frames_though_a_step_has_5():
    game = ml.make("cookie_lover")
    step_counts = 0, 1, 3, 4, 7, 8, 18, 19
    states = [repeat_action(game, game.reset(0), NOOP, count)[0] for count in step_counts]
    assert [np.count_nonzero(state.radius) for state in states] == [0, 1, 1, 2, 2, 3, 5, 6]


@pytest.mark.parametrize(("version", "radius"), [(1, 80 + 200), (2, 24 + 200)])
def test_later_enemies_are_bigger(version, radius):
    game = ml.make("shooter", version=version)
    state = game.reset(0)
    state.frame = 999
    assert set(game.step(state, NOOP)[0].radius) == {radius}


@pytest.mark.parametrize("module", [shooter, cookie_lover])
@pytest.mark.parametrize(("version", "seed"), [(1, 0), (2, 0), (2, 1)])
@pytest.mark.slow
def test_skipping_collision_tests_changes_nothing(module, version, seed, monkeypatch):
    game = ml.make(module.__name__.rpartition(".")[2], version=version)
    episode = ml.play(game, ml.CA(4, simulations=20, horizon=100), seed)
    assert episode.frames > 500
    monkeypatch.setattr(module, "get_clearance", lambda dx, dy, radius_sum: -arena.WIDTH)
    state = game.reset(seed)
    with ml.interpreted():
        for step, action in enumerate(episode.actions):
            state, reward, done = game.step(state, action)
            assert (reward, done) == (episode.rewards[step], step == episode.steps - 1)


@given(st.sampled_from(TOY_GAMES), st.integers(0, 2**70), st.lists(st.integers(0, 17), max_size=60))
def test_a_step_is_pure_and_keeps_the_agent_in_bounds(name, seed, actions):
    game = ml.make(name)
    state = game.reset(seed)
    for action in actions:
        original = state.copy()
        first, second = game.step(state, action), game.step(state, action)
        assert (state, first) == (original, second)
        state = first[0]
        assert 0 < state.x < arena.WIDTH
        assert 0 < state.y < arena.HEIGHT


@pytest.mark.parametrize(("name", "table"), [("shooter", "5.1"), ("cookie_lover", "5.2")])
@pytest.mark.slow
def test_random_play_is_within_15_percent_of_the_published_mean(name, table):
    mean = np.mean([ml.play(name, ml.Random(), seed).score for seed in range(200)])
    assert mean == pytest.approx(
        published.load_scores(table).set_index("planner")["mean"]["Random"], rel=0.15
    )


@pytest.mark.parametrize(("version", "agent_radius"), [(1, 5), (2, 3)])
def test_the_image_shows_the_agent_and_a_cookie(version, agent_radius):
    game, state = make_cookie_scene(version, poisoned=True)
    image = game.render(state)
    assert image.shape == (192, 256, 3)
    row, edge = [tuple(pixel) for pixel in image[96]], 128 + agent_radius
    assert row[128] == row[edge - 1] == drawing.BLACK
    assert row[edge] == row[138] == drawing.WHITE
    assert row[148] == drawing.BLUE


@pytest.mark.parametrize("name", TOY_GAMES)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_version_is_in_the_key_and_survives_pickling(name, version):
    game = pickle.loads(pickle.dumps(ml.make(name, version=version)))
    described = Identity(game, ml.Random(), 100).settings["game"]
    assert described == {"name": name, "version": version}
    assert rebuild_game(described).reset(0) == game.reset(0)


def test_the_versions_of_a_users_subclass_have_keys_of_their_own():
    class Subclass(shooter.Shooter):
        pass

    first, second = (Identity(Subclass(version), ml.Random(), 100) for version in (1, 2))
    assert (first.error, second.error) == (None, None)
    assert first.settings != second.settings


@pytest.mark.parametrize("version", [0, arena.LATEST_VERSION + 1])
def test_an_unknown_version_is_rejected(version):
    with pytest.raises(ValueError, match="shooter's version must be from 1 to"):
        shooter.Shooter(version=version)


@pytest.mark.parametrize("name", TOY_GAMES)
def test_frames_per_step_is_read_only(name):
    with pytest.raises(AttributeError, match="frames_per_step cannot be set"):
        ml.make(name).frames_per_step = 15
