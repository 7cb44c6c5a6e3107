"""The LightningDataModule of an agent: each step plays some frames, then draws from replay."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from whybrain.classic.policies import annealed
from whybrain.core import InputError
from whybrain.data.environments import Environment
from whybrain.data.environments.pools import open_pool
from whybrain.data.experience.demonstration import Curriculum, Demonstration
from whybrain.data.experience.replay import Replay, Transitions
from whybrain.models.dqn.agent import QNetwork
from whybrain.training.data import StepwiseDataModule
from whybrain.training.dqn.acting import EPISODE_COLUMNS, Actor
from whybrain.training.dqn.replay_files import ReplayFiles

FIRST_CORRECTION = 0.4  # of prioritised replay's bias; it is whole by the end of training
# Long returns spread news quickly, and short ones are less noisy (Schwarzer et al. 2023).
SHORTENING = 0.6  # the share of training over which they shorten
RECENT_EPISODES = 100
NOT_REPRODUCED = (
    "On resuming, {} open episodes did not come out the same from their seeds and actions, so they were cut off. "
    "This run therefore differs from one that never stopped. For an exact resume, an environment must draw all its "
    "randomness from the seed that reset() gets, and keep nothing from one episode to the next."
)


class Lesson(NamedTuple):
    """One step's transitions: none during the warm-up, and afterwards a whole number of batches."""

    step: int
    n_steps: int  # in all of training
    transitions: Transitions | None


class Experience(StepwiseDataModule):
    """All its random draws follow from the seed and the step. ``folder`` is where the replay is saved."""

    def __init__(
        self,
        agent: QNetwork,
        environment: Environment,
        recipe: Any,
        seed: int,
        folder: Path,
        demonstration: Demonstration | None = None,
    ) -> None:
        super().__init__()
        self.recipe, self.seed, self.n_lost = recipe, seed, 0
        self.pool = open_pool(environment, recipe.n_envs, replayable=demonstration is not None)
        frame = agent.encode(self.pool.frames[:1])[0]
        if (size_gb := recipe.replay_frames * frame.nbytes / (8e9 if frame.dtype == bool else 1e9)) > recipe.memory_gb:
            raise InputError(
                f"A replay of {recipe.replay_frames:,} frames of shape {frame.shape} takes {size_gb:.3g} GB, more than "
                f"model.memory_gb={recipe.memory_gb:g}. Raise that, or lower model.replay_frames."
            )
        n_rows = recipe.replay_frames // recipe.n_envs
        self.replay = Replay(n_rows, recipe.n_envs, frame.shape, frame.dtype.name, recipe.n_frames, recipe.prioritised)
        self.files = ReplayFiles(self.replay, folder)
        curriculum = None
        if demonstration:
            curriculum = Curriculum(demonstration, demonstration.score(self.pool), len(demonstration.actions) - 1)
        self.actor = Actor(agent, self.pool, self.replay, recipe, curriculum)

    def train_dataloader(self) -> "_Lessons":
        return _Lessons(self)

    def lesson(self, step: int) -> Lesson:
        recipe, rng = self.recipe, np.random.default_rng([self.seed, step])
        self.actor.play(recipe.frames_per_step // recipe.n_envs, rng)
        batches_a_step = recipe.replay_ratio * recipe.frames_per_step / recipe.batch_size
        n_draws = recipe.batch_size * (math.floor((step + 1) * batches_a_step) - math.floor(step * batches_a_step))
        if self.actor.n_played < max(1, recipe.warm_up_frames) or not n_draws:
            return Lesson(step, self.steps.stop, None)
        done = step / self.steps.stop
        correction = float(annealed(FIRST_CORRECTION, 1, done))
        n_steps = round(recipe.first_n_steps * (recipe.n_steps / recipe.first_n_steps) ** min(1, done / SHORTENING))
        drawn = self.replay.draw(n_draws, rng, recipe.discount, n_steps, recipe.cut_at_exploration, correction)
        return Lesson(step, self.steps.stop, drawn)

    def transfer_batch_to_device(self, batch: Lesson, *_: Any, **__: Any) -> Lesson:
        return batch  # the learner moves each part as it needs it

    def episodes(self) -> pd.DataFrame:
        """Every finished episode: the frames played by then, its return and length, and where it started."""
        table = pd.DataFrame(self.actor.episodes, columns=EPISODE_COLUMNS, dtype=float)
        return table.astype({"frames": int, "length": int, "capped": bool, "start": int})

    def progress(self, _agent: object) -> dict[str, float]:
        """A monitor for ``fit``."""
        returns = [episode[1] for episode in self.actor.episodes[-RECENT_EPISODES:]]
        return {"frames": self.actor.n_played, "train_return": float(np.mean(returns)) if returns else math.nan}

    def notes(self) -> list[str]:
        return [NOT_REPRODUCED.format(self.n_lost)] * bool(self.n_lost)

    def state_dict(self) -> dict[str, Any]:
        parts = {"actor": self.actor.save(), "pool": self.pool.save()}
        tensors = {part: {name: torch.tensor(values) for name, values in parts[part].items()} for part in parts}
        return {**tensors, "replay": self.files.save(), "n_lost": self.n_lost}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.files.restore(state_dict["replay"])
        actor, pool = (
            {name: values.numpy() for name, values in state_dict[part].items()} for part in ("actor", "pool")
        )
        if n_lost := self.actor.restore(actor, pool):
            print(NOT_REPRODUCED.format(n_lost), file=sys.stderr)
        self.n_lost = state_dict["n_lost"] + n_lost


class _Lessons:
    """Having a length stops Lightning from fetching ahead, which would play on past a checkpoint."""

    def __init__(self, experience: Experience) -> None:
        self.experience = experience

    def __len__(self) -> int:
        return len(self.experience.steps)

    def __iter__(self) -> Iterator[Lesson]:
        return map(self.experience.lesson, self.experience.steps)
