"""Expected and unexpected uncertainty: inference, depletion, attention and set shifting."""

from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from whybrain.classic.uncertainty.cueing import (
    THREE_BLOCKS,
    approximate_observer,
    cue_matches,
    exact_observer,
    trials_to_adopt,
)
from whybrain.core import Result, score, score_table
from whybrain.core.figures import Figure, Heatmap, Line, Mark, Panel, Points, Reference
from whybrain.experiments.means import mean_line, mean_score
from whybrain.experiments.ranges import Animals, Trials

Persistence = Annotated[float, Field(ge=0.5, lt=1)]
Gains = Annotated[tuple[Annotated[float, Field(gt=0, le=5)], ...], Field(min_length=1, max_length=12)]
Validity = Annotated[float, Field(ge=0.5, le=1)]


def ach_ne(
    blocks: tuple[tuple[int, float, Trials], ...] = THREE_BLOCKS,
    n_cues: Annotated[int, Field(ge=2, le=50)] = 5,
    persistence: Persistence = 0.999,
    gains: Gains = (0.1, 0.5, 0.8, 1.0),
    n_runs: Animals = 60,
    seed: int = 0,
) -> Result:
    """A block is (the relevant cue, from 0; its validity; its trials). ``gains`` are the levels of depletion."""
    matches = cue_matches(blocks, n_cues, n_runs, np.random.default_rng(seed))
    observers = {
        "exact": exact_observer(matches, persistence),
        "approximate": approximate_observer(matches, persistence),
    }
    _, validities, lengths = np.array(blocks).T
    ends, trials = lengths.astype(int).cumsum(), np.arange(1, matches.shape[1] + 1)
    switches = [Reference(end + 0.5, axis="x") for end in ends[:-1]]
    truth = Line(
        trials, np.repeat(1 - validities, lengths.astype(int)), "true invalidity", style="dashed", colour="grey"
    )
    guessing = Line(trials, np.log(2) * trials, "no cue", style="dashed", colour="grey")
    panels = [
        Panel([*(mean_line(own.acetylcholine, name) for name, own in observers.items()), truth], x="Trial", y="ACh"),
        Panel(
            [*(mean_line(own.norepinephrine, name) for name, own in observers.items()), *switches], x="Trial", y="NE"
        ),
        Panel(
            [*(mean_line(own.log_loss.cumsum(1), name) for name, own in observers.items()), guessing],
            x="Trial",
            y="Summed log loss (nats)",
        ),
    ]
    scores = [mean_score("log_loss", own.log_loss.mean(1), model=name) for name, own in observers.items()]
    scores.append(score("log_loss", np.log(2), model="no cue"))
    levels = observers["approximate"].acetylcholine
    scores += [
        mean_score("final_ach", levels[:, end - 1], model="approximate", block=block)
        for block, end in enumerate(ends, 1)
    ]

    depletions = []
    for ach, ne in product(gains, gains):
        depleted = approximate_observer(matches, persistence, ach, ne)
        for metric, values in {"resets": depleted.resets, "error_rate": depleted.errors.mean(1)}.items():
            depletions.append(mean_score(metric, values, model="approximate", ach_gain=ach, ne_gain=ne))
    grids = np.reshape([row["value"] for row in depletions], (len(gains), -1, 2))
    names = [f"{gain:g}" for gain in gains]
    maps = [
        Panel(
            [Heatmap(grids[..., index], label, rows=names, columns=names, number_format=form)],
            x="NE gain",
            y="ACh gain",
        )
        for index, (label, form) in enumerate([("Cues dropped per run", ".1f"), ("Error rate", ".2f")])
    ]
    captions = (
        "ACh settles at how often the trusted cue fails. NE jumps when another cue takes over (vertical lines). An "
        "observer with only these two numbers predicts almost as well as exact inference.",
        "A gain of 1 is normal. With too little NE the observer perseverates: it hardly ever drops a cue. With too "
        "little ACh it is distractible. Losing some of both can do less harm than losing either alone.",
    )
    return Result(
        "Expected and unexpected uncertainty",
        f"One of {n_cues} cues predicted a target, and now and then another took over. Simulated observers tracked "
        "the cue's known unreliability (ACh) and their doubt about which cue it is (NE), as in Yu & Dayan (2005).",
        score_table([*scores, *depletions]),
        [
            Figure("inference", "Acetylcholine and norepinephrine", captions[0], panels),
            Figure("depletion", "Depletion", captions[1], maps),
        ],
        metrics={
            "log_loss": "Minus the log-probability given to the target, in nats a trial. Lower is better.",
            "final_ach": "ACh on a block's last trial.",
            "resets": "How often the trusted cue was dropped in a run.",
            "error_rate": "The share of targets that were predicted wrongly.",
        },
        headline=score_table(scores),
    )


def drugs(
    ach_gains: Gains = (0.5, 0.75, 1.0, 1.5, 2.0),
    ne_gains: Gains = (1.0, 1.1, 1.5),
    posner_validity: Validity = 0.8,
    maze_validity: Validity = 0.95,
    trials_before_shift: Trials = 50,
    n_runs: Animals = 500,
    seed: int = 0,
) -> Result:
    rng, n_after = np.random.default_rng(seed), 100
    # Posner's task has one cue, which never changes: both of the observer's candidates are that cue.
    posner = cue_matches([(0, posner_validity, 400)], 1, n_runs, rng).repeat(2, axis=2)
    effects = np.array(
        [approximate_observer(posner, 1.0, gain).validity_effect[:, -100:].mean(1) for gain in ach_gains]
    )
    scores = [mean_score("validity_effect", own, ach_gain=gain) for gain, own in zip(ach_gains, effects, strict=True)]
    theory = Points(
        ach_gains,
        np.maximum(1 - np.multiply(ach_gains, 1 - posner_validity), 0),
        "Theory: 1 - gain x invalidity",
        colour="black",
    )
    attention: list[Mark] = [mean_line(effects.T, "Observer", ach_gains), theory, Reference(1, axis="x")]

    shift = cue_matches([(0, maze_validity, trials_before_shift), (1, maze_validity, n_after)], 2, n_runs, rng)
    curves = []
    for gain in ne_gains:
        waits = trials_to_adopt(approximate_observer(shift, ne_gain=gain), 1, trials_before_shift)
        curves.append(mean_line(waits[:, None] < np.arange(1, n_after // 2), f"NE gain {gain:g}"))
        scores.append(mean_score("trials_to_shift", waits, ne_gain=gain))
    panels = [
        Panel(attention, title="Posner's task", x="ACh gain (scopolamine < 1 < nicotine)", y="Validity effect"),
        Panel(curves, title="Maze shift", x="Trials since the shift", y="Share using the new cue"),
    ]
    caption = (
        "More ACh means less trust in a cue, so a valid one helps less, as under nicotine. More NE means a readier "
        "switch when the relevant cue changes, as under idazoxan."
    )
    return Result(
        "Drugs, attention and set shifting",
        "The approximate observer of Yu & Dayan (2005) was simulated with its acetylcholine or its norepinephrine "
        "scaled, as drugs would.",
        score_table(scores),
        [Figure("drugs", "Two drug effects", caption, panels)],
        metrics={
            "validity_effect": "(1 - ACh)(1 - NE): proportional to the time saved by a valid cue.",
            "trials_to_shift": f"Trials from the shift until the new cue is adopted, up to {n_after}.",
        },
    )
