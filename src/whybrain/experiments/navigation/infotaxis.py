"""Searching for an odour's source, in still air and in wind."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from whybrain.classic.navigation.infotaxis import Plume, Searches, after_a_hit, search
from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points
from whybrain.metrics.intervals import proportion_interval

STRATEGIES: tuple[Literal["infotaxis", "likeliest"], ...] = ("infotaxis", "likeliest")
RECENT_STEPS, LONG_STEPS = 2, 8


def infotaxis(
    still: Plume = Plume(),
    windy: Plume = Plume(size=35, emission=1.0, diffusivity=2.0, lifetime=100.0, wind=1.0),
    n_searches: Annotated[int, Field(ge=1, le=300)] = 30,
    max_steps: Annotated[int, Field(ge=10, le=5000)] = 300,
    seed: int = 0,
) -> Result:
    """In still air the source is anywhere. In wind it is far upwind, and the search begins with a hit."""
    rng, centre, downwind = np.random.default_rng(seed), (still.size // 2,) * 2, (4 * windy.size // 5, windy.size // 2)
    elsewhere = np.array([cell for cell in np.ndindex(still.size, still.size) if cell != centre])
    tasks: dict[str, tuple[Plume, Any, Array, Array | None]] = {
        "still air": (still, centre, rng.choice(elsewhere, n_searches), None),
        "wind": (
            windy,
            downwind,
            np.tile([windy.size // 7, windy.size // 2], (n_searches, 1)),
            after_a_hit(windy, downwind),
        ),
    }
    paths, curves, scores, steps = [], [], [], np.arange(max_steps + 1)
    for air, (plume, start, sources, prior) in tasks.items():
        runs = {name: search(plume, start, sources, rng, name, max_steps, prior) for name in STRATEGIES}
        for name, run in runs.items():
            scores.append(
                score("found", *map(float, proportion_interval(run.found.sum(), n_searches)), model=name, air=air)
            )
            scores.append(score("median_steps", np.median(run.steps), model=name, air=air))
        done = [Line(steps, (run.found & (run.steps <= steps[:, None])).mean(1), name) for name, run in runs.items()]
        curves.append(Panel(done, title=f"All searches, {air}", x="Steps", y="Share that found the source"))
        paths.append(_path_panel(f"One search, {air}", plume, runs["infotaxis"], sources))
    scores += _casting(runs["infotaxis"])
    caption = (
        "Top: one infotactic search in each air, with the wind from the north. Without hits the searcher circles in "
        "still air and casts across a wind; after one it surges upwind. Bottom: infotaxis against a searcher who "
        "heads for the likeliest cell."
    )
    return Result(
        "Infotaxis",
        "Simulated searchers looked for the source of an odour that they could sense only as rare hits, by moving "
        "wherever they expected to learn most (Vergassola, Villermaux & Shraiman 2007).",
        score_table(scores),
        [Figure("infotaxis", "Searching without a gradient", caption, [*paths, *curves], columns=2)],
        metrics={
            "found": f"The share of searches that reached the source within {max_steps} steps.",
            "median_steps": f"The median length of a search. One that failed counts as {max_steps}.",
            "upwind_moves": "The share of moves that go upwind.",
            "crosswind_moves": "The share of moves that go across the wind.",
        },
    )


def _casting(run: Searches) -> list[dict[str, Any]]:
    moves, steps = np.diff(run.paths, axis=1), np.arange(run.hits.shape[1] - 1)
    since_hit = steps - np.maximum.accumulate(steps * (run.hits[:, :-1] > 0), axis=1)
    scores = []
    for when, chosen in {
        "just after a hit": since_hit < RECENT_STEPS,
        "long after a hit": since_hit >= LONG_STEPS,
    }.items():
        made = moves[chosen & moves.any(2)]
        for metric, kind in {"upwind_moves": made[:, 0] < 0, "crosswind_moves": made[:, 0] == 0}.items():
            share, note = (kind.mean(), "") if len(made) else (np.nan, "no such moves")
            scores.append(score(metric, share, model="infotaxis", air="wind", when=when, note=note))
    return scores


def _path_panel(title: str, plume: Plume, run: Searches, sources: Array) -> Panel:
    shown = np.argsort(run.steps)[3 * len(sources) // 4]  # a longish one, so that its pattern shows
    row, column = run.paths[shown, : run.steps[shown] + 1].T
    up, hit = plume.size - 1 - row, run.hits[shown, : len(row)] > 0
    marks: list[Mark] = [
        Line(column, up, colour="grey"),
        Points(column[:1], up[:1], "Start", colour="black"),
        Points(column[hit], up[hit], "Hit", colour=4),
        Points(sources[shown, 1:], plume.size - 1 - sources[shown, :1], "Source", colour=2),
    ]
    limits: dict[str, Any] = dict.fromkeys(["x_limits", "y_limits"], (-1, plume.size))
    return Panel(marks, title=title, x="East (cells)", y="North (cells)", equal_scales=True, **limits)
