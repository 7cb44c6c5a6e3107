"""A film of an agent at play."""

from contextlib import closing
from itertools import islice

import gymnasium
import numpy as np
from PIL import Image

from whybrain.core import Array, InputError
from whybrain.core.figures import Animation
from whybrain.data.environments import Environment
from whybrain.data.environments.pools import Copies
from whybrain.models.dqn.agent import QNetwork, as_images
from whybrain.probes.dqn.play import greedy_steps

MOST_FRAMES, SIDE_PX = 200, 240


def film(agent: QNetwork, environment: Environment, seed: int) -> Animation | None:
    """The start of the greedy episode with that seed, or None where there is nothing to see."""
    env, is_drawn = _drawable(environment)
    with closing(Copies(environment, 1, env)) as pool:
        if not is_drawn and not (pool.sight.form == "pixels" and pool.sight.shape[-1] in (1, 3)):
            return None
        steps = islice(greedy_steps(agent, pool, np.array([seed]), np.random.default_rng(seed)), MOST_FRAMES)
        try:
            frames = [
                _sized(env.render() if is_drawn else as_images(pool.frames, agent.bounds)[0].movedim(0, -1).numpy())
                for _ in steps
            ]
        except (gymnasium.error.DependencyNotInstalled, NotImplementedError):
            return None
    return Animation(np.stack(frames), min(25, env.metadata.get("render_fps") or 10))


def _drawable(environment: Environment) -> tuple[gymnasium.Env, bool]:
    plain = environment.make_one()
    if "rgb_array" not in plain.metadata.get("render_modes", ()):
        return plain, False
    try:
        drawn = environment.make_one(render_mode="rgb_array")
    except InputError:  # it lists the mode, but takes no such argument
        return plain, False
    plain.close()
    return drawn, True


def _sized(picture: object) -> Array:
    pixels = np.asarray(picture)
    if pixels.dtype.kind == "f":
        pixels = np.rint(255 * pixels.clip(0, 1))
    image = Image.fromarray(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)).astype(np.uint8))
    if (factor := SIDE_PX // max(image.size)) > 1:
        return np.asarray(image).repeat(factor, 0).repeat(factor, 1)
    image.thumbnail((SIDE_PX * 3 // 2,) * 2)
    return np.asarray(image)
