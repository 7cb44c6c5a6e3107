"""What every maximum-likelihood fit offers and reports, whatever its model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from whybrain.classic import fitting
from whybrain.classic.fitting import Fit, Likelihood
from whybrain.core import Array, score
from whybrain.core.figures import Figure, Line, Mark, Panel, Points

FEWEST_FOR_RECOVERY = 20  # simulated subjects
MOST_IN_HEADLINE = 15  # scores

METRICS = {
    "log_likelihood": "Log-probability of the data at the best parameters, in nats. Higher is better.",
    "held_out_log_likelihood": "The same, when each trial is scored by parameters fitted without it.",
    "aic": "2 x parameters - 2 x log-likelihood. Lower is better.",
    "bic": "Parameters x ln(trials) - 2 x log-likelihood. Lower is better.",
}
RECOVERY_METRICS = {
    "recovery_error": "Median distance of a fitted parameter from the value planted in simulated data.",
    "recovery_r": "Correlation between planted and fitted values.",
}


@dataclass(frozen=True)
class FitSettings:
    """The ``fit.*`` settings."""

    starts: PositiveInt | None = None  # by default, as many as the model needs
    folds: NonNegativeInt = 5  # for the held-out likelihood; 0 skips it
    intervals: bool = True  # each parameter's 95% profile-likelihood interval
    recover: bool = False  # simulate data from the fitted parameters, and see whether a fit finds them again


DEFAULT_FIT = FitSettings()


@dataclass(frozen=True, eq=False)
class FitReport:
    """The parts of a ``Result`` that come from one fit."""

    fitted: Fit
    table: pd.DataFrame  # one row a subject: labels, parameters with intervals, likelihoods, criteria
    totals: list[dict[str, Any]]  # scores summed over subjects
    medians: list[dict[str, Any]]  # of each parameter, over subjects
    scores: list[dict[str, Any]]  # each subject's parameters, and their recovery
    held_out: Array | None  # (n_subjects, n_trials)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def metrics(self) -> dict[str, str]:
        """The meanings of the scores that this fit has, but for its parameters."""
        present = {row["metric"] for row in (*self.totals, *self.scores)}
        return {name: meaning for name, meaning in (METRICS | RECOVERY_METRICS).items() if name in present}


def report_fit(
    model: str,
    likelihood: Likelihood,
    labels: pd.DataFrame,
    settings: FitSettings,
    seed: int,
    *,
    simulate: Callable[[Array, Array, np.random.Generator], Likelihood] | None = None,
    planted: Array | None = None,
    starts: int | Array = fitting.N_STARTS,
    folds: Array | None = None,
) -> FitReport:
    """Fit ``likelihood``, whose subjects are the rows of ``labels``, and do all that ``settings`` ask.

    ``simulate(values, subjects, rng)`` makes new data for each row of values, with that subject's design.
    ``planted`` holds the true parameters of simulated data. ``starts`` is the model's own number of
    starts, or each subject's values for them, and ``folds`` replaces the random folds.
    """
    starts = (settings.starts or starts) if isinstance(starts, int) else starts
    fitted = fitting.fit(likelihood, starts, seed)
    low, high = np.full((2, *fitted.values.shape), np.nan)
    if settings.intervals:
        low, high = fitting.profile_intervals(likelihood, fitted)
    measures = {"log_likelihood": fitted.log_likelihood, "aic": fitted.aic, "bic": fitted.bic}
    held_out = None
    if settings.folds:
        held_out = fitting.held_out(likelihood, settings.folds if folds is None else folds, starts, seed)
        measures["held_out_log_likelihood"] = held_out.sum(axis=1)

    table, scores = labels.copy(), []
    who = [row.to_dict() for _, row in labels.iterrows()]
    for index, name in enumerate(fitted.names):
        estimates = fitted[name], low[:, index], high[:, index]
        table[name], table[f"{name}_low"], table[f"{name}_high"] = estimates
        scores += [score(name, *values, model=model, **own) for own, *values in zip(who, *estimates, strict=True)]
    table = table.assign(n_trials=fitted.n_trials, **measures, converged=fitted.converged)
    totals = [score(name, values.sum(), model=model) for name, values in measures.items()]
    medians = [score(f"median_{name}", np.median(fitted[name]), model=model) for name in fitted.names]
    report = FitReport(fitted, table, totals, medians, scores, held_out, notes=_caveats(model, likelihood, fitted))

    recovery = None if planted is None else fitting.Recovery(fitted.names, planted, fitted.values)
    if settings.recover and simulate:
        subjects = np.tile(np.arange(len(labels)), -(-FEWEST_FOR_RECOVERY // len(labels)))
        first = starts if isinstance(starts, int) else starts[subjects]
        truth = fitted.values[subjects]
        recovery = fitting.recover(lambda values, rng: simulate(values, subjects, rng), truth, first, seed + 1)
    if recovery:
        report.scores.extend(recovery_scores(recovery, model))
        report.figures.append(recovery_figure(recovery))
    return report


def recovery_scores(recovery: fitting.Recovery, model: str) -> list[dict[str, Any]]:
    errors = np.median(np.abs(recovery.recovered - recovery.planted), axis=0)
    rows = []
    for name, error, correlation in zip(recovery.names, errors, recovery.correlation, strict=True):
        note = "the planted or refitted values are all alike" if np.isnan(correlation) else ""
        rows.append(score("recovery_error", error, model=model, parameter=name))
        rows.append(score("recovery_r", correlation, model=model, parameter=name, note=note))
    return rows


def recovery_figure(recovery: fitting.Recovery, dot: str = "one simulated data set") -> Figure:
    panels = []
    for name, planted, found in zip(recovery.names, recovery.planted.T, recovery.recovered.T, strict=True):
        span = [min(planted.min(), found.min()), max(planted.max(), found.max())]
        marks: list[Mark] = [Line(span, span, style="dashed", colour="grey"), Points(planted, found, colour=0)]
        panels.append(Panel(marks, title=name.replace("_", " "), x="Planted", y="Fitted"))
    caption = (
        f"Each dot is {dot}, and the dashed line is exact recovery. A parameter whose "
        "dots scatter widely is not pinned down by this many trials, and should not be interpreted."
    )
    return Figure("recovery", "Parameter recovery (simulated)", caption, panels, columns=parameter_columns(len(panels)))


def parameter_columns(n_parameters: int) -> int:
    """How many panels to put in a row, so that the last row is nearly full."""
    return 3 if n_parameters in (5, 6) else 4


def _caveats(model: str, likelihood: Likelihood, fitted: Fit) -> list[str]:
    notes = []
    if n_unfinished := (~fitted.converged).sum():
        notes.append(f"{n_unfinished} fits of the {model} model had not converged; the table marks them.")
    on_bounds = {
        parameter.name: (np.abs(parameter.to_unit(fitted[parameter.name]) - 0.5) > 0.5 - 1e-6).sum()
        for parameter in likelihood.parameters
    }
    if counts := [f"{name} in {count}" for name, count in on_bounds.items() if count]:
        notes.append(
            f"Of {len(fitted.values)} fits of the {model} model, some end on a bound: {', '.join(counts)}. "
            "An interval that ends on a bound is open on that side."
        )
    return notes
