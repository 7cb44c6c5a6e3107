"""The classic effects of conditioning, each as an experiment that a learner may pass or fail."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from whybrain.classic.conditioning.dopamine import td_conditioning
from whybrain.classic.conditioning.learners import kalman_conditioning, pearce_hall, rescorla_wagner
from whybrain.classic.conditioning.schedules import Schedule, parse_schedule
from whybrain.core import Array

Learner: TypeAlias = Callable[[Schedule, Array], Array]

SMALLEST_EFFECT = 0.05  # of a unit reward


class Effect(NamedTuple):
    """Animals respond more to ``cue`` after the first schedule than after the second."""

    cue: str
    stronger: str
    weaker: str

    def size(self, learner: Learner, n_animals: int, rng: np.random.Generator) -> Array:
        """Each animal's final weight for the cue, stronger minus weaker."""
        weights = []
        for schedule in map(parse_schedule, (self.stronger, self.weaker)):
            final = learner(schedule, schedule.outcomes(n_animals, rng))[:, -1]
            weights.append(final[:, schedule.cues.index(self.cue)])
        return weights[0] - weights[1]


EFFECTS = {
    "acquisition": Effect("A", "A+ x20", "A- x20"),
    "extinction": Effect("A", "A+ x20", "A+ x20, A- x20"),
    "partial reward": Effect("A", "A+ x40", "A+50% x40"),
    "overshadowing": Effect("B", "B+ x20", "AB+ x20"),
    "blocking": Effect("B", "C+ x20, AB+ x20", "A+ x20, AB+ x20"),
    "inhibition": Effect("B", "A+/B- x20", "A+/AB- x20"),
    "overexpectation": Effect("B", "A+/B+ x20, B+ x20", "A+/B+ x20, AB+ x20"),
    "secondary conditioning": Effect("B", "A+ x20, B>A- x4", "A+ x20, B-/A- x4"),
    "backward blocking": Effect("B", "AB+ x10, C+ x10", "AB+ x10, A+ x10"),
    "latent inhibition": Effect("A", "B- x10, A+ x3", "A- x10, A+ x3"),
    "surprise speeds learning": Effect("A", "A+50% x40, A+2 x2", "A+0.5 x40, A+2 x2"),
}


def learners(learning_rate: float, attention_rate: float, drift: float, noise: float) -> dict[str, Learner]:
    attentive = partial(pearce_hall, learning_rate=learning_rate)
    return {
        "Rescorla-Wagner": partial(rescorla_wagner, learning_rate=learning_rate),
        "Kalman": partial(kalman_conditioning, drift=drift, noise=noise),
        "Pearce-Hall": partial(attentive, attention_rate=attention_rate),
        "Pearce-Hall, no ACh": partial(attentive, attention_rate=0, first_attention=0.25),
        "TD": partial(td_conditioning, learning_rate=learning_rate),
    }
