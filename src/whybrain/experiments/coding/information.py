"""Entropy, capacity and synergy on channels small enough to work out by hand."""

import numpy as np

from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Bars, Figure, Line, Mark, Panel, Reference
from whybrain.experiments.means import mean_line
from whybrain.experiments.ranges import Share
from whybrain.metrics import information as bits
from whybrain.metrics.information_estimates import count_table, estimate_information


def information(
    probabilities: tuple[float, ...] = (0.5, 0.25, 0.125, 0.125),
    flip: Share = 0.1,
    seed: int = 0,
) -> Result:
    """``probabilities`` describe a source of symbols, and ``flip`` a channel that garbles bits."""
    entropy, questions = bits.entropy(probabilities), bits.huffman_lengths(probabilities) @ probabilities
    channel = np.array([[1 - flip, flip], [flip, 1 - flip]])
    capacity = bits.channel_capacity(channel).bits
    pairs = {
        "noisy copies": channel[:, :, None] * channel[:, None] / 2,
        "XOR": np.array([np.eye(2), 1 - np.eye(2)]) / 4,
    }
    together = np.array([bits.mutual_information(joint.reshape(2, 4)) for joint in pairs.values()])
    synergies = bits.synergy(list(pairs.values()))

    bias = np.linspace(0, 1, 101)
    coins = np.stack([bias, 1 - bias], axis=1)
    sent: list[Mark] = [
        Line(bias, bits.entropy(coins), "entropy of the input"),
        Line(bias, bits.mutual_information(coins[:, :, None] * channel), "information in the output"),
        Reference(float(capacity), "capacity"),
    ]
    paired = [Bars(list(pairs), together - synergies, "sum of the two alone"), Bars(list(pairs), together, "together")]
    figure = Figure(
        "information",
        "Entropy, capacity and synergy",
        "Left: a fair coin holds one bit, and a noisy channel passes less. Middle: two noisy copies of a bit "
        "say less together than their sum, while the two inputs of XOR say nothing alone and everything "
        "together. Right: raw frequencies find information that is not there; the jackknife removes most.",
        [
            Panel(sent, title=f"A channel that flips {flip:.0%} of bits", x="P(1)", y="Bits"),
            Panel(paired, title="Two responses", y="Information (bits)", y_limits=(0, 2.1)),
            _bias_panel(channel, np.random.default_rng(seed)),
        ],
    )
    scores = [
        score("entropy_bits", float(entropy)),
        score("questions", float(questions)),
        score("redundancy", float(bits.redundancy(probabilities))),
        score("capacity_bits", float(capacity)),
        *(score("synergy_bits", value, model=name) for name, value in zip(pairs, synergies, strict=True)),
    ]
    return Result(
        "Information",
        f"The source holds {entropy:.3f} bits a symbol, and naming one takes {questions:.3f} yes-or-no questions "
        f"on average. The channel can carry {capacity:.3f} bits a use (Shannon 1948).",
        score_table(scores),
        [figure],
        metrics={
            "entropy_bits": "The source's mean surprise.",
            "questions": "The mean number of yes-or-no questions under the best strategy.",
            "redundancy": "The share of the symbols' capacity that the source leaves unused.",
            "capacity_bits": "The most information that any input can send through the channel.",
            "synergy_bits": "What two responses say together, minus the sum of what each says alone.",
        },
    )


def _bias_panel(channel: Array, rng: np.random.Generator, n_runs: int = 100) -> Panel:
    """Estimates for three bits sent through the channel, in experiments of several sizes."""
    joint = np.kron(channel, np.kron(channel, channel)) / 8
    sizes = [160, 640, 2560, 10240]
    raw, corrected = np.empty((2, n_runs, len(sizes)))
    for run, column in np.ndindex(raw.shape):
        trials = np.divmod(rng.choice(joint.size, sizes[column], p=joint.ravel()), 8)
        raw[run, column] = bits.mutual_information(count_table(*trials) / sizes[column])
        corrected[run, column] = estimate_information(*trials).value
    marks: list[Mark] = [
        mean_line(raw, "raw frequencies", sizes, style="marked"),
        mean_line(corrected, "jackknife", sizes, style="marked"),
        Reference(float(bits.mutual_information(joint)), "truth"),
    ]
    return Panel(marks, title="Three bits, from simulated trials", x="Trials", y="Information (bits)", log_x=True)
