"""A VAE's posterior samples as neural responses: what they tell apart, and how they vary from trial to trial."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from whybrain.core import Array, Result, score, score_table
from whybrain.core.figures import Figure, Line, Mark, Panel, Reference
from whybrain.data.patches import patches_from
from whybrain.data.splits import Split
from whybrain.metrics.intervals import Interval, mean_interval, proportion_interval
from whybrain.metrics.logistic import Logistic
from whybrain.models.seeding import seeded
from whybrain.models.vae import posteriors
from whybrain.models.vae.network import VAE, Network
from whybrain.models.vae.posteriors import Draw, Prior

N_PATCHES, MOST_FAMILIES = 500, 15
N_SAMPLES, N_TRAINING_TRIALS, N_TEST_TRIALS = 15, 4, 2
CONTRASTS, N_VARIED, N_TRIALS = (0, 0.1, 0.3, 1), 8, 16
PIXELS_PER_BATCH = 2**18
DECODING = {
    "family_accuracy": "How often a level's units name the class of a patch from held-out images.",
    "sample_accuracy": f"How often they say which of {N_SAMPLES} fixed patches of one held-out image was shown.",
}
VARIABILITY = {
    "variability": "A level's variance from trial to trial, as a share of its prior's variance.",
    "noise_correlation_rms": "The root mean square correlation between units' fluctuations about their mean responses.",
    "shuffled_correlation_rms": "The same after shuffling each unit's trials: what sampling error alone gives.",
}


class Population:
    """Equally many units from each level: those that vary most over ``patches``, chosen without labels."""

    def __init__(self, network: Network, patches: Tensor) -> None:
        self.network = network
        levels = self._levels(patches, network.typical)
        n_units = min(level.shape[1] for level in levels)
        self.units = [level.var(0, correction=0).topk(n_units).indices for level in levels]

    def respond(self, patches: Tensor, n_trials: int = 1) -> Array:
        """Independent posterior samples, (n_levels, n_trials, n_patches, n_units)."""
        levels = self._levels(patches.repeat(n_trials, 1, 1, 1), self.network.noisy)
        chosen = torch.stack([level[:, units] for level, units in zip(levels, self.units, strict=True)])
        return chosen.unflatten(1, (n_trials, -1)).numpy()

    @torch.no_grad()
    def _levels(self, patches: Tensor, posterior: posteriors.Posterior) -> list[Tensor]:
        network, batches = self.network, patches.split(max(1, PIXELS_PER_BATCH // patches[0].numel()))
        inferred = [network.infer(batch.to(network.filters.weight), posterior).latents for batch in batches]
        return [
            torch.cat([network.at_level(latents, level).flatten(1).cpu() for latents in inferred])
            for level in range(network.n_levels)
        ]


def family_and_sample(model: VAE, train: Split, test: Split, size: int, seed: int = 0) -> Result:
    """The V1 and V2 experiment of Ziemba et al. 2016, on labelled images at their own sizes."""
    assert train.labels is not None
    assert test.labels is not None
    network, rng = model.module, np.random.default_rng(seed)

    def patches(images: Split, sources: Array) -> Tensor:
        return torch.from_numpy(patches_from(images, sources, size, rng, network.n_channels))

    taught, tested = (np.resize(rng.permutation(len(side)), N_PATCHES) for side in (train, test))
    lessons, families = patches(train, taught), np.unique(test.labels)[:MOST_FAMILIES]
    with seeded(seed):
        population = Population(network, lessons)
        responses = population.respond(lessons)[:, 0], population.respond(patches(test, tested))[:, 0]
        is_right = _decoded(*responses, train.labels[taught]) == test.labels[tested]
        # Patches of one image are not independent, so each image counts once.
        n_images = len(np.unique(tested))
        family = proportion_interval(is_right.mean(1) * n_images, n_images)
        identity, by_family = np.arange(N_SAMPLES), []
        for label in families:
            crops = patches(test, np.full(N_SAMPLES, rng.choice(np.flatnonzero(test.labels == label))))
            trials = (population.respond(crops, n_trials) for n_trials in (N_TRAINING_TRIALS, N_TEST_TRIALS))
            before, after = (each.reshape(len(each), -1, each.shape[-1]) for each in trials)
            named = _decoded(before, after, np.tile(identity, N_TRAINING_TRIALS))
            by_family.append((named == np.tile(identity, N_TEST_TRIALS)).mean(1))
    sample = Interval(*np.clip(mean_interval(by_family), 0, 1))

    rows, panels, numbers = [], [], np.arange(1, network.n_levels + 1).astype(str)
    chances = np.bincount(test.labels).max() / len(test), 1 / N_SAMPLES
    for metric, (values, low, high), chance in zip(DECODING, (family, sample), chances, strict=True):
        levels = zip(values, low, high, network.level_names, strict=True)
        rows += [score(metric, *interval, model=model.name, layer=layer) for *interval, layer in levels]
        marks: list[Mark] = [Line(numbers, values, low=low, high=high, style="marked"), Reference(chance, "chance")]
        title = f"Which {metric.removesuffix('_accuracy')}?"
        panels.append(Panel(marks, title=title, x="Level, from the top", y="Held-out accuracy", y_limits=(0, 1.05)))
    caption = (
        f"Linear read-outs of {len(population.units[0])} noisy units from each level. In monkeys, V2 is better at a "
        "texture's family and V1 at which sample of it was shown."
    )
    table = score_table(rows)
    return Result(
        "Family and sample by level",
        f"The top level names the family {family.value[0]:.0%} of the time and the bottom {family.value[-1]:.0%}; "
        f"they name the sample {sample.value[0]:.0%} and {sample.value[-1]:.0%} of the time.",
        table,
        [Figure("family_and_sample", "What each level tells apart", caption, panels)],
        metrics=DECODING,
        headline=table[table["layer"].isin([network.level_names[0], network.level_names[-1]])],
    )


@torch.no_grad()
def variability(model: VAE, patches: Tensor, seed: int = 0) -> Result:
    """Trial-to-trial variability as sampling from the posterior (Orbán et al. 2016), for a Gaussian one."""
    network, shown = model.module, patches[:: max(1, len(patches) // N_VARIED)][:N_VARIED]
    mean = shown.mean((2, 3), keepdim=True)
    with seeded(seed):
        shares = np.array([_variance_shares(network, mean + contrast * (shown - mean)) for contrast in CONTRASTS]).T
        trials = Population(network, patches).respond(shown, N_TRIALS)
    noise = trials - trials.mean(1, keepdims=True)
    shuffled = np.random.default_rng(seed).permuted(noise, axis=1)
    rows: list[dict[str, Any]] = []
    quenching, spread = [], []
    for layer, share, *fluctuations in zip(network.level_names, shares, noise, shuffled, strict=True):
        columns: dict[str, Any] = {"model": model.name, "layer": layer}
        rows += [score("variability", x, contrast=c, **columns) for c, x in zip(CONTRASTS, share, strict=True)]
        quenching.append(Line(CONTRASTS, share, layer, style="marked"))
        if noise.shape[-1] > 1:
            spread.append([_correlation_rms(each) for each in fluctuations])
            rows += [score(metric, x, **columns) for metric, x in zip(list(VARIABILITY)[1:], spread[-1], strict=True)]
    panels = [Panel(quenching, x="Contrast (1 is the original's)", y="Variance / prior variance")]
    if spread:
        numbers, labels = np.arange(1, network.n_levels + 1).astype(str), ("measured", "shuffled")
        lines = [Line(numbers, x, label, style="marked") for x, label in zip(np.transpose(spread), labels, strict=True)]
        panels.append(
            Panel(lines, x="Level, from the top", y="RMS noise correlation", y_limits=(0, 2 * np.max(spread)))
        )
    caption = (
        "In the cortex, a stimulus quenches variability. It does so here where a line falls: with more contrast, less "
        "of the prior's uncertainty is left. Units of one level fluctuate together only through the levels above "
        "them, so their correlations can be as small as sampling error."
    )
    table, figure = score_table(rows), Figure("variability", "Variability as sampling", caption, panels)
    return Result("Variability as sampling", "", table, [figure], metrics=VARIABILITY, headline=table[:0])


def _decoded(training: Array, test: Array, labels: Array) -> Array:
    """For each level, the labels that its ``test`` responses are given."""
    return np.array([Logistic.fit(x, labels).predict(y) for x, y in zip(training, test, strict=True)])


def _variance_shares(network: Network, patches: Tensor) -> list[float]:
    def share(evidence: Tensor, prior: Prior) -> Draw:
        values = posteriors.gaussian_sample(evidence, prior).values
        return Draw(values, (posteriors.posterior_sd(prior) / prior.scale).square())

    latents, sums = network.infer(patches, share)
    return [float(total.sum()) / network.at_level(latents, level).numel() for level, total in enumerate(sums)]


def _correlation_rms(noise: Array) -> float:
    """``noise`` is (n_trials, n_patches, n_units)."""
    correlations = np.corrcoef(noise.reshape(-1, noise.shape[-1]).T)
    return float(np.sqrt(np.square(correlations[np.triu_indices_from(correlations, 1)]).mean()))
