"""Place cells grow from vision and self-motion, and keep working in the dark."""

from typing import Annotated

import numpy as np
from pydantic import Field

from whybrain.classic.navigation.place_learning import GrownCells, wander
from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Heatmap, Mark, Panel, Pictures, Points, Reference
from whybrain.data.environments import WaterMaze
from whybrain.data.environments.senses import first_person_view
from whybrain.experiments.means import mean_line, mean_score
from whybrain.experiments.navigation.drawing import arena_panel
from whybrain.experiments.ranges import Share

Seconds = Annotated[float, Field(ge=10, le=1200)]

N_BINS, N_WALKS, LIT_S = 14, 16, 30.0
SHOWN_NEAR = (0.4 + 0.4j, -0.5 + 0.1j, 0.1 - 0.6j)


def place_cells(
    exploration_s: Seconds = 400.0, dark_s: Seconds = 60.0, motion_noise: Share = 0.15, seed: int = 0
) -> Result:
    rng, arena, cells = np.random.default_rng(seed), WaterMaze(), GrownCells(motion_noise=motion_noise)
    n_exploring, n_lit, n_dark = (round(seconds / arena.step_s) for seconds in (exploration_s, LIT_S, dark_s))
    cells.grow(wander(arena, 1, n_exploring, rng)[:, 0], rng)
    paths = wander(arena, N_WALKS, n_lit + n_dark, rng)
    tracking = cells.track(paths, n_lit, rng)
    rates, places, phases = cells.rates(tracking), paths[1:], {"light": slice(n_lit), "dark": slice(n_lit, None)}

    inputs = {"vision and self-motion": rates, "vision alone": tracking.seen}
    errors = {name: abs(cells.decode(activity) - places).T for name, activity in inputs.items()}
    scores = [
        mean_score("position_error_m", own[:, steps].mean(1), model=name, phase=phase)
        for name, own in errors.items()
        for phase, steps in phases.items()
    ]
    maps = {phase: _rate_maps(places[steps].ravel(), np.concatenate(rates[steps])) for phase, steps in phases.items()}
    light, dark = (own[:, ~np.isnan(maps["light"][0] + maps["dark"][0])] for own in maps.values())
    similarity = np.diag(np.corrcoef(light, dark), len(light))
    scores += [score("field_correlation", np.median(similarity)), score("n_cells", len(light))]

    time_s = arena.step_s * np.arange(1, len(places) + 1)
    curves: list[Mark] = [
        *(mean_line(own, name.capitalize(), time_s) for name, own in errors.items()),
        Reference(LIT_S, "Lights off", axis="x"),
    ]
    views = first_person_view(np.array(SHOWN_NEAR), np.ones(len(SHOWN_NEAR)), 360).transpose(0, 3, 1, 2)
    overview = [
        Panel([Pictures(views, columns=1)], title="Views from three places"),
        arena_panel(arena, "Where cells were recruited", [Points(cells.birthplaces.real, cells.birthplaces.imag)]),
        Panel(curves, title="Position read from the cells", x="Time (s)", y="Error (m)"),
    ]
    shown = [abs(cells.birthplaces - place).argmin() for place in SHOWN_NEAR]
    fields = [
        arena_panel(
            arena, f"Cell {cell}, {phase}", [Heatmap(own[cell].reshape(N_BINS, -1), "Rate", extent=(-1, 1, -1, 1))]
        )
        for phase, own in maps.items()
        for cell in shown
    ]
    captions = (
        "In the dark, cells that only see fall silent. With self-motion they go on, with an error that slowly grows.",
        f"Mean rate by place, over {N_WALKS} new walks, each map on its own scale. In the dark a field is weaker "
        "and blurred, but stays put.",
    )
    return Result(
        "Growing place cells",
        f"A simulated rat explored for {exploration_s:g} s, and recruited a cell wherever the view was new. Each cell "
        "also learned the reading of a noisy path integrator (after Arleo & Gerstner 2000).",
        score_table(scores),
        [
            Figure("fields", "Place fields in light and dark", captions[1], fields),
            Figure("tracking", "Keeping track", captions[0], overview),
        ],
        metrics={
            "position_error_m": "The distance from the rat to the position decoded from its cells.",
            "field_correlation": "The correlation between a cell's rate maps in light and dark; the median over cells.",
            "n_cells": "How many cells were recruited.",
        },
    )


def _rate_maps(places: Array, rates: Array) -> Array:
    """(n_cells, N_BINS^2), row by row from the north-west; NaN where the rat never was."""
    row, column = (np.minimum((side + 1) * N_BINS / 2, N_BINS - 1).astype(int) for side in (-places.imag, places.real))
    totals, visits = np.zeros((N_BINS**2, rates.shape[1])), np.bincount(row * N_BINS + column, minlength=N_BINS**2)
    np.add.at(totals, row * N_BINS + column, rates)
    return totals.T / np.where(visits, visits, np.nan)
