import hashlib
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import savemat

from whybrain.core import InputError
from whybrain.data.recordings import load_recording
from whybrain.data.recordings.stimuli import Stimuli


def locate(ids, names):
    return Stimuli(tuple(names), None).locate(ids, "the table").tolist()


@pytest.mark.parametrize(
    ("ids", "names"),
    [
        (["B", "a.JPG"], ["a.png", "b.png"]),
        (["C:\\lab\\b.png", "/home/lab/a.png"], ["a.png", "b.png"]),
        (["b", "cats/a"], ["cats/a.png", "dogs/b.png"]),
        (["dogs/1", "cats/1"], ["cats/1.png", "dogs/1.png"]),
        (["a.png", "a.jpg"], ["a.jpg", "a.png"]),
        (["e\u0301", "a"], ["a.png", "\xe9.png"]),
        (["1.10", "1.1"], ["1.1.png", "1.10.png"]),
        (["10.0", "7"], ["007.png", "010.png"]),
        (["20", "5"], ["image_05.png", "image_20.png"]),
        (["1", "0"], ["1.png", "2.png"]),
        (["2", "1"], ["cat.png", "dog.png"]),
    ],
)
def test_ids_as_people_write_them(ids, names):
    assert locate(ids, names) == [1, 0]


@pytest.mark.parametrize(
    ("ids", "names", "message"),
    [
        (["1"], ["cats/1.png", "dogs/1.png", "dogs/2.png"], "one image of their own: 1"),
        (["cats/a", "dogs/a"], ["a.png", "b.png"], "one image of their own: cats/a, dogs/a"),
        (["dogs/a"], ["cats/a.png", "dogs/b.png"], "match no image"),
        (["1", "2"], ["s1.png", "s2.png", "s3.png"], "match no image"),  # these may count from 0
    ],
)
def test_unclear_ids_are_named(ids, names, message):
    with pytest.raises(InputError, match=message):
        locate(ids, names)


def test_images_as_arrays_and_in_files(means, ids, shuffle, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 6, 8, 3), dtype=np.uint8)
    expected = pixels.transpose(0, 3, 1, 2) / 255
    savemat(tmp_path / "images.mat", {"pictures": np.moveaxis(pixels, 0, -1)})
    for stimuli in (pixels, expected, list(pixels), tmp_path / "images.mat"):
        assert_allclose(list(load_recording(stimuli=stimuli, responses=means).stimuli), expected, atol=1e-6)
    np.savez(tmp_path / "all.npz", images=pixels, responses=means, ids=ids)
    by_id = pd.DataFrame(means, ids).iloc[shuffle]
    for stimuli, responses in [(dict(zip(ids, pixels, strict=True)), by_id), [tmp_path / "all.npz"] * 2]:
        recording = load_recording(stimuli=stimuli, responses=responses)
        assert recording.stimulus_ids == tuple(ids)
        assert_array_equal(next(iter(recording.regions.values())).values[:, 0], means)


def test_a_list_of_paths_keeps_its_order(folder, ids, means):
    recording = load_recording(stimuli=[folder / f"{name}.png" for name in ids[::-1]], responses=means)
    assert [round(255 * image.mean()) for image in recording.stimuli] == list(range(11, -1, -1))


def test_class_folders_are_labels(folder, ids, tmp_path):
    for position, name in enumerate(ids):
        (target := tmp_path / ("cat", "dog")[position % 2]).mkdir(exist_ok=True)
        shutil.copy(folder / f"{name}.png", target)
    recording = load_recording(stimuli=tmp_path)
    assert not recording.regions
    assert recording.labels["class"].tolist() == ["cat"] * 6 + ["dog"] * 6


def test_labels_are_joined_by_id(load, means, ids, shuffle, tmp_path):
    table = pd.DataFrame({"kind": list("ab") * 6, "group": [0, 1, 2] * 4, "size": np.arange(12) / 2}, ids)
    table.iloc[shuffle].to_csv(tmp_path / "labels.csv", sep=";", decimal=",")
    by_name = {name: table[name].iloc[shuffle] for name in table}
    for labels in (tmp_path / "labels.csv", table.iloc[shuffle], by_name, table.to_dict("list")):
        found = load(labels=labels).labels
        assert {name: values.tolist() for name, values in found.items()} == table.to_dict("list")
        assert [values.dtype.kind for values in found.values()] == ["U", "i", "f"]
    assert len(load(labels=table[1:]).stimulus_ids) == 11
    with pytest.raises(InputError, match=r"'kind' has no value for s1.png"):
        load(responses=means, labels=table[1:])


@pytest.mark.parametrize("header", ["", "picture\n"])
def test_ids_and_times_from_files(only, rdms, ids, shuffle, tmp_path, header):
    (tmp_path / "ids.txt").write_text(header + "\n".join(np.array(ids)[shuffle]))
    (tmp_path / "times.txt").write_text(header + "-10\n0\n12.5\n")
    region = only(rdms=rdms[:, shuffle][:, :, shuffle], ids=tmp_path / "ids.txt", times=tmp_path / "times.txt")
    assert_array_equal(region.values[0], rdms)
    assert region.times.tolist() == [-10, 0, 12.5]


def test_hashes_follow_the_content(load, means, tmp_path):
    np.save(path := tmp_path / "r.npy", means)
    assert load(responses=path).hashes[str(path)] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert load(responses=means).hashes == load(responses=means.copy()).hashes != load(responses=means + 1).hashes


def test_pil_images_are_read_by_their_colours_not_their_palettes_indices(means):
    pictures = [Image.new("RGB", (8, 8), (20 * number, 0, 255)).quantize() for number in range(12)]
    stimuli = load_recording(stimuli=pictures, responses=means).stimuli
    assert (255 * stimuli[5][:, 0, 0]).round().tolist() == [100, 0, 255]


def test_times_must_be_numbers(load, rdms):
    with pytest.raises(InputError, match="times must all be numbers"):
        load(rdms=rdms, times=["early", "late", "later"])


def test_a_recording_shows_what_was_read(load, trials):
    shown = repr(load(responses={"V4": trials}))
    assert "12 stimuli (s1.png, s2.png, s3.png and 9 more)" in shown
    assert "V4: Responses of shape (12, 3, 5), as (stimuli, repeats, units)" in shown
    assert "natural order" in shown
