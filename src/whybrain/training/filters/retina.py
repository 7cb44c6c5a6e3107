"""Learning a retina."""

from dataclasses import replace
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from whybrain.core import progress
from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.shares import mean_over_processes
from whybrain.metrics.filters.local_information import local_information
from whybrain.models.filters.retina import Retina
from whybrain.training.filters.learner import FilterLearner, require_output_noise

HOMEOSTASIS = 0.05  # how much of a batch's error in rate the gain corrects, at the peak learning rate
PRICE_MEMORY = 0.05
NONLINEARITY_RATE = 0.05  # of the filters' learning rate
N_VALIDATION = 512
CELLS_FOR_GPU = range(64, 513)  # fewer are too little work, and more take gigabytes there, as every cell enters


class RetinaLearner(FilterLearner):
    """Filters and nonlinearities that maximise information at a fixed mean rate.

    Each cell's gain holds its rate on target. The price of a spike, its Lagrange multiplier, is then the
    information that a little more gain would buy, so it is measured and need not be searched for.

    Args:
        input_noise: SD of the noise on each pixel, where the images have an SD of 1.
        output_noise: SD of the noise on each response, in spikes.
        rate: each cell's mean response, in spikes per patch.
        learn_knee: learn how sharply each nonlinearity bends, as well as its threshold and gain.
    """

    title = "A retina"
    idea = "This model sends as much information as it can through noise, on a fixed budget of spikes."
    n_steps = 4000
    prices: Tensor
    information = staticmethod(local_information)

    def __init__(
        self,
        n_cells: PositiveInt = 100,
        input_noise: NonNegativeFloat = 0.4,
        output_noise: NonNegativeFloat = 2.0,
        rate: PositiveFloat = 1.0,
        learn_knee: bool = False,
        learning_rate: PositiveFloat = 0.3,
    ) -> None:
        super().__init__(learning_rate)
        require_output_noise(output_noise)
        self.n_cells, self.input_noise, self.output_noise, self.rate = n_cells, input_noise, output_noise, rate
        self.learn_knee = learn_knee

    def build(self, sample: PatchSample, seed: int, mirrored: bool = False) -> None:
        if mirrored:  # else a cell gains by facing a tilt that has more variance in the covariance than in the batches
            sample = replace(sample, train=torch.cat([sample.train, sample.train.flip(-1)]))
        super().build(sample, seed)

    def start(self, **bank: Any) -> None:
        self.model = Retina(self.n_cells, self.input_noise, self.output_noise, self.rate, **bank)
        self.model.cells.log_knees.requires_grad_(self.learn_knee)
        self.keep_components(self.sample.rank)
        self.weights = nn.Parameter(self.model.filters @ self.axes.T * self._spreads())
        self.register_buffer("prices", torch.zeros(self.n_cells))

    def parameter_groups(self) -> list[dict[str, Any]]:
        curves = {"params": self.model.cells.parameters(), "lr": NONLINEARITY_RATE * self.learning_rate}
        return [*super().parameter_groups(), curves]

    def find_gradients(self, batch: Batch) -> dict[str, Tensor]:
        weights, spreads = functional.normalize(self.weights), self._spreads()
        rates, slopes = self.model.cells.rates_and_slopes(self.along_axes(batch) / spreads @ weights.T)
        through = weights * (self.input_noise / spreads)
        extra_gain = torch.ones_like(self.prices, requires_grad=True)  # its gradient is what gain would buy
        bits = self.information(slopes * (extra_gain / self.output_noise), weights @ weights.T, through @ through.T)
        relative_rates = rates.mean(0) / self.rate
        (self.prices @ relative_rates - bits).backward()
        with torch.no_grad():
            assert extra_gain.grad is not None
            self.prices.lerp_(-mean_over_processes(extra_gain.grad), PRICE_MEMORY)
            shortfall = mean_over_processes(1 - relative_rates)
            self.model.cells.gains *= (HOMEOSTASIS * self.ramp * shortfall.clamp_min(-10)).exp()
        return {"loss": -bits, "information_bits": bits, "mean_rate": rates.mean()}

    def settle(self) -> None:
        self.weights.copy_(functional.normalize(self.weights))
        self.model.set_filters(self.weights / self._spreads() @ self.axes, self.mean)

    def finish(self, batches: ImageBatches, n_steps: int) -> None:
        batches.load()  # a run that was resumed at its end has not
        self.model.calibrate(batches[step].images for step in progress(range(n_steps), "Setting the gains"))

    def suits_gpu(self) -> bool:
        return self.n_cells in CELLS_FOR_GPU

    def validate(self) -> dict[str, float]:
        rates, slopes = self.model.respond(self.sample.validation[:N_VALIDATION])
        bits = self.model.information(slopes, self.sample.covariance)
        return {"information_bits": bits, "mean_rate": float(rates.mean())}

    def _spreads(self) -> Tensor:
        return (self.variances + self.input_noise**2).sqrt()
