import collections
import random
import threading
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mctslab as ml
from mctslab import toolbox as tb
from mctslab.extras.games.gym import particle_filter


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Shooter", "CookieLover"])
def test_a_toy_game_passes_the_env_checker_and_gives_the_same_rewards(name):
    env = gymnasium.make(f"mctslab/{name}-v0", render_mode="rgb_array")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
    episode = ml.play(name, ml.Random(), seed=4)
    env.reset(seed=4)
    steps = [env.step(action) for action in episode.actions]
    assert tuple(step[1] for step in steps) == episode.rewards
    assert [step[2] for step in steps] == [False] * (episode.steps - 1) + [True]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCar-v0", "Taxi-v4", "FrozenLake-v1"])
def test_an_episode_replays_in_the_original_environment_which_planning_does_not_modify(name):
    env = gymnasium.make(name)
    env.reset(seed=9)
    generator_before = env.unwrapped.np_random.bit_generator.state
    episode = ml.play(env, ml.VTS(simulations=8, horizon=6), seed=2, max_frames=15)
    assert env.unwrapped.np_random.bit_generator.state == generator_before
    env.reset(seed=2)
    assert tuple(env.step(action)[1] for action in episode.actions) == episode.rewards


def test_an_environments_key_depends_only_on_its_settings(monkeypatch):
    def get_key(**options):
        env = gymnasium.make("FrozenLake-v1", **options)
        return ml.play(env, ml.Random(), max_frames=1).key

    first = get_key()
    monkeypatch.setitem(gymnasium.registry, "Other-v0", gymnasium.spec("CartPole-v1"))
    assert get_key() == first
    others = get_key(is_slippery=False), get_key(map_name="8x8"), get_key(max_episode_steps=9)
    assert len({first, *others}) == 4


@pytest.mark.slow
def test_uct_balances_the_pole():
    assert ml.play("CartPole-v1", ml.UCT(simulations=32), max_frames=150).score == 150


@pytest.mark.slow
def test_a_macro_planner_reaches_the_top_of_the_mountain():
    episode = ml.play("MountainCar-v0", ml.CA(32, simulations=24))
    assert episode.ended == "game over"
    assert episode.steps < 200


class RandomBitEnv(gymnasium.Env):
    """Predict a random bit. `draw(env)` gives the uniform sample that determines it."""

    action_space = gymnasium.spaces.Discrete(2, start=5)
    observation_space = gymnasium.spaces.Discrete(1)

    def __init__(self, draw):
        self.draw = draw

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.generators = [
            random.Random(seed),
            np.random.default_rng(seed),
            np.random.RandomState(seed),
        ]
        return 0, {}

    def step(self, action):
        assert action in (5, 6)
        return 0, float((self.draw(self) < 0.5) == (action == 5)), True, False, {}


@pytest.mark.parametrize(
    "draw",
    [
        lambda env: env.np_random.random(),
        *(lambda env, index=index: env.generators[index].random() for index in range(3)),
    ],
)
def test_the_search_cannot_predict_the_next_draw_of_any_generator(draw):
    game = ml.make(RandomBitEnv(draw))
    tree = ml.UCT(simulations=400, exploration=100).search(game, game.reset(0))
    assert tree.children()["value"].tolist() == pytest.approx([0.5, 0.5], abs=0.13)


@pytest.mark.parametrize("steps", [2, 12])
def test_an_earlier_state_of_a_simulation_can_be_played_from_again(steps):
    game = ml.make(LateChanceEnv(from_step=0), fully_observed=True)
    middle, _, _ = game.play(game.resample(game.reset(0), 5), [0] * steps)
    first, second, third = (game.play(middle, [0] * 4)[1] for _ in range(3))
    assert first == second == third
    assert game.play(game.resample(middle, 6), [0] * 4)[1] != first
    assert game.play(game.resample(middle, 6), [0])[0].observation == steps + 1


class UnpicklableEnv(RandomBitEnv):
    def __init__(self):
        self.lock = threading.Lock()


class EzPickleEnv(RandomBitEnv, gymnasium.utils.EzPickle):
    """Like the Box2D and Atari environments, a copy of it is constructed from its arguments."""

    def __init__(self):
        RandomBitEnv.__init__(self, lambda env: env.generators[0].random())
        gymnasium.utils.EzPickle.__init__(self)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make_env", "reason"),
    [
        (lambda: gymnasium.make("Pendulum-v1"), "not Discrete"),
        (lambda: RandomBitEnv(lambda env: random.random()), "global random generator"),
        (UnpicklableEnv, "cannot be copied"),
        (EzPickleEnv, "a copy of it fails"),
        (
            lambda: gymnasium.make("ale_py:ALE/Pong-v5"),
            r"a copy of it .* Use ml.make\('ALE/Pong-v5'\)",
        ),
    ],
)
def test_an_unsupported_environment_is_refused_with_the_reason(make_env, reason):
    with pytest.raises(ValueError, match=reason):
        ml.make(make_env())


class NegativeActionEnv(gymnasium.Env):
    """Action -1 has the reward 1, and the others 0."""

    action_space = gymnasium.spaces.Discrete(3, start=-1)
    observation_space = gymnasium.spaces.Discrete(1000)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 0, {}

    def step(self, action):
        assert action in self.action_space
        self.time += 1
        return self.time, self.get_reward(action), False, False, {}

    def get_reward(self, action):
        return float(action == -1)


SMALL_BUDGET = {"simulations": 30, "horizon": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    "planner",
    [
        ml.UCT(**SMALL_BUDGET),
        ml.CTWUCT1(**SMALL_BUDGET),
        *(
            tb.combine(ml.UCT(**SMALL_BUDGET), tool)
            for tool in (tb.Inertia(), tb.RootParallel(), tb.PUCT(lambda state: (9, 1, 1)))
        ),
        tb.combine(ml.UCT(simulations=30, horizon=2), tb.HeuristicRollout(lambda state: -1)),
    ],
)
def test_planners_respect_the_start_of_the_action_space(planner):
    with ml.interpreted():
        episode = ml.play(NegativeActionEnv(), planner, max_frames=4)
    assert (episode.actions, episode.score) == ((-1,) * 4, 4)


@pytest.mark.parametrize("action", [-1, 0, 1])
def test_an_expert_uses_the_environments_action_numbers(action):
    game = ml.make(NegativeActionEnv())
    planner = ml.CTWUCT2(expert=[action] * 1000, length=4, simulations=1, horizon=4)
    with ml.interpreted():
        tree = planner.search(game, game.reset(0), previous=ml.search.History(2, (action,) * 2))
    assert tree.actions(tree.best) == (action,) * 4
    with pytest.raises(ValueError, match="action 2, but the game has 3, from -1 to 1"):
        ml.CTWUCT2(expert=[action, 2]).search(game, game.reset(0))


def test_a_tree_shows_the_environments_action_numbers():
    game = ml.make(NegativeActionEnv())
    best = ml.UCT(**SMALL_BUDGET).search(game, game.reset(0)).children().iloc[0]
    assert (best["actions"], best["label"]) == ((-1,), "-1")
    assert set(ml.play(game, ml.Random(), max_frames=30).actions) == {-1, 0, 1}


class LateDivergenceEnv(NegativeActionEnv):
    has_bonus = False

    def reset(self, **options):
        self.has_bonus = True
        return super().reset(**options)

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "has_bonus"}

    def get_reward(self, action):
        return float(self.time > 120 and self.has_bonus)


class LateGlobalDrawEnv(NegativeActionEnv):
    def get_reward(self, action):
        return float(self.time > 120 and random.random() > 1)


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (LateDivergenceEnv(), "diverges from the original at step 120"),
        (LateGlobalDrawEnv(), "global random"),
    ],
)
def test_a_fault_after_the_initial_probe_stops_the_episode(env, reason):
    game = ml.make(env)
    with pytest.raises(ValueError, match=reason):
        ml.play(game, ml.Random(), max_frames=130)


class HiddenActionEnv(NegativeActionEnv):
    """A hidden action is drawn at one step, and playing it has a reward at a later one."""

    def __init__(self, draw_step, reward_step):
        self.draw_step, self.reward_step = draw_step, reward_step

    def get_reward(self, action):
        if self.time == self.draw_step:
            self.hidden_action = self.action_space.start + self.np_random.integers(3)
        return float(self.time == self.reward_step and action == self.hidden_action)


@pytest.mark.slow
@pytest.mark.parametrize(
    "env",
    [
        HiddenActionEnv(1, 2),
        HiddenActionEnv(3, 10),
        HiddenActionEnv(10, 40),
        HiddenActionEnv(35, 37),
    ],
)
def test_hidden_state_is_sampled_unless_see_hidden_state_is_set(env):
    def count_successes(**options):
        game, planner = ml.make(env, **options), ml.UCT(simulations=12, horizon=1)
        scores = []
        for seed in range(12):
            state = game.reset(seed)
            for _ in range(env.reward_step - 1):
                state, _, _ = game.step(state, game.first_action)
            scores.append(game.step(state, planner.search(game, state).best_action)[1])
        return sum(scores)

    assert count_successes() <= 8  # the mean is 4, and the rest is sampling error
    assert count_successes(see_hidden_state=True) == 12


@pytest.mark.slow
def test_blackjack_particles_match_the_observation_and_ignore_the_hidden_card():
    game, hands = ml.make("Blackjack-v1"), {}
    for seed in range(60):
        state = game.reset(seed)
        hidden_card = state.snapshot.restore().unwrapped.dealer[1]
        hands.setdefault(state.observation, {})[hidden_card] = state
    first, second, *_ = next(states.values() for states in hands.values() if len(states) > 1)
    planner = ml.UCT(simulations=50)
    assert np.array_equal(planner.search(game, first).nodes, planner.search(game, second).nodes)

    low_hand = next(
        state for states in hands.values() for state in states.values() if state.observation[0] < 11
    )
    hit, _, _ = game.step(low_hand, 1)
    envs = [particle.restore().unwrapped for particle in hit.particles]
    assert {env._get_obs() for env in envs} == {hit.observation}
    assert len({env.dealer[1] for env in envs}) > 3


class HiddenRealEnv(NegativeActionEnv):
    """A hidden real number is drawn at step 1, and is the reward of step 2."""

    def get_reward(self, action):
        if self.time == 1:
            self.number = self.np_random.random()
        return self.number if self.time == 2 else 0.0


def test_hidden_state_that_no_particle_matches_is_refused():
    with pytest.raises(ValueError, match=r"no copy with another seed .* see_hidden_state=True"):
        ml.play(HiddenRealEnv(), ml.UCT(simulations=2), max_frames=4)


class NoisyHiddenActionEnv(HiddenActionEnv):
    """Its observation never repeats, so no other seed matches the real episode."""

    def reset(self, **options):
        super().reset(**options)
        return self.np_random.random(), {}


class HiddenVelocity(gymnasium.ObservationWrapper):
    def observation(self, observation):
        return observation[::2]


@pytest.mark.slow
@pytest.mark.parametrize(
    "make_env",
    [lambda: NoisyHiddenActionEnv(1, 2), lambda: HiddenVelocity(gymnasium.make("CartPole-v1"))],
)
def test_an_initial_state_that_no_other_seed_matches_is_refused_with_the_keyword(
    make_env, monkeypatch
):
    monkeypatch.setattr(particle_filter, "MAX_RESETS", 200)
    planner = ml.UCT(simulations=2, horizon=1)
    with pytest.raises(ValueError, match="see_hidden_state=True"):
        ml.play(make_env(), planner, max_frames=2)
    assert ml.play(ml.make(make_env(), see_hidden_state=True), planner, max_frames=2).steps == 2
    assert ml.play(make_env(), "Random", max_frames=2).steps == 2


class HiddenActionWrapper(gymnasium.Wrapper):
    """Rewards a hidden action, which it chooses at the reset."""

    def reset(self, **options):
        result = self.env.reset(**options)
        self.hidden_action = int(self.np_random.integers(2))
        return result

    def step(self, action):
        return self.env.step(action)[0], float(action == self.hidden_action), True, False, {}


class SeedParityWrapper(HiddenActionWrapper):
    def reset(self, *, seed=None, options=None):
        self.hidden_action = seed % 2
        return self.env.reset(seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", [HiddenActionWrapper, SeedParityWrapper])
def test_a_wrappers_hidden_state_stays_hidden_in_a_fully_observed_environment(wrapper):
    game, planner = ml.make(wrapper(gymnasium.make("CartPole-v1"))), ml.UCT(simulations=8)
    with ml.interpreted():
        assert 4 <= sum(ml.play(game, planner, seed).score for seed in range(24)) <= 19


@pytest.mark.slow
@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1"])
def test_a_transparent_wrapper_changes_no_move(name):
    planner = ml.UCT(simulations=8, horizon=12)
    unwrapped, wrapped = (
        ml.play(wrap(gymnasium.make(name)), planner, seed=3, max_frames=8)
        for wrap in (lambda env: env, gymnasium.Wrapper)
    )
    assert unwrapped.actions == wrapped.actions


@pytest.mark.slow
@pytest.mark.parametrize("name", ["CliffWalkingSlippery-v1", "Acrobot-v1", "mctslab/Shooter-v0"])
def test_a_fully_observed_environment_needs_no_particles(name):
    assert not ml.make(name).guesses


def test_transpositions_merge_equal_observations_only_if_fully_observed():
    planner = tb.combine(ml.UCT(simulations=9, horizon=2), tb.Transpositions())
    with ml.interpreted():
        with pytest.raises(ValueError, match="fully_observed=True"):
            ml.play(NegativeActionEnv(), planner, max_frames=2)
        assert (
            ml.play(ml.make(NegativeActionEnv(), fully_observed=True), planner, max_frames=2).score
            == 2
        )


class RandomAction(gymnasium.ActionWrapper):
    def reset(self, *, seed=None, options=None):
        self.action_space.seed(seed)
        return self.env.reset(seed=seed, options=options)

    def action(self, action):
        return self.action_space.sample() if self.np_random.random() < 0.3 else action


@pytest.mark.slow
def test_a_wrapper_may_sample_its_action_space_without_modifying_the_original():
    env = RandomAction(gymnasium.make("MountainCar-v0"))
    env.reset(seed=77)
    rng_state = env.action_space.np_random.bit_generator.state
    game = ml.make(env)
    episode = ml.play(game, ml.UCT(simulations=4, horizon=3), seed=5, max_frames=6)
    assert game.has_chance
    assert env.action_space.np_random.bit_generator.state == rng_state
    state, _ = game.reset(5), env.reset(seed=5)
    for action in episode.actions:
        state, _, _ = game.step(state, action)
        assert np.array_equal(state.observation, env.step(action)[0])


def test_adaptive_is_labelled_as_vts_in_an_environment_with_chance():
    assert (
        ml.Adaptive().specialise_for(ml.make(LateChanceEnv(0))).label == "VTS in place of Adaptive"
    )
    assert ml.Adaptive().specialise_for(ml.make(NegativeActionEnv())).label == "Adaptive"


class LateChanceEnv(NegativeActionEnv):
    """After `from_step`, action 1 has a random reward with the mean 0.5, and the others 0.6."""

    def __init__(self, from_step):
        self.from_step = from_step

    def get_reward(self, action):
        if self.time <= self.from_step:
            return 0.0
        sample = self.np_random.random()
        return sample if action == 1 else 0.6 + sample / 1000


@pytest.mark.slow
def test_only_an_environment_that_draws_random_numbers_has_chance():
    deterministic = "CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Taxi-v4", "CliffWalking-v1"
    assert not any(ml.make(name).has_chance for name in deterministic)
    assert not ml.make("FrozenLake-v1", is_slippery=False).has_chance
    sticky = gymnasium.wrappers.StickyAction(gymnasium.make("Taxi-v4"), 0.25)
    assert all(ml.make(env).has_chance for env in ("FrozenLake-v1", "Blackjack-v1", sticky))


@pytest.mark.slow
@pytest.mark.parametrize("planner", [ml.UCT, ml.Adaptive])
def test_chance_after_the_initial_probe_is_detected_and_not_predicted(planner):
    game = ml.make(LateChanceEnv(from_step=50), fully_observed=True)
    assert not game.has_chance
    with ml.interpreted():
        episode = ml.play(game, planner(simulations=200, horizon=1), max_frames=60)
    assert episode.actions[50:].count(1) <= 2  # it would be four, if each draw were known


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FrozenLake-v1", {"success_rate": 0.6, "max_episode_steps": 3}),
        ("CliffWalkingSlippery-v1", {}),
        ("Taxi-v4", {"is_rainy": True}),
    ],
)
def test_lookahead_in_a_transition_table_has_the_environments_distribution(name, options):
    game, env, actions = ml.make(name, **options), gymnasium.make(name, **options), [2, 1, 1, 2]
    start, counts, expected = game.reset(3), collections.Counter(), collections.Counter()
    for seed in range(1500):
        end, rewards, done = game.play(game.resample(start, seed), actions)
        counts[end.observation, sum(rewards), done] += 1
        env.reset(seed=3)
        env.unwrapped.np_random, total = np.random.default_rng(seed), 0
        for action in actions:
            observation, reward, terminated, truncated, _ = env.step(action)
            total += reward
            if terminated or truncated:
                break
        expected[observation, total, terminated or truncated] += 1
    assert len(expected) > 2
    tolerance = 75  # about 3 standard deviations
    assert all(abs(counts[end] - expected[end]) < tolerance for end in counts | expected)


def test_an_environment_with_a_reward_wrapper_is_played_in_copies():
    doubled = gymnasium.wrappers.TransformReward(
        gymnasium.make("CliffWalking-v1"), lambda reward: 2 * reward
    )
    game = ml.make(doubled)
    assert game.play(game.reset(0), [0, 0])[1] == [-2, -2]


class RepeatBitEnv(NegativeActionEnv):
    """Take 0.6 with action -1, or observe a random bit and then repeat it for 1."""

    def step(self, action):
        if self.time:
            return 0, float(action == self.time - 1), True, False, {}
        self.time = 1 + int(self.np_random.integers(2))
        return self.time, 0.6 * (action == -1), action == -1, False, {}


@pytest.mark.slow
def test_outcomes_are_distinguished_by_observation():
    with ml.interpreted():
        assert ml.play(RepeatBitEnv(), ml.UCT(simulations=1000)).score == 1
