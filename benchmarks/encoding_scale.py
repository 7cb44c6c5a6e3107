"""Time and peak memory of the default encoding probe on simulated stimuli and responses.

python benchmarks/encoding_scale.py full      # ResNet-50, 10,000 stimuli, 10,000 units: about an hour
python benchmarks/encoding_scale.py growth    # a stand-in model, at the usual size and ten times it
python benchmarks/encoding_scale.py 2000 500  # the stand-in, for these stimuli and units
"""

import sys
import time

import numpy as np
import torch
from common import Targets, peak_memory_gb
from torch.nn import functional

import whybrain as wb
from whybrain.core import Responses

RESNET18_SHAPES = [(64, 56), (64, 56), (128, 28), (256, 14), (512, 7), (512, 1)]
SIDE = 16
MOST_GROWTH = 20  # features grow tenfold, but responses and Gram matrices a hundredfold


class StandIn:
    """Layers as large as ResNet-18's that cost next to nothing, which leaves the probe's own time."""

    name, stimulus_size = "stand-in", 56

    def represent(self, images):
        generator, layers = torch.Generator().manual_seed(0), {}
        for depth, (n_channels, side) in enumerate(RESNET18_SHAPES):
            filters = torch.randn(n_channels, 3, 1, 1, generator=generator)
            layers[f"layer{depth}"] = functional.conv2d(
                functional.adaptive_avg_pool2d(images - 0.5, side), filters
            ).relu_()
        return layers


class Timed:
    """A model that counts the CPU time of its own forward passes."""

    def __init__(self, model):
        self.model, self.name, self.stimulus_size, self.seconds = model, model.name, model.stimulus_size, 0

    def represent(self, images):
        start = time.process_time()
        layers = self.model.represent(images)
        self.seconds += time.process_time() - start
        return layers


def simulated(n_stimuli, n_units):
    """Blotchy images, and two repeats from units that each rectify one colour in one Gaussian window."""
    generator = np.random.default_rng(0)
    images = generator.random((n_stimuli, 3, SIDE, SIDE), dtype=np.float32)
    offsets = np.linspace(0, 1, SIDE) - generator.uniform(0.2, 0.8, (2, n_units, 1))
    rows, columns = np.exp(-(offsets**2) / (2 * 0.1**2))
    weights = np.einsum("uc,uy,ux->ucyx", generator.normal(size=(n_units, 3)), rows, columns)
    drive = (images.reshape(n_stimuli, -1) - 0.5) @ weights.reshape(n_units, -1).astype(np.float32).T
    drive /= drive.std(axis=0)
    responses = generator.standard_normal((n_stimuli, 2, n_units), dtype=np.float32)
    responses += 2 * drive.clip(0)[:, None]
    region = Responses(responses, tuple(map(str, range(n_units))), ("simulated",) * n_units)
    return wb.Recording("simulated", tuple(map(str, range(n_stimuli))), images, {"simulated": region})


def measure(model, n_stimuli, n_units, **settings):
    """The probe's CPU seconds without the model's own, and the peak memory of the process so far in GB."""
    recording, model, start = simulated(n_stimuli, n_units), Timed(model), time.process_time()
    result = wb.encoding(model, recording, **settings)
    seconds = time.process_time() - start - model.seconds
    peak_gb = peak_memory_gb()
    print(result.scores.iloc[:, :6].to_string(), *result.notes, sep="\n")
    print(
        f"{model.name}, {n_stimuli:,} stimuli, {n_units:,} units: {model.seconds:.0f} CPU seconds in the model, "
        f"{seconds:.0f} in the probe, peak {peak_gb:.2f} GB",
        flush=True,
    )
    return seconds, peak_gb


def main(*arguments):
    with Targets() as targets:
        if arguments == ("full",):
            _, peak_gb = measure(wb.load("timm:resnet50.a1_in1k"), 10_000, 10_000)
            targets.check("peak memory", f"{peak_gb:.2f} GB (target 8 or less)", peak_gb <= 8)
        elif arguments == ("growth",):
            usual, large = measure(StandIn(), 640, 100), measure(StandIn(), 6400, 1000)
            for name, before, after in zip(("time", "memory"), usual, large, strict=True):
                growth = after / before
                targets.check(f"{name} at ten times the stimuli and units", f"{growth:.1f}x", growth <= MOST_GROWTH)
        else:
            measure(StandIn(), *map(int, arguments))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
