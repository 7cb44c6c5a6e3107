"""Training images that are already in memory."""

import hashlib
from collections.abc import Sequence

import numpy as np

from whybrain.core import Array, InputError
from whybrain.data.folders import TEST_FRACTION
from whybrain.data.splits import Split, Splits, hold_out, hold_out_validation, join_groups


def split_arrays(name: str, images: Array, labels: Sequence[object] | Array | None = None) -> Splits:
    """Hold out a test and a validation side of ``images``, (n_images, 1 or 3, height, width) in [0, 1].

    ``labels`` gives each image's class. Copies of an image stay on one side.
    """
    images = np.ascontiguousarray(images, np.float32)
    if images.ndim != 4 or images.shape[1] not in (1, 3) or not ((images >= 0) & (images <= 1)).all():
        raise InputError(
            f"{name} should be (n_images, 1 or 3, height, width) with values in [0, 1], but is {images.shape} "
            f"with values from {images.min(initial=np.inf):g} to {images.max(initial=-np.inf):g}."
        )
    if labels is not None and len(labels) != len(images):
        raise InputError(f"{name} has {len(images)} images but {len(labels)} labels. Give one label an image.")
    classes, numbers = np.unique(np.asarray([] if labels is None else labels), return_inverse=True)
    digests = [hashlib.sha256(image).hexdigest() for image in images]
    groups = join_groups(digests)
    rest, test = hold_out(Split.whole(images, None if labels is None else numbers), TEST_FRACTION, groups)
    train, validation = hold_out_validation(rest, groups)
    if not (len(test) and len(validation)):
        raise InputError(f"{name} has too few different images to hold some out. Give three or more of each class.")
    digest = hashlib.sha256(repr((digests, numbers.tolist())).encode()).hexdigest()
    return Splits(name, train, validation, test, tuple(map(str, classes)), digest)
