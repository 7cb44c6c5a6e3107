"""Runs that differ only in their seeds, summed up by the interquartile mean."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Line, Panel, Points
from whybrain.metrics.interquartile import interquartile_mean
from whybrain.runs import Run

N_POINTS = 50  # on a learning curve
FRAMES = "Frames (thousands)"
MEANING = (
    "The interquartile mean of the runs' greedy returns: the mean of the middle half, with a bootstrap interval over "
    "runs. With fewer than about ten runs, that interval is too narrow."
)


def learning_curve(episodes: pd.DataFrame, frames: Array, column: str = "return") -> Array:
    """The mean over the episodes that ended since the last of ``frames``. Where none did, the last mean stands."""
    means = episodes[column].groupby(np.searchsorted(frames, episodes["frames"])).mean()
    return means.reindex(range(len(frames))).ffill().to_numpy(float)


def agents_in(folder: str | Path) -> list[Run]:
    """The finished runs of agents in a sweep's folder."""
    found = [path.parent for path in Path(folder).expanduser().glob("*/episodes.csv") if path.parent.name.isdecimal()]
    runs = map(Run.open, sorted(found, key=lambda path: int(path.name)))
    return [run for run in runs if run.record.status == "finished"]


def across_seeds(runs: Sequence[Run], returns: Sequence[float] | None = None, seed: int = 0) -> Result:
    """One score and one learning curve for each group of runs with the same settings.

    ``returns`` are by default those that the runs saved. A seed that comes twice in a group counts once.
    """
    if returns is None:
        returns = [pd.read_csv(run.folder / "scores.csv").query("metric == 'return'")["value"].iloc[0] for run in runs]
    groups: dict[str, dict[int, tuple[Run, float]]] = {}
    for label, run, earned in zip(_differences([run.record.config for run in runs]), runs, returns, strict=True):
        groups.setdefault(label, {})[run.record.seed] = run, earned
    rng, scores, curves, dots = np.random.default_rng(seed), [], [], []
    for colour, (label, group) in enumerate(groups.items()):
        members, earned = zip(*group.values(), strict=True)
        middle, low, high = map(float, interquartile_mean(earned, rng))
        scores.append(score("return_iqm", middle, low, high, model=label, n_runs=len(group)))
        tables = [pd.read_csv(run.folder / "episodes.csv") for run in members]
        frames = np.linspace(0, np.concatenate([[1], *(table["frames"] for table in tables)]).max(), N_POINTS + 1)[1:]
        each = np.array([learning_curve(table, frames) for table in tables])
        centre, below, above = interquartile_mean(np.where(np.isnan(each).any(0), np.nan, each), rng)
        curves.append(Line(frames / 1000, centre, label, low=below, high=above, colour=colour))
        dots += [
            Points([label] * len(earned), earned, colour="grey"),
            Points([label], [middle], low=[low], high=[high], colour=colour),
        ]
    caption = "The interquartile mean over seeds, with its 95% bootstrap interval. Each grey dot is one run."
    panels = [Panel(curves, x=FRAMES, y="Return while training"), Panel(dots, y="Greedy return")]
    summary = f"{len(runs)} runs, grouped by their settings, so that those in a group differ only in their seeds."
    figure = Figure("seeds", "Across seeds", caption, panels)
    return Result("Agents across seeds", summary, score_table(scores), [figure], metrics={"return_iqm": MEANING})


def _differences(configs: Sequence[Mapping[str, Any]]) -> list[str]:
    """A label for each config, from the settings in which they are not all alike."""
    flat: list[dict[Any, Any]] = [
        pd.json_normalize(dict(config)).to_dict("records")[0] if config else {} for config in configs
    ]
    keys = sorted({key for each in flat for key in each})
    varied = [key for key in keys if len({json.dumps(each.get(key)) for each in flat}) > 1]
    return [" ".join(f"{key}={each.get(key)}" for key in varied) or "dqn" for each in flat]
