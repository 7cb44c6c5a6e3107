"""The median over units of the correlation between predicted and measured responses, and its error.

Pooling folds lowers r, most where it is small: a fold with high responses is predicted from a training set
with a low mean. So intervals and tests are made for r within folds, where that mean plays no part.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from whybrain.core import Array
from whybrain.metrics.rsa.inference import Estimate

VALUES_PER_CHUNK = 2**22
MAX_RESAMPLED_UNITS = 2000  # enough to find how new stimuli would move all units together
ROUNDING = 1e-5  # a variance that is a smaller share of the mean square cannot be told from none
# A stimulus moves the score twice, by being scored and by being fitted to, but resampling sees only the first.
ALLOWANCE_FOR_FITTING = 2


def correlations(
    predicted: Tensor, measured: Tensor, counts: Tensor | None = None, folds: Tensor | None = None
) -> Tensor:
    """Pearson's r for each unit, (n_units,), on the stimuli where neither side is NaN.

    With ``counts`` (n_samples, n_stimuli), it is (n_samples, n_units), on samples that hold each stimulus
    that many times. With ``folds``, each fold's means are taken out first. Where a side is constant, r is NaN.
    """
    weights = measured.new_ones(1, len(measured)) if counts is None else counts.to(measured)
    step, results = max(1, VALUES_PER_CHUNK // max(weights.shape)), []
    for first, second in zip(predicted.split(step, 1), measured.split(step, 1), strict=True):
        gaps = (first + second).isnan()
        if gaps.any():
            first, second = (side.masked_fill(gaps, torch.nan) for side in (first, second))
            totals = weights @ (~gaps).to(weights)
        else:
            totals = weights.sum(1, keepdim=True)
        x, y = (_deviations(side, folds).nan_to_num_() for side in (first, second))
        mean_x, mean_y, xx, yy, xy = (weights @ term / totals for term in (x, y, x * x, y * y, x * y))
        variance_x, variance_y = xx - mean_x**2, yy - mean_y**2
        varies = (variance_x > ROUNDING * xx) & (variance_y > ROUNDING * yy)
        r = (xy - mean_x * mean_y) / (variance_x.sqrt() * variance_y.sqrt())
        results.append(r.clamp(-1, 1).where(varies, torch.nan))
    return torch.cat(results, dim=1)[0 if counts is None else slice(None)]


def _deviations(values: Tensor, folds: Tensor | None) -> Tensor:
    if folds is None:
        return values - values.nanmean(0)
    return values - torch.stack([values[folds == fold].nanmean(0) for fold in range(int(folds.max()) + 1)])[folds]


class PooledEstimate(NamedTuple):
    """A score over pooled folds. Its interval is that within folds, stretched if need be to hold it."""

    value: Any  # a number, or an array of them
    within_folds: Estimate

    @classmethod
    def stack(cls, estimates: Sequence["PooledEstimate"]) -> "PooledEstimate":
        values, *within_folds = np.transpose([(value, *astuple(within)) for value, within in estimates])
        return cls(values, Estimate(*within_folds))

    @property
    def low(self) -> Any:
        return np.minimum(self.within_folds.low, self.value)

    @property
    def high(self) -> Any:
        return np.maximum(self.within_folds.high, self.value)

    @property
    def p_two_sided(self) -> Any:
        return self.within_folds.p_two_sided


@dataclass(frozen=True, eq=False)
class MedianScore:
    """A median over units, with its values under three kinds of resampling, each (n_resamples,)."""

    value: float  # over pooled folds; the rest is within folds
    within_folds: float
    over_clusters: Array
    over_stimuli: Array
    interaction: Array  # the stimuli resampled for each cluster separately
    n_clusters: int
    n_stimuli: int
    resampled_share: float  # of the units, in the last two kinds

    def __sub__(self, other: "MedianScore") -> "MedianScore":
        """The paired difference of two scores that were resampled with one seed."""
        parts = ("value", "within_folds", "over_clusters", "over_stimuli", "interaction")
        return replace(self, **{name: getattr(self, name) - getattr(other, name) for name in parts})

    @property
    def estimate(self) -> PooledEstimate:
        """variance = over clusters + over stimuli - their interaction, which both of those include."""
        if not len(self.over_stimuli):
            return PooledEstimate(self.value, Estimate(*np.array([self.within_folds, np.nan, np.nan])))
        n_others = max(self.n_clusters - 1, 1)
        clusters = self.over_clusters.var(ddof=1) * self.n_clusters / n_others
        stimuli = self.over_stimuli.var(ddof=1)
        interaction = min(self.interaction.var(ddof=1), stimuli)
        # Few clusters can agree by luck, and then hold less than the interaction.
        shortfall = max(interaction * self.resampled_share - clusters, 0)
        total = clusters + ALLOWANCE_FOR_FITTING * (stimuli - interaction) + shortfall
        share = clusters / total if total else 0
        freedom = 1 / (share**2 / n_others + (1 - share) ** 2 / (self.n_stimuli - 1))  # Satterthwaite
        return PooledEstimate(self.value, Estimate(*np.array([self.within_folds, np.sqrt(total), freedom])))


def median_correlation(
    predicted: Tensor, measured: Tensor, folds: Tensor, clusters: Array, n_resamples: int, seed: int
) -> tuple[Array, MedianScore]:
    """Each unit's r, and their median. ``clusters`` numbers the independent sets of units from 0.

    A unit that varies while its predictions do not is predicted no better than by chance, and counts as 0.
    """
    generator, n_clusters = np.random.default_rng(seed), int(clusters.max()) + 1
    (n_stimuli, n_units), over_clusters = measured.shape, np.empty(n_resamples)
    pooled, within = (correlations(predicted, measured, folds=x).nan_to_num().double().numpy() for x in (None, folds))

    some = np.arange(0, n_units, -(-n_units // MAX_RESAMPLED_UNITS))
    counts = torch.from_numpy(_bootstrap_counts(n_stimuli, n_resamples, generator))
    resampled = correlations(predicted[:, some], measured[:, some], counts, folds).double().numpy()
    resampled = np.where(np.isnan(resampled), within[some], resampled)
    present, their_clusters = np.unique(clusters[some], return_inverse=True)
    separately = generator.permuted(np.tile(np.arange(n_resamples)[:, None], len(present)), axis=0)[:, their_clusters]

    for block in np.array_split(over_clusters, 1 + n_resamples * n_units // VALUES_PER_CHUNK):
        block[:] = _weighted_medians(within, _bootstrap_counts(n_clusters, len(block), generator)[:, clusters])
    return pooled, MedianScore(
        float(np.median(pooled)),
        float(np.median(within)),
        over_clusters,
        np.median(resampled, axis=1),
        np.median(np.take_along_axis(resampled, separately, axis=0), axis=1),
        n_clusters,
        n_stimuli,
        len(some) / n_units,
    )


def _bootstrap_counts(n_items: int, n_resamples: int, generator: np.random.Generator) -> Array:
    return generator.multinomial(n_items, np.full(n_items, 1 / n_items), n_resamples)


def _weighted_medians(values: Array, counts: Array) -> Array:
    order = np.argsort(values)
    running = 2 * counts[:, order].cumsum(axis=1)
    lower, upper = (running < running[:, -1:] // 2).sum(axis=1), (running <= running[:, -1:] // 2).sum(axis=1)
    return (values[order][lower] + values[order][upper]) / 2
