"""Training images per second: whybrain against the same network and optimiser under the usual set-up.

The usual set-up is ImageFolder, per-image transforms, PyTorch's own layers and a default Trainer. It is timed
with and without a loader process, and the faster counts. Start-up is left out on both sides.
"""

import logging
import tempfile
import time
import warnings
import zipfile
from pathlib import Path

import numpy as np
from common import Targets, real_data
from lightning.pytorch import LightningModule, Trainer
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.sources import Folder
from whybrain.models import winograd
from whybrain.runs import Run
from whybrain.training.classifier import Classifier
from whybrain.training.data import ImageDataModule
from whybrain.training.fitting import fit
from whybrain.training.settings import Training

N_STEPS, N_WARM_UP = 17, 4


class Clocked(Classifier):
    def training_step(self, batch):
        self.ticks.append(time.perf_counter())
        return super().training_step(batch)


class Usual(LightningModule):
    def __init__(self, learner):
        super().__init__()
        self.learner = learner
        use_pytorchs_layers(learner.model.module)
        learner.model.preprocess = None  # the transforms normalise, and leave the default memory layout

    def training_step(self, batch):
        return self.learner.training_step(Batch(*batch))["loss"]

    def configure_optimizers(self):
        return self.learner.configure_optimizers()


def use_pytorchs_layers(module):
    for name, child in module.named_children():
        if isinstance(child, winograd.Conv3x3):
            setattr(module, name, nn.Conv2d(child.in_channels, child.out_channels, 3, padding=1, bias=False))
        elif isinstance(child, winograd.BatchNorm):
            child.__class__ = nn.BatchNorm2d
        elif isinstance(child, winograd.MaxPool):
            setattr(module, name, nn.MaxPool2d(*winograd.POOLING))
        elif isinstance(child, winograd.GlobalMax):
            setattr(module, name, nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten()))
        else:
            use_pytorchs_layers(child)


def images_per_second(batches, train):
    learner = Clocked().train()
    learner.ticks = []
    learner.build(batches, seed=0)
    train(learner.train())
    return batches.batch_size / np.diff(learner.ticks[N_WARM_UP:]).mean()


def ours(learner):
    with Run.create(scratch / "run") as run:
        fit(learner, ImageDataModule(batches), Training(max_steps=N_STEPS, n_validations=1), run)


def usual(learner, n_workers):
    augment = [transforms.RandomCrop(32, padding=2, padding_mode="reflect"), transforms.RandomHorizontalFlip()]
    transform = transforms.Compose([*augment, transforms.ToTensor(), transforms.Normalize(0.5, 0.25)])
    images = datasets.ImageFolder(scratch / "images/train", transform)
    loader = DataLoader(images, batches.batch_size, shuffle=True, num_workers=n_workers)
    Trainer(max_steps=N_STEPS, default_root_dir=scratch, enable_progress_bar=False, enable_model_summary=False).fit(
        Usual(learner), loader
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name, Targets() as targets:
        scratch = Path(name)
        with zipfile.ZipFile(real_data() / "cifar10_subset.zip") as archive:
            archive.extractall(scratch / "images")
        batches = ImageBatches(Folder(path=scratch / "images"))
        rate = images_per_second(batches, ours)
        peers = [images_per_second(batches, lambda learner, n=n: usual(learner, n)) for n in (0, 1)]
        print(f"Images/s: ours {rate:.0f}, usual {peers[0]:.0f}, with a loader process {peers[1]:.0f}")
        targets.at_least("throughput over the usual set-up", rate / max(peers), 2)
