"""Training time beside Stable-Baselines3, both on one thread.

Usage: python benchmarks/dqn_speed.py [cartpole] [minatar]

Stable-Baselines3 is timed on part of its schedule, after its warm-up, and scaled.
"""

import sys
import tempfile

import gymnasium
import torch
from common import Targets, timed
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn

from whybrain.data.environments import Environment
from whybrain.models.dqn.binary import BinaryLayers
from whybrain.runs import Run
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.dqn.teaching import teach
from whybrain.training.settings import Training

BREAKOUT = Environment("MinAtar/Breakout-v0")
RL_ZOO = {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000}
RL_ZOO |= {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128, "exploration_fraction": 0.16}
RL_ZOO |= {"exploration_final_eps": 0.04, "policy_kwargs": {"net_arch": [256, 256]}}


class PapersNetwork(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 128)
        self.layers = nn.Sequential(nn.Conv2d(4, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(1024, 128), nn.ReLU())

    def forward(self, grids):
        return self.layers(grids.permute(0, 3, 1, 2))


class OurNetwork(BaseFeaturesExtractor):
    """The same function of the same weights, by torch's own layers."""

    def __init__(self, space):
        super().__init__(space, 128)
        self.first, self.rest = BinaryLayers(space.shape, 128, body=0), nn.Sequential(nn.LayerNorm(128), nn.ReLU())

    def forward(self, grids):
        return self.rest(self.first.dense(grids.bool()))


def our_seconds(environment, recipe=Recipe(), n_steps=None):
    """All of ``teach``: building, the warm-up, training and checkpoints."""
    with tempfile.TemporaryDirectory() as folder, Run.create(folder) as run:
        seconds, taught = timed(lambda: teach(environment, recipe, run, Training(max_steps=n_steps)))
    return seconds, taught.history["frames"].iloc[-1]


def peer_seconds_a_frame(peer, n_frames):
    peer.learn(peer.learning_starts + 1)
    before = peer.num_timesteps
    return timed(lambda: peer.learn(n_frames, reset_num_timesteps=False))[0] / (peer.num_timesteps - before)


def minatar_peer(network, n_envs, **settings):
    envs = DummyVecEnv([lambda: gymnasium.Wrapper(BREAKOUT.make_one())] * n_envs)
    policy = {"features_extractor_class": network, "net_arch": []}
    return DQN("MlpPolicy", envs, buffer_size=100_000, policy_kwargs=policy, device="cpu", **settings)


def cartpole(targets):
    our_seconds(Environment("CartPole-v1"), n_steps=6)  # loads the compiled code
    ours, _ = our_seconds(Environment("CartPole-v1"))
    peer = 49_000 * peer_seconds_a_frame(DQN("MlpPolicy", "CartPole-v1", device="cpu", **RL_ZOO), 10_000)
    targets.faster("CartPole, against RL Zoo's 50,000 frames", ours, peer, 5)


def minatar(targets):
    recipe = Recipe(warm_up_frames=512).suited_to("grid")
    our_seconds(BREAKOUT, recipe, 3)
    seconds, n_frames = our_seconds(BREAKOUT, recipe, 120)
    papers = minatar_peer(
        PapersNetwork, 1, batch_size=32, train_freq=1, learning_starts=100, target_update_interval=1000
    )
    alike = minatar_peer(
        OurNetwork,
        recipe.n_envs,
        batch_size=recipe.batch_size,
        train_freq=recipe.frames_per_step // recipe.n_envs,
        gradient_steps=round(recipe.replay_ratio * recipe.frames_per_step / recipe.batch_size),
        learning_starts=recipe.warm_up_frames,
        target_update_interval=recipe.target_frames,
    )
    for name, peer, frames, target in (("the paper's recipe", papers, 1500, 20), ("our recipe", alike, 20_000, 2)):
        rate = 1 / peer_seconds_a_frame(peer, frames)
        measured = f"Breakout, {n_frames / seconds:,.0f} frames/s against {rate:,.0f} at {name}: the ratio"
        targets.at_least(measured, n_frames / seconds / rate, target)


torch.set_num_threads(1)
with Targets() as targets:
    for name in sys.argv[1:] or ["cartpole", "minatar"]:
        {"cartpole": cartpole, "minatar": minatar}[name](targets)
