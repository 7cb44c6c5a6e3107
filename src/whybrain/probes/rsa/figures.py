"""What an RSA report shows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from whybrain.core import Array
from whybrain.core.figures import Figure, Heatmap, Line, Mark, Panel, Reference
from whybrain.metrics.rsa.pairs import Pairs
from whybrain.metrics.rsa.ranks import levels
from whybrain.probes import ranking
from whybrain.probes.rsa.sources import Layer, Region

MAX_STIMULI_SHOWN = 200
MAX_LAYERS_SHOWN = 8
CEILING = (
    "The grey band is the noise ceiling: the range in which the true model would score, given the noise in these data."
)


def figures(scores: pd.DataFrame, regions: Sequence[Region], layers: Sequence[Layer], y: str) -> list[Figure]:
    timed = scores["time"].notna() if "time" in scores else pd.Series(False, scores.index)
    untimed = scores[~timed].dropna(subset="value")
    beyond = "The control RDM was first taken out of both."
    made = [
        *ranking.score_figures(untimed, "rsa", y, ceiling_bands(untimed), CEILING),
        ranking.by_layer(untimed, "rsa_partial", "The match beyond the control", f"Partial {y}", {}, beyond),
        Figure(
            "rsa_over_time",
            "The match over time",
            "Each layer's match to the region at each time, with its 95% interval as a band. The grey "
            "lines bound the noise ceiling.",
            list(_over_time(scores[timed], y)),
        ),
        Figure(
            "rdms",
            "The RDMs side by side",
            "An RDM has a row and a column for each stimulus; each cell is how differently that pair is "
            "represented, here as a percentile. A layer matches a region when their patterns look alike. "
            f"Regions show the mean of their subjects. At most {MAX_STIMULI_SHOWN} evenly spaced stimuli "
            f"are shown, and of more than {MAX_LAYERS_SHOWN} layers only each model's best.",
            list(_rdms(untimed, regions, layers)),
            columns=4,
        ),
    ]
    return [figure for figure in made if figure.panels]


def ceiling_bands(scores: pd.DataFrame) -> dict[str, Reference]:
    """For each region that has a noise ceiling."""
    lower, upper = (
        scores[scores["metric"] == name].dropna(subset="value") for name in ("ceiling_lower", "ceiling_upper")
    )
    return {
        region: Reference(low, "noise ceiling", until=high)
        for region, low, high in zip(lower["region"], lower["value"], upper["value"], strict=True)
    }


def _over_time(scores: pd.DataFrame, y: str) -> Iterator[Panel]:
    names = ranking.short_names(scores["model"])
    for (model, region), rows in _grouped(scores[scores["metric"] == "rsa"], ["model", "region"]):
        marks: list[Mark] = [Reference(0)]
        for metric, label in (("ceiling_lower", "noise ceiling"), ("ceiling_upper", "")):
            bound = scores[(scores["metric"] == metric) & (scores["region"] == region)]
            if bound["value"].notna().any():
                marks.append(Line(bound["time"], bound["value"], label, colour="grey", style="dashed"))
        for (layer,), own in _grouped(rows, ["layer"]):
            marks.append(Line(own["time"], own["value"], layer, low=own["low"], high=own["high"]))
        yield Panel(marks, title=f"{names[model]}: {region}", x="Time", y=y)


def _rdms(scores: pd.DataFrame, regions: Sequence[Region], layers: Sequence[Layer]) -> Iterator[Panel]:
    complete = Pairs.complete(len(layers[0].rdm))
    spaced = np.linspace(0, complete.n_stimuli - 1, min(complete.n_stimuli, MAX_STIMULI_SHOWN)).round()
    shown = np.isin(complete.stimuli, spaced)
    kept = shown[complete.first] & shown[complete.second]
    pairs = complete.select(kept)
    if len(layers) > MAX_LAYERS_SHOWN:
        best = set(scores[scores["metric"] == "rsa_best_layer"][["model", "layer"]].itertuples(index=False))
        layers = [layer for layer in layers if (layer.model, layer.name) in best]
    vectors = {region.title: region.rdms[:, kept] for region in regions if region.subjects}
    names = ranking.short_names(layer.model for layer in layers)
    vectors |= {f"{names[x.model]}\n{x.name}": x.rdm[None, kept] for x in layers if not x.fault}
    for title, rdms in vectors.items():
        matrix = pairs.square(_percentiles(_percentiles(rdms).mean(axis=0)))
        colour_bar = "Distance (percentile)" if title == list(vectors)[-1] else ""
        heatmap = Heatmap(matrix.astype(np.float32), colour_bar, limits=(0, 100))
        yield Panel([heatmap], title=title, x="Stimulus", y="Stimulus", equal_scales=True)


def _percentiles(vectors: Array) -> Array:
    places = levels(np.nan_to_num(vectors))
    return np.where(np.isnan(vectors), np.nan, 100.0 * places / places.max(axis=-1, keepdims=True).clip(1))


def _grouped(rows: pd.DataFrame, columns: list[str]) -> Iterator[tuple[tuple[str, ...], pd.DataFrame]]:
    yield from rows.groupby(columns, sort=False)
