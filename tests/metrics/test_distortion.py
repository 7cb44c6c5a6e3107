import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data, metrics
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from whybrain.data.images import from_pixels
from whybrain.metrics.distortion import SCALE_WEIGHTS, bd_rate, ms_ssim, psnr
from whybrain.metrics.logistic import Logistic

ORIGINAL = from_pixels(data.chelsea()[:192, :224])
DAMAGED = (0.9 * ORIGINAL + np.random.default_rng(0).normal(0, 0.1, ORIGINAL.shape)).clip(0, 1)


def ssim(original, damaged, **constants):
    settings = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}
    return metrics.structural_similarity(original.astype(float), damaged, **settings, **constants)


def test_psnr_is_scikit_images_and_a_copy_is_finite():
    assert psnr(ORIGINAL, DAMAGED) == pytest.approx(metrics.peak_signal_noise_ratio(ORIGINAL.astype(float), DAMAGED))
    assert 90 < psnr(ORIGINAL, ORIGINAL) < 100


def test_ms_ssim_is_the_weighted_product_of_scikit_images_ssim_over_scales():
    original, damaged, product = ORIGINAL[0], DAMAGED[0], 1
    for scale, weight in enumerate(SCALE_WEIGHTS / SCALE_WEIGHTS.sum()):
        product *= ssim(original, damaged, K1=0.01 if scale == 4 else 1e6) ** weight  # a huge K1 drops the luminance
        original, damaged = (x.reshape(len(x) // 2, 2, -1, 2).mean((1, 3)) for x in (original, damaged))
    assert ms_ssim(ORIGINAL[:1], DAMAGED[:1]) == pytest.approx(product, abs=1e-4)
    small = ORIGINAL[:1, :20, :20], DAMAGED[:1, :20, :20]
    assert ms_ssim(*small) == pytest.approx(ssim(small[0][0], small[1][0]), abs=1e-4)
    assert np.isnan(ms_ssim(ORIGINAL[:, :10], DAMAGED[:, :10]))


@given(st.floats(0.1, 3), st.floats(-0.05, 0.05))
def test_bd_rate_is_the_mean_log_ratio_where_the_curves_overlap(ratio, tilt):
    ours, theirs = np.array([35.0, 25, 30, 40]), np.array([29.0, 31, 34])
    sizes, reference = ratio * np.exp((0.2 + tilt) * ours), np.exp(0.2 * theirs)
    assert bd_rate(sizes, ours, reference, theirs) == pytest.approx(ratio * np.exp(tilt * 31.5) - 1, abs=1e-9)
    assert bd_rate(sizes, ours, reference, theirs, (30, 31)) == pytest.approx(ratio * np.exp(tilt * 30.5) - 1, abs=1e-9)
    assert np.isnan(bd_rate(sizes, ours + 20, reference, theirs))


def test_logistic_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, 6, 200)
    features = np.c_[(rng.normal(size=(200, 5)) + np.eye(6)[labels, 1:]) * [1, 10, 0.1, 5, 2] + 100, np.full(200, 0.1)]
    peer = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)).fit(features, labels)
    ours = Logistic.fit(features, labels)
    np.testing.assert_allclose(features @ ours.weights + ours.biases, peer.decision_function(features), atol=0.01)
    assert np.array_equal(ours.predict(features), peer.predict(features))
