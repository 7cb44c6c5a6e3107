"""``experiment=dqn``: teach an agent by reward alone, and see what it has become."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from pydantic import PositiveInt

from whybrain.core import InputError, Recording, Result, score, score_table
from whybrain.core.figures import Figure, Line, Panel
from whybrain.data.environments import Environment
from whybrain.data.environments.observations import frames_of
from whybrain.experiments.dqn.scoring import score_agent
from whybrain.experiments.dqn.seeds import FRAMES, N_POINTS, learning_curve
from whybrain.experiments.image_runs import with_brain_match
from whybrain.runs import Run
from whybrain.training.dqn.experience import RECENT_EPISODES
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.dqn.teaching import Taught, teach
from whybrain.training.settings import Training

METRICS = {
    "train_return": f"The mean return of the last {RECENT_EPISODES} episodes of training, exploration included.",
    "frames": "Steps taken in training, over all copies of the environment.",
}


def train_dqn(
    run: Run,
    env: Environment = Environment("CartPole-v1"),
    model: Recipe = Recipe(),
    trainer: Training = Training(),
    n_episodes: PositiveInt | None = None,
    recording: Recording | None = None,
) -> Result:
    """Train an agent in ``run``'s folder, or continue there, and test it on ``n_episodes`` fresh episodes.

    With a ``recording``, the layers of an agent that sees pixels are compared with it at the end.
    """
    if recording is not None:
        with env.make_one() as one:
            if frames_of(one.observation_space, env.id).form != "pixels":
                raise InputError(
                    f"An agent in {env.id} sees no pictures, so it cannot be shown stimuli. Leave out recording=."
                )
    taught = teach(env, model, run, trainer)
    return with_brain_match(describe(taught, env, n_episodes, run.record.seed), taught.agent, recording, run)


def describe(taught: Taught, env: Environment, n_episodes: int | None, seed: int) -> Result:
    """How training went, and then the agent's own metrics."""
    agent, last = taught.agent, taught.history.iloc[-1]
    tested = score_agent(agent, env, n_episodes, seed)
    undefined: dict[str, Any] = {"note": "no episode has ended yet"} if taught.episodes.empty else {}
    scores = [
        score("train_return", last["train_return"], model=agent.name, **undefined),
        score("frames", last["frames"], model=agent.name),
    ]
    n_weights = sum(parameter.numel() for parameter in agent.module.parameters())
    settings = ", ".join(f"{name}={value}" for name, value in asdict(taught.recipe).items() if value is not None)
    return replace(
        tested,
        summary=f"A network with {n_weights:,} weights was trained to value each action, on {last['frames']:,.0f} "
        f"frames of its own play. {tested.summary}",
        scores=score_table([*tested.scores.to_dict("records"), *scores]),
        figures=[_curves(taught), *tested.figures],
        metrics={**tested.metrics, **METRICS},
        notes=[*taught.notes, *tested.notes, f"The recipe: {settings}."],
        tables={"episodes": taught.episodes},
    )


def _curves(taught: Taught) -> Figure:
    history, episodes = taught.history, taught.episodes
    frames = np.linspace(0, history["frames"].iloc[-1], N_POINTS + 1)[1:]
    panels = [Panel([Line(frames / 1000, learning_curve(episodes, frames))], x=FRAMES, y="Return while training")]
    panels += [
        Panel([Line(history["frames"] / 1000, history[column], style="marked")], x=FRAMES, y=label)
        for column, label in {"train_value": "Mean Q in replay", "train_loss": "Mean squared TD error"}.items()
        if column in history
    ]
    if episodes["start"].any():
        start = Line(frames / 1000, learning_curve(episodes, frames, "start"))
        panels.append(Panel([start], x=FRAMES, y="Demonstrator's steps before the start"))
    caption = (
        "The return is the mean of the episodes that ended since the last point. It includes exploration, so greedy "
        "play usually earns more. The error need not fall: as the agent gets further, it meets more to be surprised by."
    )
    return Figure("curves", "How training went", caption, panels, columns=2 if len(panels) == 4 else 3)
