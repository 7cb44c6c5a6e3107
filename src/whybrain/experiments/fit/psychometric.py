"""Psychometric curves for each subject and condition of a table."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from whybrain.classic import fitting
from whybrain.classic.inference.psychometric import Curves, Shape
from whybrain.core import Array, InputError, Result, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points
from whybrain.data.numerals import is_number, readings
from whybrain.data.tables import require
from whybrain.experiments.fit.shared import DEFAULT_FIT, MOST_IN_HEADLINE, FitSettings, report_fit
from whybrain.experiments.fit.trials import NO_TABLE, Groups, OptionalTable, as_binary, drop_missed
from whybrain.metrics.information_estimates import equal_count_levels
from whybrain.metrics.intervals import proportion_interval

KEYS = ("subject", "condition")
N_STARTS = 4
MOST_TRIALS = 2_000_000
MOST_PANELS, MOST_CURVES, MOST_WITH_INTERVALS = 12, 8, 3  # drawn; the table holds every fit


def fit_psychometric(
    data: OptionalTable = NO_TABLE,
    shape: Shape = "normal",
    guess: float | Literal["lapse"] | None = None,
    lapse: float | None = None,
    fit: FitSettings = DEFAULT_FIT,
    seed: int = 0,
) -> Result:
    """Columns: stimulus; response, or n_yes and n_trials; and perhaps subject and condition.

    ``guess`` is the curve's floor: 0.5 for correct answers among two alternatives. By default the floor is the
    lapse rate, and data that do not come down that far are refused. ``lapse`` is fitted unless it is given.
    """
    notes: list[str] = []
    trials = _read(data, notes) if data.given else _design()
    groups = Groups.of(trials, KEYS)
    stimuli, yes = groups.pad(trials["stimulus"]), groups.pad(trials["response"], False)
    if len(flat := np.flatnonzero(np.nanmin(stimuli, axis=1) == np.nanmax(stimuli, axis=1))):
        raise InputError(f"A curve needs two or more stimulus levels, but there is one for {groups.name(flat[0])}.")
    curves, planted = Curves(stimuli, yes, shape, None if guess == "lapse" else guess, lapse), None
    if data.given:
        curves = replace(curves, falling=(falling := _falling(stimuli, yes)))
        if falling.any():
            notes.append(f"These curves fall as the stimulus grows: {groups.listed(falling)}.")
        if guess is None:
            _refuse_a_high_floor(curves)
    else:
        rng = np.random.default_rng(seed)
        ranges = [(3.5, 6.5), (0.25, 0.6) if shape == "weibull" else (0.6, 1.6), (0.005, 0.05)]
        low, high = np.transpose(ranges)
        planted = rng.uniform(low, high, (len(groups), 3))[:, : 3 if lapse is None else 2]
        curves = curves.simulate(planted, np.arange(len(groups)), rng)

    report = report_fit(
        shape,
        curves.likelihood(),
        groups.labels,
        fit,
        seed,
        simulate=lambda values, subjects, rng: curves.simulate(values, subjects, rng).likelihood(),
        planted=planted,
        starts=curves.starts(fit.starts or N_STARTS, seed),
    )
    thresholds = report.fitted["threshold"]
    if (outside := (thresholds < np.nanmin(stimuli, 1)) | (thresholds > np.nanmax(stimuli, 1))).any():
        notes.append(f"The threshold lies beyond the stimuli tested for: {groups.listed(outside)}.")
    found = (
        f"is {thresholds[0]:.4g}" if len(groups) == 1 else f"runs from {thresholds.min():.4g} to {thresholds.max():.4g}"
    )
    shown_first = report.scores if len(report.scores) <= MOST_IN_HEADLINE else report.medians
    return Result(
        "Psychometric curves" + ("" if data.given else " (simulated)"),
        f"Over {len(trials):,} trials in {len(groups)} curve{'s' * (len(groups) > 1)}, the threshold {found}. "
        f"parameters.csv holds each fit.{data.caveat}",
        score_table([*report.medians, *report.totals, *report.scores]),
        [_figure(curves, groups, report.fitted.values), *report.figures],
        metrics={
            "threshold": "The stimulus at which the curve is halfway up; in a comparison, the point of equality.",
            "width": "The curve's scale: an SD (normal), 1 / slope in log odds (logistic), or 1 / exponent (Weibull).",
            "lapse": "How often the wrong answer is given to the easiest stimuli.",
            **report.metrics,
        },
        notes=[*notes, *report.notes],
        tables={"parameters": report.table},
        headline=score_table([*shown_first, *report.totals]),
    )


def binned_choices(stimuli: Array, yes: Array, colour: int, n_bins: int = 12) -> Points:
    """The share of yes at each stimulus level, or in equally full bins where there are many levels."""
    levels = equal_count_levels(stimuli, n_bins)
    counts = np.bincount(levels)
    share, low, high = proportion_interval(np.bincount(levels, yes), counts)
    return Points(np.bincount(levels, stimuli) / counts, share, low=low, high=high, colour=colour)


def _read(data: OptionalTable, notes: list[str]) -> pd.DataFrame:
    totals = ["n_yes", "n_trials"]
    trials = data.read_mixed(
        notes, either=["response"], text=KEYS, numbers=["stimulus", *totals], optional=[*KEYS, "response", *totals]
    )
    if "response" in trials and "n_yes" not in data.columns:
        trials = drop_missed(trials.drop(columns=totals, errors="ignore"), notes)
        return trials.assign(response=as_binary(trials["response"]))
    if not set(totals) <= set(trials):
        raise InputError(
            f"{data.source} has no column 'response' (1 or 0 on each trial), nor both 'n_yes' and 'n_trials'. "
            "Name the right one with data.columns.response=NAME."
        )
    trials = drop_missed(trials.drop(columns="response", errors="ignore"), notes)
    n_yes, n_trials = trials["n_yes"], trials["n_trials"]
    require(n_trials, (n_trials >= 1) & (n_trials % 1 == 0), "a whole number above 0")
    require(n_yes, (n_yes >= 0) & (n_yes <= n_trials) & (n_yes % 1 == 0), "a whole number from 0 to n_trials")
    if n_trials.sum() > MOST_TRIALS:
        raise InputError(f"n_trials sums to {n_trials.sum():,.0f}, past the limit of {MOST_TRIALS:,}.")
    trials = trials.loc[trials.index.repeat(n_trials.astype(int))]
    return trials.assign(response=trials.groupby(level=0).cumcount().to_numpy() < trials["n_yes"].to_numpy())


def _design() -> pd.DataFrame:
    cells = pd.MultiIndex.from_product(
        [list("123456"), ["A", "B"], np.arange(1.0, 10).repeat(40)], names=[*KEYS, "stimulus"]
    )
    return cells.to_frame(index=False).assign(response=False)


def _falling(stimuli: Array, yes: Array) -> Array:
    """Curves go the way of the majority, unless their own trials clearly say otherwise."""
    centred = np.nan_to_num(stimuli - np.nanmean(stimuli, axis=1, keepdims=True))
    trend = (centred * yes).sum(axis=1) / (np.linalg.norm(centred, axis=1) / 2)  # at most a z-score
    return np.where(np.abs(trend) > 2.5, trend, trend.sum()) < 0


def _refuse_a_high_floor(curves: Curves) -> None:
    """Correct answers never fall below chance, and a curve from 0 to 1 would put their threshold too low."""
    assert curves.falling is not None
    rising = np.where(curves.falling[:, None], -curves.stimuli, curves.stimuli)
    floor = curves.yes[rising <= np.nanquantile(rising, 0.2, axis=1, keepdims=True)].mean()

    def total(guess: float | None) -> float:
        return fitting.fit(replace(curves, guess=guess).likelihood(), curves.starts(2)).log_likelihood.sum()

    if floor > 0.4 or (floor > 0.15 and total(0.25) > total(None)):
        raise InputError(
            f"Even at the weakest stimuli, {floor:.0%} of responses are 1. If 1 means correct, give the chance level: "
            "guess=0.5 for two alternatives, guess=0.25 for four. If the curve should run from 0 to 1, add guess=lapse."
        )


def _figure(curves: Curves, groups: Groups, values: Array) -> Figure:
    labels = groups.labels.reindex(columns=list(KEYS), fill_value="")
    conditions = sorted(labels["condition"].unique(), key=_numbers_first)
    labels["colour"] = labels["condition"].map(conditions.index)
    panels = []
    for subject, own in list(labels.groupby("subject", sort=False))[:MOST_PANELS]:
        marks: list[Mark] = []
        for index, _, condition, colour in own.sort_values("colour").head(MOST_CURVES).itertuples():
            seen = np.isfinite(curves.stimuli[index])
            stimuli = curves.stimuli[index, seen]
            grid = np.linspace(stimuli.min(), stimuli.max(), 200)
            fitted = curves.p_yes(values[[index]], np.array([index]), grid)[0]
            dots = binned_choices(stimuli, curves.yes[index, seen], colour)
            marks.append(Line(grid, fitted, condition, colour=colour))
            marks.append(dots if len(own) <= MOST_WITH_INTERVALS else replace(dots, low=None, high=None))
        panels.append(
            Panel(
                marks,
                title=f"Subject {subject}" if subject else "",
                x="Stimulus",
                y="P(response = 1)",
                y_limits=(-0.02, 1.02),
            )
        )
    caption = (
        "Lines are the fits, and dots the share of responses that were 1, with 95% intervals where a panel has up to "
        f"{MOST_WITH_INTERVALS} conditions. At most {MOST_PANELS} subjects and {MOST_CURVES} conditions are drawn."
    )
    return Figure("psychometric", "Responses and fitted curves", caption, panels, columns=2 if len(panels) == 4 else 3)


def _numbers_first(label: str) -> tuple[float, str]:
    return min(readings(label).values()) if is_number(label) else np.inf, label
