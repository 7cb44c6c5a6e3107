"""Each experiment on learning shows the result that its model is known for."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml

from whybrain.cli.catalogue import Catalogue
from whybrain.core import InputError
from whybrain.data.environments import Environment
from whybrain.experiments.action import actors, backgammon, model_based, tabular
from whybrain.experiments.conditioning import aversive, dopamine, learners
from whybrain.experiments.fit.trials import OptionalTable
from whybrain.experiments.navigation import heat_maze, infotaxis, place_cells, water_maze
from whybrain.experiments.uncertainty import cueing, memory, norepinephrine


def values(result, metric, **columns):
    rows = result.scores[result.scores["metric"] == metric]
    for name, wanted in columns.items():
        rows = rows[rows[name] == wanted]
    return rows["value"].tolist()


def marks(result, figure, panel):
    return next(own for own in result.figures if own.name == figure).panels[panel].marks


def test_no_classic_experiment_imports_torch_or_lightning():
    configs = [path for name, path in Catalogue("train").options("experiment").items() if "/" in name]
    modules = {yaml.safe_load(path.read_text("utf-8"))["_target_"].rpartition(".")[0] for path in configs}
    code = f"import sys, {', '.join(modules)}; print({{'torch', 'lightning'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_blocking_on_a_schedule():
    assert values(learners.on_schedule(), "weight", model="Rescorla-Wagner") == pytest.approx([1, 0], abs=0.01)
    with pytest.raises(InputError, match="never settle"):
        learners.on_schedule("ABC+ x10", learning_rate=0.9)


def test_only_a_schedule_with_chance_in_it_has_intervals():
    assert learners.on_schedule("A+ x5").scores["low"].isna().all()
    assert learners.on_schedule("A+50% x5").scores.eval("low < value < high").all()


def test_which_model_explains_which_effect():
    table = learners.classic_effects().tables["effects"].set_index("effect").iloc[:, 3:] == "yes"
    assert table.iloc[:7].all(axis=None)
    assert {effect: list(table.columns[row]) for effect, row in table.iloc[7:].iterrows()} == {
        "secondary conditioning": ["TD"],
        "backward blocking": ["Kalman"],
        "latent inhibition": ["Kalman", "Pearce-Hall"],
        "surprise speeds learning": ["Pearce-Hall"],
    }


def test_td_errors_behave_as_dopamine():
    result = dopamine.td_dopamine()
    exact = {"untrained": [0, 1], "trained": [1, 0], "omitted": [-1], "late": [-1, 1], "similar cue": [0.5, -0.5]}
    for condition, expected in (exact | {"novelty bonus": [1, 0], "shaping bonus": [1, -1]}).items():
        assert values(result, "td_error", condition=condition) == pytest.approx(expected, abs=1e-3)
    for p in (0.25, 0.5, 0.75):
        assert values(result, "td_error", condition=f"p = {p}") == pytest.approx([p, 1 - p, -p], abs=0.035)
    assert np.diff(values(result, "td_error", condition="secondary")) > 0.5
    peaks = marks(result, "td_errors", 0)[0].values.argmax(1)
    assert (np.diff(peaks) <= 0).all()
    assert len(set(peaks)) > 5


def test_neurons_that_are_td_errors_are_recognised_as_such():
    rng = np.random.default_rng(0)
    trials = pd.DataFrame({"neuron": rng.integers(8, size=3000), "reward": rng.choice([1, 2, 4, 9], 3000)})
    trials["cued"] = rng.integers(2, size=3000)
    trials["response"] = 2 * (trials["reward"] - 4 * trials["cued"]) + rng.normal(size=3000)
    result = dopamine.td_dopamine(n_animals=2, data=OptionalTable(trials))
    td, reward_alone = values(result, "held_out_r2")
    assert td > 0.99 > 0.75 > reward_alone
    assert values(result, "cue_suppression_hz") == pytest.approx([8, 8], abs=0.3)


def test_the_real_dopamine_neurons(real_data):
    result = dopamine.td_dopamine(n_animals=2, data=OptionalTable(real_data / "dopamine"))
    _, unexpected, _, cued, _ = marks(result, "neurons", 0)
    assert unexpected.y == pytest.approx([-2.83, -1.98, -1.28, 0.02, 2.27, 5.78, 9.17], abs=0.005)
    assert cued.y == pytest.approx([-3.13, -3.20, -2.87, -2.21, -0.74, 4.10, 8.73], abs=0.005)
    td, reward_alone = values(result, "held_out_r2")
    assert values(result, "r2_ceiling")[0] > td > reward_alone


def test_second_order_pain():
    result = aversive.pain()
    assert values(result, "value") == pytest.approx([0.8, 1, 0.2, 0], abs=0.01)
    expected = [0.3, 0.3, -0.3, -0.3, 0.2, -0.8, 0.8, -0.2, 0, 0, 0, 0]
    assert values(result, "td_error") == pytest.approx(expected, abs=0.015)


def test_phasic_dopamine_and_tonic_serotonin_follow_reward_and_the_reverse():
    result = aversive.opponency()
    for outcome, sign in {"reward": 1, "punishment": -1}.items():
        assert np.sign(values(result, "phasic", outcome=outcome)).tolist() == [sign, -sign]
        assert values(result, "tonic", outcome=outcome)[::sign] == pytest.approx([0, 1 / 40], abs=0.002)


def test_the_direct_actor_saturates_and_is_slow_to_turn():
    indirect_before, indirect_after, direct_before, direct_after = values(actors.direct_and_indirect(), "better_option")
    assert direct_before > 0.9 > indirect_before > indirect_after > 0.6 > 0.4 > direct_after


def test_the_actor_critic_and_its_advantages():
    result = actors.actor_critic(n_animals=300)
    assert values(result, "value") == pytest.approx([1.75, 2.5, 1], abs=0.08)
    left, right, pavlovian, instrumental = values(result, "advantage")
    assert (left, right) == pytest.approx((0.75, -0.75), abs=0.06)
    assert (pavlovian, instrumental) == pytest.approx((0.15, 0), abs=0.015)
    assert marks(result, "advantages", 0)[1].y[-100:].mean() == pytest.approx(-0.15, abs=0.015)
    at_a, at_b, at_c = values(result, "goes_left")
    assert at_a * (1 - at_b) == pytest.approx(0.9, abs=0.05)
    assert 0.5 < at_c < at_a


def test_planning_and_prediction_need_a_table():
    random, *best = values(tabular.dynamic_programming(Environment("FrozenLake-v1"), 0.99), "start_value")
    assert best == pytest.approx([0.542] * 2, abs=1e-3)
    assert random < 0.02
    errors = marks(tabular.prediction(trace_decays=(0, 0.9), n_episodes=20, n_animals=20), "prediction", 0)
    assert errors[0].y[-1] > errors[1].y[-1]
    with pytest.raises(InputError, match="no table of transitions"):
        tabular.dynamic_programming(Environment("Blackjack-v1"))


def test_both_planners_draw_the_same_arrows():
    result = tabular.dynamic_programming()
    by_value, by_policy = (marks(result, "values", panel)[1] for panel in (1, 2))
    np.testing.assert_array_equal([by_value.dx, by_value.dy], [by_policy.dx, by_policy.dy])


def test_q_learning_takes_the_edge_and_sarsa_the_safe_route():
    result = tabular.control(methods=("sarsa", "q_learning"), learning_rate=0.5, n_episodes=120, n_animals=4)
    sarsa, q_learning, best = values(result, "return")
    assert sarsa < q_learning == best == -13
    assert np.diff(values(result, "online_return")) < -10


def test_replay_speeds_learning_and_only_a_planner_adapts_at_once():
    result = tabular.dyna(
        Environment("whybrain/GridWorld-v0", {"layout": "S..#G/.#.#./....."}), n_episodes=15, n_animals=5
    )
    none, some, many = values(result, "episodes_to_learn")
    assert none > some >= many
    assert values(result, "switches") == [0, 1]


def test_a_model_beats_chance_on_the_first_free_choice():
    result = model_based.decision_tree()
    sarsa, forward, hybrid = values(result, "first_choice_best")
    assert forward > hybrid > 0.6 > 0.06 > abs(sarsa - 0.5)
    assert values(result, "state_prediction_error") == pytest.approx([0.3, 0.7], abs=0.02)
    reward_errors = marks(result, "errors_and_choices", 1)[0].y
    assert reward_errors[:80].max() == 0 < reward_errors[80:].min()


def test_stay_probabilities_tell_the_learners_apart():
    expected = [0.90, 0.89, 0.68, 0.68, 0.75, 0.60, 0.60, 0.75, 0.83, 0.79, 0.61, 0.66]
    assert model_based.two_step().scores["value"].tolist() == pytest.approx(expected, abs=0.015)


def test_td_gammon_is_the_same_from_the_same_seed():
    first, again, other = (
        backgammon.td_gammon(1, 5, n_test_games=1, seed=seed).arrays["weights"] for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).all()


def test_simulated_rats_come_closer_to_real_ones_than_no_learning_does(real_data):
    rats = OptionalTable(real_data / "water_maze" / "track_durations.csv")
    result = water_maze.water_maze(n_rats=30, n_trials=12, data=rats)
    assert marks(result, "latency", 0)[-1].y.reshape(3, 4).mean(1) == pytest.approx([63.5, 49.9, 36.0], abs=0.05)
    assert result.arrays["latency_s"].max() == pytest.approx(90)
    model, flat = values(result, "rms_error_s")
    assert model < flat


def test_rats_whose_trials_restart_each_day_are_refused():
    rats = pd.DataFrame({"rat": 1, "trial": [1, 2, 1, 2], "duration_s": [50, 40, 30, 20]})
    with pytest.raises(InputError, match="line 4, trial is 1, not new for that rat"):
        water_maze.water_maze(data=OptionalTable(rats))


def test_routes_perseverate_and_coordinates_learn_in_one_trial():
    result = water_maze.moving_platform(n_days=4, n_rats=10)
    route, coordinates = values(result, "one_trial_saving_s")
    assert coordinates > 25 > route
    assert values(result, "perseveration_s", model="actor_critic")[0] > 10


def test_flies_need_a_panorama_that_moves_with_the_tile():
    result = heat_maze.heat_maze(n_flies=25)
    coupled, *others = (curve.y[-3:].mean() / curve.y[:2].mean() for curve in marks(result, "heat_maze", 0))
    assert coupled < 0.5 < 0.7 < min(others)
    coupled, *others = values(result, "probe_quadrant")
    assert coupled > 0.45 > 0.35 > max(others)


def test_place_fields_survive_the_dark_only_with_self_motion():
    result = place_cells.place_cells(exploration_s=120, dark_s=10)
    light, dark, seen_light, seen_dark = values(result, "position_error_m")
    assert light < dark < 0.2 < 0.5 < seen_dark
    assert seen_light < 0.2
    assert values(result, "field_correlation")[0] > 0.8


def test_infotaxis_casts_surges_and_beats_heading_for_the_peak():
    result = infotaxis.infotaxis()
    ours, greedy = values(result, "found", air="still air")
    assert ours == 1 > greedy
    assert values(result, "median_steps", air="still air")[0] == pytest.approx(60, abs=15)
    assert np.diff(values(result, "upwind_moves")) < -0.05 < 0.05 < np.diff(values(result, "crosswind_moves"))


def test_two_numbers_do_almost_as_well_as_exact_inference():
    result = cueing.ach_ne(gains=(1.0,), n_runs=100)
    assert values(result, "log_loss") == pytest.approx([0.40, 0.43, 0.69], abs=0.01)
    assert values(result, "final_ach") == pytest.approx([0.01, 0.31, 0.16], abs=0.02)


def test_drugs():
    result = cueing.drugs()
    assert values(result, "validity_effect") == pytest.approx([0.9, 0.85, 0.8, 0.7, 0.6], abs=0.015)
    assert values(result, "trials_to_shift") == pytest.approx([20, 17, 12], abs=1.5)


def test_high_acetylcholine_stores_and_low_completes_or_hallucinates():
    result = memory.memory(n_networks=4)
    assert np.diff(values(result, "stored_cleanly")) > 0.25
    assert np.diff(values(result, "completion")) < -0.4
    assert np.diff(values(result, "hallucination")) < -0.3


def test_phasic_norepinephrine():
    result = norepinephrine.vigilance(n_trials=100_000)
    assert values(result, "percent") == pytest.approx([19.42, 1.51, 0.51, 78.21, 0.35], abs=0.25)
    assert values(result, "percent")[:4] == pytest.approx([19, 1.5, 1, 77], abs=1.5)
    assert np.diff(values(result, "peak_ne")) > 1
    assert (np.diff([curve.y.max() for curve in marks(result, "vigilance", 2)[:3]]) < -1).all()


def test_a_burst_of_gain_helps_slightly_and_tonic_gain_trades_errors_for_flexibility():
    result = norepinephrine.gain(n_trials=1000)
    assert 0 < values(result, "improvement_percent")[0] < 5
    assert np.diff(values(result, "false_alarms")) > 0.1
    low, high, responsive = values(result, "better_option", when="after reversal")
    assert min(high, responsive) > low + 0.2
