"""Linear filters between two sources of noise: their information, and the best that any can do.

The responses are y = W (x + input noise) + output noise, with a fixed total variance before the output
noise (Atick & Redlich 1990; van Hateren 1992). For Gaussian x,

    I = [logdet(W (Cs + Cn) W' + m) - logdet(W Cn W' + m)] / 2.

The optimum decouples into modes, which share the power as water fills a vessel. Everything here is in
variances; the models' settings are standard deviations.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import optimize
from torch import Tensor

from whybrain.core import Array, InputError

NEGLIGIBLE = 1e-9  # of the largest variance: a mode with less is taken not to exist


class Allocation(NamedTuple):
    powers: Array  # the variance that each mode is sent with
    information_bits: float


class Optimum(NamedTuple):
    filters: Array  # (n_cells, n_inputs); any rotation among the cells is as good
    powers: Array  # (n_modes,), from the clearest mode down
    information_bits: float


def linear_information(total: Tensor, noise: Tensor, output_variance: float) -> Tensor:
    """Bits, from the responses' covariance before output noise and the part of it that is input noise."""
    identity = torch.eye(len(total), dtype=total.dtype, device=total.device)
    factors = torch.linalg.cholesky(torch.stack([total, noise]) / output_variance + identity)
    with_signal, without = factors.diagonal(dim1=1, dim2=2).log2().sum(1)
    return with_signal - without


def mode_information(powers: Tensor, noise_shares: Tensor, output_variance: float) -> Tensor:
    """Bits in each independent mode, of whose power the given share is input noise."""
    ratios = powers / output_variance
    return (ratios.log1p() - (ratios * noise_shares).log1p()) / (2 * math.log(2))


def allocate_power(noise_shares: ArrayLike, output_variance: float, power: float) -> Allocation:
    """The best division of ``power`` among modes, each given by input noise / (signal + input noise)."""
    shares = np.asarray(noise_shares, dtype=np.float64)
    if not (output_variance > 0 and power > 0):
        raise InputError(
            f"The output noise ({output_variance:g}) and the power ({power:g}) must be above 0. Without output "
            "noise the budget means nothing, and every invertible filter is as good as any other."
        )
    if not (shares < 1).any():
        return Allocation(np.zeros_like(shares), 0.0)

    def powers_at(log_level: float) -> Array:
        # Each mode that is on gains equally from more power: (1 + p)(1 + share p) = (1 - share) level.
        excess = np.maximum((1 - shares) * math.exp(log_level) - 1, 0)
        return output_variance * 2 * excess / (1 + shares + np.sqrt((1 + shares) ** 2 + 4 * shares * excess))

    highest = 1 + 2 * math.log1p(power / output_variance) - math.log1p(-shares.min())
    powers = powers_at(optimize.brentq(lambda level: powers_at(level).sum() - power, 0, highest, xtol=1e-14))
    bits = mode_information(torch.from_numpy(powers), torch.from_numpy(shares), output_variance).sum()
    return Allocation(powers, float(bits))


def optimal_filters(
    signal: ArrayLike, input_noise: ArrayLike, output_variance: float, power: float, n_cells: int
) -> Optimum:
    """The closed-form optimum. ``signal`` is a covariance, and ``input_noise`` another or one variance."""
    signal, noise = np.asarray(signal, dtype=np.float64), np.asarray(input_noise, dtype=np.float64)
    noise = noise if noise.ndim else noise * np.eye(len(signal))
    variances, axes = np.linalg.eigh(signal + noise)
    exists = variances > NEGLIGIBLE * variances[-1]
    whitening = axes[:, exists] / np.sqrt(variances[exists])
    shares, modes = np.linalg.eigh(whitening.T @ noise @ whitening)
    powers, bits = allocate_power(shares[:n_cells].clip(0, 1), output_variance, power)
    filters = np.zeros((n_cells, len(signal)))
    filters[: len(powers)] = (whitening @ modes[:, :n_cells] * np.sqrt(powers)).T
    return Optimum(filters, powers, bits)


def response_covariances(filters: Tensor, signal: Tensor, input_variance: float, power: float) -> tuple[Tensor, Tensor]:
    """The arguments of ``linear_information`` for ``filters``, scaled together to spend ``power``."""
    noise = input_variance * filters @ filters.T
    total = filters @ signal @ filters.T + noise
    return total * (power / total.trace()), noise * (power / total.trace())
