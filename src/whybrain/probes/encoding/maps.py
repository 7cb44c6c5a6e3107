"""Keeping coarse copies of every layer's maps, for receptive fields to look at."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from whybrain.probes.features import Sketch, fair_share

GRID = 7
MAX_CHANNELS = 2560  # of all layers together
MAX_MAP_VALUES = 600_000_000  # in bfloat16: 1.2 GB
MIN_PATCH_GRID, MAX_EXTRA_TOKENS = 4, 8


class MapStore:
    """Gathers batches of ``stream_features`` as maps (n_stimuli, n_channels, at most GRID, at most GRID)."""

    def __init__(self, n_stimuli: int) -> None:
        self.n_stimuli, self.n_filled = n_stimuli, 0
        self.maps: dict[str, Tensor] = {}
        self.sketches: dict[str, Sketch] = {}
        self._origins: dict[str, Tensor] = {}

    def add(self, batch: Mapping[str, Tensor]) -> None:
        maps = {layer: as_map(values) for layer, values in batch.items()}
        if not self.maps:
            self._allocate(maps)
        for layer, values in maps.items():
            # As differences from the first stimulus, which few digits can hold whatever the layer's level.
            values = values - self._origins.setdefault(layer, values[:1].clone())
            _, _, height, width = self.maps[layer].shape
            values = functional.adaptive_avg_pool2d(values, (height, width))
            if layer in self.sketches:
                places = values.movedim(1, -1)
                values = self.sketches[layer](places.flatten(0, 2)).unflatten(0, places.shape[:3]).movedim(-1, 1)
            self.maps[layer][self.n_filled : self.n_filled + len(values)] = values
        self.n_filled += len(values)

    def _allocate(self, maps: Mapping[str, Tensor]) -> None:
        total = min(MAX_CHANNELS, MAX_MAP_VALUES // (self.n_stimuli * GRID**2))
        limit = max(1, fair_share([values.shape[1] for values in maps.values()], total))
        for layer, values in maps.items():
            _, n_channels, height, width = values.shape
            if n_channels > limit:
                self.sketches[layer] = Sketch(n_channels, limit)
            shape = (self.n_stimuli, min(n_channels, limit), min(height, GRID), min(width, GRID))
            self.maps[layer] = torch.empty(shape, dtype=torch.bfloat16)


def as_map(values: Tensor) -> Tensor:
    """A layer as (n_stimuli, n_channels, height, width). One with no layout has a single place.

    A transformer's tokens are taken to be a few class tokens and then a square of patches.
    """
    if values.ndim == 4:
        return values
    if values.ndim == 3:
        side = math.isqrt(values.shape[1])
        if side >= MIN_PATCH_GRID and values.shape[1] - side**2 <= MAX_EXTRA_TOKENS:
            return values[:, -(side**2) :].mT.unflatten(2, (side, side))
    return values.reshape(len(values), -1, 1, 1)
