"""What can be seen of an agent where the world is known: exact values, paths, value maps and rate maps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from whybrain.classic.action import planning
from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Arrows, Figure, Heatmap, Line, Mark, Panel, Points
from whybrain.data.environments import Arena, Environment, MarkovTask
from whybrain.data.environments.arena import DIRECTIONS
from whybrain.data.environments.grid import MOVES
from whybrain.experiments.navigation.drawing import arena_panel, path_line, square_of_places
from whybrain.metrics.information import kl_divergence
from whybrain.models.dqn.agent import QNetwork
from whybrain.probes.dqn.play import Episode

N_PATHS, N_UNITS, PLACES_ACROSS = 8, 12, 24
MAZE_CAPTION = (
    "Left: greedy paths. Right: the value of each place, max Q, which should rise toward the goal, with the greedy "
    "action as an arrow."
)
METRICS = {
    "q_error": "The largest difference from the exact Q-values, over all actions in the states that can be reached.",
    "best_return": "The return of the best policy, by dynamic programming.",
    "spatial_information_bits": "What a unit's activity says about place, in bits per unit of activity (Skaggs et al. "
    "1993): the median over the layer's units that are ever active. A unit that is alike everywhere has 0.",
}


def world_analysis(agent: QNetwork, environment: Environment, episodes: Sequence[Episode]) -> list[Result]:
    with environment.make_one() as env:
        world = getattr(env.unwrapped, "world", None)
    if isinstance(world, Arena) and episodes[0].states.ndim == 2:
        return _arena(agent, world, episodes[:N_PATHS])
    task = environment.task() if agent.form == "state" else None
    if task is None or task.n_states != agent.shape[0]:
        return []
    activity = _activity(agent, np.arange(task.n_states))
    values, reached = activity.pop("values").mean(1), planning.reachable(task)
    is_comparable = agent.discount < 1 and not agent.clip_rewards
    exact = [_against_planning(agent, task, values, reached, environment.step_limit())] if is_comparable else []
    if not hasattr(task, "cells"):
        return exact
    return [*exact, *_grid(agent.name, task, values, activity, reached, episodes[:N_PATHS])]


def _activity(agent: QNetwork, frames: Array) -> dict[str, Array]:
    """The hidden layers and the values, for an agent that has stood still with each frame in view."""
    activity = agent.activity(agent.encode(frames)[:, None].repeat(agent.n_frames, 1))
    return {name: responses for name, responses in activity.items() if name.startswith(("hidden", "values"))}


def _against_planning(agent: QNetwork, task: MarkovTask, values: Array, reached: Array, limit: int) -> Result:
    best = planning.value_iteration(task, agent.discount)
    best_return = planning.expected_return(task, np.eye(task.n_actions)[best.argmax(1)], limit)
    exact, learned = best[reached].ravel(), values[reached].ravel()
    error, ends = abs(learned - exact).max(), [exact.min(), exact.max()]
    marks: list[Mark] = [Line(ends, ends, "equal", style="dashed", colour="black"), Points(exact, learned)]
    caption = (
        "One dot for each action in each state that can be reached. Dots off the diagonal are usually actions that "
        "the agent has seldom tried: a higher model.epsilon brings them in."
    )
    figure = Figure(
        "exact", "Learned against exact values", caption, [Panel(marks, x="Q by dynamic programming", y="Learned Q")]
    )
    scores = [score("q_error", error, model=agent.name), score("best_return", best_return, model=agent.name)]
    summary = (
        f"The best policy earns {best_return:.4g}, and the learned Q-values are within {error:.2g} of the exact ones."
    )
    return Result(
        "", summary, score_table(scores), [figure], metrics={name: METRICS[name] for name in ("q_error", "best_return")}
    )


def _grid(
    name: str, task: Any, values: Array, activity: dict[str, Array], reached: Array, episodes: Sequence[Episode]
) -> list[Result]:
    """The key-and-door task has two sheets of states, which are drawn one above the other."""
    n_columns = task.cells.shape[1]
    inside = reached.reshape(-1, n_columns)
    axes: dict[str, Any] = {
        "x": "Column",
        "y": "Row" if task.n_states == task.cells.size else "Row (below: with the key)",
        "equal_scales": True,
    }
    paths = [_grid_path(episode.states, n_columns) for episode in episodes if episode.states.dtype != bool]
    floor = Heatmap(np.where(inside, -0.2, np.nan), limits=(-1, 1), diverging=True)  # pale blue
    (rows, columns), (down, right) = inside.nonzero(), MOVES[values[reached].argmax(1)].T
    value_map = Heatmap(np.where(inside, values.max(1).reshape(inside.shape), np.nan), "Value")
    panels = [Panel([floor, *paths], **axes), Panel([value_map, Arrows(columns, rows, right, down)], **axes)]
    maze = Result("", "", score_table([]), [Figure("maze", "Paths and values", MAZE_CAPTION, panels)])
    return [maze, _rate_maps(name, {layer: rates[reached] for layer, rates in activity.items()}, inside)]


def _grid_path(states: Array, n_columns: int) -> Line:
    """Broken where the animal jumps: from a cliff, or from one sheet to the other."""
    places = np.array(divmod(states, n_columns), float)
    rows, columns = np.insert(places, np.flatnonzero(abs(np.diff(places)).sum(0) > 1) + 1, np.nan, axis=1)
    return Line(columns, rows, colour=1, style="marked")


def _arena(agent: QNetwork, arena: Arena, episodes: Sequence[Episode]) -> list[Result]:
    """Everything is drawn in the animal's own frame, in which the landmarks stand still."""
    places, radius = square_of_places(arena, PLACES_ACROSS), arena.physics.radius_m
    inside = abs(places) < radius
    headings = DIRECTIONS if arena.observation == "pixels" else DIRECTIONS[:1]
    views = [
        _activity(agent, arena.observe(np.stack(np.broadcast_arrays(places[inside], heading, 0, 1), axis=1)))
        for heading in headings
    ]
    activity = {layer: np.mean([view[layer] for view in views], axis=0) for layer in views[0] if layer != "values"}
    values = np.array([view["values"].mean(1) for view in views])
    value_map, pull = np.full(places.shape, np.nan), np.zeros(places.shape, complex)
    value_map[inside], pull[inside] = values.max(2).mean(0), DIRECTIONS[values.argmax(2)].mean(0)
    at, pull = (each[::2, ::2][inside[::2, ::2]] for each in (places, pull))
    goals = {np.round(episode.states[0, 2] / episode.states[0, 3], 9) for episode in episodes}
    goal = goals.pop() if len(goals) == 1 else None
    paths = [path_line(episode.states[:, 0] / episode.states[:, 3]) for episode in episodes]
    heatmap = Heatmap(value_map, "Value", extent=(-radius, radius, -radius, radius))
    arrows = Arrows(at.real, at.imag, pull.real, pull.imag)
    panels = [arena_panel(arena, "", paths, goal), arena_panel(arena, "", [heatmap, arrows], goal)]
    caption = MAZE_CAPTION + " Maps are means over eight headings." * (len(headings) > 1)
    maze = Result("", "", score_table([]), [Figure("maze", "Paths and values", caption, panels)])
    return [maze, _rate_maps(agent.name, activity, inside)]


def spatial_information(rates: Array) -> Array:
    """Bits per unit of activity, for rates (n_places, n_units) at places that are equally likely."""
    shares = (rates / rates.sum(0, dtype=float)).T
    return kl_divergence(shares, np.full(len(rates), 1 / len(rates)))


def _rate_maps(name: str, activity: dict[str, Array], inside: Array) -> Result:
    scores, figures, arrays = [], [], {}
    for layer, rates in activity.items():
        maps = np.full((rates.shape[1], *inside.shape), np.nan, np.float32)
        maps[:, inside], active = rates.T, np.flatnonzero(rates.any(0))
        arrays[f"rate_maps/{layer}"] = maps
        if not len(active):
            scores.append(score("spatial_information_bits", np.nan, model=name, layer=layer, note="no unit is active"))
            continue
        bits = spatial_information(rates[:, active])
        scores.append(score("spatial_information_bits", np.median(bits), model=name, layer=layer))
        ranked = bits.argsort()[::-1][np.unique(np.linspace(0, len(bits) - 1, N_UNITS).astype(int))]
        panels = [
            Panel(
                [Heatmap(maps[active[at]], limits=(0, rates[:, active[at]].max()), rows=(), columns=())],
                title=f"unit {active[at]}: {bits[at]:.2f} bits",
                equal_scales=True,
            )
            for at in ranked
        ]
        caption = (
            "Each unit's activity at each place, from silent (dark) to its own peak (bright), as for a place cell. The "
            "units are evenly spaced from the most to the least informative about place."
        )
        figures.append(Figure(f"rate_maps_{layer}", f"Rate maps of {layer}", caption, panels, columns=6))
    meaning = {"spatial_information_bits": METRICS["spatial_information_bits"]}
    return Result("", "", score_table(scores), figures, metrics=meaning, arrays=arrays)
