"""Learning filters.

Both sides get the same patches of van Hateren's scenes, already in memory, and are scored on other scenes. whybrain is
timed through its own training steps, Adam and whitening included, for about as many as reach the peer's score.
scikit-learn is handed whitened patches.
"""

import numpy as np
import torch
from common import real_data
from sklearn.decomposition import FastICA, MiniBatchDictionaryLearning
from speed.harness import Check, Race, case, shared

from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.sources import Folder
from whybrain.training.filters.ica import ICALearner
from whybrain.training.filters.linear import LinearLearner
from whybrain.training.filters.retina import RetinaLearner
from whybrain.training.filters.sparse import SparseLearner


@shared
def patches(size):
    data = Folder(path=real_data() / "van_hateren", size=size, patches=True, channels=1, contrast="unit_variance")
    return PatchSample.of(ImageBatches(data))


def whitened(size, n_patches, n_components):
    """A sample, its whitened training patches, and the axes and SDs that whiten them."""
    whole = patches(size)
    sample = PatchSample(whole.train[:n_patches], whole.validation, whole.test)
    variances, axes = (part[:n_components].float() for part in sample.components)
    white = np.ascontiguousarray(sample.centred(sample.train) @ axes.T / variances.sqrt())
    return sample, white, axes, variances.sqrt()


def train(learner, sample, n_steps=0, batch_size=0):
    learner.build(sample, seed=0)
    generator = torch.Generator().manual_seed(0)
    for step in range(n_steps):
        learner.fraction_done = step / n_steps
        chosen = torch.randint(len(sample.train), (batch_size,), generator=generator)
        learner.training_step(Batch(sample.train[chosen], None))
    return learner.model


@case({"32 cells, 8 px patches": (8, 32), "128 cells, 16 px": (16, 128)}, needs_data=True)
def linear_infomax(size, n_cells):
    """The default 400 steps. No library has this model."""
    sample = patches(size)
    return Race(lambda: train(LinearLearner("dense", n_cells), sample, LinearLearner.n_steps))


@case(
    {
        "64 atoms, 12,000 patches of 8 px": (8, 12_000, 40, 64, 85),
        "256 atoms, 24,000 of 16 px": (16, 24_000, 160, 256, 220),
    },
    needs_data=True,
)
def sparse_coding(size, n_patches, n_components, n_atoms, n_steps):
    """`MiniBatchDictionaryLearning` makes one pass, by coordinate descent."""
    sample, white, axes, _ = whitened(size, n_patches, n_components)

    def peer():
        settings = {"alpha": 1, "max_iter": 1, "batch_size": 256, "fit_algorithm": "cd", "random_state": 0}
        atoms = MiniBatchDictionaryLearning(n_atoms, **settings).fit(white).components_
        model = train(SparseLearner(n_atoms, n_components), sample)
        model.cells.atoms.copy_(torch.from_numpy(atoms).float() @ axes)
        return model

    return Race(
        lambda: train(SparseLearner(n_atoms, n_components), sample, n_steps, 256),
        {"scikit-learn": peer},
        Check("cost", "lower", 0, lambda model: model.scores(sample.test, sample)["objective"]),
    )


@case(
    {
        "40 sources, 48,000 patches of 8 px": (8, 48_000, 40, 300),
        "160 sources, 48,000 of 16 px": (16, 48_000, 160, 700),
    },
    needs_data=True,
)
def ica(size, n_patches, n_sources, n_steps):
    """`FastICA` runs until it converges. The score is the likelihood's gain in bits a source, with each source at its
    most likely scale, as FastICA leaves the scales open. whybrain is timed to within 0.01 bits of it."""
    sample, white, axes, spreads = whitened(size, n_patches, n_sources)

    def peer():
        unmixing = FastICA(whiten=False, random_state=0).fit(white).components_
        model = train(ICALearner(n_sources), sample)
        model.set_filters(torch.from_numpy(unmixing).float() / spreads @ axes, sample.mean)
        return model

    def gain(model):
        for _ in range(15):
            sources = model.drives(sample.test)
            model.set_filters(model.filters / (sources * (sources / 2).tanh()).mean(0).sqrt()[:, None], sample.mean)
        return model.likelihood_gain(sample.test, sample.covariance)

    check = Check("gain", "higher", 0.01, gain)
    return Race(lambda: train(ICALearner(n_sources), sample, n_steps, 512), {"scikit-learn": peer}, check)


def plain_information(slopes, total, noise):
    """Autograd through two Cholesky factorisations for each patch."""
    identity, gains = torch.eye(len(total)), slopes[:, None] * slopes[..., None]
    with_signal, without = (torch.linalg.cholesky(gains * part + identity) for part in (total, noise))
    return (with_signal.diagonal(dim1=1, dim2=2).log2() - without.diagonal(dim1=1, dim2=2).log2()).sum(1).mean()


class Retina(RetinaLearner):
    """Starts with the thresholds where training soon takes them, so that a short run stands for a long one."""

    def start(self, **bank):
        super().start(**bank)
        self.model.cells.thresholds.data.fill_(1)


class PlainRetina(Retina):
    information = staticmethod(plain_information)


@case({"40 steps: 36 cells, 8 px patches": (8, 36), "100 cells, 16 px": (16, 100)}, needs_data=True)
def retina(size, n_cells):
    """The peer is the same learner with autograd through two Cholesky factorisations a patch, as published. Thresholds
    start at 1 SD, where training soon takes them."""
    sample = patches(size)

    def bits(model):
        return model.information(model.respond(sample.test[:500])[1], sample.covariance)

    return Race(
        lambda: train(Retina(n_cells=n_cells), sample, 40, 128),
        {"autograd": lambda: train(PlainRetina(n_cells=n_cells), sample, 40, 128)},
        Check("bits", "same", 0.02, bits),
    )
