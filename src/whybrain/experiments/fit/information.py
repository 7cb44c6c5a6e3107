"""How much a response says about a stimulus, from a table of trials."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from whybrain.core import Array, InputError, Result, listed, progress, score, score_table
from whybrain.core.figures import Bars, Figure, Heatmap, Line, Mark, Panel, Points, Reference
from whybrain.experiments.fit.shared import MOST_IN_HEADLINE
from whybrain.experiments.fit.trials import NO_TABLE, Groups, OptionalTable, drop_missed
from whybrain.experiments.ranges import Levels
from whybrain.metrics import information_estimates as estimates
from whybrain.metrics.information import entropy, mutual_information, synergy
from whybrain.metrics.information_estimates import count_table, equal_count_levels
from whybrain.metrics.intervals import Interval

KEYS = ("subject", "neuron", "condition")
TRIALS_PER_CELL = 4  # of the table of stimulus against response, where the correction for bias still holds
MOST_LEVELS = 64
MOST_DRAWN = 40  # groups, or names of stimuli

METRICS = {
    "information_bits": "What one response says about the stimulus, corrected for bias. Noise can take it below 0.",
    "uncorrected_bits": "The same from raw frequencies, which overstate it.",
    "p_shuffled": "How often shuffled responses hold as much. Small values mean that the information is real.",
    "stimulus_entropy_bits": "All that there is to know about the stimulus.",
    "response_entropy_bits": "All that the response could say.",
    "capacity_bits": "The information if these stimuli were shown at the best frequencies.",
    "second_information_bits": "What the second response says alone.",
    "joint_information_bits": "What the two say together, each cut into fewer levels where the trials are few.",
    "synergy_bits": "That, minus the sum of what each says alone at those levels. Below 0, they repeat each other.",
}


def fit_information(
    data: OptionalTable = NO_TABLE,
    stimulus_levels: Levels | None = None,
    response_levels: Levels | None = None,
    seed: int = 0,
) -> Result:
    """Columns: stimulus and response; perhaps second_response; perhaps subject, neuron and condition.

    Words are categories. Numbers are cut into equally full levels, by default as many as the trials support.
    """
    notes: list[str] = []
    truth: list[dict[str, Any]] = []
    if data.given:
        variables = ["stimulus", "response", "second_response"]
        trials = drop_missed(data.read_mixed(notes, either=variables, text=KEYS, optional=[*KEYS, variables[2]]), notes)
    else:
        trials, truth = _simulate(np.random.default_rng(seed))
    counts = trials["stimulus"].value_counts()
    if trials["stimulus"].dtype.kind != "f" and len(once := counts.index[counts == 1]):
        notes.append(f"These stimuli occur only once, so check their spelling: {listed(map(repr, once))}.")
    groups, scores = Groups.of(trials, KEYS), []
    panels: list[Panel] = []
    for index, own in progress(trials.groupby(groups.group), "Estimating", len(groups)):
        stimuli = _levels(own["stimulus"], stimulus_levels or _stimulus_levels(own["stimulus"]))
        room = len(own) / (stimuli.max() + 1) / TRIALS_PER_CELL
        responses = _levels(own["response"], response_levels or room)
        rows = _single(stimuli, responses, seed)
        if "second_response" in own:
            pair = [
                _levels(own[name], response_levels or np.sqrt(2 * room)) for name in ("response", "second_response")
            ]
            second = _levels(own["second_response"], response_levels or room)
            rows += [
                _estimate("second_information_bits", partial(estimates.estimate_information, stimuli, second)),
                _estimate(
                    "joint_information_bits", partial(estimates.estimate_information, stimuli, np.transpose(pair))
                ),
                _estimate("synergy_bits", partial(estimates.estimate_synergy, stimuli, *pair)),
            ]
        sizes = {"n_trials": len(own), "n_stimuli": stimuli.max() + 1, "n_responses": responses.max() + 1}
        scores += [row | groups.labels.iloc[index].to_dict() | sizes for row in rows]
        if not panels and np.isfinite(rows[0]["value"]):
            panels = _panels(groups.name(index), own["stimulus"], stimuli, responses, seed)
    table = score_table([*scores, *truth])
    main = table[(table["metric"] == "information_bits") & (table["model"] == "")]
    if main["value"].isna().all():
        raise InputError(
            f"{main['note'].iloc[0]} Numbers can be cut more coarsely with stimulus_levels= and response_levels=."
        )
    bits = main.iloc[0]
    found = (
        f"{bits['value']:.3f} bits about the stimulus (95% interval {bits['low']:.3f} to {bits['high']:.3f}), "
        f"at {bits['n_stimuli']:.0f} levels of stimulus and {bits['n_responses']:.0f} of response"
    )
    if len(groups) > 1:
        found = f"a median of {main['value'].median():.3f} bits about the stimulus, over {len(groups)} groups"
        shown = main.head(MOST_DRAWN)
        names = [", ".join(labels) for labels in groups.labels.head(MOST_DRAWN).to_numpy()]
        bars = Bars(names, shown["value"], low=shown["low"], high=shown["high"])
        panels.append(
            Panel([bars], title="Each group", x=", ".join(groups.labels).capitalize(), y="Information (bits)")
        )
    if truth:
        panels[1] = Panel([*panels[1].marks, Reference(truth[0]["value"], "truth")], **_CONVERGENCE)
    caption = (
        "A response is informative when its distribution differs between stimuli (left). Raw frequencies overstate "
        "that, the more so with fewer trials; a corrected estimate that stays level can be trusted."
    )
    return Result(
        "Information in the responses" + ("" if data.given else " (simulated)"),
        f"One response carries {found}.{data.caveat}",
        table,
        [Figure("information", "Stimulus, response and information", caption, panels)],
        {name: meaning for name, meaning in METRICS.items() if name in set(table["metric"])},
        [*notes, "Trials are taken as independent. Cutting numbers into levels can only lose information."],
        headline=main.head(MOST_IN_HEADLINE) if len(groups) > 1 else None,
    )


_CONVERGENCE: dict[str, Any] = {"title": "Are there enough trials?", "x": "Trials used", "y": "Information (bits)"}


def _stimulus_levels(stimuli: pd.Series) -> float:
    """Stimuli that were repeated by design are kept apart; those that vary freely share the trials."""
    is_designed = len(stimuli) >= 2 * TRIALS_PER_CELL * stimuli.nunique() or stimuli.value_counts().min() >= 2
    return np.inf if is_designed else np.sqrt(len(stimuli) / TRIALS_PER_CELL)


def _levels(values: pd.Series, n_levels: float) -> Array:
    if values.dtype.kind != "f" or np.isinf(n_levels):
        return pd.factorize(values, sort=True)[0]
    return equal_count_levels(values, n_levels if isinstance(n_levels, int) else int(np.clip(n_levels, 2, MOST_LEVELS)))


def _estimate(metric: str, estimate: Callable[[], Interval]) -> dict[str, Any]:
    try:
        return score(metric, *map(float, estimate()))
    except InputError as error:
        return score(metric, np.nan, note=str(error))


def _single(stimuli: Array, responses: Array, seed: int) -> list[dict[str, Any]]:
    if not stimuli.any():
        return [score("information_bits", np.nan, note="The stimulus never varies, so there is nothing to know.")]
    information = _estimate("information_bits", partial(estimates.estimate_information, stimuli, responses))
    if np.isnan(information["value"]):
        return [information]
    return [
        information,
        score("uncorrected_bits", float(mutual_information(count_table(stimuli, responses) / len(stimuli)))),
        score("p_shuffled", estimates.information_p_value(stimuli, responses, seed=seed)),
        score("stimulus_entropy_bits", float(entropy(np.bincount(stimuli) / len(stimuli)))),
        _estimate("response_entropy_bits", partial(estimates.estimate_entropy, responses)),
        _estimate("capacity_bits", partial(estimates.estimate_capacity, stimuli, responses, seed)),
    ]


def _panels(name: str, values: pd.Series, stimuli: Array, responses: Array, seed: int) -> list[Panel]:
    counts = count_table(stimuli, responses)
    firsts = values.groupby(stimuli).min()
    rows = [f"{value:.3g}" if isinstance(value, float) else value for value in firsts]
    table = Heatmap(counts / counts.sum(axis=1, keepdims=True), "P(response | stimulus)", rows=rows)
    order = np.random.default_rng(seed).permutation(len(stimuli))
    sizes = np.unique(np.linspace(max(2, len(order) / 8), len(order), 8).astype(int))
    subsets = [(stimuli[order[:size]], responses[order[:size]]) for size in sizes]
    raw = [mutual_information(count_table(*subset) / len(subset[0])) for subset in subsets]
    corrected = score_table(_estimate("", partial(estimates.estimate_information, *subset)) for subset in subsets)
    marks: list[Mark] = [
        Line(sizes, raw, "raw frequencies", style="marked"),
        Points(sizes, corrected["value"], "corrected", low=corrected["low"], high=corrected["high"]),
    ]
    axis = "Stimulus" if len(rows) <= MOST_DRAWN else "Stimulus level"  # more rows are numbered, not named
    return [Panel([table], title=name.capitalize(), x="Response level", y=axis), Panel(marks, **_CONVERGENCE)]


def _simulate(rng: np.random.Generator) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """Two neurons tuned to direction, each firing up to 5 spikes; and their true information."""
    directions, spikes = np.arange(0.0, 360, 45), np.arange(6)
    chances = 0.1 + 0.7 * np.exp(np.cos(np.radians(directions - [[135], [180]])) - 1)[..., None]
    first, second = special.comb(5, spikes) * chances**spikes * (1 - chances) ** (5 - spikes)
    joint = first[:, :, None] * second[:, None] / len(directions)
    shown = np.arange(len(directions)).repeat(150)
    counts = rng.binomial(5, chances[:, shown, 0]).astype(float)
    truth = [
        score("information_bits", float(mutual_information(joint.sum(axis=2))), model="truth"),
        score("synergy_bits", float(synergy(joint)), model="truth"),
    ]
    return pd.DataFrame({"stimulus": directions[shown], "response": counts[0], "second_response": counts[1]}), truth
