import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from whybrain.classic.action.planning import expected_return, value_iteration
from whybrain.core import InputError
from whybrain.data.environments import Environment, KeyDoor
from whybrain.data.environments.observations import frames_of
from whybrain.data.environments.pools import open_pool

BYTES = {"low": 0, "high": 255, "dtype": np.uint8}


@pytest.mark.parametrize(
    ("space", "form", "shape"),
    [
        (spaces.Discrete(5, start=-2), "state", ()),
        (spaces.Box(-1, 1, (2, 3)), "vector", (6,)),
        (spaces.Tuple([spaces.Discrete(3), spaces.MultiDiscrete([2, 2])]), "vector", (7,)),
        (spaces.Dict(place=spaces.Box(0, 9, (2,)), keys=spaces.MultiBinary(3)), "vector", (5,)),
        (spaces.Box(shape=(7, 7, 3), **BYTES), "vector", (147,)),
        (spaces.Box(0, 1, (10, 10, 10), bool), "grid", (10, 10, 10)),
        (spaces.MultiBinary([2, 5, 6]), "grid", (5, 6, 2)),
        (spaces.Box(shape=(30, 40), **BYTES), "pixels", (30, 40, 1)),
        (spaces.Box(0, 1, (3, 32, 24)), "pixels", (32, 24, 3)),
    ],
)
def test_each_space_has_one_form(space, form, shape):
    frames = frames_of(space, "Mine-v0")
    frame = frames.convert(space.sample()) if frames.convert else space.sample()
    assert (frames.form, frames.shape, np.shape(frame)) == (form, shape, shape)
    assert np.all((frames.low <= frame) & (frame <= frames.high))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Text(5),
        spaces.Sequence(spaces.Discrete(2)),
        spaces.Box(shape=(4, 64, 64, 3), **BYTES),
        spaces.Dict(view=spaces.Box(shape=(64, 64, 3), **BYTES), speed=spaces.Box(0, 1)),
    ],
)
def test_an_observation_that_the_agent_cannot_take_is_named(space):
    with pytest.raises(InputError, match=r"cannot take the observations of Mine-v0.*wrapper"):
        frames_of(space, "Mine-v0")


@pytest.mark.parametrize(
    ("name", "shape", "protocol"),
    [
        ("MinAtar/Asterix-v0", (10, 10, 4), "6 actions, sticky actions 0.1, at most 10000 steps"),
        ("ALE/Pong-v5", (84, 84, 1), "6 actions, sticky actions 0.25, 4 frames a step, all lives, at most 27000 steps"),
    ],
)
def test_a_games_episode_is_taken_up_from_its_seed_and_actions(name, shape, protocol):
    rng, only = np.random.default_rng(0), np.array([0])
    with closing(open_pool(Environment(name), 1)) as pool:
        assert (pool.frames.shape[1:], pool.protocol) == (shape, f"{name}, {protocol}")
        pool.start(0, 7, rng.integers(6, size=9))  # MinAtar's first draw from this seed makes an action stick
        saved, seen = {name: values.copy() for name, values in pool.save().items()}, pool.frames.copy()
        pool.step(only, np.array([1]), rng)
        assert pool.restore(saved, only) == []
        np.testing.assert_array_equal(pool.frames, seen)


def test_minatar_plays_as_its_own_package_does():
    from minatar import Environment as Game

    game, pool = Game("seaquest"), open_pool(Environment("MinAtar/Seaquest-v0"), 1)
    game.seed(3)
    game.reset()
    pool.start(0, 3)
    for action in [4] * 4 + [1, 5, 3, 3, 5, 1] * 8:
        step = pool.step(np.array([0]), np.array([action]), None)
        assert game.act(action) == (step.rewards[0], step.terminated[0])
        np.testing.assert_array_equal(pool.frames[0], game.state())


@pytest.mark.parametrize("game", ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"])
def test_a_minatar_episode_owes_nothing_to_the_one_before(game):
    pool, actions = open_pool(Environment(f"MinAtar/{game}-v0"), 2), np.random.default_rng(0).integers(6, size=150)
    pool.start(0, 1, actions[::-1])
    for copy in (0, 1):
        pool.start(copy, 7, actions)
    assert pool.lengths[0] == pool.lengths[1]
    np.testing.assert_array_equal(*pool.frames)


@pytest.mark.parametrize("name", ["MinAtar/Breakout-v0", "ALE/Pong-v5", "FrozenLake-v1", "whybrain/Cliff-v0"])
def test_the_wrappers_that_an_id_was_registered_with_are_kept(name, monkeypatch):
    Environment(name).step_limit()  # registers its family
    pays_seven = gymnasium.wrappers.ClipReward.wrapper_spec(min_reward=7, max_reward=7)
    spec = replace(gymnasium.spec(name), id="Mine-v0", additional_wrappers=(pays_seven,))
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", spec)
    with closing(open_pool(Environment("Mine-v0"), 1)) as pool:
        pool.start(0, 0, [0])
        assert pool.returns[0] == 7
    assert Environment("Mine-v0").task() is None
    with closing(Environment("Mine-v0").make(1)) as envs:
        envs.reset(seed=0)
        assert envs.step(np.zeros(1, int))[1] == 7


def test_an_older_atari_id_is_found_in_a_new_process():
    code = "from whybrain.data.environments import Environment; assert Environment('Pong-v4').is_atari"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_door_opens_only_with_the_key_and_chance_does_not_find_the_goal():
    assert value_iteration(KeyDoor("KS.DG"), 0.5)[1].max() == 0.5**4
    assert value_iteration(KeyDoor(".S.DG"), 0.5)[1].max() == 0
    task = KeyDoor()
    assert 0 < expected_return(task, np.full((task.n_states, 4), 0.25), 200) < 1e-12
