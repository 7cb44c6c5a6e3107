"""TD errors behave as dopamine does."""

from typing import Any, NamedTuple

import numpy as np

from whybrain.classic.conditioning.dopamine import Timeline, novelty, shaping_bonus
from whybrain.classic.conditioning.schedules import parse_schedule
from whybrain.classic.td import Predictions, learn_predictions, predict
from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Heatmap, Line, Mark, Panel, Reference
from whybrain.experiments.conditioning.learners import check_stable
from whybrain.experiments.conditioning.neurons import NEURON_METRICS, compare_with_neurons, read_responses
from whybrain.experiments.fit.trials import NO_TABLE, OptionalTable
from whybrain.experiments.ranges import Animals, Rate

PROBABILITIES = (25, 50, 75)
TRIALS_TO_SETTLE = 3.0  # times the steps from cue to reward, over the learning rate
MOST_TRIALS = 1000


class Cage(NamedTuple):
    """The animals, and the timing of their trials."""

    timeline: Timeline
    learning_rate: float
    discount: float
    n_animals: int
    rng: np.random.Generator

    @property
    def enough_trials(self) -> int:
        delay = self.timeline.reward_step - self.timeline.cue_step
        return min(round(TRIALS_TO_SETTLE * delay / self.learning_rate), MOST_TRIALS)

    def trials(self, text: str) -> tuple[Array, Array]:
        """Features and rewards. Animals differ only where rewards are left to chance."""
        schedule = parse_schedule(text)
        check_stable(schedule, self.learning_rate)
        return self.timeline.features(schedule), self.timeline.rewards(schedule.outcomes(self.n_animals, self.rng))

    def learn(self, features: Array, rewards: Array) -> Predictions:
        return learn_predictions(features, rewards, self.learning_rate, self.discount)

    def probe(self, weights: Array, features: Array, size: float = 1.0, delay: int = 0) -> Array:
        """The mean error at each step of one test trial."""
        return predict(weights, features, self.timeline.rewards(np.array(size), delay), self.discount)[1].mean(0)

    def panel(self, title: str, traces: dict[str, Array]) -> Panel:
        steps = np.arange(self.timeline.n_steps)
        marks: list[Mark] = [
            Line(steps, errors, label, style="dashed" if index % 2 else "solid")  # so that none hides another
            for index, (label, errors) in enumerate(traces.items())
        ]
        events = [Reference(step, axis="x") for step in (self.timeline.cue_step, self.timeline.reward_step)]
        return Panel([*marks, *events], title=title, x="Time step", y="TD error")


def td_dopamine(
    schedule: str = "A+ x150",
    timeline: Timeline = Timeline(),
    learning_rate: Rate = 0.2,
    discount: Rate = 1.0,
    n_animals: Animals = 200,
    data: OptionalTable = NO_TABLE,
    seed: int = 0,
) -> Result:
    """``data.path`` may give dopamine neurons to compare with: see ``read_responses``."""
    notes: list[str] = []
    neurons = read_responses(data, notes) if data.given else None
    cage = Cage(timeline, learning_rate, discount, n_animals, np.random.default_rng(seed))
    figure, scores = _transfer(cage, schedule)
    panels, details = zip(*(part(cage) for part in (_chance, _secondary, _generalisation, _bonuses)), strict=True)
    caption = (
        "With uncertain reward, the cue's error is the probability p, a reward's is 1 - p and an omission's -p. "
        "A trained cue can train an earlier one. A cue that resembles a rewarded one gives a burst and then a "
        "dip. So does a shaping bonus for novelty, where a plain bonus gives only the burst."
    )
    figures = [figure, Figure("variations", "Variations", caption, [p for group in panels for p in group])]
    summary = (
        f"A TD learner was trained on {schedule}. Its prediction error starts at the reward and travels back to "
        "the cue that predicts it, dips when a predicted reward fails, and bursts when it comes late, as "
        "dopamine neurons do (Schultz, Dayan & Montague 1997)."
    )
    if neurons is not None:
        comparison = compare_with_neurons(neurons, cage.rng)
        figures.insert(1, comparison.figures[0])
        scores += comparison.scores.to_dict("records")
        summary, notes = f"{summary} {comparison.summary}", [*notes, *comparison.notes]
    return Result(
        "Dopamine as a prediction error",
        summary,
        score_table([*scores, *(row for rows in details for row in rows)]),
        figures,
        metrics={"td_error": "The TD error at one moment of one kind of trial. A full reward is 1."}
        | (NEURON_METRICS if neurons is not None else {}),
        notes=notes or ["All of this is simulated. Give data.path= to draw real dopamine neurons beside it."],
        headline=score_table(scores),
    )


def _errors(condition: str, **errors: float) -> list[dict[str, Any]]:
    return [
        score("td_error", round(value, 12), condition=condition, at=at.replace("_", " "))
        for at, value in errors.items()
    ]


def _transfer(cage: Cage, schedule: str) -> tuple[Figure, list[dict[str, Any]]]:
    """The user's schedule, then tests with the cues of its last rewarded trial."""
    features, rewards = cage.trials(schedule)
    learned, sizes = cage.learn(features, rewards), parse_schedule(schedule).size
    tested = int(np.flatnonzero(sizes)[-1]) if sizes.any() else -1
    cues, size, weights = features[tested], sizes[tested] or 1.0, learned.weights[:, -1]
    onset, due = int(cues.any(1).argmax()), cage.timeline.reward_step
    delay = min(4, cage.timeline.n_steps - 1 - due)
    naive, trained = cage.probe(0 * weights, cues, size), cage.probe(weights, cues, size)
    omitted, late = cage.probe(weights, cues, 0), cage.probe(weights, cues, size, delay)
    extent = (-0.5, cage.timeline.n_steps - 0.5, len(features) + 0.5, 0.5)
    history = Heatmap(learned.errors.mean(0), "TD error", extent=extent, diverging=True)
    panels = [
        Panel([history], title="Through training", x="Time step", y="Trial"),
        cage.panel("Before and after training", {"Untrained": naive, "Trained": trained}),
        cage.panel("A trained cue, and a surprise", {"Omitted": omitted, "Late": late}),
    ]
    caption = (
        "The prediction error through a trial. Vertical lines mark the cue and the time at which reward is due. "
        "Dopamine neurons burst where the error is positive, and pause where it is negative."
    )
    scores = [
        *_errors("untrained", cue=naive[onset], reward=naive[due]),
        *_errors("trained", cue=trained[onset], reward=trained[due]),
        *_errors("omitted", reward=omitted[due]),
        *_errors("late", usual_time=late[due], reward=late[due + delay]),
    ]
    return Figure("td_errors", "The error moves from the reward to its cue", caption, panels), scores


Part = tuple[list[Panel], list[dict[str, Any]]]


def _chance(cage: Cage) -> Part:
    paid, unpaid, scores = {}, {}, []
    cue, due = cage.timeline.cue_step, cage.timeline.reward_step
    for percent in PROBABILITIES:
        features, rewards = cage.trials(f"A+{percent}% x{cage.enough_trials}")
        weights, name = cage.learn(features, rewards).weights[:, -1], f"p = {percent / 100}"
        paid[name], unpaid[name] = cage.probe(weights, features[0]), cage.probe(weights, features[0], 0)
        scores += _errors(name, cue=paid[name][cue], reward=paid[name][due], omission=unpaid[name][due])
    return [cage.panel("Uncertain reward, given", paid), cage.panel("Uncertain reward, omitted", unpaid)], scores


def _secondary(cage: Cage) -> Part:
    timeline = cage.timeline
    if timeline.gap > timeline.cue_step:
        return [], []
    n_pairings = min(round(1.2 * timeline.gap / cage.learning_rate), MOST_TRIALS)  # before A has extinguished
    errors = cage.learn(*cage.trials(f"A+ x{cage.enough_trials}, B>A- x{n_pairings}")).errors[0]
    first, last, onset = errors[-n_pairings], errors[-1], timeline.cue_step - timeline.gap
    panel = cage.panel("Secondary: B, then A, unrewarded", {"First pairing": first, f"Pairing {n_pairings}": last})
    return [panel], _errors("secondary", new_cue_at_first=first[onset], new_cue=last[onset])


def _generalisation(cage: Cage) -> Part:
    features, rewards = cage.trials(f"A+/B- x{cage.enough_trials}")
    features = cage.timeline.with_shared_onset(features)
    # The shared onset's weight swings from trial to trial, so average it over one trial of each kind.
    weights, cue = cage.learn(features, rewards).weights[:, -2:].mean(1), cage.timeline.cue_step
    rewarded, similar = cage.probe(weights, features[0]), cage.probe(weights, features[1], 0)
    panel = cage.panel("Generalisation", {"Rewarded cue": rewarded, "Similar, unrewarded cue": similar})
    return [panel], _errors("similar cue", onset=similar[cue], next_step=similar[cue + 1])


def _bonuses(cage: Cage) -> Part:
    features, _ = cage.trials("A- x1")
    fresh, cue = novelty(1, cage.timeline), cage.timeline.cue_step
    bonuses = {"Novelty bonus": fresh, "Shaping bonus": shaping_bonus(fresh, cage.discount)}
    errors = {name: cage.learn(features, bonus[None]).errors[0, 0] for name, bonus in bonuses.items()}
    scores = [row for name, e in errors.items() for row in _errors(name.lower(), onset=e[cue], next_step=e[cue + 1])]
    return [cage.panel("A novel, unrewarded cue", errors)], scores
