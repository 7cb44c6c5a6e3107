"""Neural variability as sampling from a posterior (Orbán, Berkes, Fiser & Lengyel 2016).

An image is x = z A y + noise, with feature activations y ~ N(0, C) and one contrast z. A neuron's response
at each moment is a sample of its y given x. So a blank screen evokes the prior, contrast quenches
variability, and neurons with similar features explain each other away, which anticorrelates their noise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from whybrain.classic.inference.gaussian import Gaussian, as_covariance, kalman_update
from whybrain.core import Array, InputError
from whybrain.metrics.information import as_distribution


@dataclass(frozen=True, eq=False)
class ScaleMixture:
    features: Array  # A, (n_pixels, n_neurons)
    prior: ArrayLike = 1.0  # C: a covariance, or variances
    noise_variance: float = 1.0

    def __post_init__(self) -> None:
        if not self.noise_variance > 0:
            raise InputError(f"The noise variance must be above 0, not {self.noise_variance:g}.")

    @property
    def _covariance(self) -> Array:
        return as_covariance(self.prior, self.features.shape[1], "The prior")

    def posterior(self, image: ArrayLike, contrast: ArrayLike) -> Gaussian:
        """p(y | x, z), for one contrast or several."""
        prior = Gaussian(np.zeros(self.features.shape[1]), self._covariance)
        return kalman_update(prior, image, np.multiply.outer(contrast, self.features), self.noise_variance)

    def contrast_posterior(self, image: ArrayLike, contrasts: ArrayLike, prior: ArrayLike) -> Array:
        """p(z | x) over a grid of contrasts with ``prior`` probabilities: p(x | z) = N(0, z^2 ACA' + noise)."""
        powers, axes = np.linalg.eigh(self.features @ self._covariance @ self.features.T)
        variances = np.outer(np.square(contrasts), powers) + self.noise_variance
        log_evidence = -((image @ axes) ** 2 / variances + np.log(variances)).sum(axis=1) / 2
        return special.softmax(log_evidence + special.xlogy(1, as_distribution(prior)))

    def sample(
        self,
        image: ArrayLike,
        contrasts: ArrayLike,
        prior: ArrayLike,
        n_samples: int,
        rng: np.random.Generator,
    ) -> Array:
        """Responses (n_samples, n_neurons) to an image whose contrast must itself be inferred."""
        counts = rng.multinomial(n_samples, self.contrast_posterior(image, contrasts, prior))
        means, covariances = self.posterior(image, np.asarray(contrasts)[counts > 0])
        parts = map(rng.multivariate_normal, means, covariances, counts[counts > 0])
        return rng.permutation(np.concatenate(list(parts)))
