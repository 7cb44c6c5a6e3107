"""Two neurons whose variability is their uncertainty."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from whybrain.classic.inference.sampling import ScaleMixture
from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference

CONTRASTS = (0.0, 1.0, 3.0)
GRID = np.linspace(0, 8, 81)  # the contrasts that an observer who is not told entertains, all alike


def sampling(
    overlap: Annotated[float, Field(ge=-1, le=1)] = 0.8,
    noise_variance: PositiveFloat = 1.0,
    n_samples: Annotated[int, Field(ge=10, le=10**6)] = 2000,
    seed: int = 0,
) -> Result:
    """``overlap`` is the cosine between the two neurons' features. The image shows both."""
    rng = np.random.default_rng(seed)
    model = ScaleMixture(np.array([[1, overlap], [0, np.sqrt(1 - overlap**2)]]), 1.0, noise_variance)
    pattern = model.features @ np.ones(2)
    scores, clouds = [], []
    for contrast in CONTRASTS:
        variance, correlation = _summarise(model.posterior(contrast * pattern, contrast).covariance)
        scores += [
            score("variance", float(variance), contrast=contrast),
            score("noise_correlation", float(correlation), contrast=contrast),
        ]
        first, second = model.sample(contrast * pattern, [contrast], [1], 400, rng).T
        clouds.append(Points(first, second, f"contrast {contrast:g}"))

    contrasts = np.linspace(0, 4, 17)
    exact = _summarise(model.posterior(pattern, contrasts).covariance)
    flat = np.full(len(GRID), 1 / len(GRID))
    known = _summarise(np.array([np.cov(model.sample(z * pattern, [z], [1], n_samples, rng).T) for z in contrasts]))
    inferred = _summarise(
        np.array([np.cov(model.sample(z * pattern, GRID, flat, n_samples, rng).T) for z in contrasts])
    )
    panels = [Panel(clouds, title="Responses", x="Neuron 1", y="Neuron 2", equal_scales=True)]
    views = [("Variance", 1, (0, 1.6)), ("Noise correlation", 0, (-1, 1))]  # each with its prior's value, and limits
    for index, (title, prior, limits) in enumerate(views):
        marks: list[Mark] = [
            Line(contrasts, exact[index], "posterior", colour="black"),
            Points(contrasts, known[index], "samples, contrast known", colour=0),
            Points(contrasts, inferred[index], "samples, contrast inferred", colour=1),
            Reference(prior, "prior"),
        ]
        panels.append(Panel(marks, title=title, x="Contrast", y=title, y_limits=limits))
    caption = (
        "Each dot on the left is one moment's simulated response. Contrast narrows the posterior, so it quenches "
        "variability. When features overlap, either neuron can explain the image, so one is high when the other "
        "is low. When the contrast must be inferred too, doubt about it moves both neurons together, and even "
        "a blank is evidence against strong features, so its variance lies below the prior's."
    )
    return Result(
        "Neural variability as sampling",
        f"From a blank to contrast {CONTRASTS[-1]:g}, a neuron's variance goes from {scores[0]['value']:.3f} to "
        f"{scores[-2]['value']:.3f}, and the noise correlation from 0 to {scores[-1]['value']:.2f} "
        "(Orbán et al. 2016).",
        score_table(scores),
        [Figure("sampling", "Responses as samples from a posterior", caption, panels)],
        metrics={
            "variance": "The first neuron's variance over repeats of one image whose contrast is known.",
            "noise_correlation": "The correlation between the two neurons over those repeats.",
        },
    )


def _summarise(covariance: Array) -> tuple[Array, Array]:
    return covariance[..., 0, 0], covariance[..., 0, 1] / np.sqrt(covariance[..., 0, 0] * covariance[..., 1, 1])
