"""Where the arithmetic runs. Models and data live on the CPU, and visit a GPU for the length of a job."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from whybrain.core import Model

CPU, GPU = torch.device("cpu"), torch.device("cuda")


def default_device() -> torch.device:
    """CUDA where there is some. An empty ``CUDA_VISIBLE_DEVICES`` hides it."""
    return GPU if torch.get_device_module(GPU).is_available() else CPU


def device_of(model: object) -> torch.device:
    """Where the model's first weights are, or the CPU for one that shows none."""
    return next((weights.device for weights in model.parameters()), CPU) if isinstance(model, nn.Module) else CPU


@contextmanager
def placed(model: Model) -> Iterator[torch.device]:
    """The model on the default device inside, with ``full_precision``, and afterwards where it was.

    It stays put if it has no weights, if any are already off the CPU, or if it fails on the device.
    """
    with ExitStack() as stack:
        stack.enter_context(full_precision())
        weights = list(model.parameters()) if isinstance(model, nn.Module) else []
        if weights and all(each.is_cpu for each in weights) and (device := default_device()) != CPU:
            try:
                stack.enter_context(moved(model, device))
                _show_blank(model, device)
            except Exception as error:  # a full card, or a user's module that keeps a tensor of its own on the CPU
                _move(model, CPU)
                _show_blank(model, CPU)  # raises if the device was not to blame
                cause = str(error).partition("\n")[0]
                print(f"{model.name} runs on the CPU, because it fails on the GPU: {cause}", file=sys.stderr)
        yield device_of(model)


@contextmanager
def moved(module: Any, device: torch.device) -> Iterator[None]:
    """The module on ``device`` inside, and afterwards where it was."""
    home = device_of(module)
    try:
        _move(module, device)
        yield
    finally:
        _move(module, home)


@contextmanager
def full_precision() -> Iterator[None]:
    """Repeatable float32. Left alone, cuDNN rounds a convolution's inputs to TF32, which has three digits."""
    # torch has two interfaces to this, and raises where they disagree. The newer can always be read, and the older
    # sets both.
    backends: Any = torch.backends
    with ExitStack() as undo:
        for name, value in {"deterministic": True, "benchmark": False}.items():
            undo.callback(setattr, backends.cudnn, name, getattr(backends.cudnn, name))
            setattr(backends.cudnn, name, value)
        if backends.cudnn.conv.fp32_precision == "tf32":
            undo.callback(setattr, backends.cudnn, "allow_tf32", True)
            backends.cudnn.allow_tf32 = False
        if backends.cuda.matmul.fp32_precision == "tf32":  # as after torch.set_float32_matmul_precision("high")
            on_cpu = backends.mkldnn.matmul.fp32_precision
            undo.callback(setattr, backends.mkldnn.matmul, "fp32_precision", on_cpu)
            undo.callback(torch.set_float32_matmul_precision, "medium" if on_cpu == "bf16" else "high")
            torch.set_float32_matmul_precision("highest")
        yield


@torch.inference_mode(False)  # or weights that were moved in that mode could never be trained again
def _move(module: Any, device: torch.device) -> None:
    module.to(device)


@torch.no_grad()
def _show_blank(model: Model, device: torch.device) -> None:
    model.represent(torch.full((1, 3, model.stimulus_size, model.stimulus_size), 0.5, device=device))
