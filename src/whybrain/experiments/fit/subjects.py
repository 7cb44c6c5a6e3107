"""A group of subjects who each made a series of choices: simulated ones, and a view of their fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from whybrain.classic.fitting import Fit
from whybrain.core import Array
from whybrain.core.figures import Figure, Panel, Points, Reference
from whybrain.experiments.fit.shared import parameter_columns
from whybrain.experiments.fit.trials import OptionalTable


def simulated_table(columns: Mapping[str, Array]) -> OptionalTable:
    """A table as a user would give it, from arrays that are each (n_subjects, n_trials)."""
    subject, trial = np.indices(next(iter(columns.values())).shape) + 1
    named: dict[str, Any] = {"subject": subject, "trial": trial, **columns}
    return OptionalTable(pd.DataFrame({name: values.ravel() for name, values in named.items()}))


def parameter_figure(fitted: Fit) -> Figure:
    ranks = np.arange(1, len(fitted.values) + 1)
    panels = [
        Panel(
            [Points(ranks, np.sort(fitted[name])), Reference(float(np.median(fitted[name])), "Median")],
            title=name.replace("_", " "),
            x="Subjects, in order",
        )
        for name in fitted.names
    ]
    caption = "Each dot is one subject's best value. A flat run at either end lies on a bound of the search."
    return Figure("parameters", "Fitted parameters", caption, panels, columns=parameter_columns(len(panels)))
