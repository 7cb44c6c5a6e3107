"""Showing stimuli to models, and keeping what their layers do in bounded memory."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from whybrain.core import Array, Images, InputError, Model, listed
from whybrain.data.resize import square_batches
from whybrain.models.devices import placed

MAX_VALUES = 600_000_000  # float32 features held for one model: 2.4 GB
MIN_SKETCH_WIDTH = 1024


class Features(NamedTuple):
    layers: dict[str, Array]  # each float32, (n_stimuli, n_features)
    notes: tuple[str, ...]  # for the report: which layers were sketched; empty where all are exact


def by_name(models: Model | Sequence[Model]) -> dict[str, Model]:
    """One model or several, under names that differ."""
    named: dict[str, Model] = {}
    for model in models if isinstance(models, list | tuple) else [models]:
        if not isinstance(model, Model):
            raise InputError(
                f"A {type(model).__name__} has no layers to probe. Open a run with whybrain.load(...), "
                "or wrap a module with whybrain.Layers(module, [layer names])."
            )
        name, copy = model.name, 1
        while name in named:
            copy += 1
            name = f"{model.name} ({copy})"
        named[name] = model
    return named


def stream_features(model: Model, stimuli: Images) -> Iterator[dict[str, Tensor]]:
    """Each layer's responses to the stimuli, in order, a batch at a time, in float32 on the CPU."""
    n_shown = 0
    with placed(model) as device:
        for images in square_batches(stimuli, model.stimulus_size, f"Showing stimuli to {model.name}"):
            with torch.no_grad():
                features = {layer: values.float().cpu() for layer, values in model.represent(images.to(device)).items()}
            for layer, values in features.items():
                if not values.sum().isfinite():
                    raise InputError(
                        f"Layer {layer!r} of {model.name} gives NaN or infinity among stimuli {n_shown + 1} "
                        f"to {n_shown + len(images)}. Check its weights and preprocessing, or leave the layer out."
                    )
            n_shown += len(images)
            yield features


def layer_features(model: Model, stimuli: Images, max_width: int | None = None) -> Features:
    """Every layer's flattened response to every stimulus, from one pass.

    Layers are exact while they fit in ``MAX_VALUES`` together and none is wider than ``max_width``.
    Past that, the widest are reduced by a ``Sketch``, which leaves their RDMs and Gram matrices close
    to the exact ones; the notes say so.
    """
    store = FeatureStore(model.name, len(stimuli), max_width)
    for batch in stream_features(model, stimuli):
        store.add(batch)
    return store.features()


class Sketch:
    """A random linear map from ``n_features`` to ``width``, chosen without looking at any data.

    Each feature is added, with a random sign, to one of the outputs (Charikar, Chen & Farach-Colton
    2002). A pattern's mean is carried around the sketch, so means are exact. Mean products and mean
    squared differences of patterns, and with them correlation, cosine and Euclidean distances, have a
    relative error of about sqrt(2 / width).
    """

    def __init__(self, n_features: int, width: int) -> None:
        generator = torch.Generator().manual_seed(0)
        self.width = width
        self.outputs = torch.randperm(n_features, generator=generator) % width
        signs = torch.randint(2, (n_features,), generator=generator) * 2.0 - 1
        self.weights = signs * (width / n_features) ** 0.5

    def __call__(self, patterns: Tensor) -> Tensor:
        """(n_patterns, n_features) -> (n_patterns, width)"""
        means = patterns.mean(1, keepdim=True)
        sums = patterns.new_zeros(len(patterns), self.width)
        sums.index_add_(1, self.outputs, (patterns - means).mul_(self.weights))
        return sums.sub_(sums.mean(1, keepdim=True)).add_(means)


class FeatureStore:
    """Gathers the batches of ``stream_features``, for a probe that has other uses for the same pass."""

    def __init__(self, model_name: str, n_stimuli: int, max_width: int | None = None) -> None:
        self.model_name, self.n_stimuli, self.max_width = model_name, n_stimuli, max_width
        self.layers: dict[str, Tensor] = {}
        self.sketches: dict[str, Sketch] = {}
        self.n_filled = 0

    def add(self, batch: Mapping[str, Tensor]) -> None:
        flat = {layer: values.reshape(len(values), -1) for layer, values in batch.items()}
        if not self.layers:
            self._allocate({layer: values.shape[1] for layer, values in flat.items()})
        for layer, values in flat.items():
            kept = self.sketches[layer](values) if layer in self.sketches else values
            self.layers[layer][self.n_filled : self.n_filled + len(kept)] = kept
        self.n_filled += len(kept)

    def features(self) -> Features:
        layers = {layer: values.numpy() for layer, values in self.layers.items()}
        if not self.sketches:
            return Features(layers, ())
        width = next(iter(self.sketches.values())).width
        note = (
            f"To bound memory and time, these layers of {self.model_name} were reduced to {width:,} features "
            f"by a random sketch that does not depend on the data: {listed(self.sketches)}. Distances "
            f"between stimuli carry a random error of about {(2 / width) ** 0.5:.1%}."
        )
        return Features(layers, (note,))

    def _allocate(self, widths: Mapping[str, int]) -> None:
        if not widths:
            raise InputError(f"{self.model_name} has no layers to probe. Name at least one.")
        limit = fair_share(list(widths.values()), MAX_VALUES // self.n_stimuli)
        if limit < min(MIN_SKETCH_WIDTH, max(widths.values())):
            raise InputError(
                f"{len(widths):,} layers of {self.model_name} on {self.n_stimuli:,} stimuli are past the "
                f"limit of {MAX_VALUES // MIN_SKETCH_WIDTH:,} for layers times stimuli. Choose fewer layers."
            )
        limit = min(limit, self.max_width or limit)
        for layer, width in widths.items():
            if width > limit:
                self.sketches[layer] = Sketch(width, limit)
            self.layers[layer] = torch.empty(self.n_stimuli, min(width, limit))


def fair_share(sizes: Sequence[int], total: int) -> int:
    """The largest cap under which the sizes sum to ``total`` or less."""
    for count, size in enumerate(sorted(sizes)):
        share = total // (len(sizes) - count)
        if size > share:
            return share
        total -= size
    return max(sizes)
