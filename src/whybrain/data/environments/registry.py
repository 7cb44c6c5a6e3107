"""The worlds' Gymnasium ids, and the setting that names any Gymnasium environment."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import gymnasium
from gymnasium.vector import VectorEnv
from pydantic import BeforeValidator

from whybrain.core import InputError, choose
from whybrain.data.environments.arena import FlyHeatMaze, WaterMaze
from whybrain.data.environments.games import ATARI_MAX_STEPS, MINATAR_MAX_STEPS, Atari, MinAtar, family, register_games
from whybrain.data.environments.grid import GridWorld, cliff, jump_grid
from whybrain.data.environments.markov import MarkovTask, junction_maze, random_walk
from whybrain.data.environments.tasks import Conditioning, KeyDoor
from whybrain.data.environments.world import World, WorldEnv, WorldVectorEnv

DEFAULT_MAX_STEPS = 1000  # for an environment that sets no limit of its own

# name -> (what makes the world, the steps after which an episode is cut off)
WORLDS: dict[str, tuple[Callable[..., World], int]] = {
    "GridWorld": (GridWorld, 10_000),
    "JumpGrid": (jump_grid, 100),
    "Cliff": (cliff, 200),
    "RandomWalk": (random_walk, 1000),
    "JunctionMaze": (junction_maze, 10),
    "KeyDoor": (KeyDoor, 200),
    "Conditioning": (Conditioning, 200),
    "WaterMaze": (WaterMaze, WaterMaze().max_steps),
    "WaterMazePixels": (partial(WaterMaze, observation="pixels"), WaterMaze().max_steps),
    "FlyHeatMaze": (FlyHeatMaze, FlyHeatMaze().max_steps),
    "FlyHeatMazePixels": (partial(FlyHeatMaze, observation="pixels"), FlyHeatMaze().max_steps),
}


def register_worlds() -> None:
    for name, (_, max_steps) in WORLDS.items():
        gymnasium.register(
            f"whybrain/{name}-v0",
            entry_point=f"{__name__}:one_animal",
            vector_entry_point=f"{__name__}:many_animals",
            max_episode_steps=max_steps,
            kwargs={"name": name},
        )


def one_animal(name: str, render_mode: str | None = None, **options: Any) -> WorldEnv:
    return WorldEnv(_world(name, options), render_mode)


def many_animals(
    name: str, num_envs: int, max_episode_steps: int, render_mode: str | None = None, **options: Any
) -> WorldVectorEnv:
    return WorldVectorEnv(_world(name, options), num_envs, max_episode_steps, render_mode)


def _world(name: str, options: dict[str, Any]) -> World:
    if "time_limit_s" in options:
        raise InputError("Gymnasium sets the time limit: give env.max_steps (max_episode_steps), not time_limit_s.")
    return WORLDS[name][0](**options)


def _as_it_reads(option: Any) -> Any:
    """Options have no declared types, so typed text that reads as a number, a truth or a list is one."""
    with suppress(TypeError, ValueError):
        return json.loads(option.lower() if option in ("True", "False") else option)
    return option


Options = dict[str, Annotated[Any, BeforeValidator(_as_it_reads)]]


@dataclass(frozen=True)
class Environment:
    """A Gymnasium environment by its ``id``. ``module:Name-v0`` imports the module that registers it."""

    id: str = "whybrain/Cliff-v0"
    options: Options = field(default_factory=dict)  # given to the environment's constructor
    max_steps: int | None = None  # by default the environment's own limit, or else 1000

    def __post_init__(self) -> None:
        if self.max_steps is not None and self.max_steps < 1:
            raise InputError(f"env.max_steps must be at least 1, not {self.max_steps}.")

    def step_limit(self) -> int:
        if self.max_steps:
            return self.max_steps
        spec = self._spec()
        for_games = {"minatar": MINATAR_MAX_STEPS, "ale_py": ATARI_MAX_STEPS}
        return spec.max_episode_steps or for_games.get(family(spec), DEFAULT_MAX_STEPS)

    def make(self, n_animals: int) -> VectorEnv:
        """``n_animals`` copies, whose episodes all end."""
        self.make_one().close()  # names any mistake
        spec = self._spec()
        # Another package's own vector environment may reset in another way than on the step after an episode's last.
        mode = None if family(spec) == "whybrain" and not spec.additional_wrappers else "sync"
        return gymnasium.make_vec(spec, n_animals, mode, max_episode_steps=self.step_limit(), **self.options)

    def make_one(self, **more_options: Any) -> gymnasium.Env:
        """One copy, whose episodes are not cut off. Atari gets the standard preprocessing, unless it has wrappers."""
        spec, options = self._spec(), self.options | more_options
        make: Callable[..., gymnasium.Env] = partial(
            gymnasium.make, spec, max_episode_steps=-1, disable_env_checker=True
        )
        try:
            if (
                family(spec) == "ale_py"
                and (spec.kwargs | options).get("obs_type") != "ram"
                and not spec.additional_wrappers
            ):
                return Atari(make(**{"frameskip": 1, "obs_type": "grayscale"} | options))
            return MinAtar(make(**options)) if family(spec) == "minatar" else make(**options)
        except InputError:
            raise
        except (gymnasium.error.Error, ImportError, TypeError, KeyError, ValueError) as error:
            raise InputError(f"Cannot make the environment {self.id} with options {self.options}: {error}") from error

    @property
    def is_atari(self) -> bool:
        return family(self._spec()) == "ale_py"

    def task(self) -> MarkovTask | None:
        """Its table of transitions, where it has one: ours, or a ``P`` as in Gymnasium's toy worlds."""
        if self._spec().additional_wrappers:  # they may change what the table says
            return None
        with self.make_one() as wrapped:
            env: Any = wrapped.unwrapped
        if isinstance(env, WorldEnv):
            return env.world if isinstance(env.world, MarkovTask) else None
        if hasattr(env, "P") and hasattr(env, "initial_state_distrib"):
            return MarkovTask(env.P, env.initial_state_distrib)
        return None

    def _spec(self) -> Any:
        module, _, name = self.id.rpartition(":")
        try:
            register_games(name)
            if module:
                import_module(module)
        except (ImportError, TypeError) as error:
            raise InputError(f"Cannot import what {self.id} needs: {error}. Is its folder on PYTHONPATH?") from error
        return gymnasium.registry[choose("environment", name, gymnasium.registry)]
