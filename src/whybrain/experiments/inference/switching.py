"""Following a context that switches, with perfect senses and with limited ones."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from whybrain.classic.inference import adaptive
from whybrain.classic.inference.switching import SwitchingWorld, after_switches, observe
from whybrain.core import Array, Result, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Points, Reference
from whybrain.experiments.means import mean_line, mean_score
from whybrain.experiments.ranges import Several

SINCE_SWITCH = "Steps since the switch"
CONTEXT_MSE = "The mean squared error of the observer's estimate of the context's mean."


def switching_context(
    hazard: float = 0.01,
    means: tuple[float, float] = (-1.0, 1.0),
    sds: tuple[float, float] = (1.0, 1.0),
    n_runs: Several = 300,
    n_steps: Several = 1000,
    seed: int = 0,
) -> Result:
    """``means`` and ``sds`` are the stimuli's in the low and the high context."""
    rng, world = np.random.default_rng(seed), SwitchingWorld(hazard, means, sds)
    high, stimuli = world.simulate(n_runs, n_steps, rng)
    beliefs = {
        "ideal observer": observe(world, stimuli).p_high,
        "one sample": observe(SwitchingWorld(0.5, means, sds), stimuli).p_high,
    }
    scores = []
    for name, p_high in beliefs.items():
        scores.append(mean_score("accuracy", ((p_high > 0.5) == high).mean(axis=1), model=name))
        scores.append(mean_score("context_mse", _context_error(world, p_high, high), model=name))
    shown = np.arange(min(n_steps, 400))
    trace: list[Mark] = [
        Points(shown, stimuli[0, shown], "stimuli", colour="grey"),
        Line(shown, world.mean(high[0, shown]), "true mean", style="steps", colour="black"),
        Line(shown, world.mean(beliefs["ideal observer"][0, shown]), "estimate", colour=1),
    ]
    figure = Figure(
        "switching",
        "Averaging over many stimuli, yet changing its mind in a few",
        "Left: the estimate ignores single outliers and follows real switches. Middle: a rise and a fall in the "
        "mean are noticed equally soon. Right: a rise in variance is noticed sooner than a fall, since one large "
        "stimulus can prove it, while a small one is likely either way.",
        [
            Panel(
                trace,
                title="One simulated run",
                x="Step",
                y="Stimulus",
                y_limits=(stimuli.min(), stimuli.max() + np.ptp(stimuli) / 4),
            ),
            _detection(world, "The context switches", n_runs, rng),
            _detection(SwitchingWorld(hazard, (0, 0), (1, 2)), "Only the SD switches (1 or 2)", n_runs, rng),
        ],
    )
    return Result(
        "The observer of a switching context",
        f"In simulation the ideal observer (DeWeese & Zador 1998) names the context on {scores[0]['value']:.1%} of "
        f"steps. From the latest stimulus alone it would manage {scores[2]['value']:.1%}.",
        score_table(scores),
        [figure],
        {"accuracy": "How often the observer favours the true context.", "context_mse": CONTEXT_MSE},
    )


def adaptive_encoding(
    hazard: float = 0.01,
    n_levels: int = 2,
    noise: NonNegativeFloat = 0.0,
    filter_price: NonNegativeFloat = 0.02,
    surprise_nats: PositiveFloat = 1.0,
    n_runs: Several = 100,
    n_steps: Several = 1000,
    seed: int = 0,
) -> Result:
    """``n_levels`` and ``noise`` set the quantiser, ``filter_price`` the filter, ``surprise_nats`` the selector."""
    rng, world = np.random.default_rng(seed), SwitchingWorld(hazard)
    high, stimuli = world.simulate(n_runs, n_steps, rng)
    quantisers = {goal: adaptive.Quantiser(world, goal, n_levels, noise) for goal in adaptive.GOALS}
    encoders: dict[str, adaptive.Encoder] = {f"quantiser for {goal}": encoder for goal, encoder in quantisers.items()}
    encoders["filter for inference"] = adaptive.TemporalFilter(world, "inference", filter_price)
    encoders["selector"] = adaptive.Selector(world, surprise_nats)
    lags = np.arange(-min(10, round(0.1 / hazard) + 1), min(30, round(0.3 / hazard) + 1))
    exact = _context_error(world, observe(world, stimuli).p_high, high)
    scores, bursts, errors = [], [], []
    for colour, (name, encoder) in enumerate(encoders.items()):
        trace = adaptive.closed_loop(world, encoder, stimuli, rng)
        context, stimulus = _context_error(world, trace.p_high, high), ((trace.stimulus - stimuli) ** 2).mean(axis=1)
        scores += [
            mean_score("context_mse", context, model=name),
            mean_score("stimulus_mse", stimulus, model=name),
            mean_score("fidelity", trace.fidelity.mean(axis=1), model=name),
        ]
        bursts.append(mean_line(after_switches(trace.fidelity, high, lags), name, lags, colour=colour))
        errors.append(Points([stimulus.mean()], [context.mean()], name, colour=colour))
    predicted = np.linspace(0.01, 0.99, 99)
    tuning = [Line(predicted, encoder.offsets[encoder.best(predicted)], goal) for goal, encoder in quantisers.items()]
    figure = Figure(
        "adaptive_encoding",
        "A code for inference spends its fidelity when the world changes",
        "Top: to reconstruct stimuli, a quantiser centres on the likely context; to infer the context, it watches "
        "the unlikely one. Each wins at its own goal. Bottom: codes for inference are quiet until a switch, then "
        "burst. The filter's burst comes late, as it must first let the evidence through.",
        [
            Panel([*tuning, Reference(0)], title="Where the quantiser looks", x="Predicted P(high)", y="Best offset"),
            Panel(
                [*errors, Reference(exact.mean(), "no encoder")], title="Two goals", x="Stimulus MSE", y="Context MSE"
            ),
            Panel(bursts[:2], title="Quantisers", x=SINCE_SWITCH, y="Response entropy (bits)"),
            Panel(bursts[2:], title="Filter and selector", x=SINCE_SWITCH, y="Weight on the stimulus; share sent"),
        ],
        columns=2,
    )
    return Result(
        "Adaptive encoding",
        "An observer's prediction retunes its encoder at every step (Młynarski & Hermundstad 2018). "
        f"In simulation, a {n_levels}-level code tuned to reconstruct has squared errors of "
        f"{scores[0]['value']:.2f} for the context and {scores[1]['value']:.2f} for the stimulus. Tuned to infer, "
        f"it has {scores[3]['value']:.2f} and {scores[4]['value']:.2f}.",
        score_table([*scores, mean_score("context_mse", exact, model="no encoder")]),
        [figure],
        {
            "context_mse": CONTEXT_MSE,
            "stimulus_mse": "The mean squared error of its reconstruction of the stimulus.",
            "fidelity": "What is spent: bits (quantiser), weight on the new stimulus (filter), share sent (selector).",
        },
    )


def _context_error(world: SwitchingWorld, p_high: Array, high: Array) -> Array:
    return ((world.mean(p_high) - world.mean(high)) ** 2).mean(axis=1)


def _detection(world: SwitchingWorld, title: str, n_runs: int, rng: np.random.Generator) -> Panel:
    lags, lines = np.arange(-100, 25), []
    for name, high in {"low to high": lags >= 0, "high to low": lags < 0}.items():
        p_high = observe(world, world.emit(np.tile(high, (n_runs, 1)), rng)).p_high
        lines.append(mean_line((p_high if high[-1] else 1 - p_high)[:, -30:], name, lags[-30:]))
    return Panel([*lines, Reference(0.5)], title=title, x=SINCE_SWITCH, y="Belief in the new context")
