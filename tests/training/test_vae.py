import os
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import whybrain as wb
from whybrain.cli.main import main
from whybrain.core.errors import Stopped
from whybrain.data.batches import ImageBatches
from whybrain.data.images import to_pixels
from whybrain.data.sources import Folder, Photographs, Textures
from whybrain.data.textures import FAMILIES, generate_textures
from whybrain.probes.vae.compression import compression
from whybrain.runs import Run
from whybrain.training.data import ImageDataModule
from whybrain.training.fitting import fit
from whybrain.training.settings import Training
from whybrain.training.vae import VAELearner

SETTINGS = Training(max_steps=6, n_validations=2, accelerator="cpu", precision="32-true")
PATCHES = Photographs(size=16, patches=True, batch_size=4)
SMALL = {"levels": 3, "width": 8, "gist_units": 4, "diffusion_widths": (4,)}
FOR_FILES = {"posterior": "uniform", "qualities": (20, 70), "polish_widths": (4,), "recolour": True}


def train(folder, settings=SETTINGS, data=PATCHES, stop_at=None, **model):
    class Stoppable(VAELearner):
        def on_train_batch_end(self, *_):
            if self.fraction_done == stop_at:
                os.kill(os.getpid(), signal.SIGTERM)

    with Run.open(folder) if folder.exists() else Run.create(folder) as run:
        learner, batches = Stoppable(**SMALL | model), ImageBatches(data, adapts=True)
        learner.build(batches, seed=0)
        return fit(learner, ImageDataModule(batches), settings, run), learner.model


@pytest.fixture(scope="module")
def textures(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("textures"), np.random.default_rng(0)
    for name in ("sand", "zebra", "clouds"):
        (folder / name).mkdir()
        for number, image in enumerate(generate_textures(FAMILIES[name], 12, 48, rng)):
            Image.fromarray(to_pixels(image)).convert("RGB").save(folder / name / f"{number}.png")
    return folder


@pytest.mark.parametrize("model", [{}, FOR_FILES, {"levels": 1, "likelihood": "laplace"}])
def test_resuming_ends_bit_for_bit_the_same(tmp_path, model):
    history, whole = train(tmp_path / "whole", **model)
    with pytest.raises(Stopped):
        train(tmp_path / "cut", stop_at=0.5, **model)
    resumed_history, _ = train(tmp_path / "cut", **model)
    pd.testing.assert_frame_equal(resumed_history, history)
    torch.testing.assert_close(wb.load(tmp_path / "cut").state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_mixed_precision_follows_the_same_curve(tmp_path):
    exact, _ = train(tmp_path / "exact", **FOR_FILES)
    mixed, _ = train(tmp_path / "mixed", replace(SETTINGS, precision="bf16-mixed"), **FOR_FILES)
    assert not mixed.equals(exact)
    np.testing.assert_allclose(mixed["validation_kl_bits"], exact["validation_kl_bits"], rtol=0.05)


def test_training_for_files_beats_jpeg(tmp_path):
    data = replace(PATCHES, size=48)
    _, model = train(tmp_path / "run", replace(SETTINGS, max_steps=60), data, **FOR_FILES, levels=5, width=16)
    scores = [
        compression(each, crop=192, levels=[], peers=("JPEG",)).scores.query("metric == 'bd_rate'")["value"].item()
        for each in (model, wb.untrained(model))
    ]
    assert scores[0] < -0.2 < scores[1]


def test_a_larger_beta_spends_fewer_bits(tmp_path):
    low, high = (train(tmp_path / str(beta), beta=beta)[0]["validation_kl_bits"].iloc[-1] for beta in (1, 16))
    assert high < 0.7 * low


def test_grey_images_give_a_grey_model_with_patches_that_fit(textures):
    batches = ImageBatches(Folder(path=textures, patches=True), default_size=96, adapts=True)
    assert batches[0].images.shape[1:] == (1, 48, 48)
    assert ImageBatches(Textures(n_images=10)).data.channels == 3


def test_the_top_learns_families_and_the_bottom_samples(textures, tmp_path, monkeypatch):
    monkeypatch.setattr("whybrain.report.page.write_report", lambda _result, folder, _details: folder / "report.html")
    run, files = tmp_path / "run", tmp_path / "files"
    small = ["model.levels=3", "model.width=8", "model.gist_units=4", "model.diffusion_widths=[4]", "data.size=32"]
    words = ["data=folder", f"data.path={textures}", "trainer.max_steps=80", "trainer.n_validations=1", f"out={run}"]
    assert main("train", ["experiment=vae", *small, *words]) == 0
    scores = pd.read_csv(run / "scores.csv").fillna({"layer": ""}).set_index(["metric", "layer"])["value"].sort_index()
    assert scores["family_accuracy", "level1"].item() > 0.9 > 0.6 > scores["family_accuracy", "level3"].item()
    assert scores["sample_accuracy", "level3"].item() > max(0.9, scores["sample_accuracy", "level1"].item() + 0.1)
    assert (scores["active_units"] > 0).all()
    assert scores["negative_iw_bound_bits"].item() < scores["negative_elbo_bits"].item()

    probe = ["probe=compression", f"probe.images={textures}", "probe.judge=random", "probe.crop=48", "probe.peers=[]"]
    assert main("evaluate", [f"checkpoint={run}", *probe, "probe.levels=[1]", f"out={files}"]) == 0
    top = pd.read_csv(files / "rates.csv").iloc[0]
    assert top["file_bytes"] < 40
    assert top["meaning_kept"] > 0.6
