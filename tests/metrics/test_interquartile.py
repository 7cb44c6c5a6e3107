import numpy as np
import pytest
from scipy import stats

from whybrain.metrics.interquartile import interquartile_mean


@pytest.mark.parametrize("n_runs", [3, 10, 21])
def test_it_agrees_with_scipys_trimmed_mean_and_bootstrap(n_runs):
    rng = np.random.default_rng(n_runs)
    scores = rng.normal(size=n_runs)
    value, *bounds = interquartile_mean(scores, rng)
    assert value == pytest.approx(stats.trim_mean(scores, 0.25))
    peer = stats.bootstrap(
        [scores], lambda draws, axis: stats.trim_mean(draws, 0.25, axis), method="percentile", rng=rng
    )
    assert bounds == pytest.approx(list(peer.confidence_interval), abs=0.08)
