"""What an RSA report says."""

from collections.abc import Sequence

import pandas as pd

from whybrain.core import listed
from whybrain.probes import ranking
from whybrain.probes.rsa.analysis import Settings
from whybrain.probes.rsa.figures import ceiling_bands
from whybrain.probes.rsa.sources import Region

CORRECTIONS = {
    "holm": "corrected by Holm's method",
    "fdr": "corrected for the false discovery rate",
    "none": "not corrected",
}


def metrics(settings: Settings) -> dict[str, str]:
    return {
        "rsa": f"The {settings.method.title} between the layer's RDM and each subject's, averaged over "
        "subjects. 1 is a perfect match" + (", and 0 is none." if settings.method.zero_by_chance else "."),
        "rsa_best_layer": "rsa of the model's best layer, chosen without the stimuli and the subject being "
        "scored. The layer named is the one chosen most often.",
        "rsa_reweighted": "rsa of a weighted sum of the layers' RDMs, fitted without the stimuli and the "
        "subject being scored.",
        "rsa_partial": "rsa once the control RDM is taken out of both the layer's RDM and the subject's.",
        "ceiling_lower": "The least that the true model would score, given the noise in these data.",
        "ceiling_upper": "The most that the true model would score, given the noise in these data.",
        "rdm_reliability": "The share of the RDM's variance that is not noise: 2r / (1 + r), where r is the "
        "agreement of halves of the repeats. The column explained is rsa squared over this.",
    }


def summary(headline: pd.DataFrame, n_stimuli: int) -> str:
    sentences = [
        "Representational similarity analysis asks whether stimuli that evoke similar responses in a brain "
        f"region also do so in a model's layer. Here it compares all pairs of {n_stimuli:,} stimuli."
    ]
    bands = ceiling_bands(headline)
    for region, winner, value in ranking.winners(headline[headline["metric"] == "rsa_best_layer"]):
        band = bands.get(region)
        ceiling = (
            f"the true model would score {band.value:.3f} to {band.until:.3f}" if band else "it has no noise ceiling"
        )
        sentences.append(f"The closest to {region} is {winner}, with a cross-validated score of {value}; {ceiling}.")
    return " ".join(sentences)


def methods(settings: Settings, regions: Sequence[Region], model_distance: str) -> list[str]:
    brain = f"RDMs made from responses use the {settings.distance} distance"
    layers = "" if model_distance == settings.distance else f" ({model_distance} for layers, which have no noise)"
    notes = [f"{brain}{layers}. They are compared by {settings.method.title}."]
    if not settings.n_resamples and settings.generalise != "subjects":
        return notes
    resamples = f"{settings.n_resamples:,} resamples"
    scope = {
        "both": f"new subjects and new stimuli (a corrected two-factor bootstrap, {resamples})",
        "stimuli": f"new stimuli shown to these subjects (a bootstrap, {resamples})",
        "subjects": "new subjects seeing these stimuli (Student's t)",
    }
    notes.append(
        f"Intervals and tests allow for {scope[settings.generalise]}. The p-values are "
        f"{CORRECTIONS[settings.correction]} within each region and metric; intervals are not. A small "
        "p_above_zero means that a score is better than chance, and a small p_below_ceiling that it falls "
        "short of the lower noise ceiling."
    )
    lone = [region.name for region in regions if len(region.subjects) == 1]
    if lone and settings.generalise != "stimuli":
        outcome = "no intervals" if settings.generalise == "subjects" else "intervals over stimuli only"
        notes.append(f"Regions with one subject have {outcome}: {listed(lone)}.")
    if not settings.method.zero_by_chance:
        notes.append(
            f"Unrelated RDMs have a {settings.method.title} above zero. To test a score against chance, "
            "set n_permutations."
        )
    return notes
