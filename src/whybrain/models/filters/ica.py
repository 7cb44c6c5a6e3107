"""Independent components (Bell & Sejnowski 1995, 1997).

A complete set of filters whose outputs u, squashed by a sigmoid, have the most entropy. That is also the
most likely model of the patches as a mixture of independent logistic sources:

    maximise log |det W| + sum_j log sigmoid'(u_j).

On natural images the filters become local and oriented, like V1's simple cells.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.models.filters.bank import FilterBank


class IndependentComponents(FilterBank):
    kind = "ica"

    def __init__(self, n_cells: int, **bank: Any) -> None:
        super().__init__(nn.ReLU(), n_cells, **bank)

    def likelihood_gain(self, patches: Tensor, covariance: Tensor) -> float:
        """Bits per cell by which the model describes ``patches`` better than a Gaussian with ``covariance``."""
        sources, filters = self.drives(patches).double(), self.filters.double()
        factor, failed = torch.linalg.cholesky_ex(filters @ covariance.to(filters) @ filters.T)
        if failed:
            return math.nan
        white = torch.linalg.solve_triangular(factor, sources.T, upper=False)
        gaussian = -white.square().mean() / 2 - factor.diagonal().log().mean() - math.log(2 * math.pi) / 2
        return float(logistic_log_density(sources).mean() - gaussian) / math.log(2)


def logistic_log_density(sources: Tensor) -> Tensor:
    return -sources - 2 * functional.softplus(-sources)
