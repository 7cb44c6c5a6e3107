"""The history of training as figures, and the brain match as part of that history."""

import re
from dataclasses import dataclass

import pandas as pd

from whybrain.core import Model, Recording
from whybrain.core.figures import Figure, Line, Panel
from whybrain.probes.rsa import rsa

PREFIX = "rsa/"


@dataclass(frozen=True)
class BrainMatch:
    """A monitor for ``fit`` that adds the columns ``rsa/<region>/<layer>``. It never steers training."""

    recording: Recording

    def __call__(self, model: Model) -> dict[str, float]:
        scores = rsa(model, self.recording, n_resamples=0).scores
        means = scores[scores["metric"] == "rsa"].groupby(["region", "layer"], sort=False)["value"].mean()
        return {f"{PREFIX}{region}/{layer}": float(value) for (region, layer), value in means.items()}


def learning_curves(history: pd.DataFrame) -> Figure:
    """One panel for each score that was kept on the training or the validation data."""
    sides = {"train": "training batches", "validation": "validation data"}
    names = dict.fromkeys(name for side, _, name in (column.partition("_") for column in history) if side in sides)
    panels = [
        Panel(
            [
                Line(history["step"], history[f"{side}_{name}"], label, style="marked", colour=colour)
                for colour, (side, label) in enumerate(sides.items())
                if f"{side}_{name}" in history
            ],
            x="Training step",
            y=re.sub(r"(?i)\b(kl|elbo)\b", lambda word: word[0].upper(), name.replace("_", " ").capitalize()),
        )
        for name in names
    ]
    caption = (
        "Training scores are means over the batches since the last point. Validation data is never trained on, so "
        "a widening gap between the two means that the model is memorising."
    )
    return Figure("curves", "How training went", caption, panels)


def brain_curves(history: pd.DataFrame, performance: str) -> list[Figure]:
    """The brain match of each layer against the validation score ``performance``, if it was monitored."""
    regions: dict[str, list[Line]] = {}
    for column in history.columns[history.columns.str.startswith(PREFIX)]:
        region, _, layer = column.removeprefix(PREFIX).rpartition("/")
        line = Line(history[f"validation_{performance}"], history[column], layer, style="marked")
        regions.setdefault(region, []).append(line)
    panels = [
        Panel(lines, title=region, x=f"Validation {performance}", y="RSA score (Spearman)")
        for region, lines in regions.items()
    ]
    caption = (
        "Each dot is one moment of training, from the untrained start onward. Where a line rises, getting better "
        "at the task made that layer more like the region. Training itself never saw the recording."
    )
    return [Figure("brain_match", "Brain match against task performance", caption, panels)] if panels else []
