"""Sparse coding (Olshausen & Field 1996).

Each whitened patch x is explained by a few of many atoms: the code a, and over time the atoms D, minimise

    |x - D'a|^2 / 2 + penalty |a|_1.

The cells compete, so that a response is not a function of the cell's own drive. On natural images the
atoms become local, oriented and band-pass.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.data.patch_sample import PatchSample
from whybrain.metrics.filters.lasso import lasso_cost, sparse_codes
from whybrain.models.filters.bank import FilterBank


class SparseCode(FilterBank):
    """Its filters whiten the patch and match it with each atom. Its ``fields`` are the atoms themselves."""

    kind = "sparse_coding"

    def __init__(self, n_cells: int, n_components: int, penalty: float, **bank: Any) -> None:
        super().__init__(Competition(penalty), n_cells, **bank)
        self.cells.register_buffer("atoms", self.filters.clone())
        self.n_components, self.penalty = n_components, penalty
        self.init |= {"n_components": n_components, "penalty": penalty}

    @property
    def fields(self) -> Tensor:
        return self.cells.atoms.view(-1, *self.shape)

    def scores(self, patches: Tensor, sample: PatchSample) -> dict[str, float]:
        """How well the atoms code ``patches``, whitened by the statistics of ``sample``."""
        variances, axes = (part[: min(self.n_components, sample.rank)].float() for part in sample.components)
        inputs = sample.centred(patches) @ axes.T / variances.sqrt()
        atoms = functional.normalize(self.cells.atoms.cpu() @ axes.T)
        codes = sparse_codes(inputs @ atoms.T, atoms @ atoms.T, self.penalty)
        residuals = inputs - codes @ atoms
        return {
            "objective": float(lasso_cost(residuals, codes, self.penalty)),
            "explained_variance": float(1 - residuals.square().sum() / inputs.square().sum().clamp_min(1e-30)),
            "active_fraction": float(torch.mean((codes != 0).float())),
        }


class Competition(nn.Module):
    atoms: Tensor

    def __init__(self, penalty: float) -> None:
        super().__init__()
        self.penalty = penalty

    def forward(self, drives: Tensor) -> Tensor:
        return sparse_codes(drives, self.atoms @ self.atoms.T, self.penalty)
