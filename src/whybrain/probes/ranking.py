"""How the probes set layers and models side by side: tests, a headline and figures."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from whybrain.core import Array
from whybrain.core.figures import Bars, Figure, Mark, Panel, Points, Reference
from whybrain.metrics.rsa.significance import Correction, adjust

Row: TypeAlias = dict[str, Any]

ALL_LAYERS = "all"
BEST_LAYER = "_best_layer"  # ends the name of a metric whose layer was chosen within the training folds
ERROR_BARS = "Error bars are 95% intervals."


def correct(rows: Sequence[Row], column: str, correction: Correction = "holm") -> None:
    """Adjust a column of p-values in place. The rows of one metric and region are a family of tests."""
    for family in _families(rows, column):
        adjusted = adjust(np.array([rows[index][column] for index in family]), correction)
        for index, p_value in zip(family, adjusted, strict=True):
            rows[index][column] = p_value


def pairwise_tests(
    rows: Sequence[Row], differences: Callable[[Array, Array], Any], correction: Correction = "holm"
) -> Iterator[Row]:
    """A test between every two rows of one metric and region that have intervals.

    ``differences`` takes two arrays of indices into ``rows``, and gives an estimate for each pair.
    """
    for family in _families(rows, "low"):
        if pairs := list(combinations(family, 2)):
            gaps = differences(*np.transpose(pairs))
            columns = {"difference": gaps.value, "low": gaps.low, "high": gaps.high, "p_uncorrected": gaps.p_two_sided}
            columns["p"] = adjust(columns["p_uncorrected"], correction)
            for (first, second), *numbers in zip(pairs, *columns.values(), strict=True):
                names = {name: rows[first][name] for name in ("metric", "region", "model", "layer")}
                others = {f"other_{name}": rows[second][name] for name in ("model", "layer")}
                yield names | others | dict(zip(columns, numbers, strict=True))


def _families(rows: Sequence[Row], column: str) -> list[list[int]]:
    families: dict[tuple[str, str], list[int]] = {}
    for index, row in enumerate(rows):
        if not np.isnan(row.get(column, np.nan)):
            families.setdefault((row["metric"], row["region"]), []).append(index)
    return list(families.values())


def headline(scores: pd.DataFrame, metric: str, references: Sequence[str], by: str = "region") -> pd.DataFrame:
    """For each region, the models from best to worst with all layers, then at their best; then references."""
    parts = [*_whole_models(scores, metric).values(), *(scores[scores["metric"] == name] for name in references)]
    order = list(scores[by].unique())
    rows = pd.concat(parts).sort_values(by, key=lambda names: names.map(order.index), kind="stable")
    return rows[["metric", "value", "low", "high", "model", "layer", by, "note"]].reset_index(drop=True)


def _whole_models(scores: pd.DataFrame, metric: str) -> dict[str, pd.DataFrame]:
    """The rows that stand for a whole model, best first, by how they were made."""
    names = scores["metric"]
    kinds = {
        "all layers": (names == metric) & (scores["layer"] == ALL_LAYERS),
        "layers reweighted": names == f"{metric}_reweighted",
        "best layer": names == metric + BEST_LAYER,
    }
    return {kind: scores[rows].sort_values("value", ascending=False, kind="stable") for kind, rows in kinds.items()}


def winners(headline: pd.DataFrame, by: str = "region") -> Iterator[tuple[str, str, str]]:
    """For each region: its name, what comes first in the headline, and that score with its interval."""
    ranked = headline[headline["model"] != ""].dropna(subset="value")
    for top in ranked.drop_duplicates(by).to_dict("records"):
        layer = "all layers" if top["layer"] == ALL_LAYERS else top["layer"]
        interval = "" if np.isnan(top["low"]) else f" (95% interval {top['low']:.3f} to {top['high']:.3f})"
        yield top[by], f"{layer} of {top['model']}", f"{top['value']:.3f}{interval}"


def score_figures(
    scores: pd.DataFrame, metric: str, y: str, references: Mapping[str, Reference], caption: str, by: str = "region"
) -> list[Figure]:
    """The models' ranking, if there is one to make, and the score by depth. ``references`` are drawn by region."""
    scores, rankings = scores.dropna(subset="value"), []
    labelled = scores.assign(model=scores["model"].map(short_names(scores["model"])))
    for name, rows in labelled.groupby(by, sort=False):
        kinds = {kind: own for kind, own in _whole_models(rows, metric).items() if len(own)}
        if sum(map(len, kinds.values())) > 1:
            bars = [_series(Bars, own, "model", kind) for kind, own in kinds.items()]
            rankings.append(Panel([*_backdrop(references, name), *bars], title=str(name), x="Model", y=y))
    fairness = "A model's best layer is chosen without the data that score it, so more layers are no advantage."
    figures = [
        Figure(f"{metric}_ranking", "Models ranked", f"{fairness} {ERROR_BARS} {caption}", rankings),
        by_layer(scores, metric, "The score by depth", y, references, caption, by),
    ]
    return [figure for figure in figures if figure.panels]


def by_layer(
    scores: pd.DataFrame,
    metric: str,
    title: str,
    y: str,
    references: Mapping[str, Reference],
    caption: str,
    by: str = "region",
) -> Figure:
    """A panel for each model and region. One region's panels share their scale."""
    rows, panels, limits = scores[scores["metric"] == metric].dropna(subset="value"), [], {}
    for name, own in rows.groupby(by, sort=False):
        lines = [line.until or line.value for line in _backdrop(references, name)]
        heights = np.append(own[["value", "low", "high"]], lines)
        margin = 0.06 * (np.nanmax(heights) - np.nanmin(heights)) + 0.001
        limits[name] = np.nanmin(heights) - margin, np.nanmax(heights) + margin
    is_deep = rows["layer"].where(rows["layer"] != ALL_LAYERS).groupby(rows["model"]).transform("nunique") > 1
    if is_deep.any() and (scores["metric"] == metric + BEST_LAYER).any():  # the ranking says all of the others
        rows = rows[is_deep]
    for model, of_model in rows.groupby(rows["model"].map(short_names(scores["model"])), sort=False):
        for name, own in of_model.groupby(by, sort=False):
            marks: list[Mark] = [*_backdrop(references, name), _series(Points, own, "layer")]
            panels.append(Panel(marks, title=f"{model}: {name}", x="Layer", y=y, y_limits=limits[name]))
    caption = f"Each layer's score, from the input onward; higher is better. {ERROR_BARS} {caption}"
    return Figure(f"{metric}_by_layer", title, caption, panels, columns=len(limits) if len(limits) in (2, 4) else 3)


def short_names(models: Iterable[str]) -> dict[str, str]:
    """For a figure: each name without the folders that all the runs share, unless two would then be alike."""
    names = set(models)
    folders = posixpath.commonprefix([name.split("/")[:-1] for name in names if "/" in name])
    short = {name: name.removeprefix("/".join([*folders, ""])) for name in names}
    return short if len(set(short.values())) == len(names) else {name: name for name in names}


def _backdrop(references: Mapping[Any, Reference], name: object) -> list[Reference]:
    return [references[name], Reference(0)] if name in references else [Reference(0)]


def _series(kind: type[Points | Bars], rows: pd.DataFrame, x: str, label: str = "") -> Points | Bars:
    values, low, high = (rows[column].to_numpy() for column in ("value", "low", "high"))
    return kind(list(rows[x]), values, label, low=low, high=high)
