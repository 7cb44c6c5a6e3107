"""Drawing a ``Figure`` with Matplotlib, in the project's one style."""

import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from whybrain.core import Array
from whybrain.core.figures import Bars, Figure, Heatmap, Line, Panel, Pictures, Series
from whybrain.report.font import font_families
from whybrain.report.marks import Placement, draw_mark, grid_shape, plain

PAGE_WIDTH_IN = 10.5
MOST_LEGEND_ENTRIES_INSIDE = 4
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.7,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "image.interpolation": "none",
    "pdf.fonttype": 42,  # journals ask for text that can be edited
}


@contextmanager
def drawn(figure: Figure) -> Iterator[matplotlib.figure.Figure]:
    """The figure laid out on a canvas, with the style in force until it has been saved."""
    with matplotlib.rc_context(STYLE | {"font.family": font_families()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # users' names may be in any script
        canvas = compose(figure)
        for axes in canvas.axes:
            _spare_ticks(axes)
        canvas.set_layout_engine(None)  # laying out is slow: do it once, not for each file
        ConstrainedLayoutEngine().execute(canvas)
        yield canvas


def compose(figure: Figure) -> matplotlib.figure.Figure:
    columns = min(figure.columns, len(figure.panels))
    rows = [figure.panels[start : start + columns] for start in range(0, len(figure.panels), columns)]
    width = min(PAGE_WIDTH_IN / columns, max(_wanted_width(panel) for panel in figure.panels))
    heights = [max(_height(panel, width) for panel in row) for row in rows]
    canvas = matplotlib.figure.Figure((width * columns, sum(heights)), layout="constrained")
    grid = canvas.add_gridspec(len(rows), columns, height_ratios=heights)
    for index, panel in enumerate(figure.panels):
        _draw_panel(canvas.add_subplot(grid[index]), panel, width)
    _add_legends(canvas, figure)
    return canvas


def _spare_ticks(axes: Axes) -> None:
    """Matplotlib makes and measures every tick again to place a spine or a label, even an empty one."""
    axes.spines[:].set_in_layout(False)
    for axis in (axes.xaxis, axes.yaxis):
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)


def _wanted_width(panel: Panel) -> float:
    if any(isinstance(mark, Pictures) and grid_shape(mark)[1] > 8 for mark in panel.marks):
        return PAGE_WIDTH_IN
    return max(5.5, 0.35 * len(_categories(panel)))


def _height(panel: Panel, width: float) -> float:
    for mark in panel.marks:
        if isinstance(mark, Pictures):
            rows, columns = grid_shape(mark)
            height, breadth = np.shape(mark.images)[-2:]
            return min(8, width * rows * height / (columns * breadth)) + 0.35
    square = panel.equal_scales or any(isinstance(mark, Heatmap) for mark in panel.marks)
    return min(4.6, max(2.2, width * 0.92)) if square else min(3.6, max(2.9, width * 0.7))


def _categories(panel: Panel) -> list[str]:
    """The names along a categorical x axis, in order of first appearance."""
    series = [mark for mark in panel.marks if isinstance(mark, Series)]
    named = [mark for mark in series if isinstance(mark, Bars) or np.asarray(mark.x).dtype.kind in "OUT"]
    return list(dict.fromkeys(str(name) for mark in named for name in np.atleast_1d(mark.x)))


def _draw_panel(axes: Axes, panel: Panel, width: float) -> None:
    categories = _categories(panel)
    placement = Placement(categories, n_bar_series=sum(isinstance(mark, Bars) for mark in panel.marks))
    for mark in panel.marks:
        draw_mark(mark, axes, placement)
    if categories:
        crowded = max(map(len, categories)) * len(categories) > 11 * width
        slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(range(len(categories)), [plain(name) for name in categories], **slant)
    elif _counts_along_x(panel):
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.set_title(
        textwrap.fill(plain(panel.title), math.floor(12 * width)) if "\n" not in panel.title else plain(panel.title)
    )
    axes.set(xlabel=plain(panel.x), ylabel=plain(panel.y))
    if panel.log_x:
        axes.set_xscale("log")
    if panel.log_y:
        axes.set_yscale("log")
    if panel.x_limits:
        axes.set_xlim(panel.x_limits)
    if panel.y_limits:
        axes.set_ylim(panel.y_limits)
    if panel.equal_scales:
        axes.set_aspect("equal")
    if panel.log_x and 2 < (span := np.divide(*axes.get_xlim()[::-1])) < 300:  # the default labels would collide
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 50 else (1, 3)))
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())


def _counts_along_x(panel: Panel) -> bool:
    xs: list[Array] = [np.asarray(mark.x) for mark in panel.marks if isinstance(mark, Line)]
    return bool(xs) and all(x.dtype.kind in "iu" for x in xs)


def _add_legends(canvas: matplotlib.figure.Figure, figure: Figure) -> None:
    """One legend beneath the panels where they all agree on it; otherwise one in or under each."""
    labelled = [(axes, *axes.get_legend_handles_labels()) for axes in canvas.axes]
    labelled = [(axes, handles, labels) for axes, handles, labels in labelled if labels]
    if not labelled:
        return
    _, handles, labels = max(labelled, key=lambda entry: len(entry[2]))
    # Series take colours in turn, so their order must agree. A panel may lack a reference, such as a ceiling.
    orders = [
        [mark.label for mark in panel.marks if isinstance(mark, Series) and mark.label] for panel in figure.panels
    ]
    in_order = all(order == max(orders, key=len)[: len(order)] for order in orders)
    shared = in_order and all(set(other) <= set(labels) for *_, other in labelled) and len(labelled) > 1
    if shared or (len(labelled) == 1 and len(labels) > MOST_LEGEND_ENTRIES_INSIDE):
        width, height = canvas.get_size_inches()
        columns = max(1, int(width / (0.6 + 0.065 * max(map(len, labels)))))
        canvas.set_size_inches(width, height + 0.2 * math.ceil(len(labels) / columns))
        canvas.legend(handles, labels, loc="outside lower center", ncols=columns)
        return
    for axes, handles, labels in labelled:
        axes.legend(handles, labels, fontsize=7 if len(labels) > MOST_LEGEND_ENTRIES_INSIDE else None)
