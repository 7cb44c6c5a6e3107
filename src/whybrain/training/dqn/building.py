"""From an environment and a recipe to an untrained agent that fits them."""

from contextlib import closing
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from whybrain.core import Array, InputError
from whybrain.data.environments import Environment
from whybrain.data.environments.observations import Frames
from whybrain.data.environments.pools import Pool, open_pool, training_seed
from whybrain.models.dqn.agent import QNetwork, as_images, latents
from whybrain.models.loading import load
from whybrain.training.dqn.recipe import FEW, Recipe

SURVEY_FRAMES, SURVEY_PICTURES = 500, 100


def build_agent(environment: Environment, recipe: Recipe, seed: int) -> tuple[QNetwork, Any]:
    """The agent, and the recipe with its defaults filled in.

    A short spell of random play sets the scales of the inputs and of the values, so that one recipe serves
    whatever units an environment uses.
    """
    with closing(open_pool(environment, 1)) as pool:
        sight = pool.sight
        encoder = _open_encoder(recipe, sight, environment.id) if recipe.encoder else None
        form = "vector" if encoder else sight.form
        is_atari, is_few = form == "pixels" and environment.is_atari, sight.form == "vector" and sight.shape[0] <= FEW
        chosen = recipe.suited_to("atari" if is_atari else "few_numbers" if is_few else sight.form)
        frames, rewards = _survey(pool, seed)
    extremes = np.array([sight.low, sight.high])
    extremes = extremes if np.isfinite(extremes).all() else frames
    bounds = [float(extremes.min()), float(extremes.max())]
    shape, centre, spread = sight.shape or (sight.n_states,), np.zeros(1), np.ones(1)
    if encoder:
        frames = np.concatenate([latents(encoder, part).numpy() for part in as_images(frames, bounds).split(32)])
        shape, centre, spread = frames.shape[1:], frames.mean(0), np.full(1, np.sqrt(frames.var(0).mean()) or 1)
    elif form == "vector":
        centre, spread = _vector_scales(frames, sight)
    elif form == "pixels":
        centre, spread = np.full(1, frames.mean()), np.full(1, (bounds[1] - bounds[0]) / 4 or 1)
    agent = QNetwork(
        environment=to_jsonable_python(asdict(environment), fallback=str),
        form=form,
        shape=[int(size) for size in shape],
        n_actions=pool.n_actions,
        n_frames=chosen.n_frames,
        bounds=bounds,
        centre=centre.tolist(),
        spread=spread.tolist(),
        body=_body(frames) if form == "grid" and chosen.egocentric else None,
        widths=list(chosen.widths),
        layer_norm=chosen.layer_norm,
        dueling=chosen.dueling,
        n_quantiles=chosen.n_quantiles,
        value_scale=1.0 if chosen.clip_rewards else _value_scale(rewards, chosen.discount),
        discount=float(chosen.discount),
        clip_rewards=chosen.clip_rewards,
        encoder=encoder and {"kind": encoder.kind, "init": encoder.init, "layer": encoder.layers[-1]},
        seed=seed,
    )
    if agent.encoder is not None and encoder:
        agent.encoder.load_state_dict(encoder.state_dict())
    return agent, chosen


def _open_encoder(recipe: Recipe, sight: Frames, name: str) -> Any:
    if sight.form != "pixels" or sight.shape[-1] not in (1, 3):
        raise InputError(
            f"model.encoder takes grey or RGB pictures, and the observations of {name} are not. Leave it out, or try "
            "env.id=whybrain/FlyHeatMazePixels-v0."
        )
    encoder = load(str(recipe.encoder), [recipe.encoder_layer] if recipe.encoder_layer else None)
    if not hasattr(encoder, "init"):
        raise InputError(
            f"model.encoder={recipe.encoder} cannot be saved with an agent. Give a run's folder or timm:NAME."
        )
    return encoder


def _survey(pool: Pool, seed: int) -> tuple[Array, Array]:
    rng, only = np.random.default_rng(seed), np.zeros(1, int)
    frames, rewards, has_ended = [], [], True
    n_frames = SURVEY_PICTURES if pool.sight.form == "pixels" else SURVEY_FRAMES
    for action in rng.integers(pool.n_actions, size=(n_frames, 1)):
        if has_ended:
            pool.start(0, training_seed(rng))
        step = pool.step(only, action, rng)
        frames.append(pool.frames[0].copy())
        rewards.append(step.rewards[0])
        has_ended = step.terminated[0] or step.capped[0]
    return np.array(frames), np.array(rewards)


def _vector_scales(frames: Array, sight: Frames) -> tuple[Array, Array]:
    """Means and SDs. Random play sees little of the world, so a feature's range counts too."""
    width = sight.high.astype(float) - sight.low.astype(float)
    mean, spread = frames.mean(0, dtype=float), frames.std(0, dtype=float)
    least = np.where(width < 1e6, width / 12, 0)  # a wider range only stands for "unbounded"
    spread = np.where(spread > 0, np.clip(least, spread, 10 * spread), np.where(least > 0, least, abs(mean)))
    is_scaled = np.isin(sight.low, (-1, 0)) & (sight.high == 1)  # as one-hot codes, firing rates and cosines are
    return np.where(is_scaled, 0, mean), np.where(is_scaled | (spread == 0), 1, spread)


def _body(grids: Array) -> int | None:
    """The first channel that always has exactly one cell on, which is taken for the agent itself."""
    return next((int(channel) for channel in (grids.sum((1, 2)) == 1).all(0).nonzero()[0]), None)


def _value_scale(rewards: Array, discount: float) -> float:
    """A typical reward, or where they come often, a tenth of what they add up to."""
    if not rewards.any():
        return 1.0
    horizon = 1 / max(1 - discount, 0.001)
    return float(np.median(abs(rewards[rewards != 0])) * max(1, np.mean(rewards != 0) * horizon / 10))
