from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, signal, stats
from torch import distributions
from torch.nn import functional

from whybrain.models.seeding import seeded
from whybrain.models.vae import exact, posteriors
from whybrain.models.vae.diffusion import Diffusion
from whybrain.models.vae.gist import Cells
from whybrain.models.vae.ladder import plan_levels
from whybrain.models.vae.lapped import LappedFilters
from whybrain.models.vae.posteriors import NOISE_VARIANCE, Prior
from whybrain.models.vae.statistics import NOISE_FLOOR, shape_statistics, spectrum
from whybrain.probes.vae.levels import evidence_bounds
from whybrain.probes.vae.responses import variability

PRIOR = Prior(torch.tensor([0.3, -2.0, 0.0]), torch.tensor([0.1, 1.0, 20.0]), None)
EVIDENCE = torch.tensor([0.5, 1.2, -33.0])


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@given(st.sampled_from([1, 3]), st.integers(1, 4), st.integers(1, 4))
def test_the_filters_are_undone_exactly_whatever_they_have_learned(make_vae, n_channels, rows, columns):
    filters, images = make_vae(n_channels=n_channels).module.filters, noise(2, n_channels, 8 * rows, 8 * columns)
    torch.testing.assert_close(filters.invert(filters(images)), images, atol=1e-4, rtol=0)


def test_the_filters_shown_are_the_ones_applied(make_vae):
    filters, images = make_vae().module.filters, noise(2, 3, 32, 32)
    direct = functional.conv2d(images[..., 4:-4, 4:-4], filters.filters, stride=8)
    torch.testing.assert_close(filters(images)[..., 1:-1, 1:-1], direct, atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_starting_filters_code_a_smooth_process_better_than_the_cosine_transform():
    filters, impulses = LappedFilters(1), functional.pad(torch.eye(64)[..., None, None], (1, 1, 1, 1))
    covariance, fields = 0.95 ** (torch.arange(16.0)[:, None] - torch.arange(16.0)).abs(), filters.filters[:, 0]
    variances = (covariance @ fields @ covariance * fields).sum((1, 2))
    gain_db = -5 * (variances * filters.invert(impulses).square().sum((1, 2, 3))).log10().mean()
    assert 9.5 < gain_db < 10.11  # the cosine transform has 8.83, and no transform has more than -10 log(1 - r^2)


def test_exact_convolution_equals_rational_arithmetic_even_at_its_bounds():
    with seeded(0):
        conv = exact.ExactConv(512, 2, 3).requires_grad_(False)
        conv.weight.uniform_(10, 20)
    values = 3000 + 2000 * noise(1, 512, 3, 3).double().abs()
    inputs, weights = exact.on_grid(values).flatten(), exact.on_grid(conv.weight[0].double(), exact.WEIGHTS).flatten()
    truth = sum(Fraction(x) * Fraction(w) for x, w in zip(inputs.tolist(), weights.tolist(), strict=True))
    truth += Fraction(exact.on_grid(conv.bias.double(), exact.WEIGHTS)[0].item())
    assert Fraction(conv(values)[0, 0, 1, 1].item()) == truth


def test_the_gaussian_posterior_is_bayes_rule_and_its_cost_is_the_kl_divergence():
    precision = PRIOR.scale**-2 + 1 / NOISE_VARIANCE
    truth = distributions.Normal((PRIOR.mean / PRIOR.scale**2 + EVIDENCE / NOISE_VARIANCE) / precision, precision**-0.5)
    divergence = distributions.kl_divergence(truth, distributions.Normal(PRIOR.mean, PRIOR.scale))
    torch.testing.assert_close(tuple(posteriors.gaussian_mean(EVIDENCE, PRIOR)), (truth.mean, divergence))
    for posterior in (posteriors.gaussian_sample, posteriors.gaussian_weighted):
        with seeded(0):
            values, nats = posterior(EVIDENCE.expand(50_000, -1), PRIOR)
        measured = values.mean(0), values.std(0), nats.mean(0)
        torch.testing.assert_close(measured, (truth.mean, truth.stddev, divergence), atol=0.01, rtol=0.01)


@given(st.integers(-300, 300), st.floats(0.02, 500))
def test_a_symbols_probability_is_students_t(symbol, scale):
    truth = stats.t.sf((abs(symbol) - 0.5) / scale, 4) - stats.t.sf((abs(symbol) + 0.5) / scale, 4)
    assert posteriors.step_probability(float(symbol), scale, np) == pytest.approx(truth, rel=1e-6, abs=1e-15)


def test_the_uniform_posteriors_cost_is_its_kl_divergence():
    def cost(value):
        return -np.log(stats.t.cdf(value + 0.5, 4) - stats.t.cdf(value - 0.5, 4))

    with seeded(0):
        nats = posteriors.uniform_sample(EVIDENCE.expand(20_000, -1), PRIOR).nats
    assert nats[:, 1].mean() == pytest.approx(integrate.quad(cost, 2.7, 3.7)[0], abs=0.01)


def test_rounding_trades_error_for_length_only_where_that_is_cheaper():
    surprise, scale = 3 * noise(2000), noise(2000, seed=1).exp() / 2

    def cost(symbols):
        return (surprise - symbols) ** 2 / (2 * NOISE_VARIANCE) + posteriors.code_length(symbols, scale)

    chosen = posteriors.symbols(surprise, scale)
    assert (cost(chosen) <= cost(surprise.round())).all()
    assert (chosen != surprise.round()).sum() > 100
    assert (chosen - surprise).abs().max() < 1.5


@pytest.mark.parametrize("n_channels", [1, 3])
@pytest.mark.parametrize("n_levels", range(1, 17))
def test_every_filter_belongs_to_one_level(n_levels, n_channels):
    levels = plan_levels(n_levels, n_channels)
    bands = [range(10_000)[filters] for filters in levels if filters is not None]
    assert len(levels) == n_levels
    assert all(bands)
    assert [index for band in bands for index in band] == list(range(64 * n_channels))


@given(st.integers(1, 500), st.integers(1, 500), st.sampled_from([0, 8]))
def test_cells_cover_an_image_once(height, width, margin):
    cells = Cells.over(height, width)
    image = noise(1, 1, *(8 * blocks for blocks in cells.blocks))
    assert torch.equal(cells.join(cells.cut(image, margin), margin), image)
    numbers = torch.arange(float(np.prod(cells.counts)))
    painted = cells.join(numbers.view(-1, 1, 1, 1).expand(-1, 1, *(8 * size for size in cells.size)), 0)
    assert torch.equal(cells.spread(numbers.view(1, 1, *cells.counts)), painted[..., ::8, ::8])


def test_the_spectrum_of_white_noise_is_its_variance():
    assert (spectrum(0.1 * noise(1, 1, 512, 512), 16) - NOISE_FLOOR).numpy() == pytest.approx(0.01, rel=0.2)


def test_shape_statistics_are_near_zero_for_noise_and_tell_glints_from_pores_at_any_contrast():
    glints = (noise(1, 1, 256, 256) - 2).relu()
    assert shape_statistics(noise(1, 1, 512, 512))[0, :20].abs().max() < 0.4
    assert shape_statistics(glints)[0, 2] > 2 > -2 > shape_statistics(-glints)[0, 2]
    torch.testing.assert_close(shape_statistics(30 * glints + 1), shape_statistics(90 * glints), atol=0.02, rtol=0.02)


@torch.no_grad()
def test_before_learning_the_diffusion_draws_a_gaussian_texture_with_the_predicted_spectrum():
    diffusion, gist, generator = Diffusion(1, 2, [2], 16), torch.zeros(40, 2), torch.Generator().manual_seed(0)
    drawn = diffusion.draw(gist, lambda: torch.randn(40, 1, 32, 32, generator=generator), lambda guess: guess)
    ratio = torch.fft.rfft2(drawn, norm="ortho").abs().square().mean(0) / diffusion.texture(gist, 32, 32).power[0]
    bands = signal.convolve2d(ratio[0].numpy(), np.ones((4, 4)) / 16, "valid")
    assert bands == pytest.approx(1, abs=0.2)


@torch.no_grad()
def test_with_one_level_the_bounds_reach_the_likelihood_of_probabilistic_pca(make_vae):
    """One block has orthonormal filters and a Gaussian prior, so p(x) is Gaussian and the posterior exact."""
    network = make_vae(n_levels=1, n_channels=1, posterior="gaussian").module
    network.filters = LappedFilters(1)
    images, priors = 0.5 + 0.1 * noise(3, 1, 8, 8), []
    network.infer(images, lambda evidence, prior: priors.append(prior) or network.typical(evidence, prior))
    basis = network.filters.weight.flatten(1).double() * network.step(network.qualities_for(images))[0].item()
    mean, scale = (values[0].flatten().double() for values in priors[0][:2])
    truth = stats.multivariate_normal(0.5 + mean @ basis, basis.T * (scale**2 + NOISE_VARIANCE) @ basis)
    for bound in evidence_bounds(network, images):
        assert bound.numpy() == pytest.approx(truth.logpdf(images.flatten(1)), rel=1e-3)


def test_with_one_level_variability_has_its_closed_form_and_noise_is_uncorrelated(make_vae):
    model, patches = make_vae(n_levels=1, n_channels=1, posterior="gaussian"), 0.5 + 0.1 * noise(8, 1, 8, 8)
    scales = model.module.infer(patches, lambda evidence, prior: posteriors.Draw(evidence, prior.scale)).nats[0]
    scores = variability(model, patches).scores.set_index("metric")["value"]
    assert scores["variability"].to_numpy() == pytest.approx((1 / (1 + 12 * scales**2)).mean().item(), rel=1e-4)
    assert scores["noise_correlation_rms"] == pytest.approx((8 * 15) ** -0.5, rel=0.1)


@pytest.mark.parametrize("n_levels", [1, 2, 5])
def test_its_levels_are_layers_from_the_bottom_up(make_vae, n_levels):
    model, images = make_vae(n_levels=n_levels, posterior="gaussian", n_channels=1), noise(3, 3, 40, 60).sigmoid()
    layers = model.represent(images)
    assert list(layers) == [f"level{number}" for number in range(n_levels, 0, -1)]
    for name, alone in model.represent(images[1:2]).items():
        torch.testing.assert_close(alone, layers[name][1:2], atol=1e-3, rtol=1e-3)
