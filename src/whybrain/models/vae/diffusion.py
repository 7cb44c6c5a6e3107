"""The joint prior of all that lies below the gist, from which missing levels are drawn.

The ladder treats a band's latents as independent, given the levels above. That costs a file a few bytes, but a
sample loses its weaves and edges. So samples come from a denoising diffusion (Ho et al. 2020) given the gist.

The gist predicts the texture's spectrum S. A Gaussian texture x with noise of variance v added is best cleaned by
Wiener's filter, S / (S + v), so the network learns only what that misses: edges, pores and glints. This is the
preconditioning of Karras et al. 2022, done at each frequency.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.fft import irfft2, rfft2
from torch.nn import functional

from whybrain.data.shares import noise_like, per_image
from whybrain.models.vae.gist import Cells
from whybrain.models.vae.lapped import BLOCK, opponent
from whybrain.models.vae.statistics import N_SHAPE_STATISTICS, natural_spectrum, shape_statistics, spectrum
from whybrain.models.vae.unet import UNet

LARGEST_CROP, N_HIDDEN = 64, 192
LOG_NOISES = (2.3, -3.0)  # the first and the last noise SD, relative to the texture's own
N_STEPS = 24
SHAPE_WEIGHT = 0.03
RIM = 3  # px at a crop's edge, which the Fourier transform wraps around


class Texture(NamedTuple):
    """What a gist says, in opponent colours."""

    description: Tensor  # (n_textures, N_HIDDEN)
    shape: Tensor  # (n_textures, N_SHAPE_STATISTICS)
    mean: Tensor  # (n_textures, n_channels, 1, 1)
    power: Tensor  # (n_textures, n_channels, height, width / 2 + 1)

    @property
    def sd(self) -> Tensor:
        return self.power.mean((1, 2, 3), keepdim=True).sqrt()


class Diffusion(nn.Module):
    def __init__(self, n_channels: int, n_gist_units: int, widths: Sequence[int], patch_size: int) -> None:
        super().__init__()
        self.n_channels, self.size = n_channels, min(LARGEST_CROP, Cells.over(patch_size, patch_size).size[0] * BLOCK)
        self.describe = nn.Sequential(
            nn.Linear(n_gist_units, N_HIDDEN), nn.SiLU(), nn.Linear(N_HIDDEN, N_HIDDEN), nn.SiLU()
        )
        self.head = nn.Linear(N_HIDDEN, n_channels * (1 + natural_spectrum(self.size).numel()))
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.shape_head = nn.Linear(N_HIDDEN, N_SHAPE_STATISTICS)
        self.denoiser = UNet(2 * n_channels, n_channels, widths, N_HIDDEN + N_SHAPE_STATISTICS + 2)

    def texture(self, gist: Tensor, height: int, width: int) -> Texture:
        """For one gist a row, and images of this even size."""
        with torch.autocast(gist.device.type, enabled=False):
            description = self.describe(gist / 4)
            shape, outputs = self.shape_head(description), self.head(description).unflatten(1, (self.n_channels, -1))
        gain = outputs[..., 1:].unflatten(2, (self.size, -1)).clamp(-12, 12).exp()
        power = gain * natural_spectrum(self.size).to(gist)
        if (height, width) != (self.size, self.size):
            centred = torch.fft.fftshift(power, 2)
            closed = torch.cat([centred, centred[:, :, :1]], 2)  # the highest frequency is at both ends
            resized = functional.interpolate(closed, (height + 1, width // 2 + 1), mode="bilinear", align_corners=True)
            power = torch.fft.ifftshift(resized[:, :, :-1], 2)
        return Texture(description, shape, outputs[..., :1, None] / 10, power)

    def losses(self, images: Tensor, gist: Tensor) -> tuple[Tensor, Tensor]:
        """The errors of the predicted statistics and of the denoiser, on images centred on zero."""
        images, size = opponent(images), self.size
        texture = self.texture(gist, size, size)
        ratio = spectrum(images, size) / texture.power
        misfit = (ratio - ratio.log() - 1).mean() / 2  # Whittle's likelihood
        misfit = misfit + 20 * functional.mse_loss(texture.mean, images.mean((2, 3), keepdim=True))
        misfit = misfit + SHAPE_WEIGHT * functional.smooth_l1_loss(texture.shape, shape_statistics(images))

        texture = Texture(texture.description, *(predicted.detach() for predicted in texture[1:]))
        top, left = (int(torch.randint(side - size + 1, ())) for side in images.shape[2:])
        clean = images[..., top : top + size, left : left + size]
        spread = per_image(_stratified, [len(clean)])
        log_ratios = LOG_NOISES[0] + spread * (LOG_NOISES[1] - LOG_NOISES[0])
        noise_sd = texture.sd * log_ratios.exp().to(clean)[:, None, None, None]
        noise = noise_like(clean)
        errors = (self._noise_in(clean + noise_sd * noise, noise_sd, texture) - noise)[..., RIM:-RIM, RIM:-RIM]
        # Heavy noise is easy to name, so its errors are small, yet it is where the large shapes are decided.
        wiener_error = (texture.power / (texture.power + noise_sd**2)).mean((1, 2, 3))
        return misfit, (errors.square().mean((1, 2, 3)) / wiener_error**0.75).mean()

    def draw(self, gist: Tensor, white_noise: Callable[[], Tensor], impose: Callable[[Tensor], Tensor]) -> Tensor:
        """One image for each row of ``gist``. ``impose`` brings a guess into line with whatever else is known."""
        noise = white_noise()
        texture = self.texture(gist, *noise.shape[2:])
        noise_sds = [texture.sd * ratio for ratio in torch.linspace(*LOG_NOISES, N_STEPS).exp().tolist()]
        noisy = texture.mean + _filtered(noise, texture.power + noise_sds[0] ** 2)
        for now, then in pairwise([*noise_sds, 0 * texture.sd]):
            guess = opponent(noisy - now * self._noise_in(noisy, now, texture), inverse=True)
            guess, kept = opponent(impose(guess.clamp(-0.5, 0.5))), (then / now) ** 2
            # The guess's own uncertainty is drawn too, which makes few steps exact for a Gaussian texture.
            uncertainty = texture.power * now**2 / (texture.power + now**2)
            fresh = _filtered(white_noise(), then**2 * (1 - kept) + (1 - kept) ** 2 * uncertainty)
            noisy = torch.lerp(guess, noisy, kept) + fresh
        return impose(opponent(noisy, inverse=True))

    def _noise_in(self, noisy: Tensor, noise_sd: Tensor, texture: Texture) -> Tensor:
        total, sd = texture.power + noise_sd**2, texture.sd
        wiener, transformed = texture.power / total, rfft2(noisy - texture.mean)
        views = irfft2(torch.cat([transformed * total.rsqrt(), transformed * (wiener / sd)], 1))
        levels = torch.cat([noise_sd / sd, 12 * noise_sd], 1).log().flatten(1)
        correction = self.denoiser(views, torch.cat([texture.description, texture.shape, 4 * levels], 1))
        return irfft2(transformed * (noise_sd / total) + rfft2(correction) * wiener.sqrt())


def _stratified(shape: tuple[int]) -> Tensor:
    """Uniform on [0, 1], with one value in each of as many equal parts."""
    return (torch.randperm(*shape) + torch.rand(shape)) / shape[0]


def _filtered(white: Tensor, power: Tensor) -> Tensor:
    return irfft2(rfft2(white) * power.sqrt())
