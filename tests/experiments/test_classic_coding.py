"""The experiments on coding, inference, spikes and networks."""

import numpy as np
import pytest
from PIL import Image

from whybrain.core import InputError
from whybrain.data.photographs import photographs
from whybrain.experiments.coding.equalisation import histogram_equalisation, maximum_entropy_codes
from whybrain.experiments.coding.information import information
from whybrain.experiments.coding.predictive import predictive_coding
from whybrain.experiments.coding.salience import variance_is_salience
from whybrain.experiments.coding.scenes import Scenes
from whybrain.experiments.inference.gaussian import arena, cue_combination
from whybrain.experiments.inference.sampling import sampling
from whybrain.experiments.inference.speed import slow_speed_prior
from whybrain.experiments.inference.switching import adaptive_encoding, switching_context
from whybrain.experiments.networks.hebbian import hebb_oja, hopfield_memory
from whybrain.experiments.networks.supervised import feedback_alignment, perceptron
from whybrain.experiments.spikes.poisson import poisson_process, rate_estimation

ON_IMAGES = [histogram_equalisation, maximum_entropy_codes, predictive_coding, variance_is_salience]


def values(result, metric):
    assert set(result.scores["metric"]) <= set(result.metrics)
    return result.scores.loc[result.scores["metric"] == metric, "value"].to_numpy()


@pytest.mark.parametrize(
    ("experiment", "metric", "expected", "tolerance"),
    [
        (information, "synergy_bits", [-0.319923, 1], 1e-6),
        (maximum_entropy_codes, "entropy_bits", [np.log2(41), 3.90, 4.047], 0.02),
        (cue_combination, "mean", [20, 16.667, 17.692], 5e-4),
        (arena, "coverage", [0.95], 0.01),
        (switching_context, "accuracy", [0.977, 0.841], 0.003),
        (slow_speed_prior, "matched_speed", [5, 8], 1e-9),
        (sampling, "noise_correlation", [0, -0.40, -0.72], 0.005),
        (poisson_process, "fano_factor", [1, 1], 0.13),
        (perceptron, "accuracy", [1, 1, 0.75, 1, 1], 0),
        (hebb_oja, "angle_degrees", [0, 0], 6),
    ],
)
def test_the_known_result(experiment, metric, expected, tolerance):
    assert values(experiment(), metric) == pytest.approx(expected, abs=tolerance)


def test_each_code_wins_at_its_own_goal():
    result = adaptive_encoding(n_runs=20, n_steps=400)
    context, stimulus = values(result, "context_mse"), values(result, "stimulus_mse")
    assert context[-1] < context[1] < context[0]
    assert stimulus[0] < stimulus[1]


def test_a_constant_rate_is_rejected_only_for_the_varying_neuron():
    steady, varying = values(rate_estimation(), "p_constant")
    assert varying < 1e-6 < 0.01 < steady


def test_hopfield_overlaps():
    overlaps = values(hopfield_memory(loads=(0.05, 0.1, 0.14, 0.2)), "overlap")
    assert (np.abs(overlaps - [1, 0.99, 0.94, 0.48]) < [0.005, 0.01, 0.04, 0.08]).all()


def test_feedback_aligns_and_learns_nearly_as_well_as_backpropagation():
    result = feedback_alignment(n_steps=400, n_networks=3)
    backpropagation, alignment, frozen = values(result, "loss")
    assert alignment < 2 * backpropagation < frozen / 3
    assert result.figures[0].panels[1].marks[0].y[0] == pytest.approx(90, abs=12)
    assert values(result, "smallest_angle_degrees") < 45


def test_noise_widens_and_weakens_the_surround_in_photographs():
    result = predictive_coding(noise_variances=(0.3, 3, 30))
    assert (np.diff(values(result, "surround_radius_px")) > 0).all()
    assert (np.diff(values(result, "surround_strength")) < 0).all()


def test_one_factor_aligns_proportional_sensitivities():
    spreads = values(variance_is_salience(), "sd")
    result = variance_is_salience(thresholds=tuple(0.06 / spreads))
    assert (*values(result, "scale"), *values(result, "relative_error")) == pytest.approx((0.06, 0))


def test_a_users_single_image_is_equalised(tmp_path):
    Image.fromarray((photographs(("grass",))[0][0] * 255).astype(np.uint8)).save(tmp_path / "grass.png")
    equalised, linear = values(histogram_equalisation(Scenes(tmp_path), n_levels=8), "entropy_bits")
    assert linear < equalised == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize("experiment", ON_IMAGES)
def test_blank_images_are_refused(tmp_path, experiment):
    Image.new("L", (300, 300), 77).save(tmp_path / "blank.png")
    with pytest.raises(InputError, match="blank"):
        experiment(Scenes(tmp_path))
