"""Playing while learning: exploration, the start and end of episodes, and writing it all into replay."""

import math
from typing import Any

import numpy as np

from whybrain.classic.policies import Policy, annealed
from whybrain.core import Array
from whybrain.data.environments.pools import Pool, training_seed
from whybrain.data.experience.demonstration import Curriculum
from whybrain.data.experience.replay import Arrivals, Replay
from whybrain.models.dqn.agent import QNetwork

EPISODE_COLUMNS = ["frames", "return", "length", "capped", "start"]
HOTTEST = 100  # the softmax's first temperature, as a multiple of its last
LOST_EPSILON, ENOUGH_ENDS = 0.3, 10


class Actor:
    """Adds rows to ``replay``. A copy whose episode has ended spends one row on starting the next."""

    def __init__(self, agent: QNetwork, pool: Pool, replay: Replay, recipe: Any, curriculum: Curriculum | None) -> None:
        self.agent, self.pool, self.replay, self.recipe, self.curriculum = agent, pool, replay, recipe, curriculum
        self.has_ended = np.ones(recipe.n_envs, bool)
        self.actions, self.held, self.ages, self.starts = np.zeros((4, recipe.n_envs), np.int64)
        self.n_played = 0  # frames
        self.episodes: list[list[float]] = []  # each has EPISODE_COLUMNS

    def play(self, n_rows: int, rng: np.random.Generator) -> None:
        is_lost = self.recipe.restless and self.is_lost()
        policy = self._policy(is_lost)
        for _ in range(n_rows):
            self._advance(policy, is_lost, rng)

    def is_lost(self) -> bool:
        """Whether episodes run out of time with one and the same return, and hardly any have reached an end.

        There is then almost nothing to learn from, so exploration stays high, and its actions are held for longer.
        """
        n_ends, capped_returns = 0, set()
        for _, earned, _, capped, _ in self.episodes:
            n_ends += not capped
            capped_returns |= {earned} if capped else set()
            if n_ends >= ENOUGH_ENDS or len(capped_returns) > 1:
                return False
        return bool(capped_returns)

    def _policy(self, is_lost: bool) -> Policy:
        recipe = self.recipe
        progress = (self.n_played + 1) / (recipe.exploration_frames + 1)
        if recipe.policy == "softmax":
            return Policy(inverse_temperature=1 / (recipe.temperature * HOTTEST ** annealed(1, 0, progress)))
        return Policy(math.inf, max(annealed(1, recipe.epsilon, progress), LOST_EPSILON * is_lost))

    def _advance(self, policy: Policy, is_lost: bool, rng: np.random.Generator) -> None:
        pool, playing, starting = self.pool, (~self.has_ended).nonzero()[0], self.has_ended.nonzero()[0]
        rewards, (terminated, explored) = np.zeros(len(self.ages)), np.zeros((2, len(self.ages)), bool)
        self.ages += 1
        if len(playing):
            explored = self._choose(self.agent.values(self.replay.latest()), policy, is_lost, rng)
            step = pool.step(playing, self.actions[playing], rng)
            rewards[playing], terminated[playing] = step.rewards, step.terminated
            self.has_ended[playing] = step.terminated | step.capped
            self.n_played += len(playing)
            for copy in playing[self.has_ended[playing]]:
                self._note_episode(copy, not terminated[copy])
        for copy in starting.tolist():
            self._start(copy, rng)
        rewards = np.sign(rewards) if self.recipe.clip_rewards else rewards
        self.replay.add(
            Arrivals(self.agent.encode(pool.frames), self.ages, self.actions, rewards, terminated, explored)
        )

    def _choose(self, values: Array, policy: Policy, is_lost: bool, rng: np.random.Generator) -> Array:
        """Set ``actions``, and say which are not greedy.

        Holding an exploratory action carries the agent somewhere new, where dithering would not (Dabney et al. 2021).
        """
        is_held = self.held > 0
        self.actions = np.where(is_held, self.actions, policy.choose(values, rng))
        explored = values[np.arange(len(values)), self.actions] < values.max(1)
        longest, uniform = self.recipe.longest_hold, rng.random(len(values))
        # The chance of n steps falls as 1 / n^2, or as 1 / n for an agent that is lost.
        durations = ((longest + 1) ** uniform if is_lost else 1 / (1 - uniform * longest / (longest + 1))).astype(int)
        self.held = np.where(explored & ~is_held, durations, self.held) - 1
        return explored

    def _start(self, copy: int, rng: np.random.Generator) -> None:
        curriculum = self.curriculum
        self.has_ended[copy], self.ages[copy], self.held[copy] = False, 0, 0
        self.starts[copy] = start = curriculum.start if curriculum else 0
        if curriculum and start:
            self.pool.start(copy, curriculum.demonstration.seed, curriculum.demonstration.actions[:start])
        else:
            self.pool.start(copy, training_seed(rng))

    def _note_episode(self, copy: int, capped: bool) -> None:
        earned, start = self.pool.returns[copy], int(self.starts[copy])
        self.episodes.append([self.n_played, earned, self.pool.lengths[copy], capped, start])
        if self.curriculum:
            self.curriculum.note(start, earned)

    def save(self) -> dict[str, Array]:
        stage = [self.curriculum.start, self.curriculum.n_tried, self.curriculum.n_matched] if self.curriculum else []
        own = {name: getattr(self, name) for name in ("has_ended", "actions", "held", "ages", "starts", "n_played")}
        return own | {"episodes": np.array(self.episodes, float), "stage": np.array(stage, np.int64)}

    def restore(self, saved: dict[str, Array], pool: dict[str, Array]) -> int:
        """Returns how many open episodes could not be taken up. Those are cut off, and start afresh."""
        for name in ("has_ended", "actions", "held", "ages", "starts"):
            getattr(self, name)[:] = saved[name]
        self.n_played, self.episodes = int(saved["n_played"]), saved["episodes"].tolist()
        if self.curriculum:
            self.curriculum.start, self.curriculum.n_tried, self.curriculum.n_matched = saved["stage"].tolist()
        lost = self.pool.restore(pool, (~self.has_ended).nonzero()[0])
        self.has_ended[lost] = True
        return len(lost)
