"""Real rats' escape latencies, beside simulated ones."""

from typing import Any

import numpy as np
import pandas as pd

from whybrain.classic.navigation import maze
from whybrain.core import Array, InputError, score
from whybrain.core.figures import Points
from whybrain.data.tables import require
from whybrain.experiments.fit.trials import OptionalTable, drop_missed
from whybrain.metrics.intervals import mean_interval

MOST_TRIALS, LONGEST_S = 1000, 1800
RAT_METRICS = {
    "cut_off": "The share of trials that ran to the time limit.",
    "rms_error_s": "The distance between the simulated and the real mean latency, over trials.",
    "rms_error_floor_s": "The distance expected of a perfect model, from the sampling error of both means.",
    "r2": "Variance of the real rats' mean latency, over trials, that the simulation explains with no fitting.",
}


def read_rats(data: OptionalTable, notes: list[str]) -> pd.DataFrame:
    """Latencies with one row a rat and one column a trial, counted from 1."""
    rows = drop_missed(data.read(text=["rat", "set"], numbers=["trial", "duration_s"], optional=["set"]), notes)
    trial, rat = rows["trial"], [name for name in ("set", "rat") if name in rows]
    require(
        rows["duration_s"], rows["duration_s"].between(0, LONGEST_S, "right"), f"a time of up to {LONGEST_S} seconds"
    )
    require(trial, trial.between(0, MOST_TRIALS - 1) & (trial % 1 == 0), f"a whole number below {MOST_TRIALS}")
    expected = "new for that rat. Count the trials on through the days, and add a column 'set' if rats share ids"
    require(trial, ~rows.duplicated([*rat, "trial"]), expected)
    latencies = rows.assign(trial=(trial + (trial.min() == 0)).astype(int)).pivot(
        index=rat, columns="trial", values="duration_s"
    )
    latencies = latencies.loc[:, latencies.count() > 1]
    if not latencies.mean().std() > 0:
        raise InputError("The comparison needs two trials that differ in latency, each swum by two rats or more.")
    return latencies


def compare_with_rats(
    real: pd.DataFrame, run: maze.Training, limit_s: float, model: str
) -> tuple[Points, list[dict[str, Any]]]:
    simulated: Array = run.latency_s[:, real.columns - 1]
    mean, low, high = np.array([mean_interval(real[trial].dropna()) for trial in real]).T
    squared = ((simulated.mean(0) - mean) ** 2).mean()
    floor = (real.sem() ** 2 + simulated.var(0) / len(simulated)).mean()
    scores = [
        score("rms_error_s", squared**0.5, model=model),
        score("rms_error_s", mean.std(), model="no learning (the rats' own mean)"),
        score("rms_error_floor_s", floor**0.5),
        score("r2", 1 - squared / mean.var(), model=model),
        score("cut_off", 1 - run.found[:, real.columns - 1].mean(), model=model),
        score("cut_off", (real >= 0.99 * limit_s).sum(axis=None) / real.count().sum(), model="real rats"),
    ]
    return Points(real.columns.to_numpy(), mean, "Real rats", low=low, high=high, colour="black"), scores
