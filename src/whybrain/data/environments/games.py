"""MinAtar and Atari, from their own packages, made to follow their published protocols."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium

from whybrain.core import InputError

MINATAR_MAX_STEPS = 10_000  # Seaquest can go on for ever
ATARI_MAX_STEPS = 27_000  # half an hour of play
ATARI_SKIP = 4


def register_games(name: str) -> None:
    """Register the family of games that the id ``name`` may belong to. Atari's older ids, as Pong-v4, do not say."""
    if name.startswith("MinAtar/") and "MinAtar/Breakout-v0" not in gymnasium.registry:
        _require(name, "minatar", ["minatar"])
        import_module("minatar.gym").register_envs()
    elif name.startswith("ALE/") or "NoFrameskip" in name:
        _require(name, "atari", ["ale_py", "cv2"])
    if ("/" not in name or name.startswith("ALE/")) and name not in gymnasium.registry and find_spec("ale_py"):
        ale = import_module("ale_py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)


def _require(name: str, extra: str, modules: list[str]) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(f"{name} needs more packages. Install them with: pip install 'whybrain[{extra}]'")


def family(spec: Any) -> str:
    """``minatar``, ``ale_py``, or whichever package an environment's spec comes from."""
    return str(spec.entry_point).partition(".")[0]


class MinAtar(gymnasium.Wrapper):
    """Makes an episode follow from its seed alone (Young & Tian 2019).

    The package lets an episode's last action stick to the next episode's first step.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.game = self.get_wrapper_attr("game")
        self.game.seed(0)  # from here on, the game and its sticky actions share one generator
        self.protocol = f"sticky actions {self.game.sticky_action_prob:g}"

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        if seed is not None:
            self.game.random.seed(seed)  # the same as making a new generator, and twenty times as quick
        self.game.last_action = 0
        return self.env.reset()


class Atari(gymnasium.wrappers.AtariPreprocessing):
    """Each action lasts four frames, and the brighter of the last two is seen, in grey at 84 px (Mnih et al. 2015).

    An episode is a whole game. Where actions do not stick, up to 30 idle frames vary its start.
    """

    def __init__(self, env: Any) -> None:
        sticky = env.unwrapped.ale.getFloat("repeat_action_probability")
        super().__init__(env, noop_max=0 if sticky else 30, frame_skip=ATARI_SKIP)
        starts = f"sticky actions {sticky:.3g}" if sticky else "no sticky actions, up to 30 no-ops"
        self.protocol = f"{starts}, {ATARI_SKIP} frames a step, all lives"
