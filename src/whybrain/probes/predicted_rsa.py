"""RSA on the responses that an encoding model predicts for held-out stimuli."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from whybrain.core import InputError, Model, Recording, Responses, Result, choose, score, score_table
from whybrain.metrics.rsa.ceilings import repeat_ceiling
from whybrain.metrics.rsa.comparisons import ComparisonName, comparison_named
from whybrain.metrics.rsa.inference import Generalise, bootstrap, check_resampling
from whybrain.metrics.rsa.pairs import MIN_STIMULI, condense, rdm_vector
from whybrain.models.devices import full_precision
from whybrain.probes import ranking
from whybrain.probes.encoding.population import Population, gather_population
from whybrain.probes.encoding.readouts import DEFAULT_RANK, Prediction, Readout, Readouts
from whybrain.probes.features import by_name
from whybrain.probes.ranking import Row
from whybrain.probes.rsa.analysis import Candidate, score_rows
from whybrain.probes.rsa.figures import CEILING, ceiling_bands
from whybrain.probes.rsa.sources import Region, region_rdms

NoiselessDistance: TypeAlias = Literal["correlation", "cosine", "euclidean", "squared_euclidean"]

METRIC = "predicted_rsa"
CONSTANT = "a predicted or measured RDM is constant"


@full_precision()
def predicted_rsa(
    model: Model | Sequence[Model],
    recording: Recording,
    *,
    readout: Readout = "fields",
    distance: NoiselessDistance = "correlation",
    comparison: ComparisonName = "spearman",
    generalise: Generalise = "both",
    n_folds: int = 5,
    groups: str | None = None,
    n_components: int = 25,
    n_resamples: int = 1000,
    max_rank: int = DEFAULT_RANK,
    seed: int = 0,
) -> Result:
    """Fit encoding models, and compare the RDM of their held-out predictions with the measured RDM.

    Unlike plain RSA, this lets the data say which of a layer's features the recorded units sample
    (Khaligh-Razavi et al. 2017). Only pairs of stimuli that were held out together are compared: across
    folds, each one's prediction was fitted to the other's response, noise and all.

    The settings are those of the encoding and RSA probes.
    """
    models = by_name(model)
    choose("distance for predicted responses called", distance, get_args(NoiselessDistance))
    method = comparison_named(comparison, len(recording.stimulus_ids))
    if comparison == "procrustes":
        raise InputError("procrustes needs every pair of stimuli, but only pairs within a fold are held out. Use cka.")
    if comparison == "cka" and distance == "euclidean":
        distance = "squared_euclidean"
    check_resampling(generalise, n_resamples)
    population = gather_population(recording, n_folds, groups, seed)
    readouts = Readouts(population, recording.stimuli, readout, n_components, max_rank)
    folds = population.targets.folds.numpy()
    regions = []
    for name, source in population.sources.items():
        region = region_rdms(name, source, distance)
        region = replace(region, rdms=np.where(condense(folds[:, None] == folds), region.rdms, np.nan))
        if not region.subjects or region.shared.sum() < MIN_STIMULI:
            raise InputError(
                f"Region {name!r} has no RDM that varies among held-out stimuli. That needs several units with "
                "responses to the same stimuli; probe=encoding does not."
            )
        regions.append(_Comparisons(region, source, population, distance))

    for name, each in models.items():
        for prediction in readouts.predictions(each):
            for comparisons in regions:
                comparisons.add(name, prediction)

    rows: list[Row] = []
    tests: list[Row] = []
    for comparisons in regions:
        predictors = (candidate.predictor() for candidate in comparisons.candidates)
        scorer, generator = comparisons.region.scorer(method), np.random.default_rng(seed)
        resampled = bootstrap(scorer, predictors, generalise, n_resamples, generator)
        own = score_rows(comparisons.candidates, resampled, method, CONSTANT, region=comparisons.region.name)
        ranking.correct(own, "p_above_zero")
        tests += ranking.pairwise_tests(own, resampled.differences)
        rows += [*own, *comparisons.ceilings(comparison, seed)]
    scores = score_table(rows)
    headline = ranking.headline(scores, METRIC, ["ceiling_lower", "ceiling_upper"])
    findings = [f"The closest to {x} is {winner}, at {value}." for x, winner, value in ranking.winners(headline)]
    return Result(
        title=f"RSA on predicted responses of {recording.name}",
        summary="An encoding model predicts every unit's response to stimuli that it was not fitted to. This asks "
        f"whether stimuli that are close in those predictions are close in the recording too. {' '.join(findings)}",
        scores=scores,
        figures=ranking.score_figures(scores, METRIC, method.title, ceiling_bands(scores), CEILING),
        metrics={
            METRIC: f"The {method.title} between the predicted RDM and the measured one, averaged over subjects.",
            METRIC + ranking.BEST_LAYER: f"{METRIC} of the layer that predicts the units best within each training "
            "set. The layer named is the one chosen most often.",
            "ceiling_lower": "The least that the true model would score, from each subject's repeats.",
            "ceiling_upper": "The most that the true model would score, from each subject's repeats.",
        },
        notes=[
            readouts.method,
            f"RDMs use the {distance} distance, on pairs of stimuli that were held out together. Intervals and tests "
            f"are those of RSA, with generalise={generalise}; p-values are corrected by Holm's method.",
            *population.notes,
            *(note for comparisons in regions for note in comparisons.region.notes),
            *readouts.notes,
            *recording.notes,
        ],
        tables={"pairwise_tests": pd.DataFrame(tests)} if tests else {},
        headline=headline,
    )


@dataclass(eq=False)
class _Comparisons:
    """One region's measured RDMs, and the predicted ones to compare with them."""

    region: Region
    source: Responses
    population: Population
    distance: NoiselessDistance
    candidates: list[Candidate] = field(default_factory=list)

    def add(self, model: str, prediction: Prediction) -> None:
        name, shared, fault = self.region.name, self.region.shared, prediction.fault
        rdms = np.zeros((len(self.region.subjects), shared.sum()), np.float32)
        if not fault:
            units = self.population.units
            for subject, rdm in zip(self.region.subjects, rdms, strict=True):
                own = np.flatnonzero((units["region"] == name) & (units["subject"] == subject))
                # With the measurements' gaps, so that both RDMs are made from the same units.
                gaps = self.population.targets.responses[:, own].isnan().numpy()
                predicted = np.where(gaps, np.nan, self.population.in_own_units(prediction.values, own))
                rdm[:] = rdm_vector(predicted, self.distance)[shared] if len(own) else np.nan
        if np.isnan(rdms).any():
            fault, rdms = f"the {self.distance} distance between some predictions is undefined", 0 * np.nan_to_num(rdms)
        self.candidates.append(
            Candidate(prediction.metric(METRIC), model, prediction.layers[name], lambda: rdms, fault)
        )

    def ceilings(self, comparison: ComparisonName, seed: int) -> Iterator[Row]:
        """From repeats, not from other subjects: each subject has predictions of its own."""
        units = self.population.units[self.population.regions[self.region.name]]
        each = [
            repeat_ceiling(self.source.values[..., own], self.distance, comparison, seed=seed)
            for subject in self.region.subjects
            if len(own := units["index"][units["subject"] == subject].to_numpy())
        ]
        lower, upper = np.mean([(ceiling.lower, ceiling.upper) for ceiling in each], axis=0) if each else (np.nan,) * 2
        note = "unavailable: a subject has no repeats, or none that agree" if np.isnan(lower) else "from repeats"
        yield score("ceiling_lower", lower, region=self.region.name, note=note)
        yield score("ceiling_upper", upper, region=self.region.name, note=note)
