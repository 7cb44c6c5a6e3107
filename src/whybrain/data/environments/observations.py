"""Which of Gymnasium's spaces an agent can take, and the one form in which it gets each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces

from whybrain.core import Array, InputError

Form = Literal["state", "vector", "grid", "pixels"]

SMALLEST_IMAGE, SMALLEST_GRID, LARGEST_GRID = 20, 3, 32  # sides
MOST_CHANNELS, MOST_FEATURES = 16, 100_000


@dataclass(frozen=True)
class Frames:
    """The form of one observation. Images have their channels last.

    A ``state`` is one whole number below ``n_states``, a ``grid`` is a small boolean image such as MinAtar's,
    and whatever is neither those nor ``pixels`` is flattened into a ``vector``.
    """

    form: Form
    shape: tuple[int, ...]
    dtype: str
    low: Array
    high: Array
    convert: Callable[[Any], Any] | None = None  # needed unless the observation is a frame as it comes

    @property
    def n_states(self) -> int:
        return int(self.high) + 1 if self.form == "state" else 0


def frames_of(space: Space, name: str) -> Frames:
    """How to take the observations of the environment ``name``, or else why they cannot be taken."""
    if isinstance(space, spaces.Discrete) and space.n <= MOST_FEATURES:
        first = int(space.start)
        return Frames(
            "state", (), "int64", np.array(0), np.array(space.n - 1), (lambda at: at - first) if first else None
        )
    if isinstance(space, spaces.MultiBinary):
        space = spaces.Box(0, 1, space.shape, np.uint8)
    if isinstance(space, spaces.Box) and (image := _image(space)):
        return image
    if _is_small(space) and 0 < spaces.flatdim(space) <= MOST_FEATURES:
        flat: Any = spaces.flatten_space(space)
        is_flat = isinstance(space, spaces.Box) and len(space.shape) == 1
        return Frames(
            "vector", flat.shape, "float32", flat.low, flat.high, None if is_flat else partial(spaces.flatten, space)
        )
    raise InputError(
        f"The agent cannot take the observations of {name}: {str(space)[:200]}. It takes one image of up to "
        f"{MOST_CHANNELS} channels, or up to {MOST_FEATURES:,} numbers in Box, Discrete, MultiBinary and MultiDiscrete "
        "spaces, alone or in a Tuple or Dict. Register the environment with a wrapper that gives one of those."
    )


def n_actions_of(space: Space, name: str) -> int:
    if isinstance(space, spaces.Discrete):
        return int(space.n)
    kind = "continuous" if isinstance(space, spaces.Box) else "compound"
    raise InputError(
        f"{name} has {kind} actions, {space}, but a Q-network picks one action from a list. Use an environment "
        "with a Discrete action space, or register this one with a wrapper that lists the actions to choose from."
    )


def _image(space: spaces.Box) -> Frames | None:
    shape, convert = space.shape, None
    if len(shape) == 2:
        shape, convert = (*shape, 1), partial(np.expand_dims, axis=-1)
    elif len(shape) == 3 and shape[0] < min(shape[1:]):
        shape, convert = (*shape[1:], shape[0]), partial(np.transpose, axes=(1, 2, 0))
    if len(shape) != 3:
        return None
    low, high = np.array(space.low.min(), float), np.array(space.high.max(), float)
    if (
        space.dtype.kind != "f"
        and (low, high) == (0, 1)
        and SMALLEST_GRID <= min(shape[:2]) <= max(shape[:2]) <= LARGEST_GRID
    ):
        return Frames("grid", shape, "bool", low, high, convert)
    if min(shape[:2]) >= SMALLEST_IMAGE and shape[2] <= MOST_CHANNELS:
        return Frames("pixels", shape, "uint8" if space.dtype in (np.uint8, bool) else "float32", low, high, convert)
    return None


def _is_small(space: Space) -> bool:
    """Whether flattening it makes sense: it is made of numbers, and holds no image."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return all(map(_is_small, space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces))
    if isinstance(space, spaces.Box):
        return len(space.shape) < 2 or sorted(space.shape)[-2] < SMALLEST_IMAGE or math.prod(space.shape) <= 1024
    return isinstance(space, spaces.Discrete | spaces.MultiBinary | spaces.MultiDiscrete)
