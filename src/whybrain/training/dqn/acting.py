"""Playing while learning: exploration, the start and end of episodes, and writing it all into replay."""

import math
from typing import Any

import numpy as np

from whybrain.classic.policies import Policy, annealed
from whybrain.core import Array
from whybrain.data.environments.pools import Pool
from whybrain.data.experience.demonstration import Curriculum
from whybrain.data.experience.replay import Arrivals, Replay
from whybrain.models.dqn.agent import QNetwork

EPISODE_COLUMNS = ["frames", "return", "length", "capped", "start"]
HOTTEST = 100  # the softmax's first temperature, as a multiple of its last


class Actor:
    """Adds a row to ``replay`` at each ``advance``. A copy whose episode has ended spends it starting the next."""

    def __init__(self, agent: QNetwork, pool: Pool, replay: Replay, recipe: Any, curriculum: Curriculum | None) -> None:
        self.agent, self.pool, self.replay, self.recipe, self.curriculum = agent, pool, replay, recipe, curriculum
        self.has_ended = np.ones(recipe.n_envs, bool)
        self.actions, self.held, self.ages, self.starts = np.zeros((4, recipe.n_envs), np.int64)
        self.n_played = 0  # frames
        self.episodes: list[list[float]] = []  # each has EPISODE_COLUMNS

    def policy(self) -> Policy:
        recipe = self.recipe
        progress = (self.n_played + 1) / (recipe.exploration_frames + 1)
        if recipe.policy == "softmax":
            return Policy(inverse_temperature=1 / (recipe.temperature * HOTTEST ** annealed(1, 0, progress)))
        return Policy(math.inf, annealed(1, recipe.epsilon, progress))

    def advance(self, policy: Policy, rng: np.random.Generator) -> None:
        pool, playing, starting = self.pool, (~self.has_ended).nonzero()[0], self.has_ended.nonzero()[0]
        rewards, (terminated, explored) = np.zeros(len(self.ages)), np.zeros((2, len(self.ages)), bool)
        self.ages += 1
        if len(playing):
            explored = self._choose(self.agent.values(self.replay.latest()), policy, rng)
            step = pool.step(playing, self.actions[playing], rng)
            rewards[playing], terminated[playing] = step.rewards, step.terminated
            self.has_ended[playing] = step.terminated | step.capped
            self.n_played += len(playing)
            for copy in playing[self.has_ended[playing]]:
                self._note_episode(copy, not terminated[copy])
        for copy in starting:
            self._start(copy, rng)
        rewards = np.sign(rewards) if self.recipe.clip_rewards else rewards
        self.replay.add(
            Arrivals(self.agent.encode(pool.frames), self.ages, self.actions, rewards, terminated, explored)
        )

    def _choose(self, values: Array, policy: Policy, rng: np.random.Generator) -> Array:
        """Set ``actions``, and say which are not greedy.

        Holding an exploratory action carries the agent somewhere new, where dithering would not (Dabney et al. 2021).
        """
        is_held = self.held > 0
        self.actions = np.where(is_held, self.actions, policy.choose(values, rng))
        explored = values[np.arange(len(values)), self.actions] < values.max(1)
        longest = self.recipe.longest_hold
        durations = (1 / (1 - rng.random(len(values)) * longest / (longest + 1))).astype(np.int64)
        self.held = np.where(explored & ~is_held, durations, self.held) - 1
        return explored

    def _start(self, copy: int, rng: np.random.Generator) -> None:
        curriculum = self.curriculum
        self.has_ended[copy], self.ages[copy], self.held[copy] = False, 0, 0
        self.starts[copy] = start = curriculum.start if curriculum else 0
        if curriculum and start:
            self.pool.start(copy, curriculum.demonstration.seed, curriculum.demonstration.actions[:start])
        else:
            self.pool.start(copy, 2 * int(rng.integers(2**30)))  # odd seeds are kept for evaluation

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
