"""Writing a ``Result`` into a run's folder, and reading its tables back."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from whybrain.core import Array, InputError, Result, listed
from whybrain.core.figures import Figure
from whybrain.core.files import replacing
from whybrain.core.result import NUMBER_COLUMNS, SCORE_COLUMNS
from whybrain.data.bounded import read_bounded
from whybrain.data.tables import MAX_TABLE_BYTES
from whybrain.data.text import printable, with_apostrophe, without_apostrophe
from whybrain.runs.folder import Run

_NUMBERS = ("x", "y", "low", "high", "dx", "dy", "values", "images", "value", "until", "rows", "columns")


def save(result: Result, folder: str | Path | None = None) -> Path:
    """Write ``result`` to a new run's folder, and return the path of its report."""
    if folder and (Path(folder).expanduser() / "run.json").exists():  # as when a notebook's cell is run again
        raise InputError(f"{folder} already holds a run. Give another folder, or none for a new one under runs/.")
    with Run.create(folder) as run:
        return write_result(result, run)


def write_result(result: Result, run: Run) -> Path:
    """Write scores, tables, arrays, figures and the report. Returns the report's path."""
    from whybrain.report.page import write_report

    run.keep()
    for name, table in {**result.tables, "scores": result.scores}.items():
        write_table(table, run.folder / f"{name}.csv")
    arrays: dict[str, Any] = {name: _without_objects(values) for name, values in result.arrays.items()}
    for figure in result.figures:
        arrays.update(_figure_arrays(figure))
    with replacing(run.folder / "arrays.npz") as file:
        np.savez(file, **arrays)
    return write_report(result, run.folder, run.record.model_dump(exclude={"format", "status"}))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write CSV in which text stays text when a spreadsheet opens it."""
    safe = _with_text_changed(table, lambda text: with_apostrophe(printable(text)))
    with replacing(path) as file:
        safe.to_csv(file, index=False)


def read_table(path: Path, numbers: Sequence[str] = (), text: Sequence[str] = ()) -> pd.DataFrame:
    """A table from ``write_table``, which must have these columns. Other columns are numbers if they look it."""
    content = io.BytesIO(read_bounded(path, MAX_TABLE_BYTES, "a text table"))
    types = dict.fromkeys(numbers, "float") | dict.fromkeys(text, "str")
    try:
        table = pd.read_csv(content, dtype=types, keep_default_na=False, na_values=[""], low_memory=False)
    except ValueError as error:
        raise InputError(f"{path} is damaged or is not whybrain's: {str(error).strip().rstrip('.')}.") from error
    if missing := [name for name in types if name not in table]:
        raise InputError(f"{path} is damaged or is not whybrain's: it has no column {listed(missing)}.")
    return _with_text_changed(table.fillna(dict.fromkeys(text, "")), without_apostrophe)


def read_scores(folder: Path) -> pd.DataFrame:
    """A run's ``scores.csv``. A layer called 1.10 or a model called NA comes back as that text."""
    text = [name for name in SCORE_COLUMNS if name not in NUMBER_COLUMNS]
    return read_table(folder / "scores.csv", NUMBER_COLUMNS, text)


def _with_text_changed(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    def changed(cell: Any) -> Any:
        return change(cell) if isinstance(cell, str) else cell

    text = [name for name, dtype in table.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]
    result = table.copy()
    result[text] = table[text].map(changed)
    return result.rename(columns=changed)


def _figure_arrays(figure: Figure) -> Iterator[tuple[str, Array]]:
    for panel_number, panel in enumerate(figure.panels, start=1):
        for mark_number, mark in enumerate(panel.marks, start=1):
            prefix = f"{figure.name}/{panel_number}/{mark_number}"
            for name in (field.name for field in fields(mark) if field.name in (*_NUMBERS, "label")):
                if (values := getattr(mark, name)) is not None:
                    yield f"{prefix}/{name}", _without_objects(values)


def _without_objects(values: Any) -> Array:
    """NumPy would pickle an array of objects."""
    array = np.asarray(values)
    return array.astype(str) if array.dtype == object else array
