"""Acetylcholine in a memory network: storing, completing and hallucinating."""

from typing import Annotated

import numpy as np
from pydantic import Field

from whybrain.classic.networks.hopfield import corrupt, overlap, random_patterns, store
from whybrain.classic.uncertainty.memory import memorise, perceive
from whybrain.core import Array, Result, score_table
from whybrain.core.figures import Figure, Panel, Reference
from whybrain.experiments.means import mean_line, mean_score
from whybrain.experiments.ranges import Share

LEVELS = np.linspace(0.1, 1, 10).round(1)
WEAK_INPUT = 0.1
METRICS = {
    "stored_cleanly": "The overlap of each new pattern with the state that was stored for it. 1 is a copy.",
    "completion": "The overlap with a memory when the input is that memory with a quarter of its units reversed.",
    "hallucination": "The largest overlap with any memory when the input is weak noise.",
}


def memory(
    n_units: Annotated[int, Field(ge=20, le=1000)] = 150,
    n_patterns: Annotated[int, Field(ge=2, le=100)] = 5,
    difference: Share = 0.15,
    n_networks: Annotated[int, Field(ge=1, le=200)] = 10,
    seed: int = 0,
) -> Result:
    """``difference`` is the share of units in which each new pattern departs from one old memory."""
    rng = np.random.default_rng(seed)

    def trial(acetylcholine: float) -> list[Array]:
        old = random_patterns(1, n_units, rng)
        similar = corrupt(old.repeat(n_patterns, 0), difference, rng)
        memories, noise = random_patterns(n_patterns, n_units, rng), random_patterns(n_patterns, n_units, rng)
        inputs = np.stack([corrupt(memories, 0.25, rng), WEAK_INPUT * noise])
        completed, imagined = perceive(store(memories), inputs, acetylcholine, rng)
        return [
            overlap(memorise(store(old), similar, acetylcholine, rng)[1], similar).mean(),
            overlap(completed, memories).mean(),
            abs(overlap(imagined[:, None], memories)).max(1).mean(),
        ]

    measures = np.array([[trial(level) for level in LEVELS] for _ in range(n_networks)]).transpose(2, 0, 1)
    titles = (
        "Storing patterns that resemble a memory",
        "Completing a damaged pattern",
        "Seeing a memory in weak noise",
    )
    panels = [
        Panel(
            [mean_line(own, x=LEVELS, style="marked"), Reference(1)],
            title=title,
            x="Acetylcholine (ACh)",
            y="Overlap",
            y_limits=(0, 1.05),
        )
        for title, own in zip(titles, measures, strict=True)
    ]
    caption = (
        "An overlap of 1 is a perfect match. High ACh stores a new pattern as it is, where low ACh bends it toward an "
        "old memory (left). Low ACh lets memory mend a damaged input (middle), or invent one from noise (right)."
    )
    return Result(
        "Acetylcholine and memory",
        "In simulated Hopfield networks, acetylcholine weakened the recurrent input and strengthened learning, as "
        "Hasselmo (1995) proposed for cortex and hippocampus.",
        score_table(
            mean_score(metric, own[:, level], ach=LEVELS[level])
            for metric, own in zip(METRICS, measures, strict=True)
            for level in (1, -2)
        ),
        [Figure("memory", "Senses against memory", caption, panels)],
        metrics=METRICS,
    )
