"""Tasks with few enough states to list: the table that planners read and that learners sample."""

from collections.abc import Sequence
from typing import NamedTuple

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from whybrain.core import Array, InputError


class Outcome(NamedTuple):
    """One thing that may follow an action, in the order of Gymnasium's ``P`` tables."""

    probability: float
    next_state: int
    reward: float = 0.0
    ends: bool = False


class MarkovTask:
    """A finite Markov decision process, from ``outcomes[state][action]``, a list of ``Outcome``.

    ``start`` is a state or a distribution over states. ``probability``, ``next_state``, ``reward`` and
    ``ends`` are (n_states, n_actions, n_outcomes), padded with outcomes of probability 0.
    """

    def __init__(self, outcomes: Sequence[Sequence[Sequence[Outcome]]], start: ArrayLike = 0) -> None:
        self.n_states, self.n_actions = len(outcomes), len(outcomes[0])
        pairs = list(np.ndindex(self.n_states, self.n_actions))
        most = max(len(outcomes[state][action]) for state, action in pairs)
        table = np.zeros((self.n_states, self.n_actions, most, len(Outcome._fields)))
        for state, action in pairs:
            table[state, action, : len(outcomes[state][action])] = outcomes[state][action]
        self.probability, self.reward = table[..., 0], table[..., 2]
        self.next_state, self.ends = table[..., 1].astype(np.int64), table[..., 3].astype(bool)
        self._cumulative = self.probability.cumsum(-1)
        if len(wrong := np.argwhere(abs(self._cumulative[..., -1] - 1) > 1e-6)):
            state, action = wrong[0]
            raise InputError(
                f"The outcomes of action {action} in state {state} have probabilities that sum to "
                f"{self._cumulative[state, action, -1]:g}. They must sum to 1."
            )
        start = np.asarray(start)
        self.start_probability = start if start.ndim else 1.0 * (np.arange(self.n_states) == start)

    def observation_space(self) -> gymnasium.Space:
        return gymnasium.spaces.Discrete(self.n_states)

    def start(self, n_animals: int, rng: np.random.Generator) -> Array:
        return _draw(self.start_probability.cumsum()[None], rng.random(n_animals))

    def step(self, states: Array, actions: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        drawn = states, actions, _draw(self._cumulative[states, actions], rng.random(len(states)))
        return self.next_state[drawn], self.reward[drawn], self.ends[drawn]

    def observe(self, states: Array) -> Array:
        return states.copy()

    def picture(self, state: Array) -> Array:
        return tiles(np.where(np.arange(self.n_states)[None, :, None] == state, ANIMAL, FLOOR))


ANIMAL, FLOOR, GOAL, WALL = (213, 94, 0), (235, 235, 235), (0, 158, 115), (60, 60, 60)


def tiles(colours: Array, side: int = 16) -> Array:
    """A picture with one square for each of ``colours``, (n_rows, n_columns, 3)."""
    return colours.astype(np.uint8).repeat(side, 0).repeat(side, 1)


def _draw(cumulative: Array, uniform: Array) -> Array:
    return (uniform[:, None] * cumulative[:, -1:] < cumulative).argmax(1)


def junction_maze(best_food: float = 5.0) -> MarkovTask:
    """Junction A leads left to B and right to C. B pays 0 or 5, and C 2 or 0 (Dayan & Abbott 2001)."""
    foods = {1: (0, best_food), 2: (2, 0)}
    arms = [[[Outcome(1, junction, food, True)] for food in foods[junction]] for junction in foods]
    return MarkovTask([[[Outcome(1, 1)], [Outcome(1, 2)]], *arms])


def paying_options(chances: Sequence[float]) -> MarkovTask:
    """One choice, among options that each pay 1 with their own chance."""
    return MarkovTask([[[Outcome(chance, 0, 1, True), Outcome(1 - chance, 0, 0, True)] for chance in chances]])


def random_walk(n_states: int = 5) -> MarkovTask:
    """Step left or right from the middle of a row. Leaving it pays 1 on the right and 0 on the left."""

    def step(state: int, to: int) -> list[Outcome]:
        return [Outcome(1, to) if 0 <= to < n_states else Outcome(1, state, to > 0, True)]

    return MarkovTask([[step(at, at - 1), step(at, at + 1)] for at in range(n_states)], n_states // 2)


def chain(n_states: int = 4) -> MarkovTask:
    """A corridor with one action, and a reward of 1 on leaving its last state."""
    last = n_states - 1
    return MarkovTask([[[Outcome(1, min(at + 1, last), at == last, at == last)]] for at in range(n_states)])


def decision_tree() -> MarkovTask:
    """Two choices, each with a likely (0.7) and an unlikely successor (after Gläscher et al. 2010).

    State 0 is the start, 1 to 4 follow it, and 5 to 7 are the outcomes, worth 0, 10 and 25 points.
    """
    none, some, most = 5, 6, 7
    points = {none: 0, some: 10, most: 25}
    successors = [
        [(1, 2), (3, 4)],
        [(some, none), (none, some)],
        [(none, most), (none, some)],
        [(most, none), (some, none)],
        [(none, some), (none, most)],
    ]

    def branch(likely: int, unlikely: int) -> list[Outcome]:
        return [Outcome(p, to, points.get(to, 0), to in points) for p, to in ((0.7, likely), (0.3, unlikely))]

    choices = [[branch(*pair) for pair in state] for state in successors]
    return MarkovTask([*choices, *([[Outcome(1, end, 0, True)]] * 2 for end in points)])
