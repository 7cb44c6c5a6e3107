"""Simulated flies find a cool tile by the panorama around them."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from whybrain.classic.navigation import maze
from whybrain.classic.navigation.rules import Sarsa
from whybrain.core import Result, score_table
from whybrain.core.figures import Figure, Mark, Panel, Reference
from whybrain.data.environments import FlyHeatMaze
from whybrain.experiments.means import mean_bars, mean_line, mean_score
from whybrain.experiments.navigation.drawing import arena_panel, arrow_map, path_line
from whybrain.experiments.ranges import Animals, Rate, Size

PROBE_S = 60.0


def heat_maze(
    learning_rate: Rate = 0.02,
    inverse_temperature: Size = 0.6,
    n_trials: Annotated[int, Field(ge=2, le=200)] = 10,
    n_flies: Animals = 100,
    seed: int = 0,
) -> Result:
    rng, rule = np.random.default_rng(seed), Sarsa(learning_rate, 0.98, 0.95, inverse_temperature)
    curves, scores, quadrant, maps = [], [], {}, []
    for arena in (FlyHeatMaze(), FlyHeatMaze(panorama="uncoupled"), FlyHeatMaze(panorama="dark")):
        probe = replace(arena, time_limit_s=PROBE_S, cool_tile=False)
        run = maze.train([arena] * n_trials + [probe], rule, n_flies, rng)
        # Turned so that the tile would be to the north-east.
        searches = np.array([run.paths[fly, n_trials] for fly in range(n_flies)])
        searches *= arena.cool_tile_m / run.starts[:, -1, 2:3]
        quadrant[arena.panorama] = ((searches.real > 0) & (searches.imag > 0)).mean(1)
        curves.append(mean_line(run.latency_s[:, :-1], arena.panorama.capitalize(), style="marked"))
        scores += [
            mean_score("first_latency_s", run.latency_s[:, 0], panorama=arena.panorama),
            mean_score("last_latency_s", run.latency_s[:, -2], panorama=arena.panorama),
            mean_score("probe_quadrant", quadrant[arena.panorama], panorama=arena.panorama),
        ]
        if arena.panorama == "coupled":
            paths = [path_line(path, style="faint", colour=0) for path in searches[:15]]
            maps = [
                arena_panel(arena, "Coupled: searches with no cool tile", paths, arena.cool_tile_m),
                arena_panel(
                    arena, "Coupled: mean directions", [arrow_map(arena, rule, run.weights)], arena.cool_tile_m
                ),
            ]
    probes: list[Mark] = [mean_bars(list(quadrant), list(quadrant.values())), Reference(0.25, "Chance")]
    panels = [
        Panel(curves, title="Training", x="Trial", y="Time to the cool tile (s)"),
        Panel(probes, title="With no cool tile", x="Panorama", y="Share of time in the tile's quadrant"),
        *maps,
    ]
    caption = (
        "The cool tile moves a quarter turn between trials. Flies can learn where it is only when the panorama "
        "turns with it. The maps are drawn in the panorama's frame, with the tile's place in black."
    )
    return Result(
        "The fly heat maze",
        f"{n_flies} simulated flies in each group learned by SARSA(lambda) to escape a hot floor, in the task of "
        "Ofstad, Zuker & Reiser (2011). Their place cells and actions were anchored to the panorama.",
        score_table(scores),
        [Figure("heat_maze", "Place learning in flies", caption, panels, columns=2)],
        metrics={
            "first_latency_s": "The time to reach the cool tile on the first trial.",
            "last_latency_s": "The same on the last trial.",
            "probe_quadrant": f"The share of a {PROBE_S:g} s probe spent in the quadrant where the tile was due.",
        },
    )
