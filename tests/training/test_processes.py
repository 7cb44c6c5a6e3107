"""Two processes on the CPU against one, at the same total batch."""

import json
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import faults
import pandas as pd
import pytest
import torch

from whybrain.cli.main import main
from whybrain.core import TrainingError
from whybrain.data.sources import Textures
from whybrain.extend import ImageBatches, ImageDataModule, Learner, Run, Training, fit
from whybrain.models.backbones import Backbone
from whybrain.models.cnn import CNN
from whybrain.models.kinds import kind_named
from whybrain.training.processes import can_synchronise

COMMON = ["trainer.accelerator=cpu", "trainer.precision=32-true", "trainer.max_steps=6", "trainer.n_validations=2"]
WITHOUT_BATCH_NORM = ["experiment=cnn", "recording=null", "model.architecture=timm:test_convnext", "data.size=32"]
MODELS = {
    "cnn": [*WITHOUT_BATCH_NORM, "data=folder", "data.path=images.zip", "data.batch_size=8", "data.memory_gb=0"],
    "codec": [
        *("experiment=codec", "model.levels=3", "model.width=4", "model.polish_widths=[4]"),
        *("data=textures", "data.n_images=10", "data.size=16", "data.batch_size=4"),
    ],
    **{name: faults.MODELS[name] for name in ("vae", "retina", "ica", "sparse_coding")},
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def only_training(monkeypatch):
    """Each command ends at its last checkpoint: scoring is rank 0's alone, and is tested elsewhere."""

    def stop(*_):
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("whybrain.training.fitting.Steward.on_train_end", stop)


def weights(folder):
    return torch.load(f"{folder}/model.pt")["state_dict"]


@pytest.mark.usefixtures("only_training")
@pytest.mark.parametrize("name", MODELS)
def test_two_processes_learn_what_one_does(name, write_images):
    images = write_images([f"{label}/{number}.png" for label in "ab" for number in range(12)], size=32)
    shutil.make_archive("images", "zip", images)
    words = [*MODELS[name], *COMMON]
    assert main("train", [*words, "out=runs/one"]) == main("train", [*words, "trainer=ddp", "out=runs/two"]) == 130
    assert sorted(path.name for path in Path("runs").iterdir()) == ["one", "two"]
    pd.testing.assert_frame_equal(*(pd.read_csv(f"runs/{n}/history.csv") for n in ("one", "two")), rtol=2e-3)

    stored = torch.load("runs/one/model.pt")
    start = kind_named(stored["kind"])(**stored["init"]).state_dict()
    one, two, start = (
        torch.cat([part.flatten().double() for part in each.values()])
        for each in (weights("runs/one"), weights("runs/two"), start)
    )
    assert 0 < (one - two).norm() < 0.01 * (one - start).norm()


def test_a_shared_run_stops_and_resumes_exactly_in_one_folder():
    words = [*faults.MODELS["cnn"], *faults.SMALL, "trainer=ddp"]
    assert faults.finish([*words, "out=whole"]) == 0
    stop = partial(faults.in_write, 100, signal.raise_signal, signal.SIGTERM)
    assert faults.finish([*words, "out=cut"], "log", stop) == 143
    assert Path("log").read_text().endswith("Stopped. To continue: python train.py resume=cut\n")
    assert faults.finish(["resume=cut"]) == 0
    assert faults.differences(Path("cut"), Path("whole")) == []

    assert faults.finish(["resume=cut", "trainer=cpu"]) == 0  # on other hardware, it is still 40 steps long
    trainer = json.loads(Path("cut/run.json").read_text())["config"]["trainer"]
    assert (trainer["devices"], trainer["max_steps"]) == (1, 40)


def test_only_plain_batch_norm_is_synchronised():
    assert can_synchronise(CNN("ab", 8, [2], seed=0, mirror=False))
    assert not can_synchronise(Backbone("timm:test_efficientnet", ["a", "b"], 32))


def test_the_death_of_another_process_is_one_message():
    class Doomed(Learner):  # local, as a notebook's would be
        def __init__(self):
            super().__init__()
            self.model = CNN("ab", 8, [2], seed=0, mirror=False)

        def training_step(self, batch):
            if self.global_rank == 1 and self.fraction_done:
                os.kill(os.getpid(), signal.SIGKILL)
            return self.model(batch.images).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    data = ImageDataModule(ImageBatches(Textures(n_images=10, size=8, batch_size=4, mirror=False)))
    settings = Training(max_steps=3, devices=2, accelerator="cpu", checkpoint_every_s=0)
    with pytest.raises(TrainingError, match="process 1 ended early, with status -9"), Run.create("run") as run:
        fit(Doomed(), data, settings, run)
    assert torch.load(run.checkpoint)["step"] == 1
    assert not torch.distributed.is_initialized()


@pytest.mark.usefixtures("only_training")
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (faults.MODELS["dqn"], 2, "cannot be split among processes"),
        ([*faults.MODELS["ica"], "data.batch_size=7"], 2, "Make data.batch_size a multiple of 2"),
        (faults.MODELS["linear_infomax"], 130, "no batches to share among processes, so it trains in one"),
    ],
)
def test_what_cannot_be_split_says_so(words, status, message, capsys):
    assert main("train", [*words, *COMMON, "trainer=ddp"]) == status
    assert message in capsys.readouterr().err
