"""Which textures should be easy to see, judging by the statistics of images."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from whybrain.classic.coding import salience
from whybrain.classic.coding.salience import FAMILIES, STATISTICS
from whybrain.core import Array, InputError, Result, score, score_table
from whybrain.core.figures import Bars, Figure, Line, Mark, Panel, Pictures, Points, Reference
from whybrain.experiments.coding.scenes import BUILT_IN, Scenes

N_RESAMPLES = 1000
OBSERVER_METRICS = {
    "scale": "The one factor that best turns the observer's sensitivities into those SDs.",
    "relative_error": "What that factor leaves unexplained, as a share of the SDs' size.",
}
PLANES = {"two cardinal betas": ("CD", "BD"), "two diagonal betas": ("AD", "BC"), "theta, alpha": ("BCD", "ABCD")}


def variance_is_salience(
    data: Scenes = BUILT_IN,
    block_px: PositiveInt = 2,
    patch_blocks: Annotated[int, Field(ge=4)] = 32,
    strength: Annotated[float, Field(ge=-1, le=1)] = 0.7,
    thresholds: tuple[PositiveFloat, ...] | None = None,
    seed: int = 0,
) -> Result:
    """``thresholds`` are an observer's, to compare with: cardinal beta, diagonal beta, alpha and theta."""
    if thresholds is not None and len(thresholds) != len(FAMILIES):
        raise InputError(f"Give four thresholds, not {len(thresholds)}: for {', '.join(FAMILIES)}.")
    rng = np.random.default_rng(seed)
    by_image = [part for part in salience.scene_statistics(data.load(), block_px, patch_blocks) if len(part)]
    statistics = np.concatenate(by_image)
    spreads = salience.family_spreads(statistics.var(axis=0))
    low, high = _resampled_bounds(by_image, rng)
    names, floor = list(FAMILIES), 1 / (patch_blocks - 1)
    scores: list[dict[str, Any]] = [
        score("sd", *values, statistic=name) for name, *values in zip(names, spreads, low, high, strict=True)
    ]
    marks: list[Mark] = [Bars(names, spreads, "images", low=low, high=high), Reference(floor, "white noise")]
    if thresholds is not None:
        sensitivities = 1 / np.array(thresholds)
        scale = sensitivities @ spreads / (sensitivities @ sensitivities)
        marks.append(Points(names, scale * sensitivities, "observer's sensitivity, scaled", colour=1))
        error = np.linalg.norm(scale * sensitivities - spreads) / np.linalg.norm(spreads)
        scores += [score("scale", scale), score("relative_error", float(error))]

    order = [names[index] for index in np.argsort(-spreads)]
    signal = np.geomspace(0.01, 100, 101)
    gain: list[Mark] = [Line(signal, salience.optimal_power_gain(signal)), Reference(1, axis="x")]
    prediction = Figure(
        "salience",
        "The statistics that vary most should be the easiest to see",
        "Left: each statistic's SD over patches, in the order of human sensitivity; the theory predicts falling "
        "bars. Middle: the predicted thresholds in three planes, as shares of the horizontal beta's. Right: why. "
        "An efficient code amplifies what varies more, as long as sampling noise exceeds the signal.",
        [
            Panel(marks, title="Variation in the images", y="SD over patches"),
            _ellipses(np.cov(statistics.T)),
            Panel(gain, title="The best gain", x="Signal variance / noise variance", y="Power gain", log_x=True),
        ],
    )
    textures = [
        Panel([Pictures((salience.make_texture(members[0], strength, 48, rng)[None, None] + 1) / 2)], title=name)
        for name, members in FAMILIES.items()
    ]
    caption = f"Each is as random as it can be, with one statistic set to {strength:g}. "
    caption += "A beta is a correlation of two pixels, theta of three, and alpha of all four in a 2 x 2 window."
    return Result(
        "Variance is salience",
        f"Over {len(statistics):,} patches of {len(by_image)} images, the statistics vary in the order "
        f"{' > '.join(order)}. That {'is' if order == names else 'is not'} the order of human sensitivity "
        "(Hermundstad et al. 2014).",
        score_table(scores),
        [prediction, Figure("textures", "The four kinds of texture", caption, textures, columns=4)],
        metrics={
            "sd": "A statistic's standard deviation over patches, to which sensitivity should be proportional.",
        }
        | (OBSERVER_METRICS if thresholds else {}),
        notes=[data.note, "Intervals come from resampling whole images. Blank patches are left out."],
    )


def _resampled_bounds(by_image: list[Array], rng: np.random.Generator) -> Array:
    if (n_images := len(by_image)) < 2:
        return np.full((2, len(FAMILIES)), np.nan)
    sums = np.array([[(part**power).sum(axis=0) for part in by_image] for power in range(3)])
    count, total, squares = rng.multinomial(n_images, [1 / n_images] * n_images, N_RESAMPLES) @ sums
    variances = np.maximum(squares / count - (total / count) ** 2, 0)
    return np.quantile(salience.family_spreads(variances), [0.025, 0.975], axis=0)


def _ellipses(covariance: Array) -> Panel:
    angles = np.linspace(0, 2 * np.pi, 121)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    unit, marks = np.sqrt(covariance.diagonal()[STATISTICS.index("CD")]), []
    for plane, pair in PLANES.items():
        indices = [STATISTICS.index(name) for name in pair]
        sensitivity = salience.predicted_sensitivity(covariance[np.ix_(indices, indices)], directions)
        across, up = directions.T * unit / np.where(sensitivity > 0, sensitivity, np.nan)
        marks.append(Line(across, up, plane))
    reach = 1.1 * np.nanmax(np.abs(np.array([(mark.x, mark.y) for mark in marks])), initial=1)
    limits: dict[str, Any] = dict.fromkeys(["x_limits", "y_limits"], (-reach, reach))
    return Panel(marks, title="Predicted thresholds", x="First statistic", y="Second statistic", **limits)
