"""Each probe gives on a GPU the scores that it gives on the CPU, and leaves the model where it was."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.backends import cudnn

import whybrain as wb
from whybrain.data.batches import ImageBatches
from whybrain.data.environments import Environment
from whybrain.data.recordings.simulation import simulated
from whybrain.data.sources import Folder, Objects
from whybrain.experiments.dqn.scoring import score_agent
from whybrain.models import devices
from whybrain.models.cnn import CNN
from whybrain.models.filters.ica import IndependentComponents
from whybrain.models.filters.linear import LinearFilters
from whybrain.models.filters.retina import Retina
from whybrain.models.filters.sparse import SparseCode
from whybrain.probes.adversarial import adversarial
from whybrain.probes.classification import classification
from whybrain.probes.features import layer_features
from whybrain.probes.vae.compression import compression
from whybrain.probes.vae.scoring import score_vae
from whybrain.training.dqn.building import build_agent
from whybrain.training.dqn.recipe import Recipe

BANK = {"shape": [1, 6, 6], "standardised": True, "seed": 0}
MAZE = Environment("whybrain/FlyHeatMazePixels-v0", max_steps=4)
PROBES = {
    "rsa": partial(wb.rsa, n_resamples=0),
    "encoding": partial(wb.encoding, n_folds=2, n_resamples=20),
    "encoding past max_rank": partial(wb.encoding, readout="ridge", n_folds=2, n_resamples=0, max_rank=16),
    "brain_score": partial(wb.encoding, readout="pls", n_folds=2, n_components=2, n_resamples=0),
    "predicted_rsa": partial(wb.predicted_rsa, readout="ridge", n_folds=2, n_resamples=0),
    "decoding": partial(wb.decoding, n_folds=2),
    "adversarial": partial(adversarial, epsilons=[0.03], n_steps=2),
}


@pytest.fixture(scope="module")
def recording():
    return simulated(n_stimuli=24, n_subjects=1, n_units=6, n_repeats=2)


def small_cnn(classes="abc"):
    return CNN(classes, 16, (4, 6), seed=0, mirror=False).eval()


def assert_same_scores(gpu, work, model, tolerance=2e-3):
    on_cpu = work(model).scores
    with gpu():
        on_gpu = work(model).scores
    assert all(tensor.is_cpu for tensor in model.state_dict().values())
    pd.testing.assert_frame_equal(on_gpu, on_cpu, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("probe", PROBES)
def test_probes(gpu, recording, probe, monkeypatch):
    monkeypatch.setattr("whybrain.metrics.encoding.fields.WINDOWS", ((0.6, (0.5,)), (0.25, (0.25,))))
    assert_same_scores(gpu, lambda model: PROBES[probe](model, recording), small_cnn())


def test_every_kind_of_model_responds_alike(gpu, recording, make_vae):
    models = [
        make_vae(posterior="gaussian"),
        LinearFilters(4, "temporal", 0.1, 1, 1, 1, **BANK),
        Retina(4, 0.4, 2, 1, **BANK),
        IndependentComponents(4, **BANK),
        SparseCode(4, 4, 1, **BANK),
        build_agent(MAZE, Recipe(), seed=0)[0],
        wb.Layers(nn.Sequential(nn.Conv2d(3, 2, 3), nn.BatchNorm2d(2)).double(), stimulus_size=8),
    ]
    for model in models:
        on_cpu = layer_features(model, recording.stimuli[:2]).layers
        with gpu():
            on_gpu = layer_features(model, recording.stimuli[:2]).layers
        torch.testing.assert_close(on_gpu, on_cpu, rtol=1e-3, atol=1e-2 if isinstance(model, SparseCode) else 1e-3)


def test_a_classifiers_own_metrics(gpu):
    batches = ImageBatches(Objects(n_images=40, size=16, mirror=False))
    images, classes = batches.held_out(batches.splits.test), batches.splits.classes
    assert_same_scores(gpu, lambda model: classification(model, images, classes), small_cnn(classes))


def test_a_vaes_own_metrics(gpu, make_vae, write_images, monkeypatch):
    for name, value in {"N_PATCHES": 20, "N_SAMPLES": 2, "CONTRASTS": (0, 1)}.items():
        monkeypatch.setattr(f"whybrain.probes.vae.responses.{name}", value)
    monkeypatch.setattr("whybrain.probes.vae.levels.N_WEIGHTED_SAMPLES", 2)
    monkeypatch.setattr("whybrain.models.vae.diffusion.N_STEPS", 2)
    folder = write_images([f"{family}/{number}.png" for family in "ab" for number in range(5)], size=32)
    batches = ImageBatches(Folder(path=folder, size=32, patches=True, mirror=False))
    model = make_vae(posterior="gaussian", n_levels=2, qualities=[50, 50], diffusion_widths=[4])
    assert_same_scores(gpu, lambda model: score_vae(model, batches), model, tolerance=0.02)


def test_compression(gpu, make_vae, write_images):
    work = partial(compression, images=write_images(["a.png"], size=24), levels=[2], peers=())
    assert_same_scores(gpu, work, make_vae(qualities=[50, 50], polish_widths=[4]), tolerance=0.02)


def test_files_pass_between_devices(gpu, make_vae):
    model, image = make_vae(), np.random.default_rng(0).integers(256, size=(24, 16, 3), dtype=np.uint8)
    from_cpu = wb.compress(model, image)
    with gpu() as device, devices.moved(model, device):
        from_gpu, decoded = wb.compress(model, image), wb.decompress(model, from_cpu)
    assert abs(decoded.astype(int) - wb.decompress(model, from_cpu)).max() <= 1
    assert abs(decoded.astype(int) - wb.decompress(model, from_gpu)).mean() < 1


def test_an_agents_own_metrics(gpu):
    agent = build_agent(MAZE, Recipe(widths=(8,)), seed=0)[0]
    assert_same_scores(gpu, lambda agent: score_agent(agent, MAZE, n_episodes=2), agent)


def test_the_filters_of_a_model_that_is_on_a_gpu(gpu, write_images):
    work = partial(wb.analyse_filters, images=write_images([f"{number}.png" for number in range(5)], size=16))
    model = Retina(4, 0.4, 2, 1, **BANK | {"shape": [1, 3, 3]})
    with gpu() as device, devices.moved(model, device):
        on_gpu = work(model).scores
    pd.testing.assert_frame_equal(on_gpu, work(model).scores)


def test_a_users_module_ends_where_it_began_and_can_still_train(gpu, recording):
    module = nn.Sequential(nn.Conv2d(3, 2, 3), nn.BatchNorm2d(2))
    model, weight = wb.Layers(module, stimulus_size=8), module[0].weight
    with gpu() as device:
        with pytest.raises(wb.InputError, match="NaN"):
            wb.rsa(model, replace(recording, stimuli=recording.stimuli * np.nan))
        assert module[0].weight is weight
        assert weight.is_cpu
        with devices.moved(module, device):
            layer_features(model, recording.stimuli)
            assert weight.device == device
    module(torch.rand(2, 3, 8, 8)).sum().backward()
    assert weight.grad.is_cpu


def test_a_module_that_cannot_leave_the_cpu_runs_there(gpu, recording, capsys):
    mean = torch.full((3, 1, 1), 0.5)
    model = wb.Layers(nn.Conv2d(3, 2, 3), preprocess=lambda images: images - mean, stimulus_size=8)
    assert_same_scores(gpu, lambda model: wb.rsa(model, recording, n_resamples=0), model, tolerance=0)
    assert "Conv2d runs on the CPU, because it fails on the GPU: Expected all tensors" in capsys.readouterr().err


@pytest.mark.parametrize("asked", ["highest", "high", "medium"])
def test_tf32_is_off_for_a_probe_and_as_the_caller_had_it_afterwards(recording, asked):
    def settings():
        """The first two raise if torch's two interfaces have been left at odds. Lightning reads the second."""
        return cudnn.allow_tf32, torch.get_float32_matmul_precision(), cudnn.conv.fp32_precision == "tf32"

    seen, model = [], small_cnn()
    model.module.register_forward_hook(lambda *_: seen.append(settings()))
    model.available()
    seen.clear()
    torch.set_float32_matmul_precision(asked)
    try:
        layer_features(model, recording.stimuli)
        assert settings() == (True, asked, True)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert set(seen) == {(False, "highest", False)}
