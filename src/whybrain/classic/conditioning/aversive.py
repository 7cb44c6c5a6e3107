"""Predicting punishment: second-order pain, and systems that oppose each other."""

from typing import NamedTuple

import numpy as np

from whybrain.classic.td import Predictions, learn_predictions
from whybrain.core import Array

PAIN_CUES = "ABCD"


class PainRun(NamedTuple):
    first: Array  # (n_subjects, n_trials): A or C, as a position in PAIN_CUES
    second: Array  # B or D
    learned: Predictions  # the steps are: waiting, first cue, second cue, outcome


def second_order_pain(
    n_subjects: int, n_trials: int, rng: np.random.Generator, learning_rate: float, usual: float
) -> PainRun:
    """TD on summed pain (Seymour et al. 2004). A usually leads to B and C to D; B hurts and D does not.

    They found the error in ventral striatum and the value in anterior insula. The features are the
    four cues, then the wait for a trial.
    """
    first = 2 * rng.integers(2, size=(n_subjects, n_trials))
    second = np.where(rng.random(first.shape) < usual, first + 1, 3 - first)
    shown = np.stack([np.full_like(first, 4), first, second, np.full_like(first, -1)], axis=-1)
    pain = (second == PAIN_CUES.index("B"))[..., None] * np.array([0, 0, 0, 1.0])
    return PainRun(first, second, learn_predictions(shown[..., None] == np.arange(5), pain, learning_rate))


def running_mean(signal: Array, time_constant: float) -> Array:
    """Solve tau dm/dt = signal - m from m = 0, along the last axis. Each entry is m as its step begins."""
    mean, share = np.zeros(signal.shape), -np.expm1(-1 / time_constant)
    for step in range(1, signal.shape[-1]):
        mean[..., step] = mean[..., step - 1] + share * (signal[..., step - 1] - mean[..., step - 1])
    return mean


def opponent_process(stimulus: Array, time_constant: float, gain: float) -> Array:
    """Affect is the stimulus less a slow opponent, tau db/dt = gain x - b (Solomon & Corbit 1974)."""
    return stimulus - gain * running_mean(stimulus, time_constant)


class Opponents(NamedTuple):
    """Each is (n_animals, n_trials, n_steps)."""

    dopamine: Array
    serotonin: Array
    error: Array  # the average-reward TD error, from which the values are learned
    mean_reward: Array
    mean_punishment: Array


def dopamine_and_serotonin(
    features: Array,
    rewards: Array,
    punishments: Array,
    learning_rate: float = 0.2,
    time_constant: float = 500.0,
    asymmetry: float = 0.8,
) -> Opponents:
    """Two channels that share the average-reward TD error (Daw, Kakade & Dayan 2002).

    With d = reward - punishment + V(next) - V(now), and a the asymmetry:

        dopamine  = a [d]+ - (1 - a) [-d]+ + mean punishment
        serotonin = a [-d]+ - (1 - a) [d]+ + mean reward

    Shapes are as for ``learn_predictions``, and one trial follows another without a pause.
    """
    mean_reward, mean_punishment = (
        running_mean(events.reshape(len(events), -1), time_constant).reshape(events.shape)
        for events in (rewards, punishments)
    )
    tonic = mean_reward - mean_punishment
    error = learn_predictions(features, rewards - punishments - tonic, learning_rate).errors
    better, worse = np.maximum(error + tonic, 0), np.maximum(-error - tonic, 0)
    dopamine = asymmetry * better - (1 - asymmetry) * worse + mean_punishment
    serotonin = asymmetry * worse - (1 - asymmetry) * better + mean_reward
    return Opponents(dopamine, serotonin, error, mean_reward, mean_punishment)
