"""Poisson spike trains, and how to tell whether a rate varies."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat

from whybrain.classic.fitting import aic, bic
from whybrain.classic.spikes import poisson
from whybrain.core import Array, InputError, Result, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference
from whybrain.experiments.fit.shared import METRICS
from whybrain.experiments.ranges import Share
from whybrain.experiments.spikes.rescaling import (
    RESCALING_CAPTION,
    RESCALING_METRICS,
    rescaling_panel,
    rescaling_scores,
)

Trials = Annotated[int, Field(ge=2, le=10_000)]

N_BINS = 400
N_DRAWN = 30  # trials


def poisson_process(
    rate_hz: PositiveFloat = 20.0,
    depth: Share = 0.9,
    duration_s: PositiveFloat = 2.0,
    n_trials: Trials = 1000,
    seed: int = 0,
) -> Result:
    """One neuron fires steadily at ``rate_hz``. Another's rate swings twice a trial, by ``depth``."""
    rng, scores, rasters = np.random.default_rng(seed), [], []
    densities: list[Mark] = []
    checks = {}
    edges = np.linspace(0, 5 / rate_hz, 26)
    for colour, (name, swing) in enumerate({"homogeneous": 0.0, "inhomogeneous": depth}.items()):
        trains, counts, rates = _simulate(rate_hz, swing, duration_s, n_trials, rng)
        trial_of = np.arange(n_trials).repeat(list(map(len, trains)))
        times = np.concatenate(trains) + trial_of * duration_s
        checks[name] = poisson.check_rescaling(poisson.rescaled_intervals(counts, rates * duration_s / N_BINS, rng))
        scores += [
            score("fano_factor", *map(float, poisson.fano_factor(counts.sum(axis=1))), model=name),
            score("interval_cv", poisson.interval_cv(times), model=name),
            *rescaling_scores(checks[name], model=name),
        ]
        raster = Points(np.concatenate(trains[:N_DRAWN]), trial_of[trial_of < N_DRAWN] + 1, colour=colour)
        rasters.append(Panel([raster], title=name.capitalize(), x="Time (s)", y="Trial"))
        density = np.histogram(np.diff(times), edges)[0] / (len(times) - 1) / np.diff(edges)
        densities.append(Points((edges[1:] + edges[:-1])[density > 0] * 500, density[density > 0], name, colour=colour))
    constant = poisson.rescaled_intervals(counts, counts.mean(), rng)
    checks["inhomogeneous, taken as steady"] = poisson.check_rescaling(constant)
    densities.append(
        Line(edges * 1000, rate_hz * np.exp(-rate_hz * edges), "exponential", style="dashed", colour="black")
    )
    figure = Figure(
        "poisson",
        "Spikes that depend on a rate and nothing else",
        "At a steady rate, intervals are exponential. A varying rate adds short and long ones, but measured in "
        f"expected spikes they are exponential again. {RESCALING_CAPTION}",
        [
            *rasters,
            Panel(densities, title="Intervals", x="Interval (ms)", y="Density (1/s)", log_y=True),
            rescaling_panel(checks),
        ],
        columns=2,
    )
    return Result(
        "Poisson processes",
        f"In simulation, spike counts have a Fano factor of {scores[0]['value']:.2f} at a steady rate and "
        f"{scores[4]['value']:.2f} at a varying one. Their intervals have CVs of "
        f"{scores[1]['value']:.2f} and {scores[5]['value']:.2f}.",
        score_table(scores),
        [figure],
        metrics={
            "fano_factor": "The variance of a trial's spike count over its mean: 1 for any Poisson process.",
            "interval_cv": "The SD of the intervals over their mean: 1 for a steady Poisson process.",
            **RESCALING_METRICS,
        },
    )


def rate_estimation(
    rate_hz: PositiveFloat = 20.0,
    depth: Share = 0.6,
    duration_s: PositiveFloat = 2.0,
    n_trials: Trials = 20,
    seed: int = 0,
) -> Result:
    """Fit rates made of more and more pieces to a steady neuron and a varying one, and test on new trials."""
    rng, bin_s = np.random.default_rng(seed), duration_s / N_BINS
    times, pieces = (np.arange(N_BINS) + 0.5) * bin_s, np.array([1, 2, 4, 8, 16, 40, 80])
    scores, estimates, comparisons, chosen = [], [], [], []
    for neuron, swing in {"steady": 0.0, "varying": depth}.items():
        _, counts, rates = _simulate(rate_hz, swing, duration_s, 2 * n_trials, rng)
        training, test = counts[:n_trials], counts[n_trials:]
        best_fits = [poisson.piecewise_rate(training, bin_s, n) for n in pieces]
        forecasts = [poisson.piecewise_rate(training, bin_s, n, prior_spikes=0.5) for n in pieces]
        fitted = np.array([poisson.log_likelihood(training, rate * bin_s).sum() for rate in best_fits])
        held_out = np.array([poisson.log_likelihood(test, rate * bin_s).sum() for rate in forecasts])
        best = int(np.argmin([bic(*model, training.size) for model in zip(fitted, pieces, strict=True)]))
        chosen.append(pieces[best])
        for index in sorted({0, best}):
            who: dict[str, Any] = {"model": f"{pieces[index]} pieces" if index else "constant", "neuron": neuron}
            scores += [
                score("held_out_log_likelihood", held_out[index], **who),
                score("aic", float(aic(fitted[index], pieces[index])), **who),
                score("bic", float(bic(fitted[index], pieces[index], training.size)), **who),
            ]
        mean_rate = poisson.constant_rate(training.ravel(), bin_s).interval
        scores.append(score("rate_hz", *map(float, mean_rate), model="constant", neuron=neuron))
        scores.append(score("p_constant", poisson.likelihood_ratio_p(fitted[0], fitted[4], 15), neuron=neuron))
        curves = [
            Line(times, best_fits[-1], f"{pieces[-1]} pieces", style="faint", colour="grey"),
            Line(times, best_fits[best], f"chosen by BIC: {pieces[best]}", style="steps", colour=0),
            Line(times, rates, "true rate", style="dashed", colour="black"),
        ]
        gains: list[Mark] = [
            Line(pieces, fitted - fitted[0], "fitted trials", style="marked"),
            Line(pieces, held_out - held_out[0], "new trials", style="marked"),
            Reference(0),
        ]
        estimates.append(Panel(curves, title=f"A {neuron} neuron", x="Time (s)", y="Rate (Hz)"))
        comparisons.append(Panel(gains, x="Pieces", y="Nats above a constant rate", log_x=True))
    caption = (
        "More pieces fit the training trials better. They predict new trials better only when the rate truly "
        "varies, and only up to the detail that the spikes can support."
    )
    return Result(
        "Estimating a firing rate",
        f"From {n_trials} simulated trials, BIC chooses {chosen[0]} as the number of pieces for the steady neuron, "
        f"and {chosen[1]} for the varying one.",
        score_table(scores),
        [Figure("rates", "Does the rate vary?", caption, [*estimates, *comparisons], columns=2)],
        metrics={
            **{name: METRICS[name] for name in ("aic", "bic")},
            "held_out_log_likelihood": "Log-probability of as many new trials, in nats. Higher is better.",
            "rate_hz": "Spikes over time, with its exact interval.",
            "p_constant": "Likelihood-ratio test of a constant rate against 16 pieces. Small values reject it.",
        },
    )


def _simulate(
    rate_hz: float, depth: float, duration_s: float, n_trials: int, rng: np.random.Generator
) -> tuple[list[Array], Array, Array]:
    """Each trial's spike times, their counts (n_trials, N_BINS), and the true rate in each bin."""
    if not 20 <= (n_spikes := rate_hz * duration_s * n_trials) <= 10**7:
        raise InputError(f"Rate x duration x trials gives {n_spikes:g} spikes. Make that 20 to 10 million.")

    def rate(times: Array) -> Array:
        return rate_hz * (1 + depth * np.sin(4 * np.pi * times / duration_s))

    trains = [poisson.inhomogeneous(rate, rate_hz * (1 + depth), duration_s, rng) for _ in range(n_trials)]
    counts = np.array([np.histogram(train, N_BINS, (0, duration_s))[0] for train in trains])
    return trains, counts, rate((np.arange(N_BINS) + 0.5) * duration_s / N_BINS)
