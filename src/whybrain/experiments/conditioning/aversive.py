"""Second-order pain, and the systems that oppose reward."""

import numpy as np

from whybrain.classic.conditioning import aversive
from whybrain.classic.conditioning.aversive import PAIN_CUES
from whybrain.classic.conditioning.dopamine import Timeline
from whybrain.classic.conditioning.schedules import parse_schedule
from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Bars, Figure, Line, Mark, Panel, Points, Reference
from whybrain.experiments.means import mean_line
from whybrain.experiments.ranges import Animals, Rate, Share, Size, Trials


def pain(
    usual: Share = 0.8, learning_rate: Rate = 0.1, n_trials: Trials = 400, n_subjects: Animals = 200, seed: int = 0
) -> Result:
    """``usual`` is the probability that A leads to B, and C to D."""
    run = aversive.second_order_pain(n_subjects, n_trials, np.random.default_rng(seed), learning_rate, usual)
    late, ideal = np.arange(n_trials) >= n_trials // 2, {"A": usual, "B": 1, "C": 1 - usual, "D": 0}
    values = run.learned.weights[:, n_trials // 2 :, : len(PAIN_CUES)].mean((0, 1))
    scores = [score("value", value, cues=cue) for cue, value in zip(PAIN_CUES, values, strict=True)]
    curves = [mean_line(run.learned.weights[:, 1:, index], f"Cue {cue}") for index, cue in enumerate(PAIN_CUES)]
    panels = [Panel([*curves, *map(Reference, ideal.values())], title="Values", x="Trial", y="Predicted pain")]

    errors: dict[str, Array] = {}
    for first, second in ("AB", "AD", "CB", "CD"):
        if (met := late & (run.first == PAIN_CUES.index(first)) & (run.second == PAIN_CUES.index(second))).any():
            errors[first + second] = run.learned.errors[met].mean(0)[1:]
    theory = np.array([(ideal[pair[0]] - 0.5, ideal[pair[1]] - ideal[pair[0]], 0) for pair in errors])
    for step, moment in enumerate(("first cue", "second cue", "outcome")):
        measured = [error[step] for error in errors.values()]
        marks: list[Mark] = [
            Bars(list(errors), measured),
            Points(list(errors), theory[:, step], "Theory", colour="black"),
        ]
        panels.append(
            Panel([*marks, Reference(0)], title=f"Error at the {moment}", x="Cues", y="TD error", y_limits=(-1, 1))
        )
        scores += [score("td_error", error[step], cues=pair, at=moment) for pair, error in errors.items()]
    caption = (
        "Values settle at each cue's chance of pain (thin lines). In the second half of training, errors arise "
        "at the cues, where the news is, and not at the pain itself."
    )
    return Result(
        "Second-order pain",
        f"Simulated people saw two cues in a row. A led to B, and C to D, with probability {usual:g}; only B was "
        "followed by strong pain. Seymour et al. (2004) found this TD error in ventral striatum, and the value "
        "in anterior insula.",
        score_table(scores),
        [Figure("pain", "Predicting pain", caption, panels, columns=2)],
        metrics={"value": "The pain that the cue predicts.", "td_error": "The change in predicted pain."},
    )


def opponency(
    asymmetry: Share = 0.8,
    averaging_steps: Size = 500.0,
    opponent_gain: Share = 0.7,
    opponent_steps: Size = 20.0,
    stimulus_steps: Trials = 60,
) -> Result:
    timeline, n_trials = Timeline(cue_step=30, reward_step=36, n_steps=40), 200
    features = timeline.features(parse_schedule(f"A+ x{n_trials}"))
    outcomes, steps = timeline.rewards(np.ones((1, n_trials))), np.arange(timeline.n_steps)
    panels, scores = [], []
    for name, events in {"reward": (outcomes, 0 * outcomes), "punishment": (0 * outcomes, outcomes)}.items():
        run = aversive.dopamine_and_serotonin(features, *events, time_constant=averaging_steps, asymmetry=asymmetry)
        levels = {"Dopamine": run.dopamine[0], "Serotonin": run.serotonin[0]}
        for title, trial in (("first", 0), ("last", -1)):
            marks: list[Mark] = [*(Line(steps, level[trial], label) for label, level in levels.items()), Reference(0)]
            panels.append(Panel(marks, title=f"{name.capitalize()}, {title} trial", x="Time step", y="Release"))
        for label, level in levels.items():
            resting = level[-1, timeline.cue_step - 1]
            scores.append(score("tonic", resting, model=label.lower(), outcome=name))
            scores.append(score("phasic", level[-1, timeline.cue_step] - resting, model=label.lower(), outcome=name))
    caption = (
        f"The cue is at step {timeline.cue_step} and its outcome at {timeline.reward_step}. Dopamine bursts for "
        "reward and serotonin for punishment, and training moves the burst to the cue. The slightly raised resting "
        "level goes the other way: serotonin's follows mean reward, and dopamine's mean punishment."
    )
    time = np.arange(3 * stimulus_steps)
    stimulus = 1.0 * (time < stimulus_steps)
    affect = aversive.opponent_process(stimulus, opponent_steps, opponent_gain)
    curves: list[Mark] = [Line(time, stimulus, "Stimulus", colour="grey"), Line(time, affect, "Affect"), Reference(0)]
    process = Panel([*curves, Reference(1 - opponent_gain, "Fully adapted")], x="Time step", y="Strength")
    rebound = "A steady stimulus is felt less and less, and its end is felt as the opposite."
    return Result(
        "Opponency",
        "Dopamine and serotonin as opponents: their difference is the average-reward TD error (Daw, Kakade & "
        "Dayan 2002). On a slower scale, an opponent process damps any lasting feeling (Solomon & Corbit 1974).",
        score_table([*scores, score("rebound", affect[stimulus_steps], model="opponent process")]),
        [
            Figure("opponents", "Dopamine and serotonin", caption, panels, columns=2),
            Figure("opponent_process", "The opponent process", rebound, [process]),
        ],
        metrics={
            "tonic": "The level between trials, after training.",
            "phasic": "The change at the cue, after training.",
            "rebound": "Affect just after a unit stimulus ends.",
        },
    )
