"""The encoding probe: from models and a recording to a report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from whybrain.core import Array, Model, Recording, Result, score, score_table
from whybrain.core.figures import Reference
from whybrain.metrics.encoding.scores import MedianScore, PooledEstimate, correlations, median_correlation
from whybrain.metrics.rsa.inference import check_resampling
from whybrain.models.devices import full_precision
from whybrain.probes import ranking
from whybrain.probes.encoding.figures import examples, unit_properties
from whybrain.probes.encoding.population import Population, gather_population
from whybrain.probes.encoding.readouts import DEFAULT_RANK, Prediction, Readout, Readouts
from whybrain.probes.features import by_name
from whybrain.probes.ranking import Row

MIN_SUBJECTS = 3  # to treat subjects, not units, as the sample
MAX_SAVED_PREDICTIONS = 5_000_000  # of one model in one region
METRICS = {
    "encoding_r": "Pearson's r between a unit's responses and its held-out predictions; the median over "
    "units. Pooling the folds puts chance a little below zero. The column "
    "explained is its square over the reliability.",
    "encoding_r_best_layer": "encoding_r of the model's best layer, chosen within each training set. The "
    "layer named is the one chosen most often.",
    "reliability": "The share of a unit's mean response that is not noise, from random halves of its "
    "repeats by Spearman and Brown's 2r / (1 + r); the median over units.",
    "encoding_ceiling": "The encoding_r that the true model would score: the square root of the reliability.",
    "brain_score_r": "As Brain-Score has it: the median over units of r within a fold, averaged over folds. "
    "The column explained, its square over the reliability, is the ceiled score.",
}


@full_precision()
def encoding(
    model: Model | Sequence[Model],
    recording: Recording,
    *,
    readout: Readout = "fields",
    n_folds: int = 5,
    groups: str | None = None,
    n_components: int = 25,
    n_resamples: int = 500,
    max_rank: int = DEFAULT_RANK,
    seed: int = 0,
) -> Result:
    """Predict each unit's responses to held-out stimuli from every layer, and rank the models.

    Args:
        readout: ridge and pls read out each layer alone. fields does what ridge does, and also learns
            each unit's receptive field and mix of layers.
        n_folds: of the cross-validation.
        groups: one of the recording's labels. Stimuli that share its value stay in one fold.
        n_components: of pls.
        n_resamples: for the intervals; 0 gives scores without them.
        max_rank: layers are fitted exactly up to this many stimuli, and receptive fields up to half as
            many. Past that they are fitted in a space of this size, in time linear in the stimuli.
    """
    models = by_name(model)
    check_resampling("both", n_resamples)
    population = gather_population(recording, n_folds, groups, seed)
    readouts = Readouts(population, recording.stimuli, readout, n_components, max_rank)
    units = population.units.assign(reliability=population.reliabilities(seed))
    board = _Scoreboard(population, units, n_resamples, seed, by_fold=readout == "pls")
    arrays = {"stimulus_ids": np.array(recording.stimulus_ids), "folds": population.targets.folds.numpy()}
    tables, figures = [], []
    for number, (name, each) in enumerate(models.items(), start=1):
        by_unit: dict[str, Array] = {}
        for prediction in readouts.predictions(each):
            column = prediction.kind if prediction.kind != "layer" else next(iter(prediction.layers.values()))
            by_unit[f"r_{column}"] = board.add(name, prediction)
        columns = {"model": name, "r": by_unit[f"r_{readouts.final_kind}"], **readouts.unit_columns, **by_unit}
        table = units.join(pd.DataFrame(columns))
        tables.append(table)
        if not prediction.fault:  # the last prediction stands for the model
            suffix = f"_{number}" if len(models) > 1 else ""
            figures.append(examples(suffix, table, prediction.values, population))
            figures.append(unit_properties(suffix, table, readouts.layers))
            for region, own in population.regions.items():
                if prediction.values[:, own].numel() <= MAX_SAVED_PREDICTIONS:
                    arrays[f"predicted/{name}/{region}"] = population.in_own_units(prediction.values, own)
        del prediction

    differences = board.run_tests()
    scores = score_table([*board.rows, *board.ceiling_rows()])
    headline = ranking.headline(scores, "encoding_r", ["encoding_ceiling"])
    ceilings = scores[scores["metric"] == "encoding_ceiling"].dropna(subset="value").set_index("region")["value"]
    references = {str(region): Reference(value, "noise ceiling") for region, value in ceilings.items()}
    caption = "The noise ceiling, where repeats give one, is what the true model would score. Chance is below 0."
    return Result(
        title=f"Encoding models of {recording.name}",
        summary=_summary(headline, ceilings, population),
        scores=scores,
        figures=[*ranking.score_figures(scores, "encoding_r", "Median held-out r", references, caption), *figures],
        metrics={name: text for name, text in METRICS.items() if name in set(scores["metric"])},
        notes=[readouts.method, *board.methods(), *population.notes, *readouts.notes, *recording.notes],
        tables={"units": pd.concat(tables, ignore_index=True).drop(columns="index")}
        | ({"pairwise_tests": differences} if len(differences) else {}),
        arrays=arrays,
        headline=headline,
    )


@dataclass(eq=False)
class _Scoreboard:
    population: Population
    units: pd.DataFrame  # the population's, with their reliability
    n_resamples: int
    seed: int
    by_fold: bool
    rows: list[Row] = field(default_factory=list)
    medians: dict[int, MedianScore] = field(default_factory=dict)  # by row

    def add(self, model: str, prediction: Prediction) -> Array:
        """Score every region, and return each unit's r."""
        by_unit, targets = np.full(len(self.units), np.nan), self.population.targets
        for region, own in self.population.regions.items():
            metric = prediction.metric("encoding_r")
            where: Row = {"model": model, "layer": prediction.layers[region], "region": region}
            if prediction.fault:
                self.rows.append(score(metric, np.nan, **where, note=prediction.fault))
                continue
            predicted, measured = prediction.values[:, own], targets.responses[:, own]
            by_unit[own], median = median_correlation(
                predicted, measured, targets.folds, self._clusters(own), self.n_resamples, self.seed
            )
            estimate = median.estimate
            self._append(metric, median.value, *np.clip([estimate.low, estimate.high], -1, 1), **where)
            self.rows[-1]["p_above_zero"] = float(estimate.within_folds.p_above_zero)
            self.medians[len(self.rows) - 1] = median
            if self.by_fold and prediction.kind == "layer":
                folds = (targets.folds == fold for fold in range(targets.n_folds))
                within = pd.DataFrame([correlations(predicted[held], measured[held]).numpy() for held in folds])
                value = within.median(axis=1).mean()
                self._append(
                    "brain_score_r", value, **where, note="no unit varies within a fold" * int(np.isnan(value))
                )
        return by_unit

    def ceiling_rows(self) -> Iterator[Row]:
        for region in self.population.regions:
            reliability = self._reliability(region)
            note = "unavailable: too few stimuli are repeated" if np.isnan(reliability) else ""
            yield score("reliability", reliability, region=region, note=note)
            yield score("encoding_ceiling", np.sqrt(reliability), region=region, note=note)

    def run_tests(self) -> pd.DataFrame:
        ranking.correct(self.rows, "p_above_zero")
        return pd.DataFrame(ranking.pairwise_tests(self.rows, self._differences))

    def methods(self) -> Iterator[str]:
        for region, own in self.population.regions.items() if self.n_resamples else ():
            many = self.units["subject"][own].nunique() >= MIN_SUBJECTS
            yield (
                f"{region}: intervals and tests allow for new stimuli and new "
                f"{'subjects' if many else 'units, taken as independent, of the same subjects'} (a two-factor "
                f"bootstrap, {self.n_resamples:,} resamples). The p-values are corrected by Holm's method."
            )

    def _differences(self, first: Array, second: Array) -> PooledEstimate:
        pairs = zip(first, second, strict=True)
        return PooledEstimate.stack([(self.medians[a] - self.medians[b]).estimate for a, b in pairs])

    def _append(self, metric: str, value: float, *bounds: Any, note: str = "", **where: Any) -> None:
        reliability = self._reliability(where["region"])
        explained = value * abs(value) / reliability if reliability > 0 else np.nan
        self.rows.append(score(metric, value, *bounds, **where, note=note, explained=explained))

    def _reliability(self, region: str) -> float:
        known = self.units["reliability"][self.population.regions[region]].dropna()
        return known.median() if len(known) else np.nan

    def _clusters(self, own: slice) -> Array:
        subjects = pd.factorize(self.units["subject"][own])[0]
        return subjects if subjects.max() + 1 >= MIN_SUBJECTS else np.arange(len(subjects))


def _summary(headline: pd.DataFrame, ceilings: pd.Series, population: Population) -> str:
    n_stimuli, n_units = population.targets.responses.shape
    sentences = [
        "An encoding model predicts each recorded unit from a model's features, and is scored on stimuli that "
        f"it was not fitted to. Here there are {n_units:,} units and {n_stimuli:,} stimuli."
    ]
    for region, winner, value in ranking.winners(headline):
        ceiling = f"; the true model would score {ceilings[region]:.3f}" if region in ceilings else ""
        sentences.append(f"The best prediction of {region} is from {winner}, with a median r of {value}{ceiling}.")
    return " ".join(sentences)
