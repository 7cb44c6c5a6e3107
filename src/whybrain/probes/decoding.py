"""The decoding probe: which labels can be read linearly from which layers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from whybrain.core import Array, InputError, Model, Recording, Result, listed, progress, score, score_table
from whybrain.core.figures import Reference
from whybrain.metrics.encoding.decoding import cross_validated_classes
from whybrain.metrics.encoding.design import Design
from whybrain.metrics.encoding.folds import MIN_STIMULI, deal_folds
from whybrain.metrics.encoding.held_out import Cohort, Targets, cross_validated_ridge
from whybrain.metrics.encoding.scores import median_correlation
from whybrain.metrics.intervals import proportion_interval
from whybrain.models.devices import default_device, full_precision
from whybrain.probes import ranking
from whybrain.probes.encoding.population import check_stimuli, label_values
from whybrain.probes.encoding.readouts import CONSTANT_LAYER, DEFAULT_RANK, check_rank, layer_designs
from whybrain.probes.features import by_name
from whybrain.probes.ranking import Row

MAX_CLASSES = 1000
N_RESAMPLES = 500
CHOSEN = "of the model's best layer, chosen within each training set. The layer named is the one chosen most often."
METRICS = {
    "accuracy": "The share of held-out stimuli whose class is read correctly. The column balanced is the "
    "mean of that over classes.",
    "accuracy_best_layer": f"accuracy {CHOSEN}",
    "chance": "The accuracy of always naming the commonest class.",
    "decoding_r": "Pearson's r between a measurement and its held-out estimates.",
    "decoding_r_best_layer": f"decoding_r {CHOSEN}",
}


@full_precision()
def decoding(
    model: Model | Sequence[Model],
    recording: Recording,
    *,
    label: str | None = None,
    n_folds: int = 5,
    groups: str | None = None,
    max_rank: int = DEFAULT_RANK,
    seed: int = 0,
) -> Result:
    """Read the stimuli's labels from every layer, by cross-validated ridge regression.

    Args:
        label: one of the recording's labels; by default, each of them. Text, integers and floats with two
            values are classes, and other floats are measurements. Stimuli without a value are left out.
        n_folds: of the cross-validation. Each class is spread evenly over them.
        groups: another label. Stimuli that share its value, such as views of one object, stay in one fold.
        max_rank: as for the encoding probe.
    """
    models = by_name(model)
    check_rank(max_rank)
    n_stimuli, grouping = check_stimuli(recording), label_values(recording, groups)
    deal_folds(n_stimuli, n_folds, groups=grouping)  # so that a bad setting is not blamed on a label
    labels, notes = [], []
    for name in [label] if label else [name for name in recording.labels if name != groups]:
        values = pd.Series(label_values(recording, name))
        try:
            labels.append(_read_label(name, values.mask(values.isin(["", np.inf, -np.inf])), n_folds, grouping, seed))
        except InputError as error:
            notes.append(f"The label {name!r} cannot be decoded. {error}")
    if not labels:
        raise InputError(" ".join(notes) or f"{recording.name} has no labels to decode. Give stimuli that have some.")

    rows: list[Row] = []
    for name, each in models.items():
        designs, model_notes = layer_designs(each, recording.stimuli, max_rank)
        notes += model_notes
        rows += [row for decoded in labels for row in _decode(name, designs, decoded)]
    chances = {x.name: x.chance for x in labels if isinstance(x, _Classes)}
    scores = score_table([*rows, *(score("chance", value, label=name, note="") for name, value in chances.items())])
    references = {name: Reference(value, "chance") for name, value in chances.items()}
    kinds = {"accuracy": "Held-out accuracy", "decoding_r": "Held-out r"}
    headline = pd.concat(
        [ranking.headline(scores, metric, ["chance"] * (metric == "accuracy"), "label") for metric in kinds],
        ignore_index=True,
    )
    findings = [
        f"The label {name} is read best from {winner}, with "
        + (f"an accuracy of {value}, where chance is {chances[name]:.3f}." if name in chances else f"an r of {value}.")
        for name, winner, value in ranking.winners(headline, "label")
    ]
    return Result(
        title=f"Decoding the labels of {recording.name}",
        summary=" ".join(["A label is explicit in a layer if a weighted sum of its units can report it.", *findings]),
        scores=scores,
        figures=[
            replace(figure, title=f"{figure.title}: {y.lower()}")
            for metric, y in kinds.items()
            for figure in ranking.score_figures(scores, metric, y, references, "", "label")
        ],
        metrics={name: text for name, text in METRICS.items() if name in set(scores["metric"])},
        notes=[
            f"Each of {n_stimuli:,} stimuli is read once, by ridge regression fitted to the other {n_folds - 1} "
            "folds, within which the penalty and the best layer are also chosen. Intervals take the stimuli as "
            "independent: Wilson's for an accuracy, and a bootstrap for r.",
            *notes,
            *recording.notes,
        ],
        headline=headline,
    )


@dataclass(frozen=True, eq=False)
class _Classes:
    name: str
    values: Tensor  # (n_stimuli,): from 0, or -1 where unknown
    folds: Tensor
    metric = "accuracy"

    @property
    def chance(self) -> float:
        counts = self.values[self.values >= 0].bincount()
        return int(counts.max()) / int(counts.sum())

    def fit(self, design: Design) -> tuple[Tensor, Tensor]:
        return cross_validated_classes(design, self.values, self.folds)

    def judge(self, metric: str, predicted: Tensor) -> Row:
        known = self.values >= 0
        correct = pd.Series((predicted == self.values)[known].numpy(), self.values[known].numpy())
        balanced = correct.groupby(level=0).mean().mean()
        return score(metric, *map(float, proportion_interval(correct.sum(), len(correct))), balanced=balanced)


@dataclass(frozen=True, eq=False)
class _Measurement:
    name: str
    values: Tensor  # (n_stimuli,): standardised, or NaN where unknown
    folds: Tensor
    seed: int
    metric = "decoding_r"

    def fit(self, design: Design) -> tuple[Tensor, Tensor]:
        cohort = Cohort(self.values.isfinite().nonzero()[:, 0], torch.arange(1))
        held_out = cross_validated_ridge(design, Targets(self.values[:, None], self.folds, [cohort]))
        return held_out.predictions[:, 0], held_out.training_scores[:, 0]

    def judge(self, metric: str, predicted: Tensor) -> Row:
        _, r = median_correlation(
            predicted[:, None], self.values[:, None], self.folds, np.zeros(1, int), N_RESAMPLES, self.seed
        )
        return score(metric, r.value, *np.clip([r.estimate.low, r.estimate.high], -1, 1))


def _read_label(name: str, values: pd.Series, n_folds: int, groups: Array | None, seed: int) -> _Classes | _Measurement:
    classes, names = pd.factorize(values)
    known = classes >= 0
    if len(names) < 2 or known.sum() < MIN_STIMULI:
        raise InputError(f"It needs two values or more, on {MIN_STIMULI} stimuli or more.")
    too_many = len(names) > min(known.sum() / 2, MAX_CLASSES)
    is_measurement = (values.dtype.kind == "f" and len(names) > 2) or (values.dtype.kind in "iu" and too_many)
    if too_many and not is_measurement:
        raise InputError(
            f"It has {len(names):,} classes ({listed(names, most=3)}), but there may be one for every two "
            f"stimuli, up to {MAX_CLASSES:,}."
        )
    folds = torch.zeros(len(values), dtype=torch.long)
    strata, groups = None if is_measurement else classes[known], None if groups is None else groups[known]
    folds[known] = torch.from_numpy(deal_folds(int(known.sum()), n_folds, seed, classes=strata, groups=groups))
    if not is_measurement:
        return _Classes(name, torch.tensor(classes), folds)
    numbers = values.astype(float)
    return _Measurement(
        name, torch.tensor(((numbers - numbers.mean()) / numbers.std()).to_numpy(np.float32)), folds, seed
    )


def _decode(model: str, designs: dict[str, Design], label: _Classes | _Measurement) -> Iterator[Row]:
    fits = {}

    def row(metric: str, layer: str, predicted: Tensor | None) -> Row:
        numbers = score(metric, np.nan, note=CONSTANT_LAYER) if predicted is None else label.judge(metric, predicted)
        return {"model": model, "layer": layer, "label": label.name, "note": ""} | numbers

    for layer, design in progress(designs.items(), f"Reading {label.name} from {model}"):
        if not design.is_constant:
            fits[layer] = label.fit(design.to(default_device()))
        yield row(label.metric, layer, fits[layer][0] if layer in fits else None)
    if not fits:
        yield row(label.metric + ranking.BEST_LAYER, "", None)
        return
    predictions, training_scores = map(torch.stack, zip(*fits.values(), strict=True))
    choices = training_scores.argmax(0)
    chosen = predictions.gather(0, choices[label.folds][None])[0]
    yield row(label.metric + ranking.BEST_LAYER, list(fits)[choices.mode().values], chosen)
