import numpy as np
import pytest
from scipy import special, stats

from whybrain.classic.navigation import maze, rules
from whybrain.classic.navigation.infotaxis import Plume, search
from whybrain.classic.policies import Policy
from whybrain.core import InputError
from whybrain.data.environments import WaterMaze

POOL = WaterMaze()


def days(rule, n_rats, n_days, pools=()):
    run = maze.train([POOL] * 4 * n_days + list(pools), rule, n_rats, np.random.default_rng(0))
    return run.latency_s.reshape(n_rats, -1, 4).mean(2), run


def heading_for_the_platform(rule, run):
    """The mean cosine between the rats' arrows and the way to the platform, 0.3 m from it."""
    ring = np.exp(2j * np.pi * np.arange(12) / 12)
    arrows = maze.preferred_directions(POOL, rule, run.weights, complex(*POOL.platform_m) + 0.3 * ring)
    return np.cos(np.angle(arrows / -ring)).mean()


def test_the_compiled_rat_is_the_equations_run_on_the_environment():
    run, rng = maze.train([POOL] * 4, rules.ActorCritic(), 1, np.random.default_rng(1)), np.random.default_rng(1)
    critic, actor = np.zeros(493), np.zeros((8, 493))
    for trial, state in enumerate([POOL.start(1, rng) for _ in range(4)]):
        steps, found = 0, [False]
        while steps < POOL.max_steps and not found[0]:
            rates = POOL.place_cells.rates(state[:, 0])[0]
            action = Policy(2.0).choose([actor @ rates], rng)
            (state, reward, found), steps = POOL.step(state, action, rng), steps + 1
            error = reward[0] + 0.98 * ~found[0] * critic @ POOL.place_cells.rates(state[:, 0])[0] - critic @ rates
            critic += 0.03 * error * rates
            actor[action[0]] += 0.3 * error * rates
        assert run.latency_s[0, trial] == pytest.approx(0.1 * steps)
    assert run.found.sum() > 1
    np.testing.assert_allclose(run.weights[0], np.vstack([actor, critic]), atol=1e-6)


def test_the_actor_critics_latencies_and_values():
    latency_s, run = days(rules.ActorCritic(), 30, 7)
    deviation = (latency_s.mean(0) - [80, 48, 27, 19, 18, 17, 15]) / np.hypot(stats.sem(latency_s), 2)
    assert abs(deviation).max() < 2.5
    places = POOL.place_cells.centres
    assert abs(places[maze.critic_values(POOL, run.weights, places).mean(0).argmax()] - complex(*POOL.platform_m)) < 0.1


def test_sarsa_has_a_goal_directed_map_after_twenty_trials():
    latency_s, run = days(rules.Sarsa(), 10, 5)
    assert latency_s[:, -1].mean() < latency_s[:, 0].mean() / 2
    assert heading_for_the_platform(rules.Sarsa(), run) > 0.6


def test_spiking_rats_learn_the_goal_only_with_the_reward_factor():
    gated, plain = (days(rules.Spiking(reward_gated=gated), 5, 7)[0][:, -2:].mean(1) for gated in (True, False))
    assert np.median(gated) < 30 < 45 < np.median(plain)  # about one rat in ten is slow to learn


def test_spike_pairs_add_up_to_the_area_of_the_stdp_window():
    rule, trace, rng = rules.Spiking(), np.zeros(2), np.random.default_rng(0)
    for _ in range(2000):
        rules.pair_spikes(rule, np.array([3.0, 0.0]), trace, rng)
    one_side = 0.2 - 0.2**2 * (1 - np.exp(-1 / 0.2))  # of exp(-|dt| / tau), within one step
    assert trace / 2000 == pytest.approx([3 * 5 * (1 - 0.5) * one_side, 0], rel=0.08)


def test_a_runaway_or_impossible_rule_is_refused():
    with pytest.raises(InputError, match="Lower its learning rate"):
        days(rules.ActorCritic(critic_rate=5.0), 1, 3)
    with pytest.raises(InputError, match="discount is 1"):
        days(rules.Sarsa(discount=1.0), 1, 1)


def test_hit_probabilities_follow_the_plume():
    plume = Plume(size=9, wind=0.5, most_hits=2)
    reach = (9 / (1 + 0.25 * 9 / 4)) ** 0.5
    rate = 2 / np.log(reach / 0.5) * np.exp(0.5 * 4 / 2) * special.k0(5 / reach)  # 4 downwind and 3 across
    expected = [*stats.poisson.pmf([0, 1], rate), stats.poisson.sf(1, rate)]
    assert plume.likelihoods()[6, 1, :, 2, 4] == pytest.approx(expected)


def test_with_no_wind_and_no_hits_the_searcher_spirals_outward():
    plume, centre = Plume(size=41), np.array([20, 20])
    prior = plume.likelihoods()[20, 20, 1]  # as after one hit
    path = search(plume, (20, 20), np.array([[500, 500]]), np.random.default_rng(0), max_steps=200, prior=prior).paths[
        0
    ]
    around = (path[10:] - centre) @ [1, 1j]
    assert abs(np.diff(np.unwrap(np.angle(around))).sum()) > 2 * 2 * np.pi
    assert np.corrcoef(abs(around), np.arange(len(around)))[0, 1] > 0.8
