"""What every experiment and probe returns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import TYPE_CHECKING, Any, SupportsFloat

from whybrain.core.figures import Figure
from whybrain.core.protocols import Array

if TYPE_CHECKING:  # the codec has no tables, and should not wait for pandas
    import pandas as pd

NUMBER_COLUMNS = ["value", "low", "high"]
SCORE_COLUMNS = ["metric", *NUMBER_COLUMNS, "model", "layer", "region"]


def score(
    metric: str, value: SupportsFloat, low: SupportsFloat = math.nan, high: SupportsFloat = math.nan, **columns: Any
) -> dict[str, Any]:
    """One row of scores. ``low`` and ``high`` bound its 95% interval.

    ``columns`` are ``model``, ``layer``, ``region`` and any others. An undefined score is NaN with a
    ``note`` that says why.
    """
    return {"metric": metric, "value": float(value), "low": float(low), "high": float(high), **columns}


def score_table(rows: Iterable[Mapping[str, Any]]) -> "pd.DataFrame":
    """Rows from ``score`` as a table that starts with the fixed columns. Missing text is empty."""
    import pandas as pd

    table = pd.DataFrame(list(rows))
    table = table.reindex(columns=[*SCORE_COLUMNS, *table.columns.difference(SCORE_COLUMNS, sort=False)])
    text = [name for name in table if name in ("model", "layer", "region") or table[name].dtype.kind == "O"]
    return table.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, ""))


@dataclass(frozen=True, eq=False)
class Result:
    """Scores and figures, with the words that a newcomer needs to read them."""

    title: str
    summary: str  # a few plain sentences: what was done and what came out
    scores: "pd.DataFrame" = field(repr=False)  # from score_table
    figures: Sequence[Figure] = field(default=(), repr=False)
    # The rest is optional. The numbers in figures are saved without being listed in ``arrays``.
    metrics: Mapping[str, str] = field(default_factory=dict, repr=False)  # what each metric means
    notes: Sequence[str] = field(default=(), repr=False)  # methods, credit and caveats
    tables: Mapping[str, "pd.DataFrame"] = field(default_factory=dict, repr=False)  # saved as <name>.csv
    arrays: Mapping[str, Array] = field(default_factory=dict, repr=False)
    headline: "pd.DataFrame | None" = field(default=None, repr=False)  # the few scores to show first

    def __post_init__(self) -> None:
        undefined = self.scores[self.scores["value"].isna()]
        if len(undefined) and ("note" not in undefined or not undefined["note"].fillna("").all()):
            raise ValueError(f"An undefined score needs a note that says why:\n{undefined}")

    def _repr_html_(self) -> str:
        """For a notebook: the summary and the first scores."""
        shown = self.scores if self.headline is None else self.headline
        shown = shown.loc[:, (shown.notna() & (shown != "")).any()]
        table = shown.to_html(index=False, na_rep="", float_format="{:.3g}".format, max_rows=30)
        return f"<h3>{escape(self.title)}</h3><p>{escape(self.summary)}</p>{table}"


def combine(title: str, parts: Sequence[Result]) -> Result:
    """One result that tells each of ``parts`` in turn."""
    headlines = [part.scores if part.headline is None else part.headline for part in parts]
    return Result(
        title,
        "\n\n".join(part.summary for part in parts if part.summary),
        score_table(row for part in parts for row in part.scores.to_dict("records")),
        [figure for part in parts for figure in part.figures],
        metrics={name: meaning for part in parts for name, meaning in part.metrics.items()},
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        tables={name: table for part in parts for name, table in part.tables.items()},
        arrays={name: array for part in parts for name, array in part.arrays.items()},
        headline=score_table(row for headline in headlines for row in headline.to_dict("records")),
    )


def side_by_side(title: str, named: Mapping[str, Result]) -> Result:
    """One result from results of the same form, each marked with its name. A lone result stays as it is."""
    if len(named) == 1:
        return next(iter(named.values()))
    parts = [
        replace(
            result,
            summary=f"{name}: {result.summary}",
            figures=[
                replace(figure, name=f"{number}_{figure.name}", title=f"{name}: {figure.title}")
                for figure in result.figures
            ],
            tables={f"{number}_{key}": table for key, table in result.tables.items()},
            arrays={f"{number}_{key}": array for key, array in result.arrays.items()},
        )
        for number, (name, result) in enumerate(named.items(), start=1)
    ]
    return combine(title, parts)
