import os
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

settings.register_profile("whybrain", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("whybrain")


@pytest.fixture(autouse=True)
def seeded_torch():
    """So that no test depends on which ran before it."""
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets. A file that is missing from it fails the test."""
    if not os.environ.get("WHYBRAIN_DATA"):
        pytest.skip("needs real data: set WHYBRAIN_DATA to the folder that holds it")
    return Path(os.environ["WHYBRAIN_DATA"])


@pytest.fixture
def write_images(tmp_path):
    """Writes a distinct noise image under each of the given names, and returns their folder."""
    rng = np.random.default_rng(0)

    def write(names, size=8, folder="images"):
        for name in names:
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(256, size=(size, size, 3), dtype=np.uint8)).save(path)
        return tmp_path / folder

    return write


@pytest.fixture(scope="session")
def make_vae():
    """Builds a small VAE with every weight disturbed, so that no part of it sits idle at zero."""
    import torch

    from whybrain.models.seeding import seeded
    from whybrain.models.vae.network import VAE

    def make(seed=0, **changes):
        settings = {"n_channels": 3, "n_levels": 4, "posterior": "uniform", "likelihood": "gaussian", "beta": 1.0}
        settings |= {"qualities": [10, 90], "n_gist_units": 4, "width": 8, "polish_widths": [], "diffusion_widths": []}
        model = VAE(seed, 32, **settings | changes).eval().requires_grad_(False)
        with seeded(seed):
            for name, weights in model.named_parameters():
                weights += torch.randn_like(weights) * (0.001 if "filters" in name else 0.02)
        return model

    return make
