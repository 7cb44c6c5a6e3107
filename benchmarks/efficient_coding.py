"""What the filter banks learn from van Hateren's images, with default settings.

Usage: python benchmarks/efficient_coding.py FOLDER [linear] [retina] [low_noise] [gabors] [gaussian]

Runs are kept in FOLDER, and one that is already there is not trained again.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import Targets, command, real_data
from PIL import Image

import whybrain as wb
from whybrain.data.batches import ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.sources import Folder
from whybrain.training.filters.linear import LinearLearner

FOLDER, IMAGES = Path(sys.argv[1]), real_data() / "van_hateren"
DATA = Folder(path=IMAGES, size=16, patches=True, channels=1, contrast="unit_variance", batch_size=10_000)


def scores_of(name, *words, images=IMAGES):
    if not (FOLDER / name / "scores.csv").exists():
        command("train.py", *words, "data=folder", f"data.path={images}", f"out={FOLDER / name}")
    table = pd.read_csv(FOLDER / name / "scores.csv")
    labels = table["metric"] + (" " + table["type"]).fillna("") if "type" in table else table["metric"]
    return dict(zip(labels, table["value"], strict=True))


def linear(targets):
    sample = PatchSample.of(ImageBatches(DATA))
    noises = [(0.01, 1), (0.3, 1), (10, 1), (0.3, 0.03), (0.3, 30)]
    for form, n_cells in [("dense", 64), ("dense", 320), ("convolutional", 1), ("temporal", 1)]:
        shares = []
        for input_noise, output_noise in noises:
            learner = LinearLearner(form, n_cells, input_noise, output_noise)
            learner.build(sample, seed=0)
            for step in range(learner.default_steps()):
                learner.fraction_done = step / learner.default_steps()
                learner.training_step(step)
            shares.append(learner.validate()["share_of_optimum"])
        targets.at_least(
            f"{form}, {n_cells}: the least share of the optimum in {np.round(shares, 5)}", min(shares), 0.995
        )


def retina(targets):
    batches = ImageBatches(replace(DATA, downsample="auto"), seed=1000)  # a fresh draw from the training images
    batches.load()
    for seed in range(3):
        name = f"retina{seed}"
        scores = scores_of(name, "experiment=retina", f"seed={seed}")
        targets.at_least(f"{name}: centre-surround", scores["centre_surround_fraction"], 0.8)
        for kind in ("ON", "OFF"):
            count, width, order = (scores[f"{key} {kind}"] for key in ("n_cells", "centre_width_px", "regularity"))
            cells = f"{count:.0f} {kind} cells ({width:.1f} px wide, regularity {order:.1f})"
            targets.at_least(f"{name}: coverage by {cells}", scores[f"coverage {kind}"], 0.9)
        rates = wb.load(FOLDER / name).mean_rates(batches[step].images for step in range(100)).mean(0)
        worst = float((rates - 1).abs().max())
        targets.check(f"{name}: rates", f"mean {rates.mean():.4f}, worst cell {worst:.1%} off", worst <= 0.02)


def low_noise(targets):
    noises = "model.input_noise=0.1", "model.output_noise=0.1"
    scores = scores_of("low_noise", "experiment=retina", *noises, "trainer.max_steps=1500")
    targets.at_least("oriented filters at low noise", scores["oriented_fraction"], 0.5)


def gabors(targets):
    for name in ("ica", "sparse_coding"):
        scores = scores_of(name, f"experiment={name}")
        for metric in ("gabor_fraction", "orientation_spread", "position_spread"):
            targets.at_least(f"{name}: {metric}", scores[metric], 0.8)


def gaussian(targets):
    """Noise with the 1 / f spectrum of natural images, and nothing else of theirs."""
    images, rng = FOLDER / "noise", np.random.default_rng(0)
    images.mkdir(parents=True, exist_ok=True)
    frequencies = np.hypot(np.fft.fftfreq(1024)[:, None], np.fft.rfftfreq(1024)).clip(1 / 1024)
    for number in range(12):
        noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(1024, 1024))) / frequencies)
        Image.fromarray((32768 + 5000 * noise / noise.std()).astype(np.uint16)).save(images / f"{number}.tif")
    for name in ("ica", "sparse_coding"):
        share = scores_of(f"{name}_noise", f"experiment={name}", images=images)["gabor_fraction"]
        targets.check(f"{name}: Gabors from Gaussian noise", f"{share:.3f} (target below 0.05)", share < 0.05)


PARTS = {part.__name__: part for part in (linear, retina, low_noise, gabors, gaussian)}
with Targets() as targets:
    for name in sys.argv[2:] or PARTS:
        PARTS[name](targets)
