"""The top-down path: each level's prior, given the levels above it.

Level 1 is the gist. Level 2 is the blocks' means, filled in on ever finer lattices. Each level below that is a
band of finer filters. With two levels, all the filters form the second; with one, there is no gist.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from whybrain.core import Array
from whybrain.models.vae.exact import ExactConv, is_exact, on_grid
from whybrain.models.vae.gist import Cells
from whybrain.models.vae.lapped import frequencies
from whybrain.models.vae.posteriors import Prior

SPACINGS = (4, 2, 1)  # in blocks, between a mean and the four known ones that predict it
DIAGONAL, AXIAL = ((-1, -1), (-1, 1), (1, -1), (1, 1)), ((-1, 0), (1, 0), (0, -1), (0, 1))
N_DESCRIPTIONS = 3


class Latents(NamedTuple):
    gist: Tensor  # (n_images, n_units, rows of cells, columns of cells); no units in a model of one level
    detail: Tensor  # (n_images, n_filters, rows of blocks, columns of blocks)


class Site(NamedTuple):
    """Latents that are decided at once."""

    level: int  # from 0 at the top
    filters: slice | None  # None for the gist
    places: Tensor | None = None  # some of the blocks, numbered row by row

    def of(self, latents: Latents) -> Tensor:
        values = latents.gist if self.filters is None else latents.detail[:, self.filters]
        return values if self.places is None else values.flatten(2).index_select(2, self.places)


Decide = Callable[[Site, Prior], Tensor]


def plan_levels(n_levels: int, n_channels: int) -> list[slice | None]:
    """Each level's filters. Bands widen geometrically, so that they carry more nearly equal shares."""
    n_filters = len(frequencies(n_channels))
    if n_levels <= 2:
        return [*[None] * (n_levels - 1), slice(0, n_filters)]
    n_bands, edges = n_levels - 2, [0, n_channels]
    for band in range(1, n_bands + 1):
        n_above = round(3 * ((n_filters - n_channels) / 3 + 1) ** (band / n_bands)) - 3
        edges.append(max(edges[-1] + 1, n_channels + n_above))
    return [None, *(slice(start, stop) for start, stop in pairwise(edges))]


class Ladder(nn.Module):
    def __init__(self, n_levels: int, n_channels: int, n_gist_units: int, width: int) -> None:
        super().__init__()
        self.levels = plan_levels(n_levels, n_channels)
        self.from_quality = ExactConv(1, width)
        if n_levels > 1:
            self.gist_scales = nn.Parameter(torch.zeros(n_gist_units, 1, 1))
            self.from_gist = nn.Sequential(ExactConv(n_gist_units, 2 * width), nn.ReLU(), ExactConv(2 * width, width))
        self.means = Means(n_channels, width) if n_levels > 2 else None
        typical = 4 - 1.8 * (1 + frequencies(n_channels).sort().values).log2()  # log2 scales, in photographs
        bands = self.levels[min(n_levels - 1, 2) :]
        self.bands = nn.ModuleList(Band(typical[filters], width, filters is bands[-1]) for filters in bands)

    def descend(self, quality: Tensor, cells: Cells, decide: Decide) -> Latents:
        """Every latent, from the top down, as ``decide`` chooses. A float64 ``quality`` makes the priors exact."""
        state = self.from_quality((quality[:, None, None, None] - 48) / 16).expand(-1, -1, *cells.counts)
        gist, detail = state[:, :0], []
        if len(self.levels) > 1:
            log2_scales = (4 * self.gist_scales.to(state) + 1).expand(len(state), -1, *cells.counts)
            gist = decide(Site(0, None), Prior.of(log2_scales, torch.zeros_like(log2_scales)))
            state = state + self.from_gist(gist / 4)
        layout = torch.contiguous_format if is_exact(state) else torch.channels_last  # the faster for each
        state = cells.spread(state).contiguous(memory_format=layout)
        if self.means is not None:
            means, state = self.means(state, lambda places, prior: decide(Site(1, self.levels[1], places), prior))
            detail.append(means)
        for level, band in enumerate(self.bands, start=len(self.levels) - len(self.bands)):
            values, state = band(state, lambda prior, level=level: decide(Site(level, self.levels[level]), prior))
            detail.append(values)
        return Latents(gist, torch.cat(detail, 1))


class Band(nn.Module):
    """Looks around, predicts one band of latents, and passes on what they turned out to be."""

    def __init__(self, log2_scales: Tensor, width: int, is_last: bool) -> None:
        super().__init__()
        n_filters = len(log2_scales)
        self.look = nn.Sequential(nn.ReLU(), ExactConv(width, width, 3), nn.ReLU(), ExactConv(width, width))
        self.head = _head(width, log2_scales.clamp(min=-4))
        self.absorb = None if is_last else ExactConv(N_DESCRIPTIONS * n_filters, width)

    def forward(self, state: Tensor, decide: Callable[[Prior], Tensor]) -> tuple[Tensor, Tensor]:
        state = state + self.look(state)
        values = decide(Prior.of(*self.head(state).chunk(2, 1)))
        return values, state if self.absorb is None else state + self.absorb(_describe(values))


class Means(nn.Module):
    """Predicts a block's mean from four neighbours' average, and its uncertainty from how they differ."""

    def __init__(self, n_channels: int, width: int) -> None:
        super().__init__()
        self.n_channels, n_passes = n_channels, 1 + 2 * len(SPACINGS)
        self.context = ExactConv(width, width)
        self.passes = nn.Parameter(torch.zeros(n_passes, width, 1, 1).normal_(std=0.3))
        self.neighbours = ExactConv(N_DESCRIPTIONS * 4 * n_channels, width)
        self.head = nn.Sequential(nn.ReLU(), ExactConv(width, width), nn.ReLU(), _head(width, torch.ones(n_channels)))
        self.absorb = ExactConv(N_DESCRIPTIONS * 8 * n_channels, width)

    def forward(self, state: Tensor, decide: Callable[[Tensor, Prior], Tensor]) -> tuple[Tensor, Tensor]:
        n_images, _, height, width = state.shape
        means = state.new_zeros(n_images, self.n_channels, height * width + 1)  # the last stays 0, for absent blocks
        context, (*passes, whole) = self.context(state).flatten(2), _passes(height, width)
        for step, identity in zip(passes, self.passes, strict=True):
            if not len(step.places):
                continue
            places, (values, there) = torch.tensor(step.places, device=state.device), _around(means, step)
            centre = on_grid(values.sum(1) / there.sum(0).clamp(min=1))
            differences = ((values - centre[:, None]) * there).flatten(1, 2)[..., None]
            hidden = context.index_select(2, places)[..., None] + identity.to(state)
            log2_scale, offset = self.head(hidden + self.neighbours(_describe(differences)))[..., 0].chunk(2, 1)
            means = means.index_copy(2, places, decide(places, Prior.of(log2_scale, offset, centre)))
        (values, there), means = _around(means, whole), means[..., :-1]
        differences = ((values - means[:, None]) * there).reshape(n_images, -1, height, width)
        return means.unflatten(2, (height, width)), state + self.absorb(_describe(differences))


class _Pass(NamedTuple):
    places: Array  # (n_places,)
    neighbours: Array  # (n_offsets, n_places); one past the last block where there is none, or none known yet


@lru_cache(maxsize=16)
def _passes(height: int, width: int) -> list[_Pass]:
    """Each lattice in turn, and then every block with its eight neighbours."""
    (rows, columns), reach = np.indices((height, width)), SPACINGS[0]
    plan = [((rows | columns) % (2 * reach) == 0, np.array(AXIAL))]
    for spacing in SPACINGS:
        on_lattice = (rows | columns) % spacing == 0
        for is_new, directions in ((rows & columns, DIAGONAL), (rows ^ columns, AXIAL)):
            plan.append((on_lattice & (is_new & spacing > 0), spacing * np.array(directions)))
    plan.append((rows >= 0, np.array(DIAGONAL + AXIAL)))
    known, passes = np.full((height + 2 * reach, width + 2 * reach), height * width), []
    for chosen, offsets in plan:
        places, y, x = np.flatnonzero(chosen), rows[chosen] + reach, columns[chosen] + reach
        passes.append(_Pass(places, known[y + offsets[:, :1], x + offsets[:, 1:]]))
        known[y, x] = places
    return passes


def _around(means: Tensor, step: _Pass) -> tuple[Tensor, Tensor]:
    """The neighbours' means, (n_images, n_offsets, n_channels, n_places), and which of them are there."""
    neighbours = torch.tensor(step.neighbours, device=means.device)
    values = means.index_select(2, neighbours.flatten()).unflatten(2, neighbours.shape)
    return values.transpose(1, 2), (neighbours < means.shape[2] - 1)[:, None]


def _describe(values: Tensor) -> Tensor:
    """Sign, small size and large size, each bounded."""
    size = values.abs()
    return torch.cat([values / (size + 2), size / (size + 1), size / (size + 12)], 1) * 2


def _head(width: int, log2_scales: Tensor) -> ExactConv:
    """Gives log2 scales, then offsets. It starts at ``log2_scales`` and zero."""
    head = ExactConv(width, 2 * len(log2_scales))
    head.weight = nn.Parameter(head.weight / 10)
    head.bias = nn.Parameter(torch.cat([log2_scales, torch.zeros_like(log2_scales)]))
    return head
