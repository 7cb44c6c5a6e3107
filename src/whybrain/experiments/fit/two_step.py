"""The hybrid learner, fitted to a table of two-step trials."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special

from whybrain.classic import fitting
from whybrain.classic.action import two_step as task
from whybrain.classic.action.bandit import MISSED
from whybrain.classic.action.two_step import TwoStepTrials, Variant
from whybrain.core import Array, InputError, Result, listed, score_table
from whybrain.core.figures import Figure
from whybrain.data.tables import require
from whybrain.experiments.action.model_based import STAY_METRICS, stay_panel, stay_scores
from whybrain.experiments.fit.choices import ChoiceTable, code, may_mean_missed
from whybrain.experiments.fit.shared import DEFAULT_FIT, FitSettings, report_fit
from whybrain.experiments.fit.subjects import parameter_figure, simulated_table
from whybrain.experiments.fit.trials import NO_TABLE, SIMULATED, OptionalTable

EVENTS = ("choice1", "state2", "choice2", "reward")
SIDES = "stim_1_left"
FEWEST_TRIALS, TRIALS_TO_CHECK_TRANSITIONS = 10, 500
N_SIMULATED, N_REPLICAS = 20, 10
MEANINGS = {
    "inverse_temperature": "How closely choices follow the values; 0 is random.",
    "learning_rate": "The share of each prediction error that is learned.",
    "trace_decay": "How much of the outcome's error reaches the first choice directly (lambda).",
    "model_based_weight": "The weight of planned against cached values (w): 0 is model-free, 1 model-based.",
    "choice_stickiness": "The value added to the first choice that was made last.",
    "key_stickiness": "The value added to the option on the side that was pressed last.",
}


def fit_two_step(
    data: OptionalTable = NO_TABLE,
    variant: Variant = "hybrid",
    fixed: dict[str, float] | None = None,
    common_probability: Annotated[float, Field(gt=0.5, lt=1)] = 0.7,
    missed: tuple[str, ...] | None = None,
    rewarded: str | None = None,
    fit: FitSettings = DEFAULT_FIT,
    seed: int = 0,
) -> Result:
    """Columns: subject, choice1, state2, choice2, reward; and perhaps trial, and stim_1_left for the sides.

    ``fixed`` holds parameters at given values: a ``model_based_weight`` of 0 is the model-free learner.
    ``missed`` and ``rewarded`` name codes, and are needed only where the table is ambiguous.
    """
    rng, fixed, planted = np.random.default_rng(seed), fixed or {}, None

    def likelihood(trials: TwoStepTrials) -> fitting.Likelihood:
        return task.likelihood(trials, variant).fixing(fixed)

    def play(values: Array, like: TwoStepTrials, rng: np.random.Generator) -> TwoStepTrials:
        return task.simulate(dict(zip(likelihood(like).names, values.T, strict=True)) | fixed, like, rng)

    if not data.given:
        design = replace(task.blank_trials(N_SIMULATED), common_probability=common_probability)
        planted = fitting.draw(likelihood(design).parameters, N_SIMULATED, rng)
        made = play(planted, design, rng)
        data, missed, rewarded = simulated_table({name: getattr(made, name) for name in EVENTS}), None, None
    table = ChoiceTable.read(data, EVENTS, [SIDES])
    trials = read_trials(table, common_probability, missed, rewarded)
    report = report_fit(
        variant,
        likelihood(trials),
        table.subjects.labels,
        fit,
        seed,
        simulate=lambda values, subjects, rng: likelihood(play(values, trials.of(subjects), rng)),
        planted=planted,
        starts=task.starts(likelihood(trials), fit.starts or fitting.N_STARTS, seed),
    )
    fitted, stays = report.fitted, task.stay_probabilities(trials)
    replicas = np.array([task.stay_probabilities(play(fitted.values, trials, rng)) for _ in range(N_REPLICAS)])
    predicted = np.ma.masked_invalid(replicas).mean(0).filled(np.nan)
    panels = [stay_panel("Data" if planted is None else "Simulated data", stays), stay_panel("Fitted model", predicted)]
    caption = (
        "How often the first choice is repeated, with 95% intervals over subjects. An effect of reward alone is "
        "model-free; one that reverses after rare transitions is model-based. The model plays new trials with "
        "each subject's fitted parameters."
    )
    signals = task.signals(dict(zip(fitted.names, fitted.values.T, strict=True)) | fixed, trials)
    overall = [*stay_scores(stays), *report.medians, *report.totals]
    return Result(
        "The two-step task, fitted" + " (simulated)" * (planted is not None),
        f"The {variant} model was fitted to {trials.completed.sum():,} trials of {len(stays)} subjects, by maximum "
        "likelihood. parameters.csv holds each subject's fit, and regressors.csv each trial's values and prediction "
        f"errors. {SIMULATED * (planted is not None)}".strip(),
        score_table([*overall, *report.scores]),
        [Figure("stay", "Repeating the first choice", caption, panels), parameter_figure(fitted), *report.figures],
        metrics=STAY_METRICS | {name: MEANINGS[name.rstrip("_12")] for name in fitted.names} | report.metrics,
        notes=[*table.notes, *report.notes],
        tables={
            "parameters": report.table.assign(**dict(zip(STAY_METRICS, stays.T, strict=True))),
            "regressors": table.regressors({"common": np.where(trials.completed, trials.common, np.nan), **signals}),
        },
        headline=score_table(overall),
    )


def read_trials(
    table: ChoiceTable,
    common_probability: float = 0.7,
    missed: tuple[str, ...] | None = None,
    rewarded: str | None = None,
) -> TwoStepTrials:
    """Decode the table. Which option is called which does not matter to the model."""

    def decode(name: str, rows: pd.Series) -> pd.Series:
        return _two_options(table.codes[name][rows & ~table.blank(name)], missed, table.notes)

    def has(decoded: pd.Series) -> pd.Series:
        return pd.Series(table.codes.index.isin(decoded.index), table.codes.index)

    choice1 = decode("choice1", ~table.unanswered())
    state2 = decode("state2", has(choice1))
    # Some labs number the second choices 1 to 4, so each state has its own two codes.
    choice2 = pd.concat([decode("choice2", has(state2[state2 == state])) for state in (0, 1)])
    completed = has(choice2)
    table.require_trials(completed, FEWEST_TRIALS)
    reward = _scaled(table.rewards(completed, rewarded), table.notes)
    left = None
    if SIDES in table.codes:
        require(table.codes[SIDES][completed], ~table.blank(SIDES)[completed], "the option on the left")
        left = table.pad(_two_options(table.codes[SIDES][completed], (), table.notes), 0)
    events = table.pad(choice1[completed], MISSED), table.pad(state2, 0), table.pad(choice2, 0), table.pad(reward, 0.0)
    trials = TwoStepTrials(*events, left, common_probability)
    _require_transitions(trials)
    return trials


def _two_options(labels: pd.Series, missed: tuple[str, ...] | None, notes: list[str]) -> pd.Series:
    """0 and 1 for the two options. Further codes must be ``missed``, or else rare and usual for a miss."""
    if missed and labels.nunique() > 2:  # 0 may be a miss in one column and an option in another
        labels = labels[~labels.isin(list(map(code, missed)))]
    counts = labels.value_counts()
    for label, count in counts.iloc[2:].items():
        if not (missed is None and may_mean_missed(str(label)) and 2 * count < counts.iloc[1]):
            found = listed(f"{label} ({count} times)" for label, count in counts.items())
            raise InputError(
                f"{labels.name} must have two options, but has {found}; {label} is first on line "
                f"{labels.index[labels == label].min()}. If a code marks a missed trial, say so with missed=CODE."
            )
        if (note := f"In {labels.name}, the code {label} was read as a missed trial.") not in notes:
            notes.append(note)
    options = sorted(counts.index[:2])
    return labels[labels.isin(options)].map(options.index).astype(int)


def _scaled(rewards: pd.Series, notes: list[str]) -> pd.Series:
    """Rewards from 0 to 1, which is the scale of the model's parameters."""
    levels = rewards.value_counts().sort_index()
    if len(levels) == 3 and levels.min() < 0.1 * len(rewards):
        require(
            rewards, rewards != levels.idxmin(), "one of the two usual rewards. Leave a missed trial's reward empty"
        )
    low, high = levels.index[[0, -1]]
    if (low, high, len(levels)) != (0, 1, 2):
        notes.append(f"Rewards from {low:g} to {high:g} were scaled to 0 to 1; those above the mean count as rewarded.")
    return (rewards - low) / (high - low)


def _require_transitions(trials: TwoStepTrials) -> None:
    """Refuse a table whose second states do not depend on its first choices: a column is not what it seems."""
    choice, state = (np.ma.masked_array(own, ~trials.completed).anom(1) for own in (trials.choice1, trials.state2))
    chi_squared = choice.count(1) * (choice * state).sum(1) ** 2 / ((choice**2).sum(1) * (state**2).sum(1))
    enough = trials.completed.sum() >= TRIALS_TO_CHECK_TRANSITIONS
    if not chi_squared.count() or (enough and special.chdtrc(chi_squared.count(), chi_squared.sum()) > 0.001):
        raise InputError(
            "state2 does not depend on choice1, as it must in this task. choice1 should be the option that was "
            "chosen, not its side, and state2 the state that was reached, not whether the transition was common."
        )
