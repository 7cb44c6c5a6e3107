"""A guard against Q-learning's habit of losing, late in training, a policy that it had already found."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from whybrain.core import Array
from whybrain.metrics.intervals import mean_interval

N_EPISODES, N_LOOKS = 10, 6  # the looks are a tenth of training apart, and the last is at its end


class Fallback(nn.Module):
    """Keeps the weights that played best at any look. They replace the last ones only if they are clearly better.

    ``try_out`` gives the greedy returns of ``N_EPISODES`` episodes, from the same seeds each time.
    """

    returns: Tensor
    was_used: Tensor

    def __init__(self, network: nn.Module, try_out: Callable[[], Array]) -> None:
        super().__init__()
        self.best, self.try_out = copy.deepcopy(network).requires_grad_(False), try_out
        self.register_buffer("returns", torch.full((N_EPISODES,), torch.finfo(torch.float32).min))
        self.register_buffer("was_used", torch.tensor(False))

    def look(self, network: nn.Module, n_done: int, n_steps: int) -> None:
        """Call after each step of training."""
        if n_done not in {n_steps - back * n_steps // 10 for back in range(N_LOOKS)}:
            return
        returns, best = self.try_out(), self.returns.numpy(force=True).astype(float)
        self.was_used.fill_(False)
        if returns.mean() >= best.mean():
            self.best.load_state_dict(network.state_dict())
            self.returns.copy_(torch.from_numpy(returns))
        elif n_done == n_steps and mean_interval(best - returns).low > 0:
            network.load_state_dict(self.best.state_dict())
            self.was_used.fill_(True)
