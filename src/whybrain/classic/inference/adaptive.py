"""Encoders that an observer's prediction retunes at every step (Młynarski & Hermundstad 2018).

The observer of a switching context sees only the response y of a limited encoder. Under the stimuli that it
predicts, the encoder is set to minimise the expected error of either

    reconstruction, (s - s_hat(y))^2, or inference, (theta_hat(s) - theta_hat(y))^2.

A code for inference ignores stimuli that would not change the observer's mind. So it is cheap while the
observer is sure, and spends its fidelity just after a switch.
"""

from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from whybrain.classic.inference.gaussian import normal_log_density
from whybrain.classic.inference.switching import SwitchingWorld
from whybrain.core import Array, InputError, choose, progress
from whybrain.metrics.information import entropy

Goal: TypeAlias = Literal["reconstruction", "inference"]

GOALS: tuple[Goal, ...] = ("reconstruction", "inference")
N_PREDICTIONS = 201  # encoders are tuned ahead of time, for this many predictions
TINY = 1e-300


class Message(NamedTuple):
    """What the observer makes of one response in each run."""

    evidence: Array  # log p(y | high) - log p(y | low)
    stimulus: Array  # s_hat(y)
    fidelity: Array  # what the encoder spent, in its own units


class Encoder(Protocol):
    def send(self, stimuli: Array, predicted: Array, previous: Array, rng: np.random.Generator) -> Message:
        """Encode one stimulus a run, given the predicted P(high) and the last reconstruction."""
        ...


class Trace(NamedTuple):
    """Each is (n_runs, n_steps)."""

    predicted: Array
    p_high: Array
    stimulus: Array
    fidelity: Array


def closed_loop(world: SwitchingWorld, encoder: Encoder, stimuli: Array, rng: np.random.Generator) -> Trace:
    """Predict, retune, encode and infer, through stimuli (n_runs, n_steps)."""
    p_high = np.full(len(stimuli), 0.5)
    previous, steps = world.mean(p_high), []
    for column in progress(stimuli.T, "Encoding"):
        predicted = world.predict(p_high)
        message = encoder.send(column, predicted, previous, rng)
        p_high, previous = _posterior(predicted, message.evidence), message.stimulus
        steps.append((predicted, p_high, previous, message.fidelity))
    return Trace(*np.transpose(steps, (1, 2, 0)))


class Quantiser:
    """A sigmoid with free offset and slope, plus noise, cut into equal levels. Fidelity is entropy in bits.

    With two levels and no noise, it is one bit that says whether the stimulus exceeds the offset.
    """

    def __init__(self, world: SwitchingWorld, goal: Goal, n_levels: int = 2, noise: float = 0.0) -> None:
        if not 2 <= n_levels <= 32 or noise < 0:
            raise InputError(f"A quantiser has 2 to 32 levels and noise of 0 or more, not {n_levels}, {noise:g}.")
        self.world, self.goal, self.n_levels, self.noise = world, choose("goal", goal, GOALS), n_levels, noise
        one_bit = n_levels == 2 and not noise
        offsets = _stimulus_grid(world, 3, 1601 if one_bit else 81)
        slopes = np.geomspace(0.25, 16, 1 if one_bit else 13) / max(world.sds)
        self.offsets, self.slopes = (grid.ravel() for grid in np.meshgrid(offsets, slopes))
        # Each draw of the noise moves the stimuli at which the level changes.
        jitter = noise * special.ndtri((np.arange(25) + 0.5) / 25) if noise else np.zeros(1)
        edges = special.logit(np.clip(np.arange(1, n_levels) / n_levels - jitter[:, None], 0, 1))
        edges = np.pad(edges, [(0, 0), (1, 1)], constant_values=[(0, 0), (-np.inf, np.inf)])
        cuts = self.offsets[:, None, None] + edges / self.slopes[:, None, None]
        means, sds = np.reshape([world.means, world.sds], (2, 2, 1, 1, 1))
        z = (cuts - means) / sds
        mass = np.diff(special.ndtr(z))
        # p(y | context) and E[s, y | context], each (2, n_candidates, n_levels)
        self.likelihood = np.maximum(mass.mean(axis=2), TINY)
        self.moment = (means * mass - sds * np.diff(np.exp(normal_log_density(z, 0, 1)))).mean(axis=2)
        self._tuned = self.best(_predictions(world))

    def best(self, predicted: ArrayLike) -> Array:
        """For each predicted P(high), which of ``offsets`` and ``slopes`` has the least expected error."""
        p_high = np.asarray(predicted)[..., None, None]
        chance = _mix(self.likelihood, p_high)
        # Either estimate is a conditional mean, so its error is least where its mean square is greatest.
        weighted = _mix(self.moment, p_high) if self.goal == "reconstruction" else p_high * self.likelihood[1]
        return (weighted**2 / chance).sum(axis=-1).argmax(axis=-1)

    def send(self, stimuli: Array, predicted: Array, previous: Array, rng: np.random.Generator) -> Message:
        chosen = self._tuned[_nearest_prediction(self.world, predicted)]
        drive = special.expit(self.slopes[chosen] * (stimuli - self.offsets[chosen]))
        level = np.clip(rng.normal(drive, self.noise) * self.n_levels, 0, self.n_levels - 1).astype(int)
        likelihood, moment = self.likelihood[:, chosen, level], self.moment[:, chosen, level]
        return Message(
            np.log(likelihood[1]) - np.log(likelihood[0]),
            _mix(moment, predicted) / _mix(likelihood, predicted),
            entropy(_mix(self.likelihood[:, chosen], predicted[:, None])),
        )


class TemporalFilter:
    """y = a s + (1 - a) y_previous, which the observer takes for the stimulus. Fidelity is a.

    It minimises expected error + ``price`` x log2(1 + a^2 var(s)) / 2, the entropy that y gains in one step
    when it is read to a resolution of 1.
    """

    FRESHNESS = np.linspace(0.05, 1, 20)

    def __init__(self, world: SwitchingWorld, goal: Goal, price: float) -> None:
        self.world, self.goal, self.price = world, choose("goal", goal, GOALS), price
        nodes, weights = np.polynomial.hermite_e.hermegauss(9)
        self._stimuli = np.ravel([mean + sd * nodes for mean, sd in zip(world.means, world.sds, strict=True)])
        self._weights = np.kron(np.eye(2), weights / weights.sum())

    def send(self, stimuli: Array, predicted: Array, previous: Array, rng: np.random.Generator) -> Message:
        chances = _mix(self._weights, predicted[:, None])  # (n_runs, n_nodes)
        last = previous[:, None, None]
        estimates = last + self.FRESHNESS[:, None] * (self._stimuli - last)
        if self.goal == "inference":
            estimates = self.world.mean(_posterior(predicted[:, None, None], self._evidence(estimates)))
        errors = ((estimates - estimates[:, -1:]) ** 2 * chances[:, None]).sum(axis=-1)
        variance = chances @ self._stimuli**2 - (chances @ self._stimuli) ** 2
        bits = np.log2(1 + self.FRESHNESS**2 * variance[:, None]) / 2
        freshness = self.FRESHNESS[(errors + self.price * bits).argmin(axis=1)]
        response = previous + freshness * (stimuli - previous)
        return Message(self._evidence(response), response, freshness)

    def _evidence(self, stimuli: Array) -> Array:
        low, high = self.world.log_densities(stimuli)
        return high - low


class Selector:
    """Sends a stimulus only if its surprise is further than a threshold from the expected surprise.

    Silence is evidence too, and the observer weighs it exactly. Fidelity is 1 for a stimulus that is sent.
    """

    def __init__(self, world: SwitchingWorld, threshold_nats: float) -> None:
        self.world, self.threshold_nats = world, threshold_nats
        grid = _stimulus_grid(world, 6, 2001)
        mass = special.softmax(world.log_densities(grid), axis=1)
        self._predictions = _predictions(world)
        surprise = self._surprise(world.log_densities(grid), self._predictions[:, None])
        self._expected = (_mix(mass, self._predictions[:, None]) * surprise).sum(axis=1)
        silent = np.abs(surprise - self._expected[:, None]) <= threshold_nats
        self._likelihood, self._moment = np.maximum(mass @ silent.T, TINY), (mass * grid) @ silent.T

    def send(self, stimuli: Array, predicted: Array, previous: Array, rng: np.random.Generator) -> Message:
        tuned = _nearest_prediction(self.world, predicted)
        low, high = self.world.log_densities(stimuli)
        surprise = self._surprise((low, high), self._predictions[tuned])
        sent = np.abs(surprise - self._expected[tuned]) > self.threshold_nats
        silence = self._likelihood[:, tuned]
        return Message(
            np.where(sent, high - low, np.log(silence[1]) - np.log(silence[0])),
            np.where(sent, stimuli, _mix(self._moment[:, tuned], predicted) / _mix(silence, predicted)),
            sent.astype(float),
        )

    @staticmethod
    def _surprise(log_densities: tuple[Array, Array], p_high: Array) -> Array:
        return -np.logaddexp(log_densities[0] + np.log1p(-p_high), log_densities[1] + np.log(p_high))


def _mix(by_context: Array, p_high: Array) -> Array:
    return (1 - p_high) * by_context[0] + p_high * by_context[1]


def _posterior(predicted: Array, evidence: Array) -> Array:
    return special.expit(special.logit(predicted) + evidence)


def _stimulus_grid(world: SwitchingWorld, n_sds: float, n_points: int) -> Array:
    margin = n_sds * max(world.sds)
    return np.linspace(min(world.means) - margin, max(world.means) + margin, n_points)


def _widest_log_odds(world: SwitchingWorld) -> float:
    return max(abs(special.logit(world.hazard)), 1.0)


def _predictions(world: SwitchingWorld) -> Array:
    return special.expit(np.linspace(-1, 1, N_PREDICTIONS) * _widest_log_odds(world))


def _nearest_prediction(world: SwitchingWorld, predicted: Array) -> Array:
    fractions = (special.logit(predicted) / _widest_log_odds(world) + 1) / 2
    return np.rint(fractions * (N_PREDICTIONS - 1)).astype(int)
