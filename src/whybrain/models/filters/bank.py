"""What all filter banks share: filters learned on patches, then slid across whole images."""

from collections import OrderedDict
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.models.layers import Layers
from whybrain.models.preprocessing import in_grey
from whybrain.models.seeding import seeded

PATCHES_ACROSS, SMALLEST_STIMULUS = 4, 64
POOLED_GRID = 4


class FilterBank(Layers):
    """Three layers: the filters' linear ``drive``, the cells' ``response``, and its size ``pooled`` over space.

    A subclass gives the ``response``, which takes drives with cells on their last axis, and adds its own
    arguments to ``init``. ``shape`` is a patch's, and ``standardised`` says that its image had variance 1.
    ``data_settings`` make any source of images give the patches that the bank takes.
    """

    kind: ClassVar[str]
    gamma = 1.0  # stimuli are raised to this power

    def __init__(self, response: nn.Module, n_cells: int, shape: list[int], standardised: bool, seed: int) -> None:
        n_channels, size, _ = shape
        with seeded(seed):
            drive = nn.Conv2d(n_channels, n_cells, size, stride=max(1, size // 4))
            start = functional.normalize(torch.randn(n_cells, n_channels * size**2))
        parts = OrderedDict(
            image=_AsTrained(n_channels, standardised, self.gamma),
            drive=drive,
            response=_AtEachPlace(response),
            pooled=_Pooled(),
        )
        stimulus_size = max(SMALLEST_STIMULUS, PATCHES_ACROSS * size)
        super().__init__(nn.Sequential(parts), stimulus_size=stimulus_size, name=self.kind)
        self._chosen = list(parts)[1:]
        self.shape = tuple(shape)
        self.init: dict[str, Any] = {"n_cells": n_cells, "shape": shape, "standardised": standardised, "seed": seed}
        contrast = "unit_variance" if standardised else "as_is"
        self.data_settings = {"patches": True, "size": size, "channels": n_channels, "contrast": contrast}
        drive.requires_grad_(False)
        self.set_filters(start, torch.zeros(start.shape[1]))

    @property
    def filters(self) -> Tensor:
        """What the cells apply to pixels: (n_cells, n_inputs)."""
        return self.get_parameter("module.drive.weight").flatten(1)

    @property
    def fields(self) -> Tensor:
        """What is drawn and fitted for each cell: (n_cells, n_channels, size, size)."""
        return self.filters.view(-1, *self.shape)

    @property
    def cells(self) -> Any:
        """The module that turns drives into responses."""
        return self.get_submodule("module.response.cells")

    @torch.no_grad()
    def set_filters(self, filters: Tensor, mean_patch: Tensor) -> None:
        self.filters.copy_(filters)
        self.get_parameter("module.drive.bias").copy_(-self.filters @ mean_patch)

    def drives(self, patches: Tensor) -> Tensor:
        """(n_patches, n_cells), for patches that are already normalised as in training."""
        inputs = patches.flatten(1).to(self.filters.device)
        return functional.linear(inputs, self.filters, self.get_parameter("module.drive.bias"))


class _AsTrained(nn.Module):
    def __init__(self, n_channels: int, standardised: bool, gamma: float) -> None:
        super().__init__()
        self.n_channels, self.standardised, self.gamma = n_channels, standardised, gamma

    def forward(self, images: Tensor) -> Tensor:
        images = images**self.gamma
        if self.n_channels == 1:
            images = in_grey(images)
        if not self.standardised:
            return images
        spread, mean = torch.std_mean(images, (1, 2, 3), correction=0, keepdim=True)
        return (images - mean) / spread.clamp_min(1e-3)  # a blank stimulus stays blank


class _AtEachPlace(nn.Module):
    def __init__(self, cells: nn.Module) -> None:
        super().__init__()
        self.cells = cells

    def forward(self, maps: Tensor) -> Tensor:
        drives = maps.movedim(1, -1)
        return self.cells(drives.flatten(0, 2)).view(drives.shape).movedim(-1, 1)


class _Pooled(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(maps.abs(), POOLED_GRID)
