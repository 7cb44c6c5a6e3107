"""Batches of whole images or patches. A training batch is a function of the seed and the step alone.

That makes resuming exact, and gives the same batches whether the images sit in memory or stream.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from whybrain.core import Array, Images, progress
from whybrain.data.exposure import MEAN_LUMINANCE, Normalised, is_dark, sharp_block
from whybrain.data.images import is_grey
from whybrain.data.mirroring import mirroring_changes_classes
from whybrain.data.patches import patches_from
from whybrain.data.resize import stack_square
from whybrain.data.shares import WHOLE, Share
from whybrain.data.sources import ImageData
from whybrain.data.splits import SPLIT_SEED, Split, Splits

IMAGES_PER_READ = 64
HELD_OUT_PATCHES = 2000
STORED = torch.float16  # half the memory, and unlike bytes it keeps the shadows of 16-bit images


class Batch(NamedTuple):
    images: Tensor  # (n_images, n_channels, size, size)
    labels: Tensor | None  # (n_images,)


class Resized:
    """Whole images at one size: from memory once ``load`` has run, and otherwise from their source."""

    def __init__(self, images: Images, size: int, n_channels: int) -> None:
        self.images, self.shape = images, (n_channels, size, size)
        self.stored: Tensor | None = None

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Array:
        return self.take(np.array([index]))[0].numpy()

    def take(self, indices: Array) -> Tensor:
        if self.stored is not None:
            return self.stored[indices].float()
        return stack_square(self.images, indices.tolist(), self.shape[1], self.shape[0]).to(STORED).float()

    def load(self) -> None:
        stored = torch.empty(len(self), *self.shape, dtype=STORED)
        for start in progress(range(0, len(self), IMAGES_PER_READ), "Reading images"):
            indices = np.arange(start, min(start + IMAGES_PER_READ, len(self)))
            stored[indices] = self.take(indices).to(STORED)
        self.stored = stored


class ImageBatches:
    """A source made ready for one model. ``data`` holds its settings with every "auto" decided.

    A model that ``adapts`` gets one channel from grey images, and by default no larger patches than they hold.
    """

    def __init__(self, data: ImageData, seed: int = 0, default_size: int = 32, adapts: bool = False) -> None:
        self.size, self.seed = data.size or default_size, seed
        self.splits: Splits = replace(data, size=self.size).splits()
        if adapts:
            few = self.splits.train.sample(64)
            sample = [(is_grey(image), min(image.shape[1:])) for image in map(few.__getitem__, range(len(few)))]
            if all(grey for grey, _ in sample):
                data = replace(data, channels=1)
            if data.patches and not data.size:
                self.size = min(self.size, *(side for _, side in sample))
        data = replace(data, size=self.size)
        if data.exposure == "auto":
            data = replace(data, exposure="equal_mean" if is_dark(self.splits.train) else "as_is")
        block = data.downsample if data.patches else 1
        self.downsample = sharp_block(self.splits.train, self.size) if block == "auto" else block
        self.data = data = replace(data, downsample=self.downsample)
        if data.mirror == "auto":
            self.data = replace(data, mirror=self._mirror_is_harmless())
        self.shift = min(self.size // 10 if data.shift is None else data.shift, self.size - 1)
        self.n_train = len(self.splits.train)
        self.batch_size = data.batch_size if data.patches else min(data.batch_size, self.n_train)
        self.streams = self._bytes_needed() > data.memory_gb * 1e9
        self._train: Images = self._prepared(self.splits.train)
        self._is_loaded = False
        self._orders: dict[int, Array] = {}
        self._mirrored_first = np.random.default_rng([seed, 0]).integers(2, size=self.n_train)

    def load(self) -> None:
        """Read the training images into memory, if they fit and are not there yet."""
        if self.streams or self._is_loaded:
            return
        if isinstance(self._train, Resized):
            self._train.load()
        else:
            self._train = [self._train[index] for index in progress(range(self.n_train), "Reading images")]
        self._is_loaded = True

    def __getitem__(self, step: int) -> Batch:
        return self.batch(step, WHOLE)

    def batch(self, step: int, share: Share) -> Batch:
        rng = np.random.default_rng([self.seed, 1, step])
        epochs, places = np.divmod(step * self.batch_size + np.arange(self.batch_size), self.n_train)
        indices = np.concatenate([self._order(epoch)[places[epochs == epoch]] for epoch in np.unique(epochs)])
        if isinstance(self._train, Resized):
            offsets = rng.integers(2 * self.shift + 1, size=(2, len(indices))).T
            images = _shifted(self._train.take(share.of(indices)), self.shift, share.of(offsets))
        else:
            images = torch.from_numpy(share.of(patches_from(self._train, indices, self.size, rng, self.data.channels)))
        indices, epochs = share.of(indices), share.of(epochs)
        if self.data.mirror:  # every other epoch: this teaches faster than a coin toss (Jordan 2024)
            flipped = torch.from_numpy((self._mirrored_first[indices] + epochs) % 2 == 1)
            images[flipped] = images[flipped].flip(-1)
        labels = self.splits.train.labels
        return Batch(images, None if labels is None else torch.from_numpy(labels[indices]))

    def held_out(self, split: Split, n_patches: int = HELD_OUT_PATCHES) -> Split:
        """The validation or test split as the model sees it: not augmented, and the same every time."""
        images = self._prepared(split)
        if isinstance(images, Resized):
            if not self.streams:
                images.load()
            return Split.whole(images, split.labels)
        sources = np.arange(max(n_patches, len(split))) % len(split)
        patches = patches_from(images, sources, self.size, np.random.default_rng(SPLIT_SEED), self.data.channels)
        return Split.whole(patches, None if split.labels is None else split.labels[sources])

    def notes(self) -> list[str]:
        """What was done to the images, for the report."""
        splits, data = self.splits, self.data
        form = f"cut into {self.size} px patches" if data.patches else f"resized whole to {self.size} px"
        changes = [f"shifted by up to {self.shift} px"] * (self.shift > 0 and not data.patches)
        changes += ["mirrored"] * bool(data.mirror)
        notes = [
            f"Data: {splits.name}, with {self.n_train:,} images for training, {len(splits.validation):,} for "
            f"validation and {len(splits.test):,} for the test, {form}. "
            f"Training images were {' and '.join(changes) or 'not augmented'}."
        ]
        if data.exposure == "linear":
            notes.append("Any 8-bit images had their gamma undone, to make them linear in luminance.")
        if self.downsample > 1:
            notes.append(f"Blocks of {self.downsample} x {self.downsample} px were averaged before patches were cut.")
        if data.contrast == "unit_variance":
            notes.append("Each image was scaled to mean 0 and variance 1.")
        elif data.exposure == "equal_mean":
            notes.append(f"Each image was scaled to a mean luminance of {MEAN_LUMINANCE}, and clipped at 1.")
        return [*notes, *splits.notes]

    def normalised(self, split: Split) -> Split:
        """The images at their own sizes, with the training images' channels, exposure and contrast."""
        data = self.data
        scalings = data.exposure == "equal_mean", data.contrast == "unit_variance"
        images = Normalised(split, data.channels, *scalings, data.exposure == "linear", self.downsample)
        return Split.whole(images, split.labels)

    def _prepared(self, split: Split) -> Images:
        images = self.normalised(split)
        return images if self.data.patches else Resized(images, self.size, self.data.channels)

    def _order(self, epoch: int) -> Array:
        if epoch not in self._orders:
            self._orders = {epoch: np.random.default_rng([self.seed, 2, epoch]).permutation(self.n_train)}
        return self._orders[epoch]

    def _mirror_is_harmless(self) -> bool:
        sample = self.splits.train.sample(1000)
        if sample.labels is None:
            return True
        if self.data.patches:
            rng = np.random.default_rng(SPLIT_SEED)
            images = patches_from(sample, np.arange(len(sample)), min(32, self.size), rng, n_channels=1)
        else:
            images = stack_square(sample, range(len(sample)), 32, n_channels=1).numpy()
        return not mirroring_changes_classes(images, sample.labels)

    def _bytes_needed(self) -> float:
        splits = self.splits
        if self.data.patches:
            sample = splits.train.sample(8)
            pixels = float(np.mean([sample[index][0].size for index in range(len(sample))]))
            return 4 * self.data.channels * pixels / self.downsample**2 * self.n_train
        n_images = self.n_train + len(splits.validation) + len(splits.test)
        return STORED.itemsize * self.data.channels * self.size**2 * n_images


def _shifted(images: Tensor, most: int, offsets: Array) -> Tensor:
    """Each image moved by its own row of ``offsets``, less ``most``, with the edges reflected."""
    size = images.shape[-1]
    windows = functional.pad(images, (most,) * 4, mode="reflect").unfold(2, size, 1).unfold(3, size, 1)
    rows, columns = torch.from_numpy(offsets.T)
    return windows[torch.arange(len(images)), :, rows, columns]
