"""Time and peak memory of RSA as stimuli grow: ``python benchmarks/rsa_scale.py [N_LAYERS]``.

Layers of 512 random features stand in for a network, whose own cost is not RSA's. The simulated
recording has one subject, with 10,000 units and two repeats.
"""

import sys
import time

import numpy as np
import torch
from common import Targets, peak_memory_gb

from whybrain.core import Recording, Responses
from whybrain.probes.rsa import rsa

N_UNITS = 10_000
N_LAYERS = int(sys.argv[1]) if sys.argv[1:] else 6


class RandomLayers:
    name, stimulus_size = "random", 8
    weights = torch.randn(N_LAYERS, 3 * 8 * 8, 512, generator=torch.Generator().manual_seed(0))

    def represent(self, images):
        return {f"layer{n}": ((images.flatten(1) - 0.5) @ x).relu() for n, x in enumerate(self.weights)}


def simulate(n_stimuli):
    rng = np.random.default_rng(0)
    images = rng.random((n_stimuli, 3, 8, 8), dtype=np.float32)
    values = rng.standard_normal((n_stimuli, 2, N_UNITS), dtype=np.float32)
    values += (images.reshape(n_stimuli, -1) @ rng.standard_normal((192, N_UNITS), dtype=np.float32))[:, None]
    region = Responses(values, tuple(map(str, range(N_UNITS))), ("one",) * N_UNITS)
    return Recording("simulated", tuple(map(str, range(n_stimuli))), images, {"region": region})


if __name__ == "__main__":
    with Targets() as targets:
        for n_stimuli in (1000, 10_000):
            recording, start = simulate(n_stimuli), time.process_time()
            rsa(RandomLayers(), recording)
            seconds = time.process_time() - start
            peak_gb = peak_memory_gb()
            targets.check(
                f"{n_stimuli:,} stimuli", f"{seconds:.0f} core-seconds, {peak_gb:.1f} GB (target 8)", peak_gb <= 8
            )
