"""An observer's prior over speed, read from judgements of which stimulus is faster."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from whybrain.classic import fitting
from whybrain.classic.inference.psychometric import Curves
from whybrain.classic.inference.speed import SPEED_OFFSET, SpeedTrials, log_speed
from whybrain.core import Array, InputError, Result, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Reference
from whybrain.data.tables import require
from whybrain.experiments.fit.psychometric import binned_choices
from whybrain.experiments.fit.shared import DEFAULT_FIT, MOST_IN_HEADLINE, FitSettings, report_fit
from whybrain.experiments.fit.trials import NO_TABLE, Groups, OptionalTable, as_binary, drop_missed
from whybrain.experiments.means import mean_score
from whybrain.metrics.intervals import mean_interval

SPEEDS, CONTRASTS = ["reference_speed", "test_speed"], ["reference_contrast", "test_contrast"]
CONDITION = ["subject", "reference_speed", *CONTRASTS]
PRIOR, BASELINE = "speed prior", "a curve per condition"
N_STARTS = 3
FEWEST_FOR_A_CURVE = 20  # trials
MOST_DRAWN = 8  # observers

MEANINGS = {
    "held_out_per_trial": "Log-probability of a trial that was not fitted, in nats. Guessing gives -0.693.",
    "held_out_gain": "How much higher that is for the prior than for a separate psychometric curve in each condition.",
    "matched_speed_ratio": "How many times faster the fainter stimulus must move to seem equal, by those curves.",
    "prior_slope": "The log prior's mean slope in log speed. Below 0, slow speeds are favoured.",
    "prior_tilt": "Half of how much that slope rises from the slowest reference speed to the fastest.",
    "prior_bend": "How much higher it is at both ends than on average.",
    "noise": "The SD of a measurement of log speed, at the middle contrast and speed.",
    "contrast_exponent": "Noise goes as contrast to minus this power.",
    "speed_exponent": "Noise goes as (speed + offset) to this power.",
    "lapse": "How often the wrong answer is given to the easiest pairs.",
}


def fit_speed_prior(
    data: OptionalTable = NO_TABLE,
    speed_offset: PositiveFloat = SPEED_OFFSET,
    fit: FitSettings = DEFAULT_FIT,
    seed: int = 0,
) -> Result:
    """Columns: reference_speed, reference_contrast, test_speed, test_contrast, test_faster; perhaps subject.

    Speeds are in deg/s. For other units, give 0.3 deg/s in those units as ``speed_offset``.
    """
    rng = np.random.default_rng(seed)
    notes: list[str] = []
    trials = _read(data, speed_offset, notes) if data.given else _design()
    observers, planted = Groups.of(trials, ["subject"]), None
    judgements = SpeedTrials(
        log_speed([observers.pad(trials[name]) for name in SPEEDS], speed_offset),
        np.array([observers.pad(trials[name]) for name in CONTRASTS]),
        observers.pad(trials["test_faster"], False),
    )
    if not data.given:
        planted = rng.uniform(
            [-9, -1, -2, 0.13, 0.2, -0.15, 0.005], [-2, 3, 2, 0.22, 0.4, 0.05, 0.03], (len(observers), 7)
        )
        judgements = judgements.simulate(planted, np.arange(len(observers)), rng)
        trials["test_faster"] = observers.unpad(judgements.test_faster)

    # Both models are tested on the same folds, which are dealt within each condition.
    conditions = Groups.of(trials, CONDITION)
    folds = conditions.unpad(fitting.deal_folds(conditions.pad(np.ones(len(trials), bool), False), fit.folds, rng))
    trials["fold"] = (folds + conditions.group) % max(fit.folds, 1)
    report = report_fit(
        PRIOR,
        judgements.likelihood(),
        observers.labels,
        fit,
        seed,
        simulate=lambda values, subjects, rng: judgements.simulate(values, subjects, rng).likelihood(),
        planted=planted,
        starts=N_STARTS,
        folds=observers.pad(trials["fold"], 0),
    )
    if report.held_out is not None:
        trials[PRIOR] = observers.unpad(report.held_out)
    trials, curves = _fit_each_condition(trials, speed_offset, fit, seed)

    values, slopes = report.fitted.values, report.fitted["prior_slope"]
    findings = [
        row
        for subject, own in trials.groupby("subject", sort=False)
        for row in _compare(own, curves[curves["subject"] == subject], subject)
        if len(observers) > 1
    ]
    overall = _compare(trials, curves, "all")
    ratio = overall[0]["value"]
    summary = [
        f"The fitted prior favours slow speeds for {(slopes < 0).sum()} of {len(observers)} observers.",
        *([f"The fainter of two stimuli must move {ratio:.2f} times as fast to seem equal."] if ratio > 0 else []),
        *(
            f"With {values.shape[1]} parameters for each observer, the model predicts held-out trials "
            f"{abs(row['value']):.3f} nats a trial {'better' if row['value'] > 0 else 'worse'} than {len(curves)} "
            "separate psychometric curves do."
            for row in overall
            if row["metric"] == "held_out_gain" and np.isfinite(row["value"])
        ),
    ]
    return Result(
        "The prior over speed" + ("" if data.given else " (simulated)"),
        " ".join(summary) + data.caveat,
        score_table([*overall, *findings, *report.totals, *report.scores]),
        [*_figures(judgements, values, trials, curves, speed_offset), *report.figures],
        metrics=MEANINGS | report.metrics,
        notes=[
            *notes,
            *report.notes,
            f"Conditions with under {FEWEST_FOR_A_CURVE} trials get no curve, and are left out of comparisons.",
        ],
        tables={"parameters": report.table, "conditions": curves},
        headline=score_table([*overall, *(row for row in report.scores if row["metric"] == "prior_slope")]).head(
            MOST_IN_HEADLINE
        ),
    )


def _read(data: OptionalTable, offset: float, notes: list[str]) -> pd.DataFrame:
    trials = data.read_mixed(
        notes, either=["test_faster"], text=["subject"], numbers=[*SPEEDS, *CONTRASTS], optional=["subject"]
    )
    trials = drop_missed(trials, notes)
    for speed, contrast in zip(SPEEDS, CONTRASTS, strict=True):
        # A staircase may step just past a standstill, where log speed is still defined.
        require(trials[speed], trials[speed] > -offset / 4, "a speed: leave out the sign of its direction")
        require(trials[contrast], trials[contrast] > 0, "a contrast above 0")
    trials = trials.assign(test_faster=as_binary(trials["test_faster"]), subject=trials.get("subject", "1"))
    for subject, own in trials.groupby("subject", sort=False):
        if (own["reference_contrast"] == own["test_contrast"]).all():
            raise InputError(f"Subject {subject} never compared two different contrasts, so no prior can be seen.")
        difference = own["test_speed"] - own["reference_speed"]
        if own["test_faster"][difference > 0].mean() < own["test_faster"][difference < 0].mean():
            raise InputError(
                f"For subject {subject}, test_faster is 1 more often when the test is slower. Is it reversed?"
            )
    return trials


def _design() -> pd.DataFrame:
    levels = [list("1234"), [0.5, 2.5, 12], [0.075, 0.5], [0.05, 0.2, 0.8], np.geomspace(0.4, 2.5, 9).repeat(12)]
    trials = pd.MultiIndex.from_product(levels, names=[*CONDITION, "test_speed"]).to_frame(index=False)
    return trials.assign(test_speed=trials["test_speed"] * trials["reference_speed"], test_faster=False)


def _fit_each_condition(
    trials: pd.DataFrame, offset: float, settings: FitSettings, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials with their held-out scores under the baseline, and each condition's curve."""
    tested = trials.groupby(CONDITION)["test_speed"]
    kept = trials[(tested.transform("size") >= FEWEST_FOR_A_CURVE) & (tested.transform("nunique") > 1)]
    if kept.empty:
        return trials.assign(**{BASELINE: np.nan}), kept[CONDITION].assign(matched_speed=np.nan)
    conditions = Groups.of(kept, CONDITION)
    curves = Curves(log_speed(conditions.pad(kept["test_speed"]), offset), conditions.pad(kept["test_faster"], False))
    likelihood, starts = curves.likelihood(), curves.starts(settings.starts or N_STARTS, seed)
    fitted = fitting.fit(likelihood, starts)
    if settings.folds:
        scores = conditions.unpad(fitting.held_out(likelihood, conditions.pad(kept["fold"], 0), starts))
        trials = trials.assign(**{BASELINE: pd.Series(scores, kept.index)})
    # A curve that never crosses a half says only that the match lies beyond the speeds tested.
    equal_at = np.clip(fitted["threshold"], np.nanmin(curves.stimuli, axis=1), np.nanmax(curves.stimuli, axis=1))
    table = conditions.labels.assign(
        matched_speed=offset * np.expm1(equal_at), width=fitted["width"], lapse=fitted["lapse"]
    )
    return trials, table.assign(n_trials=fitted.n_trials, log_likelihood=fitted.log_likelihood)


def _log_matches(curves: pd.DataFrame) -> pd.DataFrame:
    """Each curve's log of matched over reference speed, beside its ratio of contrasts."""
    moving = curves[(curves["reference_speed"] > 0) & (curves["matched_speed"] > 0)]
    return moving.assign(
        shift=np.log(moving["matched_speed"] / moving["reference_speed"]),
        contrast_ratio=moving["test_contrast"] / moving["reference_contrast"],
    )


def _compare(trials: pd.DataFrame, curves: pd.DataFrame, subject: str) -> list[dict[str, Any]]:
    undefined: dict[str, Any] = {"subject": subject, "note": f"no such condition has {FEWEST_FOR_A_CURVE} trials"}
    unequal = _log_matches(curves).query("contrast_ratio != 1")
    if len(unequal):
        ratio = np.exp(mean_interval(unequal["shift"] * np.sign(1 - unequal["contrast_ratio"])))
        rows = [score("matched_speed_ratio", *ratio, model=BASELINE, subject=subject)]
    else:
        rows = [score("matched_speed_ratio", np.nan, model=BASELINE, **undefined)]
    if PRIOR not in trials:
        return rows
    if (both := trials.dropna(subset=BASELINE)).empty:
        alone = mean_score("held_out_per_trial", trials[PRIOR], model=PRIOR, subject=subject)
        return [*rows, alone, score("held_out_gain", np.nan, model=PRIOR, **undefined)]
    rows += [mean_score("held_out_per_trial", both[model], model=model, subject=subject) for model in (PRIOR, BASELINE)]
    return [*rows, mean_score("held_out_gain", both[PRIOR] - both[BASELINE], model=PRIOR, subject=subject)]


def _figures(
    judgements: SpeedTrials, values: Array, trials: pd.DataFrame, curves: pd.DataFrame, offset: float
) -> list[Figure]:
    priors = []
    shifts: list[Mark] = []
    choices = []
    span = max(trials["reference_speed"].min(), offset / 100) / 2, max(trials["reference_speed"].max(), offset) * 2
    for observer, (subject, own) in enumerate(list(trials.groupby("subject", sort=False))[:MOST_DRAWN]):
        places, log_prior = judgements.log_prior(values[observer], observer)
        prior: list[Mark] = [
            Line(offset * np.expm1(np.maximum(places, 0.01)), log_prior, colour=observer),
            Reference(0),
        ]
        priors.append(
            Panel(prior, title=f"Subject {subject}", x="Speed (deg/s)", y="Log prior", log_x=True, x_limits=span)
        )
        matches = _log_matches(curves[curves["subject"] == subject]).groupby("contrast_ratio")["shift"].mean()
        shifts.append(Line(matches.index, np.exp(matches), style="marked", colour=observer))

        seen = np.isfinite(judgements.log_speeds[0, observer])
        speeds, contrasts = judgements.log_speeds[:, [observer]], judgements.contrasts[:, [observer]]
        predicted = judgements.p_faster(values[[observer]], np.array([observer]), speeds, contrasts)[0, seen]
        difference = np.diff(speeds[:, 0, seen], axis=0)[0]
        marks: list[Mark] = [Reference(0.5), Reference(0, axis="x")]
        fainter = np.sign(own["reference_contrast"] - own["test_contrast"]).to_numpy()
        for colour, (name, chosen) in enumerate({"test stronger": fainter < 0, "test fainter": fainter > 0}.items()):
            if chosen.any():
                model = binned_choices(difference[chosen], predicted[chosen], colour)
                answers = binned_choices(difference[chosen], own["test_faster"].to_numpy()[chosen], colour)
                marks += [Line(model.x, model.y, name, colour=colour), answers]
        choices.append(
            Panel(marks, title=f"Subject {subject}", x="Test - reference, in log speed", y="P(test seems faster)")
        )
    panels = [
        *priors,
        Panel(
            [*shifts, Reference(1, "no bias")],
            title="Matched speeds",
            x="Test contrast / reference contrast",
            y="Matched / reference speed",
            log_x=True,
        ),
    ]
    return [
        Figure(
            "prior",
            "Priors, and the bias that reveals them",
            "A falling prior (a density over log speed) favours slow speeds. Its steepness is the bias over "
            "the change in noise with contrast, so it is barely known where noise hardly changes: see the interval "
            "of prior_slope. The last panel uses no prior, only a psychometric curve in each condition, with each "
            "subject in the same colour: above 1, a test had to move faster to seem equal.",
            panels,
        ),
        Figure(
            "choices",
            "Judgements and the fitted observer",
            "Dots are answers, pooled over reference speeds, and lines are the model's prediction for the same "
            f"trials. At most {MOST_DRAWN} observers are drawn.",
            choices,
            columns=2 if len(choices) <= 4 else 3,
        ),
    ]
