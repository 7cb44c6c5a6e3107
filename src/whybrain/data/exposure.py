"""Exposure and contrast of training images. Stimuli never pass through here: they are shown as they are."""

from dataclasses import dataclass

import numpy as np

from whybrain.core import Array, Images, InputError
from whybrain.data.images import with_channels
from whybrain.data.splits import Split

MEAN_LUMINANCE = 0.18  # a photographer's grey card
DARK_LEVEL = 0.125
GAMMA = 2.2  # a screen gives out light in proportion to this power of an 8-bit value
PIXELS_PER_FRAME_PIXEL = 256  # a frame is thin: anything wider is background
BLUR_PX = 3  # a camera's lens and noise spoil detail that is finer than about this
SMALL_IMAGE_PX = 100  # one that is this small has been shrunk already


def is_dark(images: Split) -> bool:
    """Whether nearly all pixels lie in the bottom eighth of the range, as linear-luminance images' do.

    Bright marks on black, such as digits, do not count.
    """
    sample = images.sample(16)
    bright = [np.mean(sample[index] > DARK_LEVEL) for index in range(len(sample))]
    return bool(np.mean(bright) < 0.001)


def in_linear_light(image: Array) -> Array:
    """An 8-bit image as a screen shows it. A deeper one is taken to be linear already."""
    levels = image * 255
    return image**GAMMA if np.mean(abs(levels - levels.round()) < 1e-3) > 0.9 else image


def without_frame(image: Array) -> Array:
    """The image less any thin, blank lines along its edges, such as van Hateren's have.

    Their edge is so unlike a scene that ICA and sparse coding would spend cells on it.
    """
    for _ in range(4):
        edge = image[:, : image.shape[1] // PIXELS_PER_FRAME_PIXEL]
        n_blank = (edge == edge[..., :1]).all((0, 2)).cumprod().sum()
        image = np.rot90(image[:, n_blank:], axes=(1, 2))
    return image


def sharp_block(images: Split, patch_size: int) -> int:
    """How many px a side to average, so that the images are sharp at the scale of a pixel."""
    sample = images.sample(8)
    shortest = min(min(sample[index].shape[1:]) for index in range(len(sample)))
    return int(np.clip(shortest // max(SMALL_IMAGE_PX, 2 * patch_size), 1, BLUR_PX))


def block_means(image: Array, side: int) -> Array:
    """The mean of each block of ``side`` x ``side`` px. Rows and columns that are left over are dropped."""
    n_channels, height, width = image.shape
    rows, columns = height // side, width // side
    if not rows * columns:
        raise InputError(f"data.downsample={side} leaves nothing of an image of {width} x {height} px. Use less.")
    return image[:, : rows * side, : columns * side].reshape(n_channels, rows, side, columns, side).mean((2, 4))


@dataclass(frozen=True, eq=False)
class Normalised:
    """Images with ``n_channels``, each scaled to one mean luminance or to mean 0 and variance 1."""

    images: Images
    n_channels: int
    equal_mean: bool
    unit_variance: bool
    linear: bool = False
    downsample: int = 1

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Array:
        image = self.images[index]
        image = with_channels(in_linear_light(image) if self.linear else image, self.n_channels)
        if self.unit_variance:
            image = without_frame(image)
        if self.downsample > 1:
            image = block_means(image, self.downsample)
        if self.unit_variance:
            return (image - image.mean()) / max(image.std(), 1e-6)
        return np.minimum(image * (MEAN_LUMINANCE / max(image.mean(), 1e-6)), 1) if self.equal_mean else image
