"""A summary of a few training runs that one lucky or failed run cannot sway (Agarwal et al. 2021)."""

import numpy as np
from numpy.typing import ArrayLike

from whybrain.core import Array
from whybrain.metrics.intervals import Interval

N_RESAMPLES = 2000


def interquartile_mean(scores: ArrayLike, rng: np.random.Generator) -> Interval:
    """The mean of the middle half of ``scores``, (n_runs, ...), with a percentile bootstrap over runs.

    A quarter of the runs, rounded down, is left out at each end. One run has NaN bounds.
    """
    values = np.asarray(scores, dtype=np.float64)
    centre = _middle_mean(values)
    if len(values) < 2:
        return Interval(centre, centre * np.nan, centre * np.nan)
    resampled = _middle_mean(values[rng.integers(len(values), size=(len(values), N_RESAMPLES))])
    return Interval(centre, *np.quantile(resampled, [0.025, 0.975], axis=0))


def _middle_mean(values: Array) -> Array:
    left_out = len(values) // 4
    return np.sort(values, axis=0)[left_out : len(values) - left_out].mean(0)
