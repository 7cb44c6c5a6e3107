"""A small object-recognition network with the ventral stream's plan.

Filtering, rectification and pooling, repeated, trade where things are for what they are (Fukushima 1980;
LeCun et al. 1998; Yamins et al. 2014). The stages are named for their depth, not for brain areas: which
area each resembles is for the probes to find out.
"""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.data.resize import fit_square
from whybrain.models.layers import Layers
from whybrain.models.preprocessing import Normalise
from whybrain.models.seeding import seeded
from whybrain.models.winograd import BatchNorm, Conv3x3, GlobalMax, MaxPool

FILTER_PX = 6
GLANCES = ((2, 2), (1, 1), (3, 3), (0, 4), (4, 0))  # top left corners, in the image with a margin of 2 px


class CNN(Layers):
    """Stages ``stage1``, ``stage2``, ... of the given widths, then ``pool``, then a linear read-out.

    Out of training, its answer is the mean over five glances up to 2 px off centre and, with ``mirror``, over
    their mirror images too. That evens out where the strides happen to fall. Its layers' responses are
    always to the image alone.
    """

    kind = "cnn"

    def __init__(self, classes: Sequence[str], size: int, widths: Sequence[int], seed: int, mirror: bool) -> None:
        with seeded(seed):
            stages: OrderedDict[str, nn.Module] = OrderedDict()
            stages["stage1"] = nn.Sequential(WhitenedConv(widths[0]), *_rectify(widths[0]))
            for depth in range(1, len(widths)):
                stages[f"stage{depth + 1}"] = Stage(widths[depth - 1], widths[depth], pools=depth < len(widths) - 1)
            stages["pool"] = GlobalMax()
            stages["readout"] = nn.Linear(widths[-1], len(classes))
        normalise = Normalise([0.5] * 3, [0.25] * 3)
        super().__init__(nn.Sequential(stages), preprocess=normalise, stimulus_size=size, name="cnn")
        self._chosen = list(stages)[:-1]
        self.classes, self.mirror = tuple(classes), mirror
        self.init = {"classes": list(classes), "size": size, "widths": list(widths), "seed": seed, "mirror": mirror}

    def forward(self, images: Tensor) -> Tensor:
        if self.training:
            return self._run(images)
        size = self.stimulus_size
        padded = functional.pad(fit_square(images, size), (2, 2, 2, 2), mode="reflect")
        sides = [padded, padded.flip(-1)] if self.mirror else [padded]
        glances = (side[..., top : top + size, left : left + size] for side in sides for top, left in GLANCES)
        return torch.stack([self._run(glance) for glance in glances]).mean(0)


class Stage(nn.Module):
    """A convolution, perhaps pooling, and a second convolution whose output is added to the first's."""

    def __init__(self, n_inputs: int, width: int, pools: bool) -> None:
        super().__init__()
        self.widen = nn.Sequential(Conv3x3(n_inputs, width), MaxPool() if pools else nn.Identity(), *_rectify(width))
        self.refine = nn.Sequential(Conv3x3(width, width), *_rectify(width))

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.widen(maps)
        return maps + self.refine(maps)


class WhitenedConv(nn.Conv2d):
    """Filters that are learned in a basis where natural images' patches are roughly white.

    Neighbouring pixels are so alike that a plain first layer is slow to learn anything but brightness.
    The basis is fixed, like the retina's: it assumes correlations that fall exponentially with distance.
    """

    whitening: Tensor

    def __init__(self, n_filters: int) -> None:
        super().__init__(3, n_filters, FILTER_PX, stride=2, padding=(FILTER_PX - 1) // 2, bias=False)
        pixels = torch.cartesian_prod(*[torch.arange(FILTER_PX, dtype=torch.float64)] * 2)
        between_colours, between_pixels = (
            0.88 + 0.12 * torch.eye(3),
            torch.exp(-torch.cdist(pixels, pixels) / 11),
        )
        variances, axes = torch.linalg.eigh(torch.kron(between_colours, between_pixels))
        self.register_buffer("whitening", (axes * (variances + 0.05) ** -0.5 @ axes.T).float())

    @property
    def filters(self) -> Tensor:
        """What the layer applies to pixels: (n_filters, 3, height, width)."""
        return (self.weight.flatten(1) @ self.whitening).view(self.weight.shape)

    def forward(self, input: Tensor) -> Tensor:
        return functional.conv2d(input, self.filters, stride=self.stride, padding=self.padding)


def _rectify(width: int) -> tuple[nn.Module, nn.Module]:
    norm = BatchNorm(width, momentum=0.3)
    norm.weight.requires_grad_(False)  # the next layer's filters can set any gain
    return norm, nn.ReLU()
