"""How a latent's prior, from above, and its evidence, from below, give its value and its cost in nats.

Latents are measured in steps: a file rounds them to whole numbers, an error of variance 1/12.

- ``gaussian``: the evidence has Gaussian noise of that variance, and the posterior weighs it against a Gaussian
  prior by their precisions (Sonderby et al. 2016).
- ``uniform``: the posterior is one step wide, so its KL divergence is the length of the rounded latent's code
  (Duan et al. 2023). The prior is Student's t with four degrees of freedom, whose distribution function needs
  nothing but a square root.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from whybrain.core import Array
from whybrain.data.shares import noise_like
from whybrain.models.vae.exact import is_exact, on_grid

NOISE_VARIANCE = 1 / 12
LOG2_SCALES = (-6, 10)  # bounded, so that no KL divergence overflows
RUNGS_PER_OCTAVE = 8
LARGEST_SYMBOL = 2047


@cache
def scale_ladder() -> Array:
    """The scales that files use, made without ``pow``."""
    lowest, highest = LOG2_SCALES
    ratio = math.sqrt(math.sqrt(math.sqrt(2)))
    return np.cumprod([2.0**lowest, *[ratio] * ((highest - lowest) * RUNGS_PER_OCTAVE)])


class Prior(NamedTuple):
    mean: Tensor
    scale: Tensor
    rung: Tensor | None  # in exact mode, the scale's place in ``scale_ladder``

    @classmethod
    def of(cls, log2_scale: Tensor, offset: Tensor, centre: Tensor | float = 0.0) -> "Prior":
        """The mean is ``offset`` scales away from ``centre``."""
        log2_scale, rung = log2_scale.clamp(*LOG2_SCALES), None
        if is_exact(log2_scale):
            rung = log2_scale.sub_(LOG2_SCALES[0]).mul_(RUNGS_PER_OCTAVE).round_().long()
            scale = torch.from_numpy(scale_ladder()).take(rung)
        else:
            scale = (log2_scale * math.log(2)).exp()
        return cls(on_grid((scale * offset).add_(centre)), scale, rung)


class Draw(NamedTuple):
    values: Tensor
    nats: Tensor


Posterior = Callable[[Tensor, Prior], Draw]


def gaussian_mean(evidence: Tensor, prior: Prior) -> Draw:
    """The posterior's mean, and its KL divergence from the prior."""
    surprise, total = evidence - prior.mean, prior.scale.square() + NOISE_VARIANCE
    trust = 1 - NOISE_VARIANCE / total
    nats = (trust * (surprise.square() / total - 1) + (total / NOISE_VARIANCE).log()) / 2
    return Draw(prior.mean + trust * surprise, nats)


def gaussian_sample(evidence: Tensor, prior: Prior) -> Draw:
    mean, nats = gaussian_mean(evidence, prior)
    return Draw(mean + posterior_sd(prior) * noise_like(mean), nats)


def gaussian_weighted(evidence: Tensor, prior: Prior) -> Draw:
    """A sample with its own log ratio of posterior to prior, for importance weights."""
    noise, sd = noise_like(evidence), posterior_sd(prior)
    values = gaussian_mean(evidence, prior).values + sd * noise
    return Draw(
        values, (((values - prior.mean) / prior.scale).square() - noise.square()) / 2 + (prior.scale / sd).log()
    )


def posterior_sd(prior: Prior) -> Tensor:
    return prior.scale * (1 + prior.scale.square() / NOISE_VARIANCE).rsqrt()


def uniform_sample(evidence: Tensor, prior: Prior) -> Draw:
    """The cost of a sample. The value is rounded, as in a file, and passes its gradient straight through."""
    surprise = evidence - prior.mean
    nats = code_length(surprise + (noise_like(surprise, torch.rand) - 0.5), prior.scale)
    return Draw(evidence + (surprise.round() - surprise).detach(), nats)


def rounded(evidence: Tensor, prior: Prior) -> Draw:
    """Exactly what a file holds. The prior gets gradients, and the evidence none."""
    values = symbols(evidence - prior.mean, prior.scale) + prior.mean.detach()
    return Draw(values, code_length(values - prior.mean, prior.scale))


def prior_sample(prior: Prior, posterior: str, generator: torch.Generator) -> Tensor:
    def normal(*leading: int) -> Tensor:
        return torch.randn(*leading, *prior.mean.shape, generator=generator).to(prior.mean)

    if posterior == "gaussian":
        return prior.mean + prior.scale * normal()
    return prior.mean + (prior.scale * normal() * normal(4).square().mean(0).rsqrt()).round()


@torch.no_grad()
def symbols(surprise: Tensor, scale: Tensor) -> Tensor:
    """The nearest whole number, or the next toward zero where that saves more nats than its error costs."""
    nearest = surprise.round().clamp_(-LARGEST_SYMBOL, LARGEST_SYMBOL)
    where = nearest.flatten().nonzero()[:, 0]
    far = nearest.take(where)
    options = torch.stack([far, far - far.sign()])
    costs = (surprise.take(where) - options).square() / (2 * NOISE_VARIANCE) + code_length(options, scale.take(where))
    return nearest.put_(where, torch.where(costs[1] < costs[0], options[1], far))


def code_length(symbol: Tensor, scale: Tensor) -> Tensor:
    """In nats."""
    return -(step_probability(symbol, scale, torch) + 2**-24).log()  # the least that the entropy coder can give


def step_probability(symbol: Any, scale: Any, arrays: Any) -> Any:
    """The t distribution's mass within half a step of ``symbol``. ``arrays`` is ``torch`` or ``numpy``."""
    distance, spread = abs(symbol), 4 * scale * scale
    near, far = (edge / arrays.sqrt(spread + edge * edge) for edge in (distance - 0.5, distance + 0.5))
    # The distribution function is (2 + 3 s - s^3) / 4 of these; factoring the difference keeps the tails precise.
    return (far - near) * (3 - far * far - far * near - near * near) / 4
