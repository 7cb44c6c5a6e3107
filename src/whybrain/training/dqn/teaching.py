"""``teach``: the agent, its experience and its learner, put together and handed to ``fit``."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from whybrain.core import Array, InputError
from whybrain.data.environments import Environment
from whybrain.data.experience.demonstration import Demonstration
from whybrain.models.devices import full_precision
from whybrain.models.dqn.agent import QNetwork
from whybrain.probes.dqn.play import play
from whybrain.runs import Run
from whybrain.training.dqn.building import build_agent
from whybrain.training.dqn.experience import Experience
from whybrain.training.dqn.fallback import N_EPISODES, Fallback
from whybrain.training.dqn.learner import DQN
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.fitting import Monitor, fit
from whybrain.training.settings import Training

FELL_BACK = (
    "These weights are from earlier in training. They played clearly better than the last ones, on seeds that "
    "play no part in the scores."
)


@dataclass(frozen=True, eq=False)
class Taught:
    agent: QNetwork
    recipe: Any  # with its defaults filled in
    history: pd.DataFrame
    episodes: pd.DataFrame
    notes: list[str]


def teach(
    environment: Environment,
    recipe: Recipe,
    run: Run,
    settings: Training = Training(),
    monitors: Sequence[Monitor] = (),
    demonstration: Demonstration | None = None,
) -> Taught:
    """Train an agent in ``run``'s folder, or continue there. ``demonstration`` stands in for the recipe's file."""
    if settings.devices != 1:
        raise InputError(
            "A deep Q-network cannot be split among processes: it learns from its own play, a small batch at a "
            "time. Leave out trainer=ddp, and run seeds side by side with -m seed=0,1 hydra/launcher=joblib."
        )
    if settings.precision == "bf16-mixed":
        raise InputError("bfloat16 is too coarse to tell actions' values apart. Leave out trainer.precision.")
    if recipe.demonstration and not demonstration:
        demonstration = Demonstration.read(recipe.demonstration)
    seed = run.record.seed
    agent, chosen = build_agent(environment, recipe, seed)
    replay = [chosen.n_envs, chosen.replay_frames, chosen.n_frames, chosen.prioritised, chosen.clip_rewards]
    encoder = [tensor.numpy().tobytes() for tensor in agent.encoder.state_dict().values()] if agent.encoder else []
    run.depends_on(
        {
            "env": _digest(agent.init["environment"]),
            "the replay's settings": _digest(*replay, chosen.optimiser),
            "model.encoder": _digest(*encoder),
            "model.demonstration": _digest(demonstration),
        }
    )
    accelerator = "cpu" if agent.is_small and settings.accelerator == "auto" else settings.accelerator
    experience = Experience(agent, environment, chosen, seed, run.checkpoint.with_name("replay"), demonstration)

    def try_out() -> Array:
        return np.array([episode.score for episode in play(agent, environment, N_EPISODES, seed, in_training=True)[0]])

    fallback = Fallback(agent.module, try_out) if chosen.fall_back else None
    with closing(experience.pool), _without_overheads(agent.is_small), full_precision():
        learner = DQN(agent, chosen, experience.replay.prioritise, fallback)
        settings = replace(settings, accelerator=accelerator, precision="32-true")
        history = fit(learner, experience, settings, run, [experience.progress, *monitors])
    unlearned = f"The agent has learned nothing: training ended within its {chosen.warm_up_frames:,} frames of warm-up."
    notes = (
        experience.notes()
        + [unlearned] * ("train_loss" not in history)
        + [FELL_BACK] * bool(fallback and fallback.was_used)
    )
    return Taught(agent, chosen, history, experience.episodes(), notes)


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()


@contextmanager
def _without_overheads(is_small: bool) -> Iterator[None]:
    """Threads cost a small network more than they save, and Adam's moments for silent units decay into denormals."""
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1 if is_small else n_threads)
    torch.set_flush_denormal(is_small)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(n_threads)
