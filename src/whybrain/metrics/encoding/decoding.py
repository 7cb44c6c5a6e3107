"""Linear read-out of a label: least squares on one column for each class, and the largest wins."""

import torch
from torch import Tensor

from whybrain.metrics.encoding import ridge
from whybrain.metrics.encoding.design import Design


def cross_validated_classes(design: Design, classes: Tensor, folds: Tensor) -> tuple[Tensor, Tensor]:
    """Each stimulus's held-out class, and each fold's leave-one-out accuracy on its training stimuli.

    ``classes`` counts from 0, and a stimulus marked -1 takes no part. The one penalty has the least
    leave-one-out squared error, as in scikit-learn's ``RidgeClassifierCV``.
    """
    predicted, accuracies = torch.full_like(classes, -1), torch.zeros(int(folds.max()) + 1)
    for fold in folds[classes >= 0].unique():
        train, test = (((classes >= 0) & side).nonzero()[:, 0] for side in (folds != fold, folds == fold))
        basis = design.basis(train)
        indicators = (classes[train, None] == torch.arange(int(classes.max()) + 1)).to(design.matrix)
        shares = indicators.mean(0)
        centred, grid = indicators - shares, ridge.default_penalties(basis)
        projections = basis.project(centred)
        penalty = grid[ridge.leave_one_out_losses(basis, centred, projections, grid).sum(1).argmin()]

        errors = ridge.leave_one_out_errors(basis, basis.training_coordinates(), centred, projections, penalty)
        accuracies[fold] = ((indicators - errors).argmax(1).cpu() == classes[train]).float().mean()
        weights = ridge.ridge_weights(basis, projections, penalty)
        predicted[test] = (basis.coordinates(design.rows(test, train)) @ weights + shares).argmax(1).cpu()
    return predicted, accuracies
