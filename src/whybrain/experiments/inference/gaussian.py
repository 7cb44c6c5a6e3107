"""Combining noisy cues, at one moment and over time."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from whybrain.classic.fitting import NORMAL_QUANTILE
from whybrain.classic.inference.gaussian import Gaussian, combine_cues, kalman_filter, normal_log_density
from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference
from whybrain.experiments.means import mean_score
from whybrain.experiments.ranges import Several

ARENA_M = 100.0
PRIOR = Gaussian(np.full(2, ARENA_M / 2), 400 * np.eye(2))
SENSORS = np.array([[1.0, 0], [0, 1], [0, 1]])  # GPS east and north, then north as judged from the wall


def cue_combination(
    means: tuple[float, ...] = (20.0, 15.0, 18.0),
    variances: tuple[float, ...] = (10.0, 5.0, 1.0),
    names: tuple[str, ...] = ("prior", "vision", "touch"),
    seed: int = 0,
) -> Result:
    """Judge an object's width from independent Gaussian cues."""
    mean, variance = combine_cues(means, variances)
    labels = [names[index] if index < len(names) else f"cue {index + 1}" for index in range(len(means))]
    centres, sds = np.append(means, mean), np.sqrt(np.append(variances, variance))
    widths = np.linspace((centres - 3 * sds).min(), (centres + 3 * sds).max(), 500)
    *cues, posterior = np.exp(normal_log_density(widths, centres[:, None], sds[:, None]))
    densities = [Line(widths, density, label) for density, label in zip(cues, labels, strict=True)]
    scores = []
    for count in range(1, len(means) + 1):
        so_far, model = combine_cues(means[:count], variances[:count]), " + ".join(labels[:count])
        scores += [score("mean", float(so_far[0]), model=model), score("variance", float(so_far[1]), model=model)]

    # Degrade the most reliable cue, as Ernst and Banks did with vision.
    best, factors = int(np.argmin(variances)), np.geomspace(0.1, 100, 13)
    degraded = np.where(np.arange(len(means)) == best, factors[:, None], 1) * variances
    errors = np.random.default_rng(seed).normal(0, np.sqrt(degraded), (2000, *degraded.shape))
    precision: list[Mark] = [
        Line(degraded[:, best], np.sqrt(degraded.min(axis=1)), "the best cue alone", style="dashed", colour="grey"),
        Line(degraded[:, best], np.sqrt(combine_cues(means, degraded)[1]), "combined: theory", colour="black"),
        Points(degraded[:, best], combine_cues(errors, degraded)[0].std(axis=0), "combined: simulated", colour=0),
    ]
    figure = Figure(
        "cues",
        "Precisions add",
        "The combined belief leans toward the more reliable cues, and is narrower than any (left). No matter how "
        "noisy one cue is made, combining never does worse than the best cue alone (right).",
        [
            Panel(
                [*densities, Line(widths, posterior, "combined", colour="black")],
                x="Width (cm)",
                y="Probability density",
            ),
            Panel(precision, x=f"Variance of {labels[best]} (cm²)", y="SD of the error (cm)", log_x=True),
        ],
    )
    return Result(
        "Cue combination",
        f"Together the cues give a width of {mean:.3f} with variance {variance:.3f}, "
        f"against {min(variances):g} for the best alone (Ernst & Banks 2002).",
        score_table(scores),
        [figure],
        metrics={"mean": "The belief's mean, once these cues are known.", "variance": "Its variance."},
    )


def arena(
    gps_variance: PositiveFloat = 10.0,
    wall_variance: PositiveFloat = 1.0,
    step_variance: NonNegativeFloat = 1.0,
    wall_every: PositiveInt = 10,
    n_steps: Several = 60,
    n_walks: Several = 300,
    seed: int = 0,
) -> Result:
    """Track random walks by GPS, and by a distance to the north wall at every ``wall_every``-th step."""
    rng, noise = np.random.default_rng(seed), np.array([gps_variance, gps_variance, wall_variance])
    moves = rng.normal(0, np.sqrt(step_variance), (n_steps, n_walks, 2))
    moves[0] = rng.multivariate_normal(*PRIOR, n_walks)
    truth, steps = moves.cumsum(axis=0), np.arange(n_steps) + 1
    readings = rng.normal(truth @ SENSORS.T, np.sqrt(noise))
    readings[steps % wall_every != 0, :, 2] = np.nan
    belief = kalman_filter(PRIOR, readings, SENSORS, noise, step_variance)
    errors = {"GPS alone": readings[..., :2] - truth, "Kalman filter": belief.mean - truth}
    inside = np.abs(errors["Kalman filter"]) < NORMAL_QUANTILE * np.sqrt(belief.variance)
    scores = [
        mean_score("squared_error_m2", (error**2).mean(axis=(0, 2)), model=name) for name, error in errors.items()
    ]
    scores.append(mean_score("coverage", inside.mean(axis=(0, 2)), model="Kalman filter"))

    walk: list[Mark] = [
        Points(steps, readings[:, 0, 0], "GPS", colour="grey"),
        Line(steps, truth[:, 0, 0], "true position", colour="black"),
        Line(steps, belief.mean[:, 0, 0], "estimate", colour=0),
    ]
    spread = [
        Line(steps, np.sqrt(belief.variance[:, 0, axis]), f"{name}: expected", colour=axis)
        for axis, name in enumerate(["east", "north"])
    ]
    measured = [Points(steps, errors["Kalman filter"][..., axis].std(axis=1), colour=axis) for axis in (0, 1)]
    figure = Figure(
        "kalman_filter",
        "Position in an arena",
        "Left: one GPS fix narrows the belief (95% contours), and a wall narrows it along one axis only. Middle: "
        "the filter follows a walk better than its sensor. Right: it knows its own error (lines), as the "
        "simulated walks confirm (dots); the error north drops whenever the wall is seen.",
        [
            _first_look(noise),
            Panel(walk, title="One simulated walk", x="Step", y="East (m)"),
            Panel(
                [*spread, *measured, Reference(np.sqrt(gps_variance), "GPS alone")],
                title="Uncertainty",
                x="Step",
                y="SD of the error (m)",
                y_limits=(0, 1.5 * np.sqrt(gps_variance)),
            ),
        ],
    )
    return Result(
        "The Kalman filter",
        f"Over {n_walks} simulated walks, filtering takes the squared error from {scores[0]['value']:.2f} to "
        f"{scores[1]['value']:.2f} m². The filter's 95% intervals hold the truth {inside.mean():.1%} of the time.",
        score_table(scores),
        [figure],
        metrics={
            "squared_error_m2": "The mean squared error in position, along one axis.",
            "coverage": "How often the filter's own 95% interval holds the true position.",
        },
    )


def _first_look(noise: Array) -> Panel:
    """GPS says (25, 25); then the north wall is 70 m away."""
    beliefs = kalman_filter(PRIOR, [[25, 25, np.nan], [np.nan, np.nan, ARENA_M - 70]], SENSORS, noise, 0)
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.sqrt(-2 * np.log(0.05)) * np.stack([np.cos(angles), np.sin(angles)])
    stages, contours = [PRIOR, *zip(*beliefs, strict=True)], []
    for name, (mean, covariance) in zip(["prior", "with GPS", "and the wall"], stages, strict=True):
        east, north = mean[:, None] + np.linalg.cholesky(covariance) @ circle
        contours.append(Line(east, north, name))
    limits = (0, ARENA_M)
    return Panel(
        contours, title="A first look", x="East (m)", y="North (m)", x_limits=limits, y_limits=limits, equal_scales=True
    )
