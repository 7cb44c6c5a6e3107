"""What an encoding report shows of single units. ``units`` is one model's part of the table of units."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from torch import Tensor

from whybrain.core.figures import Bars, Figure, Line, Mark, Panel, Points
from whybrain.probes.encoding.population import Population

MAX_POINTS = 2000
MAX_OUTLINES = 20
EXAMPLES = {"best": 1.0, "median": 0.5, "lower-quartile": 0.25}


def examples(suffix: str, units: pd.DataFrame, predictions: Tensor, population: Population) -> Figure:
    panels = []
    for region, own in units.groupby("region", sort=False):
        ranked = own.sort_values("r").index
        for title, quantile in EXAMPLES.items():
            unit = ranked[[round(quantile * (len(ranked) - 1))]].to_numpy()
            measured = population.in_own_units(population.targets.responses, unit)[:, 0]
            seen = np.flatnonzero(~np.isnan(measured))
            shown = seen[_spaced(len(seen), MAX_POINTS)]
            predicted = population.in_own_units(predictions, unit)[shown, 0]
            span = [predicted.min(), predicted.max()]
            marks: list[Mark] = [Points(predicted, measured[shown]), Line(span, span, colour="grey", style="dashed")]
            name, r = units.loc[unit[0], ["unit", "r"]]
            title = f"{region}, {title} unit\n{name}: r = {r:.2f}"
            panels.append(Panel(marks, title=title, x="Predicted response", y="Measured response"))
    return Figure(
        f"predicted_against_measured{suffix}",
        f"{units['model'].iloc[0]}: predicted against measured responses",
        "Each dot is a stimulus, predicted by a fit that had not seen it, in the recording's own units. A "
        "perfect model of a noiseless unit would put every dot on the dashed line.",
        panels,
    )


def unit_properties(suffix: str, units: pd.DataFrame, layers: Sequence[str]) -> Figure:
    regions = [list(_region_panels(str(name), own, layers)) for name, own in units.groupby("region", sort=False)]
    fields = (
        " A unit's receptive field is a dot at its centre with a circle at one SD, averaged over folds; "
        "only the best-predicted units have circles, and a poorly predicted unit's field is drawn to the middle."
    )
    return Figure(
        f"units{suffix}",
        f"{units['model'].iloc[0]}: what was learned about each unit",
        "A unit prefers the layer that predicts it best within the training folds. Where there are repeats, each "
        "unit's score is set against its ceiling, which the true model would reach (dashed)."
        + (fields if "field_x" in units else ""),
        [panel for panels in regions for panel in panels],
        columns=len(regions[0]),
    )


def _region_panels(region: str, units: pd.DataFrame, layers: Sequence[str]) -> Iterator[Panel]:
    counts = units["preferred_layer"].value_counts().reindex(layers, fill_value=0)
    yield Panel([Bars(list(layers), counts.to_numpy())], title=region, x="Preferred layer", y="Units")

    shown = units.iloc[_spaced(len(units), MAX_POINTS)]
    marks: list[Mark]
    if shown["reliability"].notna().any():
        diagonal = Line([0, 0.5, 1], [0, 0.5, 1], colour="grey", style="dashed")
        marks = [Points(np.sqrt(shown["reliability"].to_numpy()), shown["r"].to_numpy()), diagonal]
        yield Panel(marks, title=region, x="The unit's noise ceiling (r)", y="Held-out r")
    else:
        marks = [Line(np.linspace(0, 100, len(shown)), np.sort(shown["r"]), style="marked")]
        yield Panel(marks, title=region, x="Units (percentile)", y="Held-out r")

    if "field_x" in units:
        x, y, size = units.nlargest(MAX_OUTLINES, "r")[["field_x", "field_y", "field_size"]].to_numpy().T[..., None]
        angles = np.append(np.linspace(0, 2 * np.pi, 49), np.nan)  # NaN lifts the pen between circles
        circles = (x + size * np.cos(angles)).ravel(), (y + size * np.sin(angles)).ravel()
        marks = [Line(*circles, colour="grey", style="faint"), Points(shown["field_x"], shown["field_y"], colour=0)]
        yield Panel(
            marks,
            title=f"{region}: receptive fields",
            x="x (share of the stimulus)",
            y="y (share of the stimulus)",
            x_limits=(0, 1),
            y_limits=(1, 0),
            equal_scales=True,
        )


def _spaced(n_items: int, most: int) -> slice:
    return slice(None, None, -(-n_items // most))
