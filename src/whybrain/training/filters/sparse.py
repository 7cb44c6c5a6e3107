"""Learning a sparse code."""

from typing import Any

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from whybrain.data.batches import Batch
from whybrain.metrics.filters.lasso import lasso_cost, sparse_codes
from whybrain.models.filters.sparse import SparseCode
from whybrain.training.filters.learner import FilterLearner

TOLERANCE = 0.05  # rough codes give a gradient that is as good, at a fraction of the cost


class SparseLearner(FilterLearner):
    """Infer each batch's codes, step the atoms along what is left unexplained, and restore their lengths.

    Args:
        n_cells: the number of atoms, which may exceed the number of pixels.
        n_components: principal components kept in whitening. By default, half the pixels.
        penalty: the cost of a unit of activity, where each whitened component has an SD of 1.
    """

    title = "A sparse code"
    idea = "This model explains each patch with as little activity as it can."
    n_steps = 2000

    def __init__(
        self,
        n_cells: PositiveInt = 256,
        n_components: PositiveInt | None = None,
        penalty: PositiveFloat = 1.0,
        learning_rate: PositiveFloat = 0.2,
    ) -> None:
        super().__init__(learning_rate)
        self.n_cells, self.n_components, self.penalty = n_cells, n_components, penalty

    def start(self, **bank: Any) -> None:
        n_components = self.checked_components(self.n_components, "model.n_components")
        self.model = SparseCode(self.n_cells, n_components, self.penalty, **bank)
        self.keep_components(n_components)
        self.weights = nn.Parameter(self.model.filters @ self.axes.T)

    def find_gradients(self, batch: Batch) -> dict[str, Tensor]:
        atoms, inputs = self.weights.detach(), self.along_axes(batch) / self.variances.sqrt()
        codes = sparse_codes(inputs @ atoms.T, atoms @ atoms.T, self.penalty, TOLERANCE)
        residuals = inputs - codes @ atoms
        gradient = -codes.T @ residuals / len(inputs)
        self.weights.grad = gradient - atoms * (gradient * atoms).sum(1, keepdim=True)
        return {"loss": lasso_cost(residuals, codes, self.penalty)}

    def settle(self) -> None:
        self.weights.copy_(functional.normalize(self.weights))
        self.model.cells.atoms.copy_(self.weights @ self.axes)
        self.model.set_filters(self.weights / self.variances.sqrt() @ self.axes, self.mean)

    def validate(self) -> dict[str, float]:
        scores = self.model.scores(self.sample.validation, self.sample)
        return {"loss": scores.pop("objective"), **scores}
