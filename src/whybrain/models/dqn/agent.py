"""An agent that acts on learned values (Watkins 1989; Mnih et al. 2015).

Q(s, a) is the discounted reward to expect from taking action a in situation s and acting well from then on.
One network gives it for every action, so acting well is taking the largest. With several quantiles, it gives
the distribution of that return (Dabney et al. 2018), and Q is their mean.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from whybrain.core import Array, InputError
from whybrain.data.images import MID_GREY
from whybrain.models.dqn.network import Standardise, Values, hidden_layers
from whybrain.models.kinds import kind_named
from whybrain.models.layers import Layers
from whybrain.models.preprocessing import in_grey
from whybrain.models.seeding import seeded

LATENT_GRID = 4  # an encoder's larger maps are averaged down to this many places a side


class QNetwork(Layers):
    """Layers ``conv1``, ... where it sees pixels, then ``hidden1``, ..., then ``values``.

    Args:
        environment: the fields of the ``Environment`` that it was built for.
        form: of the frames that its layers take: ``state``, ``vector``, ``grid`` or ``pixels``.
        shape: of one such frame, or (n_states,).
        bounds: the darkest and the brightest value of the environment's pixels, if it has any.
        centre: subtracted from vectors and pixels, which are then divided by ``spread``.
        body: the channel of a grid that shows the agent itself.
        encoder: the ``kind``, ``init`` and ``layer`` of a frozen model whose response to the environment's
            pixels is the frame.
    """

    kind = "dqn"

    def __init__(
        self,
        *,
        environment: dict[str, Any],
        form: str,
        shape: Sequence[int],
        n_actions: int,
        n_frames: int = 1,
        bounds: Sequence[float] = (0, 255),
        centre: Sequence[float] = (0,),
        spread: Sequence[float] = (1,),
        body: int | None = None,
        widths: Sequence[int] = (64, 64),
        layer_norm: bool = True,
        dueling: bool = False,
        n_quantiles: int = 1,
        value_scale: float = 1.0,
        discount: float = 0.99,
        clip_rewards: bool = False,
        encoder: dict[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        init = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        with seeded(seed):
            layers = hidden_layers(form, shape, n_frames, widths, layer_norm, Standardise(centre, spread), body)
            layers["values"] = Values(widths[-1], n_actions, n_quantiles, dueling, value_scale)
        frozen = _frozen(**encoder) if encoder else None
        size = frozen.stimulus_size if frozen else min(shape[:2]) if form == "pixels" else 1
        super().__init__(nn.Sequential(layers), preprocess=self._observe, stimulus_size=size, name=self.kind)
        self._chosen = [name for name in layers if name.startswith(("conv", "hidden"))]
        self.init, self.encoder = init, frozen
        self.form, self.shape, self.n_frames, self.bounds = form, tuple(shape), n_frames, bounds
        self.n_actions, self.discount, self.clip_rewards = n_actions, discount, clip_rewards

    @property
    def sees_images(self) -> bool:
        return self.form == "pixels" or self.encoder is not None

    @property
    def is_small(self) -> bool:
        """Whether a GPU, or even a second thread, would cost it more than it saves."""
        return not self.sees_images

    def encode(self, frames: Array) -> Array:
        """The environment's frames, (n_frames, ...), as the layers take them."""
        return frames if self.encoder is None else latents(self.encoder, as_images(frames, self.bounds)).numpy()

    @torch.no_grad()
    def values(self, observations: Array) -> Array:
        """Q for stacks of encoded frames: (n_observations, n_frames, ...) -> (n_observations, n_actions)."""
        return self.module(self._on_device(observations)).numpy(force=True).mean(1)

    @torch.no_grad()
    def activity(self, observations: Array) -> dict[str, Array]:
        """Each layer's response to such stacks."""
        responses, passing = {}, self._on_device(observations)
        for name, layer in self.module.named_children():
            passing = layer(passing)
            responses[name] = passing.numpy(force=True)
        return responses

    def represent(self, images: Tensor) -> dict[str, Tensor]:
        if not self.sees_images:
            raise InputError(
                f"{self.name} plays {self.init['environment']['id']}, whose observations are not pictures, so it "
                "cannot be shown stimuli. Probe an agent that sees pixels, as in env.id=whybrain/FlyHeatMazePixels-v0."
            )
        return super().represent(images)

    def _on_device(self, observations: Array) -> Tensor:
        return torch.from_numpy(observations).to(self.module[-1].weight.device)  # type: ignore[index]

    def _observe(self, images: Tensor) -> Tensor:
        """Stimuli as still scenes, padded to the agent's field of view."""
        if self.encoder is not None:
            frames = latents(self.encoder, images).to(images)
        elif self.form == "pixels":
            height, width, n_channels = self.shape
            if n_channels != 3:
                images = in_grey(images)
            down, across = height - self.stimulus_size, width - self.stimulus_size
            images = functional.pad(images, (across // 2, -(-across // 2), down // 2, -(-down // 2)), value=MID_GREY)
            darkest, brightest = self.bounds
            frames = darkest + (brightest - darkest) * images.expand(-1, n_channels, -1, -1).movedim(1, -1)
        else:  # blanks, which serve only to list the layers
            shape, dtype = {"state": ((), torch.long), "grid": (self.shape, torch.bool)}.get(
                self.form, (self.shape, None)
            )
            frames = images.new_zeros(len(images), *shape, dtype=dtype)
        return frames.unsqueeze(1).repeat_interleave(self.n_frames, 1)


def as_images(frames: Array, bounds: Sequence[float]) -> Tensor:
    """Frames of pixels as images (n_frames, n_channels, height, width) in [0, 1]."""
    darkest, brightest = bounds
    return ((torch.from_numpy(frames).float().movedim(-1, 1) - darkest) / (brightest - darkest)).clamp(0, 1)


def latents(encoder: Layers, images: Tensor) -> Tensor:
    """The response of the encoder's last chosen layer, (n_images, n_features)."""
    response = encoder.represent(images)[encoder.layers[-1]]
    if response.ndim == 4:
        response = functional.adaptive_avg_pool2d(response, min(LATENT_GRID, response.shape[-1]))
    return response.flatten(1)


def _frozen(kind: str, init: dict[str, Any], layer: str) -> Any:
    encoder: Any = kind_named(kind)(**init).eval().requires_grad_(False)
    encoder.select([layer])
    return encoder
