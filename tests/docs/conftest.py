"""Small stand-ins for what the manual leaves to its reader: files, Python variables, and large public things."""

import functools
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import io, special
from scipy.spatial.distance import pdist, squareform

from whybrain.classic.action import two_step
from whybrain.core import RDMs
from whybrain.data import recordings
from whybrain.data.textures import FAMILIES, generate_textures
from whybrain.experiments.fit.subjects import simulated_table

N_STIMULI = 40
SMALL_CONSTANTS = {
    "data.patch_sample.N_TRAINING": 1000,
    "data.patch_sample.N_TEST": 100,
    "experiments.dqn.worlds.PLACES_ACROSS": 4,
    "models.vae.diffusion.N_STEPS": 2,
    "probes.vae.levels.N_WEIGHTED_SAMPLES": 2,
    "probes.vae.rates.N_QUALITIES": 2,
    "probes.vae.responses.N_PATCHES": 30,
    "probes.vae.scoring.MOST_FILES": 2,
    "training.classifier.FEWEST_STEPS": 1,
    "training.dqn.building.SURVEY_PICTURES": 4,
}
OWN_TASK = """
import gymnasium
gymnasium.register("MyTask-v0", lambda size: gymnasium.make("FrozenLake-v1", map_name=f"{size}x{size}"))
"""


def write_images(names, size, rng):
    """Each folder gets a texture family of its own."""
    families = dict(zip(dict.fromkeys(Path(name).parent for name in names), FAMILIES.values(), strict=False))
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        (image,) = generate_textures(families[path.parent], 1, size, rng)
        Image.fromarray(np.uint8(255 * image[0])).convert("RGB").save(path)


def write_pictures(rng):
    for folder, size in {"photos": 64, "textures": 128}.items():
        write_images([f"{folder}/{name}/{number}.jpg" for name in ("cat", "dog") for number in range(6)], size, rng)
    write_images([f"images/{number}.png" for number in range(1, N_STIMULI + 1)], 32, rng)
    for name in ("in.png", "photo.png"):
        write_images([name], 64, rng)
    shutil.copytree("photos", "van_hateren")
    shutil.make_archive("photos", "zip", "photos")


def write_recordings(rng):
    counts = spike_counts(rng)
    io.savemat("spikes.mat", {"counts": counts})
    io.savemat("it.mat", {"rdms": rdms(counts)})
    units = pd.DataFrame(counts[:, 0]).add_prefix("unit")
    units.assign(stimulus=[f"{number}.png" for number in range(1, N_STIMULI + 1)]).to_csv("spikes.csv", index=False)


def write_trials(rng):
    level = rng.uniform(-1, 1, 200)
    yes, counts = rng.binomial(1, special.expit(5 * level)), rng.poisson(np.exp(level))
    played = vars(two_step.simulate(two_step.DAW_2011, two_step.blank_trials(2, 40), rng))
    steps = simulated_table({name: played[name] for name in ("choice1", "state2", "choice2", "reward")}).path
    speeds = {"reference_speed": 4, "reference_contrast": 0.8, "test_speed": 4 * np.exp(level), "test_contrast": 0.1}
    tables = {
        "answers": {"coherence": level, "response": yes},
        "judgements": {**speeds, "test_faster": yes},
        "choices": steps.rename(columns={"choice1": "choice"}),
        "trials": steps.rename(columns={"reward": "win"}).assign(included=1),
        "signal": {"time": np.arange(len(level)), "stimulus": level},
        "times": {"time": np.arange(len(level)).repeat(counts)},
        "counts": {"stimulus": np.sign(level), "response": counts},
        "rats": {"rat": [1, 1, 2, 2], "trial": [1, 2, 1, 2], "duration_s": [60, 30, 50, 20]},
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(f"{name}.csv", index=False)

    # Public data sets, in the form that their authors give them.
    rows = pd.DataFrame(tables["judgements"]).to_numpy().T[[0, 1, 2, 3, 3, 3, 3, 3, 4]]
    for number in range(1, 5):
        io.savemat(f"SUB{number}.mat", {f"subject{number}": rows})
    np.savetxt("grasshopper_stimulus1.txt", pd.DataFrame(tables["signal"]))
    np.savetxt("grasshopper_spike_times1.txt", tables["times"]["time"])


def spike_counts(rng):
    """(n_stimuli, n_repeats, n_units)."""
    return rng.poisson(rng.gamma(4, 2, (N_STIMULI, 1, 12)), (N_STIMULI, 4, 12)).astype(float)


def rdms(counts):
    """One for each repeat."""
    return np.array([squareform(pdist(repeat)) for repeat in counts.swapaxes(0, 1)])


@pytest.fixture(scope="session")
def readers_files(tmp_path_factory):
    """A folder of the files that pages name but do not make."""
    folder, rng = tmp_path_factory.mktemp("readers_files"), np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for write in (write_pictures, write_recordings, write_trials):
            write(rng)
        Path("my_module.py").write_text(OWN_TASK)
        Path("route.json").write_text('{"seed": 0, "actions": [1, 0, 1]}')
    return folder


@pytest.fixture(scope="session")
def readers_variables():
    """The variables that Python blocks use but do not define."""
    import torch
    from torch import nn

    import whybrain as wb
    from whybrain.models.seeding import seeded

    module = nn.Sequential()
    with seeded(0):
        for number in range(1, 5):
            module.add_module(f"block{number}", nn.Conv2d(3, 3, 3, stride=2, padding=1))
        images = torch.rand(2, 3, 32, 32)
    responses = spike_counts(np.random.default_rng(0))
    features, matrices = responses[:, 0], rdms(responses)
    return {
        "wb": wb,
        "my_module": module,
        "my_transform": lambda images: images - 0.5,
        "model": wb.Layers(module, ["block2", "block4"], stimulus_size=32),
        "other_model": wb.load("pixels"),
        "recording": wb.load_recording("simulated", n_stimuli=N_STIMULI, n_subjects=2),
        "images": images,
        "responses": responses,
        **dict.fromkeys(["features", "new_features", "mean_responses"], features),
        **dict.fromkeys(["model_rdms", "subject_rdms", "v1_rdms"], matrices),
        "layer_rdm": matrices[0],
    }


@pytest.fixture
def small_world(monkeypatch):
    """Shrinks what no setting does, and draws no figures."""
    from whybrain.models import backbones

    monkeypatch.setattr("whybrain.report.page.write_report", lambda _result, folder, _details: folder / "report.html")
    for name, value in SMALL_CONSTANTS.items():
        monkeypatch.setattr(f"whybrain.{name}", value)
    published = backbones.preprocessing
    monkeypatch.setattr(backbones, "preprocessing", lambda name: published(name)._replace(size=32))
    for name in ("algonauts92", "kriegeskorte92", "cowley_v4"):
        monkeypatch.setitem(recordings.RECORDINGS, name, with_fewer_stimuli(recordings.RECORDINGS[name]))
        monkeypatch.setattr(recordings.named, name, recordings.RECORDINGS[name])


def with_fewer_stimuli(load):
    @functools.wraps(load)
    def load_some(**settings):
        whole = load(**settings)
        kept = np.linspace(0, len(whole.stimuli) - 1, N_STIMULI).astype(int)
        return replace(
            whole,
            stimulus_ids=tuple(whole.stimulus_ids[index] for index in kept),
            stimuli=[whole.stimuli[index] for index in kept],
            labels={name: labels[kept] for name, labels in whole.labels.items()},
            regions={
                name: replace(
                    own, values=own.values[..., kept[:, None], kept] if isinstance(own, RDMs) else own.values[kept]
                )
                for name, own in whole.regions.items()
            },
        )

    return load_some
