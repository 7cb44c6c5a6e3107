"""Arithmetic that gives the same bits on every machine.

An entropy decoder derails if one probability differs from the encoder's, and a float sum depends on its order,
which depends on the threads and the CPU. So, given float64, the prior rounds whatever it is about to sum to a binary
grid, coarse enough that every partial sum is exact (after Balle, Johnston & Minnen 2019). Between sums it uses only
operations that IEEE 754 defines to the last bit: no exp, log or fused multiply-add.
"""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

# (bits before the point, bits after). A product has 40, which leaves 13 of float64's 53 for the sum.
VALUES, WEIGHTS = (12, 10), (4, 14)


def is_exact(values: Tensor) -> bool:
    return values.dtype == torch.float64


def on_grid(values: Tensor, bits: tuple[int, int] = VALUES) -> Tensor:
    """Rounded in exact mode, and otherwise unchanged."""
    if not is_exact(values):
        return values
    whole, fraction = bits
    return values.clamp(-(2**whole), 2**whole).mul_(2**fraction).round_().mul_(2**-fraction)


class ExactConv(nn.Conv2d):
    """A convolution that keeps the map's size. It is exact on one image in float64, on the CPU."""

    def __init__(self, n_inputs: int, n_outputs: int, size: int = 1) -> None:
        super().__init__(n_inputs, n_outputs, size, padding=size // 2)

    def forward(self, input: Tensor) -> Tensor:
        if not is_exact(input):
            return super().forward(input).float()  # bfloat16 is too coarse for a mean in units of the step
        weight, bias = (on_grid(values.to(input), WEIGHTS) for values in self.parameters())
        (maps,) = on_grid(input)
        return _convolve(maps, weight, bias)[None]


def _convolve(maps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """One image's convolution, as a matrix product for each tap. PyTorch's own copies every window in float64."""
    size, (height, width) = weight.shape[-1], maps.shape[1:]
    if size == 1:
        return torch.addmm(bias[:, None], weight.flatten(1), maps.flatten(1)).view(-1, height, width)
    reach, stride = size // 2, width + size - 1
    padded = functional.pad(maps, (reach, reach, reach, reach + 1)).flatten(1)  # a shift is now an offset
    taps, sums = weight.permute(2, 3, 0, 1).contiguous(), bias[:, None].repeat(1, height * stride)
    for row, column in product(range(size), repeat=2):
        sums.addmm_(taps[row, column], padded.narrow(1, row * stride + column, height * stride))
    return sums.view(-1, height, stride)[..., :width]
