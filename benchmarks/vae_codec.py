"""The codec with its default settings, on Kodak. A finished run in FOLDER is used again.

python benchmarks/vae_codec.py rates FOLDER   # real bytes against JPEG and WebP, and against the estimate
python benchmarks/vae_codec.py memory FOLDER  # the peak, at nine times the pixels
"""

import sys
from pathlib import Path

import numpy as np
from common import Targets, peak_memory_gb, real_data, trained
from PIL import Image

import whybrain as wb
from whybrain.codec import coding, container, standard
from whybrain.data.images import from_pixels
from whybrain.metrics.distortion import bd_rate, psnr

PSNR_DB = (29, 34)
QUALITIES = {"ours": (15, 27, 39, 51), "JPEG": (18, 30, 50, 75), "WebP": (8, 20, 40, 65), "AVIF": (20, 30, 40, 52)}
HYPERPRIOR = (0.209, 0.320, 0.478, 0.669), (29.20, 30.97, 32.84, 34.53)  # as published by CompressAI


def rates(targets):
    excesses = []

    def round_trip(pixels, codec, quality):
        if codec != "ours":
            return standard.round_trip(pixels, codec, quality)
        content, estimate = coding.encode(model, from_pixels(pixels), quality=quality)
        coded = len(content) - container.HEADER.size - model.module.n_levels * container.CHUNK_OVERHEAD
        excesses.append(coded / estimate - 1)
        return len(content), wb.decompress(model, content)

    def point(codec, quality):
        trips = [(pixels, *round_trip(pixels, codec, quality)) for pixels in kodak]
        return np.mean([(24 * size / pixels.size, psnr(pixels / 255, back / 255)) for pixels, size, back in trips], 0)

    curves = {codec: np.transpose([point(codec, q) for q in qualities]) for codec, qualities in QUALITIES.items()}
    curves["the published hyperprior"] = np.array(HYPERPRIOR)
    for codec, curve in curves.items():
        saving = bd_rate(*curves["ours"], *curve, PSNR_DB)
        print(f"     {codec}: bits a pixel and dB {curve.T.round(3).tolist()}; BD-rate against it {saving:+.1%}")
    targets.at_least("bytes saved over JPEG", -bd_rate(*curves["ours"], *curves["JPEG"], PSNR_DB), 0.3)
    measured = f"{min(excesses):+.2%} to {max(excesses):+.2%}, without header and framing"
    targets.check("files against their estimates", measured, np.abs(excesses).max() < 0.02)


def memory(targets):
    peaks_gb = []
    for copies in (2, 6):
        pixels = np.tile(kodak[0], (copies, copies, 1))
        wb.decompress(model, wb.compress(model, pixels))
        peaks_gb.append(peak_memory_gb())
        print(f"     {pixels.size / 3e6:.1f} MP there and back: peak {peaks_gb[-1]:.2f} GB")
    targets.check("memory at nine times the pixels", f"{peaks_gb[1] / peaks_gb[0]:.2f}x", peaks_gb[1] < 2 * peaks_gb[0])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    kodak = [np.asarray(Image.open(path)) for path in sorted((real_data() / "kodak").glob("*.png"))]
    model = wb.load(trained(Path(sys.argv[2], "codec"), "experiment=codec"))
    with Targets() as targets:
        {"rates": rates, "memory": memory}[sys.argv[1]](targets)
