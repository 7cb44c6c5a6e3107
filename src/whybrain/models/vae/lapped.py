"""The linear filters between pixels and the lower levels' latents, with their exact inverse.

Filters of 16 x 16 px overlap by half, as a block transform after a mixing across the blocks' edges (Tran, Liang &
Tu 2003). They start as windowed cosines and are then learned. There is one latent for each pixel value.
"""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCK = 8
HALF = BLOCK // 2
COLOUR_COARSENESS = 3.0  # colour varies about as much as brightness does at this many times the frequency


def cosines(size: int, kind: Literal[2, 4] = 2) -> Tensor:
    """The orthonormal discrete cosine transform, a frequency to a row."""
    places = torch.arange(size, dtype=torch.float64) + 0.5
    cycles = places[:, None] - (0.5 if kind == 2 else 0)
    return functional.normalize((math.pi / size * cycles * places).cos()).float()


def opponent(images: Tensor, inverse: bool = False) -> Tensor:
    """RGB as brightness and two colour differences, by a rotation. Grey stays as it is."""
    if images.shape[1] == 1:
        return images
    rotation = cosines(3).to(images)
    with torch.autocast(images.device.type, enabled=False):
        return torch.einsum("oc,nchw->nohw", rotation.T if inverse else rotation, images)


def frequencies(n_channels: int) -> Tensor:
    """A rank for each cosine of each opponent channel, which rises as its variance in photographs falls."""
    radius = torch.hypot(torch.arange(BLOCK).float(), torch.arange(BLOCK).float()[:, None]).flatten()
    return torch.cat(
        [radius * (1 + bool(channel) * (COLOUR_COARSENESS + channel - 2)) for channel in range(n_channels)]
    )


class LappedFilters(nn.Conv2d):
    """Its outputs run from coarse to fine. The first ``n_channels`` are the blocks' means."""

    def __init__(self, n_channels: int) -> None:
        super().__init__(n_channels, n_channels * BLOCK**2, BLOCK, stride=BLOCK, bias=False)
        basis = torch.kron(cosines(n_channels).contiguous(), torch.kron(*[cosines(BLOCK).contiguous()] * 2))
        order = frequencies(n_channels).round(decimals=3).argsort(stable=True)
        self.weight = nn.Parameter(basis[order].view(self.weight.shape))
        stretch = torch.diag(torch.tensor([1.4, 1.1, 1.0, 1.0]))
        self.edges = nn.Parameter((cosines(HALF).T @ stretch @ cosines(HALF, 4)).flip(0, 1))

    def forward(self, input: Tensor) -> Tensor:
        """(n_images, n_latents, height / 8, width / 8)"""
        blocks = functional.pixel_unshuffle(_across_edges(input, self._mixing()), BLOCK)
        return functional.conv2d(blocks, self._blocks().flatten(1)[..., None, None])  # a strided one is slower

    def invert(self, latents: Tensor) -> Tensor:
        inverse = torch.linalg.inv(self._blocks().flatten(1))
        blocks = functional.pixel_shuffle(functional.conv2d(latents, inverse[..., None, None]), BLOCK)
        return _across_edges(blocks, torch.linalg.inv(self._mixing()))

    @property
    def filters(self) -> Tensor:
        """What the latents apply to pixels: (n_latents, n_channels, 16, 16)."""
        padded = functional.pad(self._blocks(), (BLOCK,) * 4)
        return _across_edges(padded, self._mixing().T)[..., HALF:-HALF, HALF:-HALF]

    def _blocks(self) -> Tensor:
        """Only the means see a flat block: they are so large that the least leak would swamp the rest."""
        means, details = self.weight[: self.in_channels], self.weight[self.in_channels :]
        return torch.cat([means, details - details.mean((2, 3), keepdim=True)])

    def _mixing(self) -> Tensor:
        """Leaves the sums of pixels mirrored about an edge alone, and mixes their differences."""
        same = torch.eye(HALF).to(self.edges)
        butterfly = torch.cat([torch.cat([same, same.flip(0)], 1), torch.cat([same.flip(0), -same], 1)])
        return butterfly @ torch.block_diag(same, self.edges) @ butterfly / 2


def _across_edges(images: Tensor, mixing: Tensor) -> Tensor:
    """Apply ``mixing`` to the 8 px that straddle each inner edge of the blocks, along rows and then columns."""
    for _ in range(2):
        first, inner, last = images.split([HALF, images.shape[-1] - BLOCK, HALF], -1)
        mixed = (inner.reshape(-1, BLOCK) @ mixing.T).view(inner.shape)
        images = torch.cat([first, mixed, last], -1).mT
    return images
