"""Learning independent components."""

from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from whybrain.data.batches import Batch
from whybrain.models.filters.ica import IndependentComponents, logistic_log_density
from whybrain.training.filters.learner import FilterLearner

STRETCH_RATE = 0.2  # of the rate at which the filters turn


class ICALearner(FilterLearner):
    """Infomax by the natural gradient (Amari, Cichocki & Yang 1996): W changes by (1 - tanh(u / 2) u') W.

    Adam's ``weights`` are that relative change, which is applied and cleared after each step. Its
    antisymmetric part turns the filters, and its symmetric part stretches them. The likelihood is far more
    curved against stretching, so that part is slowed, and the rest can take long steps.

    Args:
        n_cells: also the number of principal components that are kept. By default, half the pixels.
    """

    title = "Independent components"
    idea = "This model makes the responses of its filters as independent of each other as it can."
    n_steps = 2500
    unmixing: Tensor

    def __init__(self, n_cells: PositiveInt | None = None, learning_rate: PositiveFloat = 0.6) -> None:
        super().__init__(learning_rate)
        self.n_cells = n_cells

    def start(self, **bank: Any) -> None:
        n_cells = self.checked_components(self.n_cells, "model.n_cells")
        self.model = IndependentComponents(n_cells, **bank)
        self.keep_components(n_cells)
        self.register_buffer("unmixing", torch.linalg.qr(self.model.filters @ self.axes.T).Q.contiguous())
        self.weights = nn.Parameter(torch.zeros(n_cells, n_cells))

    def find_gradients(self, batch: Batch) -> dict[str, Tensor]:
        sources = self.model.drives(batch.images)
        identity = torch.eye(len(self.weights), device=self.device)
        self.weights.grad = (sources / 2).tanh().T @ sources / len(sources) - identity
        return {"loss": -logistic_log_density(sources).mean() - self.unmixing.slogdet()[1] / len(self.weights)}

    def settle(self) -> None:
        turn, stretch = (self.weights - self.weights.T) / 2, (self.weights + self.weights.T) / 2
        self.unmixing += (turn + STRETCH_RATE * stretch) @ self.unmixing
        self.weights.zero_()
        self.model.set_filters(self.unmixing / self.variances.sqrt() @ self.axes, self.mean)

    def validate(self) -> dict[str, float]:
        return {"likelihood_gain_bits": self.model.likelihood_gain(self.sample.validation, self.sample.covariance)}
