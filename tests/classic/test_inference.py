from itertools import permutations, product

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from whybrain.classic.inference import adaptive, speed
from whybrain.classic.inference.gaussian import Gaussian, combine_cues, kalman_filter, kalman_update
from whybrain.classic.inference.psychometric import psychometric
from whybrain.classic.inference.sampling import ScaleMixture
from whybrain.classic.inference.switching import SwitchingWorld, after_switches, observe
from whybrain.core import InputError

WORLD = SwitchingWorld()
ARENA = Gaussian(np.array([50.0, 50]), 400 * np.eye(2))
NEURONS = ScaleMixture(np.array([[1, 0.8], [0, 0.6]]))


def digits(value):
    return pytest.approx(value, abs=5e-4)


def test_cues_combine_in_any_order():
    assert combine_cues([20, 15], [10, 5]) == digits((16.667, 3.333))
    assert combine_cues([20, 18], [10, 1]) == digits((18.182, 0.909))
    for first, *others in permutations([(20, 10), (15, 5), (18, 1)]):
        belief = first
        for mean, variance in others:
            belief = combine_cues([belief[0], mean], [belief[1], variance])
        assert belief == digits((17.692, 0.769))


def test_gps_and_a_wall_in_the_arena():
    fixed = kalman_update(ARENA, [25, 25], np.eye(2), 10)
    assert (*fixed.mean, *fixed.variance) == digits((25.610, 25.610, 9.756, 9.756))
    walled = kalman_update(fixed, 100 - 70, [0, 1], 1)
    assert (*walled.mean, *walled.variance) == digits((25.610, 29.592, 9.756, 0.907))


@given(st.integers(0, 1000))
def test_the_filter_equals_conditioning_on_everything_at_once(seed):
    rng = np.random.default_rng(seed)
    transition, sensor, readings = rng.normal(size=(2, 2)), rng.normal(size=(3, 2)), rng.normal(size=(4, 3))
    readings[rng.random((4, 3)) < 0.3] = np.nan
    noise = np.cov(rng.normal(size=(3, 10)))
    states = [np.eye(2, 8)]  # each state as a sum of independent unit shocks
    for step in range(1, 4):
        states.append(transition @ states[-1] + 0.5 * np.eye(2, 8, 2 * step))
    seen = np.isfinite(readings).ravel()
    looks = np.vstack([sensor @ state for state in states])[seen]
    gain = states[-1] @ looks.T @ np.linalg.inv(looks @ looks.T + np.kron(np.eye(4), noise)[seen][:, seen])
    belief = kalman_filter(Gaussian(np.zeros(2), np.eye(2)), readings, sensor, noise, 0.25, transition)
    assert belief.mean[-1] == pytest.approx(gain @ readings.ravel()[seen], abs=1e-8)
    assert belief.covariance[-1] == pytest.approx((states[-1] - gain @ looks) @ states[-1].T, abs=1e-8)


@pytest.mark.parametrize("silent_steps", [[], [2]])
def test_a_batch_is_filtered_as_each_member_is_alone(silent_steps):
    readings = np.random.default_rng(0).normal(size=(4, 3, 2))
    readings[silent_steps, 0, 0] = np.nan
    together = kalman_filter(ARENA, readings, np.eye(2), 10, 1)
    for member in range(3):
        for part, alone in zip(together, kalman_filter(ARENA, readings[:, member], np.eye(2), 10, 1), strict=True):
            assert part[:, member] == pytest.approx(alone)


def test_the_switching_observer_sums_over_every_path():
    world, stimuli = SwitchingWorld(0.2, (-1, 2), (1, 3)), np.array([0.3, -2, np.nan, 4, 1])
    paths = np.array(list(product([0, 1], repeat=5)))
    density = np.nanprod(stats.norm.pdf(stimuli, 3 * paths - 1, 2 * paths + 1), axis=1)
    joint = 0.5 * np.where(np.diff(paths), 0.2, 0.8).prod(axis=1) * density
    beliefs = observe(world, stimuli)
    assert beliefs.p_high[-1] == pytest.approx(joint @ paths[:, -1] / joint.sum())
    assert beliefs.log_likelihood == pytest.approx(np.log(joint.sum()))


def test_a_million_steps_with_wild_outliers_match_hmmlearn():
    high, stimuli = WORLD.simulate(1, 10**6, np.random.default_rng(0))
    stimuli[0, [10, 11]] = 1000, -1000
    peer = GaussianHMM(2)
    peer.startprob_, peer.transmat_ = np.full(2, 0.5), np.array([[0.99, 0.01], [0.01, 0.99]])
    peer.means_, peer.covars_ = np.array([[-1.0], [1]]), np.ones((2, 1))
    p_high, log_likelihood = observe(WORLD, stimuli)
    assert log_likelihood == pytest.approx(peer.score(stimuli.T), rel=1e-10)
    assert ((p_high > 0.5) == high).mean() == pytest.approx(0.977, abs=0.001)
    assert ((WORLD.mean(p_high) - WORLD.mean(high)) ** 2).mean() == pytest.approx(0.074, abs=0.003)
    forgetful = observe(SwitchingWorld(0.5), stimuli).p_high
    assert ((forgetful > 0.5) == high).mean() == pytest.approx(0.841, abs=0.002)
    assert forgetful[0, 100:200] == pytest.approx(1 / (1 + np.exp(-2 * stimuli[0, 100:200])))


def test_a_rise_in_variance_is_noticed_sooner_than_a_fall():
    world, rises = SwitchingWorld(0.01, (0, 0), (1, 2)), np.tile(np.arange(200) >= 100, (500, 1))
    delays = [
        ((observe(world, world.emit(high, np.random.default_rng(0))).p_high > 0.5) == high)[:, 100:].argmax(1)
        for high in (rises, ~rises)
    ]
    assert delays[0].mean() < delays[1].mean() - 1


@pytest.fixture(scope="module")
def run():
    rng = np.random.default_rng(0)
    high, stimuli = WORLD.simulate(150, 600, rng)
    return lambda encoder, n=150: (high[:n], stimuli[:n], adaptive.closed_loop(WORLD, encoder, stimuli[:n], rng))


@pytest.mark.parametrize(
    ("goal", "thresholds", "errors"),
    [("reconstruction", [0, 0.21, 0.66, 0.96], (0.15, 0.44)), ("inference", [0, -0.3, -0.76, -1.52], (0.1, 0.92))],
)
def test_one_bit_codes(run, goal, thresholds, errors):
    encoder = adaptive.Quantiser(WORLD, goal)
    assert encoder.offsets[encoder.best([0.5, 0.7, 0.9, 0.99])] == pytest.approx(thresholds, abs=0.0075)
    high, stimuli, trace = run(encoder)
    measured = np.mean((WORLD.mean(trace.p_high) - WORLD.mean(high)) ** 2), np.mean((trace.stimulus - stimuli) ** 2)
    assert measured == pytest.approx(errors, abs=0.02)


@pytest.mark.parametrize(
    "encoder",
    [adaptive.Quantiser(WORLD, "inference", 4, 0.1), adaptive.Selector(WORLD, 1)],
    ids=["sigmoid", "selector"],
)
def test_an_observer_with_exact_likelihoods_is_calibrated(run, encoder):
    high, stimuli, trace = run(encoder)
    unsure = (trace.p_high > 0.6) & (trace.p_high < 0.95)
    assert high[unsure].mean() == pytest.approx(trace.p_high[unsure].mean(), abs=0.03)
    assert np.polyfit(trace.stimulus.ravel(), stimuli.ravel(), 1)[0] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    "encoder",
    [
        adaptive.Quantiser(WORLD, "inference"),
        adaptive.TemporalFilter(WORLD, "inference", 0.02),
        adaptive.Selector(WORLD, 1),
    ],
    ids=["quantiser", "filter", "selector"],
)
def test_codes_for_inference_spend_after_switches_and_when_unsure(run, encoder):
    high, _, trace = run(encoder, 40)
    around = after_switches(trace.fidelity, high, np.arange(-8, 8))
    assert around[:, 8:].mean() > 2 * around[:, :8].mean()
    if not isinstance(encoder, adaptive.Selector):  # it answers to surprise, which doubt dulls
        unsure = np.abs(trace.predicted - 0.5) < 0.3
        assert trace.fidelity[unsure].mean() > 2 * trace.fidelity[~unsure].mean()


def test_low_contrast_shifts_and_flattens_the_curve():
    assert speed.p_test_faster(5, 1.6 * 5, 1, 2, 2) == pytest.approx(0.5)
    speeds = np.linspace(0, 15, 16)
    strong, faint = (speed.p_test_faster(5, speeds, 1, sd, 2) for sd in (1, 2))
    assert (strong[5], faint[5] < 0.5, np.diff(faint).max() < np.diff(strong).max()) == (0.5, True, True)
    noise = np.random.default_rng(0).normal(size=(2, 20_000, 1))
    assert faint == pytest.approx((0.5 * (speeds + 2 * noise[0]) > 0.8 * (5 + noise[1])).mean(axis=0), abs=0.012)


def test_faint_plaids_drift_toward_the_vector_average():
    normals = np.array([[np.cos(angle), np.sin(angle)] for angle in (0.9, 1.3)])
    strong, faint = (speed.perceived_velocity(c * normals, -c * normals[:, 0], 1, 2) for c in (1e3, 1e-3))
    assert strong == pytest.approx([1, 0], abs=1e-4)
    average = normals[:, 0] @ normals
    assert faint[1] / faint[0] == pytest.approx(average[1] / average[0], rel=1e-4)


def test_the_free_prior_matches_an_observer_who_applies_bayes_rule():
    trials = speed.SpeedTrials(np.array([[[2.0]], [[2.1]]]), np.array([[[0.4]], [[0.1]]]), np.array([[True]]))
    grid, rng = np.linspace(0, 4, 201), np.random.default_rng(0)
    estimates = []
    for true, sd in [(2.0, 0.2 / 2**0.5), (2.1, 0.2 * 2**0.5)]:
        posterior = np.exp(-3 * grid - ((rng.normal(true, sd, (10_000, 1)) - grid) / sd) ** 2 / 2)
        estimates.append(posterior @ grid / posterior.sum(axis=1))
    predicted = np.exp(trials.likelihood().total([[-3, 0, 0, 0.2, 0.5, 0, 0]]))
    assert predicted == pytest.approx(np.mean(estimates[1] > estimates[0]), abs=0.015)


@pytest.mark.parametrize("shape", ["normal", "logistic", "weibull"])
def test_a_four_choice_threshold_is_at_five_eighths(shape):
    assert psychometric([1e-9, 3, 1e3], 3, 0.1, guess=0.25, shape=shape) == pytest.approx([0.25, 0.625, 1])


def test_contrast_quenches_variability_and_features_explain_each_other_away():
    mean, covariance = NEURONS.posterior([1.0, 2], [0, 1, 3])
    assert (mean[0].tolist(), covariance[0].tolist()) == ([0, 0], np.eye(2).tolist())
    assert covariance[1:, 0, 0] == digits([0.595, 0.208])
    assert covariance[1:, 0, 1] / covariance[1:, 0, 0] == pytest.approx([-0.40, -0.72], abs=0.005)


def test_samples_with_unknown_contrast_match_importance_sampling():
    rng, image, contrasts, prior = np.random.default_rng(0), np.array([2.0, 1]), [0, 1, 3], [0.5, 0.3, 0.2]
    causes, z = rng.normal(size=(200_000, 2)), rng.choice(contrasts, (200_000, 1), p=prior)
    weights = np.exp(-((image - z * causes @ NEURONS.features.T) ** 2).sum(axis=1) / 2)
    samples = NEURONS.sample(image, contrasts, prior, 50_000, rng)
    assert samples.mean(axis=0) == pytest.approx(weights @ causes / weights.sum(), abs=0.02)
    assert np.cov(samples.T) == pytest.approx(np.cov(causes.T, aweights=weights), abs=0.02)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: combine_cues([1, 2], [1, -2]), "variance must be above 0, not -2"),
        (lambda: combine_cues([1, 2], [1]), "a mean and a variance"),
        (lambda: kalman_update(ARENA, [1, 2], np.eye(2), -1), "variance of -1"),
        (lambda: kalman_update(ARENA, [1, 2], np.eye(2), [[1, 2], [2, 1]]), "not a covariance"),
        (lambda: kalman_update(ARENA, [1, 2], np.eye(3), 1), "sensor matrix"),
        (lambda: SwitchingWorld(1.5), "hazard"),
        (lambda: SwitchingWorld(sds=(1, -1)), "above 0, not -1"),
        (lambda: observe(WORLD, []), "one or more"),
        (lambda: ScaleMixture(np.eye(2), noise_variance=-1), "above 0"),
        (lambda: NEURONS.contrast_posterior([0, 0], [0, 1], [0.5, 0.6]), "sum to one"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
