"""Muon (Jordan et al. 2024): momentum whose step moves a layer's filters equally far in every direction.

``torch.optim.Muon`` takes matrices only, and iterates in bfloat16, which most CPUs have to emulate.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

MOMENTUM, SHORT_MOMENTUM = 0.9, 0.7
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # a x + b x^3 + c x^5 drives singular values in (0, 1] toward 1
N_ITERATIONS = 3


class Muon(torch.optim.Adam):
    """Muon for ``filters``, and Adam for the groups in ``others``."""

    betas = (0.9, 0.99)

    def __init__(self, filters: Iterable[Tensor], learning_rate: float, others: list[dict[str, Any]]) -> None:
        super().__init__([{"params": list(filters), "lr": learning_rate}, *others], betas=self.betas, fused=True)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        group = self.param_groups[0]
        for depth, parameter in enumerate(group["params"]):
            if parameter.grad is None:
                continue
            filters, gradient = parameter.view(len(parameter), -1), parameter.grad.flatten(1)
            parameter.grad = None  # so that Adam passes over it
            if not (state := self.state[parameter]):
                state.update(velocity=torch.zeros_like(filters), step=torch.zeros(()))  # Adam looks for a step
            self.move(filters, gradient, state["velocity"], group["lr"], depth)
        super().step()
        return loss

    def move(self, filters: Tensor, gradient: Tensor, velocity: Tensor, rate: float, depth: int) -> None:
        n_outputs, n_inputs = filters.shape
        filters.sub_(_direction(gradient, velocity, MOMENTUM), alpha=rate * max(1, n_outputs / n_inputs) ** 0.5)


class NormalisedMuon(Muon):
    """For filters that each feed a normalisation. That ignores their length, so a step is made an angle.

    The first of ``filters`` see pixels, and follow plain momentum. Equal steps in every direction would fill
    them with the directions that images lack, and hide the oriented filters that they learn.
    """

    betas = (0.8, 0.95)

    def move(self, filters: Tensor, gradient: Tensor, velocity: Tensor, rate: float, depth: int) -> None:
        if depth:
            direction = _direction(gradient, velocity, SHORT_MOMENTUM)
            filters.mul_(len(filters) ** 0.5 / filters.norm())
        else:
            direction = functional.normalize(velocity.mul_(MOMENTUM).add_(gradient))
            functional.normalize(filters, out=filters)
        filters.sub_(direction, alpha=rate)


def _direction(gradient: Tensor, velocity: Tensor, momentum: float) -> Tensor:
    velocity.mul_(momentum).add_(gradient)
    return orthogonalise(gradient.add(velocity, alpha=momentum))


def orthogonalise(matrix: Tensor) -> Tensor:
    """``matrix`` with the same singular vectors, and its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T.contiguous()
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    steps: list[Tensor] = []
    # Each iteration is a polynomial in the small Gram matrix, so the wide one is multiplied only once.
    for iteration in range(N_ITERATIONS):
        if iteration:
            gram = steps[-1] @ gram @ steps[-1]
        steps.append(torch.addmm(gram, gram, gram, beta=b, alpha=c))
        steps[-1].diagonal().add_(a)
    return torch.linalg.multi_dot([*reversed(steps), matrix])
