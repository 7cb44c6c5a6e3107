"""What happens to images between [0, 1] and a network's first layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from whybrain.data.images import LUMA_WEIGHTS


def in_grey(images: Tensor) -> Tensor:
    """An RGB batch as one channel of luma."""
    return (images * images.new_tensor(LUMA_WEIGHTS)[:, None, None]).sum(1, keepdim=True)


@dataclass(frozen=True)
class Normalise:
    """Subtracts a mean from each colour channel and divides by its SD."""

    mean: Sequence[float]
    std: Sequence[float]

    def __call__(self, images: Tensor) -> Tensor:
        mean, std = images.new_tensor([self.mean, self.std])[..., None, None]
        return ((images - mean) / std).contiguous(memory_format=torch.channels_last)  # the faster layout


@dataclass(frozen=True)
class _OnPictures:
    transform: Callable[[Image.Image], Tensor]

    def __call__(self, images: Tensor) -> Tensor:
        pixels = (images.detach() * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy()
        return torch.stack([self.transform(Image.fromarray(image)) for image in pixels]).to(images)


def adapt_transform(transform: Callable[[Any], Tensor]) -> Callable[[Tensor], Tensor]:
    """A transform of batches. One with torchvision's ``ToTensor`` or the like is fed PIL images."""
    steps = getattr(transform, "transforms", [transform])
    takes_pictures = any(type(step).__name__ in ("ToTensor", "PILToTensor") for step in steps)
    return _OnPictures(transform) if takes_pictures else transform
