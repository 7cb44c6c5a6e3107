"""Planning and tabular learning, on any Gymnasium environment with discrete states and actions."""

from collections.abc import Callable
from contextlib import closing
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from whybrain.classic.action import planning
from whybrain.classic.action.tabular import (
    Dyna,
    Fixed,
    Learner,
    MonteCarlo,
    QLearning,
    Sarsa,
    TDLambda,
    run_episodes,
    table_shape,
)
from whybrain.classic.policies import RANDOM, Policy, annealed
from whybrain.core import Array, InputError, Result, score, score_table
from whybrain.core.figures import Arrows, Figure, Heatmap, Mark, Panel, Points, Reference
from whybrain.data.environments import Environment, GridWorld, MarkovTask, WorldVectorEnv
from whybrain.data.environments.grid import MOVES
from whybrain.data.environments.markov import chain, junction_maze
from whybrain.experiments.means import mean_bars, mean_line, mean_score
from whybrain.experiments.ranges import Animals, Rate, Share, Size

Method = Literal["monte_carlo", "sarsa", "sarsa_lambda", "q_learning", "dyna"]
Episodes = Annotated[int, Field(ge=5, le=100_000)]
Replays = Annotated[int, Field(ge=0, le=1000)]

N_TEST_EPISODES = 20
MOST_NUMBERED_CELLS = 60
ON_GRIDS = "On a grid, an arrow is a best action, and a white cell is one in which no animal ever acts."


def dynamic_programming(env: Environment = Environment("whybrain/JumpGrid-v0"), discount: Rate = 0.9) -> Result:
    task = _task(env)
    chance = RANDOM.probabilities(np.zeros((task.n_states, task.n_actions)))
    values = {
        "random policy": planning.action_values(task, planning.evaluate_policy(task, chance, discount), discount),
        "value iteration": planning.value_iteration(task, discount),
        "policy iteration": planning.policy_iteration(task, discount),
    }
    states = {name: q.mean(1) if name == "random policy" else q.max(1) for name, q in values.items()}
    panels = [
        _value_panel(task, name.capitalize(), states[name], None if name == "random policy" else q)
        for name, q in values.items()
    ]
    caption = f"Each state's value when acting at random, and at best, on which both methods must agree. {ON_GRIDS}"
    return Result(
        "Dynamic programming",
        f"The exact values of {env.id}, worked out from its table of transitions with a discount of {discount:g}.",
        score_table(score("start_value", task.start_probability @ v, model=name) for name, v in states.items()),
        [Figure("values", "State values", caption, panels)],
        metrics={"start_value": "The discounted reward expected from the start of an episode."},
        arrays={"best_action_values": values["value iteration"]},
    )


def prediction(
    env: Environment = Environment("whybrain/RandomWalk-v0"),
    trace_decays: tuple[Share, ...] = (0.0, 0.5, 0.9),
    learning_rate: Rate = 0.05,
    discount: Rate = 1.0,
    n_episodes: Episodes = 200,
    n_animals: Animals = 50,
    seed: int = 0,
) -> Result:
    """Learn the values of acting at random, by TD(lambda) for each of ``trace_decays`` and by Monte Carlo."""
    rng, task = np.random.default_rng(seed), _task(env)
    exact = planning.evaluate_policy(task, np.full((task.n_states, task.n_actions), 1 / task.n_actions), discount)
    curves, estimates, scores = [], [], []
    with closing(env.make(n_animals)) as envs:
        shape, occupied = table_shape(envs), planning.reachable(task)
        learners: dict[str, TDLambda | MonteCarlo] = {
            f"TD({decay:g})": TDLambda(shape, learning_rate, discount, decay) for decay in trace_decays
        }
        learners["Monte Carlo"] = MonteCarlo(shape, 0, discount)
        for name, learner in learners.items():

            def error(learner: TDLambda | MonteCarlo = learner) -> Array:
                return np.sqrt(((learner.state_values - exact)[:, occupied] ** 2).mean(1))

            errors = run_episodes(envs, learner, RANDOM, n_episodes, rng, error).snapshots
            curves.append(mean_line(errors, name))
            estimates.append(mean_line(learner.state_values[:, occupied], name, np.flatnonzero(occupied)))
            scores.append(mean_score("value_error", errors[:, -1], model=name))
    truth = Points(np.flatnonzero(occupied), exact[occupied], "Exact", colour="black")
    panels = [Panel(curves, x="Episode", y="RMS error of the values"), Panel([*estimates, truth], x="State", y="Value")]

    reach = []
    for decay in trace_decays:
        corridor = Sarsa((1, 8, 1), learning_rate, discount, decay)
        run_episodes(WorldVectorEnv(chain(8), 1), corridor, RANDOM, 1, rng)
        reach.append(mean_line(corridor.values[:, ::-1, 0], f"lambda = {decay:g}", style="marked"))
    traces = Panel([*reach, Reference(0)], x="Steps before the reward", y="Value after one episode")
    return Result(
        "Learning to predict",
        f"Simulated animals acted at random in {env.id} and learned each state's value. TD learns from its own next "
        "prediction, Monte Carlo from whole returns, and TD(lambda) from a mixture.",
        score_table(scores),
        [
            Figure("prediction", "Learned values", "Exact values come from dynamic programming.", panels),
            Figure("traces", "Eligibility traces", "How far back along a corridor one reward reaches.", [traces]),
        ],
        metrics={"value_error": "Root mean square distance from the exact values, after the last episode."},
    )


def control(
    env: Environment = Environment("whybrain/Cliff-v0"),
    methods: Annotated[tuple[Method, ...], Field(min_length=1)] = ("sarsa", "sarsa_lambda", "q_learning", "dyna"),
    learning_rate: Rate = 0.2,
    discount: Rate = 0.99,
    trace_decay: Share = 0.5,
    n_replays: Replays = 5,
    epsilon: Share = 0.1,
    final_epsilon: Share | None = None,
    inverse_temperature: Size | None = None,
    n_episodes: Episodes = 300,
    n_animals: Animals = 20,
    seed: int = 0,
) -> Result:
    """Epsilon moves to ``final_epsilon`` where that is given. An ``inverse_temperature`` makes it softmax."""
    rng, sharpness = np.random.default_rng(seed), inverse_temperature or np.inf
    policy = (
        Policy(sharpness, epsilon)
        if final_epsilon is None
        else lambda done: Policy(sharpness, annealed(epsilon, final_epsilon, done))
    )

    curves: list[Mark] = []
    scores, maps, tables = [], [], {}
    with closing(env.make(n_animals)) as envs:
        shape, task = table_shape(envs), env.task()
        makers: dict[Method, Callable[[], Learner]] = {
            "monte_carlo": lambda: MonteCarlo(shape, learning_rate, discount),
            "sarsa": lambda: Sarsa(shape, learning_rate, discount),
            "sarsa_lambda": lambda: Sarsa(shape, learning_rate, discount, trace_decay),
            "q_learning": lambda: QLearning(shape, learning_rate, discount),
            "dyna": lambda: Dyna(shape, learning_rate, discount, n_replays, rng),
        }
        best = None if task is None else planning.value_iteration(task, discount)
        for method in dict.fromkeys(methods):
            learner = makers[method]()
            returns = run_episodes(envs, learner, policy, n_episodes, rng).returns
            tested = run_episodes(envs, Fixed(learner.values), Policy(), N_TEST_EPISODES, rng).returns
            curves.append(_smoothed(returns, method))
            scores.append(mean_score("return", tested.mean(1), model=method))
            scores.append(mean_score("online_return", returns[:, -n_episodes // 5 :].mean(1), model=method))
            tables[f"action_values_{method}"] = values = learner.values.mean(0)
            maps += [_value_panel(task, method, values.max(1), values)] if task else []
    notes = [f"{env.id} publishes no table of transitions, so its best return is not known."] * (task is None)
    if task and best is not None:
        optimum = planning.expected_return(task, Policy().probabilities(best), env.step_limit())
        scores.append(score("return", optimum, model="dynamic programming"))
        curves.append(Reference(optimum, "Dynamic programming"))
        maps.append(_value_panel(task, "dynamic programming", best.max(1), best))
    caption = "The reward collected in each episode while still exploring, averaged over neighbouring episodes."
    figures = [
        Figure("returns", "Learning curves", caption, [Panel(curves, x="Episode", y="Return", y_limits=_view(curves))])
    ]
    if maps:
        caption = f"The best action's value, averaged over animals. {ON_GRIDS}"
        figures.append(Figure("values", "Learned values", caption, maps))
    return Result(
        "Learning to act",
        f"Simulated animals learned {env.id}. SARSA learns the value of what it does, exploration included, so it "
        "keeps away from danger. Q-learning learns the value of the best actions, and Dyna does the same with replay.",
        score_table(scores),
        figures,
        metrics={
            "return": "The summed reward of the greedy policy on fresh episodes. A policy that goes round in "
            "circles runs to the time limit, so one such animal can pull the mean far down.",
            "online_return": "The summed reward while exploring, over the last fifth of training.",
        },
        notes=notes,
        arrays=tables,
    )


def dyna(
    env: Environment = Environment("whybrain/GridWorld-v0"),
    replays: Annotated[tuple[Replays, ...], Field(min_length=1)] = (0, 5, 50),
    learning_rate: Rate = 0.1,
    discount: Rate = 0.95,
    epsilon: Share = 0.1,
    n_episodes: Episodes = 50,
    n_animals: Animals = 30,
    seed: int = 0,
) -> Result:
    rng, policy, steps = np.random.default_rng(seed), Policy(epsilon=epsilon), {}
    with closing(env.make(n_animals)) as envs:
        for n_replays in replays:
            learner = Dyna(table_shape(envs), learning_rate, discount, n_replays, rng)
            steps[f"{n_replays} replays"] = run_episodes(envs, learner, policy, n_episodes, rng).steps
    typical = {name: np.median(lengths, axis=0) for name, lengths in steps.items()}
    good, scores = 2 * min(lengths[-5:].mean() for lengths in typical.values()), []
    for name, lengths in typical.items():
        reached = np.flatnonzero(lengths <= good)
        note = "" if len(reached) else f"not reached in {n_episodes} episodes"
        scores.append(score("episodes_to_learn", reached[0] + 1 if len(reached) else np.nan, model=name, note=note))
    curves: list[Mark] = [*(mean_line(lengths, name) for name, lengths in steps.items()), Reference(good, "Criterion")]

    maze, spoiled = WorldVectorEnv(junction_maze(), n_animals), junction_maze(best_food=0)
    habit = QLearning(table_shape(maze), 0.5, discount)
    run_episodes(maze, habit, RANDOM, 50, rng)
    choosers = {"cached values": habit.values, "planner": planning.value_iteration(spoiled, discount)[None]}
    switches = {name: Policy().probabilities(values[:, 0])[:, 1] for name, values in choosers.items()}
    scores += [mean_score("switches", share, model=name) for name, share in switches.items()]
    bars = Panel([mean_bars(list(switches), list(switches.values()))], y="P(turns to the other food)")
    captions = (
        "Replaying remembered steps spreads the news of a reward through the maze without walking it again. Curves "
        "are means over animals, and the criterion is twice the best final length.",
        "In a maze with three junctions, the best food is spoiled. A planner turns to the other at the first "
        "junction, at once. Cached values still point the old way, until the animal has been there.",
    )
    return Result(
        "Planning by replay",
        f"Simulated animals learned {env.id} by Dyna-Q (Sutton 1990), with some replays after each real step.",
        score_table(scores),
        [
            Figure(
                "replay",
                "Replay speeds learning",
                captions[0],
                [Panel(curves, x="Episode", y="Steps to the goal", log_y=True)],
            ),
            Figure("devaluation", "After a reward changes", captions[1], [bars]),
        ],
        metrics={
            "episodes_to_learn": "The first episode whose median length is within twice the best final length.",
            "switches": "The probability of avoiding the spoiled food on the first try.",
        },
    )


def _task(env: Environment) -> MarkovTask:
    if (task := env.task()) is None:
        raise InputError(
            f"{env.id} publishes no table of transitions, so its exact values are unknown. "
            "Try env.id=FrozenLake-v1, or experiment=action/tabular, which needs no table."
        )
    return task


def _smoothed(returns: Array, label: str) -> Mark:
    blocks = np.array_split(np.arange(returns.shape[1]), min(40, returns.shape[1]))
    means = np.stack([returns[:, block].mean(1) for block in blocks], axis=1)
    return mean_line(means, label, [block.mean() + 1 for block in blocks])


def _view(curves: list[Mark]) -> tuple[float, float] | None:
    """Limits that leave out the first episodes' huge losses, which would flatten everything else."""
    heights = np.hstack([getattr(mark, "value" if isinstance(mark, Reference) else "y") for mark in curves])
    top, middle = heights.max(), np.median(heights)
    floor = middle - 4 * (top - middle)
    return (floor, top + (top - floor) / 20) if heights.min() < floor < top else None


def _value_panel(task: MarkovTask, title: str, values: Array, action_values: Array | None) -> Panel:
    occupied = planning.reachable(task)
    if not isinstance(task, GridWorld):
        return Panel([Points(np.flatnonzero(occupied), values[occupied])], title=title, x="State", y="Value")
    numbered = ".2f" if action_values is None and task.n_states <= MOST_NUMBERED_CELLS else ""
    grid = np.where(occupied, values, np.nan).reshape(task.cells.shape)
    marks: list[Mark] = [Heatmap(grid, "Value", rows=list(map(str, range(len(grid)))), number_format=numbered)]
    if action_values is not None:
        rows, columns = np.divmod(np.flatnonzero(occupied), task.cells.shape[1])
        down, right = MOVES[action_values[occupied].round(6).argmax(1)].T  # rounding must not break ties
        marks.append(Arrows(columns, rows, right, down))
    return Panel(marks, title=title, x="Column", y="Row")
