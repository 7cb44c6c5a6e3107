"""Bringing whole images to one size."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from whybrain.core import Images, progress
from whybrain.data.images import MID_GREY, with_channels

PIXELS_PER_BATCH = 8 * 224**2
SMALL_PIXELS, SLOW_READ_S, MOST_THREADS = 128**2, 0.003, 4


def fit_square(images: Tensor, size: int) -> Tensor:
    """Resize (n_images, n_channels, height, width) to ``size`` px, bicubically, without cropping.

    The shorter side is padded with mid-grey.
    """
    height, width = images.shape[-2:]
    if height == width == size:
        return images
    rows, columns = (max(1, round(side * size / max(height, width))) for side in (height, width))
    resized = functional.interpolate(images, (rows, columns), mode="bicubic", antialias=True).clamp(0, 1)
    top, left = (size - rows) // 2, (size - columns) // 2
    return functional.pad(resized, (left, size - columns - left, top, size - rows - top), value=MID_GREY)


def stack_square(images: Images, indices: range | list[int], size: int, n_channels: int = 3) -> Tensor:
    """The chosen images, whatever their sizes, as one batch (n_images, n_channels, size, size)."""

    def read(index: int) -> Tensor:
        """A large image is shrunk at once, to save memory. Small ones wait, to be resized together."""
        image = torch.from_numpy(np.require(with_channels(images[index], n_channels), None, ["C", "W"]))[None]
        return fit_square(image, size) if image[0, 0].numel() > SMALL_PIXELS else image

    start = time.perf_counter()
    read_in = [read(indices[0])]
    # Decoders let go of Python's lock, so threads pay, but only for images that take some time.
    if time.perf_counter() - start > SLOW_READ_S and (n_threads := min(MOST_THREADS, torch.get_num_threads())) > 1:
        with ThreadPoolExecutor(n_threads) as pool:
            read_in += pool.map(read, indices[1:])
    else:
        read_in += map(read, indices[1:])
    return torch.cat([fit_square(torch.cat(list(alike)), size) for _, alike in groupby(read_in, Tensor.size)])


def square_batches(images: Images, size: int, description: str = "Reading images") -> Iterator[Tensor]:
    """All the images in order, as RGB batches small enough for any network."""
    batch_size = max(1, PIXELS_PER_BATCH // size**2)
    for start in progress(range(0, len(images), batch_size), description):
        yield stack_square(images, range(start, min(start + batch_size, len(images))), size)
