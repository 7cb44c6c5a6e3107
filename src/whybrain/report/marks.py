"""How each kind of mark is drawn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import singledispatch
from itertools import count, cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from whybrain.core import Array
from whybrain.core.figures import Arrows, Bars, Heatmap, Line, Mark, Pictures, Points, Reference, Series
from whybrain.data.text import printable

# Okabe and Ito's colours, then three of Tol's: all are distinct under colour blindness.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933"]
LINE_STYLES: dict[str, dict[str, Any]] = {
    "solid": {},
    "dashed": {"linestyle": "--"},
    "dotted": {"linestyle": ":"},
    "steps": {"drawstyle": "steps-mid"},
    "marked": {"marker": "o"},
    "faint": {"linewidth": 0.7, "alpha": 0.45},
}
MOST_TICK_NAMES = 40


@dataclass
class Placement:
    """What the marks of one panel share: categories, bar slots, and colours and dashes taken in turn."""

    categories: list[str]
    n_bar_series: int
    bar_slots: Iterator[int] = field(default_factory=count)
    colours: Iterator[int] = field(default_factory=count)
    dashes: Iterator[str] = field(default_factory=lambda: cycle(["--", ":", "-."]))

    def x(self, mark: Series) -> Array:
        x = np.atleast_1d(mark.x)
        named = isinstance(mark, Bars) or x.dtype.kind in "OUT"
        return np.array([self.categories.index(str(name)) for name in x]) if named else x

    def colour(self, mark: Series) -> str:
        colour = next(self.colours) if mark.colour is None else mark.colour
        return colour if isinstance(colour, str) else PALETTE[colour % len(PALETTE)]


def plain(text: str) -> str:
    """Text that Matplotlib shows as it is: no maths between dollars, no label hidden by an underscore."""
    return ("\u200b" if text.startswith("_") else "") + printable(text).replace("$", r"\$")


def grid_shape(mark: Pictures) -> tuple[int, int]:
    n_images = np.shape(mark.images)[0]
    columns = mark.columns or math.ceil(math.sqrt(n_images))
    return math.ceil(n_images / columns), columns


@singledispatch
def draw_mark(mark: Mark, axes: Axes, placement: Placement) -> None:
    raise TypeError(f"A {type(mark).__name__} is not a mark.")


@draw_mark.register
def _line(mark: Line, axes: Axes, placement: Placement) -> None:
    x, colour = placement.x(mark), placement.colour(mark)
    first, *_ = axes.plot(x, np.asarray(mark.y), color=colour, **LINE_STYLES[mark.style])
    first.set_label(plain(mark.label))
    if mark.low is not None and mark.high is not None:
        axes.fill_between(x, mark.low, mark.high, color=colour, alpha=0.18, linewidth=0)


@draw_mark.register
def _points(mark: Points, axes: Axes, placement: Placement) -> None:
    x, colour = placement.x(mark), placement.colour(mark)
    crowd: Any = {"markersize": 2, "alpha": 0.5, "rasterized": True} if len(x) > 300 else {}
    axes.plot(x, np.atleast_1d(mark.y), "o", color=colour, label=plain(mark.label), **crowd)
    _error_bars(mark, axes, x, colour)


@draw_mark.register
def _bars(mark: Bars, axes: Axes, placement: Placement) -> None:
    width = 0.8 / placement.n_bar_series
    x = placement.x(mark) - 0.4 + width * (next(placement.bar_slots) + 0.5)
    axes.bar(x, np.atleast_1d(mark.y), width, color=placement.colour(mark), label=plain(mark.label))
    _error_bars(mark, axes, x, "black")


def _error_bars(mark: Series, axes: Axes, x: Array, colour: str) -> None:
    if mark.low is not None and mark.high is not None:
        axes.vlines(x, np.atleast_1d(mark.low), np.atleast_1d(mark.high), color=colour, linewidth=1)


@draw_mark.register
def _reference(mark: Reference, axes: Axes, placement: Placement) -> None:
    line, band = (axes.axhline, axes.axhspan) if mark.axis == "y" else (axes.axvline, axes.axvspan)
    label = plain(mark.label)
    if mark.until is None:
        dashes = next(placement.dashes) if label else "-"
        line(mark.value, color="0.3", linestyle=dashes, linewidth=1 if label else 0.6, label=label, zorder=1)
    else:
        band(mark.value, mark.until, color="0.85", linewidth=0, label=label, zorder=0)


@draw_mark.register
def _heatmap(mark: Heatmap, axes: Axes, placement: Placement) -> None:
    values = np.ma.masked_invalid(np.asarray(mark.values, dtype=float))
    reach = float(abs(values.filled(0)).max()) or 1
    low, high = mark.limits or ((-reach, reach) if mark.diverging else (None, None))
    image = axes.imshow(
        values,
        cmap="RdBu_r" if mark.diverging else "viridis",
        vmin=low,
        vmax=high,
        extent=mark.extent,
        aspect="equal" if values.shape[0] == values.shape[1] and mark.extent is None else "auto",
    )
    axes.locator_params(nbins=3 if mark.extent is None else 5, integer=mark.extent is None)
    if mark.label:
        axes.figure.colorbar(image, ax=axes, label=plain(mark.label), shrink=0.8)
    if mark.rows is not None and len(mark.rows) <= MOST_TICK_NAMES:
        axes.set_yticks(range(len(mark.rows)), [plain(str(name)) for name in mark.rows])
    if mark.columns is not None and len(mark.columns) <= MOST_TICK_NAMES:
        names = [plain(str(name)) for name in mark.columns]
        axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    if mark.number_format:
        is_dark = image.to_rgba(values)[..., :3].mean(-1) < 0.5
        for row, column in np.argwhere(~np.ma.getmaskarray(values)):
            text, colour = (
                format(values[row, column], mark.number_format),
                "w" if is_dark[row, column] else "k",
            )
            axes.text(column, row, text, color=colour, ha="center", va="center", fontsize=7, in_layout=False)


@draw_mark.register
def _pictures(mark: Pictures, axes: Axes, placement: Placement) -> None:
    images = np.clip(np.asarray(mark.images, dtype=float), 0, 1)
    (rows, columns), (n_images, _, height, width) = grid_shape(mark), images.shape
    gap = max(1, width // 24)
    tiles = np.ones((rows * columns, 3, height + gap, width + gap))
    tiles[:n_images, :, :height, :width] = images
    sheet = tiles.reshape(rows, columns, *tiles.shape[1:]).transpose(0, 3, 1, 4, 2)
    axes.imshow(sheet.reshape(rows * (height + gap), columns * (width + gap), 3)[:-gap, :-gap])
    axes.set(xticks=[], yticks=[], frame_on=False)


@draw_mark.register
def _arrows(mark: Arrows, axes: Axes, placement: Placement) -> None:
    if np.any(mark.dx) or np.any(mark.dy):  # Matplotlib cannot scale arrows that are all zero
        arrows = axes.quiver(mark.x, mark.y, mark.dx, mark.dy, angles="xy", pivot="middle", color="0.15")
        if axes.images:  # an outline keeps them visible on a heatmap's dark end
            arrows.set(edgecolor="white", linewidth=0.6)
            arrows.width = 0.014
