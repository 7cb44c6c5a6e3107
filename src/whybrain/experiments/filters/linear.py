"""Learned linear filters beside the closed-form optimum."""

import numpy as np
import torch
from torch import Tensor

from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Line, Panel, Points, Reference
from whybrain.data.patch_sample import PatchSample
from whybrain.models.filters.linear import LinearFilters
from whybrain.probes.filters.figures import as_pictures, radial_mean

METRICS = {
    "information_bits": "Information about a Gaussian with the training patches' covariance, on the power budget.",
    "optimum_bits": "The most that any such filters can send: the closed form for the same covariance.",
    "share_of_optimum": "The one over the other.",
    "test_information_bits": "The same filters, rescaled to the budget, with the held-out patches' covariance.",
    "peak_frequency": "Where the learned gain is highest, in cycles per px or per frame. 0 is low-pass.",
}


def linear_metrics(model: LinearFilters, sample: PatchSample) -> Result:
    bits, (best_bits, best) = model.information(sample.covariance), model.optimum(sample.covariance)
    values = {"information_bits": bits, "optimum_bits": best_bits, "share_of_optimum": bits / best_bits}
    values["test_information_bits"] = model.information(sample.second_moments(sample.test))
    if model.form == "dense":
        figure = _dense_figure(model, best, sample)
    else:
        frequencies, gains = gain_curve(torch.fft.fftn(model.kernel).abs())
        values["peak_frequency"] = frequencies[gains.argmax()]
        figure = _kernel_figure(model, best)
    unit = f"run of {len(model.kernel)} frames" if model.form == "temporal" else "patch"
    return Result(
        model.name,
        f"With input noise {model.input_noise:g} and output noise {model.output_noise:g}, the {model.form} filters "
        f"send {bits:.2f} bits a {unit}, which is {bits / best_bits:.2%} of the closed-form optimum.",
        score_table(score(name, value, model=model.name) for name, value in values.items()),
        [figure],
        metrics={name: METRICS[name] for name in values},
    )


def gain_curve(gains: Tensor) -> tuple[Array, Array]:
    """Gain against frequency, averaged over directions, from the gains on a Fourier grid."""
    grids = np.meshgrid(*(np.fft.fftfreq(side) for side in gains.shape))
    return radial_mean(gains.numpy().ravel(), np.linalg.norm(grids, axis=0).ravel(), 1 / len(gains))


def local_filter(filters: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The central row of (W'W)^(1/2), which is the same code with its cells rotated onto the pixels."""
    _, gains, modes = torch.linalg.svd(filters.double(), full_matrices=False)
    return (modes.T * gains @ modes).view(*shape, *shape)[:, shape[1] // 2, shape[2] // 2].mean(0)


def _dense_figure(model: LinearFilters, best: Tensor, sample: PatchSample) -> Figure:
    axes, both = sample.components[1], (model.filters.double(), best)
    ranks = np.arange(1, len(axes) + 1)
    learned, closed = ((filters @ axes.T).norm(dim=0).numpy() for filters in both)
    local = torch.stack([local_filter(filters, sample.shape) for filters in both])
    panels = [
        Panel(
            [Points(ranks, learned, "learned"), Line(ranks, closed, "closed form")],
            x="Principal component, from coarse to fine",
            y="Gain",
        ),
        Panel([as_pictures(local.numpy(), 2)], title="Rotated to be local: learned, and closed form"),
    ]
    caption = (
        "Any rotation among linear cells sends the same information, so single filters look random, and only the "
        "gain on each pattern is fixed (left). Rotated so that each sits on a pixel, they look as on the right."
    )
    return Figure("optimum", "Learned filters and the closed form", caption, panels, columns=2)


def _kernel_figure(model: LinearFilters, best: Tensor) -> Figure:
    kernels = [model.kernel, model.kernel_with(best)]
    learned, closed = (gain_curve(torch.fft.fftn(kernel).abs()) for kernel in kernels)
    size, is_temporal = len(model.kernel), model.form == "temporal"
    places = np.arange(size) - (0 if is_temporal else size // 2)
    profiles = [(kernel if is_temporal else kernel[size // 2]).numpy() for kernel in kernels]
    panels = [
        Panel(
            [Points(*learned, "learned"), Line(*closed, "closed form")],
            x="Cycles per frame" if is_temporal else "Cycles per px",
            y="Gain",
        ),
        Panel(
            [Points(places, profiles[0], "learned"), Line(places, profiles[1], "closed form"), Reference(0)],
            x="Frames ago" if is_temporal else "Distance from the centre (px)",
            y="Weight",
        ),
    ]
    caption = (
        "At low noise the gain rises with frequency, which undoes the images' correlations: the filter has a surround "
        "in space, or a rebound in time. At high noise it only smooths. Phase carries no information, so the filter "
        "is given the most compact one."
    )
    return Figure("optimum", "The learned filter and the closed form", caption, panels, columns=2)
