"""JPEG, WebP and AVIF as Pillow writes them by default, to compare with."""

import io

import numpy as np
from PIL import Image

from whybrain.core import Array

QUALITIES = {"JPEG": (2, 10, 20, 30, 50, 70, 85), "WebP": (0, 5, 20, 40, 60, 80), "AVIF": (0, 15, 30, 45, 60)}


def round_trip(pixels: Array, codec: str, quality: int) -> tuple[int, Array]:
    """The file's size in bytes, and the 8-bit ``pixels`` as it gives them back."""
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.save(file, codec, quality=quality)
    return file.tell(), np.asarray(Image.open(file).convert(picture.mode))
