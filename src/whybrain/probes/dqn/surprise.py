"""An agent's TD error around events, lined up as a dopamine neuron's spikes would be (Schultz et al. 1997)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Line, Panel, Reference
from whybrain.metrics.intervals import mean_interval
from whybrain.probes.dqn.play import Episode

LAGS = np.arange(-8, 9)
MOST_EVENTS = 8


def event_errors(episodes: Sequence[Episode], discount: float) -> dict[str, Array]:
    """For each kind of event, the mean TD error at ``LAGS`` in each episode that has it: (n_episodes, n_lags).

    Where the environment names no events, rare rewards serve. Lags outside an episode are NaN.
    """
    names = [episode.events for episode in episodes]
    if not any(any(events) for events in names):
        if np.concatenate([episode.rewards > 0 for episode in episodes]).mean() > 0.25:
            return {}
        names = [np.where(episode.rewards > 0, "reward", "") for episode in episodes]
    found: dict[str, list[Array]] = {}
    for episode, events in zip(episodes, names, strict=True):
        errors = np.pad(episode.td_errors(discount), len(LAGS), constant_values=np.nan)
        for name in set(events) - {""}:
            around = np.ma.masked_invalid(errors[len(LAGS) + (events == name).nonzero()[0][:, None] + LAGS])
            found.setdefault(str(name), []).append(around.mean(0).filled(np.nan))
    return {name: np.array(found[name]) for name in sorted(found)[:MOST_EVENTS]}


def surprise(played: dict[str, Sequence[Episode]], discount: float, name: str) -> list[Result]:
    """``played`` holds the agent's episodes under ``""``, and any others to compare under their labels."""
    errors = {label: event_errors(episodes, discount) for label, episodes in played.items()}
    if not errors[""]:
        return []
    lines = {
        event: [_line(each[event], label or "this agent") for label, each in errors.items() if event in each]
        for event in errors[""]
    }
    least = max(abs(episode.rewards).max() for episode in played[""]) / 4  # so that errors of nearly 0 look it
    reach = 1.15 * max(least, *(np.nanmax(np.abs(line.y)) for group in lines.values() for line in group)) or 1
    axes: dict[str, Any] = {"x": "Steps from the event", "y": "TD error", "y_limits": (-reach, reach)}
    panels = [Panel([*lines[event], Reference(0), Reference(0, axis="x")], title=event, **axes) for event in lines]
    scores = [
        score("td_error", *map(float, mean_interval(own[:, LAGS == 0][:, 0])), model=name, event=event)
        for event, own in errors[""].items()
    ]
    caption = (
        "The TD error is how much better a step went than the agent expected. Dopamine neurons burst at a reward "
        "that comes unannounced, and at a cue that foretells one. They hardly answer a foretold reward, and dip "
        "when it is left out. Bands are 95% intervals over episodes."
    )
    figure = Figure("td_errors", "The TD error around events", caption, panels, columns=4 if len(panels) == 4 else 3)
    meaning = {"td_error": "Reward plus the discounted next value, less the value before, at the step of the event."}
    return [Result("", "", score_table(scores), [figure], metrics=meaning)]


def _line(errors: Array, label: str) -> Line:
    at_lags = [column[np.isfinite(column)] for column in errors.T]
    mean, low, high = np.array([mean_interval(values) if len(values) else [np.nan] * 3 for values in at_lags]).T
    return Line(LAGS, mean, label, low=low, high=high, style="marked")
