"""Learning from errors: one unit, then two layers."""

from copy import deepcopy
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from whybrain.classic.networks.alignment import RULES, TwoLayer
from whybrain.classic.networks.perceptron import BINARY_INPUTS, GATES, fire, train_perceptron, xor_from_gates
from whybrain.core import Array, Result, progress, score, score_table
from whybrain.core.figures import Figure, Heatmap, Line, Mark, Panel, Points, Reference
from whybrain.experiments.means import mean_line, mean_score
from whybrain.metrics.intervals import mean_interval

Networks = Annotated[int, Field(ge=2, le=1000)]

PLANE = np.stack(np.meshgrid(np.linspace(-0.5, 1.5, 80), np.linspace(1.5, -0.5, 80)), axis=-1).reshape(-1, 2)


def perceptron(
    n_epochs: PositiveInt = 30, n_hidden: PositiveInt = 4, n_networks: Networks = 20, seed: int = 0
) -> Result:
    """Train one unit on every function of two bits, and networks with a hidden layer on XOR."""
    rng, functions = np.random.default_rng(seed), list(product((0, 1), repeat=4))
    weights = train_perceptron(BINARY_INPUTS, functions, n_epochs, rng)[-1]
    answers = fire(weights, BINARY_INPUTS)
    n_learned = (answers == functions).all(axis=1).sum()
    scores, panels = [score("functions_learned", n_learned, model="perceptron")], []
    for gate, targets in GATES.items():
        # On XOR the rule never settles, so show the best that any of the trained units can do.
        matches = (answers == targets).mean(axis=1)
        scores.append(score("accuracy", matches.max(), model="perceptron", gate=gate))
        panels.append(_decisions(f"{gate}: the best single unit", fire(weights[matches.argmax()], PLANE), targets))

    networks, xor = TwoLayer.random(n_networks, (2, n_hidden, 1), rng), np.array(GATES["XOR"])
    losses = [networks.learn(2.0 * BINARY_INPUTS - 1, xor[:, None], 1 / (1 + n_hidden)).loss for _ in range(1000)]
    solved = ((networks(2.0 * BINARY_INPUTS - 1)[..., 0] > 0.5) == xor).mean(axis=1)
    scores.append(score("accuracy", (xor_from_gates(BINARY_INPUTS) == xor).mean(), model="OR and not AND", gate="XOR"))
    scores.append(score("accuracy", solved.mean(), model="backpropagation", gate="XOR"))
    learning: list[Mark] = [
        mean_line(np.transpose(losses), "two layers"),
        Reference(0.25, "best linear unit"),
    ]
    panels += [
        _decisions("XOR: OR and not AND", xor_from_gates(PLANE), GATES["XOR"]),
        _decisions("XOR: backpropagation", networks(2 * PLANE - 1)[0] > 0.5, GATES["XOR"]),
        Panel(learning, title="Learning XOR", x="Step", y="Mean squared error", log_x=True),
    ]
    caption = (
        "Yellow is where the output is 1; orange dots should lie in it and grey dots outside. One unit draws one "
        "straight line, which is enough for AND and OR but not for XOR. A hidden layer draws two."
    )
    return Result(
        "The perceptron and XOR",
        f"One unit learned {n_learned} of the 16 functions of two bits (Rosenblatt 1958). With {n_hidden} hidden "
        f"units, {(solved == 1).sum()} of {n_networks} networks learned XOR.",
        score_table(scores),
        [Figure("perceptron", "One line is not always enough", caption, panels)],
        metrics={
            "functions_learned": "How many of the 16 functions it gets wholly right. A line can separate 14.",
            "accuracy": "The share of the four inputs answered correctly; for a perceptron, by the best of the 16.",
        },
    )


def feedback_alignment(
    n_hidden: PositiveInt = 20,
    learning_rate: PositiveFloat = 0.1,
    n_steps: Annotated[int, Field(ge=20)] = 2000,
    n_networks: Networks = 5,
    seed: int = 0,
) -> Result:
    """Students with 30 inputs and 10 outputs imitate random teachers, on fresh inputs at every step."""
    rng = np.random.default_rng(seed)
    teachers = TwoLayer.random(n_networks, (30, 10, 10), rng)
    start = TwoLayer.random(n_networks, (30, n_hidden, 10), rng, scale=0.3)
    students = {rule: deepcopy(start) for rule in RULES}
    record = np.empty((len(RULES), 2, n_networks, n_steps))
    for step in progress(range(n_steps), "Learning"):
        inputs = rng.normal(size=(32, 30))
        targets = teachers(inputs)
        record[..., step] = [student.learn(inputs, targets, learning_rate, rule) for rule, student in students.items()]
    losses, angles = dict(zip(RULES, record[:, 0], strict=True)), record[RULES.index("feedback alignment"), 1]
    last, steps = slice(-n_steps // 20, None), np.unique(np.geomspace(1, n_steps, 150).astype(int))
    scores = [
        score("loss", *np.exp(mean_interval(np.log(loss[:, last].mean(axis=1)))), model=rule)
        for rule, loss in losses.items()
    ]
    scores.append(mean_score("angle_degrees", angles[:, last].mean(axis=1), model="feedback alignment"))
    closest = np.min([part.mean(axis=1) for part in np.array_split(angles, 20, axis=1)], axis=0)
    scores.append(mean_score("smallest_angle_degrees", closest, model="feedback alignment"))
    curves = [Line(steps, loss[:, steps - 1].mean(axis=0), rule) for rule, loss in losses.items()]
    alignment: list[Mark] = [
        mean_line(angles[:, steps - 1], "feedback alignment", steps, colour=1),
        Reference(90, "unrelated"),
    ]
    figure = Figure(
        "feedback_alignment",
        "Random feedback can teach a hidden layer",
        "With fixed random feedback the loss falls far below what the output layer can do alone (left), because "
        "the forward weights turn until the feedback points roughly where backpropagation would (right).",
        [
            Panel(curves, title="Loss on new inputs", x="Step", y="Mean squared error", log_x=True, log_y=True),
            Panel(
                alignment,
                title="Alignment",
                x="Step",
                y="Angle from backpropagation (degrees)",
                log_x=True,
                y_limits=(0, 105),
            ),
        ],
    )
    return Result(
        "Feedback alignment",
        f"The final loss is {scores[0]['value']:.2g} with backpropagation, {scores[1]['value']:.2g} with random "
        f"feedback and {scores[2]['value']:.2g} with a frozen hidden layer. The angle between the two "
        f"signals falls to {closest.mean():.0f} degrees, and ends at {scores[3]['value']:.0f} "
        "(Lillicrap et al. 2016).",
        score_table(scores),
        [figure],
        metrics={
            "loss": "Mean squared error on new inputs, in the last twentieth of training (geometric mean).",
            "angle_degrees": "The angle between the random feedback and backpropagation's, over the same steps.",
            "smallest_angle_degrees": "That angle in the twentieth of training where it is smallest.",
        },
    )


def _decisions(title: str, outputs: Array, targets: tuple[int, ...]) -> Panel:
    wanted = np.array(targets, dtype=bool)
    marks: list[Mark] = [
        Heatmap(outputs.reshape(80, 80), extent=(-0.5, 1.5, -0.5, 1.5), limits=(0, 1)),
        Points(*BINARY_INPUTS[wanted].T, colour=1),
        Points(*BINARY_INPUTS[~wanted].T, colour="grey"),
    ]
    return Panel(marks, title=title, x="Input 1", y="Input 2", equal_scales=True)
