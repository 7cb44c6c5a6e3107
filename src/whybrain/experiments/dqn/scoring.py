"""An agent's own metrics, from its checkpoint alone."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from whybrain.core import Result, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference
from whybrain.core.result import combine
from whybrain.data.environments import Environment
from whybrain.experiments.dqn.worlds import world_analysis
from whybrain.experiments.means import mean_score
from whybrain.models.devices import placed
from whybrain.models.dqn.agent import QNetwork
from whybrain.models.loading import untrained
from whybrain.probes.dqn.film import MOST_FRAMES, film
from whybrain.probes.dqn.play import Episode, play
from whybrain.probes.dqn.surprise import surprise

N_EPISODES, N_ATARI_EPISODES, MOST_POINTS = 100, 10, 2000
METRICS = {
    "return": "The mean reward in an episode of greedy play, on seeds that training never used.",
    "capped_episodes": "How many of those episodes were cut off by the time limit.",
    "value_bias": "The mean predicted value, less the discounted reward that followed. Above 0 is optimism.",
}


def score_agent(agent: QNetwork, environment: Environment, n_episodes: int | None = None, seed: int = 0) -> Result:
    """Greedy play, what the agent predicted of it, and whatever more its world allows."""
    with nullcontext() if agent.is_small else placed(agent):
        return _score(agent, environment, n_episodes, seed)


def _score(agent: QNetwork, environment: Environment, n_episodes: int | None, seed: int) -> Result:
    n_episodes = n_episodes or (N_ATARI_EPISODES if environment.is_atari else N_EPISODES)
    episodes, protocol = play(agent, environment, n_episodes, seed)
    returns, n_capped = np.array([episode.score for episode in episodes]), sum(episode.capped for episode in episodes)
    biases = [np.mean(episode.values[:-1] - episode.realised(agent.discount)) for episode in episodes]
    scores = [
        mean_score("return", returns, model=agent.name, protocol=protocol),
        score("capped_episodes", n_capped, model=agent.name),
        mean_score("value_bias", biases, model=agent.name),
    ]
    summary = (
        f"Playing greedily on {n_episodes} fresh seeds, the agent earns {returns.mean():.4g} an episode in "
        f"{environment.id}. {n_capped or 'None'} of those episodes ran until the time limit."
    )
    figures, notes = [_predictions(episodes, agent.discount)], [f"The protocol: {protocol}."]
    typical = episodes[np.argsort(returns, kind="stable")[n_episodes // 2]]
    if animation := film(agent, environment, typical.seed):
        caption = f"Greedy play from the seed of the median episode, for up to {MOST_FRAMES} steps."
        figures.insert(0, Figure("play", "The agent at play", caption, [Panel([animation])]))
    else:
        notes.append("There is no animation: the environment does not draw itself with render_mode='rgb_array'.")
    own = Result("", summary, score_table(scores), figures, metrics=METRICS, notes=notes, arrays={"returns": returns})

    played: dict[str, Sequence[Episode]] = {"": episodes}
    if any(any(episode.events) for episode in episodes):
        played["before learning"] = play(untrained(agent), environment, n_episodes, seed)[0]  # type: ignore[arg-type]
    parts = [own, *world_analysis(agent, environment, episodes), *surprise(played, agent.discount, agent.name)]
    whole = combine(f"A deep Q-network in {environment.id}", parts)
    return replace(whole, summary=" ".join(filter(None, (part.summary for part in parts))), headline=None)


def _predictions(episodes: Sequence[Episode], discount: float) -> Figure:
    predicted = np.concatenate([episode.values[:-1] for episode in episodes])
    realised = np.concatenate([episode.realised(discount) for episode in episodes])
    shown = np.random.default_rng(0).permutation(len(predicted))[:MOST_POINTS]
    tenths = np.array_split(predicted.argsort(), min(10, len(predicted)))
    ends = [min(predicted.min(), realised.min()), max(predicted.max(), realised.max())]
    means = np.array([(predicted[tenth].mean(), realised[tenth].mean()) for tenth in tenths])
    marks: list[Mark] = [
        Points(predicted[shown], realised[shown], "steps", colour="grey"),
        Line(ends, ends, "equal", style="dashed", colour="black"),
        Line(means[:, 0], means[:, 1], "means", style="marked"),
    ]
    ordered = np.sort([episode.score for episode in episodes])
    spread: list[Mark] = [
        Line(np.arange(1, len(ordered) + 1), ordered, style="marked"),
        Reference(ordered.mean(), "mean"),
    ]
    panels = [
        Panel(marks, x="Predicted value (max Q)", y="Discounted reward that followed"),
        Panel(spread, x="Episode, from worst to best", y="Return"),
    ]
    caption = (
        "Left: what the agent expected at a step, against what it went on to earn, with means over each tenth of the "
        "predictions. Means below the diagonal are overestimates. After an episode is cut off, the agent's last "
        "estimate stands in for the rest. Right: the return of every episode."
    )
    return Figure("predictions", "Predicted against realised return", caption, panels)
