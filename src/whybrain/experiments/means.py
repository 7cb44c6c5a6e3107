"""Means over simulated runs or subjects, with their 95% intervals, as scores and as marks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from whybrain.core import score
from whybrain.core.figures import Bars, Line
from whybrain.metrics.intervals import mean_interval


def mean_score(metric: str, values: ArrayLike, **columns: Any) -> dict[str, Any]:
    return score(metric, *map(float, mean_interval(values)), **columns)


def mean_line(runs: ArrayLike, label: str = "", x: ArrayLike | None = None, **style: Any) -> Line:
    """The mean of ``runs``, (n_runs, n_points), with its interval as a band. By default ``x`` counts from 1."""
    mean, low, high = mean_interval(runs)
    return Line(np.arange(1, len(mean) + 1) if x is None else x, mean, label, low=low, high=high, **style)


def mean_bars(names: Sequence[str], groups: Sequence[ArrayLike], label: str = "", **style: Any) -> Bars:
    """One bar for each group of samples."""
    mean, low, high = np.array([mean_interval(group) for group in groups]).T
    return Bars(list(names), mean, label, low=low, high=high, **style)
