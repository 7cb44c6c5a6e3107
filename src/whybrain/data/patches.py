"""The one patch sampler."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from whybrain.core import Array, Images, InputError
from whybrain.data.images import with_channels


def sample_patches(images: Images, n_patches: int, size: int, rng: np.random.Generator, n_channels: int = 1) -> Array:
    """Square patches (n_patches, n_channels, size, size) from random places in random images."""
    return patches_from(images, rng.integers(len(images), size=n_patches), size, rng, n_channels)


def patches_from(images: Images, sources: Array, size: int, rng: np.random.Generator, n_channels: int) -> Array:
    """One patch from a random place in each of ``images[sources]``."""
    return patches_at(images, sources, rng.random((2, len(sources))), size, n_channels)


def patches_at(images: Images, sources: Array, places: Array, size: int, n_channels: int) -> Array:
    """``places`` is (2, n_patches): how far down and across each is, in [0, 1). Each image is read once."""
    patches = np.empty((len(sources), n_channels, size, size), dtype=np.float32)
    for source in np.unique(sources):
        image, chosen = with_channels(images[source], n_channels), sources == source
        if min(image.shape[1:]) < size:
            raise InputError(
                f"Patches of {size} px do not fit in image {source + 1}, which is {image.shape[2]} x "
                f"{image.shape[1]} px. Use smaller patches or larger images."
            )
        windows = sliding_window_view(image, (size, size), axis=(1, 2))
        rows, columns = (places[:, chosen] * np.array(windows.shape[1:3])[:, None]).astype(int)
        patches[chosen] = windows[:, rows, columns].swapaxes(0, 1)
    return patches
