"""The layers of a Q-network, for each form of observation.

A network takes observations (n_observations, n_frames, ...) and gives (n_observations, n_quantiles, n_actions).
"""

import math
from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.models.dqn.binary import BinaryLayers

# (channels, kernel, stride). The first is that of Mnih et al. (2015), for images with room for it.
LARGE_CONVOLUTIONS, SMALL_CONVOLUTIONS = [(32, 8, 4), (64, 4, 2), (64, 3, 1)], [(16, 4, 4), (32, 3, 2)]
SMALLEST_LARGE_PX = 64


def hidden_layers(
    form: str,
    shape: Sequence[int],
    n_frames: int,
    widths: Sequence[int],
    layer_norm: bool,
    standardise: "Standardise",
    body: int | None,
) -> OrderedDict[str, nn.Module]:
    """``input``, any ``conv1``, ``conv2``, ..., and ``hidden1``, ``hidden2``, ... A state's shape is (n_states,)."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    first: list[nn.Module]
    if form == "state":
        first = [StateTable(shape[0], n_frames, widths[0])]
    elif form == "grid":
        layers["input"] = FramesAsChannels()
        newest_body = None if body is None else (n_frames - 1) * shape[2] + body
        first = [BinaryLayers((*shape[:2], n_frames * shape[2]), widths[0], newest_body)]
    elif form == "vector":
        layers["input"] = standardise
        first = [nn.Flatten(), nn.Linear(n_frames * shape[0], widths[0])]
    else:
        layers["input"] = nn.Sequential(FramesAsChannels(), standardise, ChannelsFirst())
        sides, n_channels = list(shape[:2]), n_frames * shape[2]
        plan = LARGE_CONVOLUTIONS if min(sides) >= SMALLEST_LARGE_PX else SMALL_CONVOLUTIONS
        for depth, (width, kernel, stride) in enumerate(plan, start=1):
            layers[f"conv{depth}"] = nn.Sequential(nn.Conv2d(n_channels, width, kernel, stride), nn.ReLU())
            sides, n_channels = [(side - kernel) // stride + 1 for side in sides], width
        first = [nn.Flatten(), nn.Linear(n_channels * math.prod(sides), widths[0])]
    for depth, width in enumerate(widths):
        drive = [nn.Linear(widths[depth - 1], width)] if depth else first
        norm = [nn.LayerNorm(width)] * layer_norm
        layers[f"hidden{depth + 1}"] = nn.Sequential(*drive, *norm, nn.ReLU())
    return layers


class Standardise(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, centre: Sequence[float], spread: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(centre, dtype=torch.float32))
        self.register_buffer("spread", torch.tensor(spread, dtype=torch.float32))

    def forward(self, observations: Tensor) -> Tensor:
        return observations.to(self.centre.dtype).sub(self.centre).div_(self.spread)


class FramesAsChannels(nn.Module):
    def forward(self, stacks: Tensor) -> Tensor:
        return stacks.movedim(1, 3).flatten(3)


class ChannelsFirst(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2)


class StateTable(nn.Module):
    """A linear layer on one-hot states, without the zeros."""

    def __init__(self, n_states: int, n_frames: int, width: int) -> None:
        super().__init__()
        self.n_states = n_states
        self.weight = nn.Parameter(0.1 * torch.randn(n_frames * n_states, width))

    def forward(self, states: Tensor) -> Tensor:
        offsets = self.n_states * torch.arange(states.shape[1], device=states.device)
        return functional.embedding(states + offsets, self.weight).sum(1)


class Values(nn.Linear):
    """The read-out, in units of ``scale``. With ``dueling``, Q = V + A - mean(A) (Wang et al. 2016)."""

    mixing: Tensor

    def __init__(self, width: int, n_actions: int, n_quantiles: int, dueling: bool, scale: float) -> None:
        super().__init__(width, n_quantiles * (n_actions + dueling))
        mixing = torch.eye(n_actions)
        if dueling:
            mixing = torch.cat([mixing - 1 / n_actions, torch.ones(1, n_actions)])
        self.register_buffer("mixing", scale * mixing)
        with torch.no_grad():  # the first values are near 0, so that they do not drown the first rewards
            self.weight *= 0.1
            self.bias.zero_()

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).view(len(input), -1, len(self.mixing)) @ self.mixing
