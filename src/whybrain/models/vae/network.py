"""A hierarchical VAE whose top level keeps what an image is, and whose lower levels keep which one it is.

    p(x, z) = p(z1) p(z2 | z1) ... p(zL | z1 .. zL-1) p(x | z)
    q(z | x) = q(z1 | x) q(z2 | x, z1) ... q(zL | x, z1 .. zL-1)
    loss = -E log p(x | z) + beta * sum over levels of KL(q || p)

As in Banyai, Nagy & Orbán 2019, the lower latents make the image linearly, like V1's cells, and the top sets their
statistics, like V2's. No label is used: the top learns what textures are because that makes the rest cheaper to say.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.core import Array
from whybrain.data.images import MID_GREY
from whybrain.models.layers import Layers
from whybrain.models.preprocessing import in_grey
from whybrain.models.seeding import seeded
from whybrain.models.vae import posteriors
from whybrain.models.vae.diffusion import Diffusion
from whybrain.models.vae.gist import CELL_BLOCKS, Cells, GistEncoder
from whybrain.models.vae.ladder import Decide, Ladder, Latents, Site
from whybrain.models.vae.lapped import BLOCK, LappedFilters
from whybrain.models.vae.posteriors import NOISE_VARIANCE, Posterior, Prior
from whybrain.models.vae.unet import UNet

COARSEST_STEP, FINEST_STEP = 0.5, 0.025  # at qualities 0 and 100, where pixels span 1


class Inference(NamedTuple):
    latents: Latents
    nats: list[Tensor]  # for each level, (n_images, n_channels): summed over places


class Network(nn.Module):
    """Its methods take and give images in [0, 1], and a ``quality`` for each."""

    def __init__(
        self,
        patch_size: int,
        n_channels: int,
        n_levels: int,
        posterior: Literal["gaussian", "uniform"],
        likelihood: Literal["gaussian", "laplace"],
        beta: float,
        qualities: Sequence[int],
        n_gist_units: int,
        width: int,
        polish_widths: Sequence[int],
        diffusion_widths: Sequence[int],
    ) -> None:
        super().__init__()
        self.n_channels, self.n_levels, self.beta, self.qualities = n_channels, n_levels, beta, tuple(qualities)
        self.posterior, self.likelihood = posterior, likelihood
        self.filters = LappedFilters(n_channels)
        has_diffusion = bool(diffusion_widths) and n_levels > 1
        self.gist = GistEncoder(n_channels, n_gist_units, has_diffusion) if n_levels > 1 else None
        self.ladder = Ladder(n_levels, n_channels, n_gist_units, width)
        self.polish = UNet(n_channels, n_channels, polish_widths, 1) if polish_widths else None
        self.diffusion = Diffusion(n_channels, n_gist_units, diffusion_widths, patch_size) if has_diffusion else None
        self.level_names = [f"level{number}" for number in range(1, n_levels + 1)]
        for name in self.level_names:
            self.add_module(name, nn.Identity())

    @property
    def default_quality(self) -> int:
        return sum(self.qualities) // 2

    @property
    def typical(self) -> Posterior:
        """The posterior without its noise."""
        return posteriors.gaussian_mean if self.posterior == "gaussian" else posteriors.rounded

    @property
    def noisy(self) -> Posterior:
        """The posterior with its noise, of which a file's rounding has none."""
        return posteriors.gaussian_sample if self.posterior == "gaussian" else posteriors.rounded

    @property
    def coding_scales(self) -> Array:
        """The t distribution that a file uses for each rung of the prior's scale."""
        scales = posteriors.scale_ladder()
        # A file holds the evidence, which under a Gaussian posterior spreads as the prior and the noise together.
        return 0.85 * np.sqrt(scales * scales + NOISE_VARIANCE) if self.posterior == "gaussian" else scales

    def forward(self, images: Tensor) -> None:
        """Pass each level's typical latents through the module with its name, from the bottom up, for probes."""
        if self.n_channels == 1:
            images = in_grey(images)
        latents = self.infer(images, self.typical).latents
        for level in reversed(range(self.n_levels)):
            self.get_submodule(self.level_names[level])(self.at_level(latents, level))

    def at_level(self, latents: Latents, level: int) -> Tensor:
        return Site(level, self.ladder.levels[level]).of(latents)

    def qualities_for(self, images: Tensor) -> Tensor:
        return images.new_full((len(images),), self.default_quality)

    def step(self, quality: Tensor) -> Tensor:
        """One latent step in pixels' units, (n_images, 1, 1, 1). It is the best for ``beta`` at high rates."""
        step = COARSEST_STEP * (FINEST_STEP / COARSEST_STEP) ** (quality.float() / 100)
        return math.sqrt(self.beta) * step[:, None, None, None]

    def evidence(self, images: Tensor, quality: Tensor) -> Latents:
        """The bottom-up pass."""
        height, width = images.shape[2:]
        centred = functional.pad(images - MID_GREY, (0, -width % BLOCK, 0, -height % BLOCK), mode="replicate")
        with torch.autocast(images.device.type, enabled=False):
            detail = self.filters(centred) / self.step(quality)
        return Latents(detail[:, :0] if self.gist is None else self.gist(centred, Cells.over(height, width)), detail)

    def infer(self, images: Tensor, posterior: Posterior, quality: Tensor | None = None) -> Inference:
        quality = self.qualities_for(images) if quality is None else quality
        evidence = self.evidence(images, quality)
        nats: list[list[Tensor]] = [[] for _ in range(self.n_levels)]

        def decide(site: Site, prior: Prior) -> Tensor:
            draw = posterior(site.of(evidence), prior)
            nats[site.level].append(draw.nats.sum(tuple(range(2, draw.nats.ndim))))
            return draw.values

        latents = self.ladder.descend(quality, Cells.over(*images.shape[2:]), decide)
        return Inference(latents, [torch.stack(parts).sum(0) for parts in nats])

    def render(self, latents: Latents, quality: Tensor) -> Tensor:
        """The mean of p(x | z), over whole blocks."""
        step = self.step(quality)
        with torch.autocast(step.device.type, enabled=False):
            images = self.filters.invert(latents.detail * step)
        if self.polish is not None:
            contrast = images - functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
            images = images + step / 4 * self.polish(4 * contrast / step, (quality.float()[:, None] - 50) / 20)
        return images + MID_GREY

    def log_likelihood(self, images: Tensor, latents: Latents, quality: Tensor) -> Tensor:
        """log p(x | z) in nats, for each image."""
        mean = self.render(latents, quality)[..., : images.shape[2], : images.shape[3]]
        sd = self.step(quality).flatten() * math.sqrt(NOISE_VARIANCE / self.beta)
        errors, n_values = (images - mean).flatten(1), images[0].numel()
        if self.likelihood == "laplace":
            return -math.sqrt(2) * errors.abs().sum(1) / sd - n_values * (math.sqrt(2) * sd).log()
        return -(errors * errors).sum(1) / (2 * sd * sd) - n_values * (math.sqrt(2 * math.pi) * sd).log()

    def generate(
        self, quality: Tensor, cells: Cells, n_known: int, known: Decide | None, generator: torch.Generator | None
    ) -> Tensor:
        """Images whose first ``n_known`` levels come from ``known``, and the rest from the prior.

        Without a ``generator`` the rest take the prior's mean, which is closer to the original but blurred.
        """

        def decide(site: Site, prior: Prior) -> Tensor:
            if known is not None and site.level < n_known:
                return known(site, prior)
            return prior.mean if generator is None else posteriors.prior_sample(prior, self.posterior, generator)

        weights = self.filters.weight
        latents = Latents(*(part.to(weights) for part in self.ladder.descend(quality, cells, decide)))
        quality = quality.to(weights)
        if generator is None or self.diffusion is None or n_known == self.n_levels:
            return self.render(latents, quality).clamp(0, 1)
        n_filters = max((band.stop for band in self.ladder.levels[:n_known] if band), default=0)
        certain = Latents(latents.gist, latents.detail[:, :n_filters] * self.step(quality))
        return self._drawn_around(certain, self.diffusion, cells, generator).clamp(0, 1)

    def _drawn_around(self, known: Latents, diffusion: Diffusion, cells: Cells, generator: torch.Generator) -> Tensor:
        """Images with the ``known`` gist, whose coarsest filters give the ``known`` detail, in pixels' units."""
        n_images, n_known = known.detail.shape[:2]
        start = functional.pad(known.detail, (0, 0, 0, 0, 0, self.filters.out_channels - n_known))
        target = self.filters(cells.cut(self.filters.invert(start), BLOCK))[:, :n_known]
        canvas = n_images, self.n_channels, *cells.extent(BLOCK)

        def white_noise() -> Tensor:
            """Neighbouring cells share it, so that they agree where they meet."""
            return cells.windows(torch.randn(canvas, generator=generator).to(start), BLOCK)

        def impose(guess: Tensor) -> Tensor:
            return self.filters.invert(torch.cat([target, self.filters(guess)[:, n_known:]], 1)) if n_known else guess

        drawn = diffusion.draw(known.gist.movedim(1, -1).flatten(0, 2), white_noise, impose)
        return cells.join(drawn, BLOCK) + MID_GREY


class VAE(Layers):
    """The network as a model for every probe. Its layers are its levels: ``level1`` is the top."""

    kind = "vae"
    module: Network

    def __init__(self, seed: int, patch_size: int, patches: bool = True, **settings: Any) -> None:
        with seeded(seed):
            network = Network(patch_size, **settings)
        super().__init__(network, stimulus_size=CELL_BLOCKS * BLOCK, name="vae")
        self._chosen = network.level_names[::-1]
        self.init = {"seed": seed, "patch_size": patch_size, "patches": patches, **settings}
        self.data_settings = {"patches": patches, "size": patch_size, "channels": network.n_channels}
