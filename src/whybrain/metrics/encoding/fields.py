"""Receptive fields: Gaussian windows through which a unit reads a model's maps.

A unit's weights w(layer, channel, place) are free, but their prior says that they lie in a window and
vary smoothly across it:

    cov(w(x), w(x')) = share(layer) g(x) g(x') exp(-|x - x'|^2 / (2 SMOOTHNESS^2))

with g a Gaussian window. One window and one set of shares make a ``Field``, and so one kernel between
stimuli. Every unit tries every field. Places and sizes are fractions of the stimulus's side.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from whybrain.metrics.encoding.design import Design, centred, choose_landmarks, products

# A window's SD, and its centres along each axis. The coarsest come first.
WINDOWS = ((0.6, (0.5,)), (0.25, (0.25, 0.5, 0.75)), (0.15, (0.16, 0.33, 0.5, 0.67, 0.84)))
DEPTH_SPREAD = 0.3
SMOOTHNESS = 0.15
KEPT_VARIANCE = 0.95  # of the prior; the roughest spatial patterns are dropped
CURVATURE = 0.15  # of the kernel exp(-CURVATURE d^2), where d^2 averages 2: a little beyond linear
STIMULI_PER_BLOCK = 256


class Field(NamedTuple):
    x: float  # from the left
    y: float  # from the top
    size: float
    depth: float  # of the layer with the largest share: 0 is the first, 1 the last

    def window(self, height: int, width: int) -> Tensor:
        """(height, width), with a peak of 1."""
        distances = (_places(height, width) - torch.tensor([self.y, self.x])).square().sum(1)
        return (-distances / (2 * self.size**2)).exp().reshape(height, width)

    def patterns(self, height: int, width: int) -> Tensor:
        """(height * width, n_patterns): the spatial patterns of weights that the prior allows."""
        places, window = _places(height, width), self.window(height, width).flatten()
        nearness = (-(places[:, None] - places).square().sum(2) / (2 * SMOOTHNESS**2)).exp()
        variances, patterns = torch.linalg.eigh((window[:, None] * nearness * window).double())
        # A threshold rather than a count, so that of two equal patterns both are kept.
        least = variances[variances.cumsum(0) > (1 - KEPT_VARIANCE) * variances.sum()][0]
        kept = variances > 0.999 * least
        return (patterns[:, kept] * variances[kept].sqrt()).float()

    def shares(self, n_layers: int) -> Tensor:
        depths = torch.linspace(0, 1, n_layers)
        return (-(depths - self.depth).square() / (2 * DEPTH_SPREAD**2)).softmax(0)


def candidate_fields(maps: Sequence[Tensor]) -> list[Field]:
    """Every window on the middle layers, and the central ones on the early and the late layers too."""
    windows = WINDOWS if any(layer[0, 0].numel() > 1 for layer in maps) else WINDOWS[:1]
    return [
        Field(x, y, size, depth)
        for size, centres in windows
        for y, x in product(centres, repeat=2)
        for depth in ((0.5, 0.0, 1.0) if x == y == 0.5 and len(maps) > 1 else (0.5,))
    ]


def field_design(field: Field, maps: Sequence[Tensor], max_rank: int) -> Design:
    """The kernel of a field, on each layer's maps (n_stimuli, n_channels, height, width), and on their device."""
    n_stimuli, device = len(maps[0]), maps[0].device
    landmarks = choose_landmarks(n_stimuli, max_rank)
    dots, squares = torch.zeros(n_stimuli, len(landmarks), device=device), torch.zeros(n_stimuli, device=device)
    for layer, share in zip(maps, field.shares(len(maps)), strict=True):
        patterns = field.patterns(*layer.shape[2:]).to(device)
        blocks = layer.flatten(2).split(STIMULI_PER_BLOCK)
        features = centred(torch.cat([block.float() @ patterns for block in blocks]))
        # Halfway to equal variance: strong channels do not drown the rest, nor is noise blown up.
        strengths = torch.linalg.vector_norm(features, dim=(0, 2))
        scales = (share * len(features) / (strengths * strengths.sum())).sqrt().nan_to_num(0, 0)
        features = features.mul_(scales[:, None]).flatten(1)
        dots += products(features, landmarks)
        squares += torch.linalg.vector_norm(features, dim=1).square()
    distances = dots.mul_(-2).add_(squares[:, None]).add_(squares[landmarks]).clamp_(min=0)
    return Design.from_kernel(distances.mul_(-CURVATURE).exp_(), landmarks)


def _places(height: int, width: int) -> Tensor:
    rows, columns = ((np.arange(count) + 0.5) / count for count in (height, width))
    return torch.tensor(list(product(rows, columns)), dtype=torch.float32)
