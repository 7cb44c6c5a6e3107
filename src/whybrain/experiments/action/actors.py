"""Direct and indirect actors, and the actor-critic."""

import numpy as np
from pydantic import FiniteFloat

from whybrain.classic.action import bandit
from whybrain.classic.action.actors import ActorCritic, direct_actor
from whybrain.classic.action.planning import action_values, evaluate_policy
from whybrain.classic.action.tabular import run_episodes, table_shape
from whybrain.classic.policies import Policy
from whybrain.core import Array, Result, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference
from whybrain.data.environments import WorldVectorEnv
from whybrain.data.environments.markov import MarkovTask, junction_maze, paying_options
from whybrain.experiments.means import mean_bars, mean_line, mean_score
from whybrain.experiments.ranges import Animals, Rate, Size, Trials

JUNCTIONS = "ABC"


def direct_and_indirect(
    learning_rate: Rate = 0.1,
    inverse_temperature: Size = 1.0,
    baseline: FiniteFloat = 1.5,
    trials_per_phase: Trials = 100,
    n_animals: Animals = 500,
    seed: int = 0,
) -> Result:
    rng, means = np.random.default_rng(seed), np.repeat([[2, 1], [1, 2]], trials_per_phase, axis=0)
    payoffs = 2.0 * means * (rng.random((n_animals, *means.shape)) < 0.5)
    settings = {"learning_rate": learning_rate, "inverse_temperature": inverse_temperature}
    policies = {
        "indirect": bandit.signals(settings, bandit.simulate(settings, payoffs, rng)).probabilities,
        "direct": direct_actor(payoffs, learning_rate, Policy(inverse_temperature), rng, baseline),
    }
    ideal = Line(np.arange(1, len(means) + 1), means[:, 0] - 1, "Best choice", style="dashed", colour="grey")
    curves = [mean_line(policy[..., 0], f"{name.capitalize()} actor") for name, policy in policies.items()]
    moments = {"before the swap": (trials_per_phase - 1, 0), "half a phase after": (3 * trials_per_phase // 2, 1)}
    caption = "The first option pays 2 on average and the other 1, until they swap halfway through."
    return Result(
        "Direct and indirect actors",
        "The indirect actor estimates what each option pays, so it follows the swap. The direct actor only "
        "pushes its policy uphill, so it grows sure of itself and is slow to turn (Dayan & Abbott 2001).",
        score_table(
            mean_score("better_option", policy[:, trial, better], model=name, when=when)
            for name, policy in policies.items()
            for when, (trial, better) in moments.items()
        ),
        [Figure("actors", "Following a swap", caption, [Panel([*curves, ideal], x="Trial", y="P(first option)")])],
        metrics={"better_option": "The probability of choosing the option that now pays more."},
    )


def actor_critic(
    learning_rate: Rate = 0.5,
    inverse_temperature: Size = 1.0,
    n_episodes: Trials = 100,
    n_animals: Animals = 500,
    seed: int = 0,
) -> Result:
    rng, maze, policy = np.random.default_rng(seed), junction_maze(), Policy(inverse_temperature)

    def train(task: MarkovTask, critic_rate: float, actor_rate: float, episodes: int) -> tuple[Array, ...]:
        """Values, the probability of going left, and advantages, each (n_animals, n_episodes, ...)."""
        envs = WorldVectorEnv(task, n_animals)
        animals = ActorCritic(table_shape(envs), critic_rate, 1.0, actor_rate, policy)

        def watch() -> Array:
            return np.dstack([animals.state_values, policy.probabilities(animals.values)[..., 0], animals.advantages])

        seen = run_episodes(envs, animals, policy, episodes, rng, watch).snapshots
        return seen[..., 0], seen[..., 1], seen[..., 2:]

    values, _, advantages = train(maze, learning_rate, 0, n_episodes)
    left = train(maze, learning_rate, learning_rate, n_episodes)[1]
    exact = evaluate_policy(maze, np.full((3, 2), 0.5), 1.0)
    exact_advantages = action_values(maze, exact, 1.0) - exact[:, None]
    settled = advantages[:, n_episodes // 2 :].mean(1).reshape(n_animals, -1).T
    turns = [f"{junction} {side}" for junction in JUNCTIONS for side in ("left", "right")]
    critic = [mean_line(values[..., index], name) for index, name in enumerate(JUNCTIONS)]
    actor = [mean_line(left[..., index], name) for index, name in enumerate(JUNCTIONS)]
    bars: list[Mark] = [
        mean_bars(turns, list(settled)),
        Points(turns, exact_advantages.ravel(), "Exact", colour="black"),
    ]
    maze_panels = [
        Panel([*critic, *map(Reference, exact)], title="Critic, choosing at random", x="Episode", y="Value"),
        Panel([*bars, Reference(0)], title="Advantages, choosing at random", y="Mean TD error"),
        Panel([*actor, Reference(0.5)], title="Actor", x="Episode", y="P(left)", y_limits=(0, 1)),
    ]
    scores = [
        *(mean_score("value", values[:, n_episodes // 2 :, i].mean(1), at=name) for i, name in enumerate(JUNCTIONS)),
        *(mean_score("advantage", settled[index], at=turns[index]) for index in (0, 1)),
        *(mean_score("goes_left", left[:, -1, index], at=name) for index, name in enumerate(JUNCTIONS)),
    ]

    option_panels = []
    for name, actor_rate in {"Without an actor (Pavlovian)": 0.0, "With an actor (instrumental)": 0.5}.items():
        learned = train(paying_options([0.6, 0.3]), 0.05, actor_rate, 400)[2][:, :, 0]
        curves = [mean_line(learned[..., index], label) for index, label in enumerate(("Pays 60%", "Pays 30%"))]
        option_panels.append(Panel([*curves, *map(Reference, (-0.15, 0, 0.15))], title=name, x="Trial", y="Advantage"))
        scores.append(mean_score("advantage", learned[:, -100:, 0].mean(1), at=f"Better option. {name}"))
    captions = (
        "A leads left to B and right to C. B pays 0 on the left or 5 on the right; C pays 2 on the left or 0. Thin "
        "lines are the exact values. C is learned slowly because the animals soon stop going there.",
        "The critic (ventral striatum) learns whether or not the animal controls the choice; the actor (dorsal "
        "striatum) learns only when it does. Under random choice the advantages are 0.15 and -0.15 (thin lines). As "
        "the policy turns greedy, the better option's falls to 0.",
    )
    return Result(
        "The actor-critic",
        "One TD error trains both a critic, which predicts reward, and an actor, which chooses. The error's mean "
        "after an action is that action's advantage, Q - V (Dayan & Abbott 2001; O'Doherty et al. 2004).",
        score_table(scores),
        [
            Figure("maze", "A maze with three junctions", captions[0], maze_panels),
            Figure("advantages", "Advantages of two options", captions[1], option_panels),
        ],
        metrics={
            "value": "The reward expected from a junction when choosing at random.",
            "advantage": "How much better an action is than the policy's average.",
            "goes_left": "The probability of turning left after training.",
        },
    )
