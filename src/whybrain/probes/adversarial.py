"""Adversarial examples (Szegedy et al. 2013; Goodfellow, Shlens & Szegedy 2015).

Moving every pixel by epsilon in the direction that raises the loss, x + epsilon sign(gradient), moves a
linear logit by epsilon |w|_1. That grows with the number of pixels, while the effect of random noise of the
same size grows with its square root. So a change too small to see can decide the answer.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from whybrain.core import Array, InputError, Model, Recording, Result, listed, progress, score, score_table
from whybrain.core.figures import Figure, Line, Panel, Pictures
from whybrain.data.resize import PIXELS_PER_BATCH, stack_square
from whybrain.metrics.intervals import proportion_interval
from whybrain.models.devices import device_of, placed
from whybrain.models.layers import in_eval_mode
from whybrain.probes.features import by_name

Epsilons = Annotated[Sequence[Annotated[float, Field(gt=0, le=1)]], Field(min_length=1)]

CHANGES = ("adversarial", "random")
EPSILON = "Epsilon (share of the pixel range)"
N_EXAMPLES = 4


class _Outcome(NamedTuple):
    metric: str
    right: Array  # (2 changes, 1 + n_epsilons, n_images), starting with the unchanged images
    examples: Panel


def attack(
    classifier: Callable[[Tensor], Tensor], images: Tensor, classes: Tensor, epsilon: float, n_steps: int = 1
) -> Tensor:
    """Images in [0, 1] that lie within ``epsilon`` of these in every pixel, and look less like ``classes``.

    One step is the fast gradient sign method. Several shorter ones are stronger (Kurakin et al. 2017).
    """
    changed = images
    for _ in range(n_steps):
        changed = changed + min(1, 2.5 / n_steps) * epsilon * _uphill(classifier, changed, classes)
        changed = changed.clamp(images - epsilon, images + epsilon).clamp(0, 1)
    return changed


def adversarial(
    model: Model | Sequence[Model],
    recording: Recording,
    *,
    epsilons: Epsilons = (0.002, 0.004, 0.008, 0.016, 0.032),
    n_steps: PositiveInt = 1,
    n_images: PositiveInt = 200,
    seed: int = 0,
) -> Result:
    """Attack each classifier on up to ``n_images`` stimuli, beside random noise of the same size.

    ``epsilons`` are shares of the pixel range (one grey level of 255 is 0.004), applied at the size that the
    model sees. Without labels in the model's own classes, the attack is on its answers to the clean images.
    """
    models, sizes = by_name(model), np.unique([0, *epsilons])
    chosen = np.sort(np.random.default_rng(seed).permutation(len(recording.stimuli))[:n_images])
    outcomes = {}
    for name, own in models.items():
        if isinstance(own, nn.Module) and hasattr(own, "classes"):
            with placed(own), in_eval_mode(own), torch.no_grad():
                if outcome := _run(name, own, recording, chosen, sizes[1:], n_steps, seed):
                    outcomes[name] = outcome
    if not outcomes:
        raise InputError(
            f"The adversarial probe needs a classifier, but these give no logits: {listed(models)}. "
            "Use a run of experiment=cnn, or a timm: or torchvision: network."
        )
    scores, curves, sentences = [], [], []
    for name, (metric, right, _) in outcomes.items():
        estimates = np.stack(proportion_interval(right.sum(axis=-1), len(chosen)), axis=-1)
        scores.append(score(metric, *estimates[0, 0], model=name, change="none", epsilon=0.0))
        lines = []
        for change, by_size in zip(CHANGES, estimates, strict=True):
            for size, estimate in zip(sizes[1:], by_size[1:], strict=True):
                scores.append(score(metric, *estimate, model=name, change=change, epsilon=size))
            share, low, high = by_size.T
            lines.append(Line(sizes, share, change, low=low, high=high, style="marked"))
        curves.append(Panel(lines, title=name, x=EPSILON, y=metric.capitalize(), y_limits=(-0.02, 1.02)))
        (clean, *_, attacked), (*_, noisy) = estimates[..., 0]
        sentences.append(
            f"At epsilon {sizes[-1]:g}, the {metric} of {name} goes from {clean:.0%} to {attacked:.0%} "
            f"under attack, and to {noisy:.0%} under random noise."
        )
    examples = [outcome.examples for outcome in outcomes.values()]
    skipped = [name for name in models if name not in outcomes]
    return Result(
        "Adversarial examples",
        " ".join(sentences),
        score_table(scores),
        [
            Figure(
                "robustness",
                "A chosen change against a random one",
                "Both move every pixel by the same amount, but only one follows the gradient. Bands are 95% intervals.",
                curves,
            ),
            Figure(
                "examples",
                f"Examples at epsilon {sizes[-1]:g}",
                "Top: the images. Middle: the change, stretched to full contrast. Bottom: the changed images.",
                examples,
                columns=2,
            ),
        ],
        metrics={
            "accuracy": "The share of images given their true class.",
            "agreement": "The share of images given the same class as before the change.",
        },
        notes=[
            f"{len(chosen)} images of {recording.name}; {n_steps} gradient steps. A stronger attack may do more harm.",
            *recording.notes,
            *([f"These models are not classifiers, and were left out: {listed(skipped)}."] if skipped else []),
        ],
    )


def _uphill(classifier: Callable[[Tensor], Tensor], images: Tensor, classes: Tensor) -> Tensor:
    with torch.enable_grad():
        pixels = images.detach().requires_grad_()
        logits = classifier(pixels.clone())
        if not logits.requires_grad:
            raise InputError("The classifier's logits have no gradient. Remove any no_grad or detach from it.")
        # The log odds against the class rise with the cross-entropy, but do not round to 0 when the model is sure.
        rivals = logits.scatter(1, classes[:, None], -torch.inf).logsumexp(1)
        return torch.autograd.grad((rivals - logits.gather(1, classes[:, None])[:, 0]).sum(), pixels)[0].sign()


def _true_classes(labels: Array | None, names: Sequence[str] | None, n_logits: int) -> Tensor | None:
    """The labels as the model's class numbers, or None where they speak of other classes."""
    if labels is None:
        return None
    number = {name: index for index, name in enumerate(names or ())}
    if all(str(label) in number for label in labels):
        return torch.tensor([number[str(label)] for label in labels])
    are_its_numbers = labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() == n_logits - 1
    return torch.tensor(labels, dtype=torch.int64) if are_its_numbers else None


def _run(
    name: str, classifier: Any, recording: Recording, chosen: Array, epsilons: Array, n_steps: int, seed: int
) -> _Outcome | None:
    """None for a model whose output is not logits."""
    size, device, generator = classifier.stimulus_size, device_of(classifier), torch.Generator().manual_seed(seed)
    # Grey images stay grey, or a grey model would average the random noise away across channels.
    n_channels = max(len(recording.stimuli[index]) for index in chosen)
    batches = np.array_split(chosen, -(-len(chosen) // max(1, PIXELS_PER_BATCH // size**2)))
    right, truth, pictures = [], None, None
    for batch in progress(batches, f"Attacking {name}"):
        images = stack_square(recording.stimuli, batch.tolist(), size, n_channels).to(device)
        logits = classifier(images)
        if not isinstance(logits, Tensor) or logits.ndim != 2 or logits.shape[1] < 2:
            return None
        if pictures is None:
            truth = _true_classes(recording.labels.get("class"), classifier.classes, logits.shape[1])
        classes = logits.argmax(1) if truth is None else truth[batch].to(device)
        noise = (torch.randint(2, images.shape, generator=generator) * 2.0 - 1).to(device)
        uphill = _uphill(classifier, images, classes) if n_steps == 1 else None  # one gradient serves every size
        answers = [[logits.argmax(1)] * 2]
        for epsilon in epsilons.tolist():
            changed = (
                attack(classifier, images, classes, epsilon, n_steps)
                if uphill is None
                else (images + epsilon * uphill).clamp(0, 1)
            )
            answers.append([classifier(each).argmax(1) for each in (changed, (images + epsilon * noise).clamp(0, 1))])
        right.append((torch.stack([torch.stack(pair) for pair in answers], dim=1) == classes).cpu())
        if pictures is None:
            rows = images, (0.5 + (changed - images) / (2 * epsilon)).clamp(0, 1), changed
            pictures = torch.cat([row[:N_EXAMPLES] for row in rows]).cpu().numpy()
    assert pictures is not None
    examples = Panel([Pictures(pictures, columns=len(pictures) // 3)], title=name)
    return _Outcome("agreement" if truth is None else "accuracy", torch.cat(right, dim=-1).numpy(), examples)
