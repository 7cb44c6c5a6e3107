"""Small files that would unpack or allocate without bound."""

import io
import json
import struct
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from scipy import sparse
from scipy.io import savemat

from whybrain.codec import container
from whybrain.models.checkpoints import save_model
from whybrain.models.cnn import CNN

HUGE = (12, 10**10)
CNN_INIT = {"classes": ["a", "b"], "size": 16, "widths": [4, 8], "seed": 0, "mirror": False}
DQN_INIT = {"environment": {"id": "CartPole-v1"}, "form": "vector", "shape": [4], "n_actions": 2}
BANK_INIT = {"n_cells": 1, "shape": [1, 400, 400], "standardised": False, "seed": 0, "form": "convolutional"}
BANK_INIT |= dict.fromkeys(["input_noise", "output_noise", "power", "drift_speed"], 1.0)


def sparse_file(path, n_bytes):
    with Path(path).open("wb") as file:
        file.truncate(n_bytes)
    return Path(path).absolute()


def doubled(depth):
    nested = [0]
    for _ in range(depth):
        nested = [nested, nested]
    return nested


class Filled:
    def __reduce__(self):
        return bytearray, (10**11,)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"init": CNN_INIT | {"widths": [4, 10**9]}}, "far larger model"),
        ({"init": CNN_INIT | {"widths": [1] * 5000}}, "far larger model"),
        ({"init": CNN_INIT | {"size": 10**6}}, "stimulus size is 1000000"),
        ({"kind": "backbone", "init": {"architecture": "timm:test_vit", "size": 10**6}}, "far larger model"),
        ({"kind": "linear_infomax", "init": BANK_INIT}, "far larger model"),
        ({"kind": "vae", "init": {"seed": 0, "patch_size": 32, "n_levels": 10**12}}, "n_levels is"),
        ({"kind": "dqn", "init": DQN_INIT | {"n_actions": 10**5}}, "far larger model"),
        ({"kind": "dqn", "init": DQN_INIT | {"layer_norm": 10**12}}, "layer_norm is"),
        (
            {
                "kind": "dqn",
                "init": DQN_INIT | {"encoder": {"kind": "cnn", "init": CNN_INIT | {"size": 10**6}, "layer": "pool"}},
            },
            "far larger model",
        ),
        ({"state_dict": {"weight": torch.zeros(1).expand(HUGE)}}, "16 times its size"),
        ({"kind": doubled(60)}, "16 times its size"),
        ({"init": Filled()}, "more than tensors"),
    ],
)
def test_a_model_cannot_ask_for_more_than_its_file_holds(capped_refusal, tmp_path, changes, message):
    stored = {"format": 1, "kind": "cnn", "init": CNN_INIT, "state_dict": CNN(**CNN_INIT).state_dict()}
    torch.save(stored | changes, tmp_path / "model.pt")
    assert message in capped_refusal("evaluate", f"checkpoint={tmp_path}", "probe=layers")


def test_the_records_of_a_model_may_not_inflate(capped_refusal, tmp_path):
    torch.save({"format": 1, "weights": torch.zeros(10**6)}, plain := io.BytesIO())
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile("model.pt", "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    assert "is compressed" in capped_refusal("evaluate", f"checkpoint={tmp_path}")


def npy_header(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


def zipped(path, name, content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr(name, content)


def zeros_deflated(start, n_mebibytes):
    """``start`` and then zeros, without the time that compressing them all would take."""
    deflate = zlib.compressobj(wbits=-15)
    head, block = (deflate.compress(part) + deflate.flush(zlib.Z_FULL_FLUSH) for part in (start, bytes(2**20)))
    return head + block * n_mebibytes + deflate.flush()


def zip_bomb(path, stated_sizes, start, n_mebibytes):
    """Stored as it stands, and then called deflated in the zip's directory."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, stated_bytes in stated_sizes.items():
            archive.writestr(name, zeros_deflated(start, n_mebibytes))
            archive.getinfo(name).compress_type, archive.getinfo(name).file_size = zipfile.ZIP_DEFLATED, stated_bytes


def matlab_claiming(path, value, shape, padding_mebibytes=None, stated_bytes=None):
    """``value`` is (1, 2), and is said to have another shape or length."""
    savemat(file := io.BytesIO(), {"x": value})
    header, variable = file.getvalue()[:128], file.getvalue()[128:]
    variable = variable.replace(struct.pack("<4i", 5, 8, 1, 2), struct.pack("<4i", 5, 8, *shape))
    variable = variable[:4] + struct.pack("<I", stated_bytes or len(variable) - 8) + variable[8:]
    packed = b"\x78\x9c" + zeros_deflated(variable, padding_mebibytes) if padding_mebibytes else zlib.compress(variable)
    path.write_bytes(header + struct.pack("<II", 15, len(packed)) + packed)


def hdf5(write):
    def save(path):
        with h5py.File(path, "w") as file:
            write(file)

    return save


def bloated_chunk(file):
    dataset = file.create_dataset("x", (12, 5), "f4", compression="gzip", chunks=(12, 5))
    dataset.id.write_direct_chunk((0, 0), b"\x78\x9c" + zeros_deflated(b"", 1000))


def one_long_string(file):
    file["x"], file["ids"] = np.ones((12, 10**4)), ["s" * 10**6] + ["s"] * 10**4


def cells_that_share(file):
    inner = file.create_dataset("#refs#/0", data=[[1.0]])
    for level in range(1, 60):
        inner = file.create_dataset(f"#refs#/{level}", data=[[inner.ref] * 2], dtype=h5py.ref_dtype)
    file["x"] = inner


CELL = np.array([["a", "b"]], dtype=object)
VALUES, PIECES = "limit of 500,000,000 values", "limit of 1,000,000 c"
RECORDINGS = {
    "shape.npy": (lambda path: path.write_bytes(npy_header(HUGE)), VALUES),
    "shape.npz": (lambda path: zipped(path, "x.npy", npy_header(HUGE)), VALUES),
    "header.npz": (
        lambda path: zip_bomb(path, {"x.npy": 2**30}, b"\x93NUMPY\2\0\0\0\0\x40", 1024),
        "reading array header",
    ),
    "bzip2.npz": (lambda path: zipped(path, "x.npy", npy_header((12, 5)), zipfile.ZIP_BZIP2), "bzip2"),
    "shape.mat": (lambda path: matlab_claiming(path, np.ones((1, 2)), (12, 10**9)), VALUES),
    "sparse.mat": (lambda path: savemat(path, {"x": sparse.csc_array((10**9, 12))}), VALUES),
    "cell.mat": (lambda path: matlab_claiming(path, {"inner": CELL}, (12, 10**7)), PIECES),
    "struct.mat": (lambda path: matlab_claiming(path, CELL, (1, 2), stated_bytes=2**32 - 8), "limit of 2,048 MiB"),
    "trailing.mat": (lambda path: matlab_claiming(path, CELL, (1, 2), 1000), "past its stated length"),
    "v73 shape.mat": (hdf5(lambda file: file.create_dataset("x", HUGE, "f4")), VALUES),
    "v73 cell.mat": (hdf5(lambda file: file.create_dataset("x", (12, 10**7), h5py.ref_dtype)), PIECES),
    "v73 shared.mat": (hdf5(cells_that_share), "one cell or struct twice"),
    "shape.h5": (hdf5(lambda file: file.create_dataset("x", HUGE, "f4", compression="gzip")), VALUES),
    "chunk.nc": (
        hdf5(lambda file: file.create_dataset("x", (12, 5), "u1", chunks=(12, 10**8), maxshape=(12, None))),
        VALUES,
    ),
    "chunks.h5": (hdf5(lambda file: file.create_dataset("x", (12, 10**6), "u1", chunks=(1, 1))), PIECES),
    "bloated.h5": (hdf5(bloated_chunk), "past its own shape"),
    "strings.h5": (hdf5(one_long_string), VALUES),
    "long.csv": (lambda path: sparse_file(path, 2**28 + 1), "limit of 256 MiB"),
    "padded.csv": (lambda path: path.write_text("a,b" + "," * 10**5 + "\n" + "1,2\n" * 10**5), "134,217,728 cells"),
    "cell.csv": (lambda path: path.write_text("a,b\n" + "s,1\n" * 10**5 + "s" * 10**5 + ",1"), "100,000 characters"),
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_is_refused_before_it_is_unpacked(capped_refusal, as_recording, tmp_path, name):
    write, message = RECORDINGS[name]
    write(tmp_path / name)
    refusal = capped_refusal(*as_recording(name))
    assert message in refusal
    assert name in refusal


def test_arrays_that_each_fit_may_not_add_up_without_end(refusal, as_recording, monkeypatch):
    monkeypatch.setattr("whybrain.data.recordings.containers.stored.MAX_VALUES_A_FILE", 1000)
    np.savez("many.npz", *np.zeros((100, 12)), responses=np.ones((12, 5)))
    assert "limit of 1,000 values a file" in refusal(*as_recording("many.npz"))


def saved(kind, **options):
    Image.new("RGB", (203, 201)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def enlarged(kind, layout, side=15_000):
    """A small image whose header, wherever it gives them, claims far longer sides."""
    content = saved(kind)
    for sides in ((203, 201), (201, 203)):
        content = content.replace(struct.pack(layout, *sides), struct.pack(layout, side, side))
    return content


def huge_png():
    content = enlarged("PNG", ">II")
    return content[:29] + struct.pack(">I", zlib.crc32(content[12:29])) + content[33:]


def huge_webp():
    content = saved("WEBP", lossless=True)
    return content[:21] + struct.pack("<I", 8_999 | 8_999 << 14) + content[25:]


def tiff_with(**tags):
    tifffile.imwrite(file := io.BytesIO(), np.zeros((16, 16, 3), "u2"), tile=(16, 16), compression="zlib")
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        for name, value in tags.items():
            tiff.pages[0].tags[name].overwrite(value)
    return file.getvalue()


IMAGES = {
    "png": huge_png,
    "jpg": lambda: enlarged("JPEG", ">HH"),
    "gif": lambda: enlarged("GIF", "<HH"),
    "bmp": lambda: enlarged("BMP", "<ii"),
    "jp2": lambda: enlarged("JPEG2000", ">II"),
    "avif": lambda: enlarged("AVIF", ">II", side=9_000),
    "ppm": lambda: b"P6 9000 9000 65535\n",
    "tif": lambda: tiff_with(ImageWidth=30_000, ImageLength=30_000),
    "tiles.tif": lambda: tiff_with(TileWidth=16_000, TileLength=16_000),
    "webp": huge_webp,
}


@pytest.fixture
def as_stimuli(tmp_path):
    np.save(responses := tmp_path / "responses.npy", np.random.default_rng(0).random((12, 5)))
    words = ["evaluate", "checkpoint=pixels", "recording=files", f"recording.responses={responses}"]
    return lambda path: [*words, f"recording.stimuli={Path(path).absolute()}"]


@pytest.mark.parametrize("ending", IMAGES)
def test_an_image_is_refused_by_its_header(capped_refusal, as_stimuli, write_images, ending):
    images = write_images([f"s{number}.png" for number in range(11)])
    (images / f"huge.{ending}").write_bytes(IMAGES[ending]())
    refusal = capped_refusal(*as_stimuli(images))
    assert f"huge.{ending}" in refusal
    # libwebp reserves its canvas as it opens a file, and so meets the cap first.
    assert "limit of 80,000,000 pixels" in refusal or ending == "webp"


def test_a_folder_is_not_read_without_end(capped_refusal, as_stimuli, write_images):
    images = write_images([f"s{number}.png" for number in range(11)])
    sparse_file(images / "long.png", 2**30 + 1)
    assert "limit of 1,024 MiB for an image" in capped_refusal(*as_stimuli(images))
    (images / "long.png").unlink()
    (images / "folder.png").symlink_to(images)  # a link back up the tree is not followed round and round
    assert "there are 11 images" in capped_refusal(*as_stimuli(images))


@pytest.mark.parametrize(
    ("n_mebibytes", "stated_bytes", "message"),
    [
        (400, [400 * 2**20] * 12, "limit of 4 GiB or 100 times its size"),
        (1, [2**31] + [2**20] * 11, "limit of 1,024 MiB for an image"),
        (1000, [100] * 12, "Bad CRC"),
    ],
)
def test_a_zip_is_unpacked_no_further_than_it_says(capped_refusal, as_stimuli, n_mebibytes, stated_bytes, message):
    zip_bomb("images.zip", {f"s{n}.png": size for n, size in enumerate(stated_bytes)}, b"", n_mebibytes)
    assert message in capped_refusal(*as_stimuli("images.zip"))


@pytest.mark.parametrize("source", ["objects", "textures"])
def test_a_run_json_cannot_ask_for_endless_generated_data(capped_refusal, tmp_path, source):
    save_model(CNN(**CNN_INIT), tmp_path / "model.pt")
    Path("run.json").write_text(json.dumps({"format": 1, "data": {"source": source, "n_images": 10**5, "size": 2048}}))
    assert "limit of 400,000,000 pixels" in capped_refusal("evaluate", f"checkpoint={tmp_path}")


def test_a_long_run_json_is_not_read(capped_refusal, tmp_path):
    sparse_file("run.json", 2**33)
    assert "limit of 16 MiB" in capped_refusal("train", f"resume={tmp_path}")


def test_a_compressed_file_cannot_claim_a_huge_image(capped_refusal, make_vae, tmp_path):
    save_model(make_vae(), tmp_path / "model.pt")
    (path := tmp_path / "huge.wbz").write_bytes(container.HEADER.pack(b"WBZ", 1, b"hash", 60_000, 60_000, 3, 50, 1))
    assert "past the limits of a .wbz" in capped_refusal("codec", "decompress", tmp_path, path, tmp_path / "out.png")
    sparse_file(path, 2**33)
    assert "limit of 1,024 MiB" in capped_refusal("codec", "decompress", tmp_path, path, tmp_path / "out.png")
