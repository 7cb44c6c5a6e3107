"""A replay memory that stores each frame once.

It is a ring of rows, with one column for each copy of the environment. An entry is an arrival: a frame, the
action and reward that led to it, and its age within its episode. A row never changes once it is written.
Stacks of frames and n-step returns are put together when they are drawn, and an age of 0 keeps both from
reaching into another episode.
"""

import math
from typing import NamedTuple

import numpy as np

from whybrain.core import Array
from whybrain.data.experience.priorities import Priorities

PRIORITY_EXPONENT, LEAST_ERROR = 0.5, 1e-6


class Arrivals(NamedTuple):
    frames: Array
    ages: Array  # 0 for an episode's first frame, which no action led to
    actions: Array
    rewards: Array
    terminated: Array
    explored: Array  # whether the action was not the greedy one


class Transitions(NamedTuple):
    """Each is (n_transitions, ...). The target is ``rewards`` + ``discounts`` V(``next_observations``)."""

    observations: Array  # (n_transitions, n_frames, ...), with the newest frame last
    actions: Array
    rewards: Array  # the discounted sum over up to n steps
    discounts: Array  # 0 where the episode reached its end, but not where it was cut off
    next_observations: Array
    weights: Array  # undo the bias of drawing by priority
    slots: Array  # for ``prioritise``


class Replay:
    def __init__(
        self,
        n_rows: int,
        n_copies: int,
        shape: tuple[int, ...],
        dtype: str,
        n_frames: int = 1,
        prioritised: bool = False,
    ) -> None:
        self.n_rows, self.n_copies, self.shape, self.n_frames = n_rows, n_copies, shape, n_frames
        self.is_binary = dtype == "bool"  # then eight cells share a byte
        stored = ((math.ceil(math.prod(shape) / 8),), "uint8") if self.is_binary else (shape, dtype)
        kinds = [stored, ((), "int32"), ((), "int32"), ((), "float32"), ((), "bool"), ((), "bool")]
        self.store = Arrivals(*(np.zeros((n_rows * n_copies, *each), kind) for each, kind in kinds))
        self.n_written = 0  # rows, including those since overwritten
        self.priorities = Priorities(n_rows * n_copies) if prioritised else None
        self.top_priority = 1.0

    @property
    def kept(self) -> range:
        """The rows that are still in the ring."""
        return range(max(0, self.n_written - self.n_rows), self.n_written)

    @property
    def _drawable(self) -> range:
        """The rows that have a row after them, and a whole stack before."""
        return range(self.kept.start and self.kept.start + self.n_frames - 1, self.n_written - 1)

    def slots(self, rows: range) -> Array:
        """Where these rows are in ``store``."""
        return np.arange(rows.start * self.n_copies, rows.stop * self.n_copies) % len(self.store.ages)

    def add(self, row: Arrivals) -> None:
        if self.is_binary:
            row = row._replace(frames=np.packbits(row.frames.reshape(self.n_copies, -1), axis=1))
        first = self.n_written % self.n_rows * self.n_copies
        for stored, values in zip(self.store, row, strict=True):
            stored[first : first + self.n_copies] = values
        self.n_written += 1
        if self.priorities and self.n_written > 1:
            lost = self.slots(range(self.kept.start - 1, self._drawable.start) if self.kept.start else range(0))
            self.priorities.set(lost, np.zeros(len(lost)))
            self.priorities.set(self.slots(self._drawable[-1:]), self.top_priority * (row.ages > 0))

    def latest(self) -> Array:
        """What each copy now observes, (n_copies, n_frames, ...)."""
        return self._observations(self.slots(self.kept[-1:]))

    def draw(
        self,
        n_draws: int,
        rng: np.random.Generator,
        discount: float,
        n_steps: int = 1,
        cut_at_exploration: bool = False,
        correction: float = 1.0,
    ) -> Transitions:
        """Transitions of up to ``n_steps``, drawn with replacement.

        ``cut_at_exploration`` ends a return before an action that was not greedy (Watkins 1989), so that it
        stays a sample of the greedy policy's. ``correction`` is the power of the weights.
        """
        store, size = self.store, len(self.store.ages)
        starts, weights = self._choose(n_draws, rng, correction)
        newest = (self.n_written - 1) % self.n_rows
        first = ends = (starts + self.n_copies) % size
        rewards, discounts, going = store.rewards[ends], np.full(n_draws, discount, np.float32), np.ones(n_draws, bool)
        for _ in range(n_steps - 1):
            after = (ends + self.n_copies) % size
            going &= (ends // self.n_copies != newest) & (store.ages[after] > 0)
            if cut_at_exploration:
                going &= ~store.explored[after]
            rewards += going * discounts * store.rewards[after]
            ends, discounts = np.where(going, after, ends), np.where(going, discounts * discount, discounts)
        discounts[store.terminated[ends]] = 0
        actions = store.actions[first].astype(np.int64)
        return Transitions(
            self._observations(starts), actions, rewards, discounts, self._observations(ends), weights, starts
        )

    def prioritise(self, slots: Array, errors: Array) -> None:
        """Note how wrong the agent was about transitions that have just been drawn."""
        if self.priorities and np.isfinite(errors).all():
            priorities = (abs(errors) + LEAST_ERROR) ** PRIORITY_EXPONENT
            self.priorities.set(slots, priorities)
            self.top_priority = max(self.top_priority, float(priorities.max()))

    def _choose(self, n_draws: int, rng: np.random.Generator, correction: float) -> tuple[Array, Array]:
        if self.priorities:
            slots = self.priorities.draw(n_draws, rng)
            priorities = self.priorities.leaves[slots]
            weights = priorities**-correction
            return slots, (weights / weights.mean()).astype(np.float32)
        rows, size = self._drawable, len(self.store.ages)
        slots, wanted = np.empty(n_draws, np.int64), np.arange(n_draws)
        while len(wanted):  # an episode's last frame starts no transition
            slots[wanted] = rng.integers(rows.start * self.n_copies, rows.stop * self.n_copies, len(wanted)) % size
            wanted = wanted[self.store.ages[(slots[wanted] + self.n_copies) % size] == 0]
        return slots, np.ones(n_draws, np.float32)

    def _observations(self, slots: Array) -> Array:
        """Early in an episode, its first frame stands in for those before it."""
        back = np.minimum(np.arange(self.n_frames)[::-1], self.store.ages[slots, None])
        frames = self.store.frames.take(slots[:, None] - back * self.n_copies, axis=0)
        if self.is_binary:
            frames = np.unpackbits(frames, axis=-1, count=math.prod(self.shape)).view(bool)
        return frames.reshape(len(slots), self.n_frames, *self.shape)
