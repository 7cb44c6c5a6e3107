"""The RSA probe: from models and a recording to a report."""

from collections.abc import Sequence
from typing import get_args

import pandas as pd

from whybrain.core import Array, InputError, Model, RDMs, Recording, Result, choose, progress, score_table
from whybrain.metrics.rsa.comparisons import ComparisonName, comparison_named
from whybrain.metrics.rsa.distances import NEEDS_REPEATS, Distance
from whybrain.metrics.rsa.inference import MAX_RESAMPLES, Generalise, check_resampling
from whybrain.metrics.rsa.pairs import MIN_STIMULI
from whybrain.metrics.rsa.scoring import check_allows_control
from whybrain.metrics.rsa.significance import Correction
from whybrain.probes import ranking
from whybrain.probes.features import by_name, layer_features, stream_features
from whybrain.probes.rsa import wording
from whybrain.probes.rsa.analysis import Findings, RegionAnalysis, Settings
from whybrain.probes.rsa.export import rdm_arrays
from whybrain.probes.rsa.figures import figures
from whybrain.probes.rsa.sources import Layer, checked_control, control_rdm, layer_rdm, region_rdms

MAX_GIGABYTES = 7
WORKING_COPIES, COPIES_PER_SUBJECT = 14, 12  # float32 RDMs' worth, while a region is analysed
MAX_RESAMPLED_SCORES = 50_000_000
MAX_LAYERS = 1000  # every two are tested against each other


def rsa(
    model: Model | Sequence[Model],
    recording: Recording,
    *,
    distance: Distance | None = None,
    comparison: ComparisonName = "spearman",
    generalise: Generalise = "both",
    n_resamples: int = 1000,
    n_permutations: int = 0,
    correction: Correction = "holm",
    reweight: bool = False,
    control: str | Array | None = None,
    seed: int = 0,
) -> Result:
    """Compare every layer's RDM with every region's, and rank the models (Kriegeskorte et al. 2008).

    Args:
        distance: how RDMs are made from responses. By default correlation; for cka and procrustes,
            which are defined on the responses' own geometry, squared_euclidean.
        comparison: how two RDMs are scored.
        generalise: what intervals and tests treat as a random sample.
        n_resamples: bootstrap resamples of the stimuli; 0 gives scores without intervals.
        n_permutations: shuffles of the stimulus labels, to test each layer against chance.
        correction: for the number of tests in a region.
        reweight: also score a cross-validated weighted sum of each model's layers.
        control: also score partial correlations, without what this RDM explains. It names one of the
            recording's labels or regions, ``model/layer``, or a model with one layer, such as pixels.
            From Python it may be a square RDM, in the order of the recording's stimuli.
    """
    models = by_name(model)
    if comparison in ("cka", "procrustes") and distance in (None, "euclidean"):
        distance = "squared_euclidean"
    settings = Settings(
        distance or "correlation",
        comparison,
        generalise,
        n_resamples,
        n_permutations,
        correction,
        reweight,
        seed,
    )
    _check(settings, recording, control is not None)
    first_stimulus = [recording.stimuli[0]]
    layer_names = {name: list(next(stream_features(each, first_stimulus))) for name, each in models.items()}
    _check_size(sum(map(len, layer_names.values())), recording, n_resamples)
    if control is not None:
        control = checked_control(control, recording, layer_names)
    regions = [region_rdms(name, source, settings.distance) for name, source in recording.regions.items()]
    for region in regions:
        if region.subjects:
            region.scorer(settings.method)  # refuses now what it would refuse after the models have run

    # A layer has no noise, so its Mahalanobis distance is the Euclidean one.
    model_distance: Distance = "squared_euclidean" if distance in NEEDS_REPEATS else settings.distance
    findings = Findings(notes=[note for region in regions for note in region.notes])
    layers: list[Layer] = []
    for name, each in models.items():
        features, notes = layer_features(each, recording.stimuli)
        findings.notes += notes
        for layer in progress(list(features), f"Making the RDMs of {name}"):
            layers.append(layer_rdm(name, layer, features.pop(layer), model_distance, recording))

    nuisance = None if control is None else control_rdm(control, recording, regions, layers)
    for region in regions:
        RegionAnalysis(region, layers, settings, findings).run(nuisance)

    scores = score_table(findings.scores)
    untimed = scores[scores["time"].isna()] if "time" in scores else scores
    headline = ranking.headline(untimed, "rsa", ["ceiling_lower", "ceiling_upper"])
    return Result(
        title=f"RSA on {recording.name}",
        summary=wording.summary(headline, len(recording.stimulus_ids)),
        scores=scores,
        figures=figures(scores, regions, layers, settings.method.title),
        metrics={name: text for name, text in wording.metrics(settings).items() if name in set(scores["metric"])},
        notes=[*wording.methods(settings, regions, model_distance), *findings.notes, *recording.notes],
        tables={name: pd.DataFrame(rows) for name, rows in findings.tables.items()},
        arrays=rdm_arrays(recording, regions, layers),
        headline=headline,
    )


def _check(settings: Settings, recording: Recording, has_control: bool) -> None:
    n_stimuli = len(recording.stimulus_ids)
    choose("distance", settings.distance, get_args(Distance))
    choose("correction", settings.correction, get_args(Correction))
    comparison_named(settings.comparison, n_stimuli)
    check_resampling(settings.generalise, settings.n_resamples)
    if has_control:
        check_allows_control(settings.comparison)
    if not 0 <= settings.n_permutations <= MAX_RESAMPLES:
        raise InputError(f"n_permutations is {settings.n_permutations}, but must be from 0 to {MAX_RESAMPLES:,}.")
    if not recording.regions:
        raise InputError("RSA needs a brain to compare with. Name one, such as recording=simulated.")
    if n_stimuli < MIN_STIMULI:
        raise InputError(f"RSA needs {MIN_STIMULI} stimuli or more, but the recording has {n_stimuli}.")


def _check_size(n_layers: int, recording: Recording, n_resamples: int) -> None:
    n_stimuli = len(recording.stimulus_ids)
    n_subjects = [
        len(region.subjects if isinstance(region, RDMs) else set(region.unit_subjects))
        for region in recording.regions.values()
    ]
    n_rdms = n_layers + sum(n_subjects) + COPIES_PER_SUBJECT * max(n_subjects) + WORKING_COPIES
    gigabytes = n_rdms * 4 * n_stimuli**2 / 2 / 1e9
    if n_layers > MAX_LAYERS:
        raise InputError(f"{n_layers:,} layers are past the limit of {MAX_LAYERS:,}. Choose fewer layers.")
    if n_layers * max(n_subjects) * n_resamples > MAX_RESAMPLED_SCORES:
        raise InputError(
            f"{n_layers} layers x {max(n_subjects)} subjects x {n_resamples:,} resamples is past the limit "
            f"of {MAX_RESAMPLED_SCORES:,} scores. Use fewer layers or resamples."
        )
    if gigabytes > MAX_GIGABYTES:
        raise InputError(
            f"RSA of {n_layers} layers and {sum(n_subjects)} subjects' RDMs on {n_stimuli:,} stimuli would "
            f"need {gigabytes:.1f} GB, past the limit of {MAX_GIGABYTES} GB. Use fewer layers or subjects, "
            f"or at most {int(n_stimuli * (MAX_GIGABYTES / gigabytes) ** 0.5):,} stimuli."
        )
