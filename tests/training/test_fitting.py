import errno
import json
import os
import signal

import numpy as np
import pandas as pd
import pytest
import torch

import whybrain as wb
from whybrain.core.errors import Stopped, TrainingError
from whybrain.data.batches import ImageBatches
from whybrain.data.sources import Folder, Objects
from whybrain.runs import Run
from whybrain.training.classifier import Classifier
from whybrain.training.curves import BrainMatch
from whybrain.training.data import ImageDataModule
from whybrain.training.fitting import fit
from whybrain.training.muon import orthogonalise
from whybrain.training.settings import Training

DATA = Objects(n_images=40, size=16, batch_size=16, mirror=True)
SETTINGS = Training(max_steps=8, n_validations=2, accelerator="cpu", precision="32-true", checkpoint_every_s=1e9)
EVERY_STEP = Training(**vars(SETTINGS) | {"checkpoint_every_s": 0})


class Eventful(Classifier):
    """Calls ``event`` during step 5."""

    event = None

    def training_step(self, batch):
        if self.event and self.fraction_done == 4 / 8:
            self.event()
        return super().training_step(batch)


def train(folder, settings=SETTINGS, event=None, data=DATA, seed=0, monitors=(), **model):
    run = Run.open(folder) if (folder / "run.json").exists() else Run.create(folder, seed=seed)
    with run:
        learner, batches = Eventful(**{"widths": (4, 8)} | model), ImageBatches(data, seed)
        learner.event = event and (lambda: event(learner))
        run.depends_on({"images": batches.splits.digest})
        learner.build(batches, seed)
        return fit(learner, ImageDataModule(batches), settings, run, monitors)


def same_weights(first, second):
    first, second = (wb.load(folder).state_dict() for folder in (first, second))
    return all(torch.equal(first[name], second[name]) for name in first)


def status(folder):
    return json.loads((folder / "run.json").read_text())["status"]


def saved_step(folder):
    return torch.load(folder / "checkpoints/last.ckpt", weights_only=True)["step"]


@pytest.mark.parametrize(
    ("number", "architecture", "data"),
    [
        (signal.SIGINT, "cnn", DATA),
        (signal.SIGTERM, "torchvision:squeezenet1_1", Objects(n_images=10, size=32, batch_size=4)),  # has dropout
    ],
)
def test_a_signal_saves_and_resuming_ends_bit_for_bit_the_same(tmp_path, number, architecture, data):
    handler = signal.getsignal(number)
    whole = train(tmp_path / "whole", architecture=architecture, data=data)
    with pytest.raises(Stopped):
        train(tmp_path / "cut", event=lambda _: os.kill(os.getpid(), number), architecture=architecture, data=data)
    assert (status(tmp_path / "cut"), saved_step(tmp_path / "cut")) == ("interrupted", 5)
    assert signal.getsignal(number) == handler
    assert not same_weights(tmp_path / "whole", tmp_path / "cut")

    pd.testing.assert_frame_equal(train(tmp_path / "cut", architecture=architecture, data=data), whole)
    assert same_weights(tmp_path / "whole", tmp_path / "cut")
    assert (tmp_path / "cut/history.csv").read_text() == (tmp_path / "whole/history.csv").read_text()
    assert status(tmp_path / "cut") == "finished"


def test_the_seed_decides_the_weights_and_watching_a_brain_does_not(tmp_path):
    recording = wb.load_recording("simulated", n_stimuli=12, n_subjects=2)
    train(tmp_path / "plain")
    history = train(tmp_path / "watched", monitors=[BrainMatch(recording)])
    train(tmp_path / "other", seed=1)
    assert same_weights(tmp_path / "plain", tmp_path / "watched")
    assert not same_weights(tmp_path / "plain", tmp_path / "other")
    scores = wb.rsa(wb.load(tmp_path / "plain"), recording, n_resamples=0).scores
    last = scores.query("metric == 'rsa'").iloc[-1]
    assert history[f"rsa/{last.region}/{last.layer}"].iloc[-1] == pytest.approx(last.value)


def test_divergence_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(TrainingError, match="diverged by step 5"):
        train(tmp_path, EVERY_STEP, event=lambda learner: learner.model.module.readout.bias.data.fill_(np.nan))
    assert (status(tmp_path), saved_step(tmp_path)) == ("failed", 4)
    assert all(tensor.isfinite().all() for tensor in wb.load(tmp_path).state_dict().values())


def test_a_full_disk_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space left"):
        train(tmp_path, EVERY_STEP, event=lambda _: monkeypatch.setattr(os, "fsync", full))
    assert saved_step(tmp_path) == 4
    assert not list(tmp_path.rglob("*.partial"))


def test_a_finished_run_extends_but_refuses_other_data_or_another_shape(tmp_path, write_images):
    folder = write_images([f"{name}/{number}.png" for name in "ab" for number in range(5)])
    data, run = Folder(path=folder, size=8, memory_gb=0), tmp_path / "run"
    first = train(run, data=data)
    longer = train(run, Training(max_steps=10, n_validations=1), data=data)
    assert longer["step"].tolist() == [0, 4, 8, 10]
    pd.testing.assert_frame_equal(longer[:3], first)

    record = (run / "run.json").read_text()
    with pytest.raises(wb.InputError, match="does not fit"):
        train(run, data=data, widths=(4, 4))
    write_images(["a/0.png"])
    with pytest.raises(wb.InputError, match="data has changed"):
        train(run, data=data)
    assert (run / "run.json").read_text() == record


def test_slurms_variables_change_nothing(tmp_path, monkeypatch):
    train(tmp_path / "plain")
    for name, value in {"NTASKS": "4", "JOB_NAME": "job", "PROCID": "0", "LOCALID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)  # Lightning would refuse these, and take over the signals
    train(tmp_path / "in a job")
    assert same_weights(tmp_path / "plain", tmp_path / "in a job")


def test_mixed_precision_follows_the_same_curve(tmp_path):
    exact = train(tmp_path / "exact")
    mixed = train(tmp_path / "mixed", Training(**vars(SETTINGS) | {"precision": "bf16-mixed"}))
    assert not same_weights(tmp_path / "exact", tmp_path / "mixed")
    np.testing.assert_allclose(mixed["train_loss"], exact["train_loss"], rtol=0.05)


def test_the_cnn_learns_shapes(tmp_path):
    settings = Training(max_steps=80, n_validations=1, precision="32-true")
    data = Objects(n_images=1500, size=24, batch_size=64, mirror=True)
    accuracy = train(tmp_path, settings, data=data, widths=(16, 24))["validation_accuracy"]
    assert accuracy.iloc[0] < 0.2 < 0.35 < accuracy.iloc[-1]


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_orthogonalising_applies_the_polynomial_to_the_singular_values(shape):
    matrix = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    left, values, right = torch.linalg.svd(matrix / matrix.norm(), full_matrices=False)
    for _ in range(3):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    torch.testing.assert_close(orthogonalise(matrix), left * values @ right)
    assert 0.6 < values.min() < values.max() < 1.25
