"""Stimulus and spike-history filters for each neuron of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from whybrain.classic.fitting import NORMAL_QUANTILE, Recovery, aic, bic
from whybrain.classic.spikes import glm, poisson
from whybrain.core import Array, InputError, Result, progress, score, score_table
from whybrain.core.figures import Bars, Figure, Line, Mark, Panel, Reference
from whybrain.experiments.fit.shared import (
    METRICS,
    MOST_IN_HEADLINE,
    RECOVERY_METRICS,
    recovery_figure,
    recovery_scores,
)
from whybrain.experiments.fit.spike_tables import Binned, TimeUnit, read_binned
from whybrain.experiments.fit.trials import NO_TABLE, OptionalTable
from whybrain.experiments.means import mean_score
from whybrain.experiments.ranges import Several
from whybrain.experiments.spikes.rescaling import (
    RESCALING_CAPTION,
    RESCALING_METRICS,
    rescaling_panel,
    rescaling_scores,
)
from whybrain.metrics.information import NATS_PER_BIT

Names = Annotated[Sequence[str], Field(min_length=1)]

MODELS = ("constant", "stimulus", "stimulus + history")
N_STRETCHES = 20  # of the recording, taken as independent for the held-out scores' intervals
MOST_DRAWN = 6  # neurons


@dataclass(frozen=True)
class GLMSettings:
    """The ``fit.*`` settings. The likelihood is concave, so one start is enough."""

    folds: Several = 5
    recover: bool = False  # simulate spikes from the fitted filters, and see whether a fit finds them again


DEFAULT_FIT = GLMSettings()


@dataclass
class _Findings:
    gains: list[dict[str, Any]] = field(default_factory=list)
    scores: list[dict[str, Any]] = field(default_factory=list)
    weights: list[pd.DataFrame] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


def fit_spike_glm(
    data: OptionalTable = NO_TABLE,
    spike_times: OptionalTable = NO_TABLE,
    stimuli: Names = ("stimulus",),
    neurons: Names = ("spikes",),
    time_unit: TimeUnit | None = None,
    bin_ms: PositiveFloat | None = None,
    stimulus_lags: PositiveInt = 30,
    history_lags: PositiveInt = 30,
    penalty: NonNegativeFloat | None = None,
    fit: GLMSettings = DEFAULT_FIT,
    seed: int = 0,
) -> Result:
    """Columns: time, each of ``stimuli``, a count for each of ``neurons``, and perhaps trial.

    Spikes may instead be listed in ``spike_times``, with the columns time and perhaps neuron and trial.
    Lags are counted in bins.
    """
    rng, planted = np.random.default_rng(seed), None
    if data.given:
        binned = read_binned(data, spike_times, stimuli, neurons, bin_ms, time_unit)
    elif spike_times.path is not None:
        raise InputError("Spike times need their stimulus too. Add data.path=FILE, with columns time and stimulus.")
    else:
        stimuli, (binned, planted) = ["stimulus"], _simulate(stimulus_lags, history_lags, rng)

    found = _Findings()
    for neuron, counts in progress(binned.counts.items(), "Fitting neurons"):
        folds_with_spikes = np.unique(np.flatnonzero(counts) * fit.folds // len(counts))
        if counts.sum() < 10 or len(folds_with_spikes) < 2:
            why = f"{counts.sum():g} spikes in {len(folds_with_spikes)} folds; a fit needs 10, in two folds or more"
            found.gains.append(score("held_out_bits_per_spike", np.nan, neuron=neuron, note=why))
            continue
        lags = dict(zip(MODELS, [(0, 0), (stimulus_lags, 0), (stimulus_lags, history_lags)], strict=True))
        designs = {name: glm.Design.of(counts, binned.stimuli, *own, binned.trials) for name, own in lags.items()}
        model, comparison = _compare(designs, neuron, penalty, fit.folds, rng, found)
        weights = _weight_table(model, neuron, stimuli, binned.bin_s)
        found.weights.append(weights)
        if planted is not None:
            weights["planted"] = planted
        if len(found.weights) <= MOST_DRAWN:
            found.figures.append(_figure(f"glm_{len(found.weights)}", neuron, weights, comparison))
        if fit.recover or planted is not None:
            _recover(model, binned, neuron, penalty, None if fit.recover else planted, rng, found)
    if not found.weights:
        raise InputError(f"No neuron has enough spikes. The first has {found.gains[0]['note']}.")

    gains = score_table(found.gains).query("metric == 'held_out_bits_per_spike'").groupby("model")["value"].median()
    return Result(
        "A GLM of spiking" + ("" if data.given else " (simulated)"),
        f"In {len(binned.trials):,} bins of {binned.bin_s * 1000:.3g} ms, the stimulus predicts held-out spikes "
        f"{gains[MODELS[1]]:.2f} bits a spike better than a constant rate does, "
        f"and with spike history {gains[MODELS[2]]:.2f}"
        f"{' (medians over neurons)' * (len(found.weights) > 1)}. weights.csv holds the filters."
        f"{data.caveat}",
        score_table([*found.gains, *found.scores]),
        found.figures,
        metrics={
            "held_out_bits_per_spike": "Held-out log-likelihood above that of a constant rate, for each spike.",
            "history_bits_per_spike": "The part of that which spike history adds.",
            **METRICS,
            **RESCALING_METRICS,
            **(RECOVERY_METRICS if fit.recover or planted is not None else {}),
        },
        notes=[
            *binned.notes,
            f"Each of {fit.folds} stretches of the recording is held out in turn. The weights carry a ridge penalty"
            + (", chosen for each stimulus from the fitted bins alone." if penalty is None else f" of {penalty:g}."),
            f"Figures show up to {MOST_DRAWN} neurons.",
        ],
        tables={"weights": pd.concat(found.weights, ignore_index=True)},
        headline=score_table(found.gains[:MOST_IN_HEADLINE]),
    )


def _compare(
    designs: dict[str, glm.Design],
    neuron: str,
    penalty: float | None,
    n_folds: int,
    rng: np.random.Generator,
    found: _Findings,
) -> tuple[glm.GLM, list[Panel]]:
    """Score the nested models. Returns the richest, and the panels that compare them."""
    stretches, checks = [], {}
    for name, design in designs.items():
        counts, n_weights = design.counts, len(design.offsets)
        who: dict[str, Any] = {"model": name, "neuron": neuron}
        model, expected = glm.fit_glm(design, penalty), glm.held_out_expected(design, n_folds, penalty)
        fitted, held_out = (
            poisson.log_likelihood(counts, model.expected).sum(),
            poisson.log_likelihood(counts, expected),
        )
        sums = np.bincount(np.arange(len(counts)) * N_STRETCHES // len(counts), held_out)
        stretches.append(sums * len(sums) / counts.sum() / NATS_PER_BIT)
        checks[name] = poisson.check_rescaling(poisson.rescaled_intervals(counts, expected, rng))
        found.scores += [
            score("log_likelihood", fitted, **who),
            score("held_out_log_likelihood", held_out.sum(), **who),
            score("aic", float(aic(fitted, n_weights)), **who),
            score("bic", float(bic(fitted, n_weights, len(counts))), **who),
            *rescaling_scores(checks[name], **who),
        ]
    gains = [
        mean_score("held_out_bits_per_spike", own - stretches[0], model=name, neuron=neuron)
        for name, own in zip(MODELS[1:], stretches[1:], strict=True)
    ]
    found.gains += [
        *gains,
        mean_score("history_bits_per_spike", stretches[2] - stretches[1], model=MODELS[2], neuron=neuron),
    ]
    value, low, high = ([row[part] for row in gains] for part in ("value", "low", "high"))
    bars: list[Mark] = [Bars(MODELS[1:], value, low=low, high=high), Reference(0)]
    return model, [
        Panel(bars, title="Held-out spikes", y="Bits a spike above a constant rate"),
        rescaling_panel(checks),
    ]


def _weight_table(model: glm.GLM, neuron: str, stimuli: Sequence[str], bin_s: float) -> pd.DataFrame:
    """Every weight but the constant, as a change in log rate per spike or per unit of stimulus."""
    (on_stimuli, on_spikes), errors = model.design.filters(model.weights), model.design.filters(model.standard_errors)
    weights, margins = np.append(on_stimuli, on_spikes), NORMAL_QUANTILE * np.append(*errors)
    lags = np.append(np.indices(on_stimuli.shape)[1], np.arange(len(on_spikes)) + 1)
    return pd.DataFrame(
        {
            "neuron": neuron,
            "filter": [*np.repeat(stimuli, on_stimuli.shape[1]), *["spike history"] * len(on_spikes)],
            "lag_ms": lags * bin_s * 1000,
            "weight": weights,
            "low": weights - margins,
            "high": weights + margins,
            "baseline_hz": np.exp(model.weights[0]) / bin_s,
        }
    )


def _figure(name: str, neuron: str, weights: pd.DataFrame, comparison: list[Panel]) -> Figure:
    stimulus: list[Mark] = [Reference(0)]
    history: list[Mark] = [Reference(0)]
    for title, own in weights.groupby("filter", sort=False):
        marks = history if title == "spike history" else stimulus
        marks.append(Line(own["lag_ms"], own["weight"], title, low=own["low"], high=own["high"]))
        if "planted" in own:
            marks.append(Line(own["lag_ms"], own["planted"], "planted", style="dashed", colour="black"))
    panels = [
        Panel(stimulus, title="Stimulus filter", x="Time before the bin (ms)", y="Log rate per unit of stimulus"),
        Panel(history, title="History filter", x="Time since a spike (ms)", y="Log rate per spike"),
    ]
    caption = (
        "Top: what raises and lowers the rate, with 95% intervals; a dip just after a spike is refractoriness. "
        f"Bottom: the models compared on held-out spikes. {RESCALING_CAPTION}"
    )
    return Figure(name, f"Filters and checks: {neuron}", caption, [*panels, *comparison], columns=2)


def _recover(
    model: glm.GLM,
    binned: Binned,
    neuron: str,
    penalty: float | None,
    planted: Array | None,
    rng: np.random.Generator,
    found: _Findings,
) -> None:
    """Compare the fit with ``planted``, or else with a second fit to spikes simulated from it."""
    design = model.design
    on_stimuli, on_spikes = design.filters(model.weights)
    if planted is None:
        planted = np.append(on_stimuli, on_spikes)
        drive = design.drive(np.append(model.weights[: -len(on_spikes)], 0 * on_spikes))
        try:
            trials = np.split(drive, np.flatnonzero(np.diff(binned.trials)) + 1)
            counts = np.concatenate([glm.simulate_glm(trial, on_spikes, rng) for trial in trials])
        except InputError as error:
            found.scores.append(score("recovery_r", np.nan, neuron=neuron, note=str(error)))
            return
        design = glm.Design.of(counts, binned.stimuli, design.stimulus_lags, len(on_spikes), binned.trials)
        model = glm.fit_glm(design, penalty)
    recovery = Recovery(("filter_weights",), planted[:, None], np.append(*design.filters(model.weights))[:, None])
    found.scores += [row | {"neuron": neuron} for row in recovery_scores(recovery, MODELS[2])]
    if len(found.weights) == 1:
        found.figures.append(recovery_figure(recovery, "one weight"))


def _simulate(stimulus_lags: int, history_lags: int, rng: np.random.Generator) -> tuple[Binned, Array]:
    """A minute of white noise at 1 ms, and a refractory neuron with a biphasic filter."""
    before, since = np.arange(stimulus_lags), np.arange(history_lags) + 1
    on_stimulus = 0.8 * np.sin(before / 3.5) * np.exp(-before / 8)
    on_spikes = -4 * np.exp(-since / 3) + 0.5 * np.exp(-((since - 12) ** 2) / 18)
    stimulus = rng.normal(size=60_000)
    counts = glm.simulate_glm(np.log(0.025) + np.convolve(stimulus, on_stimulus)[: len(stimulus)], on_spikes, rng)
    binned = Binned(1e-3, stimulus[:, None], np.zeros(len(counts)), {"simulated": counts})
    return binned, np.append(on_stimulus, on_spikes)
