"""Why faint things seem to move slowly."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from whybrain.classic.inference.gaussian import combine_cues, normal_log_density
from whybrain.classic.inference.speed import p_test_faster, perceived_velocity, shrinkage
from whybrain.core import Result, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference
from whybrain.metrics.intervals import proportion_interval

PLAID_DEGREES = np.array([50.0, 75.0])  # both gratings drift to one side of the plaid's true direction, 0


def slow_speed_prior(
    prior_sd: PositiveFloat = 2.0,
    high_contrast_sd: PositiveFloat = 1.0,
    low_contrast_sd: PositiveFloat = 2.0,
    reference_speed: PositiveFloat = 5.0,
    n_trials: Annotated[int, Field(ge=1, le=10**6)] = 200,
    seed: int = 0,
) -> Result:
    """A test of either contrast is compared with a high-contrast reference. Speeds and SDs are in deg/s."""
    rng, noise = np.random.default_rng(seed), {"high contrast": high_contrast_sd, "low contrast": low_contrast_sd}
    seen = shrinkage(high_contrast_sd, prior_sd)
    matches = {name: reference_speed * seen / shrinkage(sd, prior_sd) for name, sd in noise.items()}
    speeds = np.linspace(0, max(matches.values()) + 3 * max(noise.values()), 241)
    beliefs = [Line(speeds, np.exp(normal_log_density(speeds, 0, prior_sd)), "prior", colour="black")]
    choices: list[Mark] = []
    scores = []
    for colour, (name, sd) in enumerate(noise.items()):
        mean, variance = combine_cues([reference_speed, 0], [sd**2, prior_sd**2])
        beliefs.append(Line(speeds, np.exp(normal_log_density(speeds, mean, np.sqrt(variance))), name, colour=colour))
        tested = speeds[::20]
        test = shrinkage(sd, prior_sd) * rng.normal(tested, sd, (n_trials, len(tested)))
        faster = test > seen * rng.normal(reference_speed, high_contrast_sd, test.shape)
        share, low, high = proportion_interval(faster.sum(axis=0), n_trials)
        theory = p_test_faster(reference_speed, speeds, high_contrast_sd, sd, prior_sd)
        choices += [Line(speeds, theory, name, colour=colour), Points(tested, share, low=low, high=high, colour=colour)]
        scores += [
            score("perceived_speed", float(mean), model=name),
            score("matched_speed", float(matches[name]), model=name),
        ]
    true_speed = Reference(reference_speed, "true speed", axis="x")
    figure = Figure(
        "slow_speed_prior",
        "The noisier the evidence, the more the prior slows it",
        "Left: the belief about one speed is pulled toward zero, and further at low contrast. Middle: so a faint "
        "test must move faster to match, and its curve is flatter (lines are theory, dots simulated trials). "
        "Right: a faint plaid seems to move along the average of its gratings, not in its true direction.",
        [
            Panel([*beliefs, true_speed], title="Beliefs", x="Speed (deg/s)", y="Probability density"),
            Panel(
                [*choices, true_speed, Reference(0.5)],
                title="Which is faster?",
                x="Test speed (deg/s)",
                y="P(test seems faster)",
            ),
            _plaid(high_contrast_sd, prior_sd),
        ],
    )
    return Result(
        "The slow-speed prior",
        f"A low-contrast test must move {matches['low contrast'] / reference_speed:.2f} times as fast as a "
        "high-contrast reference to seem equal to it (Weiss, Simoncelli & Adelson 2002).",
        score_table(scores),
        [figure],
        metrics={
            "perceived_speed": "The mean estimate of a stimulus at the reference speed, in deg/s.",
            "matched_speed": "The test speed that seems as fast as the reference, in deg/s.",
        },
    )


def _plaid(noise_sd: float, prior_sd: float) -> Panel:
    normals = np.stack([np.cos(np.radians(PLAID_DEGREES)), np.sin(np.radians(PLAID_DEGREES))], axis=1)
    contrasts = np.geomspace(0.001, 1, 61)
    gradients = 30 * contrasts[:, None, None] * normals
    right, up = perceived_velocity(gradients, -gradients[..., 0], noise_sd, prior_sd).T
    average = normals[:, 0] @ normals
    marks: list[Mark] = [
        Line(contrasts, np.degrees(np.arctan2(up, right)), "perceived"),
        Reference(np.degrees(np.arctan2(average[1], average[0])), "vector average"),
        Reference(0, "true direction"),
    ]
    return Panel(marks, title="A plaid", x="Contrast", y="Direction (degrees)", log_x=True)
