"""Sparse codes: the ``a`` that minimises |x - D'a|^2 / 2 + penalty |a|_1, for many inputs at once."""

import numba
import numpy as np
import torch
from torch import Tensor

from whybrain.core import Array

MOST_SWEEPS = 200


def sparse_codes(drives: Tensor, overlaps: Tensor, penalty: float, tolerance: float = 1e-3) -> Tensor:
    """Codes (n_inputs, n_atoms) from the drives D x and the overlaps D D' of unit-length atoms.

    Coordinate descent: only a coefficient that changes costs anything, and most stay at zero. It ends when
    none moves by more than ``tolerance`` times the penalty. It is sequential, so it runs on the CPU wherever
    the drives are.
    """
    unexplained = drives.detach().to("cpu", copy=True, memory_format=torch.contiguous_format).numpy()
    number = unexplained.dtype.type
    codes = _descend(unexplained, overlaps.contiguous().numpy(force=True), number(penalty), number(tolerance * penalty))
    return torch.from_numpy(codes).to(drives.device)


def lasso_cost(residuals: Tensor, codes: Tensor, penalty: float) -> Tensor:
    """The mean of the objective over inputs."""
    return (residuals.square().sum() / 2 + penalty * codes.abs().sum()) / len(codes)


@numba.njit(cache=True, fastmath=True)
def _descend(unexplained: Array, overlaps: Array, penalty: float, tolerance: float) -> Array:
    codes = np.zeros_like(unexplained)
    for index in range(len(codes)):
        code, drive = codes[index], unexplained[index]
        for _ in range(MOST_SWEEPS):
            has_moved = False
            for atom in range(len(code)):
                free = code[atom] + drive[atom]
                shrunk = free - min(max(free, -penalty), penalty)
                change = shrunk - code[atom]
                if abs(change) > tolerance:
                    code[atom], has_moved = shrunk, True
                    for other in range(len(code)):
                        drive[other] -= change * overlaps[atom, other]
            if not has_moved:
                break
    return codes
