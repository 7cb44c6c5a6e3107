"""The first layers for binary grids such as MinAtar's, at a cost that follows what is on the grid.

A grid is seen in two frames of reference, as a brain sees a scene. A convolution says what is where. A window
that moves with the agent's own body says what is near it, so that a dodge learned in one place serves in all.

Such grids are nearly empty. With a threshold in place of a bias, an empty patch drives no filter, so most units
are silent, and only the active units' rows of the dense layer are read or changed.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.core import Array
from whybrain.models.dqn import sparse
from whybrain.models.dqn.sparse import N_FILTERS, SIDE, THRESHOLD, WINDOW


class BinaryLayers(nn.Module):
    """Linear([ReLU(convolution(grids) - threshold), window]), for boolean grids (n_grids, height, width, n_channels).

    ``body`` is the channel whose one cell is the window's centre. Without one, there is no window.
    """

    def __init__(self, shape: tuple[int, ...], width: int, body: int | None = None) -> None:
        super().__init__()
        self.shape = height, breadth, n_channels = tuple(shape)
        self.body = body
        n_maps = (height - SIDE + 1) * (breadth - SIDE + 1) * N_FILTERS
        n_window = 0 if body is None else WINDOW**2 * n_channels
        self.filters = nn.Parameter(2 * THRESHOLD * torch.randn(n_channels, SIDE, SIDE, N_FILTERS))
        self.weight = nn.Parameter(torch.randn(n_maps + n_window, width) / n_maps**0.5)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, grids: Tensor) -> Tensor:
        if grids.shape[1:] != self.shape or grids.dtype != torch.bool:  # compiled code checks no bounds
            raise ValueError(f"Expected boolean grids of shape {self.shape}, not {grids.dtype} {grids.shape[1:]}.")
        if not grids.is_cpu:
            return self.dense(grids)
        body = -1 if self.body is None else self.body
        return _Sparse.apply(grids.contiguous().numpy(), body, self.filters, self.weight, self.bias)

    def dense(self, grids: Tensor) -> Tensor:
        """The same by torch's own layers."""
        maps = functional.conv2d(grids.permute(0, 3, 1, 2).float(), self.filters.flip(1, 2).permute(3, 0, 1, 2))
        units = (maps - THRESHOLD).relu().permute(0, 2, 3, 1).flatten(1)
        if self.body is not None:
            is_there, cell = grids[..., self.body].flatten(1).max(1)
            windows = functional.pad(grids, (0, 0, *[WINDOW // 2] * 4)).unfold(1, WINDOW, 1).unfold(2, WINDOW, 1)
            window = windows[torch.arange(len(grids)), cell // self.shape[1], cell % self.shape[1]]
            units = torch.cat([units, window.movedim(1, -1).flatten(1) & is_there[:, None]], 1)
        return torch.addmm(self.bias, units, self.weight)


class _Sparse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, grids: Array, body: int, filters: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        firsts, cells = sparse.cells_on(grids)
        shape, rows = grids.shape[1:], weight.detach().numpy()
        starts, units, rates = sparse.active_units(shape, firsts, cells, filters.detach().numpy(), body)
        ctx.saved = shape, firsts, cells, starts, units, rates, rows
        return torch.from_numpy(sparse.sum_rows(starts, units, rates, rows, bias.detach().numpy()))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor, Tensor, Tensor]:
        shape, firsts, cells, starts, units, rates, rows = ctx.saved
        to_weight, to_active = sparse.through_rows(starts, units, rates, rows, gradient.contiguous().numpy())
        to_filters = sparse.through_filters(shape, firsts, cells, starts, units, to_active)
        return None, None, torch.from_numpy(to_filters), torch.from_numpy(to_weight), gradient.sum(0)
