"""TD errors beside real dopamine neurons, for rewards of several sizes, cued and unexpected."""

from pathlib import Path

import numpy as np
import pandas as pd

from whybrain.classic.conditioning.dopamine import Timeline
from whybrain.classic.conditioning.schedules import parse_schedule
from whybrain.classic.td import learn_predictions, predict
from whybrain.core import Array, InputError, Result, listed, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference
from whybrain.experiments.fit.trials import OptionalTable, as_binary, drop_missed
from whybrain.experiments.means import mean_score
from whybrain.metrics.intervals import mean_interval

# The Uchida lab's files: trial types 1 to 7 are these rewards unexpected, and 8 to 14 the same after a cue.
REWARDS_UL = np.array([0.1, 0.3, 1.2, 2.5, 5, 10, 20])
BASELINE_MS, UNEXPECTED_MS, CUED_MS = (-1000, 0), (200, 600), (1700, 2100)
FIELDS = ("responses/spike", "events/odorOn", "events/trialType")
SIZES_NEEDED = 3

NEURON_METRICS = {
    "held_out_r2": "Variance of the neurons' mean responses that is explained, when each reward size is "
    "predicted by a line fitted to the other sizes.",
    "r2_without_offset": "Variance explained when the response is simply proportional to the TD error.",
    "r2_ceiling": "The most that any model could explain, given the spread over neurons.",
    "cue_suppression_hz": "How much lower the response to a reward is after its cue, averaged over sizes.",
}


def read_responses(data: OptionalTable, notes: list[str]) -> pd.DataFrame:
    """One row a trial: ``neuron``, ``reward`` (its size), ``cued``, and ``response`` (spikes/s over baseline).

    ``data.path`` is a table with those columns, or a folder of the Uchida lab's MATLAB files.
    """
    assert data.path is not None
    if isinstance(data.path, pd.DataFrame) or not (Path(data.path).is_dir() or Path(data.path).suffix == ".mat"):
        trials = data.read_mixed(notes, either=["cued"], text=["neuron"], numbers=["reward", "response"])
        trials = drop_missed(trials, notes)
        return trials.assign(cued=as_binary(trials["cued"]))
    if data.columns or data.where:
        raise InputError(f"data.columns and data.where are for tables, but {data.path} holds MATLAB files.")
    path = Path(data.path)
    if not (files := sorted(path.glob("[!.]*.mat")) if path.is_dir() else [path]):
        raise InputError(f"{path} holds no .mat files. Give a folder with one for each neuron, or a table.")
    return pd.concat(map(_read_neuron, files), ignore_index=True)


def _read_neuron(file: Path) -> pd.DataFrame:
    from whybrain.data.recordings.containers import open_container  # brings in the readers of every format

    with open_container(file) as container:
        if missing := [name for name in FIELDS if name not in container.arrays]:
            raise InputError(f"{file} has no {listed(missing)}. It holds:\n{container.contents()}")
        spikes, onsets, kinds = (container.arrays[name].read().ravel().astype(float) for name in FIELDS)
    if len(onsets) != len(kinds):
        raise InputError(f"{file} has {len(onsets)} times in odorOn, but {len(kinds)} trial types.")
    used = np.isin(kinds, np.arange(1, 2 * len(REWARDS_UL) + 1)) & np.isfinite(onsets)
    cued, size = np.divmod(kinds[used].astype(int) - 1, len(REWARDS_UL))

    def rate_hz(window_ms: tuple[int, int]) -> Array:
        before = np.searchsorted(np.sort(spikes), onsets[used, None] + window_ms)
        return 1000 * np.diff(before)[:, 0] / np.diff(window_ms)

    response = np.where(cued, rate_hz(CUED_MS), rate_hz(UNEXPECTED_MS)) - rate_hz(BASELINE_MS)
    return pd.DataFrame({"neuron": file.stem, "reward": REWARDS_UL[size], "cued": cued == 1, "response": response})


def _td_errors(sizes: Array, cued_rewards: Array, rng: np.random.Generator) -> Array:
    """The error at each size of reward, (unexpected or cued, n_sizes), after training on the cue's rewards."""
    timeline, n_animals, n_trials = Timeline(0, 1, 2), 500, 400
    cue = timeline.features(parse_schedule(f"A+ x{n_trials}"))
    rewards = timeline.rewards(rng.choice(cued_rewards, (n_animals, n_trials)))
    weights = learn_predictions(cue, rewards, learning_rate=0.02).weights[:, -1].mean(0, keepdims=True)
    tests = timeline.rewards(sizes)
    return np.array([predict(weights, shown, tests)[1][:, timeline.reward_step] for shown in (0 * cue[0], cue[0])])


def _explained(observed: Array, predicted: Array) -> float:
    return float(1 - ((observed - predicted) ** 2).mean() / observed.var())


def _held_out(signal: Array, observed: Array) -> Array:
    """Each size's responses from a straight line fitted to the other sizes."""
    lines = [
        np.polyfit(np.delete(signal, size, 1).ravel(), np.delete(observed, size, 1).ravel(), 1)
        for size in range(signal.shape[1])
    ]
    return np.stack([np.polyval(line, signal[:, size]) for size, line in enumerate(lines)], axis=1)


def compare_with_neurons(trials: pd.DataFrame, rng: np.random.Generator) -> Result:
    sizes = np.unique(trials["reward"])
    means = trials.pivot_table("response", "neuron", ["cued", "reward"])
    means = means.reindex(columns=pd.MultiIndex.from_product([[False, True], sizes]))
    if len(complete := means.dropna()) < 2 or len(sizes) < SIZES_NEEDED or not complete.mean().std():
        raise InputError(
            f"The comparison needs two or more neurons with {SIZES_NEEDED} or more reward sizes, each both cued and "
            f"unexpected, and responses that vary. There are {len(sizes)} sizes and {len(complete)} such neurons."
        )
    responses = complete.to_numpy().reshape(len(complete), 2, len(sizes))
    observed, low, high = mean_interval(responses)
    errors = _td_errors(sizes, trials.loc[trials["cued"], "reward"].to_numpy(), rng)
    gain, offset = np.polyfit(errors.ravel(), observed.ravel(), 1)
    fitted, proportional = gain * errors + offset, errors * (errors * observed).sum() / (errors**2).sum()
    signals = {"TD": errors, "reward alone": np.tile(sizes, (2, 1))}
    explained = {name: _explained(observed, _held_out(signal, observed)) for name, signal in signals.items()}
    uncertain = (responses - responses.mean((1, 2), keepdims=True)).var(0, ddof=1).mean() / len(responses)
    measured = mean_score("cue_suppression_hz", (responses[:, 0] - responses[:, 1]).mean(1), model="neurons")
    predicted = (fitted[0] - fitted[1]).mean()
    scores = [
        *(score("held_out_r2", value, model=name) for name, value in explained.items()),
        score("r2_without_offset", _explained(observed, proportional), model="TD"),
        score("r2_ceiling", 1 - uncertain / observed.var(), model="neurons"),
        measured,
        score("cue_suppression_hz", predicted, model="TD"),
    ]
    marks: list[Mark] = [Reference(0)]
    for kind, name in enumerate(("unexpected", "cued")):
        marks.append(Points(sizes, observed[kind], f"Neurons, {name}", low=low[kind], high=high[kind], colour=kind))
        marks.append(Line(sizes, fitted[kind], f"TD, {name}", colour=kind))
    caption = (
        f"Dots are the mean of {len(responses)} neurons, with 95% intervals over neurons. Lines are the TD error, "
        "with one gain and one offset fitted to all the dots. TD predicts that the cue lowers every response "
        "by the same amount: the mean reward that it announces."
    )
    panel = Panel(marks, x="Reward size", y="Response over baseline (spikes/s)")
    summary = (
        f"In {len(responses)} recorded neurons, the TD error explains {explained['TD']:.0%} of the variance of "
        f"held-out mean responses, and reward size alone {explained['reward alone']:.0%}. The cue lowers the "
        f"response by {measured['value']:.2f} spikes/s, where TD predicts {predicted:.2f}."
    )
    notes = ["The neurons are recorded; the TD learner is simulated, on the same mix of cued rewards."]
    if len(complete) < len(means):
        notes.append(f"Left out for lack of a condition: {listed(means.index.difference(complete.index))}.")
    figure = Figure("neurons", "TD errors and dopamine neurons", caption, [panel])
    arrays = {"neuron_responses_hz": responses}
    return Result(figure.title, summary, score_table(scores), [figure], NEURON_METRICS, notes, arrays=arrays)
