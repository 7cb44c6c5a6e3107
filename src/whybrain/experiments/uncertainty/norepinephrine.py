"""Two accounts of norepinephrine in the vigilance task: an interrupt, and a gain."""

from typing import Annotated

import numpy as np
from pydantic import Field

from whybrain.classic.uncertainty.gain import GainNetwork, tonic_exploration
from whybrain.classic.uncertainty.vigilance import OUTCOMES, Vigilance, watch
from whybrain.core import Result, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Reference
from whybrain.experiments.means import mean_line, mean_score
from whybrain.metrics.intervals import proportion_interval

GAINS = np.array([1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 10, 12, 16])
N_BATCHES = 10


def vigilance(
    task: Vigilance = Vigilance(), n_trials: Annotated[int, Field(ge=100, le=200_000)] = 50_000, seed: int = 0
) -> Result:
    rng = np.random.default_rng(seed)
    run = watch(task, n_trials, rng)
    shares = proportion_interval(np.bincount(run.outcome, minlength=len(OUTCOMES)), n_trials)
    scores = [
        score("percent", *(100 * np.array(own)), outcome=name) for name, *own in zip(OUTCOMES, *shares, strict=True)
    ]
    kinds = {name: run.outcome == index for index, name in enumerate(OUTCOMES[:4]) if (run.outcome == index).any()}
    scores += [mean_score("steps", (run.decision - run.onset + 1)[met], outcome=name) for name, met in kinds.items()]

    panels = []
    for event, steps, lags in (
        ("stimulus", run.onset, np.arange(-5, 40)),
        ("decision", run.decision, np.arange(-35, 10)),
    ):
        aligned = run.aligned(steps, lags)
        marks: list[Mark] = [Line(lags, aligned[met].mean(0), name.replace("_", " ")) for name, met in kinds.items()]
        panels.append(
            Panel([*marks, Reference(1)], title=f"Aligned to the {event}", x=f"Steps from the {event}", y="NE")
        )
        if "hit" in kinds:
            scores.append(score("peak_ne", aligned[kinds["hit"]].mean(0).max(), outcome="hit", aligned=event))
    lags, rarities = np.arange(-5, 40), []
    for probability in (0.1, 0.2, 0.4):
        other = watch(Vigilance(probability, task.reliability), 10_000, rng)
        rarities.append(
            Line(lags, other.aligned(other.onset, lags)[other.outcome == 0].mean(0), f"P(target) = {probability}")
        )
    panels.append(
        Panel([*rarities, Reference(1)], title="Hits, by the target's rarity", x="Steps from the stimulus", y="NE")
    )
    caption = (
        "NE is the target's probability over its prior, so it averages 1 at onset. As in the locus coeruleus, it "
        "rises before a response, whether a hit or a false alarm (left), is locked more tightly to the response than "
        "to the stimulus (middle), and is larger for rarer targets (right)."
    )
    return Result(
        "Phasic norepinephrine",
        f"A simulated observer watched {n_trials:,} trials for a rare target in noise, and responded once it was "
        f"{task.respond_at:.0%} sure (Dayan & Yu 2006).",
        score_table(scores),
        [Figure("vigilance", "Norepinephrine as an interrupt", caption, panels)],
        metrics={
            "percent": "The percentage of all trials with this outcome.",
            "steps": "The symbols seen before deciding.",
            "peak_ne": "The height of mean NE.",
        },
    )


def gain(
    network: GainNetwork = GainNetwork(),
    burst: Annotated[float, Field(gt=0, le=100)] = 10.0,
    n_trials: Annotated[int, Field(ge=100, le=50_000)] = 4000,
    seed: int = 0,
) -> Result:
    rng, bursts = np.random.default_rng(seed), np.array([0, burst])
    sweep = network.decide(np.tile(GAINS, 2), bursts.repeat(len(GAINS)), n_trials, rng)
    rates, names = sweep.reward_rate.reshape(2, -1), ("fixed gain", "phasic burst")
    best = GAINS[rates.argmax(1)]
    fresh = np.array([network.decide(best, bursts, n_trials, rng).reward_rate for _ in range(N_BATCHES)])
    scores = [
        mean_score("reward_rate_hz", fresh[:, index], model=name, gain=best[index]) for index, name in enumerate(names)
    ]
    scores.append(
        mean_score("improvement_percent", 100 * np.diff(fresh)[:, 0] / max(fresh[:, 0].mean(), 1e-9), model=names[1])
    )
    alarms = sweep.false_alarms[: len(GAINS)]
    scores += [score("false_alarms", alarms[index], model=names[0], gain=GAINS[index]) for index in (3, -1)]
    curves: list[Mark] = [
        *(Line(GAINS, own, name, style="marked") for name, own in zip(names, rates, strict=True)),
        Reference(rates[0].max()),
    ]
    limits = (0.8 * rates.max(), 1.02 * rates.max()) if rates.any() else None

    n_animals, swap = 500, 150
    payoffs = 1.0 * (rng.random((n_animals, 2 * swap, 2)) < np.repeat([[0.8, 0.2], [0.2, 0.8]], swap, axis=0))
    reversals = []
    for name, levels in {
        "low tonic NE": (0.08, 0),
        "high tonic NE": (0.3, 0),
        "NE rises as reward falls": (0.08, 1),
    }.items():
        better = tonic_exploration(payoffs, rng, *levels)[0] == (np.arange(2 * swap) >= swap)
        reversals.append(mean_line(better[:, swap - 20 :], name, np.arange(-20, swap)))
        scores.append(
            mean_score("better_option", better[:, swap - 20 : swap].mean(1), model=name, when="before reversal")
        )
        scores.append(
            mean_score("better_option", better[:, swap : swap + 20].mean(1), model=name, when="after reversal")
        )
    panels = [
        Panel(curves, title="Phasic", x="Resting gain", y="Correct decisions per second", y_limits=limits),
        Panel(
            [Line(GAINS, alarms, style="marked")], title="Tonic: false alarms", x="Fixed gain", y="Share of distractors"
        ),
        Panel(reversals, title="Tonic: reversal", x="Trials since the reversal", y="P(better option)"),
    ]
    caption = (
        "A burst of gain earns only slightly more than the best fixed gain (thin line). High tonic NE brings "
        "more false alarms, but a quicker turn when the options' payoffs are reversed."
    )
    return Result(
        "Norepinephrine as gain",
        "Two simulated units competed to tell targets from distractors, with norepinephrine as their gain (Usher et "
        "al. 1999; Brown et al. 2005). In a bandit task, its tonic level was the temperature of choice.",
        score_table(scores),
        [Figure("gain", "Phasic and tonic gain", caption, panels)],
        metrics={
            "reward_rate_hz": "Correct decisions per second at the best resting gain, measured on fresh trials.",
            "improvement_percent": "How much more the burst earns than the best fixed gain, on the same trials.",
            "false_alarms": "The share of distractors that were called targets.",
            "better_option": "The share of choices of the better option, over 20 trials.",
        },
    )
