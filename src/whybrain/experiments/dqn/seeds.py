"""Runs that differ only in their seeds, summed up by the interquartile mean."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Line, Panel, Points
from whybrain.experiments.sweeps import Sweep
from whybrain.metrics.interquartile import interquartile_mean
from whybrain.runs import Run
from whybrain.runs.results import read_scores, read_table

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


def are_agents(runs: Sequence[Run]) -> bool:
    return all((run.folder / "episodes.csv").exists() for run in runs)


def across_seeds(sweep: Sweep, returns: Sequence[float] | None = None, seed: int = 0) -> Result:
    """One score and one learning curve for each group of runs with the same settings.

    ``returns`` are by default those that the runs saved. A seed that comes twice in a group counts once.
    """
    runs = sweep.runs
    if returns is None:
        returns = [read_scores(run.folder).query("metric == 'return'")["value"].mean() for run in runs]
    groups: dict[str, dict[int, tuple[Run, float]]] = {}
    for label, run, earned in zip(sweep.labels(), runs, returns, strict=True):
        groups.setdefault(label or "dqn", {})[run.record.seed] = run, earned
    rng, scores, curves, dots = np.random.default_rng(seed), [], [], []
    for colour, (label, group) in enumerate(groups.items()):
        members, earned = zip(*group.values(), strict=True)
        middle, low, high = map(float, interquartile_mean(earned, rng))
        scores.append(score("return_iqm", middle, low, high, model=label, n_runs=len(group)))
        tables = [read_table(run.folder / "episodes.csv", ["frames", "return"]) for run in members]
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
