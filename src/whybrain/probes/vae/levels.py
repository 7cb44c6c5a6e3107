"""How much each level of a VAE says, how well the whole explains images, and what it dreams."""

import math

import numpy as np
import torch
from torch import Tensor

from whybrain.core import Result, score, score_table
from whybrain.core.figures import Bars, Figure, Panel, Pictures
from whybrain.metrics.intervals import mean_interval
from whybrain.models.seeding import seeded
from whybrain.models.vae import posteriors
from whybrain.models.vae.gist import Cells
from whybrain.models.vae.network import VAE, Network

ACTIVE_NATS = 0.01  # a latent's mean KL divergence
N_WEIGHTED_SAMPLES, N_PRIOR_SAMPLES = 16, 10
METRICS = {
    "kl_bits": "What a level says about a held-out patch: the KL divergence of its posterior from its prior.",
    "active_units": f"The level's kinds of unit (channels) whose KL divergence averages over {ACTIVE_NATS} nats.",
    "negative_elbo_bits": "A bound on the bits that one 8-bit pixel value takes under the model. Lower is better.",
    "negative_iw_bound_bits": f"The tighter bound from {N_WEIGHTED_SAMPLES} importance-weighted samples.",
}


@torch.no_grad()
def level_usage(model: VAE, patches: Tensor, seed: int = 0) -> Result:
    """For held-out ``patches`` (n_patches, n_channels, size, size)."""
    network, name = model.module, model.name
    with seeded(seed):
        latents, nats = network.infer(patches, network.noisy)
        bounds = evidence_bounds(network, patches)
    rows, bits, active, n_units = [], [], [], []
    for level, (layer, costs) in enumerate(zip(network.level_names, nats, strict=True)):
        per_unit = costs.mean(0) / network.at_level(latents, level)[0, 0].numel()
        bits.append(mean_interval(costs.sum(1).cpu() / math.log(2)))
        active.append(int((per_unit > ACTIVE_NATS).sum()))
        n_units.append(len(per_unit))
        rows.append(score("kl_bits", *bits[-1], model=name, layer=layer))
        rows.append(score("active_units", active[-1], model=name, layer=layer, out_of=n_units[-1]))
    headline = [
        score(metric, *mean_interval(-bound.cpu() / patches[0].numel() / math.log(2) + math.log2(255)), model=name)
        for metric, bound in zip(list(METRICS)[2:], bounds, strict=False)
    ]
    values, low, high = np.array(bits).T
    numbers = [layer.removeprefix("level") for layer in network.level_names]
    panels = [
        Panel([Bars(numbers, values, low=low, high=high)], x="Level, from the top", y="KL (bits a patch)", log_y=True),
        Panel([Bars(numbers, active, "active"), Bars(numbers, n_units, "all")], x="Level, from the top", y="Units"),
    ]
    caption = "The top says a little about the whole, and lower levels much about the parts. A dead level says nothing."
    dead = [layer for layer, count in zip(network.level_names, active, strict=True) if not count]
    return Result(
        f"The levels of {name}",
        f"On held-out patches, a pixel value takes at most {headline[-1]['value']:.2f} bits under the model. "
        + (f"These levels are unused: {', '.join(dead)}." if dead else "Every level is in use."),
        score_table(headline + rows),
        [Figure("levels", "What each level carries", caption, panels), _prior_samples(network, patches, seed)],
        metrics={metric: METRICS[metric] for metric in dict.fromkeys(row["metric"] for row in headline + rows)},
        headline=score_table(headline),
    )


def evidence_bounds(network: Network, images: Tensor) -> list[Tensor]:
    """Each image's ELBO in nats and, where the posterior is Gaussian, its importance-weighted bound (Burda 2016)."""
    is_gaussian, quality, log_weights = network.posterior == "gaussian", network.qualities_for(images), []
    for _ in range(N_WEIGHTED_SAMPLES if is_gaussian else 1):
        latents, nats = network.infer(images, posteriors.gaussian_weighted if is_gaussian else posteriors.rounded)
        log_weights.append(network.log_likelihood(images, latents, quality) - torch.cat(nats, 1).sum(1))
    stacked = torch.stack(log_weights).double()
    return [stacked.mean(0), *[stacked.logsumexp(0) - math.log(len(stacked))] * is_gaussian]


def _prior_samples(network: Network, like: Tensor, seed: int) -> Figure:
    quality, cells = like.new_full((N_PRIOR_SAMPLES,), network.default_quality), Cells.over(*like.shape[2:])
    samples = network.generate(quality, cells, 0, None, torch.Generator().manual_seed(seed))
    caption = "Every level drawn from the prior, with no image shown: what the model expects the world to look like."
    return Figure("prior_samples", "Samples from the prior", caption, [Panel([Pictures(samples.cpu(), columns=5)])], 1)
