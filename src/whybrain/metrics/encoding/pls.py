"""Partial least squares without scaling, as Brain-Score uses it (Schrimpf et al. 2018)."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse.linalg import svds
from threadpoolctl import threadpool_limits
from torch import Tensor

from whybrain.core import Array
from whybrain.metrics.encoding.design import Design
from whybrain.metrics.encoding.held_out import HeldOut, Targets
from whybrain.metrics.encoding.scores import correlations

INNER_FOLDS = 3
MAX_DENSE = 64  # a larger matrix gives up its leading direction sooner by iteration


@threadpool_limits.wrap(1, "blas")  # NumPy's matrices here are small, and its idle threads would spin against torch's
def cross_validated_pls(
    design: Design, targets: Targets, n_components: int, groups: Sequence[slice], scales: Tensor
) -> HeldOut:
    """One PLS for each group of units, on responses in their own units: ``targets`` times ``scales``."""
    result = HeldOut.blank(targets)

    def predict(train: Tensor, test: Tensor, units: Tensor) -> Tensor:
        basis, responses = design.basis(train), targets.responses[train][:, units]
        means = responses.nanmean(0).nan_to_num()
        weights = basis.project(responses.sub_(means).nan_to_num_())
        for group in groups:
            if (own := (units >= group.start) & (units < group.stop)).any():
                axes = pls_axes(basis.eigenvalues, weights[:, own].double() * scales[units[own]], n_components)
                weights[:, own] = axes @ (axes.T @ weights[:, own])
        return basis.coordinates(design.rows(test, train)) @ weights + means

    for stimuli, units in targets.cohorts:
        for fold, train, test in targets.splits(stimuli):
            result.predictions[test[:, None], units] = predict(train, test, units)
            inner_folds = torch.arange(len(train)) % INNER_FOLDS
            for held in (inner_folds == inner for inner in range(INNER_FOLDS) if len(train) >= INNER_FOLDS):
                measured = targets.responses[train[held]][:, units]
                scores = correlations(predict(train[~held], train[held], units), measured)
                result.training_scores[fold, units] += scores.nan_to_num() / INNER_FOLDS
    return result


def pls_axes(eigenvalues: Tensor, projections: Tensor, n_components: int) -> Tensor:
    """Axes R such that the components XR are orthonormal and the PLS weights are R R' X'Y.

    Each component is the direction of X that covaries most with what is left of Y. That needs only X'X,
    here the diagonal ``eigenvalues``, and ``projections`` = X'Y (Dayal & MacGregor 1997). Where the
    features or the responses run out sooner, there are fewer components.
    """
    if projections.shape[1] > len(projections):  # only X'Y Y'X matters, and a square matrix can hold that
        projections = torch.linalg.qr(projections.T, mode="r").R.T
    variances, left = eigenvalues.double().numpy(), projections.numpy().copy()
    axes, exhausted = np.zeros((len(variances), 0)), 1e-6 * np.linalg.norm(left)
    while axes.shape[1] < min(n_components, len(variances)) and np.linalg.norm(left) > exhausted:
        direction = _leading_direction(left)
        axis = direction - axes @ (axes.T @ (variances * direction))
        axis /= np.sqrt(axis @ (variances * axis))
        axes = np.column_stack([axes, axis])
        left -= np.outer(variances * axis, axis @ left)
    return torch.from_numpy(axes).to(eigenvalues)


def _leading_direction(matrix: Array) -> Array:
    """The first left singular vector of a tall matrix, at any length."""
    if matrix.shape[1] <= MAX_DENSE:
        return matrix @ np.linalg.eigh(matrix.T @ matrix)[1][:, -1]
    return svds(matrix / np.linalg.norm(matrix), k=1, v0=np.ones(matrix.shape[1]), tol=1e-4)[0][:, 0]
