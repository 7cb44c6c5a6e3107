"""A small image-to-image network, steered by a vector."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

N_STEERING = 128


class UNet(nn.Module):
    """Works at a half, a quarter and an eighth of the resolution, for as many ``widths``. It starts as zero."""

    def __init__(self, n_inputs: int, n_outputs: int, widths: Sequence[int], n_conditions: int) -> None:
        super().__init__()
        self.steer = nn.Sequential(
            nn.Linear(n_conditions, N_STEERING), nn.SiLU(), nn.Linear(N_STEERING, N_STEERING), nn.SiLU()
        )
        halvings = [nn.Conv2d(wider, narrower, 2, 2) for wider, narrower in pairwise(widths)]
        self.down = nn.ModuleList([nn.Conv2d(n_inputs, widths[0], 4, 2, 1), *halvings])
        self.up = nn.ModuleList(nn.ConvTranspose2d(deep, shallow, 2, 2) for shallow, deep in pairwise(widths))
        self.before, self.after = (nn.ModuleList(map(Block, widths)) for _ in range(2))
        self.head = nn.Conv2d(widths[0], 4 * n_outputs, 3, padding=1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor, conditions: Tensor) -> Tensor:
        steering, maps, skips = self.steer(conditions), images.contiguous(memory_format=torch.channels_last), []
        for down, block in zip(self.down, self.before, strict=True):
            maps = block(down(maps), steering)
            skips.append(maps)
        maps = self.after[-1](maps, steering)
        for depth in reversed(range(len(self.up))):
            maps = self.after[depth](self.up[depth](maps).add_(skips[depth]), steering)
        return functional.pixel_shuffle(self.head(maps), 2).float()


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.modulate, self.conv = nn.Linear(N_STEERING, 2 * width), nn.Conv2d(width, width, 3, padding=1)
        nn.init.zeros_(self.modulate.weight)

    def forward(self, maps: Tensor, steering: Tensor) -> Tensor:
        gain, shift = self.modulate(steering)[..., None, None].chunk(2, 1)
        drive = functional.silu(torch.addcmul(shift, maps, 1 + gain), inplace=not torch.is_grad_enabled())
        return self.conv(drive).add_(maps)
