"""Atari with a full replay of a million frames: the memory that it takes, and what a checkpoint then writes.

Usage: python benchmarks/dqn_atari.py

To save playing for an hour, the replay is filled by repeating the frames of a short spell of Pong. The first
checkpoint writes it all, so this needs 7 GB of disk.
"""

import tempfile
from pathlib import Path

from common import Targets, peak_memory_gb, timed

from whybrain.data.environments import Environment
from whybrain.data.experience.replay import Arrivals
from whybrain.runs import Run
from whybrain.training.dqn.building import build_agent
from whybrain.training.dqn.experience import Experience
from whybrain.training.dqn.learner import DQN
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.fitting import fit
from whybrain.training.settings import Training


def files(folder):
    return {(path, path.stat().st_mtime_ns): path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()}


pong = Environment("ALE/Pong-v5")
agent, recipe = build_agent(pong, Recipe(warm_up_frames=0), seed=0)
with tempfile.TemporaryDirectory() as folder, Run.create(folder) as run, Targets() as targets:
    experience = Experience(agent, pong, recipe, 0, run.checkpoint.with_name("replay"))
    experience.steps, replay = range(2), experience.replay
    experience.lesson(0)
    rows = [Arrivals(*(values[replay.slots(range(row, row + 1))] for values in replay.store)) for row in replay.kept]
    while replay.n_written < replay.n_rows:
        for row in rows:
            replay.add(row)
    learner = DQN(agent, recipe, replay.prioritise)
    seconds, _ = timed(lambda: fit(learner, experience, Training(max_steps=1, precision="32-true"), run))
    first = files(folder)
    print(f"The first checkpoint: {sum(first.values()) / 1e9:.2f} GB in {seconds:.0f} s")
    fit(learner, experience, Training(max_steps=11, precision="32-true"), run)  # reads the replay back, then trains
    written_mb = sum(size for file, size in files(folder).items() if file not in first) / 1e6
    targets.check("the next, 640 frames later, writes little", f"{written_mb:.0f} MB", written_mb < 100)
    peak_gb = peak_memory_gb()
    targets.check("peak memory is within 10 GB", f"{peak_gb:.2f} GB", peak_gb <= 10)
