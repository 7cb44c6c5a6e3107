"""Each filter bank's own metrics, for the end of training and for ``evaluate.py`` alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from whybrain.core import Result, score, score_table
from whybrain.core.figures import Figure, Line, Panel, Points, Reference
from whybrain.core.result import combine
from whybrain.data.patch_sample import PatchSample
from whybrain.experiments.filters.linear import linear_metrics
from whybrain.metrics.filters.codes import Channel
from whybrain.metrics.filters.shapes import fit_centre_surround, spatial_profiles
from whybrain.metrics.intervals import Interval, mean_interval
from whybrain.models.devices import CPU, moved
from whybrain.models.filters.bank import FilterBank
from whybrain.models.filters.ica import IndependentComponents
from whybrain.models.filters.linear import LinearFilters
from whybrain.models.filters.retina import Retina
from whybrain.models.filters.sparse import SparseCode
from whybrain.probes.filters.coding import coding_analysis
from whybrain.probes.filters.shapes import shape_analysis

N_INFORMATION_PATCHES, N_RATE_BATCHES = 2000, 50


def retina_metrics(model: Retina, sample: PatchSample) -> Result:
    rates, slopes = model.respond(sample.test[:N_INFORMATION_PATCHES])
    bits, spikes = model.information(slopes, sample.covariance), float(rates.mean(0).sum())
    mean_rates = mean_interval(model.mean_rates(sample.train.chunk(N_RATE_BATCHES)))
    values = {
        "information_bits": bits,
        "bits_per_spike": bits / spikes if spikes else 0,
        "mean_rate": mean_rates.value.mean(),
        "test_rate": rates.mean(),
        "active_fraction": torch.mean((slopes > 0).float()),
    }
    meanings = {
        "information_bits": "Information in all the cells' noisy responses to a held-out patch, taking the patches "
        "as Gaussian and the cells as linear around each one.",
        "bits_per_spike": "Those bits over the population's total response.",
        "mean_rate": f"Mean response to a sample of the training images. Learning holds it at {model.rate:g}.",
        "test_rate": "Mean response to the held-out images, whose contrast may differ.",
        "active_fraction": "The share of cells whose response would change with a small change in the patch.",
    }
    summary = (
        f"With input noise {model.input_noise:g} and output noise {model.output_noise:g}, {len(model.filters)} cells "
        f"send {bits:.1f} bits about a held-out patch, at {values['bits_per_spike']:.2f} bits a spike."
    )
    return _own(model, summary, values, meanings, [_nonlinearity_figure(model, mean_rates)])


def ica_metrics(model: IndependentComponents, sample: PatchSample) -> Result:
    gain = model.likelihood_gain(sample.test, sample.covariance)
    meaning = "Bits per cell by which independent logistic sources describe held-out patches better than a Gaussian."
    summary = (
        f"Its {len(model.filters)} sources describe held-out patches {gain:+.3f} bits each better than a Gaussian."
    )
    return _own(model, summary, {"likelihood_gain_bits": gain}, {"likelihood_gain_bits": meaning})


def sparse_metrics(model: SparseCode, sample: PatchSample) -> Result:
    values = model.scores(sample.test, sample)
    meanings = {
        "objective": "Half the squared error plus the penalty on activity per whitened held-out patch; low is good.",
        "explained_variance": "The share of the whitened held-out patches' variance that their codes restore.",
        "active_fraction": "The share of cells that are active for a patch.",
    }
    summary = (
        f"With {values['active_fraction']:.1%} of {len(model.filters)} atoms active, the code restores "
        f"{values['explained_variance']:.0%} of a whitened held-out patch."
    )
    return _own(model, summary, values, meanings)


BANK_METRICS: dict[str, Callable[[Any, PatchSample], Result]] = {
    LinearFilters.kind: linear_metrics,
    Retina.kind: retina_metrics,
    IndependentComponents.kind: ica_metrics,
    SparseCode.kind: sparse_metrics,
}


@torch.no_grad()
def score_bank(model: FilterBank, sample: PatchSample) -> Result:
    """The bank's own objective, the shapes of its filters, and their worth as a linear code."""
    form, channel, first = "dense", Channel(), "filters"
    if isinstance(model, LinearFilters):
        form, channel, first = model.form, Channel(model.input_noise, model.output_noise, model.power), "optimum"
    with moved(model, CPU):  # the fits and the closed forms are NumPy's
        parts = [BANK_METRICS[model.kind](model, sample)]
        if form != "temporal":
            parts.append(shape_analysis(model.fields, model.name))
        if form == "dense":  # one shared kernel is not a code for a patch
            parts.append(coding_analysis(model.filters, sample, channel, model.name))
    whole = combine(f"The own metrics of {model.name}", parts)
    return replace(whole, figures=sorted(whole.figures, key=lambda figure: figure.name != first))


def _own(
    model: FilterBank, summary: str, values: dict[str, Any], meanings: dict[str, str], figures: Sequence[Figure] = ()
) -> Result:
    undefined = "these patches span fewer dimensions than there are cells"
    rows = [score(name, value, model=model.name, note=undefined * math.isnan(value)) for name, value in values.items()]
    return Result(model.name, summary, score_table(rows), figures, metrics=meanings)


def _nonlinearity_figure(model: Retina, mean_rates: Interval) -> Figure:
    drives = torch.linspace(-3, 3, 121)
    curves = model.cells(drives[:, None].expand(-1, len(model.filters))).T.numpy()
    polarity = fit_centre_surround(spatial_profiles(model.fields.numpy())).polarity
    lines, dots = [], []
    for colour, (label, sign) in enumerate({"OFF": -1, "ON": 1}.items()):
        if (cells := np.flatnonzero(polarity == sign)).size:
            low, middle, high = np.quantile(curves[cells], [0.1, 0.5, 0.9], axis=0)
            lines.append(Line(drives.numpy(), middle, label, low=low, high=high, colour=colour))
            rate, low, high = (part[cells] for part in mean_rates)
            dots.append(Points(cells, rate, label, low=low, high=high, colour=colour))
    panels = [
        Panel(lines, x="Drive (SDs)", y="Response (spikes)"),
        Panel([*dots, Reference(model.rate)], x="Cell", y="Mean response to training images (spikes)"),
    ]
    caption = (
        "Left: the median learned nonlinearity of each type, with the middle 80% of cells. Silence below a threshold "
        "saves spikes, and is why ON and OFF cells are both needed. Right: each cell's rate in a sample of patches, "
        "with its 95% interval, beside the target."
    )
    return Figure("nonlinearities", "Nonlinearities and rates", caption, panels, columns=2)
