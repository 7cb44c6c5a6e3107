"""Response curves matched to the contrasts of real images."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from whybrain.classic.coding.equalisation import equalise, local_contrasts, maximum_entropy, quantise
from whybrain.core import Array, InputError, Result, score, score_table
from whybrain.core.figures import Figure, Line, Panel, Reference
from whybrain.experiments.coding.scenes import BUILT_IN, Scenes, patches_by_half
from whybrain.experiments.ranges import Levels
from whybrain.metrics.information import entropy

Window = Annotated[int, Field(ge=3, le=41)]

N_PATCHES = 20_000
CONTRAST = "Contrast, (pixel - local mean) / local mean"
METRICS = {
    "entropy_bits": "The entropy of the response levels over patches of the images.",
    "optimum_bits": "The most entropy that the constraint allows.",
}


def histogram_equalisation(
    data: Scenes = BUILT_IN, n_levels: Levels = 16, window_px: Window = 21, seed: int = 0
) -> Result:
    """A neuron with ``n_levels`` responses codes a pixel's contrast with the window around it."""
    halves = _contrasts(data, window_px, seed)
    adapted, uniform = halves[0], maximum_entropy(np.arange(n_levels))
    grid = _contrast_grid(adapted)
    codes: dict[str, Callable[[Array], Array]] = {
        "equalised": lambda contrasts: equalise(contrasts, adapted),
        "linear": lambda contrasts: np.interp(contrasts, grid[[0, -1]], [0, 1]),
    }
    usage = {
        (code, images): _usage(quantise(respond(contrasts), uniform), n_levels)
        for code, respond in codes.items()
        for images, contrasts in zip(("adapted to", "held out"), halves, strict=False)
    }
    scores = [
        score("entropy_bits", float(entropy(used)), model=code, images=images) for (code, images), used in usage.items()
    ]
    counts, edges = np.histogram(adapted, np.linspace(grid[0], grid[-1], 62))
    density = Line((edges[1:] + edges[:-1]) / 2, counts / len(adapted) / np.diff(edges), style="steps", colour="black")
    drawn = {code: usage[code, "adapted to"] for code in codes}
    summary = (
        f"On the images that it adapted to, the equalised code (Laughlin 1981) carries "
        f"{entropy(drawn['equalised']):.2f} of a possible {np.log2(n_levels):.2f} bits, and a linear one "
        f"{entropy(drawn['linear']):.2f}."
    )
    if len(halves) > 1:
        drawn["equalised, held out"] = usage["equalised", "held out"]
        summary += " On held-out images they carry {:.2f} and {:.2f}.".format(
            *(entropy(usage[code, "held out"]) for code in codes)
        )
    used = [Line(np.arange(n_levels) + 1, shares, name, style="steps") for name, shares in drawn.items()]
    curves = [Line(grid, respond(grid), code) for code, respond in codes.items()]
    figure = Figure(
        "equalisation",
        "The best response curve is the cumulative distribution",
        "Most contrasts are small (left), so the best curve is steepest there (middle), as in the fly's eye. It "
        "uses all its levels equally often (right), while a linear curve that spans 99% of contrasts seldom uses its "
        "outer ones. On images with other contrasts, the match is lost.",
        [
            Panel([density], title="Contrasts", x=CONTRAST, y="Probability density"),
            Panel(curves, title="Response curves", x=CONTRAST, y="Response (share of maximum)"),
            Panel(
                [*used, Reference(1 / n_levels, "equal use")],
                title="Use of levels",
                x="Level",
                y="Share of patches",
            ),
        ],
    )
    return Result(
        "Histogram equalisation",
        summary,
        score_table([*scores, score("optimum_bits", np.log2(n_levels))]),
        [figure],
        METRICS,
        [data.note, "The codes adapt to half of the images; any others are held out."],
    )


def maximum_entropy_codes(
    data: Scenes = BUILT_IN,
    n_levels: Levels = 41,
    mean_count: PositiveFloat = 5.0,
    variance: PositiveFloat = 16.0,
    window_px: Window = 21,
    seed: int = 0,
) -> Result:
    """Spike counts from 0 to ``n_levels`` - 1, limited in range alone, in mean, or in variance."""
    levels = np.arange(n_levels)
    targets = {
        "fixed range": maximum_entropy(levels),
        "fixed mean": maximum_entropy(levels, mean_count),
        "fixed variance": maximum_entropy(levels, levels.mean(), variance),
    }
    contrasts = np.concatenate(_contrasts(data, window_px, seed))
    grid = _contrast_grid(contrasts)
    scores, curves, shares = [], [], []
    for colour, (name, target) in enumerate(targets.items()):
        used = _usage(quantise(equalise(contrasts, contrasts), target), n_levels)
        scores += [
            score("entropy_bits", float(entropy(used)), model=name),
            score("optimum_bits", float(entropy(target)), model=name),
        ]
        curves.append(Line(grid, quantise(equalise(grid, contrasts), target), name, style="steps"))
        shares.append(Line(levels, used, name, style="steps", colour=colour))
        shares.append(Line(levels, target, "" if colour < 2 else "theory", style="dotted", colour="black"))
    figure = Figure(
        "maximum_entropy",
        "What is costly decides the best distribution of responses",
        "With only a ceiling, the best counts are uniform. When spikes cost energy, so that their mean is fixed, "
        "they are geometric; with a fixed variance, Gaussian. Each curve (left) gives its own target (right).",
        [
            Panel(curves, title="Response curves", x=CONTRAST, y="Spike count"),
            Panel(shares, title="Responses to the images", x="Spike count", y="Share of patches"),
        ],
    )
    return Result(
        "Maximum-entropy responses",
        f"Held to {mean_count:g} spikes on average, a neuron can carry {entropy(targets['fixed mean']):.2f} bits. "
        f"Using all its levels equally gives {np.log2(n_levels):.2f} bits, and costs {levels.mean():g} spikes.",
        score_table(scores),
        [figure],
        METRICS,
        [data.note],
    )


def _contrasts(data: Scenes, window_px: int, seed: int) -> list[Array]:
    halves = patches_by_half(data.load(), N_PATCHES, window_px, np.random.default_rng(seed))
    contrasts = [local_contrasts(patches) for patches in halves]
    if not all(len(half) and np.ptp(np.quantile(half, [0.005, 0.995])) > 1e-5 for half in contrasts):
        raise InputError("Half or more of the images are blank, so they have no contrasts. Use photographs.")
    return contrasts


def _contrast_grid(contrasts: Array) -> Array:
    low, high = np.quantile(contrasts, [0.005, 0.995])
    return np.linspace(low, high, 401)


def _usage(levels: Array, n_levels: int) -> Array:
    return np.bincount(levels, minlength=n_levels) / len(levels)
