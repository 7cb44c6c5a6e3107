"""The one image reader: any file becomes float32 in [0, 1], (1 or 3, height, width)."""

import io
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile

from whybrain.core import Array, InputError
from whybrain.data.bounded import read_bounded

MID_GREY = 0.5
MAX_PIXELS, MAX_FILE_BYTES = 80_000_000, 2**30
VAN_HATEREN_SUFFIXES = {".iml", ".imc"}
VAN_HATEREN_SHAPE = (1024, 1536)
FORMATS = ["JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "PPM", "JPEG2000"]
SUFFIXES = VAN_HATEREN_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".jp2"),
    *(".heic", ".heif"),  # not decodable, but pictures: they must be named in an error, not passed over
}
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], dtype=np.float32)  # ITU-R BT.601

# EXIF orientation -> (transpose, then flip rows, then flip columns)
_UPRIGHT = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def read_image(path: str | Path) -> Array:
    """Read a file upright, scaled by its bit depth, with transparency composited on mid-grey."""
    return decode_image(read_bounded(Path(path), MAX_FILE_BYTES, "an image"), str(path))


def decode_image(content: bytes, name: str) -> Array:
    """Like ``read_image``, from the bytes of the file called ``name``."""
    try:
        if PurePath(name).suffix.lower() in VAN_HATEREN_SUFFIXES:
            return from_pixels(np.frombuffer(content, ">u2").reshape(VAN_HATEREN_SHAPE))
        return from_pixels(_decode(content))
    except Exception as error:  # the decoders fail in many ways on a cut or foreign file
        cause = "it is not in a known format" if isinstance(error, Image.UnidentifiedImageError) else error
        if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
            cause = f"it is past the limit of {MAX_PIXELS:,} pixels"
        raise InputError(
            f"Cannot read the image {name}: {str(cause).rstrip('.') or type(error).__name__}. "
            "Save it again as PNG or JPEG, or remove it."
        ) from error


def from_pixels(pixels: Array) -> Array:
    """An image from (height, width) or (height, width, 1 to 4): grey or RGB, then perhaps alpha.

    Unsigned integers are scaled by their bit depth. Floats must already lie in [0, 1].
    """
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or not 1 <= pixels.shape[-1] <= 4:
        raise InputError(f"An image must be (height, width) or (height, width, 1 to 4), not {pixels.shape}.")
    image = np.ascontiguousarray(pixels.transpose(2, 0, 1), dtype=np.float32)
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        image /= np.iinfo(pixels.dtype).max
    elif not (image.min() >= 0 and image.max() <= 1):
        raise InputError(
            f"Pixels of type {pixels.dtype.name} must lie in [0, 1], but these span {image.min():g} to "
            f"{image.max():g}. Rescale them, or store them as 8-bit or 16-bit unsigned integers."
        )
    if len(image) in (2, 4):
        colour, alpha = image[:-1], image[-1:]
        return colour * alpha + MID_GREY * (1 - alpha)
    return image


def to_pixels(image: Array) -> Array:
    """8-bit pixels: (height, width) for a grey image, and otherwise (height, width, 3)."""
    pixels = (255 * image).round().astype(np.uint8)
    return pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0)


def is_grey(image: Array) -> bool:
    return all(np.array_equal(image[0], channel) for channel in image[1:])


def with_channels(image: Array, n_channels: int) -> Array:
    """The image as grey (1 channel) or as RGB (3)."""
    if len(image) == n_channels:
        return image
    return np.repeat(image, 3, axis=0) if n_channels == 3 else np.tensordot(LUMA_WEIGHTS, image, 1)[None]


def _decode(content: bytes) -> Array:
    with Image.open(io.BytesIO(content), formats=FORMATS) as picture:
        tags = getattr(picture, "tag_v2", {})  # a TIFF's
        tile = tags.get(Tag.TileWidth, 1), tags.get(Tag.TileLength, 1)  # unpacked whole, however small the image
        for width, height in (picture.size, tile):
            if width * height > MAX_PIXELS:
                raise ValueError(f"{width} x {height} is past the limit of {MAX_PIXELS:,} pixels")
        pixels = _decode_deep_colour(content, picture, tags)
        pixels = picture_pixels(picture) if pixels is None else pixels
        # Pillow turns a TIFF upright as it loads it, and then drops the tag.
        orientation = picture.getexif().get(Tag.Orientation, 1)
    transpose, flip_rows, flip_columns = _UPRIGHT.get(orientation, (False, False, False))
    pixels = pixels.swapaxes(0, 1) if transpose else pixels
    return pixels[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]


def _decode_deep_colour(content: bytes, picture: ImageFile, tags: Mapping[int, Any]) -> Array | None:
    """Pillow keeps only the top 8 bits of 16-bit colour, which would flatten a dark linear image."""
    if picture.mode not in ("RGB", "RGBA"):
        return None
    if picture.format == "PNG" and ";16" in str(picture.tile):
        from imagecodecs import png_decode

        return png_decode(content)
    if np.max(tags.get(Tag.BitsPerSample, 8)) > 8:
        from imagecodecs import tiff_decode

        pixels = tiff_decode(content)
        pixels = pixels.transpose(1, 2, 0) if tags.get(Tag.PlanarConfiguration) == 2 else pixels
        return pixels[..., : len(picture.mode)]  # a fourth sample need not be alpha
    if picture.format == "PPM":
        decoder, _, start, options = picture.tile[0]
        if decoder == "ppm" and isinstance(options, tuple) and (white := options[1]) > 255:
            values = np.frombuffer(content, ">u2", 3 * picture.width * picture.height, start)
            return values.reshape(picture.height, picture.width, 3) / np.float32(white)
    return None


def picture_pixels(picture: Image.Image) -> Array:
    """For ``from_pixels``. As a bare array, a palette or CMYK picture would be misread."""
    tags = getattr(picture, "tag_v2", {})
    if picture.mode == "I" and picture.format == "PPM":  # 16-bit PGM arrives as 32-bit integers
        return np.asarray(picture).astype(np.uint16)
    if picture.mode.startswith("I;16") and tags:  # Pillow neither scales 12 bits, nor inverts where 0 is white
        grey = np.asarray(picture) / np.float32(2 ** np.max(tags[Tag.BitsPerSample]) - 1)
        return 1 - grey if tags.get(Tag.PhotometricInterpretation) == 0 else grey
    if picture.mode.startswith(("I", "F")):
        pixels, clear = np.asarray(picture), picture.info.get("transparency")
        return pixels if clear is None else np.dstack([pixels, (pixels != clear) * np.uint16(65535)])
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    return np.asarray(picture.convert(mode + "A" if picture.has_transparency_data else mode))
