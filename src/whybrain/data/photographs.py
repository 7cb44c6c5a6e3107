"""The built-in photographs: those that scikit-image ships as CC0 or in the public domain."""

from functools import cache

from whybrain.core import Array
from whybrain.data.images import from_pixels

SCENES = ("astronaut", "camera", "chelsea", "coffee", "rocket", "coins", "immunohistochemistry")
TEXTURES = ("brick", "grass", "gravel")
# Which photographs serve for training, validation and test: none is on two sides.
SIDES = (
    ("astronaut", "camera", "chelsea", "rocket", "brick", "grass"),
    ("coins", "immunohistochemistry"),
    ("coffee", "gravel"),
)
# The brick wall's straight lines would dominate the few scenes that a retina learns from, so here it is held out.
NATURAL_SIDES = (("astronaut", "camera", "chelsea", "rocket", "gravel", "grass"), SIDES[1], ("coffee", "brick"))
CREDIT = "The built-in photographs come with scikit-image, and are CC0 or in the public domain."


def photographs(names: tuple[str, ...] = SCENES + TEXTURES) -> list[Array]:
    """Photographs of mixed sizes, some grey and some in colour."""
    return [_photograph(name).copy() for name in names]


@cache
def _photograph(name: str) -> Array:
    from skimage import data

    return from_pixels(getattr(data, name)())
