"""Greedy play on fresh seeds, with a record of what the agent expected at every step."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from whybrain.classic.td import td_error
from whybrain.core import Array, InputError, progress
from whybrain.data.environments import Environment
from whybrain.data.environments.pools import Herd, Pool, open_pool
from whybrain.models.dqn.agent import QNetwork

AT_ONCE = 50  # episodes


@dataclass(frozen=True, eq=False)
class Episode:
    seed: int
    score: float  # the return as the environment counts it
    capped: bool
    actions: Array  # (n_steps,)
    rewards: Array  # (n_steps,), as the agent counts them
    values: Array  # (n_steps + 1,): max Q at each observation, and 0 once the episode has reached its end
    events: Array  # (n_steps,): what each step led to, where the environment names it
    states: Array  # (n_steps + 1, ...) in the project's own worlds, and otherwise zeros

    def td_errors(self, discount: float) -> Array:
        return td_error(self.rewards, self.values[:-1], self.values[1:], discount)

    def realised(self, discount: float) -> Array:
        """The discounted reward that followed each step. Past a cut-off, the agent's last estimate stands in."""
        backward = accumulate(
            self.rewards[::-1].tolist(), lambda later, now: now + discount * later, initial=self.values[-1]
        )
        return np.array(list(backward))[:0:-1]


def play(
    agent: QNetwork, environment: Environment, n_episodes: int, seed: int, in_training: bool = False
) -> tuple[list[Episode], str]:
    """The episodes, and the protocol in words. Their seeds are odd, or even ``in_training``, as all of its are.

    Every episode that starts is played out, so short ones are not favoured.
    """
    rng = np.random.default_rng(seed)
    seeds = 2 * rng.choice(2**30, n_episodes, replace=False) + (not in_training)
    with closing(open_pool(environment, min(n_episodes, AT_ONCE))) as pool:
        check_fit(agent, pool)
        groups = np.split(seeds, range(AT_ONCE, n_episodes, AT_ONCE))
        return [episode for group in groups for episode in _play_together(agent, pool, group, rng)], pool.protocol


def check_fit(agent: QNetwork, pool: Pool) -> None:
    frame = agent.encode(pool.frames[:1])[0] if pool.sight.form == "pixels" else pool.frames[0]
    shape, form = frame.shape or (pool.sight.n_states,), "vector" if frame.ndim == 1 else pool.sight.form
    if (form, shape, pool.n_actions) != (agent.form, agent.shape, agent.n_actions):
        raise InputError(
            f"{agent.name} takes {agent.form} observations of shape {agent.shape} and has {agent.n_actions} actions, "
            f"but {pool.name} has {form} observations of shape {shape} and {pool.n_actions} actions."
        )


def greedy_steps(agent: QNetwork, pool: Pool, seeds: Array, rng: np.random.Generator) -> Iterator[dict[str, Array]]:
    """Start an episode for each seed, and yield each moment of those that are still going on."""
    copies = np.arange(len(seeds))
    for copy, seed in enumerate(seeds.tolist()):
        pool.start(copy, seed)
    stacks = agent.encode(pool.frames[copies])[:, None].repeat(agent.n_frames, 1)
    rewards, (terminated, capped) = np.zeros(len(copies)), np.zeros((2, len(copies)), bool)
    while True:
        values = agent.values(stacks)
        actions, going = values.argmax(1), ~(terminated | capped)
        yield {
            "copies": copies,
            "actions": actions,
            "rewards": np.sign(rewards) if agent.clip_rewards else rewards,
            "values": values.max(1) * ~terminated,
            "events": np.array(pool.events(copies), object),
            "states": pool.states[copies] if isinstance(pool, Herd) else np.zeros(len(copies), bool),
            "capped": capped,
        }
        if not len(copies := copies[going]):
            return
        rewards, terminated, capped = pool.step(copies, actions[going], rng)
        stacks = np.concatenate([stacks[going, 1:], agent.encode(pool.frames[copies])[:, None]], axis=1)


def _play_together(agent: QNetwork, pool: Pool, seeds: Array, rng: np.random.Generator) -> Iterator[Episode]:
    moments = list(progress(greedy_steps(agent, pool, seeds, rng), "Playing", pool.limit + 1))
    whole = {name: np.concatenate([moment[name] for moment in moments]) for name in moments[0]}
    for copy, seed in enumerate(seeds):
        own = {name: values[whole["copies"] == copy] for name, values in whole.items()}
        arrivals = own["rewards"][1:], own["values"].astype(float), own["events"][1:]
        yield Episode(int(seed), pool.returns[copy], own["capped"][-1], own["actions"][:-1], *arrivals, own["states"])
