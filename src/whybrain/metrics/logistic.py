"""Multinomial logistic regression on standardised features, with a unit Gaussian prior on the weights."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from whybrain.core import Array


@dataclass(frozen=True, eq=False)
class Logistic:
    classes: Array
    weights: Array  # (n_features, n_classes), for features as they came
    biases: Array

    @classmethod
    def fit(cls, features: Array, labels: Array) -> "Logistic":
        """``features`` is (n_samples, n_features)."""
        classes, indices = np.unique(labels, return_inverse=True)
        mean, sd = features.mean(0, dtype=np.float64), features.std(0, dtype=np.float64)
        sd[sd <= 1e-6 * abs(mean)] = np.inf
        design, targets = np.c_[(features - mean) / sd, np.ones(len(features))], np.eye(len(classes))[indices]

        def loss(flat: Array) -> tuple[float, Array]:
            weights = flat.reshape(-1, len(classes))
            log_probabilities = special.log_softmax(design @ weights, axis=1)
            gradient = design.T @ (np.exp(log_probabilities) - targets)
            gradient[:-1] += weights[:-1]
            return np.square(weights[:-1]).sum() / 2 - (log_probabilities * targets).sum(), gradient.ravel()

        start = np.zeros(design.shape[1] * len(classes))
        found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(-1, len(classes))
        weights = found[:-1] / sd[:, None]
        return cls(classes, weights, found[-1] - mean @ weights)

    def predict(self, features: Array) -> Array:
        return self.classes[(features @ self.weights + self.biases).argmax(1)]
