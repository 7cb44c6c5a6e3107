"""Each learner follows on a GPU the curve that it follows on the CPU, and a run passes from one to the other."""

import pandas as pd
import pytest
import torch

import whybrain as wb
from whybrain.data.batches import ImageBatches
from whybrain.data.environments import Environment
from whybrain.data.patch_sample import PatchSample
from whybrain.data.sources import Objects, Photographs
from whybrain.experiments.filters.training import learn
from whybrain.models.checkpoints import save_model
from whybrain.models.cnn import CNN
from whybrain.models.dqn.agent import QNetwork
from whybrain.runs import Run
from whybrain.training.classifier import Classifier
from whybrain.training.data import ImageDataModule
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.dqn.teaching import teach
from whybrain.training.filters.ica import ICALearner
from whybrain.training.filters.linear import LinearLearner
from whybrain.training.filters.retina import RetinaLearner
from whybrain.training.filters.sparse import SparseLearner
from whybrain.training.fitting import fit
from whybrain.training.settings import Training
from whybrain.training.vae import VAELearner

VAE = {"levels": 3, "width": 4, "gist_units": 2}
NETWORKS = {
    "cnn": lambda: Classifier(widths=(4, 8, 8)),
    "backbone": lambda: Classifier("timm:test_resnet"),
    "vae": lambda: VAELearner(**VAE | {"levels": 2}, diffusion_widths=(4,)),
    "codec": lambda: VAELearner(**VAE, posterior="uniform", diffusion_widths=(), polish_widths=(4,), recolour=True),
}
BANKS = {
    "dense": lambda: LinearLearner(n_cells=20),
    "convolutional": lambda: LinearLearner("convolutional"),
    "temporal": lambda: LinearLearner("temporal"),
    "retina": lambda: RetinaLearner(6, learn_knee=True),
    "ica": ICALearner,
    "sparse": lambda: SparseLearner(12),
}
AGENTS = {
    "state": ("whybrain/Cliff-v0", {"prioritised": True, "n_quantiles": 3}),
    "vector": ("CartPole-v1", {"double": True, "optimiser": "rmsprop"}),
    "grid": ("MinAtar/Breakout-v0", {}),
    "pixels": ("whybrain/FlyHeatMazePixels-v0", {}),
    "encoder": ("whybrain/FlyHeatMazePixels-v0", {}),
}


@pytest.fixture(scope="module")
def patches():
    batches = ImageBatches(Photographs(size=4, patches=True, channels=1, contrast="unit_variance", batch_size=32))
    whole = PatchSample.of(batches)
    return batches, PatchSample(whole.train[:2000], whole.validation[:50], whole.test[:50])


@pytest.fixture(scope="module")
def objects():
    return ImageBatches(Objects(n_images=30, size=16, batch_size=4, mirror=False))


@pytest.fixture
def assert_same_curve(gpu, tmp_path):
    """A step on the CPU, the next on the GPU and the last on the CPU, against the same three on the CPU."""

    def check(train, tolerance=0.02):
        def leg(name, n_steps):
            folder = tmp_path / name
            with Run.open(folder) if folder.exists() else Run.create(folder) as run:
                return train(run, Training(max_steps=n_steps, n_validations=1, precision="32-true"))

        for n_steps in (1, 2, 3):
            on_cpu = leg("cpu", n_steps)
        leg("both", 1)
        with gpu():
            leg("both", 2)
        assert all(tensor.is_cpu for tensor in torch.load(tmp_path / "both/model.pt")["state_dict"].values())
        pd.testing.assert_frame_equal(leg("both", 3), on_cpu, rtol=tolerance, atol=tolerance)
        assert type(wb.load(tmp_path / "both")) is type(wb.load(tmp_path / "cpu"))

    return check


@pytest.mark.parametrize("name", NETWORKS)
def test_networks(assert_same_curve, objects, name):
    def train(run, settings):
        learner = NETWORKS[name]()
        learner.build(objects, seed=0)
        return fit(learner, ImageDataModule(objects), settings, run)

    assert_same_curve(train)


@pytest.mark.parametrize("name", BANKS)
def test_filter_banks(assert_same_curve, patches, name):
    def train(run, settings):
        learner = BANKS[name]()
        learner.suits_gpu = lambda: True
        return learn(learner, *patches, run, settings)

    assert_same_curve(train, tolerance=2e-3)


@pytest.mark.parametrize("name", AGENTS)
def test_agents(assert_same_curve, tmp_path, name, monkeypatch):
    world, recipe = AGENTS[name]
    if name == "encoder":
        save_model(CNN("ab", 16, (4,), seed=0, mirror=False), tmp_path / "model.pt")
        recipe = {"encoder": str(tmp_path)}
    small = {"n_envs": 2, "frames_per_step": 8, "warm_up_frames": 0, "replay_frames": 100, "batch_size": 8}
    recipe = Recipe(**small, replay_ratio=1, widths=(8,), **recipe)
    monkeypatch.setattr(QNetwork, "is_small", False)
    assert_same_curve(lambda run, settings: teach(Environment(world, max_steps=5), recipe, run, settings).history)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("name", NETWORKS)
def test_mixed_precision_on_cuda_follows_float32(objects, tmp_path, name):
    def final_scores(precision):
        learner = NETWORKS[name]()
        learner.build(objects, seed=0)
        with Run.create(tmp_path / precision) as run:
            settings = Training(max_steps=4, accelerator="cuda", precision=precision)
            return fit(learner, ImageDataModule(objects), settings, run)["train_loss"].mean()

    assert final_scores("bf16-mixed") == pytest.approx(final_scores("32-true"), rel=0.05)


def test_small_banks_stay_on_the_cpu_and_bfloat16_is_refused(patches):
    learner = ICALearner()
    learner.build(patches[1], seed=0)
    assert learner.suited(Training()) == Training(accelerator="cpu", precision="32-true")
    assert RetinaLearner().suited(Training()).accelerator == "auto"
    with pytest.raises(wb.InputError, match="bf16-mixed"):
        learner.suited(Training(precision="bf16-mixed"))
