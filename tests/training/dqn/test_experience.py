import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybrain.core import InputError
from whybrain.data.environments import Environment
from whybrain.data.experience.demonstration import Demonstration
from whybrain.probes.dqn.play import play
from whybrain.training.dqn.building import build_agent
from whybrain.training.dqn.experience import Experience
from whybrain.training.dqn.recipe import Recipe

LIMIT = 6


class Counting(gymnasium.Env):
    """Shows its episode's name, the step, the episode's length and the last action. Step t pays t.

    It reuses one array for every observation, and its actions count from 1, as some environments' do.
    """

    observation_space = gymnasium.spaces.Box(0, 1e6, (4,))
    action_space = gymnasium.spaces.Discrete(3, start=1)

    def __init__(self, length=None, reward=1.0):
        self.length, self.reward, self.shown = length, reward, np.zeros(4, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown[:] = self.np_random.integers(10**6), 0, self.length or self.np_random.integers(1, 10), 0
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.shown[1] += 1
        self.shown[3] = action
        return self.shown, self.reward * self.shown[1], self.shown[1] == self.shown[2], False, {}


def experience(environment, demonstration=None, **recipe):
    agent, chosen = build_agent(environment, Recipe(**{"n_envs": 3, "warm_up_frames": 0} | recipe), 0)
    made = Experience(agent, environment, chosen, 0, None, demonstration)
    made.steps = range(100)
    return made


@settings(max_examples=12)
@given(st.integers(1, 4), st.integers(1, 5), st.integers(11, 20), st.booleans())
def test_no_transition_spans_two_episodes_and_a_time_limit_is_not_an_end(
    register, n_frames, n_steps, n_rows, prioritised
):
    recipe = {"n_frames": n_frames, "n_steps": n_steps, "replay_frames": 3 * n_rows, "prioritised": prioritised}
    recipe |= {
        "frames_per_step": 9,
        "replay_ratio": 30,
        "batch_size": 10,
        "discount": 0.5,
        "cut_at_exploration": False,
    }
    made, n_cut_off, n_whole = experience(Environment(register(Counting), max_steps=LIMIT), **recipe), 0, 0
    for step in range(16):  # round the ring more than twice
        drawn = made.lesson(step).transitions
        (name, first, length, _), (_, last, _, action) = drawn.observations[:, -1].T, drawn.next_observations[:, -1].T
        for stacks, newest in ((drawn.observations, first), (drawn.next_observations, last)):
            np.testing.assert_array_equal(stacks[..., 0], np.repeat(name[:, None], n_frames, 1))
            np.testing.assert_array_equal(stacks[..., 1], np.maximum(newest[:, None] - np.arange(n_frames)[::-1], 0))
        end = np.minimum(first + n_steps, np.minimum(length, LIMIT))
        is_playing = np.isin(name, made.pool.frames[:, 0])  # its later steps may be still to come
        assert ((first < last) & ((last == end) | (is_playing & (last < end)))).all()
        paid = [sum(0.5**k * (at + 1 + k) for k in range(int(to - at))) for at, to in zip(first, last, strict=True)]
        np.testing.assert_allclose(drawn.rewards, paid)
        np.testing.assert_allclose(drawn.discounts, np.where(last == length, 0, 0.5 ** (last - first)))
        np.testing.assert_array_equal((drawn.actions + 1)[last == first + 1], action[last == first + 1])
        n_cut_off, n_whole = n_cut_off + np.sum((last == LIMIT) & (length > LIMIT)), n_whole + np.sum(last == length)
    assert min(n_cut_off, n_whole) > 0


def test_a_return_stops_before_an_exploratory_action(register):
    made = experience(Environment(register(Counting), {"length": 50}), n_steps=2, epsilon=0.5, exploration_frames=0)
    made.actor.agent.values = lambda observations: np.tile([0.0, 1.0, 0.0], (len(observations), 1))
    drawn = made.lesson(0).transitions
    is_long = drawn.next_observations[:, 0, 1] - drawn.observations[:, 0, 1] == 2
    assert 0.3 < is_long.mean() < 0.8
    assert set(drawn.next_observations[is_long, 0, 3]) == {2}
    assert set(drawn.actions[is_long]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [({"epsilon": 0.3}, [0.1, 0.8, 0.1]), ({"policy": "softmax", "temperature": 1 / np.log(3)}, [0.2, 0.6, 0.2])],
)
def test_actions_follow_the_policy(register, recipe, expected):
    made = experience(
        Environment(register(Counting)),
        exploration_frames=0,
        longest_hold=1,
        n_envs=30,
        frames_per_step=3000,
        **recipe,
    )
    made.actor.agent.values = lambda observations: np.tile([0.0, 1.0, 0.0], (len(observations), 1))
    actions = made.lesson(0).transitions.actions
    assert np.bincount(actions) / len(actions) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("length", "is_lost"), [(-1, True), (3, False)])
def test_an_agent_that_finds_nothing_keeps_exploring(register, length, is_lost):
    environment = Environment(register(Counting), {"length": length}, max_steps=LIMIT)
    made = experience(environment, epsilon=0, exploration_frames=0, frames_per_step=60)
    made.lesson(0)
    assert not made.replay.store.explored.any()
    made.lesson(1)
    assert made.replay.store.explored.any() == is_lost


def test_an_endless_episode_is_capped_and_counted(register):
    environment = Environment(register(Counting), {"length": -1, "reward": 0.5})
    episodes, protocol = play(build_agent(environment, Recipe(), 0)[0], environment, 2, seed=0)
    assert [(episode.capped, episode.score) for episode in episodes] == [(True, 1000 * 1001 / 4)] * 2
    assert protocol == "tests/Counting-v0, 3 actions, length=-1, reward=0.5, at most 1000 steps"


@pytest.mark.parametrize(
    ("environment", "recipe", "message"),
    [
        (Environment("Pendulum-v1"), {}, "continuous actions.*Discrete"),
        (Environment("CartPole-v1"), {"encoder": "runs/vae"}, "takes grey or RGB pictures"),
        (Environment("CartPole-v1"), {"replay_frames": 10**9}, "16 GB, more than model.memory_gb=10"),
        (Environment("CartPole-v1"), {"replay_frames": 5}, "too few"),
        (Environment("CartPole-v1"), {"demonstration": Demonstration(0, (0,) * 99)}, "99 actions, but .* ended after"),
        (Environment("CartPole-v1"), {"demonstration": Demonstration(0, (2,))}, "from 0 to 1"),
        (Environment("tests/Counting-v0", {"reward": np.nan}), {}, "NaN"),
        (Environment("no_such_module:Mine-v0"), {}, "PYTHONPATH"),
    ],
)
def test_mistakes_are_named(register, environment, recipe, message):
    register(Counting)
    with pytest.raises(InputError, match=message):
        experience(environment, **recipe)
