"""``experiment=dqn_demonstration``: the same agent with one demonstration, and without."""

from dataclasses import replace

from pydantic import PositiveInt

from whybrain.classic.action.planning import value_iteration
from whybrain.core import InputError, Result
from whybrain.core.result import side_by_side
from whybrain.data.environments import Environment
from whybrain.data.experience.demonstration import Demonstration
from whybrain.experiments.dqn.training import describe
from whybrain.runs import Run, write_result
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.dqn.teaching import teach
from whybrain.training.settings import Training

INTRODUCTION = (
    "Two agents with the same start and the same amount of play. One had a single demonstration of {} steps, which "
    "it never imitated: its episodes only began along it, ever earlier as it succeeded (Salimans & Chen 2018). Both "
    "are tested from the true start, and each has a report of its own in the folder with its name."
)


def learn_from_demonstration(
    run: Run,
    env: Environment = Environment("whybrain/KeyDoor-v0"),
    model: Recipe = Recipe(discount=0.95, longest_hold=1),
    trainer: Training = Training(),
    n_episodes: PositiveInt | None = None,
) -> Result:
    """``model.demonstration`` is a file. Without one, a task with a table of transitions is shown its best route."""
    shown = Demonstration.read(model.demonstration) if model.demonstration else best_route(env, run.record.seed)
    results = {}
    for name, demonstration in {"with": shown, "without": None}.items():
        with run.part(name) as part:
            taught = teach(env, replace(model, demonstration=None), part, trainer, demonstration=demonstration)
            taught.agent.name = name
            result = describe(taught, env, n_episodes, run.record.seed)
            write_result(result, part)
        figures = [figure for figure in result.figures if figure.name in ("curves", "play", "maze")]
        headline = result.scores[result.scores["metric"] == "return"]
        results[name] = replace(result, figures=figures, headline=headline, tables={}, arrays={})
    both = side_by_side(f"With a demonstration and without, in {env.id}", results)
    return replace(both, summary=f"{INTRODUCTION.format(len(shown.actions))}\n\n{both.summary}")


def best_route(environment: Environment, seed: int) -> Demonstration:
    """One episode of the policy that dynamic programming finds."""
    if (task := environment.task()) is None:
        raise InputError(f"{environment.id} has no table to plan a route from. Give model.demonstration=FILE.json.")
    policy, actions = value_iteration(task, 0.99).argmax(1), []
    with environment.make_one() as env:
        state, _ = env.reset(seed=2 * seed)  # as in training, where seeds are even
        for _ in range(environment.step_limit()):
            actions.append(int(policy[state]))
            state, _, terminated, truncated, _ = env.step(actions[-1])
            if terminated or truncated:
                break
    return Demonstration(2 * seed, tuple(actions))
