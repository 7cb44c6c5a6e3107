"""Deep Q-learning with Stable-Baselines3."""

from common import timed
from stable_baselines3 import DQN

RL_ZOO_FRAMES = 50_000
RL_ZOO = {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000}
RL_ZOO |= {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128, "exploration_fraction": 0.16}
RL_ZOO |= {"exploration_final_eps": 0.04, "policy_kwargs": {"net_arch": [256, 256]}}


def seconds_a_frame(agent, n_frames):
    """After its warm-up."""
    agent.learn(agent.learning_starts + 1)
    before = agent.num_timesteps
    return timed(lambda: agent.learn(n_frames, reset_num_timesteps=False))[0] / (agent.num_timesteps - before)


def cartpole_seconds(n_timed=1500):
    agent = DQN("MlpPolicy", "CartPole-v1", device="cpu", **RL_ZOO)
    return (RL_ZOO_FRAMES - agent.learning_starts) * seconds_a_frame(agent, n_timed)
