"""The default agent on MinAtar's five games, against the published DQN's scores at five million frames.

Usage: python benchmarks/dqn_minatar.py FOLDER [--seeds 0 1 2] [--games ...] [--whole]

A run is looked at after every tenth of its schedule, and left once its training return is past the published
one, unless --whole is given. Runs already in FOLDER are continued.
"""

import argparse
import signal
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from common import Targets

import whybrain as wb
from whybrain.core.errors import Stopped
from whybrain.data.environments import Environment
from whybrain.probes.dqn.play import play
from whybrain.runs import Run
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.dqn.teaching import teach

# Young & Tian (2019), read off their plot: the return over the last 100 episodes of training.
PUBLISHED = {"Breakout": 10, "Seaquest": 20, "Asterix": 17, "Freeway": 50, "SpaceInvaders": 44}
N_EPISODES = 30


class Pause:
    """A monitor that makes training save and stop, as Ctrl-C does, at each new row of the history."""

    def __init__(self, is_untrained):
        self.is_untrained = is_untrained

    def __call__(self, _agent):
        if not self.is_untrained:
            signal.raise_signal(signal.SIGINT)
        self.is_untrained = False
        return {}


def train(environment, folder, seed, enough):
    """The last row of the run's history, once it is finished or its return is ``enough``."""
    while True:
        has_begun = (folder / "history.csv").exists()
        if has_begun and (last := pd.read_csv(folder / "history.csv").iloc[-1])["train_return"] >= enough:
            return last
        with suppress(Stopped), Run.open(folder) if folder.exists() else Run.create(folder, seed=seed) as run:
            return teach(environment, Recipe(), run, monitors=[Pause(not has_begun)]).history.iloc[-1]


parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
parser.add_argument("--games", nargs="+", default=list(PUBLISHED), choices=list(PUBLISHED))
parser.add_argument("--whole", action="store_true")
arguments = parser.parse_args()

with Targets() as targets:
    for seed in arguments.seeds:
        for game in arguments.games:
            environment, folder = Environment(f"MinAtar/{game}-v0"), arguments.folder / f"{game}-{seed}"
            last = train(environment, folder, seed, np.inf if arguments.whole else PUBLISHED[game])
            episodes, protocol = play(wb.load(folder), environment, N_EPISODES, seed)
            greedy, n_capped = np.mean([each.score for each in episodes]), sum(each.capped for each in episodes)
            name = f"{protocol}; seed {seed}; {last['frames']:,.0f} frames; greedy {greedy:.1f} ({n_capped} capped)"
            targets.at_least(f"{name}; in training", last["train_return"], PUBLISHED[game])
