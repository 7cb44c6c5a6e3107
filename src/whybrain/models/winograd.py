"""Drop-in layers that train about twice as fast on a CPU when maps are small and channels many.

A 3 x 3 convolution of a 4 x 4 tile takes 144 products done directly, but 36 in the basis of Winograd's
F(4, 3) (Lavin & Gray 2016). The changes of basis and the products are all matrix multiplications, so
autograd gives a backward pass with the same saving. They want memory ordered (height, width, image,
channel), which pooling and normalisation here preserve.

In eval mode, under mixed precision and on other devices, these layers are PyTorch's own.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

TILE, POINTS = 4, 6
POOLING = (3, 2, 1)  # window, stride and padding
CHANNELS_PER_PX = 4  # with fewer for each pixel of a map's side, the changes of basis cost more than they save

# Evaluation at 0, 1, -1, 2, -2 and infinity.
_INPUT_BASIS = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_FILTER_BASIS = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT_BASIS = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


class Conv3x3(nn.Conv2d):
    """A 3 x 3 convolution without bias that keeps the map's size."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__(n_inputs, n_outputs, kernel_size=3, padding=1, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        height, width = input.shape[-2:]
        on_plain_cpu = input.is_cpu and input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if self.training and on_plain_cpu and height == width >= TILE and self.in_channels >= CHANNELS_PER_PX * width:
            return _swap(_convolve(_swap(input).contiguous(), self.weight))
        return super().forward(input)


class BatchNorm(nn.BatchNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and _swap(input).is_contiguous()):
            return super().forward(input)
        positions = _swap(input)
        normalised = super().forward(positions.reshape(-1, self.num_features, 1, 1))
        return _swap(normalised.view(positions.shape))


class MaxPool(nn.Module):
    """Halves the map. Its windows overlap, so it matters less where an edge falls (Krizhevsky et al. 2012)."""

    def forward(self, maps: Tensor) -> Tensor:
        if not (self.training and _swap(maps).is_contiguous()):
            return functional.max_pool2d(maps, *POOLING)
        # Images and channels together are the channels of one channels-last image.
        pooled = functional.max_pool2d(_swap(maps).flatten(2)[None].permute(0, 3, 1, 2), *POOLING)
        return _swap(pooled.permute(0, 2, 3, 1)[0].unflatten(2, maps.shape[:2]))


class GlobalMax(nn.Module):
    """Each channel's largest value anywhere on the map."""

    def forward(self, maps: Tensor) -> Tensor:
        return _swap(maps).amax((0, 1))  # so that the gradient starts out in the fast layout


def _swap(maps: Tensor) -> Tensor:
    """(image, channel, height, width) <-> (height, width, image, channel), without copying."""
    return maps.permute(2, 3, 0, 1)


def _convolve(maps: Tensor, weight: Tensor) -> Tensor:
    size, _, n_images, n_inputs = maps.shape
    n_outputs, n_tiles = len(weight), math.ceil(size / TILE)
    into, out_of = _bases(size)
    filters = torch.kron(_FILTER_BASIS, _FILTER_BASIS) @ weight.permute(2, 3, 1, 0).reshape(9, -1)
    filters = filters.view(POINTS, 1, POINTS, n_inputs, n_outputs).expand(-1, n_tiles, -1, -1, -1).flatten(0, 2)
    tiles = _on_both_axes(into, maps).view(len(filters), n_tiles * n_images, n_inputs)
    products = torch.bmm(tiles, filters).view(len(into), len(into), -1)
    return _on_both_axes(out_of, products).view(size, size, n_images, n_outputs)


def _on_both_axes(matrix: Tensor, maps: Tensor) -> Tensor:
    n_out, n_in = matrix.shape
    if min(n_out, n_in) == TILE:  # for a single tile, one pass over memory beats two smaller ones
        return torch.kron(matrix, matrix) @ maps.view(n_in**2, -1)
    return torch.bmm(matrix.expand(n_out, -1, -1), (matrix @ maps.view(n_in, -1)).view(n_out, n_in, -1))


@cache
def _bases(size: int) -> tuple[Tensor, Tensor]:
    """The changes of basis for one whole axis of a map, with its tiling and zero padding built in."""
    n_tiles = math.ceil(size / TILE)
    into = torch.zeros(POINTS, n_tiles, TILE * n_tiles + 2)
    out_of = torch.zeros(TILE * n_tiles, POINTS, n_tiles)
    for tile in range(n_tiles):
        into[:, tile, TILE * tile : TILE * tile + POINTS] = torch.tensor(_INPUT_BASIS)
        out_of[TILE * tile : TILE * (tile + 1), :, tile] = torch.tensor(_OUTPUT_BASIS)
    return into[..., 1 : size + 1].flatten(0, 1).contiguous(), out_of[:size].flatten(1)
