"""Start-up is mostly imports, so each command is held to the libraries that it needs."""

import subprocess
import sys

import pytest
from PIL import Image

from whybrain.models.checkpoints import save_model
from whybrain.models.cnn import CNN

LISTING = """
import atexit, sys
from whybrain.cli import codec, main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
{"train": main.train, "evaluate": main.evaluate, "codec": codec.codec}[sys.argv.pop(1)]()
"""
NETWORKS = {"torch", "lightning", "timm", "torchvision"}
FILE_FORMATS = {"h5py", "pooch", "scipy.io", "imagecodecs"}


@pytest.fixture
def imported(tmp_path):
    def run(*words):
        done = subprocess.run([sys.executable, "-c", LISTING, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:2000]
        modules = set(done.stderr.split())
        assert "whybrain.cli.main" in modules
        return modules

    return run


@pytest.mark.parametrize("command", ["train", "evaluate", "codec"])
def test_help_needs_no_large_library(imported, command):
    assert not imported(command, "--help") & {"numpy", "pandas", "hydra", "pydantic", "matplotlib", *NETWORKS}


def test_a_classic_experiment_needs_no_network_library(imported):
    modules = imported("train", "experiment=conditioning/td_dopamine")
    assert not modules & {"gymnasium", "scipy.stats", "skimage", *NETWORKS, *FILE_FORMATS}


def test_comparing_a_cnn_with_a_brain_needs_nothing_that_trains(imported, tmp_path):
    save_model(CNN("ab", 16, [4], seed=0, mirror=False), tmp_path / "run/model.pt")
    words = ["checkpoint=run", "probe=rsa", "probe.n_resamples=0", "recording=simulated", "recording.n_stimuli=10"]
    unneeded = {"gymnasium", "constriction", "torch._dynamo", "scipy.stats", *NETWORKS - {"torch"}}
    assert not imported("evaluate", *words) & unneeded


def test_training_the_cnn_needs_no_other_models_library(imported):
    words = ["model.widths=[4]", "data.n_images=20", "data.batch_size=4", "data.size=16", "trainer.max_steps=1"]
    modules = imported("train", "experiment=cnn", "recording=null", *words)
    assert not modules & {"timm", "gymnasium", "constriction", "h5py"}


def test_compressing_needs_only_torch_and_the_range_coder(imported, make_vae, tmp_path):
    save_model(make_vae(), tmp_path / "run/model.pt")
    Image.new("RGB", (8, 8)).save(tmp_path / "in.png")
    unneeded = {"pandas", "scipy", "matplotlib", "hydra", "numba", "torch._dynamo", *FILE_FORMATS}
    assert not imported("codec", "compress", "run", "in.png", "out.wbz") & (unneeded | NETWORKS - {"torch"})
