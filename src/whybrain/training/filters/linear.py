"""Learning linear filters."""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from whybrain.metrics.filters.linear_channel import linear_information, mode_information
from whybrain.models.filters.linear import Form, LinearFilters
from whybrain.training.filters.learner import FilterLearner, require_output_noise


class LinearLearner(FilterLearner):
    """Gradient ascent on the information, with the filters scaled to the budget at every step.

    Args:
        form: ``dense`` for free filters, ``convolutional`` for one that every pixel shares, or ``temporal``.
        n_cells: how many dense filters there are: fewer than pixels, or more.
        input_noise: SD of the noise on each pixel, where the images have an SD of 1.
        output_noise: SD of the noise on each response.
        power: the budget, as the mean variance of a response before output noise.
        drift_speed: px per frame, for ``temporal``.
    """

    title = "Linear filters"
    idea = "This model sends as much information as it can through noise, on a fixed budget of power."
    n_steps = 400
    needs_batches = False

    def __init__(
        self,
        form: Form = "dense",
        n_cells: PositiveInt = 100,
        input_noise: NonNegativeFloat = 0.2,
        output_noise: NonNegativeFloat = 1.0,
        power: PositiveFloat = 1.0,
        drift_speed: PositiveFloat = 1.0,
        learning_rate: PositiveFloat = 0.1,
    ) -> None:
        super().__init__(learning_rate)
        require_output_noise(output_noise)
        self.form, self.n_cells, self.drift_speed = form, n_cells, drift_speed
        self.input_noise, self.output_noise, self.power = input_noise, output_noise, power

    def start(self, **bank: Any) -> None:
        channel = self.input_noise, self.output_noise, self.power
        self.model = model = LinearFilters(self.n_cells, self.form, *channel, self.drift_speed, **bank)
        self.keep_components(self.sample.rank, torch.float64)
        if self.form == "dense":
            start = model.filters.double() @ self.axes.T
        else:
            self.variances, start = model.spectrum(self.sample.covariance), torch.fft.fftn(model.kernel).abs()
        self.weights = nn.Parameter(start.flatten(-self.variances.ndim))
        self.optimum_bits = model.optimum(self.sample.covariance)[0]

    def find_gradients(self, batch: int) -> dict[str, Tensor]:
        weights, shares = self._on_budget(), self.model.noise_shares(self.variances).flatten()
        if self.form == "dense":
            if len(weights) > len(shares):  # the same determinants, from the smaller products
                total = weights.T @ weights
                roots = shares.sqrt()
                bits = linear_information(total, total * roots * roots[:, None], self.output_noise**2)
            else:
                bits = linear_information(weights @ weights.T, weights * shares @ weights.T, self.output_noise**2)
        else:
            bits = mode_information(weights.square(), shares, self.output_noise**2).sum()
        (-bits / self.optimum_bits).backward()
        return {"loss": -bits}

    def settle(self) -> None:
        self.weights.div_(self.weights.square().sum(-1).mean().sqrt())
        total = (self.variances + self.input_noise**2).flatten()
        gains = self._on_budget() * torch.where(self.model.noise_shares(self.variances).flatten() < 1, total.rsqrt(), 0)
        if self.form == "dense":
            self.model.set_filters(gains @ self.axes, self.mean)
        else:
            self.model.set_kernel(self.model.kernel_with(gains.abs().view(self.variances.shape)), self.mean)

    def validate(self) -> dict[str, float]:
        return {"share_of_optimum": self.model.information(self.sample.covariance) / self.optimum_bits}

    def _on_budget(self) -> Tensor:
        return self.weights * (self.model.budget**0.5 / self.weights.norm())
