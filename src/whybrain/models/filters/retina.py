"""Noisy nonlinear cells that send the most information for their spikes (Karklin & Simoncelli 2011).

    r_j = f_j(w_j . (x + input noise)) + output noise,    maximise I(x; r) with mean r_j fixed.

Nothing about the shape of w is given. Each f is a line that bends smoothly to zero, and learns its gain and
where it bends, as in Jun, Field & Pearson (2021). Natural images turn the filters into ON and OFF
centre-surround mosaics, and move the bends up until the cells rectify.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from whybrain.data.exposure import GAMMA
from whybrain.metrics.filters.local_information import local_information
from whybrain.models.filters.bank import FilterBank

START_THRESHOLD, KNEE = -1.0, 1.0  # in SDs of the drive: so a cell starts out nearly linear


class Retina(FilterBank):
    kind = "retina"
    gamma = GAMMA  # it sees the light that a screen gives out

    def __init__(self, n_cells: int, input_noise: float, output_noise: float, rate: float, **bank: Any) -> None:
        super().__init__(Nonlinearities(n_cells, rate), n_cells, **bank)
        self.input_noise, self.output_noise, self.rate = input_noise, output_noise, rate
        self.init |= {"input_noise": input_noise, "output_noise": output_noise, "rate": rate}

    def respond(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Rates and slopes (n_patches, n_cells). The local approximation takes both at the noiseless drive."""
        return self.cells.rates_and_slopes(self.drives(patches))

    @torch.no_grad()
    def mean_rates(self, batches: Iterable[Tensor]) -> Tensor:
        """Each cell's mean response to each batch of patches: (n_batches, n_cells)."""
        return torch.stack([self.respond(patches)[0].mean(0) for patches in batches])

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Set the gains so that each cell's mean over these batches, which are of one size, is ``rate``.

        A few patches cause most spikes, so the recent batches that steer a gain in training leave it some % off.
        """
        rates = self.mean_rates(batches).mean(0)
        self.cells.gains *= torch.where(rates > 0, self.rate / rates, 1)

    def information(self, slopes: Tensor, covariance: Tensor) -> float:
        """Bits per patch, at these slopes, about patches with this covariance."""
        filters = self.filters.double()
        noise = self.input_noise**2 * filters @ filters.T
        total = filters @ covariance.to(filters) @ filters.T + noise
        return float(local_information(slopes.detach().double() / self.output_noise, total, noise))


class Nonlinearities(nn.Module):
    """The slope rises linearly from 0 to the gain within a knee's width on either side of the threshold.

    Unlike a softplus, it is exactly 0 below that, so silent cells cost no arithmetic.
    """

    gains: Tensor

    def __init__(self, n_cells: int, rate: float) -> None:
        super().__init__()
        self.thresholds = nn.Parameter(torch.full((n_cells,), START_THRESHOLD))
        self.log_knees = nn.Parameter(torch.full((n_cells,), KNEE).log())
        self.register_buffer("gains", torch.full((n_cells,), float(rate)))

    def forward(self, drives: Tensor) -> Tensor:
        return self.rates_and_slopes(drives)[0]

    def rates_and_slopes(self, drives: Tensor) -> tuple[Tensor, Tensor]:
        above, knees = drives - self.thresholds, self.log_knees.exp()
        bend = (above / (2 * knees) + 0.5).clamp(0, 1)
        return self.gains * (knees * bend.square() + (above - knees).relu()), self.gains * bend
