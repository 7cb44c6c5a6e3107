"""Planning with a learned model, beside cached values, in a decision tree (Gläscher et al. 2010).

SARSA learns from reward prediction errors, which they found in ventral striatum. FORWARD learns
transitions from state prediction errors, which they found in intraparietal and lateral prefrontal
cortex. HYBRID chooses by a mixture of the two that shifts toward SARSA with practice.
"""

from typing import NamedTuple

import numpy as np

from whybrain.classic.action.tabular import Sarsa, Shape, Step
from whybrain.classic.policies import RANDOM, Policy
from whybrain.core import Array
from whybrain.data.environments import MarkovTask

DEPTH = 2  # choices in a trial


class Forward:
    """Learns T(s, a, s') and plans by Q = sum T (r(s') + max Q(s', .)).

    The state prediction error is 1 - T(s, a, s'). T(s, a, s') rises by rate times that error, and the
    other successors shrink by 1 - rate. ``final`` marks the states in which a trial ends.
    """

    def __init__(self, shape: Shape, learning_rate: float, final: Array) -> None:
        self.learning_rate, self.final = learning_rate, final
        self.transitions = np.full((*shape, shape[1]), 1 / shape[1])

    def learn(self, step: Step) -> Array:
        seen = step.animal, step.state, step.action, step.next_state
        error = 1 - self.transitions[seen]
        self.transitions[seen[:3]] *= 1 - self.learning_rate
        self.transitions[seen] += self.learning_rate
        return error

    def plan(self, state_rewards: Array) -> Array:
        """Action values, (n_animals, n_states, n_actions), given what arriving in each state pays."""
        values = np.zeros(self.transitions.shape[:3])
        for _ in range(DEPTH):
            values = np.einsum("nsat,nt->nsa", self.transitions, state_rewards + ~self.final * values.max(2))
        return values


class TreeRun(NamedTuple):
    """Each is (n_subjects, n_trials, 2), for the two choices of a trial. Forced trials come first."""

    choices: Array
    common: Array  # whether the likelier successor followed
    state_errors: Array
    reward_errors: Array


def explore_then_choose(
    task: MarkovTask,
    n_subjects: int,
    rng: np.random.Generator,
    *,
    model_weight: float,
    weight_decay: float,
    n_trials: int,
    reward_rate: float,
    transition_rate: float,
    inverse_temperature: float,
) -> TreeRun:
    """``n_trials`` forced and unpaid, then the outcomes' values are taught, then ``n_trials`` free.

    Free trial t weighs FORWARD by model_weight exp(-weight_decay t), and SARSA by the rest. Rewards
    are divided by the largest.
    """
    shape, subjects = (n_subjects, task.n_states, task.n_actions), np.arange(n_subjects)
    taught = np.zeros(task.n_states)
    np.maximum.at(taught, task.next_state, task.reward / task.reward.max())
    forward = Forward(shape, transition_rate, np.isin(np.arange(task.n_states), task.next_state[task.ends]))
    sarsa = Sarsa(shape, reward_rate, discount=1.0)
    run = TreeRun(*(np.zeros((n_subjects, 2 * n_trials, DEPTH), kind) for kind in (int, bool, float, float)))
    for trial in range(2 * n_trials):
        free = trial >= n_trials
        policy, rewards = (Policy(inverse_temperature), taught) if free else (RANDOM, 0 * taught)
        weight = model_weight * np.exp(-weight_decay * max(trial - n_trials, 0))
        values = weight * forward.plan(rewards) + (1 - weight) * sarsa.values
        state = task.start(n_subjects, rng)
        action = policy.choose(values[subjects, state], rng)
        for stage in range(DEPTH):
            next_state, _, ended = task.step(state, action, rng)
            next_action = policy.choose(values[subjects, next_state], rng)
            step = Step(subjects, state, action, rewards[next_state], next_state, next_action, ended, ended)
            likeliest = task.next_state[state, action, task.probability[state, action].argmax(1)]
            events = action, next_state == likeliest, forward.learn(step), sarsa.learn(step)
            for record, event in zip(run, events, strict=True):
                record[:, trial, stage] = event
            state, action = next_state, next_action
    return run
