"""Simulated rats learn the Morris water maze from place cells."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from whybrain.classic.navigation import maze, rules
from whybrain.core import Result, choose, score_table
from whybrain.core.figures import Figure, Heatmap, Mark, Panel, Reference
from whybrain.data.environments import WaterMaze
from whybrain.experiments.fit.trials import NO_TABLE, OptionalTable
from whybrain.experiments.means import mean_bars, mean_line, mean_score
from whybrain.experiments.navigation.drawing import arena_panel, arrow_map, path_line, square_of_places
from whybrain.experiments.navigation.real_rats import LONGEST_S, MOST_TRIALS, RAT_METRICS, compare_with_rats, read_rats
from whybrain.experiments.ranges import Animals

TRIALS_PER_DAY = 4
RULES: dict[str, Any] = {
    "actor_critic": rules.ActorCritic,
    "sarsa": rules.Sarsa,
    "spiking": rules.Spiking,
    "coordinates": rules.Coordinates,
}


@dataclass(frozen=True)
class RuleSettings:
    """The ``rule.*`` settings: a rule by name, and changes to its defaults, such as ``rule.set.discount``."""

    name: Literal["actor_critic", "sarsa", "spiking", "coordinates"] = "actor_critic"
    set: dict[str, FiniteFloat] = field(default_factory=dict)

    def make(self) -> rules.Rule:
        kind = RULES[self.name]
        for name in self.set:
            choose(f"setting of the {self.name} rule called", name, kind._fields)
        return kind(**{name: type(kind._field_defaults[name])(value) for name, value in self.set.items()})


def water_maze(
    rule: RuleSettings = RuleSettings(),
    n_rats: Animals = 100,
    n_trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)] = 28,
    platform_m: tuple[float, float] = WaterMaze.platform_m,
    time_limit_s: Annotated[float, Field(ge=1, le=LONGEST_S)] | None = None,
    data: OptionalTable = NO_TABLE,
    seed: int = 0,
) -> Result:
    """``data.path`` may give real rats: ``rat``, ``trial``, ``duration_s``, and ``set`` where ids repeat.

    The time limit is then by default their longest trial, and otherwise 120 s.
    """
    notes: list[str] = []
    real = read_rats(data, notes) if data.given else None
    limit_s = time_limit_s or (WaterMaze.time_limit_s if real is None else float(np.ceil(real.max(axis=None))))
    n_trials = max(n_trials, 0 if real is None else int(real.columns.max()))
    pool, learning = WaterMaze(platform_m=platform_m, time_limit_s=limit_s), rule.make()
    run = maze.train([pool] * n_trials, learning, n_rats, np.random.default_rng(seed))

    days = np.split(run.latency_s, range(TRIALS_PER_DAY, n_trials, TRIALS_PER_DAY), axis=1)
    scores = [mean_score("latency_s", own.mean(1), model=rule.name, day=day) for day, own in enumerate(days, 1)]
    curves: list[Mark] = [mean_line(run.latency_s, "Simulated rats"), Reference(limit_s, "Time limit")]
    summary = (
        f"{n_rats} simulated rats learned to find a hidden platform from {pool.n_cells} place cells, by the "
        f"{rule.name} rule. Their mean latency went from {days[0].mean():.0f} s on the first day to "
        f"{days[-1].mean():.0f} s on the last."
    )
    if real is not None:
        points, fit = compare_with_rats(real.clip(upper=limit_s), run, limit_s, rule.name)
        curves, scores = [*curves, points], [*fit, *scores]
        summary += f" Over the trials of {len(real)} real rats, the two mean curves differ by {fit[0]['value']:.1f} s."
        notes.append(f"Both groups are cut off at {limit_s:g} s. Nothing was fitted to the real rats.")
    latencies = Panel(curves, x="Trial", y="Time to the platform (s)", y_limits=(0, 1.05 * limit_s))
    return Result(
        "The water maze",
        summary,
        score_table(scores),
        [
            Figure("latency", "Escape latency", "Means over rats, with 95% intervals.", [latencies]),
            _maps(pool, learning, run),
        ],
        metrics={"latency_s": f"The mean time to reach the platform over a day of {TRIALS_PER_DAY} trials."}
        | ({} if real is None else RAT_METRICS),
        notes=notes or ["All of this is simulated. Give data.path= to draw real rats beside it."],
        arrays={"latency_s": run.latency_s},
    )


def _maps(pool: WaterMaze, rule: rules.Rule, run: maze.Training) -> Figure:
    goal, n_trials = run.starts[0, 0, 2], run.starts.shape[1]
    panels = [
        arena_panel(pool, f"One rat, trial {trial + 1}", [path_line(run.paths[0, trial])], goal)
        for trial in dict.fromkeys([0, n_trials // 4, n_trials - 1])
    ]
    panels.append(arena_panel(pool, "That rat's directions", [arrow_map(pool, rule, run.weights[:1])], goal))
    panels.append(arena_panel(pool, "All rats' mean directions", [arrow_map(pool, rule, run.weights)], goal))
    if isinstance(rule, rules.ActorCritic):
        places = square_of_places(pool, 41)
        values = maze.critic_values(pool, run.weights, places.ravel()).mean(0).reshape(places.shape)
        heat = Heatmap(np.where(abs(places) <= 1, values, np.nan), "Value", extent=(-1, 1, -1, 1))
        panels.append(arena_panel(pool, "The critic's values", [heat], goal))
    caption = (
        "The pool from above, with the platform in black. Arrows show the mean choice at each place after training."
    )
    return Figure("maps", "Paths and what was learned", caption, panels)


def moving_platform(n_days: Annotated[int, Field(ge=2, le=100)] = 8, n_rats: Animals = 40, seed: int = 0) -> Result:
    rng = np.random.default_rng(seed)
    places = 0.55 * np.exp(2.4j * np.arange(n_days))  # the golden angle, so that no place comes round again
    daily = [WaterMaze(platform_m=(place.real, place.imag)) for place in places]
    schedules = {
        "A new place every day": [pool for pool in daily for _ in range(TRIALS_PER_DAY)],
        "Moved for the last day": [daily[0]] * (n_days - 1) * TRIALS_PER_DAY + [daily[1]] * TRIALS_PER_DAY,
    }
    panels, scores, latencies = [], [], {}
    for title, pools in schedules.items():
        for name in ("actor_critic", "coordinates"):
            latencies[title, name] = maze.train(pools, RULES[name](), n_rats, rng).latency_s
        curves = [mean_line(own, name) for (schedule, name), own in latencies.items() if schedule == title]
        moves = [Reference(trial + 0.5, axis="x") for trial in range(1, len(pools)) if pools[trial] != pools[trial - 1]]
        panels.append(Panel([*curves, *moves], title=title, x="Trial", y="Time to the platform (s)"))
    bars = []
    for name in ("actor_critic", "coordinates"):
        late = latencies["A new place every day", name].reshape(n_rats, n_days, -1)[:, n_days // 2 :].mean(1)
        moved = latencies["Moved for the last day", name]
        bars.append(mean_bars([str(trial + 1) for trial in range(TRIALS_PER_DAY)], list(late.T), name))
        scores.append(mean_score("one_trial_saving_s", late[:, 0] - late[:, 1], model=name))
        slower = moved[:, -TRIALS_PER_DAY:].mean(1) - moved[:, :TRIALS_PER_DAY].mean(1)
        scores.append(mean_score("perseveration_s", slower, model=name))
    panels.append(Panel(bars, title="Within the later days", x="Trial of the day", y="Time to the platform (s)"))
    caption = (
        "Vertical lines mark moves of the platform. A learned route (actor_critic) leads to the old place, while a "
        "map (coordinates) serves any place. Right: the later days of the left panel, averaged."
    )
    return Result(
        "A platform that moves",
        "Real rats learn a new platform in one trial. An actor-critic cannot, and keeps returning to the old one. A "
        "model that learns coordinates from self-motion, and remembers the goal's, can (Foster, Morris & Dayan 2000).",
        score_table(scores),
        [Figure("moving_platform", "Routes against maps (simulated)", caption, panels)],
        metrics={
            "one_trial_saving_s": "How much faster the second trial at a new place is than the first, on later days.",
            "perseveration_s": "How much slower the day after a first move is than the very first day.",
        },
    )
