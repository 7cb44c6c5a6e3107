"""Meaning kept: whether a judge that has only ever seen originals can name a decoded image's class."""

import numpy as np
import torch

from whybrain.core import Array, Images, Model
from whybrain.data.splits import Split
from whybrain.metrics.logistic import Logistic
from whybrain.models.cnn import CNN
from whybrain.probes.features import stream_features


class Judge:
    """Logistic regression on a network's layers, each averaged over space."""

    def __init__(self, network: Model, originals: Split) -> None:
        assert originals.labels is not None
        self.network = network
        self.classifier = Logistic.fit(self._features(originals), originals.labels)

    def name(self, images: Images) -> Array:
        return self.classifier.predict(self._features(images))

    def _features(self, images: Images) -> Array:
        batches = (
            torch.cat([maps.mean((2, 3)) if maps.ndim == 4 else maps.flatten(1) for maps in layers.values()], 1)
            for layers in stream_features(self.network, images)
        )
        return np.concatenate([batch.numpy() for batch in batches])


def random_network(size: int) -> Model:
    """A judge's eyes that need no download. Random filters tell textures apart well, but are easily pleased."""
    network = CNN(("", ""), max(size, 16), (32, 48, 64), seed=0, mirror=False).eval()
    network.select(["stage1", "stage2", "stage3"])
    network.name = "a CNN with random weights"
    return network
