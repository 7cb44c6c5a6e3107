"""Trial-level learners on any schedule, and which of them shows which classic effect."""

import numpy as np
import pandas as pd

from whybrain.classic.conditioning.effects import EFFECTS, SMALLEST_EFFECT, learners
from whybrain.classic.conditioning.schedules import Schedule, parse_schedule
from whybrain.core import InputError, Result, listed, score_table
from whybrain.core.figures import Figure, Heatmap, Mark, Panel, Reference
from whybrain.experiments.means import mean_line, mean_score
from whybrain.experiments.ranges import Animals, Rate, Share, Size


def check_stable(schedule: Schedule, learning_rate: float) -> None:
    """Cues that are shown together add their steps, and past 2 each step overshoots further than the last."""
    if (most := schedule.present.sum(1).max()) * learning_rate >= 2:
        raise InputError(
            f"With {most:g} cues in one trial, learning_rate={learning_rate:g} would never settle. "
            f"Use less than {2 / most:.3g}."
        )


def on_schedule(
    schedule: str = "A+ x20, AB+ x20",
    learning_rate: Rate = 0.2,
    attention_rate: Share = 0.3,
    drift: Share = 0.01,
    noise: Size = 1.0,
    n_animals: Animals = 100,
    seed: int = 0,
) -> Result:
    trials = parse_schedule(schedule)
    check_stable(trials, learning_rate)
    outcomes = trials.outcomes(n_animals, np.random.default_rng(seed))
    guides: list[Mark] = [Reference(int(end) + 1, axis="x") for end in np.flatnonzero(np.diff(trials.phase))]
    panels, scores = [], []
    for model, learner in learners(learning_rate, attention_rate, drift, noise).items():
        weights = dict(zip(trials.cues, np.moveaxis(learner(trials, outcomes), 2, 0), strict=True))
        curves = [mean_line(own, f"Cue {cue}", np.arange(own.shape[1])) for cue, own in weights.items()]
        marks = [*curves, *guides, Reference(0), Reference(trials.size[abs(trials.size).argmax()], "Outcome")]
        panels.append(Panel(marks, title=model, x="Trials done", y="Predicted outcome"))
        scores += [mean_score("weight", own[:, -1], model=model, cue=cue) for cue, own in weights.items()]
    caption = "What each cue predicts on its own, as training goes on. Each vertical line starts a new phase."
    return Result(
        "Conditioning",
        f"Simulated animals were trained on the schedule {schedule}. Rescorla-Wagner shares one error among "
        "the cues that are present; the Kalman learner also tracks its uncertainty; Pearce-Hall attends to "
        "cues that were followed by surprises; TD also knows the order of events within a trial.",
        score_table(scores),
        [Figure("weights", "Learning curves", caption, panels)],
        metrics={"weight": "The outcome that the cue predicts at the end of training."},
    )


def classic_effects(
    learning_rate: Rate = 0.2,
    attention_rate: Share = 0.3,
    drift: Share = 0.01,
    noise: Size = 1.0,
    n_animals: Animals = 500,
    seed: int = 0,
) -> Result:
    rng, models = np.random.default_rng(seed), learners(learning_rate, attention_rate, drift, noise)
    check_stable(parse_schedule("AB+"), learning_rate)
    scores = score_table(
        mean_score("effect_size", effect.size(learner, n_animals, rng), model=model, effect=name)
        for name, effect in EFFECTS.items()
        for model, learner in models.items()
    )
    sizes = scores["value"].to_numpy().reshape(len(EFFECTS), len(models))
    shown = pd.DataFrame(sizes > SMALLEST_EFFECT, list(EFFECTS), list(models))
    table = pd.DataFrame(EFFECTS.values(), list(EFFECTS)).join(shown.map(lambda has: "yes" if has else "no"))
    grid = Heatmap(sizes, "Effect size", diverging=True, rows=list(EFFECTS), columns=list(models), number_format="z.2f")
    caption = (
        "Animals show every one of these effects. Each cell is a learner's response to the test cue after "
        f"one schedule, less that after its control (effects.csv lists both). Above {SMALLEST_EFFECT} (red), the "
        "learner shows the effect too; blue is its opposite."
    )
    by_all = shown.all(axis=1)
    rest = [
        f"{effect.capitalize()}: {listed(shown.columns[row]) or 'none'}." for effect, row in shown[~by_all].iterrows()
    ]
    return Result(
        "Which model explains which effect",
        f"Each learner was run on {len(EFFECTS)} classic experiments and their controls. All of them show "
        f"{by_all.sum()} of the effects, and the rest are shown by these alone:\n" + "\n".join(rest),
        scores,
        [Figure("effects", "Effects by model", caption, [Panel([grid])])],
        metrics={
            "effect_size": "The response after the schedule that gives animals the stronger one, less the other.",
            "effects_shown": f"How many of the {len(EFFECTS)} effects the learner shows.",
        },
        tables={"effects": table.rename_axis("effect").reset_index()},
        headline=score_table({"metric": "effects_shown", "value": 1.0 * n, "model": m} for m, n in shown.sum().items()),
    )
