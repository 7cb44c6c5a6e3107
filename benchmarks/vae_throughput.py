"""Training patches per second: the VAE against the same network and optimiser in plain float32 Lightning.

Plain is PyTorch's default memory layout, a DataLoader that crops one patch at a time, and a default Trainer.
Start-up is left out on both sides. With the argument "compiled", torch.compile is timed too, which takes minutes.
"""

import logging
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from common import Targets
from lightning.pytorch import Trainer
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.sources import Textures
from whybrain.runs import Run
from whybrain.training.data import ImageDataModule
from whybrain.training.fitting import fit
from whybrain.training.settings import Training
from whybrain.training.vae import VAELearner

N_STEPS, N_WARM_UP = 25, 5


class Clocked(VAELearner):
    def training_step(self, batch):
        self.ticks.append(time.perf_counter())
        return super().training_step(batch)


def patches_per_second(train):
    learner = Clocked()
    learner.ticks = []
    learner.build(batches, seed=0)
    train(learner.train())
    return batches.batch_size / np.median(np.diff(learner.ticks[N_WARM_UP:]))


def ours(learner):
    with tempfile.TemporaryDirectory() as folder, Run.create(Path(folder, "run")) as run:
        fit(learner, ImageDataModule(batches), Training(max_steps=N_STEPS, n_validations=1), run)


def compiled(learner):
    learner.model.module.diffusion.denoiser.compile()
    ours(learner)


def plain(learner):
    transform = v2.Compose([v2.RandomCrop(batches.size), v2.RandomHorizontalFlip()])
    loader = DataLoader(
        [torch.from_numpy(image) for image in batches.splits.train],
        batches.batch_size,
        shuffle=True,
        collate_fn=lambda images: Batch(torch.stack([transform(image) for image in images]), None),
    )
    with tempfile.TemporaryDirectory() as folder, mock.patch("torch.channels_last", torch.contiguous_format):
        quiet = {"enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}
        Trainer(max_steps=N_STEPS, default_root_dir=folder, **quiet).fit(learner, loader)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    batches = ImageBatches(Textures(n_images=400, patches=True, batch_size=16, mirror=True), 0, 96, adapts=True)
    with Targets() as targets:
        rates = {way.__name__: patches_per_second(way) for way in (ours, plain, *[compiled] * ("compiled" in sys.argv))}
        print("Patches/s:", {name: round(float(rate), 1) for name, rate in rates.items()})
        targets.at_least("throughput over plain Lightning", rates["ours"] / rates["plain"], 2)
