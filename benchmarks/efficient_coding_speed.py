"""Filter learning beside its peers, in time to the same held-out objective, on van Hateren's images.

Every side gets the same 48,000 patches of 16 x 16 px, already in memory. Ours is timed through its own
training steps, Adam and whitening included; the peers are handed whitened patches.

Usage: python benchmarks/efficient_coding_speed.py [sparse] [ica] [ica_fresh] [retina]
"""

import math
import sys
import warnings
from dataclasses import replace

import numpy as np
import torch
from common import Targets, real_data, timed
from sklearn.decomposition import FastICA, MiniBatchDictionaryLearning

from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.sources import Folder
from whybrain.training.filters.ica import ICALearner
from whybrain.training.filters.retina import RetinaLearner
from whybrain.training.filters.sparse import SparseLearner

N_PATCHES, N_COMPONENTS, N_ATOMS = 48_000, 160, 256


def train(make, n_steps, batch_size):
    learner, generator = make(), torch.Generator().manual_seed(0)
    learner.build(sample, seed=0)
    for step in range(n_steps):
        learner.fraction_done = step / n_steps
        learner.training_step(Batch(sample.train[torch.randint(N_PATCHES, (batch_size,), generator=generator)], None))
    return learner.model


def time_to_reach(target, cost, make, batch_size, n_steps):
    """The seconds of the shortest run that does as well, in a series of runs that grow by half."""
    train(make, 1, batch_size)  # loads the compiled loops
    while n_steps < 5000:
        seconds, model = timed(lambda: train(make, n_steps, batch_size))  # noqa: B023
        if (reached := cost(model)) <= target:
            print(f"     {n_steps} steps reach {reached:.4f}; the peer reached {target:.4f}")
            return seconds
        n_steps = round(1.5 * n_steps)
    return math.inf


def sparse(targets):
    def make():
        return SparseLearner(N_ATOMS, N_COMPONENTS)

    def cost(model):
        return model.scores(sample.test, sample)["objective"]

    settings = {"max_iter": 1, "batch_size": 256, "fit_algorithm": "cd", "random_state": 0}
    peer_s, peer = timed(lambda: MiniBatchDictionaryLearning(N_ATOMS, alpha=1, **settings).fit(white))
    theirs = train(make, 0, 0)
    theirs.cells.atoms.copy_(torch.from_numpy(peer.components_).float() @ axes)
    targets.faster("sparse coding", time_to_reach(cost(theirs), cost, make, 256, n_steps=30), peer_s, 15)


def ica(targets, scored=None):
    scored = sample.test if scored is None else scored

    def make():
        return ICALearner(N_COMPONENTS)

    def cost(model):
        """With each source at its most likely scale, so that only the directions count.

        FastICA leaves the scales open, and an unfinished run's happen to suit the held-out images' contrast.
        """
        for _ in range(15):
            sources = model.drives(scored)
            model.set_filters(model.filters / (sources * (sources / 2).tanh()).mean(0).sqrt()[:, None], sample.mean)
        return -model.likelihood_gain(scored, sample.covariance)

    for most_iterations in (200, 50):  # its default, and cut short
        peer_s, peer = timed(lambda: FastICA(whiten=False, max_iter=most_iterations, random_state=0).fit(white))  # noqa: B023
        theirs = train(make, 0, 0)
        theirs.set_filters(torch.from_numpy(peer.components_).float() / spreads @ axes, sample.mean)
        ours_s = time_to_reach(cost(theirs), cost, make, 512, n_steps=200)
        targets.faster(f"ICA, against {peer.n_iter_} iterations of FastICA", ours_s, peer_s, 2)


def ica_fresh(targets):
    """Scored on fresh patches of the training scenes. On other scenes, the two methods' optima differ a little."""
    ica(targets, ImageBatches(replace(data, batch_size=20_000, mirror=False), seed=1000)[0].images)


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


def retina(targets, n_steps=100):
    gradients = []
    for learner in (Retina(), PlainRetina()):
        learner.build(sample, seed=0)
        learner.find_gradients(Batch(sample.train[:128], None))
        gradients.append(torch.cat([learner.weights.grad.flatten(), learner.model.cells.thresholds.grad]))
    error = float((gradients[0] - gradients[1]).norm() / gradients[1].norm())
    targets.check("the retina's gradient equals autograd's", f"relative error {error:.1e}", error < 1e-3)

    (ours_s, ours), (plain_s, plain) = (timed(lambda m=m: train(m, n_steps, 128)) for m in (Retina, PlainRetina))
    bits = [model.information(model.respond(sample.test[:1000])[1], sample.covariance) for model in (ours, plain)]
    targets.check(f"held-out bits after {n_steps} steps", f"{bits[0]:.3f} and {bits[1]:.3f}", bits[0] > 0.995 * bits[1])
    targets.faster("the retina", ours_s, plain_s, 3)


warnings.simplefilter("ignore")  # scikit-learn's solvers say that they have not converged
data = Folder(path=real_data() / "van_hateren", size=16, patches=True, channels=1, contrast="unit_variance")
whole = PatchSample.of(ImageBatches(data))
sample = PatchSample(whole.train[:N_PATCHES], whole.validation, whole.test)
variances, axes = (part[:N_COMPONENTS].float() for part in sample.components)
spreads = variances.sqrt()
white = np.ascontiguousarray(sample.centred(sample.train) @ axes.T / spreads)

with Targets() as targets:
    for name in sys.argv[1:] or ["sparse", "ica", "ica_fresh", "retina"]:
        {"sparse": sparse, "ica": ica, "ica_fresh": ica_fresh, "retina": retina}[name](targets)
