"""Learning to name objects."""

import math
from functools import partial
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from whybrain.core import InputError
from whybrain.data.batches import Batch, ImageBatches
from whybrain.models.backbones import Backbone, preprocessing
from whybrain.models.cnn import CNN
from whybrain.models.layers import Layers
from whybrain.probes.classification import logits
from whybrain.training.learner import Learner
from whybrain.training.muon import NormalisedMuon

FEWEST_STEPS = 100


class Classifier(Learner):
    """Cross-entropy training of the project's CNN, or of any timm or torchvision architecture.

    Args:
        architecture: ``cnn``, ``timm:NAME`` or ``torchvision:NAME``.
        pretrained: fine-tune the architecture's published weights.
        widths: the channels in each stage of ``cnn``.
        learning_rate: the peak. By default 0.08 for ``cnn``, which trains by Muon; others train by AdamW,
            at 0.002 from scratch and 0.0005 when fine-tuned.
        epochs: passes over the training images, where ``trainer.max_steps`` is not given.
    """

    def __init__(
        self,
        architecture: str = "cnn",
        pretrained: bool = False,
        widths: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (32, 64, 128, 192),
        learning_rate: PositiveFloat | None = None,
        epochs: PositiveFloat = 22,
        label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.2,
    ) -> None:
        super().__init__()
        self.is_own = architecture == "cnn"
        if self.is_own and pretrained:
            raise InputError("model.pretrained=true needs model.architecture=timm:NAME or torchvision:NAME.")
        self.architecture, self.pretrained, self.widths = architecture, pretrained, widths
        self.learning_rate = learning_rate or (0.08 if self.is_own else 0.0005 if pretrained else 0.002)
        self.epochs, self.label_smoothing = epochs, label_smoothing
        self.default_size = 32 if self.is_own else preprocessing(architecture).size

    def build(self, batches: ImageBatches, seed: int, resuming: bool = False) -> None:
        """Make the network, now that the classes and the size of the images are known."""
        splits, size = batches.splits, batches.size
        if len(splits.classes) < 2:
            raise InputError(f"A classifier needs two classes or more, but {splits.name} has no class folders.")
        if batches.data.contrast != "as_is":
            raise InputError("A classifier takes images in [0, 1] and normalises them itself. Use data.contrast=as_is.")
        if batches.batch_size < 2:
            raise InputError("data.batch_size=1 is too small for batch normalisation. Use 2 or more.")
        if self.is_own:
            self.model = CNN(splits.classes, size, self.widths, seed, mirror=bool(batches.data.mirror))
        else:
            self.model = Backbone(self.architecture, splits.classes, size, seed=seed)
            self.model.to(memory_format=torch.channels_last)
        self.model.available()  # runs the network once, so that a size that it cannot take fails now
        if self.pretrained and not resuming:
            self.model.load_pretrained()
        self.steps_per_epoch = batches.n_train / batches.batch_size
        self.validation_images = batches.held_out(splits.validation)

    def default_steps(self) -> int:
        return max(FEWEST_STEPS, math.ceil(self.epochs * self.steps_per_epoch))

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        return self._scores(self.model(batch.images), batch.labels)

    def validate(self) -> dict[str, float]:
        """From one glance at each image, as in training."""
        images, size = self.validation_images, self.model.stimulus_size
        outputs = logits(partial(Layers.forward, self.model), images, size)
        scores = self._scores(outputs, torch.as_tensor(images.labels))
        return {name: float(value) for name, value in scores.items()}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        optimiser: torch.optim.Optimizer
        if self.is_own:
            readout = list(self.model.module.readout.parameters())
            biases = [parameter for parameter in trained if parameter.ndim == 1 and parameter is not readout[1]]
            others = [
                {"params": readout, "lr": self.learning_rate / 30},
                {"params": biases, "lr": self.learning_rate / 6},
            ]
            filters = [parameter for parameter in trained if parameter.ndim == 4]
            optimiser = NormalisedMuon(filters, self.learning_rate, others)
        else:
            groups = [
                {"params": [parameter for parameter in trained if parameter.ndim > 1], "weight_decay": 0.05},
                {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0},
            ]
            optimiser = torch.optim.AdamW(groups, self.learning_rate, fused=True)
        return optimiser

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self.ramp_rates(optimizer)

    def _scores(self, outputs: Tensor, labels: Any) -> dict[str, Tensor]:
        return {
            "loss": functional.cross_entropy(outputs, labels, label_smoothing=self.label_smoothing),
            "accuracy": (outputs.argmax(1) == labels).float().mean(),
        }
