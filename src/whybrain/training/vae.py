"""Learning a hierarchical VAE, for the science or for files."""

import math
from functools import partial
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from whybrain.core import InputError
from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.images import MID_GREY
from whybrain.data.resize import stack_square
from whybrain.data.shares import per_image
from whybrain.models.seeding import seeded
from whybrain.models.vae import posteriors
from whybrain.models.vae.gist import Cells
from whybrain.models.vae.lapped import BLOCK
from whybrain.models.vae.network import VAE
from whybrain.training.learner import Learner
from whybrain.training.muon import Muon

Quality = Annotated[int, Field(ge=0, le=100)]
Widths = Annotated[tuple[PositiveInt, ...], Field(max_length=3)]

STATISTICS_WEIGHT = 4.0
# With a uniform posterior, the last part of training rounds as a file does, and the encoder rests (Guo et al. 2021).
ROUNDING_FROM = 0.65
N_VALIDATION_PATCHES = 32


class VAELearner(Learner):
    """Maximises the evidence lower bound, without labels.

    Args:
        levels: 1 is the plain VAE.
        posterior: ``gaussian`` for sampling, or ``uniform`` for the smallest files.
        beta: the weight of the KL divergence. More gives fewer bits and more distortion.
        kl_warm_up: the fraction of training over which that weight rises from a tenth.
        qualities: the lowest and the highest to train for. Each sets the likelihood's SD.
        gist_units: the top level's latents, for each cell of about 128 px.
        width: the channels of the top-down path.
        polish_widths: of a network that cleans the linear reconstruction. Empty for none.
        diffusion_widths: of the network that draws missing levels. If empty, the top-down path draws them.
        recolour: also train on transposed, inverted and tinted copies, which makes a few photographs go far.
            Otherwise, only brightness and contrast are varied, and slightly.
        steps: the length of training, where ``trainer.max_steps`` is not given.
    """

    default_size = 96
    decay = 0.7

    def __init__(
        self,
        levels: Annotated[int, Field(ge=1, le=16)] = 3,
        posterior: Literal["gaussian", "uniform"] = "gaussian",
        likelihood: Literal["gaussian", "laplace"] = "gaussian",
        beta: Annotated[float, Field(ge=0.05, le=1000)] = 1.0,
        kl_warm_up: Annotated[float, Field(ge=0, le=1)] = 0.03,
        qualities: tuple[Quality, Quality] = (90, 90),
        gist_units: PositiveInt = 32,
        width: Annotated[int, Field(ge=1, le=512)] = 32,
        polish_widths: Widths = (),
        diffusion_widths: Widths = (24, 48, 64),
        recolour: bool = False,
        learning_rate: PositiveFloat = 0.02,
        steps: PositiveInt = 6000,
    ) -> None:
        super().__init__()
        if qualities[0] > qualities[1]:
            raise InputError(f"model.qualities={list(qualities)} is backwards. Give the lowest first.")
        self.settings = {
            "n_levels": levels,
            "posterior": posterior,
            "likelihood": likelihood,
            "beta": beta,
            "qualities": list(qualities),
            "n_gist_units": gist_units,
            "width": width,
            "polish_widths": list(polish_widths),
            "diffusion_widths": list(diffusion_widths),
        }
        self.kl_warm_up, self.recolour, self.learning_rate, self.steps = kl_warm_up, recolour, learning_rate, steps

    def build(self, batches: ImageBatches, seed: int) -> None:
        """Make the network, now that the images' size and channels are known."""
        data, size = batches.data, batches.size
        if data.contrast != "as_is":
            raise InputError("A VAE takes images in [0, 1], as files hold them. Use data.contrast=as_is.")
        if size < BLOCK:
            raise InputError(f"data.size={size} is smaller than one of the VAE's blocks. Use {BLOCK} or more.")
        self.model = VAE(seed, size, data.patches, n_channels=data.channels, **self.settings)
        held_out = batches.held_out(batches.splits.validation, N_VALIDATION_PATCHES).sample(N_VALIDATION_PATCHES)
        self.validation_images = stack_square(held_out, range(len(held_out)), size, data.channels)

    def default_steps(self) -> int:
        return self.steps

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        network, images = self.model.module, _recoloured(batch.images) if self.recolour else _relit(batch.images)
        lowest, highest = network.qualities
        quality = per_image(partial(torch.randint, lowest, highest + 1), [len(images)]).to(images)
        is_soft = network.posterior == "uniform" and self.fraction_done < ROUNDING_FROM
        latents, nats = network.infer(images, posteriors.uniform_sample if is_soft else network.noisy, quality)
        misfit = -network.log_likelihood(images, latents, quality).sum() / images.numel()
        divergence = torch.cat(nats, 1).sum() / images.numel()
        warmth = min(1, 0.1 + self.fraction_done / self.kl_warm_up) if self.kl_warm_up else 1
        scores = {"loss": misfit / network.beta + warmth * divergence} | _rate_and_bound(misfit, divergence)
        if network.diffusion is not None:
            cells = Cells.over(*images.shape[2:]).cut(images - MID_GREY, 0)
            statistics, denoising = network.diffusion.losses(cells, latents.gist.movedim(1, -1).flatten(0, 2))
            scores["loss"] = scores["loss"] + STATISTICS_WEIGHT * statistics + denoising
            scores |= {"statistics_error": statistics.detach(), "denoising_error": denoising.detach()}
        return scores

    def validate(self) -> dict[str, float]:
        network, images = self.model.module, self.validation_images.to(self.device)
        with seeded(0):
            latents, nats = network.infer(images, network.noisy)
        misfit = -network.log_likelihood(images, latents, network.qualities_for(images)).sum() / images.numel()
        scores = _rate_and_bound(misfit, torch.cat(nats, 1).sum() / images.numel())
        return {name: float(value) for name, value in scores.items()}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        network, hidden = self.model.module, []
        for name, part in network.named_modules():
            is_output = name.endswith(("head", "head.3"))
            if isinstance(part, nn.Linear | nn.Conv2d | nn.ConvTranspose2d) and not is_output and name != "filters":
                hidden.append(part.weight)
        filters = list(network.filters.parameters())
        taken = {id(parameter) for parameter in (*hidden, *filters)}
        others = [
            {"params": [each for each in network.parameters() if id(each) not in taken], "lr": self.learning_rate / 7},
            {"params": [network.filters.weight], "lr": self.learning_rate / 100},
            {"params": [network.filters.edges], "lr": self.learning_rate / 20},
        ]
        return Muon(hidden, self.learning_rate, others)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        nn.utils.clip_grad_norm_(self.parameters(), 1.0, foreach=True)
        self.ramp_rates(optimizer)


def _rate_and_bound(misfit: Tensor, divergence: Tensor) -> dict[str, Tensor]:
    """From nats for each pixel value."""
    return {
        "kl_bits": divergence.detach() / math.log(2),
        "negative_elbo_bits": (misfit + divergence).detach() / math.log(2) + math.log2(255),
    }


def _relit(images: Tensor) -> Tensor:
    """Slightly, so that the gist cannot recognise a training image by its exact brightness."""
    gain, offset = per_image(torch.randn, (len(images), 2, 1, 1, 1)).to(images).unbind(1)
    return ((images - MID_GREY) * (1 + 0.08 * gain) + MID_GREY + 0.02 * offset).clamp(0, 1)


def _recoloured(images: Tensor) -> Tensor:
    n_images, n_channels = images.shape[:2]
    turn, gain, sign = per_image(torch.rand, (n_images, 3, 1, 1)).unbind(1)
    images = torch.where(turn[..., None].to(images) < 0.5, images, images.mT) - MID_GREY
    mixing = torch.eye(n_channels) + 0.1 * per_image(torch.randn, (n_images, n_channels, n_channels))
    mixing *= 0.6 * (1 + gain) * (sign - 0.25).sign()
    mixed = (mixing.to(images)[..., None, None] * images[:, None, torch.randperm(n_channels)]).sum(2)
    return (mixed + MID_GREY + 0.05 * per_image(torch.randn, (n_images, n_channels, 1, 1)).to(images)).clamp(0, 1)
