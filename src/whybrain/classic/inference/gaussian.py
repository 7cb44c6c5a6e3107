"""Gaussian beliefs: cue combination (Ernst & Banks 2002) and the Kalman filter (Kalman 1960).

Precisions add, and the mean is weighted by precision. The Kalman filter does just that at each step, with
its own prediction as one of the cues. Any leading axes are a batch, and broadcast.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from whybrain.core import Array, InputError


class Gaussian(NamedTuple):
    mean: Array  # (..., n_states)
    covariance: Array  # (..., n_states, n_states)

    @property
    def variance(self) -> Array:
        return np.diagonal(self.covariance, axis1=-2, axis2=-1)


def normal_log_density(values: ArrayLike, mean: ArrayLike, sd: ArrayLike) -> Array:
    return -((np.subtract(values, mean) / sd) ** 2 + np.log(2 * np.pi)) / 2 - np.log(sd)


def as_covariance(matrix: ArrayLike, size: int, name: str) -> Array:
    """A checked (..., size, size) covariance, from such a matrix, from variances, or from one variance."""
    values = np.asarray(matrix, dtype=np.float64)
    if values.shape in ((), (size,)):
        values = np.diag(np.broadcast_to(values, size))
    if values.shape[-2:] != (size, size):
        raise InputError(f"{name} must be one variance, {size}, or {size} x {size}, not {values.shape}.")
    variances = np.diagonal(values, axis1=-2, axis2=-1)
    if not np.isfinite(values).all() or variances.min() < 0:
        raise InputError(f"{name} holds a variance of {variances.min():g}; all must be finite, 0 or more.")
    slack = 1e-8 * variances.max()
    if size > 1 and (np.abs(values - values.mT).max() > slack or np.linalg.eigvalsh(values).min() < -slack):
        raise InputError(f"{name} is not a covariance: it is asymmetric, or a correlation exceeds 1.")
    return values


def combine_cues(means: ArrayLike, variances: ArrayLike) -> tuple[Array, Array]:
    """The posterior mean and variance from independent cues along the last axis. A prior is one more cue.

    >>> [round(float(value), 3) for value in combine_cues([20, 15], [10, 5])]
    [16.667, 3.333]
    """
    centres, spreads = np.atleast_1d(means), np.atleast_1d(variances)
    if not centres.size or centres.shape[-1] != spreads.shape[-1]:
        raise InputError(f"Each cue needs a mean and a variance: got {centres.shape} and {spreads.shape}.")
    if not (spreads > 0).all():
        raise InputError(f"A cue's variance must be above 0, not {spreads.min():g}.")
    precision = (1 / spreads).sum(axis=-1)
    return (centres / spreads).sum(axis=-1) / precision, 1 / precision


def kalman_predict(belief: Gaussian, drift: ArrayLike, transition: ArrayLike | None = None) -> Gaussian:
    """The belief after x <- A x + N(0, Q). ``drift`` is Q; ``transition`` is A, by default the identity."""
    mean, covariance = belief
    if transition is not None:
        matrix = np.asarray(transition, dtype=np.float64)
        mean, covariance = (matrix @ mean[..., None])[..., 0], matrix @ covariance @ matrix.mT
    return Gaussian(mean, covariance + as_covariance(drift, mean.shape[-1], "The drift"))


def kalman_update(belief: Gaussian, reading: ArrayLike, sensor: ArrayLike, noise: ArrayLike) -> Gaussian:
    """The belief after seeing z = H x + N(0, R): K = P H' (H P H' + R)^-1, x += K (z - H x), P -= K H P.

    ``reading`` is z, (..., n_sensors), with NaN for a silent sensor; ``sensor`` is H, (..., n_sensors,
    n_states); ``noise`` is R.
    """
    mean, covariance = belief
    seen = np.isfinite(reading := np.atleast_1d(np.asarray(reading, dtype=np.float64)))
    sensor, noise = np.atleast_2d(sensor), as_covariance(noise, seen.shape[-1], "The sensor noise")
    if sensor.shape[-2:] != (expected := (seen.shape[-1], mean.shape[-1])):
        raise InputError(f"The sensor matrix must be (n_sensors, n_states) = {expected}, not {sensor.shape}.")
    if not seen.all():
        reading, sensor = np.where(seen, reading, 0), sensor * seen[..., None]
        noise = np.where(seen[..., None] & seen[..., None, :], noise, np.eye(seen.shape[-1]))
    shared = sensor @ covariance
    try:
        gain = np.linalg.solve(shared @ sensor.mT + noise, shared).mT
    except np.linalg.LinAlgError as error:
        raise InputError("A noiseless sensor read what was already certain. Give it some noise.") from error
    # Joseph's form stays positive when a precise reading meets a vague belief, where P - K H P may not.
    kept = np.eye(mean.shape[-1]) - gain @ sensor
    return Gaussian(
        mean + (gain @ (reading[..., None] - sensor @ mean[..., None]))[..., 0],
        kept @ covariance @ kept.mT + gain @ noise @ gain.mT,
    )


def kalman_filter(
    prior: Gaussian,
    readings: ArrayLike,
    sensor: ArrayLike,
    noise: ArrayLike,
    drift: ArrayLike,
    transition: ArrayLike | None = None,
) -> Gaussian:
    """The belief after each of ``readings``, (n_steps, ..., n_sensors). ``prior`` comes before the first."""
    mean = np.asarray(prior.mean, dtype=np.float64)
    belief = Gaussian(mean, as_covariance(prior.covariance, mean.shape[-1], "The prior"))
    beliefs = []
    for reading in np.asarray(readings, dtype=np.float64):
        belief = kalman_update(belief, reading, sensor, noise)
        # Where no sensor is silent, a batch shares one covariance. Each member gets it, so that the steps stack.
        beliefs.append((belief.mean, np.broadcast_to(belief.covariance, (*belief.mean.shape, mean.shape[-1]))))
        belief = kalman_predict(belief, drift, transition)
    if not beliefs:
        raise InputError("There are no readings to filter.")
    return Gaussian(*(np.stack(parts) for parts in zip(*beliefs, strict=True)))
