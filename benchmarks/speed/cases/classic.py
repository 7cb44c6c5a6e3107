"""Classic models."""

import math
from functools import partial

import numpy as np
from common import real_data, timed
from hmmlearn.hmm import GaussianHMM
from sklearn.linear_model import PoissonRegressor
from speed.harness import Check, Clocked, Race, case, scaled
from speed.peers import two_step as scipy_fit
from speed.peers.water_maze import plain_rat
from threadpoolctl import threadpool_limits

from whybrain.classic import fitting
from whybrain.classic.action import two_step
from whybrain.classic.inference.switching import SwitchingWorld, observe
from whybrain.classic.navigation import maze, rules
from whybrain.classic.spikes.glm import Design, fit_glm, simulate_glm
from whybrain.data.environments import WaterMaze
from whybrain.experiments.fit.choices import ChoiceTable
from whybrain.experiments.fit.trials import OptionalTable
from whybrain.experiments.fit.two_step import EVENTS, SIDES, read_trials

LAGS, PENALTY = 30, 1.0
SAME_LIKELIHOOD = 0.01  # nats
N_PEER_SUBJECTS, N_PEER_RATS = 3, 2


@case({"One sequence of a million steps": (1, 1_000_000), "3,000 sequences of 1,000": (3000, 1000)})
def switching_observer(n_runs, n_steps):
    """hmmlearn runs its forward pass alone, in its faster form. whybrain also returns every step's belief."""
    world = SwitchingWorld()
    _, stimuli = world.simulate(n_runs, n_steps, np.random.default_rng(0))
    peer = GaussianHMM(2, implementation="scaling")
    peer.startprob_, peer.transmat_ = np.full(2, 0.5), np.array([[0.99, 0.01], [0.01, 0.99]])
    peer.means_, peer.covars_ = np.array([[-1.0], [1]]), np.ones((2, 1))
    return Race(
        lambda: observe(world, stimuli).log_likelihood.sum(),
        {"hmmlearn": lambda: peer.score(stimuli.reshape(-1, 1), [n_steps] * n_runs)},
        Check("log-likelihood", "same", 1e-3),
    )


@case({"61 weights, 10,000 simulated bins": (10_000,), "150,000 bins": (150_000,)})
def spike_glm(n_bins):
    """One penalty. `PoissonRegressor` gets a ready design matrix, its faster solver and thread count, and the loosest
    tolerance that comes within 0.01 nats of the optimum."""
    rng, lags = np.random.default_rng(0), np.arange(LAGS)
    stimulus = rng.normal(size=n_bins)
    drive = np.log(0.03) + np.convolve(stimulus, 0.8 * np.sin(lags / 3.5) * np.exp(-lags / 8))[:n_bins]
    counts = simulate_glm(drive, -3 * np.exp(-lags / 3), rng)

    def ours():
        return fit_glm(Design.of(counts, stimulus, LAGS, LAGS), PENALTY).weights

    def fastest_setting():
        matrix = np.ascontiguousarray(Design.of(counts, stimulus, LAGS, LAGS).rows(slice(None))[:, 1:])

        def objective(intercept, weights):
            drive = intercept + matrix @ weights
            return counts @ drive - np.exp(drive).sum() - PENALTY * weights @ weights / 2

        optimum, fastest = objective(*np.split(ours(), [1])), math.inf
        for solver in ("lbfgs", "newton-cholesky"):
            for tolerance in 10.0 ** -np.arange(4, 10):
                peer = PoissonRegressor(alpha=PENALTY / n_bins, solver=solver, tol=tolerance, max_iter=5000)
                with threadpool_limits(1):  # small problems are often slower on several
                    seconds, _ = timed(partial(peer.fit, matrix, counts))
                if objective(peer.intercept_, peer.coef_) > optimum - SAME_LIKELIHOOD:
                    fastest = min(fastest, seconds, timed(partial(peer.fit, matrix, counts))[0])
                    break
        return Clocked(fastest)

    return Race(ours, {"scikit-learn": fastest_setting})


@case({"12 people x 125 trials": (12,), "197 people": (197,)}, needs_data=True)
def two_step_fit(n_subjects):
    """Kool, Cushman & Gershman's (2016) data, from ten starts each. SciPy's L-BFGS-B runs over a Python loop, and is
    timed on three people and scaled."""
    data = OptionalTable(real_data() / "two_step/trials.csv", {"reward": "win"}, {"included": "1"})
    trials = read_trials(ChoiceTable.read(data, EVENTS, [SIDES])).of(np.arange(n_subjects))
    likelihood, some = two_step.likelihood(trials), np.linspace(0, n_subjects - 1, N_PEER_SUBJECTS).astype(int)
    starts, bounds = two_step.starts(likelihood), [(each.low, each.high) for each in likelihood.parameters]

    def with_scipy(subject):
        events = trials.choice1, trials.state2, trials.choice2, trials.reward, trials.left
        own = list(zip(*(event[subject, trials.completed[subject]].tolist() for event in events), strict=True))
        return scipy_fit.fit(own, starts[0], bounds)

    return Race(
        lambda: fitting.fit(likelihood, starts).log_likelihood[some].sum(),
        {"SciPy": scaled(n_subjects / len(some), lambda: sum(map(with_scipy, some)))},
        Check("log-likelihood", "higher", SAME_LIKELIHOOD),
    )


@case({"10 rats x 28 trials": (10,), "100 rats": (100,)})
def water_maze(n_rats):
    """The actor-critic. The loop is timed on two rats, and scaled to as many steps."""
    pool = WaterMaze()

    def ours():
        return maze.train([pool] * 28, rules.ActorCritic(), n_rats, np.random.default_rng(0))

    def loop():
        rng = np.random.default_rng(0)
        seconds, steps = timed(lambda: [plain_rat(pool, 28, rng) for _ in range(N_PEER_RATS)])
        return Clocked(seconds / np.sum(steps) * ours().latency_s.sum() / pool.step_s)

    return Race(ours, {"a NumPy loop": loop})
