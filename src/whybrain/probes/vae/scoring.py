"""A VAE's own metrics, on the test side of its data."""

import numpy as np

from whybrain.core import Result
from whybrain.core.result import combine
from whybrain.data.batches import ImageBatches
from whybrain.data.resize import stack_square
from whybrain.data.splits import Split
from whybrain.models.devices import placed
from whybrain.models.vae.network import VAE
from whybrain.probes.vae.compression import cropped
from whybrain.probes.vae.levels import level_usage
from whybrain.probes.vae.meaning import Judge, random_network
from whybrain.probes.vae.rates import rate_distortion
from whybrain.probes.vae.responses import family_and_sample, variability

N_PATCHES, N_JUDGED = 32, 300
# Few enough for a report that every run writes. probe=compression takes every image, whole.
MOST_FILES, MOST_PX = 20, 512


def score_vae(model: VAE, batches: ImageBatches) -> Result:
    network, splits, size = model.module, batches.splits, batches.size
    held_out = batches.held_out(splits.test.sample(N_PATCHES), N_PATCHES)
    patches = stack_square(held_out, range(len(held_out)), size, network.n_channels)
    prepared = batches.normalised if batches.data.patches else batches.held_out
    has_families, is_gaussian = len(splits.classes) > 1, network.posterior == "gaussian"

    files = prepared(_spread_over_classes(splits.test, MOST_FILES))
    largest = model.stimulus_size if has_families else MOST_PX // int(np.sqrt(len(files)))
    sides = sorted(min(files[index].shape[1:]) for index in range(len(files)))
    side = min(largest, sides[len(sides) // 5])  # a few small images are left out, rather than shrinking all
    judge = None
    if has_families:
        originals = prepared(splits.train.sample(N_JUDGED))
        judge = Judge(random_network(side), cropped(originals, side, network.n_channels))
    parts = [rate_distortion([model], cropped(files, side, network.n_channels), judge)]
    with placed(model):
        patches = patches.to(network.filters.weight)
        parts.append(level_usage(model, patches))
        if is_gaussian and has_families:
            train, test = (prepared(split.sample(N_JUDGED)) for split in (splits.train, splits.test))
            parts.append(family_and_sample(model, train, test, size))
        if is_gaussian:
            parts.append(variability(model, patches))
    return combine(f"How {model.name} describes held-out images", parts)


def _spread_over_classes(images: Split, most: int) -> Split:
    order = np.arange(len(images)) if images.labels is None else np.argsort(images.labels, kind="stable")
    return images.where(order[np.unique(((np.arange(most) + 0.5) * len(order) / most).astype(int))])
