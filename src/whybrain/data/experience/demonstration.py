"""Learning from one demonstration, by starting episodes ever earlier along it (Salimans & Chen 2018).

The agent never imitates. It starts near the demonstration's end, where reward is easy to find, and the start
moves back once a fifth of its episodes earn as much as the demonstrator did. A task that needs N right
choices in a row then takes about N easy stages, where chance would take a time that is exponential in N.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from whybrain.core import InputError
from whybrain.data.bounded import MAX_JSON_BYTES, read_bounded
from whybrain.data.environments.pools import Pool

SUCCESS_RATE, EPISODES_A_STAGE = 0.2, 25
STAGES = 100  # at most: along a longer demonstration, the start moves by several steps at a time


@dataclass(frozen=True)
class Demonstration:
    """One episode: the seed that it was reset with, and the actions taken, counted from 0."""

    seed: NonNegativeInt
    actions: tuple[NonNegativeInt, ...]

    @classmethod
    def read(cls, path: Path) -> "Demonstration":
        try:
            return TypeAdapter(cls).validate_json(read_bounded(path, MAX_JSON_BYTES, "JSON").decode("utf-8-sig"))
        except (ValidationError, OSError, UnicodeError) as error:
            raise InputError(
                f'Cannot read {path} as a demonstration. It should be JSON such as {{"seed": 0, "actions": [1, 1, 2]}}.'
            ) from error

    def score(self, pool: Pool) -> float:
        """Its return, found by playing it in the pool's first copy."""
        if not self.actions or max(self.actions) >= pool.n_actions:
            raise InputError(
                f"A demonstration of {pool.name} needs one action or more, from 0 to {pool.n_actions - 1}."
            )
        pool.start(0, self.seed, self.actions)
        if pool.lengths[0] < len(self.actions):
            raise InputError(
                f"The demonstration has {len(self.actions)} actions, but its episode of {pool.name} ended after "
                f"{pool.lengths[0]}. Record it from reset(seed={self.seed}), and check env.max_steps."
            )
        return float(pool.returns[0])


@dataclass
class Curriculum:
    """Where along the demonstration episodes start. At 0 it is over, and episodes start as they always do."""

    demonstration: Demonstration
    goal: float  # the demonstrator's return
    start: int
    n_tried: int = 0
    n_matched: int = 0

    @property
    def stride(self) -> int:
        return -(-len(self.demonstration.actions) // STAGES)

    def note(self, start: int, earned: float) -> None:
        """Count an episode that began after ``start`` of the demonstrator's actions."""
        if start != self.start or not start:
            return
        self.n_tried += 1
        self.n_matched += bool(earned >= self.goal or np.isclose(earned, self.goal))
        if self.n_tried == EPISODES_A_STAGE:
            if self.n_matched >= SUCCESS_RATE * self.n_tried:
                self.start = max(0, self.start - self.stride)
            self.n_tried = self.n_matched = 0
