"""Adam (Kingma & Ba 2015) for networks so small that torch's checks at each step cost more than the step."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

CONSTANTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "amsgrad": False, "maximize": False}


class LeanAdam(torch.optim.Optimizer):
    """torch's fused kernel, called directly. Every parameter must have a gradient."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float, epsilon: float) -> None:
        super().__init__(parameters, {"lr": learning_rate, "eps": epsilon, "fused": True})
        for parameter in self.param_groups[0]["params"]:
            moments = {name: torch.zeros_like(parameter) for name in ("mean", "square")}
            self.state[parameter] = moments | {"step": parameter.new_zeros(())}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        parameters = group["params"]
        states = [self.state[parameter] for parameter in parameters]
        means, squares, steps = ([state[name] for state in states] for name in ("mean", "square", "step"))
        gradients = [parameter.grad for parameter in parameters]
        adam(
            parameters, gradients, means, squares, [], steps, fused=True, lr=group["lr"], eps=group["eps"], **CONSTANTS
        )
