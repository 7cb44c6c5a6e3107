"""From a model to held-out predictions: by each layer, by its best layer, and by all layers together."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import torch
from torch import Tensor

from whybrain.core import Array, Images, InputError, Model, choose, listed, progress
from whybrain.metrics.encoding.design import Design
from whybrain.metrics.encoding.fields import candidate_fields, field_design
from whybrain.metrics.encoding.held_out import Average, Best, HeldOut, cross_validated_ridge
from whybrain.metrics.encoding.pls import cross_validated_pls
from whybrain.models.devices import default_device
from whybrain.probes.encoding.maps import MapStore
from whybrain.probes.encoding.population import Population
from whybrain.probes.features import FeatureStore, stream_features
from whybrain.probes.ranking import ALL_LAYERS, BEST_LAYER

Readout: TypeAlias = Literal["fields", "ridge", "pls"]

MIN_RANK, DEFAULT_RANK, MAX_RANK = 16, 2048, 12_000
CONSTANT_LAYER = "the layer responds alike to all stimuli"


class Prediction(NamedTuple):
    """Held-out predictions of the whole population."""

    kind: Literal["layer", "best_layer", "all"]
    layers: dict[str, str]  # the layer's name for each region: the best one can differ
    values: Tensor  # (n_stimuli, n_units), standardised as the population's targets are
    fault: str = ""  # why there are no predictions, if there are none

    def metric(self, name: str) -> str:
        return name + BEST_LAYER if self.kind == "best_layer" else name


def check_rank(max_rank: int) -> None:
    if not MIN_RANK <= max_rank <= MAX_RANK:
        raise InputError(f"max_rank is {max_rank}, but must be from {MIN_RANK} to {MAX_RANK:,}.")


def layer_designs(
    model: Model, stimuli: Images, max_rank: int, maps: MapStore | None = None
) -> tuple[dict[str, Design], list[str]]:
    """Every layer as a ``Design``, with notes on any that are not exact. The same pass fills ``maps``."""
    store = FeatureStore(model.name, len(stimuli))
    for batch in stream_features(model, stimuli):
        store.add(batch)
        if maps is not None:
            maps.add(batch)
    features, notes = store.features()
    del store  # so that each layer's features are freed once used
    reduced = [layer for layer, values in features.items() if min(values.shape) > max_rank]
    designs = {
        layer: Design.from_features(torch.from_numpy(features.pop(layer)), max_rank, default_device())
        for layer in progress(list(features), f"Comparing the stimuli in each layer of {model.name}")
    }
    note = (
        f"These layers of {model.name} were projected on the features of {max_rank:,} random stimuli, "
        f"which lowers their scores a little: {listed(reduced)}. A larger max_rank comes closer."
    )
    return designs, [*notes, note] if reduced else list(notes)


@dataclass(eq=False)
class Readouts:
    """Fits models to one population. The lists and columns fill as ``predictions`` is read."""

    population: Population
    stimuli: Images
    readout: Readout
    n_components: int
    max_rank: int
    notes: list[str] = field(default_factory=list)
    # Of the last model: the layers that could be fitted, and what was learned of each unit, (n_units,).
    layers: list[str] = field(default_factory=list)
    unit_columns: dict[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        choose("readout", self.readout, get_args(Readout))
        check_rank(self.max_rank)
        if self.n_components < 1:
            raise InputError(f"n_components is {self.n_components}, but must be 1 or more.")

    @property
    def final_kind(self) -> str:
        """The kind of prediction that stands for a whole model."""
        return "all" if self.readout == "fields" else "best_layer"

    @property
    def method(self) -> str:
        each_layer = (
            f"unscaled partial least squares with {self.n_components} components"
            if self.readout == "pls"
            else "ridge regression with a penalty for each unit"
        )
        together = (
            f" The layer called {ALL_LAYERS} reads all layers through a receptive field that is learned for each unit."
        )
        return (
            f"Each layer is read out by {each_layer}.{together if self.readout == 'fields' else ''} Every "
            f"response is predicted once, by a fit to the other {self.population.targets.n_folds - 1} folds of "
            "stimuli, within which penalties, fields and best layers are also chosen."
        )

    def predictions(self, model: Model) -> Iterator[Prediction]:
        """One at a time, as each is as large as the recording."""
        targets, regions = self.population.targets, self.population.regions
        maps = MapStore(len(self.stimuli)) if self.readout == "fields" else None
        designs, notes = layer_designs(model, self.stimuli, self.max_rank, maps)
        self.notes += notes
        self.layers, self.unit_columns = [], {}
        best, average = Best(targets, list(regions.values())), Average(targets)
        usable, training_scores = self.layers, []
        for layer in progress(list(designs), f"Fitting each layer of {model.name}"):
            if (design := designs.pop(layer)).is_constant:
                yield Prediction("layer", dict.fromkeys(regions, layer), torch.empty(0), CONSTANT_LAYER)
                continue
            held_out = self._fit(design)
            best.add(len(usable), held_out)
            average.add(held_out)
            usable.append(layer)
            training_scores.append(held_out.training_scores.mean(0))
            yield Prediction("layer", dict.fromkeys(regions, layer), held_out.predictions)
            del held_out

        fault = "" if usable else "all of the model's layers respond alike to all stimuli"
        most_chosen = [usable[index] if usable else "" for index in best.choices.mode(0).values]
        yield Prediction("best_layer", dict(zip(regions, most_chosen, strict=True)), best.held_out.predictions, fault)
        del best
        if usable:
            self.unit_columns["preferred_layer"] = np.array(usable)[torch.stack(training_scores).argmax(0).numpy()]
        if maps is not None:
            if usable:
                self._add_fields(model.name, maps, usable, average)
            yield Prediction("all", dict.fromkeys(regions, ALL_LAYERS), average.held_out.predictions, fault)

    def _fit(self, design: Design) -> HeldOut:
        population = self.population
        if self.readout != "pls":
            return cross_validated_ridge(design.to(default_device()), population.targets)
        scales = torch.tensor(population.units["sd"].to_numpy())
        regions = list(population.regions.values())
        return cross_validated_pls(design, population.targets, self.n_components, regions, scales)

    def _add_fields(self, model_name: str, store: MapStore, layers: list[str], average: Average) -> None:
        maps, rank = [store.maps[layer].to(default_device()) for layer in layers], self.max_rank // 2
        fields = candidate_fields(maps)
        for each in progress(fields, f"Trying receptive fields on {model_name}"):
            design, least = field_design(each, maps, rank), average.least_evidence
            average.add(cross_validated_ridge(design, self.population.targets, bend=True, least_evidence=least))

        weights = average.weights.double().numpy()
        alone, windowed = weights[: len(layers)], weights[len(layers) :]
        shares = alone + np.array([each.shares(len(layers)) for each in fields]).T @ windowed
        self.unit_columns |= {f"share_{layer}": share for layer, share in zip(layers, shares, strict=True)}
        if len({each.size for each in fields}) > 1:
            # A layer read alone is read everywhere, as through the widest window.
            windowed[0] += alone.sum(axis=0)
            x, y, size, _ = np.array(fields).T @ windowed
            self.unit_columns |= {"field_x": x, "field_y": y, "field_size": size}
        if store.sketches:
            self.notes.append(
                f"For receptive fields, the channels of these layers of {model_name} were reduced by a "
                f"random sketch: {listed(store.sketches)}."
            )
        if len(self.stimuli) > rank:
            self.notes.append(f"Receptive fields on {model_name} were fitted in the span of {rank:,} random stimuli.")
