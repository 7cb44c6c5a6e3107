"""A sweep's folder as one table and one figure, from the scores that its jobs saved."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whybrain.core import InputError, Result, choose, listed, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Pictures, Points
from whybrain.core.result import NUMBER_COLUMNS, SCORE_COLUMNS
from whybrain.metrics.intervals import mean_interval
from whybrain.runs import Run
from whybrain.runs.results import read_scores

MOST_PANELS, MOST_LINES, MOST_GALLERIES, FILTERS_SHOWN = 9, 8, 6, 25
OWN_COLUMNS = (*SCORE_COLUMNS, "note", "job", "repeat", "n_runs")  # a setting called one of these gets a "="
FILTERS = "filters/1/1/images"  # in arrays.npz, for the filter banks and the CNN


@dataclass(frozen=True, eq=False)
class Sweep:
    """Runs, and for each the settings in which they are not all alike. The seed is not among those."""

    runs: Sequence[Run]
    settings: pd.DataFrame

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "Sweep":
        choices = _flat([run.record.choices for run in runs])
        table = choices.join(_flat([run.record.config for run in runs]).drop(columns=list(choices), errors="ignore"))
        table = table.loc[:, table.nunique() > 1]
        options: list[str] = []
        for key in list(table):  # an option brings settings and options of its own, which say nothing new
            is_brought = "experiment" in options or key.partition(".")[0] in options
            if is_brought and table.groupby(options)[key].nunique().max() == 1:
                table = table.drop(columns=key)
            elif key in choices:
                options.append(key)
        return cls(runs, table.rename(columns=lambda key: f"{key}=" if key in OWN_COLUMNS else key))

    def labels(self, with_seeds: bool = False) -> list[str]:
        """For each run, the words that set it apart."""
        table = self.settings
        if with_seeds and len(set(seeds := [run.record.seed for run in self.runs])) > 1:
            table = table.assign(seed=seeds)
        return [_words(table.loc[[number]], list(table)) for number in table.index]


def finished_in(folder: str) -> tuple[list[Run], list[str]]:
    """The finished jobs in a sweep's folder, and a note on any others."""
    runs = Run.swept_in(folder)
    others = [f"{run.folder} ({run.record.status})" for run in runs if run.record.status != "finished"]
    if runs and len(others) == len(runs):
        raise InputError(f"No job in {folder} has finished: {listed(others)}. Continue them with resume={folder}.")
    note = f"Left out, because they have not finished: {listed(others)}."
    return [run for run in runs if run.record.status == "finished"], [note] * bool(others)


def summarise(sweep: Sweep, metrics: Sequence[str] | None = None) -> Result:
    """Every score against the swept settings. Jobs that differ only in their seeds are averaged."""
    keys = list(sweep.settings)
    tables = [read_scores(run.folder).assign(seed=run.record.seed, job=str(run.folder)) for run in sweep.runs]
    each = pd.concat(tables, keys=range(len(tables))).droplevel(1)
    each = each.drop(columns=keys, errors="ignore").join(sweep.settings).reset_index(drop=True)
    for metric in metrics or ():
        choose("metric in this sweep called", metric, each["metric"].unique())
    names = [
        name
        for name, dtype in each.dtypes.items()
        if dtype.kind == "O" and name not in (*keys, "note", "job")  # what was scored: the layer, the region, ...
    ]
    each[names] = each[names].fillna("")
    each["repeat"] = each.groupby(["job", *names], sort=False).cumcount()  # rows told apart by a number alone
    groups = each.groupby([*keys, *names, "repeat"], sort=False, dropna=False)
    means = score_table(_across_seeds(rows.drop_duplicates("seed")) for _, rows in groups)
    is_averaged = bool(means["n_runs"].gt(1).any())

    panels = _panels(means if keys else each, keys or ["seed"], [*names, "repeat"], metrics)
    caption = "Each panel is one score, against the swept setting. " + (
        "A dot is the mean over seeds, with its 95% t interval."
        if is_averaged and keys
        else "A dot is one run, with that score's own 95% interval where it has one."
    )
    if galleries := _galleries(sweep):
        caption = f"First, an even sample of the filters that each setting's first run learned. {caption}"
    shown = [*galleries, *(panel for _, panel in panels)]
    means = means.drop(columns=["repeat", "seed", "job", *["n_runs"] * (not is_averaged)], errors="ignore")
    means = means.sort_values("metric", key=lambda names: names.factorize()[0], kind="stable", ignore_index=True)
    return Result(
        f"A sweep over {listed(keys) or 'seeds'}",
        f"{len(sweep.runs)} finished jobs, with the scores that each saved. jobs.csv has every job's own, and each "
        "job's report says what they mean.",
        means,
        [Figure("sweep", "Scores across the sweep", caption, shown)] if shown else [],
        tables={"jobs": each.drop(columns="repeat")},
        headline=means[means["metric"].isin([metric for metric, _ in panels[:3]])] if panels else None,
    )


def _flat(settings: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """Numbers stay numbers, so that they can make an axis. Anything else becomes text."""
    flat = pd.json_normalize([{"": 0} | each for each in settings])
    text = flat.map(lambda value: value if isinstance(value, str) else json.dumps(value).replace("NaN", "null"))
    is_number = [dtype.kind in "if" and flat[name].notna().all() for name, dtype in flat.dtypes.items()]
    numbers = flat.columns[is_number]
    return text.assign(**flat[numbers]).drop(columns="")


def _across_seeds(rows: pd.DataFrame) -> dict[str, Any]:
    """What the rows share, and their mean. It is undefined if any of them is."""
    shared = {name: values.iloc[0] for name, values in rows.items() if values.nunique(dropna=False) == 1}
    if len(rows) == 1:
        return shared | {"n_runs": 1}
    mean = dict(zip(NUMBER_COLUMNS, map(float, mean_interval(rows["value"])), strict=True))
    undefined = rows.loc[rows["value"].isna(), "job"]
    return shared | mean | {"n_runs": len(rows), "note": f"undefined in {listed(undefined)}" * bool(len(undefined))}


def _panels(
    scores: pd.DataFrame, keys: list[str], names: list[str], metrics: Sequence[str] | None
) -> list[tuple[str, Panel]]:
    """One for each metric and region. Unless they are asked for, flat ones are drawn only if all are."""
    axis = max(keys, key=lambda key: (scores[key].dtype.kind in "if", scores[key].nunique()))
    is_numeric = scores[axis].dtype.kind in "if" and axis != "seed"
    is_log = is_numeric and 0 < 10 * scores[axis].min() <= scores[axis].max()
    scores = scores[scores["value"].notna()]
    panels: list[tuple[str, Panel]] = []
    flat: list[tuple[str, Panel]] = []
    for metric in metrics or scores["metric"].unique():
        for region, rows in scores[scores["metric"] == metric].groupby("region", sort=False):
            # A name that follows from the settings, such as each checkpoint's, tells no lines apart.
            apart = [name for name in names if rows.groupby(keys)[name].nunique().max() > 1]
            apart = [*(key for key in keys if rows.groupby(axis)[key].nunique().max() > 1), *apart]
            lines = [line for _, line in rows.groupby(apart, sort=False)] if apart else [rows]
            spans = np.array([np.ptp(line["value"]) for line in lines])
            shown = [lines[index] for index in sorted(np.argsort(-spans, kind="stable")[:MOST_LINES])]
            marks = [_mark(line, axis, _words(line, apart, keys), is_numeric) for line in shown]
            title = f"{region}" + f" ({len(shown)} of {len(lines)}, which vary most)" * (len(shown) < len(lines))
            panel = Panel(marks, title=title.strip(), x=axis.rstrip("="), y=metric, log_x=is_log)
            (panels if metrics or spans.any() else flat).append((metric, panel))
    return panels if metrics else (panels or flat)[:MOST_PANELS]


def _mark(rows: pd.DataFrame, axis: str, label: str, is_numeric: bool) -> Mark:
    if not is_numeric:
        return Points(rows[axis].astype(str).tolist(), rows["value"], label, low=rows["low"], high=rows["high"])
    rows = rows.sort_values(axis)
    return Line(rows[axis], rows["value"], label, low=rows["low"], high=rows["high"], style="marked")


def _words(rows: pd.DataFrame, columns: Sequence[str], settings: Sequence[str] | None = None) -> str:
    """What the first of ``rows`` holds in ``columns``. ``settings``, by default all, are written as key=value."""
    first = {name: rows[name].iloc[0] for name in columns}
    if "repeat" in first and len(first) > 1:
        del first["repeat"]
    return " ".join(
        f"{name.rstrip('=')}={value}" if settings is None or name in settings else str(value)
        for name, value in first.items()
    )


def _galleries(sweep: Sweep) -> list[Panel]:
    firsts = dict(zip(reversed(sweep.labels()), reversed(sweep.runs), strict=True))
    if not 1 < len(firsts) <= MOST_GALLERIES:
        return []
    from whybrain.data.recordings.containers import open_container

    panels = []
    for label in dict.fromkeys(sweep.labels()):
        with open_container(firsts[label].folder / "arrays.npz") as saved:
            if FILTERS in saved.arrays and len(saved.arrays[FILTERS].shape) == 4:
                filters = saved.arrays[FILTERS].read()
                chosen = np.unique(np.linspace(0, len(filters) - 1, FILTERS_SHOWN).round().astype(int))
                panels.append(Panel([Pictures(filters[chosen])], title=label))
    return panels
