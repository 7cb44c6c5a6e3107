"""``probe=compression``: a VAE's files beside JPEG, WebP and AVIF, on any images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from whybrain.codec.coding import as_vae
from whybrain.core import Array, Images, InputError, Model, Result
from whybrain.data.folders import split_folder
from whybrain.data.image_files import ImageFiles
from whybrain.data.images import with_channels
from whybrain.data.sources import Photographs
from whybrain.data.splits import Split
from whybrain.models.loading import load
from whybrain.probes.features import by_name
from whybrain.probes.vae.meaning import Judge, random_network
from whybrain.probes.vae.rates import centre_crop, rate_distortion

Peer = Literal["JPEG", "WebP", "AVIF"]


def compression(
    model: Model | Sequence[Model],
    *,
    images: Path | None = None,
    crop: PositiveInt | None = None,
    levels: list[PositiveInt] | None = None,
    peers: tuple[Peer, ...] = ("JPEG", "WebP", "AVIF"),
    judge: str | None = None,
    judge_layers: list[str] | None = None,
    judge_size: PositiveInt | None = None,
    test_pattern: str | None = None,
) -> Result:
    """Compress images that the models never trained on, and measure what survives.

    Args:
        images: a folder or zip. By default, the built-in test photographs.
        crop: use this many px from the middle of each image, and leave out smaller images.
        levels: the numbers of levels to cut files to. By default, every one.
        judge: a checkpoint, ``timm:NAME`` or ``random``, to measure meaning kept. It needs class folders: it learns
            from their training side, and only their test side is compressed.
        judge_layers: by default, the judge's own choice.
        judge_size: the px that the judge sees. By default, its own size.
        test_pattern: as ``data.test_pattern``, with a judge.
    """
    models = [as_vae(each) for each in by_name(model).values()]
    n_channels = min(each.module.n_channels for each in models)
    if judge is None:
        tested, judging = Split.whole(ImageFiles.find(images)) if images else Photographs().splits().test, None
    else:
        originals, tested, _ = judged_sides(images, test_pattern)
        network = random_network(crop or 128) if judge == "random" else load(judge, judge_layers)
        network.stimulus_size = judge_size or network.stimulus_size
        judging = Judge(network, cropped(originals, crop, n_channels))
    result = rate_distortion(models, cropped(tested, crop, n_channels), judging, levels, peers)
    greyed = ["Any colour images were made grey first, because a model is grey."] * (n_channels == 1)
    return replace(result, notes=[*result.notes, *greyed])


def judged_sides(images: Path | None, test_pattern: str | None) -> tuple[Split, Split, tuple[str, ...]]:
    """The images that a judge learns from, those that it is tested on, and their classes."""
    splits = split_folder(images, test_pattern) if images else None
    if splits is None or not splits.classes:
        raise InputError("probe.judge needs images with classes. Give probe.images= a folder of class folders.")
    train, validation = splits.train, splits.validation
    originals = Split(train.source, np.r_[train.indices, validation.indices], np.r_[train.labels, validation.labels])
    return originals, splits.test, splits.classes


def cropped(images: Split, side: int | None, n_channels: int) -> Split:
    """The middle of each image that is large enough, in grey if ``n_channels`` is 1."""
    if side is not None:
        images = images.where(np.array([min(images[index].shape[1:]) >= side for index in range(len(images))]))
    if not len(images):
        raise InputError(f"No image is as large as the crop of {side} px. Use a smaller one.")
    return Split.whole(_Middles(images, side, n_channels), images.labels)


@dataclass(frozen=True)
class _Middles:
    images: Images
    side: int | None
    n_channels: int

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Array:
        image = self.images[index]
        return with_channels(centre_crop(image, self.side) if self.side else image, min(len(image), self.n_channels))
