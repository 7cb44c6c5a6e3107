"""Scores as people read them, for the page and the terminal alike."""

import math
from typing import Any

import pandas as pd

from whybrain.core.result import NUMBER_COLUMNS
from whybrain.data.text import printable

CONTEXT_FIRST = ("model", "region", "layer")


def readable(scores: pd.DataFrame) -> pd.DataFrame:
    """A table of text: what was scored, the score and its interval. Empty columns are left out."""
    others = [name for name in scores if name not in ("metric", "note", *NUMBER_COLUMNS, *CONTEXT_FIRST)]
    table = scores.reindex(columns=[*CONTEXT_FIRST, "metric", *others]).map(_text)
    table["value"] = [_text(value) or "undefined" for value in scores["value"]]
    bounds = zip(scores["low"], scores["high"], strict=True)
    table["95% interval"] = ["" if math.isnan(low) else f"{_text(low)} to {_text(high)}" for low, high in bounds]
    if "note" in scores:
        table["note"] = scores["note"].map(_text)
    return table.loc[:, (table != "").any()].rename(columns=_text)


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if not isinstance(cell, float):
        return printable(str(cell))
    if cell.is_integer() or abs(cell) >= 1000:
        return f"{cell:,.0f}"
    return format(cell, ".2g" if abs(cell) < 0.001 else ".3f" if abs(cell) < 10 else ".4g")
