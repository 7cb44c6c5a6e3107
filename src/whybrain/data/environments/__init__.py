"""Worlds for animals and agents to learn in. Importing this package registers them with Gymnasium.

Each world's dynamics are written once, for many animals at a time. ``gymnasium.make(id)`` gives one
animal's environment, and ``gymnasium.make_vec(id, n)`` steps ``n`` animals in one call.
"""

from whybrain.data.environments.arena import Arena, FlyHeatMaze, WaterMaze
from whybrain.data.environments.grid import GridWorld
from whybrain.data.environments.markov import MarkovTask, Outcome
from whybrain.data.environments.registry import Environment, register_worlds
from whybrain.data.environments.tasks import Conditioning, KeyDoor
from whybrain.data.environments.world import World, WorldEnv, WorldVectorEnv

register_worlds()

__all__ = [
    "Arena",
    "Conditioning",
    "Environment",
    "FlyHeatMaze",
    "GridWorld",
    "KeyDoor",
    "MarkovTask",
    "Outcome",
    "WaterMaze",
    "World",
    "WorldEnv",
    "WorldVectorEnv",
]
