"""The VAE on KTH-TIPS, trained on poses 1 to 6 and tested on 7 to 9. Finished runs in FOLDER are used again.

python benchmarks/vae_textures.py meaning FOLDER   # default settings: what the top level alone keeps
python benchmarks/vae_textures.py left_out FOLDER  # the same for a family that a shorter run never saw
python benchmarks/vae_textures.py levels FOLDER    # family and sample by level: that run, and four short ones
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import Targets, real_data, trained
from PIL import Image
from torch.nn import functional

import whybrain as wb
from whybrain.codec.standard import round_trip
from whybrain.data.images import from_pixels, to_pixels
from whybrain.probes.vae.compression import cropped, judged_sides
from whybrain.probes.vae.meaning import Judge
from whybrain.probes.vae.rates import centre_crop

TEST_POSES, SIDE, LEFT_OUT = "im_[7-9]", 128, "cracker"
JUDGES = [("timm:resnet18.a1_in1k", 128), ("timm:resnet18.a1_in1k", 224), ("timm:resnet50.a1_in1k", 128)]
TEMPLATE_PX = 64


def run_on(images, out, *words):
    return trained(
        out, "experiment=vae", "data=folder", f"data.path={images}", f"data.test_pattern={TEST_POSES}", *words
    )


def judge_with(name, size, originals):
    network = wb.load(name, ["layer1", "layer2", "layer3"])
    network.stimulus_size = size
    return Judge(network, cropped(originals, SIDE, 1))


def through_the_top(model, images, seed=0):
    files = [wb.compress(model, to_pixels(image), levels=1) for image in images]
    return np.mean(list(map(len, files))), [from_pixels(wb.decompress(model, file, seed=seed)) for file in files]


def best_matches(images, candidates):
    """For each image's middle, its highest correlation with any crop of any candidate, mirrored or not."""
    templates = torch.tensor(np.stack([centre_crop(image, TEMPLATE_PX)[0] for image in images]))
    templates = torch.cat([templates, templates.flip(-1)])
    templates = functional.normalize((templates - templates.mean((1, 2), keepdim=True)).flatten(1)).view_as(templates)
    spectra, best = torch.fft.rfft2(templates, (256, 256)).conj(), torch.zeros(len(templates))
    for candidate in candidates:
        pixels = torch.tensor(candidate - candidate.mean())
        moments = torch.cat([pixels, pixels**2]).unfold(1, TEMPLATE_PX, 1).mean(-1).unfold(2, TEMPLATE_PX, 1).mean(-1)
        norms = TEMPLATE_PX * (moments[1] - moments[0] ** 2).clamp(min=1e-6).sqrt()
        products = torch.fft.irfft2(torch.fft.rfft2(pixels, (256, 256)) * spectra)[:, : len(norms), : norms.shape[1]]
        best = best.maximum((products / norms).amax((1, 2)))
    return best.view(2, -1).amax(0).numpy()


def meaning(targets):
    model = wb.load(run_on(kth, folder / "vae0"))
    size, samples = through_the_top(model, test)
    avif = [round_trip(to_pixels(image), "AVIF", 15) for image in test]
    targets.check("mean bytes, header included", f"{size:.1f} (target 128 or less, aim 64)", size <= 128)
    for name, judge_size in JUDGES:
        judge = judge_with(name, judge_size, originals)
        is_right = judge.name(samples) == test.labels
        targets.at_least(f"named by {name} at {judge_size} px, of {len(test)}", is_right.mean(), 0.8)
        print("    ", pd.Series(is_right).groupby(np.array(classes)[test.labels]).mean().round(2).to_dict())
        peer = (judge.name([from_pixels(pixels) for _, pixels in avif]) == test.labels).mean()
        print(f"     AVIF: {peer:.3f} at {np.mean([size for size, _ in avif]):.0f} bytes")

    shown = np.arange(4, len(test), len(test) // 10)[:10]
    first, real = [samples[index] for index in shown], [test[index] for index in shown]
    _, second = through_the_top(model, real, seed=1)
    between = max(abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) for a, b in zip(first, second, strict=True))
    targets.check("two draws differ", f"they correlate by at most {between:.2f}", between < 0.8)
    drawn, held_out, (copied,) = np.split(best_matches([*first, *real, originals[0]], originals), [10, 20])
    measured = f"median {np.median(drawn):.2f}, most {drawn.max():.2f}; for real held-out images "
    measured += f"{np.median(held_out):.2f} and {held_out.max():.2f}; for a copy {copied:.2f}"
    targets.check("best correlation with a training crop", measured, drawn.max() < held_out.max() < copied)
    Image.fromarray(to_pixels(np.block([real, first, second]))).save(folder / "samples.png")


def left_out(targets):
    rest = shutil.copytree(kth, folder / "nine", ignore=shutil.ignore_patterns(LEFT_OUT), dirs_exist_ok=True)
    model = wb.load(run_on(rest, folder / "without", "trainer.max_steps=1200"))
    judge = judge_with(*JUDGES[0], originals)
    is_new = test.labels == classes.index(LEFT_OUT)
    for name, images in ((LEFT_OUT, test.where(is_new)), ("the other nine", test.where(~is_new).sample(54))):
        size, samples = through_the_top(model, images)
        print(f"{name}: {(judge.name(samples) == images.labels).mean():.3f} of {len(images)}, at {size:.1f} bytes")


def levels(targets):
    for seed in range(5):
        run = run_on(kth, folder / f"vae{seed}", f"seed={seed}", *["trainer.max_steps=300"] * (seed > 0))
        scores, history = (pd.read_csv(run / name) for name in ("scores.csv", "history.csv"))
        family, sample, active = (
            scores.loc[scores["metric"] == metric, "value"].round(3).tolist()
            for metric in ("family_accuracy", "sample_accuracy", "active_units")
        )
        targets.check(f"seed {seed}: family, from the top down", family, family[0] > family[-1])
        targets.check(f"seed {seed}: sample", sample, sample[0] < sample[-1])
        targets.check(f"seed {seed}: active units", active, all(active) and np.isfinite(history[1:]).all(axis=None))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    kth, folder = real_data() / "kth_tips", Path(sys.argv[2])
    originals, test, classes = judged_sides(kth, TEST_POSES)
    test = cropped(test, SIDE, 1)
    with Targets() as targets:
        {"meaning": meaning, "left_out": left_out, "levels": levels}[sys.argv[1]](targets)
