"""``probe=filters``: what a filter bank, or any network's first layer, has learned."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from whybrain.core import InputError, Model, Result, listed
from whybrain.core.result import combine, side_by_side
from whybrain.data.batches import ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.sources import Folder, Photographs
from whybrain.metrics.filters.codes import Channel
from whybrain.models.filters.bank import FilterBank
from whybrain.probes.features import by_name
from whybrain.probes.filters.coding import coding_analysis
from whybrain.probes.filters.shapes import shape_analysis

SMALLEST_PATCH = 4  # that a source cuts; smaller filters take a corner of it


def analyse_filters(
    model: Model | Sequence[Model],
    *,
    images: Path | None = None,
    input_noise: NonNegativeFloat = Channel.input_noise,
    output_noise: PositiveFloat = Channel.output_noise,
    power: PositiveFloat = Channel.power,
    seed: int = 0,
) -> Result:
    """Fit the first layer's shapes, and score it as a linear code for natural images.

    Args:
        images: a folder or zip to cut patches from. By default, the built-in photographs.
        input_noise: SD on each pixel, where the images have an SD of 1.
        output_noise: SD on each response.
        power: the budget, as the mean variance of a response.
    """
    channel, results = Channel(input_noise, output_noise, power), {}
    layers = {name: first_layer(each) for name, each in by_name(model).items()}
    samples = {shape: _patches(images, *shape) for shape in {filters.shape[1:] for filters, _ in layers.values()}}
    for name, (filters, fields) in layers.items():
        sample, notes = samples[filters.shape[1:]]
        parts = [shape_analysis(fields, name), coding_analysis(filters.flatten(1), sample, channel, name, seed, notes)]
        results[name] = combine(f"The filters of {name}", parts)
    return side_by_side(f"The filters of {listed(results)}", results)


def first_layer(model: Model) -> tuple[Tensor, Tensor]:
    """What a model applies to pixels, and the fields to fit: both (n_filters, n_channels, height, width)."""
    if isinstance(model, FilterBank):
        return model.filters.view(model.fields.shape).cpu(), model.fields.cpu()
    parts = model.modules() if isinstance(model, nn.Module) else ()
    first = next((part for part in parts if isinstance(part, nn.Conv2d)), None)
    if first is None or first.weight.shape[1] not in (1, 3) or first.weight[0, 0].numel() == 1:
        raise InputError(
            f"{model.name} does not begin with a convolution over neighbouring pixels, so it has no filters to "
            "analyse. Leave it out."
        )
    filters = getattr(first, "filters", first.weight).detach().float().cpu().contiguous()
    if not (filters.isfinite().all() and filters.any()):
        raise InputError(f"The first layer of {model.name} is all zero, or holds NaN or infinity. Check its weights.")
    return filters, filters


def _patches(images: Path | None, n_channels: int, height: int, width: int) -> tuple[PatchSample, list[str]]:
    source = Folder if images else Photographs
    settings: dict = {"path": images} if images else {}
    size = max(height, width, SMALLEST_PATCH)
    data = source(**settings, size=size, patches=True, channels=n_channels, contrast="unit_variance", mirror=False)
    batches = ImageBatches(data)
    whole = PatchSample.of(batches)
    train, validation, test = (side[..., :height, :width] for side in (whole.train, whole.validation, whole.test))
    note = f"Codes were scored on patches from {batches.splits.name}, each image scaled to mean 0 and variance 1."
    return PatchSample(train, validation, test), [note, *batches.splits.notes]
