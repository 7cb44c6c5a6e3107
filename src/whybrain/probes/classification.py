"""A classifier's own metrics: how well it names held-out images, and what its layers do with them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.core import Array, InputError, Result, listed, score, score_table
from whybrain.core.figures import Figure, Heatmap, Line, Panel, Pictures
from whybrain.data.resize import square_batches, stack_square
from whybrain.data.splits import Split
from whybrain.metrics.intervals import proportion_interval
from whybrain.models.devices import placed
from whybrain.models.layers import Layers
from whybrain.probes.features import stream_features

MOST_CLASSES_LABELLED = 12
UNITS_SHOWN, IMAGES_PER_UNIT = 6, 6
METRICS = {
    "accuracy": "The fraction of test images, never trained on, given the right class; with Wilson's interval.",
    "chance": "The accuracy of always naming the test set's commonest class.",
    "class_accuracy": "The same fraction within one class.",
    "shift_tolerance": "Correlation of a layer's responses before and after a shift of an eighth of the image.",
}


def classification(model: Layers, images: Split, classes: tuple[str, ...]) -> Result:
    """Score ``model`` on labelled test images, whose labels index ``classes``."""
    known = model.classes or ()
    if images.labels is None or not set(classes) <= set(known):
        raise InputError(
            f"{model.name} names the classes {listed(known)}, but the test images have "
            f"{listed(classes) or 'no class folders'}."
        )
    labels = np.array([known.index(name) for name in classes])[images.labels]
    with placed(model):
        answers = logits(model, images, model.stimulus_size).argmax(1).numpy()
        shifts, tolerance = shift_tolerance(model, images.sample(max(16, 200_000 // model.stimulus_size**2)))
    confusion = np.zeros((len(known), len(known)), dtype=int)
    np.add.at(confusion, (labels, answers), 1)
    totals, correct = confusion.sum(1), confusion.diagonal()
    accuracy, chance = proportion_interval(correct.sum(), totals.sum()), totals.max() / totals.sum()

    headline = [score("accuracy", *accuracy, model=model.name), score("chance", chance, model=model.name)]
    rows = [
        score(
            "class_accuracy",
            *proportion_interval(correct[index], totals[index]),
            model=model.name,
            label=known[index],
        )
        for index in np.flatnonzero(totals)
    ]
    for layer, curve in tolerance.items():
        value = np.interp(model.stimulus_size / 8, shifts, curve)
        note = "the layer's response is the same for every image" if np.isnan(value) else ""
        rows.append(score("shift_tolerance", value, model=model.name, layer=layer, note=note))
    figures = [_confusion_figure(confusion, known), *_filter_figure(model)]
    figures += [_preference_figure(model, images), _tolerance_figure(shifts, tolerance)]
    return Result(
        f"How well {model.name} recognises held-out images",
        f"It gives the right one of {len(known)} classes to {accuracy.value:.1%} of {len(images):,} images that "
        f"it never trained on; guessing would get {chance:.1%}.",
        score_table(headline + rows),
        figures,
        metrics=METRICS,
        headline=score_table(headline),
    )


@torch.no_grad()
def logits(answer: Callable[[Tensor], Tensor], images: Split, size: int) -> Tensor:
    """(n_images, n_classes)"""
    return torch.cat([answer(batch).float().cpu() for batch in square_batches(images, size)])


def shift_tolerance(model: Layers, images: Split) -> tuple[Array, dict[str, Array]]:
    """Shifts in px, and for each layer the correlation of its responses before and after each shift.

    Each unit's mean over images is taken away first: it says nothing about the image, yet would make any
    layer look tolerant.
    """
    size = model.stimulus_size
    shifts = np.unique(np.round(np.array([0, 1, 2, 4, 6, 8]) * size / 32).astype(int))
    originals = stack_square(images, range(len(images)), size)
    curves: dict[str, list[float]] = {}
    for shift in shifts:
        moved = functional.pad(originals, (shift, 0, 0, 0), mode="reflect")[..., :size]
        responses = {layer: (values - values.mean(0)).flatten() for layer, values in model.represent(moved).items()}
        if shift == 0:
            before = responses
        for layer, after in responses.items():
            curves.setdefault(layer, []).append(float(before[layer] @ after / (before[layer].norm() * after.norm())))
    return shifts, {layer: np.array(curve) for layer, curve in curves.items()}


def _confusion_figure(confusion: Array, classes: tuple[str, ...]) -> Figure:
    totals = confusion.sum(1, keepdims=True)
    heatmap = Heatmap(
        100 * confusion / np.where(totals, totals, np.nan),
        "% of the true class",
        limits=(0, 100),
        rows=classes,
        columns=classes,
        number_format=".0f" if len(classes) <= MOST_CLASSES_LABELLED else "",
    )
    return Figure(
        "confusion",
        "Which classes it confuses",
        "Each row is one class of test images, and shows what the network called them. The diagonal is correct.",
        [Panel([heatmap], x="Predicted class", y="True class")],
    )


def _filter_figure(model: Layers) -> list[Figure]:
    first = next((part for part in model.module.modules() if isinstance(part, nn.Conv2d)), None)
    if first is None or first.in_channels != 3:
        return []
    filters = getattr(first, "filters", first.weight)[:64].detach().float().cpu()
    pictures = 0.5 + filters / (2 * filters.abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-12))
    caption = (
        "Each tile is the pattern that excites one first-layer unit most, with grey for zero. Look for oriented "
        "edges and opposed colours, which primary visual cortex has too."
    )
    return [Figure("filters", "First-layer filters", caption, [Panel([Pictures(pictures.numpy(), columns=16)])])]


def _preference_figure(model: Layers, images: Split) -> Figure:
    sample = images.sample(max(100, 1_000_000 // model.stimulus_size**2))
    drives: dict[str, list[Tensor]] = {}
    for batch in stream_features(model, sample):
        for layer, values in batch.items():
            channels = (
                values.mean((2, 3)) if values.ndim == 4 else values.reshape(len(values), -1, values.shape[-1]).mean(1)
            )
            drives.setdefault(layer, []).append(channels)
    panels, per_unit = [], min(IMAGES_PER_UNIT, len(sample))
    for layer, batches in drives.items():
        drive = torch.cat(batches)
        units = drive.var(0, correction=0).argsort(descending=True)[:UNITS_SHOWN]
        favourites = drive[:, units].topk(per_unit, dim=0).indices.T.flatten().tolist()
        pictures = stack_square(sample, favourites, min(model.stimulus_size, 64)).numpy()
        panels.append(Panel([Pictures(pictures, columns=per_unit)], title=layer))
    caption = (
        "Each row is one of the stage's most variable channels, with the test images that drive it most. Early "
        "channels tend to share a colour or a texture, and late ones a kind of object."
    )
    return Figure("preferred_images", "What drives each stage", caption, panels, columns=5)


def _tolerance_figure(shifts: Array, tolerance: dict[str, Array]) -> Figure:
    lines = [Line(shifts, curve, layer, style="marked") for layer, curve in tolerance.items()]
    return Figure(
        "shift_tolerance",
        "Tolerance to shifts, by depth",
        "How alike a layer's responses stay when the image moves sideways: 1 is unchanged. Along the ventral "
        "stream, tolerance grows with depth.",
        [Panel(lines, x="Shift (px)", y="Correlation with the unshifted response")],
    )
