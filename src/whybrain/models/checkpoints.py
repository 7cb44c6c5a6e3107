"""``model.pt``: a model as its kind, the arguments that build it, and its weights.

The file holds tensors and plain values only, and its kind is looked up in a registry, so opening
someone else's runs none of their code.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from whybrain.core import InputError
from whybrain.models.kinds import BUILT_IN, kind_named
from whybrain.models.tensor_files import items_within, read_tensors, write_tensors

FORMAT = 1
MAX_STIMULUS_SIZE = 2048
# A constructor may make tensors of this many bytes, and this many times the size of the file.
SPARE_BYTES, MAX_BUILD_RATIO = 2**30, 8
SMALLEST_TENSOR_BYTES = 2**17  # what any tensor counts as, since each also takes time to make
# Arguments of the built-in kinds that cost time or memory before any tensor is made.
LARGEST_ARGUMENTS = {"patch_size": MAX_STIMULUS_SIZE, "n_levels": 256, "layer_norm": 1}
_FACTORIES = {torch.empty, torch.zeros, torch.ones, torch.full, torch.eye, torch.arange, torch.rand, torch.randn}


def save_model(model: Any, path: Path) -> None:
    """Write a model that has a ``kind``, and an ``init`` that holds its constructor's arguments."""
    weights = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    write_tensors({"format": FORMAT, "kind": model.kind, "init": model.init, "state_dict": weights}, path)


def read_model(path: Path) -> Any:
    """The model in ``path``, in eval mode."""
    stored = read_tensors(path, ("kind", "init", "state_dict"), FORMAT)
    name = str(stored["kind"])
    kind = kind_named(name)
    try:
        for key, value in items_within(stored["init"]) if name in BUILT_IN else ():
            if key in LARGEST_ARGUMENTS:
                _check_argument(key, value, LARGEST_ARGUMENTS[key])
        with _Allowance(SPARE_BYTES + MAX_BUILD_RATIO * path.stat().st_size):
            model = kind(**stored["init"])
        _check_argument("stimulus size", getattr(model, "stimulus_size", 1), MAX_STIMULUS_SIZE)
        model.load_state_dict(stored["state_dict"])
    except InputError as error:
        raise InputError(f"Cannot open {path}. {error}") from error
    except Exception as error:  # a constructor can fail in any way on arguments that it never made
        raise InputError(f"{path} is damaged: its weights and settings do not make a {name}.") from error
    return model.eval()


def _check_argument(name: str, value: Any, largest: int) -> None:
    if not (isinstance(value, int) and 0 <= value <= largest):
        raise InputError(f"Its {name} is {value!r}, but must be a whole number up to the limit of {largest:,}.")


class _Allowance(TorchFunctionMode):
    """Counts the tensors that are made inside, and refuses the first that would pass ``n_bytes``, unmade."""

    def __init__(self, n_bytes: int) -> None:
        super().__init__()
        self.n_bytes = self.left = n_bytes

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _FACTORIES:
            self.left -= max(_bytes_made(func, *args, **kwargs), SMALLEST_TENSOR_BYTES)
            if self.left < 0:
                raise InputError(
                    f"Its settings ask for a far larger model than its weights fill, past the limit of "
                    f"{self.n_bytes // 2**20:,} MiB for a file of its size."
                )
        return func(*args, **kwargs)


def _bytes_made(factory: Callable[..., Any], *args: Any, size: Any = None, dtype: Any = None, **_: Any) -> int:
    """From the arguments. Trying the call on the meta device would add seconds of imports to every start."""
    if factory is torch.eye and args:
        size = args[0], args[-1]
    elif factory is torch.arange and args:
        start, end, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        size = [abs(float((end - start) / step))]
    elif size is None:
        size = args[0] if args and isinstance(args[0], Sequence) else args
    return int(math.prod(size)) * (dtype or torch.float32).itemsize
