"""``Layers``: one way to look inside any ``nn.Module``."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from whybrain.core import InputError, choose
from whybrain.data.resize import fit_square
from whybrain.models.default_layers import default_layers
from whybrain.models.preprocessing import Normalise, adapt_transform

if TYPE_CHECKING:
    import pandas as pd

WHOLE_MODULE = "output"


class Layers(nn.Module):
    """A module with named layers, as a model that every probe takes.

    Args:
        module: any image network. It runs in eval mode, and its own modes are restored afterwards.
        layers: names from ``available()``. By default, the ends of the module's main blocks. A submodule
            that is called several times gives ``name#1``, ``name#2`` and so on.
        preprocess: applied after resizing, to a batch in [0, 1] or, if it needs them, to PIL images. By
            default, a timm model's own normalisation, and otherwise none.
        stimulus_size: the side, in px, that whole stimuli are resized to. By default, a timm model's own
            size, and otherwise 224.
    """

    classes: tuple[str, ...] | None = None

    def __init__(
        self,
        module: nn.Module,
        layers: Sequence[str] | str | None = None,
        *,
        preprocess: Callable[[Any], Tensor] | None = None,
        stimulus_size: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise InputError(f"Layers needs an nn.Module, not a {type(module).__name__}.")
        config = getattr(module, "pretrained_cfg", None) or {}
        if preprocess is None and "mean" in config:
            preprocess = Normalise(config["mean"], config["std"])
        self.module = module
        self.name = name or config.get("architecture") or type(module).__name__
        self.stimulus_size = stimulus_size or config.get("input_size", [224])[-1]
        self.preprocess = adapt_transform(preprocess) if preprocess else None
        self.training = False  # this flag alone: eval() would change the user's module too
        self._chosen: list[str] | None = None
        if layers is not None:
            self.select([layers] if isinstance(layers, str) else layers)

    @property
    def layers(self) -> list[str]:
        if self._chosen is None:
            self._chosen = default_layers(self.module, list(self._survey)) or [WHOLE_MODULE]
        return self._chosen

    def select(self, layers: Sequence[str]) -> None:
        """Keep these layers from now on, in the order in which they run."""
        for layer in layers:
            if not self.has(layer):
                choose(f"layer of {self.name} called", layer, self._survey)
        self._chosen = [call for call in self._survey if call in layers or _submodule(call) in layers]

    def has(self, layer: str) -> bool:
        return layer in self._survey or f"{layer}#1" in self._survey

    def available(self) -> "pd.DataFrame":
        """Every layer that can be chosen, with its type and the shape of its response to one stimulus."""
        import pandas as pd

        modules = self._submodules()
        rows = [
            (call, type(modules[_submodule(call)]).__name__, shape, call in self.layers)
            for call, (_, shape) in self._survey.items()
        ]
        return pd.DataFrame(rows, columns=["layer", "type", "shape", "chosen"])

    def forward(self, images: Tensor) -> Any:
        """The module's output for images in [0, 1]."""
        return self._run(images)

    def _run(self, images: Tensor) -> Any:
        images = fit_square(images, self.stimulus_size).expand(-1, 3, -1, -1)
        if (weights := next(self.module.parameters(), None)) is not None:
            images = images.to(weights)
        with ExitStack() as stack:
            if not self.training:
                stack.enter_context(in_eval_mode(self.module))
            return self.module(self.preprocess(images) if self.preprocess else images)

    def represent(self, images: Tensor) -> dict[str, Tensor]:
        """Each chosen layer's response, on the CPU, with stimuli along the first axis."""
        responses = self._record(images, {_submodule(layer) for layer in self.layers}, _copy)
        if missing := [layer for layer in self.layers if layer not in responses]:
            raise InputError(f"Layer {missing[0]} of {self.name} does not run alike for all images. Leave it out.")
        return {layer: _channels_first(responses[layer].movedim(self._survey[layer][0], 0)) for layer in self.layers}

    def _submodules(self) -> dict[str, nn.Module]:
        return {name or WHOLE_MODULE: module for name, module in self.module.named_modules()}

    def _record(self, images: Tensor, names: set[str], keep: Callable[[Tensor], Any]) -> dict[str, Any]:
        """What ``keep`` makes of each call of the named submodules, in the order in which the calls end."""
        calls: list[tuple[str, int, Any]] = []
        counts: dict[str, int] = defaultdict(int)

        def hook(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
            if (tensor := _first_tensor(output)) is not None:
                counts[name] += 1
                calls.append((name, counts[name], keep(tensor)))

        with ExitStack() as stack, in_eval_mode(self), torch.no_grad():
            for name, module in self._submodules().items():
                if name in names:
                    stack.enter_context(module.register_forward_hook(partial(hook, name)))
            self._run(images)
        return {f"{name}#{number}" if counts[name] > 1 else name: kept for name, number, kept in calls}

    @cached_property
    def _survey(self) -> dict[str, tuple[int, tuple[int, ...]]]:
        """Each call's stimulus axis, and its shape without it: found by showing one image, then two."""
        size, names = self.stimulus_size, set(self._submodules())
        try:
            one, two = (self._record(torch.full((n, 3, size, size), 0.5), names, Tensor.size) for n in (1, 2))
        except (RuntimeError, AssertionError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.name} fails on RGB images of {size} x {size} px: {error}\nSet stimulus_size to the size "
                "that it takes, or give a preprocess that makes its input from (n, 3, size, size) in [0, 1]."
            ) from error
        survey = {}
        for call, shape in two.items():
            for axis in range(len(shape)):
                rest = (*shape[:axis], *shape[axis + 1 :])
                if shape[axis] == 2 and one.get(call) in ((*rest[:axis], 1, *rest[axis:]), rest):
                    survey[call] = (axis, rest)
                    break
        return survey


def _submodule(call: str) -> str:
    return call.partition("#")[0]


def _copy(output: Tensor) -> Tensor:
    """A copy, because a later in-place ReLU would overwrite the original."""
    return output.to("cpu", torch.float32, copy=True, memory_format=torch.contiguous_format)


def _first_tensor(output: Any) -> Tensor | None:
    if isinstance(output, Tensor):
        return output
    items = output.values() if isinstance(output, Mapping) else output if isinstance(output, list | tuple) else ()
    return next((tensor for item in items if (tensor := _first_tensor(item)) is not None), None)


def _channels_first(response: Tensor) -> Tensor:
    """Stimuli are square, so (n, side, side, other) is a map with its channels last, as in Swin."""
    is_channels_last = response.ndim == 4 and response.shape[1] == response.shape[2] != response.shape[3]
    return response.permute(0, 3, 1, 2) if is_channels_last else response


@contextmanager
def in_eval_mode(module: nn.Module) -> Iterator[None]:
    """Eval mode inside, and afterwards each submodule's own mode again."""
    in_training = [part for part in module.modules() if part.training]
    for part in in_training:
        part.training = False
    try:
        yield
    finally:
        for part in in_training:
            part.training = True
