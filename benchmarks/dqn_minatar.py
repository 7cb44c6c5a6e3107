"""The default agent on MinAtar's five games, against the published DQN's scores at five million frames.

Usage: python benchmarks/dqn_minatar.py FOLDER [SEED ...]

Each run takes a few minutes. Runs already in FOLDER are continued, or only scored again.
"""

import sys
import time
from pathlib import Path

import numpy as np
from common import Targets

from whybrain.data.environments import Environment
from whybrain.probes.dqn.play import play
from whybrain.runs import Run
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.dqn.teaching import teach

# Young & Tian (2019), read off their plot: the return over the last 100 episodes of training.
PUBLISHED = {"Breakout": 10, "Seaquest": 20, "Asterix": 17, "Freeway": 50, "SpaceInvaders": 44}

folder, seeds = Path(sys.argv[1]), [int(seed) for seed in sys.argv[2:]] or [0, 1, 2]
returns = {game: [] for game in PUBLISHED}
for seed in seeds:
    for game in PUBLISHED:
        environment, path, start = Environment(f"MinAtar/{game}-v0"), folder / f"{game}-{seed}", time.process_time()
        with Run.open(path) if path.exists() else Run.create(path, seed=seed) as run:
            taught = teach(environment, Recipe(), run)
        seconds, last = time.process_time() - start, taught.history.iloc[-1]
        episodes, protocol = play(taught.agent, environment, 50, seed)
        returns[game].append(last["train_return"])
        print(
            f"{protocol}; seed {seed}: {last['frames']:,.0f} frames in {seconds:.0f} CPU s; training return "
            f"{last['train_return']:.1f}, greedy {np.mean([episode.score for episode in episodes]):.1f} "
            f"({sum(episode.capped for episode in episodes)} of {len(episodes)} capped)",
            flush=True,
        )

with Targets() as targets:
    for game, published in PUBLISHED.items():
        targets.at_least(f"{game}, the mean training return of {len(seeds)} seeds", np.mean(returns[game]), published)
