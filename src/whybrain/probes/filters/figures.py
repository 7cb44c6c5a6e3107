"""The figures of filters' shapes."""

from collections.abc import Sequence

import numpy as np

from whybrain.core import Array
from whybrain.core.figures import Figure, Line, Mark, Panel, Pictures, Points, Reference
from whybrain.metrics.filters import shapes
from whybrain.metrics.filters.shapes import CentreSurround, Gabor, Tuning

MOST_SHOWN, N_CURVES = 400, 12


def as_pictures(filters: Array, columns: int) -> Pictures:
    """Each of ``filters`` (n_filters, n_channels, height, width) at full contrast, with grey for zero."""
    reach = np.maximum(abs(filters).max((1, 2, 3), keepdims=True), 1e-30)
    return Pictures(0.5 + filters / (2 * reach), columns=min(columns, len(filters)))


def gallery(filters: Array) -> Figure:
    caption = (
        "Each tile is one cell's field, with grey for zero, sorted by type or by angle. A bright or dark spot in an "
        "opposite halo is an ON or OFF cell of the retina; a few parallel stripes are a simple cell of V1."
    )
    return Figure("filters", "The filters", caption, [Panel([as_pictures(filters[:MOST_SHOWN], 20)])])


def fit_figure(fields: Array, dog: CentreSurround, gabor: Gabor) -> Figure:
    ranked = np.argsort(-np.maximum(dog.r_squared, gabor.r_squared))
    shown = ranked[np.linspace(0, len(ranked) - 1, min(7, len(ranked))).round().astype(int)]
    examples = np.concatenate([part[shown] for part in (fields, dog.predictions, gabor.predictions)])[:, None]
    marks: list[Mark] = [Points(dog.r_squared, gabor.r_squared), Reference(shapes.GABOR_R_SQUARED)]
    marks.append(Reference(shapes.DOG_R_SQUARED, axis="x"))
    panels = [
        Panel(marks, x="R² of a difference of Gaussians", y="R² of a Gabor", x_limits=(0, 1), y_limits=(0, 1)),
        Panel([as_pictures(examples, len(shown))], title="Filter, difference of Gaussians, Gabor"),
    ]
    caption = (
        "Left: each dot is a filter, and the lines are the thresholds for a fit. Right: filters from the best fitted "
        "to the worst, each above its two fits."
    )
    return Figure("fits", "How well two shapes fit", caption, panels, columns=2)


def mosaic_figure(dog: CentreSurround) -> Figure:
    circle = np.append(np.exp(1j * np.linspace(0, 2 * np.pi, 40)), np.nan)
    outlines = (dog.x + 1j * dog.y)[:, None] + dog.centre_width_px[:, None] / 2 * circle
    panels = []
    for colour, (name, polarity) in enumerate({"OFF": -1, "ON": 1}.items()):
        good, poor = (outlines[(dog.polarity == polarity) & (dog.fits == fits)].ravel() for fits in (True, False))
        marks = [Line(good.real, good.imag, colour=colour), Line(poor.real, poor.imag, colour="grey", style="faint")]
        panels.append(_on_patch(marks, dog.predictions, f"{name} cells"))
    caption = (
        "Each circle is a fitted centre at half height; faint ones are poor fits. In the retina, each type covers "
        "the visual field once, with little overlap and few gaps."
    )
    return Figure("mosaics", "ON and OFF mosaics", caption, panels, columns=2)


def gabor_figure(gabor: Gabor) -> Figure:
    x, y, angle, frequency, width, length = (values[gabor.fits] for values in gabor[1:7])
    bars = ((x + 1j * y)[:, None] + (1j * np.exp(1j * angle) * length)[:, None] * [-0.25, 0.25, np.nan]).ravel()
    panels = [
        _on_patch([Line(bars.real, bars.imag, style="faint"), Points(x, y, colour=0)], gabor.predictions),
        Panel([Points(np.degrees(angle), frequency)], x="Angle (degrees; 0 is vertical stripes)", y="Cycles per px"),
        Panel([Points(width * frequency, length * frequency)], x="Width (cycles)", y="Length (cycles)"),
    ]
    caption = (
        "The filters that fit a Gabor. Left: each as a bar along its stripes. Middle and right: their angles, "
        "frequencies and envelopes. A good code leaves no place or angle out."
    )
    return Figure("gabors", "Where the Gabors lie", caption, panels)


def _on_patch(marks: Sequence[Mark], fields: Array, title: str = "") -> Panel:
    height, width = fields.shape[1:]
    return Panel(
        marks, title=title, x="x (px)", y="y (px)", x_limits=(-1, width), y_limits=(height, -1), equal_scales=True
    )


def radial_mean(values: Array, frequencies: Array, step: float) -> tuple[Array, Array]:
    """Frequencies up to half a cycle, and the mean of ``values`` (..., n_frequencies) in a ring around each."""
    rings = np.arange(int(0.5 / step + 1e-9) + 1)
    members = np.round(frequencies / step) == rings[:, None]
    return rings * step, values @ (members / members.sum(1, keepdims=True)).T


def tuning_figure(fields: Array, tuning: Tuning) -> Figure:
    power, frequencies, _ = shapes.power_spectra(fields)
    rings, spectra = radial_mean(power, frequencies, 1 / 32)
    shown = np.linspace(0, len(fields) - 1, min(N_CURVES, len(fields))).astype(int)
    by_frequency = [Line(rings, spectra[cell] ** 0.5, colour="grey", style="faint") for cell in shown]
    by_frequency.append(Line(rings, spectra.mean(0) ** 0.5, "all filters", colour=0))

    turns, (rows, columns) = np.linspace(-np.pi / 2, np.pi / 2, 37), np.indices(fields.shape[1:]).reshape(2, -1)
    by_angle = []
    for cell in shown:
        angles = tuning.angle[cell] + turns[:, None]
        phases = 2 * np.pi * tuning.cycles_per_px[cell] * (columns * np.cos(angles) + rows * np.sin(angles))
        curve = abs(np.exp(1j * phases) @ fields[cell].ravel())
        by_angle.append(Line(np.degrees(turns), curve / max(curve.max(), 1e-30), colour="grey", style="faint"))
    preferences = [Points(tuning.cycles_per_px, tuning.orientation_selectivity)]
    panels = [
        Panel(by_frequency, x="Cycles per px", y="Gain (filters of unit length)"),
        Panel(by_angle, x="Angle from the preferred (degrees)", y="Relative response", y_limits=(0, 1.05)),
        Panel(preferences, x="Preferred cycles per px", y="Orientation selectivity", y_limits=(0, 1)),
    ]
    caption = (
        "Responses to gratings; grey lines are single filters. A gain that peaks away from zero is band-pass. A flat "
        "curve over angles is a round filter, and a narrow one an oriented filter."
    )
    return Figure("tuning", "Tuning and spectra", caption, panels)
