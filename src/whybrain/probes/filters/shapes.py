"""Are the filters centre-surround, as in the retina, or oriented, as in V1? And do they tile their space?"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from torch import Tensor

from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure
from whybrain.metrics.filters import shapes
from whybrain.metrics.filters.shapes import CentreSurround, Gabor
from whybrain.metrics.information import entropy
from whybrain.probes.filters import figures

FEWEST_PIXELS = 12  # a Gabor has eight parameters
SMALL_PIXELS = 36  # below this, noise fits well too, so random filters are fitted for comparison
ORIENTED = 0.5
POLARITIES = {"on": 1, "off": -1}
HEADLINE = ("centre_surround_fraction", "gabor_fraction", "oriented_fraction")
METRICS = {
    "centre_surround_fraction": f"Filters that fit a difference of Gaussians with R² above {shapes.DOG_R_SQUARED}, a "
    f"centre over {shapes.NARROWEST_CENTRE_PX} px wide at half height, and a surround of over "
    f"{shapes.WEAKEST_SURROUND} of the centre's weight.",
    "gabor_fraction": f"Filters that fit a Gabor with R² above {shapes.GABOR_R_SQUARED} and half a cycle or more "
    "within the envelope's width at half height. A centre-surround filter can pass this too.",
    "oriented_fraction": f"Filters whose orientation selectivity (1 - circular variance) is above {ORIENTED}.",
    "dog_r_squared": "Median share of a filter's variance that a difference of Gaussians explains.",
    "gabor_r_squared": "Median share of a filter's variance that a Gabor explains.",
    "n_cells": "Centre-surround cells of one type.",
    "centre_width_px": "Their median full width at half height.",
    "surround_strength": "Their median weight in the surround over that in the centre.",
    "coverage": "The share of the patch's pixels that lie within one centre's width of a centre of this type.",
    "regularity": "Mean over SD of the distances to the nearest cell of the same type: about 1.9 if placed at random.",
    "orientation_spread": "Entropy of the Gabors' angles over six bins: 1 is even.",
    "position_spread": "Entropy of the Gabors' centres over a 3 x 3 grid: 1 is even.",
}


def shape_analysis(filters: Tensor, name: str) -> Result:
    """Fit and describe ``filters`` (n_filters, n_channels, height, width)."""
    pixels = filters.numpy(force=True)
    fields = shapes.spatial_profiles(pixels)
    tuning, (n_filters, height, width) = shapes.tuning(fields), fields.shape
    cells = {"preferred_angle": tuning.angle, "preferred_cycles_per_px": tuning.cycles_per_px}
    cells["orientation_selectivity"] = tuning.orientation_selectivity
    oriented = np.mean(tuning.orientation_selectivity > ORIENTED)
    rows = [score("oriented_fraction", oriented)]
    summary = f"Of {n_filters} filters of {height} x {width} px, {oriented:.0%} are oriented."
    drawn: list[Figure] = [figures.tuning_figure(fields, tuning)]

    if height * width < FEWEST_PIXELS:
        note = f"{height * width} pixels are too few to fit a shape to"
        rows += [score(metric, math.nan, note=note) for metric in HEADLINE[:2]]
        drawn.insert(0, figures.gallery(pixels))
    else:
        dog, gabor = shapes.fit_centre_surround(fields), shapes.fit_gabor(fields)
        rows += [*_fit_scores(dog, gabor), *_mosaic_scores(dog), *_spread_scores(gabor)]
        only_gabor = np.mean(gabor.fits & ~dog.fits)
        summary += f" {dog.fits.mean():.0%} fit a centre with a surround, and a further {only_gabor:.0%} fit a Gabor."
        if height * width < SMALL_PIXELS:
            noise = shapes.spatial_profiles(np.random.default_rng(0).normal(size=(200, 1, height, width)))
            chance = shapes.fit_centre_surround(noise), shapes.fit_gabor(noise)
            rows += [row | {"code": "random"} for row in _fit_scores(*chance)]
            summary += f" Filters this small fit easily: so do {chance[1].fits.mean():.0%} of random ones."
        is_retinal = np.median(dog.r_squared) > np.median(gabor.r_squared) or dog.fits.mean() > 0.5
        order = np.lexsort((-dog.r_squared, -dog.polarity)) if is_retinal else np.lexsort((gabor.angle, ~gabor.fits))
        drawn = [figures.gallery(pixels[order]), figures.fit_figure(fields, dog, gabor), *drawn]
        drawn += [figures.mosaic_figure(dog)] if dog.fits.mean() > 0.1 and n_filters > 1 else []
        drawn += [figures.gabor_figure(gabor)] if gabor.fits.any() and not is_retinal else []
        for prefix, fit in (("dog", dog), ("gabor", gabor)):
            cells |= {f"{prefix}_{key}": value for key, value in fit._asdict().items() if key != "predictions"}
            cells[f"{prefix}_fits"] = fit.fits

    rows = [row | {"model": name} for row in rows]
    return Result(
        f"The shapes of the filters of {name}",
        summary,
        score_table(rows),
        drawn,
        metrics={metric: meaning for metric, meaning in METRICS.items() if any(r["metric"] == metric for r in rows)},
        tables={"cells": pd.DataFrame({"model": name, "cell": np.arange(n_filters), **cells})},
        arrays={"filters": pixels},
        headline=score_table(row for row in rows if row["metric"] in (*HEADLINE, "n_cells") and "code" not in row),
    )


def _fit_scores(dog: CentreSurround, gabor: Gabor) -> list[dict[str, Any]]:
    return [
        score("centre_surround_fraction", dog.fits.mean()),
        score("gabor_fraction", gabor.fits.mean()),
        score("dog_r_squared", np.median(dog.r_squared)),
        score("gabor_r_squared", np.median(gabor.r_squared)),
    ]


def _mosaic_scores(dog: CentreSurround) -> list[dict[str, Any]]:
    rows, pixels = [], np.indices(dog.predictions.shape[1:]).reshape(2, -1).T
    for name, polarity in POLARITIES.items():
        chosen = dog.fits & (dog.polarity == polarity)
        if not chosen.any():
            continue
        centres, widths = np.column_stack([dog.y, dog.x])[chosen], dog.centre_width_px[chosen]
        values = {"n_cells": chosen.sum(), "centre_width_px": np.median(widths)}
        values["surround_strength"] = np.median(dog.surround_strength[chosen])
        values["coverage"] = (np.linalg.norm(pixels[:, None] - centres, axis=2) <= widths).any(1).mean()
        if len(centres) > 3 and (nearest := KDTree(centres).query(centres, k=2)[0][:, 1]).std() > 0:
            values["regularity"] = nearest.mean() / nearest.std()
        rows += [score(metric, value, type=name.upper()) for metric, value in values.items()]
    return rows


def _spread_scores(gabor: Gabor) -> list[dict[str, Any]]:
    if not gabor.fits.any():
        return []
    height, width = gabor.predictions.shape[1:]
    angles = np.round(gabor.angle / np.pi * 6) % 6
    rows, columns = (
        ((place + 0.5) / side * 3).clip(0, 2) // 1 for place, side in [(gabor.y, height), (gabor.x, width)]
    )
    return [
        score("orientation_spread", _evenness(angles[gabor.fits], 6)),
        score("position_spread", _evenness((3 * rows + columns)[gabor.fits], 9)),
    ]


def _evenness(bins: Array, n_bins: int) -> float:
    return float(entropy(np.unique(bins, return_counts=True)[1] / len(bins))) / math.log2(n_bins)
