"""Many copies of an environment, stepped together, whose open episodes can be saved and taken up again.

A pool never resets a copy by itself. So an episode's last observation is its own, and each episode starts
from a seed of its own.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from whybrain.core import Array, InputError
from whybrain.data.environments.observations import frames_of, n_actions_of
from whybrain.data.environments.registry import Environment
from whybrain.data.environments.world import WorldEnv


class Step(NamedTuple):
    rewards: Array
    terminated: Array  # the episode reached its end, so nothing more can be earned
    capped: Array  # it was only cut off


class Pool(ABC):
    """``frames`` holds what each copy now sees, ``lengths`` its episode's steps, and ``returns`` its rewards."""

    def __init__(self, environment: Environment, n_copies: int, first: gymnasium.Env) -> None:
        self.name, self.limit = environment.id, environment.step_limit()
        self.n_actions = n_actions_of(first.action_space, self.name)
        self.sight = frames_of(first.observation_space, self.name)
        self.frames = np.zeros((n_copies, *self.sight.shape), self.sight.dtype)
        self.lengths, self.returns = np.zeros(n_copies, np.int64), np.zeros(n_copies)
        details = [getattr(first, "protocol", ""), *(f"{key}={value}" for key, value in environment.options.items())]
        self.protocol = ", ".join(
            filter(None, [self.name, f"{self.n_actions} actions", *details, f"at most {self.limit} steps"])
        )

    def start(self, copy: int, seed: int, actions: Sequence[int] = ()) -> bool:
        """Begin an episode and take ``actions`` in it. Returns whether it is still going on."""
        self.lengths[copy], self.returns[copy] = 0, 0
        self._start(copy, seed)
        rng = np.random.default_rng(seed) if len(actions) else None
        return not any(np.any(self.step(np.array([copy]), np.array([action]), rng)[1:]) for action in actions)

    def step(self, copies: Array, actions: Array, rng: Any) -> Step:
        rewards, terminated, truncated = self._step(copies, actions, rng)
        if not np.isfinite(rewards).all() or (self.frames.dtype.kind == "f" and not np.isfinite(self.frames).all()):
            raise InputError(f"{self.name} gave a reward or an observation that is NaN or infinite. Mend its step().")
        self.lengths[copies] += 1
        self.returns[copies] += rewards
        return Step(rewards, terminated, (truncated | (self.lengths[copies] >= self.limit)) & ~terminated)

    def close(self) -> None:  # noqa: B027
        """Free whatever the environments hold."""

    @abstractmethod
    def _start(self, copy: int, seed: int) -> None: ...

    @abstractmethod
    def _step(self, copies: Array, actions: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]: ...

    @abstractmethod
    def events(self, copies: Array) -> list[str]:
        """The name of what has just happened to each copy, such as ``cue``, or else empty text."""

    @abstractmethod
    def save(self) -> dict[str, Array]: ...

    @abstractmethod
    def restore(self, saved: dict[str, Array], copies: Array) -> list[int]:
        """Take up the episodes of ``copies``, and return those of them that did not come out the same."""


class Copies(Pool):
    """Any Gymnasium environment. Its state cannot be read, so an episode is kept as its seed and its actions."""

    def __init__(self, environment: Environment, n_copies: int, first: Any) -> None:
        super().__init__(environment, n_copies, first)
        self.envs = [first, *(environment.make_one() for _ in range(n_copies - 1))]
        self.first_action = int(first.action_space.start)
        self.seeds = np.zeros(n_copies, np.int64)
        self.taken: list[list[int]] = [[] for _ in self.envs]
        self.infos: list[dict[str, Any]] = [{} for _ in self.envs]

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _start(self, copy: int, seed: int) -> None:
        self.seeds[copy], self.taken[copy] = seed, []
        observation, self.infos[copy] = self.envs[copy].reset(seed=seed)
        frame = self.sight.convert(observation) if self.sight.convert else observation
        if np.shape(frame) != self.sight.shape:
            raise InputError(
                f"{self.name} gave an observation of shape {np.shape(observation)}, which is not in its own "
                f"observation_space, {self.envs[copy].observation_space}. Make the two agree."
            )
        self.frames[copy] = frame

    def _step(self, copies: Array, actions: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        outcomes, convert = [], self.sight.convert
        for copy, action in zip(copies.tolist(), actions.tolist(), strict=True):
            observation, reward, terminated, truncated, self.infos[copy] = self.envs[copy].step(
                action + self.first_action
            )
            self.frames[copy] = convert(observation) if convert else observation
            self.taken[copy].append(action)
            outcomes.append((reward, terminated, truncated))
        rewards, ended, cut_off = np.array(outcomes, float).reshape(-1, 3).T
        return rewards, ended > 0, cut_off > 0

    def events(self, copies: Array) -> list[str]:
        return [str(self.infos[copy].get("event") or "") for copy in copies]

    def save(self) -> dict[str, Array]:
        actions = np.array([action for taken in self.taken for action in taken], np.int64)
        return {"seeds": self.seeds, "lengths": self.lengths, "actions": actions, "checksums": self._checksums()}

    def restore(self, saved: dict[str, Array], copies: Array) -> list[int]:
        taken = np.split(saved["actions"], saved["lengths"].cumsum()[:-1])
        is_open = [self.start(copy, int(saved["seeds"][copy]), taken[copy].tolist()) for copy in copies]
        return copies[~np.array(is_open, bool) | (self._checksums() != saved["checksums"])[copies]].tolist()

    def _checksums(self) -> Array:
        return np.array(
            [zlib.crc32(self.frames[at].tobytes() + self.returns[at].tobytes()) for at in range(len(self.envs))]
        )


class Herd(Pool):
    """One of the project's own worlds, which steps all its animals in one call."""

    def __init__(self, environment: Environment, n_copies: int, first: Any) -> None:
        super().__init__(environment, n_copies, first)
        self.world = first.unwrapped.world
        self.states = self.world.start(n_copies, np.random.default_rng(0))

    def _start(self, copy: int, seed: int) -> None:
        state = self.world.start(1, np.random.default_rng(seed))
        self.states[copy], self.frames[copy] = state[0], self.world.observe(state)[0]

    def _step(self, copies: Array, actions: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        states, rewards, ended = self.world.step(self.states[copies], actions, rng)
        self.states[copies], self.frames[copies] = states, self.world.observe(states)
        return rewards, ended, np.zeros_like(ended)

    def events(self, copies: Array) -> list[str]:
        named = getattr(self.world, "events", None)
        return [named.get(state, "") for state in self.states[copies].tolist()] if named else [""] * len(copies)

    def save(self) -> dict[str, Array]:
        return {"states": self.states, "lengths": self.lengths, "returns": self.returns}

    def restore(self, saved: dict[str, Array], copies: Array) -> list[int]:
        self.states[:], self.lengths[:], self.returns[:] = saved["states"], saved["lengths"], saved["returns"]
        self.frames[:] = self.world.observe(self.states)
        return []


def training_seed(rng: np.random.Generator) -> int:
    """An even seed. Odd ones are kept for evaluation."""
    return 2 * int(rng.integers(2**30))


def open_pool(environment: Environment, n_copies: int, replayable: bool = False) -> Pool:
    """``replayable`` asks that an episode follow from its seed and actions alone, as in ``gymnasium.make``."""
    first = environment.make_one()
    is_bare_world = isinstance(first.unwrapped, WorldEnv) and not (first.spec and first.spec.additional_wrappers)
    return (Herd if is_bare_world and not replayable else Copies)(environment, n_copies, first)
