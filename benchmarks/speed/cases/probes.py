"""Comparing with brains.

Responses are simulated.
"""

import numpy as np
import torch
from himalaya import backend
from himalaya.kernel_ridge import KernelRidgeCV
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import RidgeClassifierCV
from speed.harness import Check, Race, case, scaled, shared
from speed.peers import rsa as rsatoolbox

import whybrain as wb
from whybrain import metrics
from whybrain.data.recordings.simulation import simulated
from whybrain.metrics.encoding.decoding import cross_validated_classes
from whybrain.metrics.encoding.design import Design
from whybrain.metrics.encoding.held_out import Targets
from whybrain.metrics.encoding.pls import cross_validated_pls
from whybrain.metrics.rsa import ceilings, inference, scoring
from whybrain.models.cnn import CNN
from whybrain.probes.adversarial import adversarial

N_RESAMPLES, N_FOLDS = 1000, 5
PENALTIES = np.logspace(-2, 5, 15)


@case({"92 stimuli x 5,000 units": (92, 5000), "700 x 40,000": (700, 40_000)})
def rdm(n_stimuli, n_units):
    """Correlation distance."""
    responses = np.random.default_rng(0).standard_normal((n_stimuli, n_units), dtype=np.float32)
    peers = {"rsatoolbox": lambda: rsatoolbox.rdm(responses)}
    return Race(lambda: metrics.rdm(responses), peers, Check("distances", "same", 1e-5))


@case({
    "`spearman`: 20 models, 15 subjects, 92 stimuli": ("spearman", 20, 15, 92),
    "`spearman`: 6, 8, 200": ("spearman", 6, 8, 200),
    **{f"`{name}`: 6, 8, 48": (name, 6, 8, 48) for name in rsatoolbox.NEAREST},
})  # fmt: skip
def rsa_intervals(comparison, n_models, n_subjects, n_stimuli):
    """1,000 two-factor resamples, with ceilings and each model's test against the lower one. rsatoolbox's
    `eval_bootstrap` is timed on 5 or 10 and scaled. It pools the subjects again in each resample, where whybrain pools
    once. Its `cka` is the biased `cosine_cov`, and its `procrustes` a loop over `bures`, without ceilings."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(n_stimuli, 400))
    rdms = np.array([metrics.rdm(signal + rng.normal(size=signal.shape)) for _ in range(n_models + n_subjects)])
    (models, subjects), n_timed = np.split(rdms, [n_models]), 10 if n_stimuli < 50 else 5

    def ours():
        vectors, scorer = scoring.scorer_for(models, subjects, comparison)
        _, others = ceilings.subject_ceiling(scorer)
        scores = inference.bootstrap(scorer, [*vectors[:, None], others], "both", N_RESAMPLES, rng)
        return scores.means.low, scores.differences(n_models, range(n_models)).p_above_zero

    peer = scaled(N_RESAMPLES / n_timed, lambda: rsatoolbox.bootstrap(models, subjects, comparison, n_timed))
    return Race(ours, {"rsatoolbox": peer})


def regression(n_stimuli, n_features, n_units):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((n_stimuli, n_features), np.float32)
    features *= np.arange(1, n_features + 1, dtype=np.float32) ** -0.5
    responses = features @ rng.standard_normal((n_features, n_units), np.float32)
    responses += rng.standard_normal(responses.shape, np.float32) * np.geomspace(1, 10, n_units, dtype=np.float32)
    return features, responses, np.arange(n_stimuli) % N_FOLDS


def predicts_as_well(measured):
    return Check("held-out r", "higher", 0.005, lambda predicted: np.median(stats.pearsonr(predicted, measured)[0]))


@case({"200 stimuli x 2,000 features, to 100 units": (250, 2000, 100), "1,000 x 8,000, to 5,000": (1250, 8000, 5000)})
def ridge(*sizes):
    """A fit with one of 15 penalties for each unit, then predictions. himalaya's `KernelRidgeCV` has five folds and
    its faster backend, torch."""
    features, responses, folds = regression(*sizes)
    train, test = (features[folds > 0], responses[folds > 0]), features[folds == 0]
    backend.set_backend("torch")
    return Race(
        lambda: metrics.fit_ridge(*train, PENALTIES).predict(test),
        {"himalaya": lambda: np.asarray(KernelRidgeCV(PENALTIES, cv=5).fit(*train).predict(test))},
        predicts_as_well(responses[folds == 0]),
    )


@case({"200 stimuli x 2,000 features, to 50 units": (200, 2000, 50), "640 x 10,000, to 50": (640, 10_000, 50)})
def pls(*sizes):
    """25 components in five folds. scikit-learn is timed on one fold and scaled; whybrain also runs the inner folds
    that choose a layer."""
    features, responses, folds = regression(*sizes)
    held, n_units = folds == 0, responses.shape[1]

    def ours():
        design = Design.from_features(torch.from_numpy(features), len(features))
        targets = Targets.complete(torch.from_numpy(responses), torch.from_numpy(folds))
        fitted = cross_validated_pls(design, targets, 25, [slice(0, n_units)], torch.ones(n_units))
        return fitted.predictions.numpy()[held]

    def one_fold():
        return PLSRegression(25, scale=False).fit(features[~held], responses[~held]).predict(features[held])

    return Race(ours, {"scikit-learn": scaled(N_FOLDS, one_fold)}, predicts_as_well(responses[held]))


@case({"200 stimuli x 2,000 features": (200, 2000), "1,500 x 20,000": (1500, 20_000)})
def decoding(n_stimuli, n_features):
    """Ten classes in five folds. `RidgeClassifierCV` is timed on one fold and scaled."""
    features, responses, folds = regression(n_stimuli, n_features, 10)
    classes, held = stats.zscore(responses).argmax(1), folds == 0

    def ours():
        design = Design.from_features(torch.from_numpy(features), n_stimuli)
        return cross_validated_classes(design, torch.from_numpy(classes), torch.from_numpy(folds))[0].numpy()[held]

    def one_fold():
        return RidgeClassifierCV(PENALTIES).fit(features[~held], classes[~held]).predict(features[held])

    accuracy = Check("accuracy", "higher", 0.03, lambda predicted: np.mean(predicted == classes[held]))
    return Race(ours, {"scikit-learn": scaled(N_FOLDS, one_fold)}, accuracy)


PROBES = {probe.__name__: probe for probe in (wb.rsa, wb.encoding, wb.predicted_rsa, wb.decoding, adversarial)}
simulated = shared(simulated)


def untrained_cnn():
    return CNN(list("abcdefghij"), 32, (32, 64, 128, 192), seed=0, mirror=False).eval()


@case({f"`{name}`, {n_stimuli} stimuli": (name, n_stimuli) for name in PROBES for n_stimuli in (40, 200)})
def whole_probe(name, n_stimuli):
    """From the CNN's five layers to a `Result`, against two regions of 200 units. No one library does the same work."""
    model, recording = untrained_cnn(), simulated(n_stimuli)
    return Race(lambda: PROBES[name](model, recording))


@case({"The CNN's first layer": ()})
def filter_probe():
    model = untrained_cnn()
    return Race(lambda: wb.analyse_filters(model))
