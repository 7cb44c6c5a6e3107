"""Training agents.

Both sides have one thread. whybrain's time includes building, the warm-up and checkpoints.
SB3 is timed after its warm-up, on part of its schedule, and scaled.
"""

import gymnasium
import torch
from speed.harness import Clocked, Race, case, new_folder
from speed.peers import sb3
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


def train(environment, recipe, n_steps=None):
    with Run.create(new_folder()) as run:
        teach(environment, recipe, run, Training(max_steps=n_steps, accelerator="cpu"))


@case({"CartPole, the whole default schedule": ()})
def dqn_cartpole():
    """Each side's own recipe for solving it."""
    torch.set_num_threads(1)
    peers = {"SB3, RL Zoo's 50,000 frames": lambda: Clocked(sb3.cartpole_seconds())}
    return Race(lambda: train(Environment("CartPole-v1"), Recipe()), peers)


@case({"MinAtar Breakout, 100 steps of 512 frames": (100,)})
def dqn_minatar(n_steps):
    """whybrain's recipe in SB3 has the same hidden layers, batch, replay ratio and 32 environments."""
    torch.set_num_threads(1)
    recipe = Recipe(warm_up_frames=512).suited_to("grid")

    def peer(network, n_envs, n_timed, **settings):
        envs = DummyVecEnv([lambda: gymnasium.Wrapper(BREAKOUT.make_one())] * n_envs)
        policy = {"features_extractor_class": network, "net_arch": []}
        agent = DQN("MlpPolicy", envs, buffer_size=100_000, policy_kwargs=policy, device="cpu", **settings)
        return Clocked(n_steps * recipe.frames_per_step * sb3.seconds_a_frame(agent, n_timed))

    papers = {"batch_size": 32, "train_freq": 1, "learning_starts": 100, "target_update_interval": 1000}
    alike = {
        "batch_size": recipe.batch_size,
        "train_freq": recipe.frames_per_step // recipe.n_envs,
        "gradient_steps": round(recipe.replay_ratio * recipe.frames_per_step / recipe.batch_size),
        "learning_starts": recipe.warm_up_frames,
        "target_update_interval": recipe.target_frames,
    }
    peers = {
        "SB3, the MinAtar paper's recipe": lambda: peer(PapersNetwork, 1, 300, **papers),
        "SB3, whybrain's recipe": lambda: peer(OurNetwork, recipe.n_envs, 6000, **alike),
    }
    return Race(lambda: train(BREAKOUT, recipe, n_steps), peers)
