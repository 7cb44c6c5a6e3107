"""What a texture's samples have in common: its spectrum, and the shapes that a spectrum misses."""

import math

import torch
from torch import Tensor
from torch.nn import functional

NOISE_FLOOR = 1e-6  # about the power of rounding to 8 bits
N_OCTAVES = 4
N_SHAPE_STATISTICS = 10 * N_OCTAVES


def spectrum(images: Tensor, size: int) -> Tensor:
    """Welch's estimate of the power at each frequency of ``rfft2``, from windows that overlap by half."""
    taper = math.sqrt(2) * torch.sin(math.pi * (torch.arange(size, device=images.device) + 0.5) / size)
    windows = (images - images.mean((2, 3), keepdim=True)).unfold(2, size, size // 2).unfold(3, size, size // 2)
    transformed = torch.fft.rfft2(windows * (taper[:, None] * taper), norm="ortho")
    return (transformed.real.square() + transformed.imag.square()).mean((2, 3)) + NOISE_FLOOR


def natural_spectrum(size: int) -> Tensor:
    """Power that falls as the square of frequency, as in most photographs."""
    return 1e-4 / (torch.hypot(torch.fft.fftfreq(size)[:, None], torch.fft.rfftfreq(size)) + 0.03) ** 2


def shape_statistics(images: Tensor) -> Tensor:
    """How far brightness is from Gaussian noise in each octave, after Portilla & Simoncelli 2000.

    They tell pores from glints, and clumps from even grain. None depends on the mean or the contrast, and the
    constants give each a spread of about 1 over textures.
    """
    coarse, statistics = images.mean(1, keepdim=True), []
    for _ in range(N_OCTAVES):
        blurred = _blurred(coarse)
        detail, brightness = _standardised(coarse - blurred), _standardised(blurred)
        for maps in (detail, brightness):
            squares = maps.square()
            statistics += [25 * _mean(maps.tanh()), 12 * (_mean(maps.abs()) - 0.8)]
            statistics += [1.5 * _mean(squares * maps).asinh(), 1.5 * (_mean(squares.square()) / 3 + 0.1).log()]
        energy = _blurred(detail.abs())
        statistics += [5 * _mean(_standardised(energy) * brightness), 12 * (_mean(energy.square()) + 0.3).log()]
        coarse = blurred[..., ::2, ::2]
    return torch.stack(statistics, 1)


def _blurred(maps: Tensor) -> Tensor:
    padded = functional.pad(maps, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :] + 2 * padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16


def _standardised(maps: Tensor) -> Tensor:
    centred = maps - maps.mean((2, 3), keepdim=True)
    return centred * (centred.square().mean((2, 3), keepdim=True) + NOISE_FLOOR).rsqrt()


def _mean(maps: Tensor) -> Tensor:
    return maps.mean((1, 2, 3))
