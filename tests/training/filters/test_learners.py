import os
import signal

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

import whybrain as wb
from whybrain.core.errors import Stopped
from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.sources import Photographs
from whybrain.experiments.filters.linear import gain_curve
from whybrain.experiments.filters.scoring import score_bank
from whybrain.experiments.filters.training import learn
from whybrain.runs import Run
from whybrain.training.filters.ica import ICALearner
from whybrain.training.filters.linear import LinearLearner
from whybrain.training.filters.retina import RetinaLearner
from whybrain.training.filters.sparse import SparseLearner
from whybrain.training.settings import Training

LEARNERS = {
    "dense": lambda **settings: LinearLearner(n_cells=50, **settings),
    "convolutional": lambda **settings: LinearLearner("convolutional", **settings),
    "temporal": lambda **settings: LinearLearner("temporal", **settings),
    "retina": lambda **settings: RetinaLearner(40, **settings),
    "ica": ICALearner,
    "sparse": lambda: SparseLearner(40),
}


@pytest.fixture(scope="module")
def batches():
    return ImageBatches(Photographs(size=6, patches=True, channels=1, contrast="unit_variance", batch_size=64))


@pytest.fixture(scope="module")
def natural(batches):
    whole = PatchSample.of(batches)
    return PatchSample(whole.train[:10_000], whole.validation[:100], whole.test[:200])


def trained(learner, sample, n_steps=None, batch_size=128):
    """The learner's own steps, on the sample's training patches."""
    learner.build(sample, seed=0)
    n_steps = n_steps or learner.default_steps()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        for step in range(n_steps):
            learner.fraction_done = step / n_steps
            learner.training_step(Batch(sample.train[torch.randint(len(sample.train), (batch_size,))], None))
    return learner.model


def as_sample(rows):
    side = round(rows.shape[1] ** 0.5)
    return PatchSample(*[torch.as_tensor(rows).float().view(-1, 1, side, side)] * 3)


def worst_match(found, planted):
    planted = functional.normalize(torch.as_tensor(planted).float())
    return float((planted @ functional.normalize(found).T).abs().amax(1).min())


@pytest.mark.parametrize("name", LEARNERS)
def test_resuming_is_exact_and_the_file_alone_gives_the_model(tmp_path, batches, natural, name):
    def train(folder, stop=False):
        learner = LEARNERS[name]()
        if stop:
            learner.on_train_batch_start = lambda _batch, step: step == 3 and os.kill(os.getpid(), signal.SIGINT)
        with Run.open(folder) if folder.exists() else Run.create(folder, seed=1) as run:
            return learn(learner, batches, natural, run, Training(max_steps=8, n_validations=2)), learner.model

    history, model = train(tmp_path / "whole")
    with pytest.raises(Stopped):
        train(tmp_path / "cut", stop=True)
    assert not torch.equal(wb.load(tmp_path / "cut").filters, model.filters)
    pd.testing.assert_frame_equal(train(tmp_path / "cut")[0], history)
    loaded = wb.load(tmp_path / "cut")
    assert all(torch.equal(value, loaded.state_dict()[key]) for key, value in model.state_dict().items())

    images = torch.rand(3, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    layers = loaded.represent(images)
    assert list(layers) == ["drive", "response", "pooled"]
    torch.testing.assert_close(loaded.represent(images[1:2])["response"], layers["response"][1:2], atol=0.02, rtol=0)
    grey = torch.tensordot(images**model.gamma, torch.tensor([0.299, 0.587, 0.114]), ([1], [0]))
    grey = (grey - grey.mean((1, 2), keepdim=True)) / grey.std((1, 2), keepdim=True, correction=0)
    torch.testing.assert_close(layers["drive"][..., 2, 3], model.drives(grey[:, 2:8, 3:9]), atol=1e-3, rtol=1e-4)
    assert not torch.equal(wb.untrained(loaded).filters, loaded.filters)


@pytest.mark.parametrize(("n_cells", "noise"), [(5, 0), (12, 0.01), (12, 10), (60, 0.01), (60, 10)])
def test_dense_filters_reach_the_closed_form_on_the_budget(natural, n_cells, noise):
    model = trained(LinearLearner(n_cells=n_cells, input_noise=noise), natural, batch_size=1)
    filters, covariance = model.filters.double(), natural.covariance
    assert (filters @ (covariance + noise**2 * torch.eye(36)) @ filters.T).trace() == pytest.approx(n_cells, rel=1e-4)
    assert 0.995 < model.information(covariance) / model.optimum(covariance)[0] < 1 + 1e-6


@pytest.mark.parametrize("form", ["convolutional", "temporal"])
def test_a_shared_filter_turns_from_band_pass_to_low_pass(natural, form):
    clean, noisy = (trained(LinearLearner(form, input_noise=noise), natural, batch_size=1) for noise in (0.01, 5))
    for model in (clean, noisy):
        assert 0.995 < model.information(natural.covariance) / model.optimum(natural.covariance)[0] < 1 + 1e-6
    peaks = [gain_curve(torch.fft.fftn(model.kernel).abs())[1].argmax() for model in (clean, noisy)]
    assert peaks[0] > 1
    assert peaks[1] == 0
    centre, beside = ((3, 3), (3, 4)) if form == "convolutional" else (0, 1)
    assert clean.kernel[beside] < 0 < clean.kernel[centre]
    assert noisy.kernel[beside] > 0


def test_the_spectrum_of_white_noise_is_flat():
    learner = LinearLearner("convolutional")
    learner.build(as_sample(np.random.default_rng(0).normal(size=(9, 16))), seed=0)
    assert learner.model.spectrum(3 * torch.eye(16, dtype=torch.float64)).numpy() == pytest.approx(3)


def test_the_retina_learns_to_rectify_and_holds_its_rate(natural):
    model = trained(RetinaLearner(12, rate=2), natural, n_steps=500)
    with torch.no_grad():
        rates, slopes = model.respond(natural.train)
        start = wb.untrained(model).respond(natural.train)[1]
    assert rates.mean() == pytest.approx(2, rel=0.02)
    assert (slopes > 0).float().mean() < 0.8 < 0.95 < (start > 0).float().mean()
    before = wb.untrained(model).information(start[:500], natural.covariance)
    assert model.information(slopes[:500], natural.covariance) > 1.5 * before

    model.calibrate(natural.train.split(1000))
    assert model.respond(natural.train)[0].mean(0).detach().numpy() == pytest.approx(2, rel=1e-4)

    drives = torch.linspace(-6, 6, 97)[:, None].repeat(1, 12).requires_grad_()
    rates, slopes = model.cells.rates_and_slopes(drives)
    torch.testing.assert_close(torch.autograd.grad(rates.sum(), drives)[0], slopes, atol=1e-4, rtol=1e-4)
    assert slopes.min() >= 0


@pytest.mark.parametrize(("law", "is_found"), [("laplace", True), ("normal", False)])
def test_ica_unmixes_planted_sources_unless_they_are_gaussian(law, is_found):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(16, 16)) + 3 * np.eye(16)
    model = trained(ICALearner(16), as_sample(getattr(rng, law)(size=(20_000, 16)) @ mixing.T), n_steps=600)
    match = worst_match(model.filters @ torch.tensor(mixing).float(), np.eye(16))
    assert match > 0.99 if is_found else match < 0.7


def test_sparse_coding_recovers_a_planted_overcomplete_dictionary():
    rng = np.random.default_rng(0)
    atoms = rng.normal(size=(32, 25))
    sample = as_sample(rng.laplace(size=(20_000, 32)) * (rng.random((20_000, 32)) < 0.1) @ atoms)
    model = trained(SparseLearner(40, n_components=25), sample, n_steps=600)
    variances, axes = (part.numpy() for part in sample.components)
    assert worst_match(model.fields.flatten(1), atoms @ axes.T / variances**0.5 @ axes) > 0.97


@pytest.mark.parametrize("name", LEARNERS)
def test_fewer_patches_than_pixels_and_no_input_noise_give_finite_answers(natural, name):
    few = PatchSample(natural.train[:7], natural.validation, natural.test)
    noiseless = {} if name in ("ica", "sparse") else {"input_noise": 0}
    result = score_bank(trained(LEARNERS[name](**noiseless), few, n_steps=10), few)
    assert np.isfinite(result.scores["value"]).all()


def test_what_has_no_answer_is_refused(natural):
    with pytest.raises(wb.InputError, match="flat"):
        as_sample(np.arange(50.0)[:, None] * np.ones(16))
    for learner in (LinearLearner, RetinaLearner):
        with pytest.raises(wb.InputError, match="without output noise"):
            learner(output_noise=0)
    with pytest.raises(wb.InputError, match="at most 36 components"):
        ICALearner(37).build(natural, seed=0)
    with pytest.raises(wb.InputError, match="lasts 2 frames"):
        LinearLearner("temporal", drift_speed=4).build(natural, seed=0)
