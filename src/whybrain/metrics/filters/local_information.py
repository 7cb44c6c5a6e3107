"""The information in a population of noisy nonlinear cells, in the local Gaussian approximation.

Around each input the cells are linear, with slopes G. With A the covariance of their drives, N the part
of it that is input noise, and slopes in units of the output noise (Karklin & Simoncelli 2011),

    I = mean over inputs of [logdet(G A G + 1) - logdet(G N G + 1)] / 2.

A cell with no slope adds a row of the identity, so only the active cells enter, and one inverse
K = (G A G + 1)^-1 gives the whole gradient: d logdet / dA = G K G, and d logdet / dg_j = 2 (1 - K_jj) / g_j.
"""

import math
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from whybrain.core import Array

LANES = 32  # patches inverted side by side, so that the innermost loop is long and has a fixed length


def local_information(slopes: Tensor, total: Tensor, noise: Tensor) -> Tensor:
    """Mean bits, differentiable. ``slopes`` is (n_patches, n_cells); A and N are (n_cells, n_cells)."""
    mean_log_det = _MeanLogDet.apply if slopes.is_cpu else _dense_mean_log_det
    return (mean_log_det(slopes, total) - mean_log_det(slopes, noise)) / (2 * math.log(2))


def _dense_mean_log_det(slopes: Tensor, covariance: Tensor) -> Tensor:
    """For a GPU: every cell enters. In float64, since Cholesky's method stops at a pivot that rounds below zero."""
    gains = slopes.double()
    matrices = gains[:, None] * covariance * gains[..., None] + torch.eye(len(covariance), device=gains.device)
    return 2 * torch.linalg.cholesky(matrices).diagonal(dim1=1, dim2=2).log().sum(1).mean().to(slopes.dtype)


class _MeanLogDet(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, slopes: Tensor, covariance: Tensor) -> Tensor:
        values = slopes.detach().contiguous().numpy()
        order = np.argsort(np.count_nonzero(values, axis=1), kind="stable")  # neighbours need little padding
        total, by_slope, by_covariance = _log_determinants(values, covariance.detach().contiguous().numpy(), order)
        by_covariance += np.tril(by_covariance, -1).T
        context.save_for_backward(torch.from_numpy(by_slope), torch.from_numpy(by_covariance))
        return slopes.new_tensor(total / len(values))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        by_slope, by_covariance = context.saved_tensors
        return by_slope * (gradient / len(by_slope)), by_covariance * (gradient / len(by_slope))


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _log_determinants(slopes: Array, covariance: Array, order: Array) -> tuple[float, Array, Array]:
    """The sum over patches of logdet(G C G + 1), and its gradients; that for C as a lower triangle."""
    n_patches, n_cells = slopes.shape
    total, by_slope, by_covariance = 0.0, np.zeros_like(slopes), np.zeros_like(covariance)
    cells, gains = np.empty((LANES, n_cells), np.uint32), np.empty((LANES, n_cells), slopes.dtype)
    counts = np.empty(LANES, np.int64)
    for first in range(0, n_patches, LANES):
        patches = order[first : first + LANES]
        counts[:] = 0
        for lane, patch in enumerate(patches):
            for cell in range(n_cells):
                if slopes[patch, cell] != 0:
                    cells[lane, counts[lane]], gains[lane, counts[lane]] = cell, slopes[patch, cell]
                    counts[lane] += 1

        size = counts.max()
        matrices = np.zeros((size * (size + 1) // 2, LANES), slopes.dtype)
        for row in range(size):
            start = row * (row + 1) // 2
            for lane in range(LANES):
                if row < counts[lane]:
                    gain, cell = gains[lane, row], cells[lane, row]
                    for column in range(row + 1):
                        entry = gain * gains[lane, column] * covariance[cell, cells[lane, column]]
                        matrices[np.uint32(start + column), lane] = entry
                matrices[start + row, lane] += 1
        total += _sweep(matrices, size)

        for row in range(size):
            start = row * (row + 1) // 2
            for lane, patch in enumerate(patches):
                if row < counts[lane]:
                    gain, cell = gains[lane, row], cells[lane, row]
                    by_slope[patch, cell] = 2 * (1 + matrices[start + row, lane]) / gain
                    for column in range(row + 1):
                        entry = gain * gains[lane, column] * matrices[np.uint32(start + column), lane]
                        by_covariance[cell, cells[lane, column]] -= entry
    return total, by_slope, by_covariance


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _sweep(matrices: Array, size: int) -> float:
    """Turn packed lower triangles into minus their inverses, and return the sum of their log determinants.

    This is the sweep operator (Goodnight 1979): Gauss-Jordan elimination that keeps a matrix symmetric.
    """
    total = 0.0
    line, scaled = np.empty((size, LANES), matrices.dtype), np.empty((size, LANES), matrices.dtype)
    inverse = np.empty(LANES, matrices.dtype)
    for pivot in range(size):
        diagonal = pivot * (pivot + 3) // 2
        for lane in range(LANES):
            value = max(matrices[diagonal, lane], 1.0)  # less only by rounding
            total += math.log(value)
            inverse[lane] = 1 / value
        for index in range(size):
            place = _packed(index, pivot)
            for lane in range(LANES):
                line[index, lane] = matrices[place, lane]
                scaled[index, lane] = matrices[place, lane] * inverse[lane]
        for row in range(size):
            start = row * (row + 1) // 2
            for column in range(row + 1):
                place = np.uint64(start + column)
                for lane in range(matrices.shape[1]):
                    matrices[place, lane] -= scaled[row, lane] * line[column, lane]
        for index in range(size):
            place = _packed(index, pivot)
            for lane in range(LANES):
                matrices[place, lane] = scaled[index, lane]
        for lane in range(LANES):
            matrices[diagonal, lane] = -inverse[lane]
    return total


@numba.njit(cache=True, inline="always")
def _packed(row: int, column: int) -> Any:
    return np.uint64(max(row, column) * (max(row, column) + 1) // 2 + min(row, column))
