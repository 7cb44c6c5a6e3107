"""One process's share of a batch, where several train together. Together they act as one process would."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, distributed

Rows = TypeVar("Rows", bound=Any)


class Share(NamedTuple):
    rank: int = 0
    n_processes: int = 1

    def of(self, rows: Rows) -> Rows:
        """This process's part of a whole batch's rows."""
        n_rows = len(rows) // self.n_processes
        return rows[self.rank * n_rows : (self.rank + 1) * n_rows]


WHOLE = Share()
current = ContextVar("share", default=WHOLE)  # ``fit`` sets it for the length of each training step


def per_image(draw: Callable[..., Tensor], shape: Sequence[int], **options: Any) -> Tensor:
    """``draw(shape)``, with images on the first axis. An image gets the same numbers however the batch is shared."""
    share = current.get()
    return share.of(draw((shape[0] * share.n_processes, *shape[1:]), **options))


def noise_like(values: Tensor, draw: Callable[..., Tensor] = torch.randn) -> Tensor:
    """Drawn on the CPU, so that a seed gives the same noise on every device."""
    return per_image(draw, values.shape, dtype=values.dtype).to(values.device)


def mean_over_processes(values: Tensor) -> Tensor:
    """Of a mean over this process's share, which makes it the mean over the batch. It works in place."""
    if (n_processes := current.get().n_processes) > 1:
        distributed.all_reduce(values)
        values /= n_processes
    return values
