"""Centre and surround, from predicting each pixel of real images."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from whybrain.classic.coding.predictive import predictive_field, surround_radius, surround_strength
from whybrain.core import InputError, Result, score, score_table
from whybrain.core.figures import Figure, Heatmap, Line, Panel, Reference
from whybrain.data.patches import sample_patches
from whybrain.experiments.coding.scenes import BUILT_IN, Scenes

N_PATCHES = 40_000


def predictive_coding(
    data: Scenes = BUILT_IN,
    noise_variances: Annotated[tuple[PositiveFloat, ...], Field(min_length=1, max_length=6)] = (0.01, 0.3, 10.0),
    radius_px: Annotated[int, Field(ge=1, le=10)] = 5,
    seed: int = 0,
) -> Result:
    """``noise_variances`` are the receptors' noise, as multiples of the pixels' variance."""
    size = 2 * radius_px + 1
    patches = sample_patches(data.load(), N_PATCHES, size, np.random.default_rng(seed)).reshape(N_PATCHES, -1)
    if not np.ptp(patches, axis=1).any():
        raise InputError("The images are blank, so there is nothing to predict. Use photographs.")
    covariance = np.cov(patches.T)
    covariance /= covariance.diagonal().mean()
    offsets = np.arange(size) - radius_px
    scores, maps, profiles = [], [], []
    for noise in noise_variances:
        field, name = predictive_field(covariance, noise), f"noise {noise:g}"
        scores += [
            score("surround_radius_px", surround_radius(field), model=name),
            score("surround_strength", surround_strength(field), model=name),
            score("variance_left", field.ravel() @ covariance @ field.ravel(), model=name),
        ]
        surround = np.where(np.outer(offsets == 0, offsets == 0), np.nan, field)
        extent = (-size / 2, size / 2, -size / 2, size / 2)
        maps.append(
            Panel([Heatmap(surround, "Weight", extent=extent, diverging=True)], title=name, x="Pixels", y="Pixels")
        )
        profiles.append(Line(offsets, field.sum(axis=0), name, style="marked"))
    sweep = np.geomspace(min(noise_variances) / 3, max(noise_variances) * 3, 16)
    fields = [predictive_field(covariance, noise) for noise in sweep]
    radii, strengths = [*map(surround_radius, fields)], [*map(surround_strength, fields)]
    noise_axis = "Noise variance / signal variance"
    panels = [
        Panel([*profiles, Reference(0)], title="Response to a vertical line", x="Position (pixels)", y="Response"),
        Panel([Line(sweep, radii)], title="Wider", x=noise_axis, y="Surround radius (pixels)", log_x=True),
        Panel(
            [Line(sweep, strengths), Reference(1, "cancels the centre")],
            title="Weaker",
            x=noise_axis,
            y="Surround strength",
            log_x=True,
        ),
    ]
    return Result(
        "Predictive coding",
        "Each pixel is sent less its neighbours' prediction of it (Srinivasan, Laughlin & Dubs 1982). "
        f"As noise grows from {sweep[0]:.2g} to {sweep[-1]:.2g} times the signal, the surround's radius goes from "
        f"{radii[0]:.1f} to {radii[-1]:.1f} pixels, and its strength from {strengths[0]:.2f} to {strengths[-1]:.2f}.",
        score_table(scores),
        [
            Figure(
                "receptive_fields",
                "Noise widens and weakens the surround",
                "An excitatory centre minus its neighbours' best prediction of it. With little noise the nearest "
                "neighbours suffice; with more, the prediction averages widely and is trusted less.",
                panels,
            ),
            Figure("surrounds", "The surrounds", "The weights around a centre of +1, each on its own scale.", maps),
        ],
        metrics={
            "surround_radius_px": "The surround's root mean square distance from the centre, by squared weight.",
            "surround_strength": "The share of a uniform light that the surround cancels.",
            "variance_left": "The share of the signal's variance that is still to be sent.",
        },
        notes=[data.note],
    )
