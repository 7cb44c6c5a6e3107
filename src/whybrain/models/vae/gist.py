"""The bottom-up path to the top level. It pools over a large cell, so it can tell what is there but not where."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from whybrain.models.vae.lapped import BLOCK, opponent
from whybrain.models.vae.statistics import N_SHAPE_STATISTICS, natural_spectrum, shape_statistics, spectrum

CELL_BLOCKS = 16  # a cell is about 128 px across
WINDOW = 32
N_DETECTORS, N_HIDDEN = 32, 128


@dataclass(frozen=True)
class Cells:
    """An image's division into equal cells, each with its own gist. The last may overhang a little."""

    blocks: tuple[int, int]

    @classmethod
    def over(cls, height: int, width: int) -> "Cells":
        return cls((math.ceil(height / BLOCK), math.ceil(width / BLOCK)))

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(max(1, (blocks + CELL_BLOCKS // 2) // CELL_BLOCKS) for blocks in self.blocks)

    @property
    def size(self) -> tuple[int, ...]:
        """In blocks."""
        return tuple(math.ceil(blocks / count) for blocks, count in zip(self.blocks, self.counts, strict=True))

    def spread(self, values: Tensor) -> Tensor:
        """From one value a cell to one a block."""
        for axis, size, blocks in zip((2, 3), self.size, self.blocks, strict=True):
            values = values.repeat_interleave(size, axis).narrow(axis, 0, blocks)
        return values

    def extent(self, margin: int) -> list[int]:
        """The height and width in px of all the cells, with a margin around them."""
        return [count * size * BLOCK + 2 * margin for count, size in zip(self.counts, self.size, strict=True)]

    def cut(self, images: Tensor, margin: int) -> Tensor:
        """``windows`` of the images, mirrored beyond their edges."""
        for axis, extent in zip((2, 3), self.extent(margin), strict=True):
            if margin or extent != images.shape[axis]:
                places = torch.arange(extent, device=images.device) - margin
                images = images.index_select(axis, _mirrored(places, images.shape[axis]))
        return self.windows(images, margin)

    def windows(self, canvas: Tensor, margin: int) -> Tensor:
        """Each cell with its margin, from a canvas of the full ``extent``: (n_images * n_cells, n_channels, ...)."""
        for axis, size in zip((2, 3), self.size, strict=True):
            canvas = canvas.unfold(axis, size * BLOCK + 2 * margin, size * BLOCK)
        return canvas.permute(0, 2, 3, 1, 4, 5).flatten(0, 2)

    def join(self, cells: Tensor, margin: int) -> Tensor:
        """The reverse of ``cut``."""
        inner = cells[..., margin : cells.shape[2] - margin, margin : cells.shape[3] - margin]
        images = inner.unflatten(0, (-1, *self.counts)).permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
        return images[..., : self.blocks[0] * BLOCK, : self.blocks[1] * BLOCK]


class GistEncoder(nn.Module):
    """Reads pooled energy at each frequency, as complex cells give, and pooled responses of learned detectors.

    Shape statistics are of no use to a file's size, so it ``reads_shape`` only for a model that draws textures.
    """

    def __init__(self, n_channels: int, n_units: int, reads_shape: bool) -> None:
        super().__init__()
        self.reads_shape = reads_shape
        self.detectors = nn.Sequential(
            nn.Conv2d(n_channels, N_DETECTORS, 6, 4), nn.ReLU(), nn.Conv2d(N_DETECTORS, N_DETECTORS, 2, 2), nn.ReLU()
        )
        n_inputs = n_channels * (natural_spectrum(WINDOW).numel() + 2) + N_DETECTORS + N_SHAPE_STATISTICS * reads_shape
        self.read = nn.Sequential(nn.Linear(n_inputs, N_HIDDEN), nn.SiLU(), nn.Linear(N_HIDDEN, n_units))

    def forward(self, images: Tensor, cells: Cells) -> Tensor:
        """The evidence for each unit, in steps, from images centred on zero."""
        with torch.autocast(images.device.type, enabled=False):
            patches = opponent(cells.cut(images, margin=max(0, WINDOW - BLOCK * min(cells.size)) // 2))
            sd, mean = torch.std_mean(patches, (2, 3), keepdim=True)
            sd = sd + 0.004
            power = (spectrum(patches, WINDOW) / natural_spectrum(WINDOW).to(images)).log().flatten(1)
            # The constants give each input a spread of about 1 over photographs, and more to the few that sum up.
            features = [
                (power - 0.8 * power.mean(1, keepdim=True)) / 2,
                4 * self.detectors((patches - mean) / sd[:, :1]).mean((2, 3)),
                20 * mean.flatten(1),
                4 * (10 * sd).log().flatten(1),
            ]
            if self.reads_shape:
                features.append(2 * shape_statistics(patches))
            return 4 * self.read(torch.cat(features, 1)).unflatten(0, (-1, *cells.counts)).movedim(-1, 1)


def _mirrored(places: Tensor, size: int) -> Tensor:
    folded = places % (2 * size)
    return torch.minimum(folded, 2 * size - 1 - folded)
