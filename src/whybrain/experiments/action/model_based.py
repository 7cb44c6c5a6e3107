"""Model-based, model-free and hybrid learners, on the two tasks that tell them apart."""

from typing import Any

import numpy as np

from whybrain.classic.action import two_step as task
from whybrain.classic.action.model_based import explore_then_choose
from whybrain.classic.action.planning import value_iteration
from whybrain.core import Array, Result, choose, score, score_table
from whybrain.core.figures import Bars, Figure, Line, Panel, Reference
from whybrain.data.environments.markov import decision_tree as tree
from whybrain.experiments.means import mean_bars, mean_line, mean_score
from whybrain.experiments.ranges import Animals, Rate, Share, Size, Trials

STAY_METRICS = {
    f"stay_{kind}": "The probability of repeating the first choice after a trial that was {} with a {} "
    "transition; the mean over subjects.".format(*kind.split("_"))
    for kind in task.PREVIOUS_TRIALS
}


def stay_scores(stays: Array, **columns: Any) -> list[dict[str, Any]]:
    """From each subject's ``stay_probabilities``."""
    return [
        mean_score(metric, own[~np.isnan(own)], **columns)
        if not np.isnan(own).all()
        else score(metric, np.nan, note="no trial follows one of this kind", **columns)
        for metric, own in zip(STAY_METRICS, stays.T, strict=True)
    ]


def stay_panel(title: str, stays: Array) -> Panel:
    value, low, high = score_table(stay_scores(stays))[["value", "low", "high"]].to_numpy().T.reshape(3, 2, 2)
    bars = [
        Bars(["Rewarded", "Unrewarded"], value[:, kind], label, low=low[:, kind], high=high[:, kind])
        for kind, label in enumerate(("Common", "Rare"))
    ]
    return Panel([*bars, Reference(0.5)], title=title, x="Previous trial", y="P(stay)", y_limits=(0, 1))


def two_step(
    model_based_weight: Share = task.DAW_2011["model_based_weight"],
    parameters: dict[str, float] | None = None,
    n_trials: Trials = 201,
    n_subjects: Animals = 1000,
    seed: int = 0,
) -> Result:
    """``parameters`` changes any others of the seven-parameter model, such as ``trace_decay``."""
    rng, design = np.random.default_rng(seed), task.blank_trials(n_subjects, n_trials)
    for name, value in (parameters or {}).items():
        choose("parameter", name, [other for other in task.DAW_2011 if other != "model_based_weight"])
        task.likelihood(design, "seven_parameter").fixing({name: value})  # refuses one out of its range
    panels, scores = [], []
    for name, weight in {"model-free": 0.0, "model-based": 1.0, "hybrid": model_based_weight}.items():
        settings = task.DAW_2011 | (parameters or {}) | {"model_based_weight": weight}
        trials = task.simulate(settings, design, rng)
        stays = task.stay_probabilities(trials)
        panels.append(stay_panel(f"{name.capitalize()} (w = {weight:g})", stays))
        scores += stay_scores(stays, model=name)
    signals, shown = task.signals(settings, trials), np.arange(min(n_trials, 60))
    errors = {
        "State prediction error": {"": "state_prediction_error"},
        "Reward error at the second state": {
            "Model-free": "prediction_error_1",
            "Model-based": "model_based_prediction_error_1",
        },
        "Reward error at the outcome": {"": "prediction_error_2"},
    }
    traces = [
        Panel([Line(shown + 1, signals[name][0, shown], label) for label, name in lines.items()], x="Trial", y=title)
        for title, lines in errors.items()
    ]
    caption = (
        "A model-free learner repeats whatever was rewarded. A model-based one knows that a reward after a rare "
        "transition is better reached by the other first choice. People look like the mixture."
    )
    regressors = (
        "The first trials of one hybrid subject, as they would be regressed on brain activity. The state error is "
        "large after a rare transition. The error at the second state can be taken from cached or planned values."
    )
    return Result(
        "The two-step task",
        f"{n_subjects:,} simulated subjects of each kind played {n_trials} trials of the task of Daw et al. (2011).",
        score_table(scores),
        [
            Figure("stay", "Repeating the first choice", caption, panels),
            Figure("errors", "Prediction errors", regressors, traces),
        ],
        metrics=STAY_METRICS,
    )


def decision_tree(
    model_weight: Share = 0.63,
    weight_decay: Share = 0.09,
    reward_rate: Rate = 0.2,
    transition_rate: Rate = 0.21,
    inverse_temperature: Size = 4.9,
    n_trials: Trials = 80,
    n_subjects: Animals = 500,
    seed: int = 0,
) -> Result:
    rng, world = np.random.default_rng(seed), tree()
    mixtures = {"SARSA": (0.0, 0.0), "FORWARD": (1.0, 0.0), "HYBRID": (model_weight, weight_decay)}
    runs = {
        name: explore_then_choose(
            world,
            n_subjects,
            rng,
            model_weight=weight,
            weight_decay=decay,
            n_trials=n_trials,
            reward_rate=reward_rate,
            transition_rate=transition_rate,
            inverse_temperature=inverse_temperature,
        )
        for name, (weight, decay) in mixtures.items()
    }
    best = value_iteration(world, 1.0)[0].argmax()
    correct = {name: run.choices[:, n_trials:, 0] == best for name, run in runs.items()}
    scores = [mean_score("first_choice_best", own[:, 0], model=name) for name, own in correct.items()]
    hybrid, trials, surprises = runs["HYBRID"], np.arange(1, 2 * n_trials + 1), []
    for kind, met in {"common": hybrid.common, "rare": ~hybrid.common}.items():
        totals, counts = (hybrid.state_errors * met).sum((0, 2)), met.sum((0, 2))
        surprises.append(Line(trials, totals / np.where(counts, counts, np.nan), f"{kind.capitalize()} transition"))
        late = totals[-n_trials // 2 :].sum() / max(counts[-n_trials // 2 :].sum(), 1)
        scores.append(score("state_prediction_error", late, model="HYBRID", transition=kind))
    paid = Reference(n_trials + 0.5, axis="x")
    panels = [
        Panel([*surprises, Reference(0.3), Reference(0.7), paid], x="Trial", y="State prediction error"),
        Panel([mean_line(abs(hybrid.reward_errors).mean(2)), paid], x="Trial", y="Size of reward prediction error"),
        Panel(
            [mean_bars(list(correct), [own[:, 0] for own in correct.values()]), Reference(0.5)],
            y="P(best first free choice)",
        ),
        Panel(
            [*(mean_line(own, name) for name, own in correct.items()), Reference(0.5)],
            x="Free trial",
            y="P(best choice)",
        ),
    ]
    caption = (
        "Top: HYBRID's errors. State errors arise from the start, and settle at one minus each transition's "
        "probability. Reward errors wait for the rewards (vertical line). Bottom: so only the learners with a model "
        "of the transitions, FORWARD and HYBRID, beat chance at their first free choice. SARSA needs practice."
    )
    return Result(
        "Learning a tree before its rewards",
        f"Simulated subjects were led through a decision tree for {n_trials} unpaid trials, told what its outcomes "
        "were worth, and then left to choose (Gläscher et al. 2010).",
        score_table(scores),
        [Figure("errors_and_choices", "State and reward prediction errors", caption, panels, columns=2)],
        metrics={
            "first_choice_best": "The share of subjects whose first free choice is the better one. Chance is 0.5.",
            "state_prediction_error": "One minus the learned probability of the state that came, late in training.",
        },
    )
