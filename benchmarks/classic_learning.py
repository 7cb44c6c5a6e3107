"""Do the classic models of learning learn, and fit real subjects?

    python benchmarks/classic_learning.py [two_step] [real_rats] [rules] [dyna] [backgammon]

With no names it runs them all. two_step and real_rats need WHYBRAIN_DATA.
"""

import sys

import numpy as np
import pandas as pd
from common import Targets, real_data, timed

from whybrain.classic import fitting
from whybrain.classic.action import two_step
from whybrain.classic.navigation import maze, rules
from whybrain.data.environments import WaterMaze
from whybrain.experiments.action.backgammon import td_gammon
from whybrain.experiments.action.tabular import dyna
from whybrain.experiments.fit.choices import ChoiceTable
from whybrain.experiments.fit.trials import OptionalTable
from whybrain.experiments.fit.two_step import EVENTS, SIDES, read_trials
from whybrain.experiments.navigation.water_maze import water_maze

AUTHORS_NAMES = [
    *("inverse_temperature", "learning_rate", "eligibility_trace_decay", "mixing_weight"),
    *("choice_stickiness", "response_stickiness"),
]


def fit_two_step(targets):
    folder = real_data() / "two_step"
    data = OptionalTable(folder / "trials.csv", {"reward": "win"}, {"included": "1"})
    trials = read_trials(ChoiceTable.read(data, EVENTS, [SIDES]))
    authors = pd.read_csv(folder / "author_fits.csv").query("model == 1 and st == 1 and respst == 1")
    likelihood = two_step.likelihood(trials)
    gap = abs(likelihood.total(authors[AUTHORS_NAMES]) - authors["loglik"]).max()
    targets.check("log-likelihood at the authors' parameters", f"within {gap:.1e}", gap < 1e-6)

    fitted = fitting.fit(likelihood, two_step.starts(likelihood))
    as_good = fitted.log_likelihood >= authors["loglik"] - 1e-6
    targets.at_least("share of subjects fitted at least as well as by the authors", as_good.mean(), 0.99)
    print(f"     summed log-likelihood {fitted.log_likelihood.sum():.1f} against {authors['loglik'].sum():.1f}")


def compare_with_real_rats(targets):
    rats = OptionalTable(real_data() / "water_maze" / "track_durations.csv")
    scores = [water_maze(n_trials=12, data=rats, seed=seed).scores for seed in range(5)]
    errors, flat = np.array([own.query("metric == 'rms_error_s'")["value"] for own in scores]).T
    targets.check(
        "closer to real rats than a flat line", f"{errors.round(1)} s against {flat[0]:.1f}", all(errors < flat)
    )


def replay(targets):
    episodes = dyna().scores.query("metric == 'episodes_to_learn'")["value"].to_numpy()
    targets.check("episodes with 0, 5 and 50 replays", episodes, np.allclose(episodes, [25, 5, 3], rtol=0.2, atol=1))


def compare_rules(targets):
    pools, rng = [WaterMaze()] * 28, np.random.default_rng(0)
    for rule in (rules.Sarsa(), rules.Spiking(), rules.Coordinates(), rules.Spiking(reward_gated=False)):
        days = maze.train(pools, rule, 40, rng).latency_s.reshape(-1, 7, 4).mean((0, 2))
        should_learn = getattr(rule, "reward_gated", True)
        name = f"{type(rule).__name__} halves its latency" if should_learn else "STDP without reward does not"
        targets.check(name, days.round(), (days[-1] < days[0] / 2) == should_learn)


def play_backgammon(targets):
    seconds, result = timed(td_gammon)
    targets.at_least(f"TD-Gammon's share of 1,000 games, after {seconds:.0f} s", result.scores["value"].item(), 0.95)


PARTS = {
    "two_step": fit_two_step,
    "real_rats": compare_with_real_rats,
    "rules": compare_rules,
    "dyna": replay,
    "backgammon": play_backgammon,
}

if __name__ == "__main__":
    with Targets() as targets:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](targets)
