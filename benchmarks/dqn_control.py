"""The default agent on classic control, over seeds.

Usage: python benchmarks/dqn_control.py [ENVIRONMENT ...]
"""

import sys
import tempfile

import numpy as np
from common import Targets, timed

from whybrain.data.environments import Environment
from whybrain.probes.dqn.play import play
from whybrain.runs import Run
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.dqn.teaching import teach

# environment -> (the seeds, how they are summed up, the target)
TARGETS = {
    "CartPole-v1": (range(10, 20), np.min, 475),
    "MountainCar-v0": (range(5), np.median, -115),
    "Acrobot-v1": (range(5), np.median, -85),
}


def greedy_return(environment, seed):
    with tempfile.TemporaryDirectory() as folder, Run.create(folder, seed=seed) as run:
        seconds, taught = timed(lambda: teach(environment, Recipe(), run))
    earned = np.mean([episode.score for episode in play(taught.agent, environment, 100, seed)[0]])
    print(f"{environment.id}, seed {seed}: {earned:.1f} after {seconds:.1f} s", *taught.notes, flush=True)
    return earned


if __name__ == "__main__":
    with Targets() as targets:
        for name in sys.argv[1:] or TARGETS:
            seeds, summary, target = TARGETS[name]
            returns = [greedy_return(Environment(name), seed) for seed in seeds]
            targets.at_least(f"{name}, the {summary.__name__} over {len(seeds)} seeds", summary(returns), target)
