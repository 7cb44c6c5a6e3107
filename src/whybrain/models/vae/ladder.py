"""The top-down path: each level's prior, given the levels above it.

Level 1 is the gist. Level 2 is the blocks' means, filled in on ever finer lattices. Each level below that is a
band of finer filters. With two levels, all the filters form the second; with one, there is no gist.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.models.vae.exact import ExactConv, on_grid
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
    places: Tensor | None = None  # a mask over the blocks

    def of(self, latents: Latents) -> Tensor:
        values = latents.gist if self.filters is None else latents.detail[:, self.filters]
        return values if self.places is None else values[..., self.places]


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
        state = cells.spread(state).contiguous(memory_format=torch.channels_last)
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
        means = state.new_zeros(len(state), self.n_channels, *state.shape[2:])
        known, context = torch.zeros_like(means[0, 0], dtype=torch.bool), self.context(state)
        for (places, offsets), identity in zip(_lattices(known), self.passes, strict=True):
            if not places.any():
                continue
            values, there = (_around(each, offsets)[..., places] for each in (means, known[None, None]))
            centre = on_grid(values.sum(1) / there.sum(1).clamp(min=1))
            differences = ((values - centre[:, None]) * there).flatten(1, 2)[..., None]
            hidden = context[..., places][..., None] + identity.to(state) + self.neighbours(_describe(differences))
            log2_scale, offset = self.head(hidden)[..., 0].chunk(2, 1)
            decided = decide(places, Prior.of(log2_scale, offset, centre))
            means, known = means.contiguous().masked_scatter(places, decided), known | places
        values, there = (_around(each, DIAGONAL + AXIAL) for each in (means, known[None, None]))
        return means, state + self.absorb(_describe(((values - means[:, None]) * there).flatten(1, 2)))


def _lattices(grid: Tensor) -> Iterator[tuple[Tensor, tuple[tuple[int, int], ...]]]:
    """Each pass's places, and the offsets of the neighbours that are known by then."""
    rows, columns = torch.meshgrid(*(torch.arange(size, device=grid.device) for size in grid.shape), indexing="ij")
    yield (rows | columns) % (2 * SPACINGS[0]) == 0, AXIAL
    for spacing in SPACINGS:
        on_lattice = (rows | columns) % spacing == 0
        for is_new, offsets in (((rows & columns), DIAGONAL), ((rows ^ columns), AXIAL)):
            yield on_lattice & (is_new & spacing > 0), tuple((spacing * y, spacing * x) for y, x in offsets)


def _around(maps: Tensor, offsets: tuple[tuple[int, int], ...]) -> Tensor:
    """(n_images, n_offsets, n_channels, height, width), with zeros beyond the edges."""
    reach, (height, width) = SPACINGS[0], maps.shape[2:]
    padded = functional.pad(maps, (reach,) * 4)
    return torch.stack([padded.narrow(2, reach + y, height).narrow(3, reach + x, width) for y, x in offsets], 1)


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
