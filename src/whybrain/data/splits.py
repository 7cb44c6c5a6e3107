"""Dividing images among training, validation and test, so that no picture is on two sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from whybrain.core import Array, Images

SPLIT_SEED = 0  # not the run's seed: every run on the same data must be tested on the same images


@dataclass(frozen=True, eq=False)
class Split:
    """Some of a source's images, read on demand, with their classes if they have any."""

    source: Images
    indices: Array  # (n_images,), into source
    labels: Array | None  # (n_images,), into Splits.classes

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Array:
        return self.source[int(self.indices[index])]

    @classmethod
    def whole(cls, source: Images, labels: Array | None = None) -> "Split":
        return cls(source, np.arange(len(source)), labels)

    def where(self, chosen: Array) -> "Split":
        return Split(self.source, self.indices[chosen], None if self.labels is None else self.labels[chosen])

    def sample(self, most: int) -> "Split":
        """At most ``most`` of the images, the same ones every time."""
        return self.where(np.random.default_rng(SPLIT_SEED).permutation(len(self))[:most])


@dataclass(frozen=True, eq=False)
class Splits:
    name: str
    train: Split
    validation: Split  # followed during training
    test: Split  # scored once, at the end
    classes: tuple[str, ...]  # empty where the images have no labels
    digest: str  # SHA-256 of the data
    notes: tuple[str, ...] = ()
    fingerprints: Array | None = None  # for files: the first 8 bytes of each one's SHA-256, in the source's order


def join_groups(*keys: Sequence[str]) -> Array:
    """A group number for each image, shared by images that are linked through any of their keys."""
    n_images = len(keys[0])
    firsts = []
    for key in keys:
        _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    links = np.tile(np.arange(n_images), len(keys)), np.concatenate(firsts)
    graph = sparse.coo_array((np.ones(len(links[0])), links), shape=(n_images, n_images))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def hold_out(split: Split, fraction: float, groups: Array | None = None) -> tuple[Split, Split]:
    """The rest of ``split``, and about ``fraction`` of each class in whole groups.

    ``groups`` numbers the source's images. A class always keeps one group, and gives one if it has two.
    """
    rng = np.random.default_rng(SPLIT_SEED)
    group = split.indices if groups is None else groups[split.indices]
    labels = np.zeros(len(split)) if split.labels is None else split.labels
    names, first = np.unique(group, return_index=True)
    held = []
    for label in np.unique(labels[first]):
        candidates = rng.permutation(names[labels[first] == label])
        held.append(candidates[: min(max(1, round(fraction * len(candidates))), len(candidates) - 1)])
    is_held = np.isin(group, np.concatenate(held))
    return split.where(~is_held), split.where(is_held)


def hold_out_validation(train: Split, groups: Array | None = None) -> tuple[Split, Split]:
    """A tenth of the training images, but no more than about 500: they only draw the curves."""
    return hold_out(train, min(0.1, 500 / len(train)), groups)
