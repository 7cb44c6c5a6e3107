"""Learning from correlations: a principal component, and a store of memories."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from whybrain.classic.networks import hopfield
from whybrain.classic.networks.hebbian import angle_degrees, hebbian_learning
from whybrain.core import Result, progress, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference
from whybrain.experiments.means import mean_line, mean_score
from whybrain.experiments.ranges import Several, Share

Loads = Annotated[tuple[Annotated[float, Field(gt=0, le=2)], ...], Field(min_length=1)]

MOST_CUES = 25  # tried on each network


def hebb_oja(
    correlation: Annotated[float, Field(gt=0, lt=1)] = 0.7,
    learning_rate: PositiveFloat = 0.005,
    n_steps: Annotated[int, Field(ge=2, le=10**6)] = 1500,
    seed: int = 0,
) -> Result:
    """One linear unit sees two correlated inputs."""
    covariance = np.array([[1, correlation], [correlation, 1]])
    inputs = np.random.default_rng(seed).multivariate_normal([0, 0], covariance, n_steps)
    component, steps = np.linalg.eigh(covariance).eigenvectors[:, -1], np.arange(n_steps) + 1
    paths = {
        "Hebb": hebbian_learning(inputs, [0.5, -0.3], learning_rate, "hebb"),
        "Oja": hebbian_learning(inputs, [0.5, -0.3], learning_rate, "oja"),
    }
    lengths = {name: np.linalg.norm(path, axis=1) for name, path in paths.items()}
    angles = {name: 90 - np.abs(90 - angle_degrees(path, component)) for name, path in paths.items()}
    scores = [score("length", length[-1], model=name) for name, length in lengths.items()]
    scores += [score("angle_degrees", angle[-1], model=name) for name, angle in angles.items()]
    axis = np.outer(component, [-3.5, 3.5])
    cloud: list[Mark] = [
        Points(inputs[:1000, 0], inputs[:1000, 1], "inputs", colour="grey"),
        Line(axis[0], axis[1], "first principal component", style="dashed", colour="black"),
        Line(paths["Oja"][:, 0], paths["Oja"][:, 1], "Oja's weights", colour=1),
    ]
    growth = [Line(steps, length, name) for name, length in lengths.items()]
    turning = [Line(steps, angles["Hebb"], "Hebb"), Line(steps, angles["Oja"], "Oja", style="dashed")]
    figure = Figure(
        "hebb_oja",
        "Hebbian learning finds the first principal component",
        "Both rules turn the weights toward the direction in which the inputs vary most. Hebb's grow without "
        "limit; Oja's decay term holds them at unit length.",
        [
            Panel(cloud, title="Inputs and weights", x="Input 1", y="Input 2", equal_scales=True),
            Panel(turning, title="Direction", x="Step", y="Angle from the component (degrees)"),
            Panel(
                [*growth, Reference(1, "unit length")], title="Length", x="Step", y="Length of the weights", log_y=True
            ),
        ],
    )
    return Result(
        "Hebb's and Oja's rules",
        f"After {n_steps:,} inputs, Hebb's weights have length {lengths['Hebb'][-1]:.3g}. Oja's have length "
        f"{lengths['Oja'][-1]:.3f}, and lie {angles['Oja'][-1]:.1f} degrees from the first principal component "
        "(Oja 1982).",
        score_table(scores),
        [figure],
        metrics={
            "length": "The final weights' length. Learning is halted once it passes 1e100.",
            "angle_degrees": "Their angle from the first principal component.",
        },
    )


def hopfield_memory(
    n_units: Annotated[int, Field(ge=10, le=5000)] = 500,
    loads: Loads = (0.05, 0.1, 0.12, 0.14, 0.16, 0.18, 0.2, 0.25),
    flipped: Share = 0.1,
    n_networks: Several = 10,
    seed: int = 0,
) -> Result:
    """Store ``loads`` x ``n_units`` random patterns, and recall them from cues with a share ``flipped``."""
    rng, ordered = np.random.default_rng(seed), sorted(loads)
    overlaps = np.empty((n_networks, len(ordered)))
    for network, index in progress(list(np.ndindex(overlaps.shape)), "Recalling"):
        patterns = hopfield.random_patterns(max(1, round(ordered[index] * n_units)), n_units, rng)
        cues = hopfield.corrupt(patterns[:MOST_CUES], flipped, rng)
        recalled = hopfield.recall(hopfield.store(patterns), cues, rng)
        overlaps[network, index] = hopfield.overlap(recalled, patterns[:MOST_CUES]).mean()

    energies, matches = [], []
    for load in sorted({ordered[0], ordered[-1]}):
        patterns = hopfield.random_patterns(max(1, round(load * n_units)), n_units, rng)
        weights, states = hopfield.store(patterns), [hopfield.corrupt(patterns[0], flipped, rng)]
        for _ in range(15):
            states.append(hopfield.recall(weights, states[-1], rng, most_sweeps=1))
        sweeps, path, name = np.arange(len(states)), np.array(states), f"load {load:g}"
        energies.append(Line(sweeps, hopfield.energy(weights, path) / n_units, name, style="marked"))
        matches.append(Line(sweeps, hopfield.overlap(path, patterns[0]), name, style="marked"))
    capacity: list[Mark] = [
        mean_line(overlaps, "recalled", ordered, style="marked", colour="black"),
        Reference(1 - 2 * flipped, "the cue"),
        Reference(hopfield.CAPACITY, "capacity, 0.138", axis="x"),
    ]
    figure = Figure(
        "hopfield",
        "Memories are valleys, until there are too many",
        "Energy only ever falls (left). At a low load that completes the cue; at a high one it leads away from the "
        "memory (middle). Recall collapses near the capacity of an infinite network (right).",
        [
            Panel(energies, title="One recall", x="Sweep", y="Energy per unit"),
            Panel(matches, title="The same recall", x="Sweep", y="Overlap with the memory"),
            Panel(capacity, title="Capacity", x="Load (patterns per unit)", y="Overlap with the memory"),
        ],
    )
    return Result(
        "The Hopfield network",
        f"From cues with {flipped:.0%} of {n_units} units flipped, recall overlaps the memory by "
        f"{overlaps[:, 0].mean():.2f} at a load of {ordered[0]:g}, "
        f"and by {overlaps[:, -1].mean():.2f} at {ordered[-1]:g} (Hopfield 1982).",
        score_table(mean_score("overlap", values, load=load) for load, values in zip(ordered, overlaps.T, strict=True)),
        [figure],
        metrics={"overlap": "1 when the memory is recalled exactly, and about 0 for an unrelated pattern."},
    )
