"""Training networks."""

import time
from unittest import mock

import numpy as np
import torch
import yaml
from common import ROOT
from lightning.pytorch import Callback, LightningModule, Trainer
from PIL import Image
from speed.harness import Clocked, Race, case, new_folder, shared
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.images import to_pixels
from whybrain.data.sources import Folder, Objects, Photographs, Textures
from whybrain.models import winograd
from whybrain.runs import Run
from whybrain.training.classifier import Classifier
from whybrain.training.data import ImageDataModule
from whybrain.training.fitting import fit
from whybrain.training.settings import Training
from whybrain.training.vae import VAELearner

N_WARM_UP, N_TIMED = 2, 6
PLAIN = "plain Lightning"


class Stopwatch(Callback):
    """The median time from one step to the next, loading included."""

    def __init__(self, learner):
        self.ticks = []
        learner.configure_callbacks = lambda: [self]

    def on_train_batch_start(self, *_):
        self.ticks.append(time.perf_counter())

    def step(self):
        return Clocked(np.median(np.diff(self.ticks[N_WARM_UP:])))


class Plain(LightningModule):
    """A learner's loss and optimiser under a default Trainer."""

    def __init__(self, learner):
        super().__init__()
        self.learner = learner

    def training_step(self, batch):
        return self.learner.training_step(Batch(*batch))["loss"]

    def configure_optimizers(self):
        return self.learner.configure_optimizers()

    def on_before_optimizer_step(self, optimiser):
        self.learner.on_before_optimizer_step(optimiser)


def race_of_steps(learner, batches, make_plain, loader):
    """``make_plain`` takes the project's own speed-ups out of the learner."""
    learner.build(batches, seed=0)
    learner.validate, n_steps = dict, N_WARM_UP + N_TIMED + 1

    def ours():
        stopwatch = Stopwatch(learner)
        with Run.create(new_folder()) as run:
            fit(learner, ImageDataModule(batches), Training(max_steps=n_steps, accelerator="cpu"), run)
        return stopwatch.step()

    def plain():
        make_plain(learner)
        stopwatch = Stopwatch(module := Plain(learner).train())
        quiet = {"enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}
        Trainer(accelerator="cpu", max_steps=n_steps, logger=False, **quiet).fit(module, loader)
        return stopwatch.step()

    def one_step():
        optimiser = learner.train().configure_optimizers()
        learner.training_step(batches[0])["loss"].backward()
        optimiser.step()

    return Race(ours, {PLAIN: plain}, arithmetic=one_step)


@shared
def object_files(size):
    folder, objects = new_folder(), Objects(size=32, n_images=1000).splits().train
    for number in range(3 * len(objects)):
        path = folder / "train" / str(objects.labels[number // 3]) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(to_pixels(objects[number // 3])).resize((size, size)).save(path, quality=80 + number % 3)
    return folder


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


@case({"A step of 256 images of 32 px": (256, 32), "64 images of 64 px": (64, 64)})
def cnn(batch_size, size):
    """The peer is the same network and optimiser with `ImageFolder`, per-image transforms and PyTorch's own layers."""
    folder = object_files(size)
    augment = [transforms.RandomCrop(size, size // 10, padding_mode="reflect"), transforms.RandomHorizontalFlip()]
    transform = transforms.Compose([*augment, transforms.ToTensor(), transforms.Normalize(0.5, 0.25)])
    loader = DataLoader(datasets.ImageFolder(folder / "train", transform), batch_size, shuffle=True, drop_last=True)

    def make_plain(learner):
        use_pytorchs_layers(learner.model.module)
        learner.model.preprocess = None  # the transforms normalise, and leave the default memory layout

    batches = ImageBatches(Folder(path=folder / "train", size=size, batch_size=batch_size))
    return race_of_steps(Classifier(), batches, make_plain, loader)


def vae_learner(name):
    settings = yaml.safe_load((ROOT / f"conf/model/{name}.yaml").read_text())
    return VAELearner(**{key: value for key, value in settings.items() if key != "_target_"})


@case({
    "A step of 16 grey patches of 96 px": ("vae", Textures, {"n_images": 100, "batch_size": 16, "size": 96}),
    "32 of 128 px": ("vae", Textures, {"n_images": 50, "batch_size": 32, "size": 128}),
    "The codec: 6 colour patches of 96 px": ("codec", Photographs, {"batch_size": 6, "size": 96}),
    "The codec: 8 of 192 px": ("codec", Photographs, {"batch_size": 8, "size": 192}),
})  # fmt: skip
def vae(name, source, settings):
    """No library has this model. The peer is whybrain's own code for the network, loss and optimiser, in PyTorch's
    default memory layout and behind a `DataLoader`, so it shares every speed-up made inside the model."""
    batches = ImageBatches(source(patches=True, mirror=True, **settings), adapts=True)
    crop = transforms.Compose([transforms.RandomCrop(batches.size), transforms.RandomHorizontalFlip()])
    pictures = [torch.tensor(image).expand(batches.data.channels, -1, -1) for image in batches.splits.train]
    loader = DataLoader(
        pictures * 100,
        batches.batch_size,
        shuffle=True,
        collate_fn=lambda images: (torch.stack([crop(image) for image in images]), None),
    )
    default_layout = mock.patch("torch.channels_last", torch.contiguous_format)
    return race_of_steps(vae_learner(name), batches, lambda _: default_layout.start(), loader)
