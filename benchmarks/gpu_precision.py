"""What half precision does to scores, under torch's autocast on the GPU or, without one, on the CPU.

Usage: python benchmarks/gpu_precision.py [probes|training]
"""

import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
from common import real_data

import whybrain as wb
from whybrain.data.batches import ImageBatches
from whybrain.data.sources import Folder
from whybrain.models.devices import default_device
from whybrain.probes.classification import logits
from whybrain.runs import Run
from whybrain.training.classifier import Classifier
from whybrain.training.data import ImageDataModule
from whybrain.training.fitting import fit
from whybrain.training.settings import Training
from whybrain.training.vae import VAELearner

N_STEPS, SEEDS = 120, (0, 1)


def probes():
    device, recording = default_device(), wb.load_recording("algonauts92")
    resnet = wb.load("timm:resnet18.a1_in1k").to(device)

    def scores(dtype):
        represent = torch.autocast(device.type, dtype)(resnet.represent) if dtype else resnet.represent
        model = SimpleNamespace(name="resnet", stimulus_size=resnet.stimulus_size, represent=represent)
        return wb.rsa(model, recording, n_resamples=0).scores.query("metric == 'rsa'")["value"]

    exact = scores(None)
    for dtype in (torch.bfloat16, torch.float16):
        print(f"ResNet-18 in {dtype}: rsa moves by up to {(scores(dtype) - exact).abs().max():.4f}", flush=True)


def trained(learner, batches, precision):
    learner.build(batches, batches.seed)
    with tempfile.TemporaryDirectory() as folder, Run.create(Path(folder) / "run", seed=batches.seed) as run:
        settings = Training(max_steps=N_STEPS, precision=precision, n_validations=1)
        return fit(learner, ImageDataModule(batches), settings, run).iloc[-1]


def training():
    for seed in SEEDS:
        objects = ImageBatches(Folder(path=real_data() / "cifar10_subset.zip", batch_size=96, mirror=True), seed)
        test = objects.held_out(objects.splits.test)
        textures = Folder(path=real_data() / "kth_tips", size=32, patches=True, batch_size=8, mirror=True)
        textures = ImageBatches(textures, seed, adapts=True)
        for precision in ("32-true", "bf16-mixed"):
            trained(classifier := Classifier(widths=(16, 32, 32)), objects, precision)
            accuracy = (logits(classifier.model, test, 32).argmax(1).numpy() == test.labels).mean()
            bits = trained(VAELearner(), textures, precision)["validation_negative_elbo_bits"]
            print(f"seed {seed}, {precision}: CNN accuracy {accuracy:.3f}, VAE {bits:.3f} bits a pixel", flush=True)


for part in (probes, training):
    if part.__name__ in (sys.argv[1:] or [part.__name__]):
        part()
