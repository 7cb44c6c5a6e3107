"""A small study whose every number is known: 12 images, s1 to s12, each of its own brightness."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist, squareform

from whybrain.data import downloads
from whybrain.data.recordings import load_recording


@pytest.fixture(autouse=True)
def _no_downloads(monkeypatch):
    monkeypatch.setattr(downloads, "_download", lambda path, _: pytest.fail(f"{path} is missing"))


@pytest.fixture(scope="session")
def ids():
    return [f"s{number}" for number in range(1, 13)]


@pytest.fixture(scope="session")
def folder(tmp_path_factory, ids):
    folder = tmp_path_factory.mktemp("stimuli")
    for brightness, name in enumerate(ids):
        Image.new("L", (8, 8), brightness).save(folder / f"{name}.png")
    return folder


@pytest.fixture
def load(folder):
    return lambda **settings: load_recording(stimuli=folder, **settings)


@pytest.fixture
def only(load):
    """The one region of a recording that has all the stimuli, in order."""

    def only(**settings):
        recording = load(**settings)
        assert [round(255 * image.mean()) for image in recording.stimuli] == list(range(12))
        (region,) = recording.regions.values()
        return region

    return only


@pytest.fixture
def trials():
    """(12 stimuli, 3 repeats, 5 units), exact in binary and in decimal."""
    rng = np.random.default_rng(0)
    return (rng.integers(0, 400, (12, 1, 5)) + rng.integers(0, 40, (12, 3, 5))) / 16


@pytest.fixture
def means(trials):
    return trials[:, 0]


@pytest.fixture
def rdms(trials):
    """(3 subjects, 12, 12)."""
    return np.array([squareform(pdist(trials[:, subject], "cityblock")) for subject in range(3)])


@pytest.fixture
def shuffle():
    return np.random.default_rng(1).permutation(12)
