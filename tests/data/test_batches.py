import struct
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from whybrain.core import InputError
from whybrain.data import photographs
from whybrain.data.batches import ImageBatches
from whybrain.data.gabors import gabor_energy
from whybrain.data.image_files import ImageFiles
from whybrain.data.mirroring import mirroring_changes_classes
from whybrain.data.patches import sample_patches
from whybrain.data.sources import Folder, Objects, Photographs, Textures, Torchvision, open_source

CLASSES = [f"{name}/{number}.png" for name in "ab" for number in range(10)]


def loaded(data, seed=0):
    batches = ImageBatches(data, seed)
    batches.load()
    return batches


def gratings(angles, rng):
    y, x = np.mgrid[:32, :32]
    waves = [np.sin(0.8 * (x * np.cos(angle) + y * np.sin(angle)) + rng.uniform(0, 7)) for angle in angles]
    return (0.5 + 0.3 * np.array(waves) + rng.normal(0, 0.05, (len(angles), 32, 32)))[:, None].astype(np.float32)


@pytest.mark.parametrize("patches", [False, True])
def test_a_batch_depends_on_seed_and_step_alone_in_memory_or_streamed(write_images, patches):
    data = Folder(path=write_images(CLASSES, size=20), size=16, batch_size=5, patches=patches)
    in_memory, streamed = loaded(data), loaded(replace(data, memory_gb=0))
    assert streamed.streams
    assert not in_memory.streams
    expected = {step: in_memory[step] for step in range(8)}
    for step in (7, 2, 5):
        assert torch.equal(streamed[step].images, expected[step].images)
        assert torch.equal(streamed[step].labels, expected[step].labels)
    assert not torch.equal(loaded(data, seed=1)[0].images, expected[0].images)


def test_each_epoch_shows_every_image_once_with_its_label_and_mirrors_it_in_turn(write_images):
    batches = loaded(Folder(path=write_images(CLASSES), size=8, batch_size=7, shift=0, mirror=True))
    train = batches.splits.train
    assert len(train) == 14
    originals = torch.tensor(np.stack([train[index] for index in range(14)]))
    candidates = torch.cat([originals, originals.flip(-1)]).flatten(1)
    images, labels = (torch.cat(part) for part in zip(*(batches[step] for step in range(4)), strict=True))
    distances, found = torch.cdist(images.flatten(1), candidates, p=torch.inf).min(1)
    assert distances.max() < 1e-3
    assert sorted(found.tolist()) == list(range(28))
    assert sorted((found[:14] % 14).tolist()) == list(range(14))
    assert labels.tolist() == train.labels[found % 14].tolist()


def test_patches_of_one_photograph_are_never_on_two_sides(tmp_path):
    for level in range(100, 110):
        Image.new("L", (12, 12), level).save(tmp_path / f"{level}.png")
    batches = loaded(Folder(path=tmp_path, patches=True, size=4, batch_size=100))
    held = [batches.held_out(side).source for side in (batches.splits.validation, batches.splits.test)]
    levels = [set(np.rint(np.asarray(side).ravel() * 255)) for side in (batches[0].images, *held)]
    assert sum(map(len, levels)) == len(set().union(*levels)) == 10
    assert sorted(sum(photographs.SIDES, ())) == sorted(photographs.SCENES + photographs.TEXTURES)


def test_linear_images_get_a_recorded_exposure_for_training_but_not_as_stimuli(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(5):
        Image.fromarray(rng.integers(500, 1500, (16, 16), dtype=np.uint16)).save(tmp_path / f"{number}.png")
    batches = loaded(Folder(path=tmp_path, size=16, shift=0))
    assert batches.data.describe()["exposure"] == "equal_mean"
    assert "mean luminance of 0.18" in " ".join(batches.notes())
    np.testing.assert_allclose(batches[0].images.mean((1, 2, 3)), 0.18, atol=1e-3)
    assert ImageFiles.find(tmp_path)[0].mean() == pytest.approx(1000 / 65535, rel=0.05)

    patches = loaded(Folder(path=tmp_path, size=16, patches=True, contrast="unit_variance"))[0].images
    np.testing.assert_allclose(patches.std((1, 2, 3), correction=0), 1, atol=1e-3)


def test_van_hateren_is_found_to_be_linear_and_kodak_is_not(real_data):
    exposures = [ImageBatches(Folder(path=real_data / name)).data.exposure for name in ("van_hateren", "kodak")]
    assert exposures == ["equal_mean", "as_is"]


@pytest.mark.parametrize(("angles", "changes"), [((0.7, -0.7), True), ((0, np.pi / 2), False)])
def test_mirroring_is_withheld_where_it_changes_the_class(angles, changes):
    labels = np.arange(60) % 2
    assert mirroring_changes_classes(gratings(np.array(angles)[labels], np.random.default_rng(0)), labels) == changes


def test_gabor_energy_answers_to_orientation_and_not_to_phase():
    energy = gabor_energy(gratings([0, 0, np.pi / 2], np.random.default_rng(0)), (4,), 4, grid=1)[..., 0, 0]
    assert energy.argmax(1).tolist() == [0, 0, 2]
    assert energy[0, 0] == pytest.approx(energy[1, 0], rel=0.15)


def test_patches_are_windows_from_everywhere_in_the_image():
    image = np.arange(30, dtype=np.float32).reshape(1, 5, 6)
    patches = sample_patches([image], 300, 3, np.random.default_rng(0))
    assert (patches - patches[..., :1, :1] == image[:, :3, :3]).all()
    assert set(patches[:, 0, 0, 0]) == set(image[0, :3, :4].ravel())
    with pytest.raises(InputError, match="6 x 5 px"):
        sample_patches([image], 1, 6, np.random.default_rng(0))


@pytest.mark.parametrize("data", [Objects(n_images=20), Textures(n_images=20), Photographs()])
@pytest.mark.parametrize("patches", [False, True])
def test_built_in_sources_give_batches_and_reopen_from_their_description(data, patches):
    batches = loaded(replace(data, size=16, batch_size=4, patches=patches, channels=1))
    images = batches[0].images
    assert images.shape == (4, 1, 16, 16)
    assert 0 <= images.min() < images.max() <= 1
    assert open_source(batches.data.describe()) == batches.data


def test_torchvisions_files_are_read_from_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WHYBRAIN_DATA", str(tmp_path))
    raw = tmp_path / "torchvision/MNIST/raw"
    raw.mkdir(parents=True)
    labels = np.arange(40, dtype=np.uint8) % 10
    for side in ("train", "t10k"):
        pixels = np.repeat(labels * 20, 28 * 28).tobytes()
        (raw / f"{side}-images-idx3-ubyte").write_bytes(struct.pack(">4i", 2051, 40, 28, 28) + pixels)
        (raw / f"{side}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 40) + labels.tobytes())
    images, labels = loaded(Torchvision(name="MNIST"))[0]
    np.testing.assert_allclose(images.mean((1, 2, 3)), labels * 20 / 255, atol=1e-3)
