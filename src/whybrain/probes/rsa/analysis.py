"""The scores and tests of all layers in one region."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from whybrain.core import Array, progress, score
from whybrain.metrics.rsa.ceilings import Ceiling, repeat_ceiling, subject_ceiling, unavailable
from whybrain.metrics.rsa.comparisons import COMPARISONS, Comparison, ComparisonName
from whybrain.metrics.rsa.distances import Distance
from whybrain.metrics.rsa.inference import Generalise, Scores, bootstrap
from whybrain.metrics.rsa.layer_mixing import MIN_STIMULI_TO_FOLD, LayerMixer
from whybrain.metrics.rsa.scoring import Scorer
from whybrain.metrics.rsa.significance import Correction, permutation_test
from whybrain.probes import ranking
from whybrain.probes.ranking import Row
from whybrain.probes.rsa.sources import Layer, Region

CONSTANT = "the layer's or a subject's RDM is constant"


@dataclass(frozen=True)
class Settings:
    distance: Distance
    comparison: ComparisonName
    generalise: Generalise
    n_resamples: int
    n_permutations: int
    correction: Correction
    reweight: bool
    seed: int

    @property
    def method(self) -> Comparison:
        return COMPARISONS[self.comparison]


@dataclass
class Findings:
    scores: list[Row] = field(default_factory=list)
    tables: defaultdict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)


class Candidate(NamedTuple):
    """Something to score. Its RDM is made on demand, so that large ones are never all in memory."""

    metric: str
    model: str
    layer: str
    predictor: Callable[[], Array]
    fault: str = ""


@dataclass(frozen=True)
class RegionAnalysis:
    region: Region
    layers: Sequence[Layer]
    settings: Settings
    findings: Findings  # added to

    def run(self, control: Array | None) -> None:
        if not self.region.subjects:
            note = "no subject has an RDM that varies; a correlation distance needs several units that do"
            for layer in self.layers:
                where: Row = {"model": layer.model, "layer": layer.name, "region": self.region.title}
                self.findings.scores.append(score("rsa", np.nan, **where, note=note))
            self._add_ceiling(unavailable(note), region=self.region.title)
            return
        self._score_and_test()
        if control is not None:
            self._partial_out(control)
        if self.region.times is not None and self.region.timed_rdms is not None:
            self._follow_over_time(self.region.times, self.region.timed_rdms)

    def _score_and_test(self) -> None:
        region, settings = self.region, self.settings
        ceiling = None
        if region.responses is not None:
            ceiling = repeat_ceiling(region.responses, settings.distance, settings.comparison, seed=settings.seed)
        scorer = region.scorer(settings.method)
        from_subjects, others = subject_ceiling(scorer)
        ceiling = ceiling or from_subjects
        candidates = [*self._each_layer("rsa", region), *self._mixtures(scorer)]
        scores = self._bootstrap(scorer, candidates, others)
        rows = score_rows(candidates, scores, settings.method, region=region.title)
        if others is not None:
            shortfall = scores.differences(len(candidates), range(len(candidates)))
            self._add_p_values(rows, "p_below_ceiling", shortfall.p_above_zero)
        if settings.n_permutations:
            rdms = [layer.scorable for layer in self.layers]
            p_values = permutation_test(scorer, rdms, settings.n_permutations, self._generator())
            self._add_p_values(rows, "p_permutation", p_values)
        if ceiling.reliability > 0 and settings.method.is_cosine:
            for row in rows:
                row["explained"] = row["value"] * abs(row["value"]) / ceiling.reliability
        self._add_scores(rows)
        self._add_ceiling(ceiling, region=region.title)
        if tests := list(ranking.pairwise_tests(rows, scores.differences, settings.correction)):
            self.findings.tables["pairwise_tests"] += tests
        for layer, values in zip(self.layers, scores.by_subject, strict=False):
            where = {"model": layer.model, "layer": layer.name, "region": region.title}
            for subject, value in zip(region.subjects, values, strict=True):
                self.findings.tables["subject_scores"].append({**where, "subject": subject, "value": value})

    def _partial_out(self, control: Array) -> None:
        region = replace(self.region, rdms=np.where(np.isnan(control), np.nan, self.region.rdms))
        scorer = replace(region.scorer(self.settings.method), control=region.restrict(control))
        candidates = self._each_layer("rsa_partial", region)
        scores = self._bootstrap(scorer, candidates)
        undefined = "the control leaves nothing of the layer's or the region's RDM"
        self._add_scores(score_rows(candidates, scores, self.settings.method, undefined, region=region.title))

    def _follow_over_time(self, times: Array, rdms: Array) -> None:
        scorer = self.region.scorer(self.settings.method)
        candidates, rows = self._each_layer("rsa", self.region), []
        for time, subjects in progress(zip(times, rdms, strict=True), "Following time", len(times)):
            now = replace(scorer, subjects=self.region.restrict(subjects))
            where: Row = {"region": self.region.name, "time": float(time)}
            rows += score_rows(candidates, self._bootstrap(now, candidates), self.settings.method, **where)
            self._add_ceiling(subject_ceiling(now)[0], **where)
        self._add_scores(rows)

    def _each_layer(self, metric: str, region: Region) -> list[Candidate]:
        def restricted(layer: Layer) -> Array:
            return region.restrict(layer.scorable)[None]

        return [Candidate(metric, x.model, x.name, partial(restricted, x), x.fault) for x in self.layers]

    def _mixtures(self, scorer: Scorer) -> Iterator[Candidate]:
        """Each model's best layer and, on request, its reweighted layers, both cross-validated."""
        mixer = LayerMixer.deal(scorer, self._generator())
        fits = {"rsa_best_layer": mixer.best_layer}
        fits |= {"rsa_reweighted": mixer.reweighted} if self.settings.reweight else {}
        for model in dict.fromkeys(layer.model for layer in self.layers):
            layers = [layer for layer in self.layers if layer.model == model and not layer.fault]
            rdms = [self.region.restrict(layer.rdm) for layer in layers]
            fault = "" if layers else "none of the model's layers can be scored"
            if len(layers) > 1 and scorer.pairs.n_stimuli < MIN_STIMULI_TO_FOLD:
                fault = f"cross-validation needs {MIN_STIMULI_TO_FOLD} stimuli or more"
            for metric, fit in fits.items():
                if fault:
                    yield Candidate(metric, model, "", partial(np.zeros, (1, len(scorer.pairs))), fault)
                    continue
                weights = fit(rdms)
                shares = (weights / weights.sum(axis=2, keepdims=True)).mean(axis=(0, 1))
                for layer, share in zip(layers, shares, strict=True):
                    where = {"model": model, "layer": layer.name, "region": self.region.title}
                    self.findings.tables["layer_weights"].append({"metric": metric, **where, "share": share})
                name = layers[shares.argmax()].name if metric == "rsa_best_layer" else ranking.ALL_LAYERS
                yield Candidate(metric, model, name, partial(mixer.predict, rdms, weights))

    def _bootstrap(self, scorer: Scorer, candidates: list[Candidate], last: Array | None = None) -> Scores:
        predictors = chain((candidate.predictor() for candidate in candidates), [] if last is None else [last])
        return bootstrap(scorer, predictors, self.settings.generalise, self.settings.n_resamples, self._generator())

    def _add_p_values(self, rows: list[Row], column: str, p_values: Array) -> None:
        for row, p_value in zip(rows, p_values, strict=False):
            if not np.isnan(p_value):
                row[column] = p_value
        ranking.correct(rows, column, self.settings.correction)

    def _add_scores(self, rows: list[Row]) -> None:
        ranking.correct(rows, "p_above_zero", self.settings.correction)
        self.findings.scores += rows

    def _add_ceiling(self, ceiling: Ceiling, **where: Any) -> None:
        values = {"ceiling_lower": ceiling.lower, "ceiling_upper": ceiling.upper}
        values |= {"rdm_reliability": ceiling.reliability} if ceiling.reliability > 0 else {}
        self.findings.scores += [score(name, x, **where, note=ceiling.note) for name, x in values.items()]

    def _generator(self) -> np.random.Generator:
        """A fresh one, so that a score does not depend on which other models and regions are present."""
        return np.random.default_rng(self.settings.seed)


def score_rows(
    candidates: Sequence[Candidate], scores: Scores, method: Comparison, undefined: str = CONSTANT, **where: Any
) -> list[Row]:
    """A row for each candidate. Its ``p_above_zero`` is not yet corrected."""
    means, rows = scores.means, []
    bounds = zip(means.value, means.low.clip(-1), means.high.clip(max=1), strict=True)
    for candidate, numbers, n_degenerate, p_value in zip(
        candidates, bounds, scores.n_degenerate, means.p_above_zero, strict=False
    ):
        note = f"undefined on {n_degenerate} resamples, which were left out" if n_degenerate else ""
        if n_degenerate and np.isnan(numbers[1]):
            note = "no interval: too few stimuli to resample"
        note = candidate.fault or (undefined if np.isnan(numbers[0]) else note)
        tested: Row = {"p_above_zero": p_value} if method.zero_by_chance and not np.isnan(p_value) else {}
        names = {"model": candidate.model, "layer": candidate.layer, **where}
        rows.append(score(candidate.metric, *numbers, **names, note=note) | tested)
    return rows
