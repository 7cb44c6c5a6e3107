"""Rendered objects in varied pose, colour and light, on photographic backgrounds.

Each class is a shape given by its signed distance: negative inside, in a frame where the object
spans -1 to 1 and y points down. Nothing but the shape tells the classes apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from whybrain.core import Array, Images
from whybrain.data.patches import patches_at
from whybrain.data.photographs import photographs

MAX_TILT_RAD = 0.6
PIXELS_AT_ONCE = 2**20  # rendering needs about ten times the memory of its result

Shape = Callable[[Array, Array], Array]


def _oval(x: float, y: float, half_width: float, half_height: float) -> Shape:
    shorter = min(half_width, half_height)
    return lambda u, v: (np.sqrt(((u - x) / half_width) ** 2 + ((v - y) / half_height) ** 2) - 1) * shorter


def _box(x: float, y: float, half_width: float, half_height: float) -> Shape:
    return lambda u, v: np.maximum(abs(u - x) - half_width, abs(v - y) - half_height)


def _roof(top: float, bottom: float, slope: float) -> Shape:
    return lambda u, v: np.maximum((slope * abs(u) - (v - top)) / (1 + slope**2) ** 0.5, v - bottom)


def _union(*parts: Shape) -> Shape:
    return lambda u, v: reduce(np.minimum, (part(u, v) for part in parts))


def _without(whole: Shape, hole: Shape) -> Shape:
    return lambda u, v: np.maximum(whole(u, v), -hole(u, v))


def _star(u: Array, v: Array) -> Array:
    return (np.hypot(u, v) - 0.68 - 0.32 * np.cos(5 * np.arctan2(u, -v))) / 2


def _ring(x: float, y: float, outer: float, inner: float) -> Shape:
    return _without(_oval(x, y, outer, outer), _oval(x, y, inner, inner))


def _pair(part: Shape) -> Shape:
    return lambda u, v: part(abs(u), v)


_SHAPES: dict[str, Shape] = {
    "car": _union(_box(0, 0.1, 1, 0.22), _box(-0.1, -0.25, 0.5, 0.25), _pair(_oval(0.55, 0.4, 0.25, 0.25))),
    "chair": _union(_box(-0.45, 0, 0.15, 1), _box(0, 0.15, 0.6, 0.15), _box(0.45, 0.6, 0.15, 0.4)),
    "cup": _union(_box(-0.25, 0, 0.55, 0.7), _ring(0.45, 0, 0.5, 0.27)),
    "face": _without(_oval(0, 0, 0.85, 1), _union(_pair(_oval(0.35, -0.3, 0.2, 0.2)), _oval(0, 0.45, 0.45, 0.17))),
    "fish": _union(_oval(-0.25, 0, 0.75, 0.45), lambda u, v: _roof(0.2, 1, 1.3)(v, u)),
    "house": _without(_union(_roof(-1, -0.1, 0.9), _box(0, 0.4, 0.7, 0.55)), _box(0, 0.7, 0.22, 0.4)),
    "key": _union(_ring(-0.55, 0, 0.45, 0.2), _box(0.4, 0, 0.6, 0.13), _box(0.75, 0.25, 0.2, 0.25)),
    "moon": _without(_oval(0, 0, 0.9, 0.9), _oval(0.5, -0.1, 0.75, 0.75)),
    "star": _star,
    "tree": _union(_roof(-1, -0.1, 1.5), _roof(-0.5, 0.55, 1.3), _box(0, 0.75, 0.16, 0.25)),
}
CLASSES = tuple(_SHAPES)


@dataclass(frozen=True, eq=False)
class Objects:
    """Rendered images and what they show. Every field but ``images`` is (n_images,)."""

    images: Array  # (n_images, 3, size, size)
    classes: Array  # indices into CLASSES, as evenly spread as the count allows
    x: Array  # the object's centre, where the image spans -1 to 1
    y: Array
    scale: Array  # its half-width in the same units
    angle: Array  # its tilt in radians


def render_objects(n_images: int, size: int, rng: np.random.Generator, backgrounds: Images | None = None) -> Objects:
    """Draw ``n_images`` objects on patches of ``backgrounds`` (by default, the built-in photographs)."""

    def draw(low: float, high: float, n_channels: int = 1) -> Array:
        return rng.uniform(low, high, (n_images, n_channels, 1, 1)).astype(np.float32)

    classes = np.arange(n_images) % len(CLASSES)
    x, y, scale = draw(-0.3, 0.3), draw(-0.3, 0.3), draw(0.45, 0.75)
    angle = draw(-MAX_TILT_RAD, MAX_TILT_RAD)
    turn = draw(0.7, 1) * np.sign(draw(-1, 1))  # about the vertical axis: narrower, and facing either way
    backgrounds = backgrounds or photographs()
    sources, places = rng.integers(len(backgrounds), size=n_images), rng.random((2, n_images))
    colour, tint_across, tint_down = draw(0, 1, n_channels=3), draw(-0.15, 0.15), draw(-0.15, 0.15)
    axis = np.linspace(-1, 1, size, dtype=np.float32)

    images = np.empty((n_images, 3, size, size), dtype=np.float32)
    for some in np.array_split(np.arange(n_images), 1 + n_images * size**2 // PIXELS_AT_ONCE):
        across, down = (axis - x[some]) / scale[some], (axis[:, None] - y[some]) / scale[some]
        u = (across * np.cos(angle[some]) + down * np.sin(angle[some])) / turn[some]
        v = down * np.cos(angle[some]) - across * np.sin(angle[some])
        distance = np.empty_like(u)
        for index, shape in enumerate(_SHAPES.values()):
            own = classes[some] == index
            distance[own] = shape(u[own], v[own])
        coverage = np.clip(0.5 - distance * scale[some] * size / 2, 0, 1)  # an edge one pixel wide

        # Patches twice the size and then halved hold more of a scene's structure.
        wide = patches_at(backgrounds, sources[some], places[:, some], 2 * size, n_channels=3)
        scene = sum(wide[..., row::2, column::2] for row in (0, 1) for column in (0, 1)) / np.float32(4)
        surface = colour[some] + tint_across[some] * across + tint_down[some] * down
        images[some] = np.clip(coverage * surface + (1 - coverage) * scene, 0, 1)
    return Objects(images, classes, x.ravel(), y.ravel(), scale.ravel(), angle.ravel())
