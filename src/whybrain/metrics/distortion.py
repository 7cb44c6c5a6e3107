"""How far a decoded image is from its original, and how many bytes one codec saves over another."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.interpolate import PchipInterpolator

from whybrain.core import Array

SCALE_WEIGHTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])
WINDOW_RADIUS, WINDOW_SD = 5, 1.5


def psnr(original: Array, decoded: Array) -> float:
    """Peak signal-to-noise ratio in dB, for values in [0, 1].

    An exact copy counts as one value that is off by one part in 255, so that a mean over images stays finite.
    """
    squared_error = np.square(np.subtract(original, decoded, dtype=np.float64)).sum()
    return -10 * math.log10(max(squared_error, 255**-2) / np.size(original))


def ms_ssim(original: Array, decoded: Array) -> float:
    """Multi-scale structural similarity (Wang, Simoncelli & Bovik 2003), as a mean over channels.

    Images are (n_channels, height, width) in [0, 1]. Those under 176 px use as many of the five scales as fit, with
    the weights rescaled; under 11 px the result is NaN.
    """
    n_scales = min(len(SCALE_WEIGHTS), (min(original.shape[1:]) // (2 * WINDOW_RADIUS + 1)).bit_length())
    pair, terms = np.stack([original, decoded]).astype(np.float32) - 0.5, []
    for scale in range(n_scales):
        (mean_a, mean_b), (energy, product) = _blur(pair), _blur(np.stack([np.square(pair).sum(0), pair.prod(0)]))
        similarity = (2 * (product - mean_a * mean_b) + 0.03**2) / (energy - mean_a**2 - mean_b**2 + 0.03**2)
        if scale == n_scales - 1:
            mean_a, mean_b = mean_a + 0.5, mean_b + 0.5
            similarity *= (2 * mean_a * mean_b + 0.01**2) / (mean_a**2 + mean_b**2 + 0.01**2)
        terms.append(similarity.mean((1, 2)).clip(0))
        rows, columns = (side - side % 2 for side in pair.shape[2:])
        pair = np.mean([pair[..., y:rows:2, x:columns:2] for y in (0, 1) for x in (0, 1)], axis=0)
    weights = SCALE_WEIGHTS[:n_scales, None]
    return float(np.prod(np.array(terms) ** (weights / weights.sum()), 0).mean()) if terms else math.nan


def bd_rate(
    sizes: ArrayLike,
    scores: ArrayLike,
    reference_sizes: ArrayLike,
    reference_scores: ArrayLike,
    within: tuple[float, float] = (-math.inf, math.inf),
) -> float:
    """The mean change in size at equal score (Bjontegaard 2001): -0.3 is 30% smaller than the reference.

    The mean is geometric, over the scores ``within`` that both curves reach. It is NaN if there are none.
    """
    curves = []
    for size, score in ((sizes, scores), (reference_sizes, reference_scores)):
        distinct, first = np.unique(np.asarray(score), return_index=True)
        if len(distinct) < 2:
            return math.nan
        curves.append(PchipInterpolator(distinct, np.log(np.asarray(size))[first]))
    low, high = max(within[0], *(curve.x[0] for curve in curves)), min(within[1], *(curve.x[-1] for curve in curves))
    ours, reference = (curve.integrate(low, high) for curve in curves)
    return math.expm1((ours - reference) / (high - low)) if high > low else math.nan


def _blur(maps: Array) -> Array:
    blurred = ndimage.gaussian_filter(maps, WINDOW_SD, radius=WINDOW_RADIUS, axes=(-2, -1))
    return blurred[..., WINDOW_RADIUS:-WINDOW_RADIUS, WINDOW_RADIUS:-WINDOW_RADIUS]
