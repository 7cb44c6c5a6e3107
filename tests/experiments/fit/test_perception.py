"""Psychometric curves and the speed prior, fitted to tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import io, special
from sklearn.linear_model import LogisticRegression

from whybrain.core import InputError
from whybrain.experiments.fit.psychometric import fit_psychometric
from whybrain.experiments.fit.shared import FitSettings
from whybrain.experiments.fit.speed_prior import fit_speed_prior
from whybrain.experiments.fit.trials import OptionalTable

QUICK = FitSettings(starts=2, folds=0, intervals=False)
SPEED_COLUMNS = ["reference_speed", "reference_contrast", "test_speed", "test_contrast", "test_faster"]


def answers(n_each=60, guess=0.0, seed=0):
    stimulus = np.arange(1.0, 10).repeat(n_each)
    chance = guess + (1 - guess) * special.expit((stimulus - 5.5) / 0.8)
    return pd.DataFrame({"stimulus": stimulus, "response": np.random.default_rng(seed).binomial(1, chance)})


def parameters(table, columns=None, **settings):
    return fit_psychometric(OptionalTable(table, columns or {}), **{"fit": QUICK} | settings).tables["parameters"]


def test_a_logistic_curve_is_logistic_regression():
    table = answers()
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(table[["stimulus"]], table["response"])
    found = parameters(table, shape="logistic", lapse=0).iloc[0]
    assert (found["threshold"], found["width"]) == pytest.approx(np.r_[-peer.intercept_, 1] / peer.coef_[0], rel=1e-4)


def test_other_forms_of_the_same_answers_give_the_same_fit():
    table = answers()
    counts = table.groupby("stimulus")["response"].agg(n_yes="sum", n_trials="size").reset_index()
    forms = [
        (counts, {}),
        (table.sample(frac=1, random_state=0), {}),
        (table.assign(response=np.where(table["response"], "Yes", "no")), {}),
        (table.assign(response=2 * table["response"] - 1), {}),
        (table.assign(response=1 - table["response"]), {}),
        (table.rename(columns={"stimulus": "level"}), {"stimulus": "level"}),
        (pd.concat([table, pd.DataFrame({"stimulus": [3.0]})]), {}),
    ]
    expected = parameters(table)[["threshold", "width", "log_likelihood"]]
    for form, columns in forms:
        assert parameters(form, columns)[expected.columns].to_numpy() == pytest.approx(expected, rel=1e-3)


def test_conditions_on_very_different_scales_are_each_fitted():
    table = answers()
    both = pd.concat([table.assign(condition=scale, stimulus=table["stimulus"] * scale) for scale in (1, 1000)])
    small, large = parameters(both)["threshold"]
    assert large == pytest.approx(1000 * small, rel=1e-3)


def test_many_curves_are_drawn_in_order_and_their_thresholds_still_come_first():
    table = pd.concat(answers().assign(condition=name) for name in ("10", "catch", "0.5", "0.075", "2", "0.1"))
    result = fit_psychometric(OptionalTable(table), fit=QUICK)
    assert [line.label for line in result.figures[0].panels[0].marks[::2]] == [
        "0.075",
        "0.1",
        "0.5",
        "2",
        "10",
        "catch",
    ]
    assert result.headline.loc[0, ["metric", "value"]].tolist() == ["median_threshold", pytest.approx(5.5, abs=0.3)]


@pytest.mark.parametrize("guess", [0.5, 0.25])
def test_correct_answers_need_their_chance_level(guess):
    table = answers(150, guess)
    with pytest.raises(InputError, match=r"guess=0\.5 for two"):
        parameters(table)
    assert parameters(table, guess=guess)["threshold"].item() == pytest.approx(5.5, abs=0.4)


@pytest.mark.parametrize("shape", ["normal", "weibull"])
def test_planted_curves_are_recovered(shape):
    result = fit_psychometric(shape=shape, fit=FitSettings(2, folds=0, intervals=False, recover=shape == "weibull"))
    errors = result.scores.query("metric == 'recovery_error'").set_index("parameter")["value"]
    assert (errors < [0.25, 0.25, 0.03]).all()
    assert "simulated" in result.summary


def test_intervals_cover_the_planted_threshold():
    table = pd.concat(answers(20, seed=seed).assign(subject=seed) for seed in range(60))
    found = parameters(table, shape="logistic", lapse=0, fit=FitSettings(2, folds=2))
    assert 0.87 <= ((found["threshold_low"] < 5.5) & (found["threshold_high"] > 5.5)).mean() < 1
    assert found["held_out_log_likelihood"].sum() < found["log_likelihood"].sum()


def test_a_planted_speed_prior_is_recovered():
    scores = fit_speed_prior(fit=QUICK).scores
    errors = scores.query("metric == 'recovery_error'").set_index("parameter")["value"]
    assert (errors < [1.5, 1.5, 1.5, 0.03, 0.08, 0.08, 0.015]).all()


@pytest.mark.parametrize("bias", [-0.3, 0.3])
def test_the_prior_slopes_the_way_that_the_bias_says(bias):
    rng = np.random.default_rng(0)
    contrast, test = rng.choice([0.1, 0.8], 1500), 4 * np.exp(rng.normal(0, 0.4, 1500))
    faster = np.log(test / 4) + (contrast < 0.5) * bias > rng.normal(0, np.where(contrast < 0.5, 0.35, 0.2))
    table = pd.DataFrame(dict(zip(SPEED_COLUMNS, [4, 0.8, test, contrast, faster], strict=True)))
    found = fit_speed_prior(OptionalTable(table), fit=QUICK).scores.set_index("metric")["value"]
    assert found["matched_speed_ratio"] == pytest.approx(np.exp(-bias), rel=0.07)
    assert np.sign(found["prior_slope"]) == np.sign(bias)


def test_real_observers_favour_slow_speeds(real_data):
    tables = [io.loadmat(real_data / f"speed_2afc/SUB{n}.mat")[f"subject{n}"][[0, 1, 2, 3, 8]].T for n in (1, 2, 3, 4)]
    table = pd.concat(pd.DataFrame(own, columns=SPEED_COLUMNS).assign(subject=n) for n, own in enumerate(tables))
    scores = fit_speed_prior(OptionalTable(table), fit=FitSettings(1, folds=2, intervals=False)).scores
    assert (scores.query("metric == 'prior_slope'")["value"] < 0).tolist() == [True] * 4
    assert (scores.query("metric == 'matched_speed_ratio'")["low"] > 1).tolist() == [True] * 5
    prior, curves = scores.query("metric == 'held_out_per_trial' and subject == 'all'")["value"]
    assert min(prior, curves) > np.log(0.5)


@pytest.mark.parametrize(
    ("fit", "text", "message"),
    [
        (fit_psychometric, "", "empty"),
        (fit_psychometric, "stimulus,response\n", "empty"),
        (fit_psychometric, "level,response\n1,0\n2,1\n", "data.columns.stimulus"),
        (fit_psychometric, "stimulus,answer\n1,0\n2,1\n", "data.columns.response"),
        (fit_psychometric, "stimulus,response\n1,1\n2,2\n", "line 3, response is 2"),
        (fit_psychometric, "stimulus,response\n1,left\n2,right\n", "line 2, response is 'left'"),
        (fit_psychometric, "stimulus,response\n1,\n2,\n", "gaps in response"),
        (fit_psychometric, "stimulus,response\n1,0\n1,1\n", "two or more stimulus levels"),
        (fit_psychometric, "stimulus,n_yes,n_trials\n1,0.5,10\n2,11,10\n", "line 2, n_yes"),
        (fit_speed_prior, "stimulus,response\n1,0\n2,1\n", "no column"),
        (fit_speed_prior, ",".join(SPEED_COLUMNS) + "\n1,0.5,2,0.5,1\n", "two different contrasts"),
        (fit_speed_prior, ",".join(SPEED_COLUMNS) + "\n1,0.5,-2,0.1,1\n", "line 2, test_speed"),
        (fit_speed_prior, ",".join(SPEED_COLUMNS) + "\n2,0.5,3,0.1,0\n2,0.5,1,0.1,1\n", "reversed"),
    ],
)
def test_mistakes_are_named(tmp_path, fit, text, message):
    (tmp_path / "trials.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        fit(OptionalTable(tmp_path / "trials.csv"))
