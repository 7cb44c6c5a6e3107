"""The ``trainer`` settings."""

from dataclasses import dataclass
from typing import Literal

import torch
from lightning.pytorch.loggers import Logger
from pydantic import NonNegativeFloat, PositiveInt

from whybrain.core import InputError, choose
from whybrain.models.devices import default_device
from whybrain.training.loggers import LOGGERS


@dataclass(frozen=True, kw_only=True)
class Training:
    max_steps: PositiveInt | None = None  # by default, as many as the model asks for
    accelerator: Literal["auto", "cpu", "cuda", "mps"] = "auto"  # auto: CUDA where there is some
    devices: PositiveInt | Literal["auto"] = 1  # processes that share each batch. auto: every GPU, or two on a CPU
    precision: Literal["auto", "32-true", "bf16-mixed"] = "auto"  # auto: bfloat16 where it is native
    n_validations: PositiveInt = 10  # rows of history.csv after the first
    checkpoint_every_s: NonNegativeFloat = 30
    logger: str | Logger | None = None  # tensorboard, csv, wandb, mlflow, comet and so on

    def __post_init__(self) -> None:
        if self.accelerator != "auto" and not getattr(torch, self.accelerator).is_available():
            raise InputError(f"trainer.accelerator={self.accelerator}, but torch finds no such device. Use auto.")
        accelerator = self.chosen_accelerator()
        if accelerator != "cpu" and self.chosen_devices() > (most := getattr(torch, accelerator).device_count()):
            raise InputError(f"trainer.devices={self.devices}, but torch finds {most}. Use that many, or fewer.")
        if isinstance(self.logger, str):
            choose("logger", self.logger, LOGGERS)

    def chosen_devices(self) -> int:
        if self.devices != "auto":
            return self.devices
        return 2 if self.chosen_accelerator() == "cpu" else getattr(torch, self.chosen_accelerator()).device_count()

    def chosen_accelerator(self) -> str:
        return default_device().type if self.accelerator == "auto" else self.accelerator

    def chosen_precision(self) -> Literal["32-true", "bf16-mixed"]:
        if self.precision != "auto":
            return self.precision
        if self.chosen_accelerator() == "cuda":
            is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            is_native = self.chosen_accelerator() == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return "bf16-mixed" if is_native else "32-true"
