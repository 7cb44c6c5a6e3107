"""What the filter banks' LightningModules share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from whybrain.core import InputError
from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.shares import mean_over_processes
from whybrain.training.data import StepwiseDataModule
from whybrain.training.learner import Learner
from whybrain.training.settings import Training

KEPT_BY_DEFAULT = 1 / 2  # of the components: the rest are the spectrum's corners, where aliasing and noise lie
FEWEST_INPUTS_FOR_GPU = 1024  # with smaller patches, a step is a few dozen tiny products


class FilterLearner(Learner, ABC):
    """Adam on ``weights``, which are the filters in the basis where the patches are white.

    Natural images' variances span five decades, so steps in pixels would have to be tiny. The basis changes
    the path and not the objective, and it knows nothing of which pixels are neighbours.
    """

    title: str  # these two are for the report
    idea: str
    n_steps: int  # by default
    default_size = 16
    needs_batches = True
    weights: nn.Parameter
    mean: Tensor
    variances: Tensor
    axes: Tensor

    def __init__(self, learning_rate: float) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.learning_rate = learning_rate

    def build(self, sample: PatchSample, seed: int, mirrored: bool = False) -> None:
        """Make the model and the optimiser, now that the patches are known, and whether batches are ``mirrored``."""
        self.sample = sample
        self.start(shape=list(sample.shape), standardised=sample.standardised, seed=seed)
        self.optimiser = torch.optim.Adam(self.parameter_groups(), betas=(0.9, 0.99), eps=1e-12, fused=True)
        with torch.no_grad():
            self.settle()

    @abstractmethod
    def start(self, **bank: Any) -> None:
        """Set ``model`` and ``weights``. ``bank`` holds the arguments that every bank takes."""

    @abstractmethod
    def find_gradients(self, batch: Any) -> dict[str, Tensor]:
        """Fill in the parameters' gradients, and return the scores, with a ``loss`` among them."""

    @abstractmethod
    def settle(self) -> None:
        """Restore the constraints after a step, and give the model its filters."""

    def finish(self, batches: ImageBatches, n_steps: int) -> None:
        """Any last change to the model. Checkpoints are from before it, so resuming makes it afresh."""

    def suits_gpu(self) -> bool:
        return math.prod(self.sample.shape) >= FEWEST_INPUTS_FOR_GPU

    def suited(self, settings: Training) -> Training:
        """The settings with each ``auto`` decided: float32, and the CPU unless a GPU suits this bank."""
        if settings.accelerator == "mps" or settings.precision == "bf16-mixed":
            raise InputError(
                "Filter banks take determinants in float32 and float64, which rules out trainer.accelerator=mps and "
                "trainer.precision=bf16-mixed. Leave those out."
            )
        if settings.accelerator == "auto" and not self.suits_gpu():
            settings = replace(settings, accelerator="cpu")
        return replace(settings, precision="32-true")

    def parameter_groups(self) -> list[dict[str, Any]]:
        """A step moves a row of unit length by about the learning rate, however many inputs it has."""
        return [{"params": [self.weights], "lr": self.learning_rate / math.sqrt(self.weights.shape[-1])}]

    def default_steps(self) -> int:
        return self.n_steps

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimiser

    def training_step(self, batch: Any) -> dict[str, Tensor]:
        self.optimiser.zero_grad()
        scores = self.find_gradients(batch)
        for group in self.optimiser.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    mean_over_processes(parameter.grad)
        self.ramp_rates(self.optimiser)
        self.optimiser.step()
        with torch.no_grad():
            self.settle()
        return {name: value.detach() for name, value in scores.items()}

    def keep_components(self, count: int, dtype: torch.dtype = torch.float32) -> None:
        """As buffers, because the weights mean nothing in another machine's choice of signs."""
        variances, axes = self.sample.components
        self.register_buffer("mean", self.sample.mean.clone())
        self.register_buffer("variances", variances[:count].to(dtype, copy=True))
        self.register_buffer("axes", axes[:count].to(dtype).contiguous().clone())

    def along_axes(self, batch: Batch) -> Tensor:
        return (batch.images.flatten(1) - self.mean) @ self.axes.T

    def checked_components(self, asked: int | None, setting: str) -> int:
        """How many dimensions to whiten: never one that the patches lack."""
        n_inputs, rank = math.prod(self.sample.shape), self.sample.rank
        if asked is not None and asked > rank:
            raise InputError(
                f"{setting}={asked}, but patches of {n_inputs} values that span {rank} dimensions have at most "
                f"{rank} components. Ask for fewer, or use larger patches or more images. For more cells than "
                "that, see model.n_cells in experiment=sparse_coding."
            )
        return asked or min(rank, round(KEPT_BY_DEFAULT * n_inputs))


class NoBatches(StepwiseDataModule):
    """For a learner whose objective depends on the data only through its covariance."""

    def train_dataloader(self) -> Iterator[int]:
        return iter(self.steps)


def require_output_noise(output_noise: float) -> None:
    if output_noise <= 0:
        raise InputError(
            f"model.output_noise={output_noise:g} leaves nothing to optimise: without output noise, an arbitrarily "
            "weak response carries everything, and the budget means nothing. Use a small value, such as 0.01."
        )
