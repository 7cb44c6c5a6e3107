import numpy as np
import pytest
import rsatoolbox
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, spatial, stats
from speed.peers.rsa import PEER_NAMES

from whybrain.core import InputError
from whybrain.metrics import compare_rdms, rdm
from whybrain.metrics.rsa.comparisons import COMPARISONS
from whybrain.metrics.rsa.pairs import condense
from whybrain.metrics.rsa.scoring import scorer_for

N_STIMULI = 12


def related_rdms(n_rdms, seed=0):
    rng = np.random.default_rng(seed)
    patterns = rng.normal(size=(N_STIMULI, 15)) + rng.normal(size=(n_rdms, N_STIMULI, 15))
    return np.array([rdm(x, "squared_euclidean") for x in patterns])


@pytest.fixture(scope="module")
def with_ties():
    """Models and subjects: untied, coarsely rounded, and categorical."""
    rdms = related_rdms(5)
    rdms[1], rdms[4] = rdms[1].round(), rdms[4].round(1)
    rdms[2] = np.not_equal.outer(*[np.arange(N_STIMULI) % 3] * 2)
    return rdms[:3], rdms[3:]


def peer_compare(models, subjects, method):
    return rsatoolbox.rdm.compare(condense(models), condense(subjects), method)


def resampled(models, subjects, comparison, drawn):
    vectors, scorer = scorer_for(models, subjects, comparison)
    counts = np.array([np.bincount(sample, minlength=N_STIMULI) for sample in drawn])
    return scorer.resample(vectors[:, None], counts)


@pytest.mark.parametrize("comparison", PEER_NAMES)
def test_agrees_with_rsatoolbox_with_ties_and_missing_pairs(comparison, with_ties):
    models, subjects = (x.copy() for x in with_ties)
    expected = peer_compare(models, subjects, PEER_NAMES[comparison])
    assert_allclose(compare_rdms(models, subjects, comparison), expected, atol=1e-10)

    subjects[0, 2, 5] = subjects[0, 5, 2] = models[1, 0, 1] = models[1, 1, 0] = np.nan
    shared = 0 * (subjects[0] + models[1])
    expected = peer_compare(models + shared, subjects + shared, PEER_NAMES[comparison])
    assert_allclose(compare_rdms(models, subjects, comparison), expected, atol=1e-10)


@pytest.mark.parametrize("comparison", PEER_NAMES)
def test_each_resample_agrees_with_rsatoolbox(comparison, with_ties):
    drawn = np.random.default_rng(0).integers(N_STIMULI, size=(4, N_STIMULI))
    for sample, found in zip(drawn, resampled(*with_ties, comparison, drawn), strict=True):
        copies = (rsatoolbox.rdm.RDMs(x).subsample_pattern("index", sample) for x in with_ties)
        assert_allclose(found, rsatoolbox.rdm.compare(*copies, PEER_NAMES[comparison]), atol=1e-10)


@given(seed=st.integers(0, 999), n_levels=st.integers(2, 70), kind=st.sampled_from(["f4", "f8"]))
def test_rank_correlations_agree_with_scipy_and_brute_force(seed, n_levels, kind):
    first, second = np.random.default_rng(seed).integers(-n_levels // 2, n_levels, (2, 66)).astype(kind)
    squares = [spatial.distance.squareform(vector) for vector in (first, second)]
    signs = np.sign(first - first[:, None]) * np.sign(second - second[:, None])
    assert compare_rdms(*squares) == pytest.approx(stats.spearmanr(first, second).statistic)
    assert compare_rdms(*squares, "tau_a") == pytest.approx(signs.sum() / (66 * 65))


def test_rounding_does_not_break_a_category_models_ties():
    categories = np.arange(N_STIMULI) % 5
    computed = rdm(np.eye(5)[categories] * 0.3 + 0.1)
    brain = related_rdms(1)[0]
    assert compare_rdms(computed, brain) == pytest.approx(compare_rdms(categories != categories[:, None], brain))


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_a_predictor_for_each_subject_is_matched_to_its_own(comparison):
    rdms = related_rdms(6)
    vectors, scorer = scorer_for(rdms[:3], rdms[3:], comparison)
    assert_allclose(scorer.score(vectors), compare_rdms(rdms[:3], rdms[3:], comparison).diagonal())


def test_cka_is_the_unbiased_estimator():
    def hsic(a, b):  # Song et al. 2012
        a, b, n = a - np.diag(a.diagonal()), b - np.diag(b.diagonal()), len(a)
        return np.sum(a * b) + a.sum() * b.sum() / ((n - 1) * (n - 2)) - 2 * np.sum(a @ b) / (n - 2)

    x, y = np.random.default_rng(0).normal(size=(2, 10, 30))
    k, m = x @ x.T, (x + y) @ (x + y).T
    found = compare_rdms(rdm(x, "squared_euclidean"), rdm(x + y, "squared_euclidean"), "cka")
    assert found == pytest.approx(hsic(k, m) / np.sqrt(hsic(k, k) * hsic(m, m)))


def test_cka_of_independent_data_is_zero_on_few_stimuli():
    rdms = np.array([rdm(x, "squared_euclidean") for x in np.random.default_rng(0).normal(size=(60, 20, 50))])
    assert abs(compare_rdms(rdms[:30], rdms[30:], "cka").mean()) < 0.01
    assert compare_rdms(rdms[:30], rdms[30:], "whitened_cosine").mean() > 0.2  # the usual, biased CKA


def test_procrustes_agrees_with_scipy_and_rsatoolbox():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, N_STIMULI, 5))
    rdms = np.array([rdm(points, "squared_euclidean") for points in (x, y)])
    found, drawn = compare_rdms(*rdms, "procrustes"), rng.integers(N_STIMULI, size=N_STIMULI)
    assert found == pytest.approx(np.sqrt(1 - spatial.procrustes(x, y)[2]), abs=1e-5)
    assert found == pytest.approx(peer_compare(rdms[:1], rdms[1:], "bures").item(), abs=1e-5)
    expected = np.sqrt(1 - spatial.procrustes(x[drawn], y[drawn])[2])
    assert resampled(*rdms, "procrustes", [drawn]).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("comparison", "transform"), [("pearson", np.array), ("spearman", stats.rankdata)])
def test_partial_correlation_is_that_of_residuals(comparison, transform):
    rdms = related_rdms(3)
    model, subject, control = map(transform, condense(rdms))
    design = np.c_[control, np.ones_like(control)]
    residuals = [x - design @ linalg.lstsq(design, x)[0] for x in (model, subject)]
    found = compare_rdms(*rdms[:2], comparison, control=rdms[2])
    assert found == pytest.approx(stats.pearsonr(*residuals).statistic)
    assert np.isnan(compare_rdms(*rdms[:2], comparison, control=rdms[0]))


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_a_constant_rdm_is_undefined_and_spoils_no_other(comparison):
    varied = related_rdms(2)
    models = [rdm(np.eye(N_STIMULI)), rdm(np.ones((N_STIMULI, 3)) / 3, "euclidean"), varied[0]]
    assert np.isnan(compare_rdms(models, varied[1], comparison)).tolist() == [True, True, False]


def test_mistakes_are_named():
    good, holed = related_rdms(2)
    holed[0, 1] = holed[1, 0] = np.nan
    for arguments, message in [
        ((1 - good / good.max(), good), r"similarities.*s\.max\(\) - s"),
        ((np.triu(good), good), "must be symmetric"),
        ((condense(good), good), "squareform"),
        ((good[:5, :5], good), "same stimuli, but they have 5 and 12"),
        ((good, good * np.nan), "Only 0 pairs"),
        ((good, good, "kendall"), "Choose from: spearman"),
        ((good, holed, "procrustes"), "needs every pair"),
    ]:
        with pytest.raises(InputError, match=message):
            compare_rdms(*arguments)
    with pytest.raises(InputError, match="cannot be partialled out of tau_a"):
        compare_rdms(good, good, "tau_a", control=good)
