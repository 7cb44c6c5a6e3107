import numpy as np
import pytest
from skimage.filters import gabor_kernel

from whybrain.metrics.filters import shapes

ROWS, COLUMNS = np.indices((16, 16))


def profiles(fields):
    return shapes.spatial_profiles(np.array(fields)[:, None])


def bell(x, y, sd):
    return np.exp(-((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / (2 * sd**2)) / sd**2


def test_planted_centres_and_surrounds_are_found_through_noise():
    rng = np.random.default_rng(0)
    x, y, sd, sign = *rng.uniform(1, 14, (2, 40)), rng.uniform(1, 1.6, 40), rng.choice([-1, 1], 40)
    fields = profiles([on * (bell(*at, s) - 0.8 * bell(*at, 2 * s)) for *at, s, on in zip(x, y, sd, sign, strict=True)])
    fit = shapes.fit_centre_surround(fields + rng.normal(0, 0.005, fields.shape).astype(np.float32))
    assert fit.fits.mean() > 0.9
    assert (fit.polarity == sign).all()
    assert np.hypot(fit.x - x, fit.y - y).max() < 0.1
    assert fit.centre_width_px == pytest.approx(2.096 * sd, rel=0.05)  # where that profile falls to a half
    assert shapes.tuning(fields).orientation_selectivity.max() < 0.4


def test_a_pixel_a_blob_noise_and_nothing_are_not_centre_surround():
    pixel = (ROWS == 5) * (COLUMNS == 7) - 0.1 * bell(7, 5, 1.5)
    fields = profiles([pixel, bell(8, 8, 2), np.random.default_rng(0).normal(size=(16, 16)), 0 * ROWS, 1 + 0 * ROWS])
    fit, gabor = shapes.fit_centre_surround(fields), shapes.fit_gabor(fields)
    assert fit.r_squared[:2].min() > 0.95
    assert not fit.fits.any()
    assert not gabor.fits[1:].any()
    assert all(np.isfinite(values).all() for values in (*fit, *gabor, *shapes.tuning(fields)))


def test_scikit_images_gabors_are_recovered():
    rng = np.random.default_rng(0)
    frequency, angle, phase = rng.uniform(0.12, 0.35, 40), rng.uniform(0, np.pi, 40), rng.uniform(0, 6, 40)
    x, y = rng.integers(3, 13, (2, 40))
    fields = []
    for index in range(40):
        kernel = gabor_kernel(frequency[index], angle[index], sigma_x=2, sigma_y=3, n_stds=8, offset=phase[index]).real
        top, left = np.array(kernel.shape) // 2 - (y[index], x[index])
        fields.append(kernel[top : top + 16, left : left + 16])
    fit = shapes.fit_gabor(profiles(fields))
    assert fit.fits.all()
    assert fit.r_squared.min() > 0.999
    assert abs(np.sin(fit.angle - angle)).max() < 0.01
    assert fit.cycles_per_px == pytest.approx(frequency, abs=0.003)
    assert fit.width_px == pytest.approx(2.355 * 2, rel=0.02)
    assert np.hypot(fit.x - x, fit.y - y).max() < 0.05
    assert shapes.tuning(profiles(fields)).orientation_selectivity.min() > 0.5
    assert shapes.fit_centre_surround(profiles(fields)).fits.mean() < 0.05


def test_a_grating_near_the_pixels_limit_is_not_taken_for_its_alias():
    phases = np.linspace(0, 3, 8)
    fields = profiles([bell(8, 7, 1.2) * np.cos(2 * np.pi * 0.44 * COLUMNS + phase) for phase in phases])
    assert shapes.fit_gabor(fields).cycles_per_px.max() <= 0.5


def test_a_colour_opponent_filter_keeps_its_shape():
    field = bell(8, 8, 1) - bell(8, 8, 2)
    found = shapes.spatial_profiles(np.array([[field, -0.9 * field, 0 * field]]))
    assert found == pytest.approx(profiles([field]), abs=1e-6)
