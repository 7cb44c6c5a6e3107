"""The indirect actor, fitted to a table of choices and rewards."""

from typing import Literal

import numpy as np
import pandas as pd

from whybrain.classic import fitting
from whybrain.classic.action import bandit
from whybrain.classic.action.bandit import MISSED, BanditTrials
from whybrain.core import Array, InputError, Result, listed, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference
from whybrain.data.tables import require
from whybrain.experiments.fit.choices import ChoiceTable, code, may_mean_missed
from whybrain.experiments.fit.shared import DEFAULT_FIT, FitSettings, report_fit
from whybrain.experiments.fit.subjects import parameter_figure, simulated_table
from whybrain.experiments.fit.trials import NO_TABLE, SIMULATED, Groups, OptionalTable
from whybrain.metrics.intervals import proportion_interval

FEWEST_TRIALS, MOST_OPTIONS = 10, 50
N_SIMULATED, SIMULATED_BLOCKS, TRIALS_PER_PAYOFF = 20, 10, 40
MEANINGS = {
    "learning_rate": "The share of each prediction error that is learned.",
    "learning_rate_better": "The learning rate for outcomes better than expected.",
    "learning_rate_worse": "The learning rate for outcomes worse than expected.",
    "inverse_temperature": "The log odds of a choice that one unit of value adds; 0 is random.",
    "stickiness": "The log odds added to the option that was chosen last.",
    "chance_log_likelihood": "The log-likelihood of choosing at random.",
}


def fit_bandit(
    data: OptionalTable = NO_TABLE,
    variant: Literal["one_rate", "two_rates"] = "one_rate",
    fixed: dict[str, float] | None = None,
    initial_value: float | None = None,
    missed: tuple[str, ...] | None = None,
    rewarded: str | None = None,
    fit: FitSettings = DEFAULT_FIT,
    seed: int = 0,
) -> Result:
    """Columns: subject, choice, reward; and perhaps trial, and block where the options start afresh.

    Values start at ``initial_value``, by default the table's mean reward. ``fixed`` holds parameters at
    given values. ``missed`` and ``rewarded`` name codes, and are needed only where the table is ambiguous.
    """
    rng, fixed, planted = np.random.default_rng(seed), fixed or {}, None

    def likelihood(trials: BanditTrials) -> fitting.Likelihood:
        return bandit.likelihood(trials, variant == "two_rates").fixing(fixed)

    def named(values: Array, like: BanditTrials) -> dict[str, Array | float]:
        return {**dict(zip(likelihood(like).names, values.T, strict=True)), **fixed}

    if not data.given:
        chances = rng.uniform(0.1, 0.9, (N_SIMULATED, SIMULATED_BLOCKS, 2)).repeat(TRIALS_PER_PAYOFF, 1)
        payoffs, initial_value = 1.0 * (rng.random(chances.shape) < chances), initial_value or 0.0
        design = BanditTrials(0 * chances[..., 0], payoffs[..., 0], chances[..., 0] < 0, 2, initial_value)
        planted = fitting.draw(likelihood(design).parameters, N_SIMULATED, rng)
        made = bandit.simulate(named(planted, design), payoffs, rng, design)
        data, missed, rewarded = simulated_table({"choice": made.choice + 1, "reward": made.reward}), None, None
    table = ChoiceTable.read(data, ["choice", "reward"], ["block"])
    trials, options = read_trials(table, initial_value, missed, rewarded)

    def replay(values: Array, subjects: Array, rng: np.random.Generator) -> fitting.Likelihood:
        like = trials.of(subjects)
        return likelihood(bandit.simulate(named(values, like), like.resampled_payoffs(rng), rng, like))

    report = report_fit(variant, likelihood(trials), table.subjects.labels, fit, seed, simulate=replay, planted=planted)
    fitted, observed = report.fitted, trials.choice != MISSED
    signals, chosen = bandit.signals(named(fitted.values, trials), trials), trials.choice[..., None]
    regressors = {f"value_{option}": signals.values[..., index] for index, option in enumerate(options)} | {
        "chosen_value": np.take_along_axis(signals.values, chosen, 2)[..., 0],
        "choice_probability": np.take_along_axis(signals.probabilities, chosen, 2)[..., 0],
        "prediction_error": signals.errors,
    }
    chance = score("chance_log_likelihood", -observed.sum() * np.log(len(options)))
    overall = [*report.medians, *report.totals, chance]
    return Result(
        "A bandit, fitted" + " (simulated)" * (planted is not None),
        f"A learner that tracks each option's reward was fitted to {observed.sum():,} choices among {len(options)} "
        f"options by {len(observed)} subjects. parameters.csv holds each subject's fit, and regressors.csv each "
        f"trial's values and prediction error. {SIMULATED * (planted is not None)}".strip(),
        score_table([*overall, *report.scores]),
        [_figure(trials, signals.probabilities[..., 0], options[0]), parameter_figure(fitted), *report.figures],
        metrics={name: MEANINGS[name] for name in (*fitted.names, chance["metric"])} | report.metrics,
        notes=[*table.notes, *report.notes],
        tables={"parameters": report.table, "regressors": table.regressors(regressors)},
        headline=score_table(overall),
    )


def read_trials(
    table: ChoiceTable,
    initial_value: float | None = None,
    missed: tuple[str, ...] | None = None,
    rewarded: str | None = None,
) -> tuple[BanditTrials, list[str]]:
    """The decoded table, and the names of its options."""
    codes = table.codes
    completed = ~table.blank("choice") & ~table.unanswered()
    misses = _missed_codes(codes[completed], table.notes) if missed is None else list(map(code, missed))
    completed &= ~codes["choice"].isin(misses)
    table.require_trials(completed, FEWEST_TRIALS)
    if "trial" in codes and "block" not in codes:
        expected = (
            "new for that subject. If the options start afresh there, add data.columns.block=NAME; if not, count on"
        )
        require(codes["trial"], ~codes.duplicated(["subject", "trial"]), expected)
    choices, blocks = codes["choice"][completed], Groups.of(codes, ["subject", "block"])
    options, most_together = sorted(choices.unique()), choices.groupby(blocks.group[completed]).nunique().max()
    if not 2 <= len(options) <= MOST_OPTIONS or 2 * most_together <= len(options):
        raise InputError(
            f"choice holds {len(options)} options ({listed(options)}), and at most {most_together} in one block. "
            f"There must be 2 to {MOST_OPTIONS}, all on offer on every trial: give them the same names throughout."
        )
    rewards = table.rewards(completed, rewarded)
    if initial_value is not None and not np.isfinite(initial_value):
        raise InputError(f"initial_value must be a finite number, not {initial_value}.")
    start = float(rewards.mean()) if initial_value is None else initial_value
    table.notes.append(f"The options are {listed(options)}. Their values start at {start:.4g} in each block.")
    new_block = np.diff(table.subjects.pad(blocks.group, MISSED), prepend=MISSED) != 0
    choice = table.pad(choices.map(options.index), MISSED)
    return BanditTrials(choice, table.pad(rewards, 0.0), new_block, len(options), start), options


def _missed_codes(codes: pd.DataFrame, notes: list[str]) -> list[str]:
    """Beyond two options, a code such as -1 or 99 marks a miss if its outcome never varies.

    A 0 of that kind, or any code that is very rare, is left to the user.
    """
    counts, outcomes = codes["choice"].value_counts(), codes.groupby("choice")["reward"].nunique()
    if not 2 < len(counts) <= MOST_OPTIONS:
        return []
    found = [label for label in counts.index if may_mean_missed(label) and outcomes[label] == 1]
    strays = [label for label in counts.index if label not in found and 10 * counts[label] < counts.mean()]
    for label in [*strays, *({"0"} & set(found))]:
        raise InputError(
            f"The choice {label} ({counts[label]} times, first on line {codes.index[codes['choice'] == label].min()}) "
            f"may be a slip, a miss or an option. Correct it, or add missed={label}, or missed=[] for an option."
        )
    notes.extend(f"In choice, the code {label} was read as a missed trial." for label in found)
    return found


def _figure(trials: BanditTrials, predicted: Array, option: str) -> Figure:
    observed, chose = trials.choice != MISSED, trials.choice == 0
    bins = np.unique(np.minimum(10 * predicted[observed], 9).astype(int), return_inverse=True)[1]
    counts = np.bincount(bins)
    share, low, high = proportion_interval(np.bincount(bins, chose[observed]), counts)
    points = Points(np.bincount(bins, predicted[observed]) / counts, share, low=low, high=high, colour=0)
    shown = np.flatnonzero(observed[0])[:120]
    example: list[Mark] = [
        Line(shown + 1, predicted[0, shown]),
        Points(shown + 1, 1.0 * chose[0, shown]),
    ]
    panels = [
        Panel(
            [Line([0.0, 1.0], [0, 1], style="dashed", colour="grey"), points],
            x=f"Model's P(choice = {option})",
            y="Share of such choices",
        ),
        Panel(
            [*example, Reference(1 / trials.n_options)], title="The first subject", x="Trial", y=f"P(choice = {option})"
        ),
    ]
    caption = (
        "Left: all trials, grouped by what the fitted model expected; a good model lies on the dashed line. Right: "
        "the model's expectation on each trial (line), and whether that option was then chosen (dots at 1 or 0)."
    )
    return Figure("choices", "Predicted and observed choices", caption, panels)
