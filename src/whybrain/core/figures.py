"""Figures as plain data.

Experiments and probes say what a figure shows; ``whybrain.report`` alone knows how to draw it. So
the maths never imports plotting, every figure has one style, and a figure's numbers can be saved
with it.

Marks take colours from one palette in turn. Give ``colour`` (an index into it) to share one.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

Colour: TypeAlias = int | Literal["black", "grey"] | None


@dataclass(frozen=True, eq=False)
class Series:
    """``y`` against ``x``, with an optional interval. Text in ``x`` makes the axis categorical."""

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    _: KW_ONLY
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    colour: Colour = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Line(Series):
    """A curve, with its interval as a band. NaN breaks it."""

    style: Literal["solid", "dashed", "steps", "dotted", "marked", "faint"] = "solid"


class Points(Series):
    """Dots, with intervals as error bars."""


class Bars(Series):
    """Bars over named categories. Several in one panel stand side by side."""


@dataclass(frozen=True, eq=False)
class Reference:
    """A line across the panel at ``value`` on ``axis``, or a band from there to ``until``."""

    value: float
    label: str = ""
    _: KW_ONLY
    until: float | None = None
    axis: Literal["x", "y"] = "y"


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A matrix with row 0 at the top, and a colour bar where there is a ``label``."""

    values: ArrayLike
    label: str = ""
    _: KW_ONLY
    extent: tuple[float, float, float, float] | None = None  # left, right, bottom, top
    limits: tuple[float, float] | None = None
    diverging: bool = False  # centre the colours on zero
    rows: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    number_format: str = ""  # such as ".2f": write each value in its cell


@dataclass(frozen=True, eq=False)
class Pictures:
    """Images in [0, 1], (n_images, 1 or 3, height, width), in a grid."""

    images: ArrayLike
    _: KW_ONLY
    columns: int | None = None  # by default, as square a grid as possible


@dataclass(frozen=True, eq=False)
class Animation:
    """A film, uint8 (n_frames, height, width, 3), alone in its figure. It plays on the page, and is stills on paper."""

    frames: ArrayLike
    frames_per_s: float = 10


@dataclass(frozen=True, eq=False)
class Arrows:
    """Vectors (dx, dy) drawn at (x, y), scaled together to fit."""

    x: ArrayLike
    y: ArrayLike
    dx: ArrayLike
    dy: ArrayLike


Mark: TypeAlias = Line | Points | Bars | Reference | Heatmap | Pictures | Animation | Arrows


@dataclass(frozen=True, eq=False)
class Panel:
    """One pair of axes. ``x`` and ``y`` label them, with units."""

    marks: Sequence[Mark]
    _: KW_ONLY
    title: str = ""
    x: str = ""
    y: str = ""
    log_x: bool = False
    log_y: bool = False
    x_limits: tuple[float, float] | None = None
    y_limits: tuple[float, float] | None = None
    equal_scales: bool = False


@dataclass(frozen=True, eq=False)
class Figure:
    """Panels in a grid. ``name`` names its files; ``caption`` says how to read it."""

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    columns: int = 3
