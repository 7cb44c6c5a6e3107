"""The ``model`` settings of a deep Q-network."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from whybrain.core import InputError


def _findable(name: str) -> str:
    """A run's folder is made absolute, to be found again on resuming. ``timm:NAME`` stays as it is."""
    return str(path.absolute()) if (path := Path(name).expanduser()).exists() else name


ModelName = Annotated[str, AfterValidator(_findable)]
Share = Annotated[float, Field(ge=0, le=1)]

KINDS = ("state", "few_numbers", "vector", "grid", "pixels", "atari")
FEW = 4  # numbers in an observation

# fmt: off
DEFAULTS: dict[str, tuple[Any, ...]] = {
    #                     state     few_numbers vector      grid       pixels   atari
    "frames":             (100_000, 120_000,    250_000,    1_000_000, 100_000, 10_000_000),
    "n_envs":             (32,      32,         32,         32,        32,      16),
    "frames_per_step":    (256,     256,        256,        512,       256,     64),
    "warm_up_frames":     (1024,    1024,       1024,       5120,      1024,    20_000),
    "n_frames":           (1,       1,          1,          1,         1,       4),
    "clip_rewards":       (False,   False,      False,      False,     False,   True),
    "epsilon":            (0.1,     0.01,       0.03,       0.01,      0.03,    0.01),
    "exploration_frames": (30_000,  20_000,     20_000,     100_000,   20_000,  250_000),
    "replay_frames":      (100_000, 120_000,    100_000,    250_000,   100_000, 1_000_000),
    "batch_size":         (128,     128,        256,        256,       128,     64),
    "replay_ratio":       (6,       6,          8,          4,         4,       4),
    "first_n_steps":      (10,      5,          8,          5,         8,       5),
    "n_steps":            (1,       5,          2,          5,         5,       5),
    "target_frames":      (256,     256,        256,        2048,      256,     4000),
    "widths":             ((64, 64), (64, 64),  (128, 128), (128,),    (128,),  (512,)),
    "learning_rate":      (0.002,   0.002,      0.002,      0.001,     0.001,   0.0002),
    "fall_back":          (False,   True,       False,      False,     False,   False),
}
# fmt: on


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How an agent is built and taught. None stands for the default that suits its observations.

    A frame is one step of one copy of the environment.
    """

    # Experience
    frames: PositiveInt | None = None  # in all, where trainer.max_steps is not given
    n_envs: PositiveInt | None = None
    frames_per_step: PositiveInt | None = None  # played between bouts of learning
    warm_up_frames: NonNegativeInt | None = None  # played before the first
    n_frames: PositiveInt | None = None  # seen at once
    clip_rewards: bool | None = None  # learn from their signs alone
    demonstration: Path | None = None

    # Exploration
    policy: Literal["epsilon_greedy", "softmax"] = "epsilon_greedy"
    epsilon: Share | None = None  # it falls to this from 1
    temperature: PositiveFloat = 0.01  # of the softmax, in units of reward; it falls to this from 100 times as much
    exploration_frames: NonNegativeInt | None = None  # how long that fall takes
    longest_hold: PositiveInt = 50  # the most steps that an exploratory action lasts
    restless: bool = True  # explore harder while hardly any episode has found anything

    # Replay
    replay_frames: PositiveInt | None = None
    memory_gb: PositiveFloat = 10  # a larger replay is refused
    batch_size: PositiveInt | None = None
    replay_ratio: PositiveFloat | None = None  # transitions learned from, for each frame played
    prioritised: bool = False

    # Targets
    discount: Share = 0.99
    n_steps: PositiveInt | None = None  # rewards in a return
    first_n_steps: PositiveInt | None = None  # it falls from this; where only n_steps is given, it is constant
    cut_at_exploration: bool = True
    double: bool = False
    target_frames: PositiveInt | None = None  # between refreshes of the frozen network

    # The network
    widths: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] | None = None
    layer_norm: bool = True
    egocentric: bool = True  # also see a binary grid from where the agent is
    dueling: bool = True
    n_quantiles: PositiveInt = 1  # more make the head distributional
    encoder: ModelName | None = None  # a model to see through, as whybrain.load names it
    encoder_layer: str | None = None  # by default its last

    # Learning
    optimiser: Literal["adam", "rmsprop"] = "adam"
    learning_rate: PositiveFloat | None = None
    ramp: bool = True  # raise the rate at first, and lower it to 0 by the end
    loss: Literal["squared", "huber"] = "squared"
    fall_back: bool | None = None  # end with earlier weights if they clearly played better

    def suited_to(self, kind: str) -> Any:
        """This recipe, with the defaults for one of ``KINDS`` in place of each None."""
        defaults = {name: values[KINDS.index(kind)] for name, values in DEFAULTS.items()}
        defaults["first_n_steps"] = self.n_steps or defaults["first_n_steps"]
        defaults["exploration_frames"] = min(defaults["exploration_frames"], (self.frames or defaults["frames"]) // 3)
        recipe: Any = replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
        recipe = replace(recipe, frames_per_step=recipe.n_envs * math.ceil(recipe.frames_per_step / recipe.n_envs))
        if recipe.replay_frames < (least := recipe.n_envs * (recipe.n_frames + recipe.n_steps + 2)):
            raise InputError(f"model.replay_frames={recipe.replay_frames} is too few. Use {least} or more.")
        if self.encoder_layer and not self.encoder:
            raise InputError("model.encoder_layer needs a model.encoder, such as a VAE's run.")
        return recipe
