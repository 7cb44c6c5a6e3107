import shutil
import zipfile

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from whybrain.core import InputError
from whybrain.data.image_files import ImageFiles, natural_key
from whybrain.data.images import read_image
from whybrain.data.resize import fit_square, stack_square

RAMP = np.linspace(0, 65535, 48).astype(np.uint16).reshape(6, 8)
COLOUR = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)


def channels_first(pixels):
    return np.atleast_3d(pixels).transpose(2, 0, 1)


@pytest.mark.parametrize("name", ["ramp.png", "ramp.tif", "ramp.pgm"])
def test_16_bit_grey_is_scaled_by_its_depth(tmp_path, name):
    Image.fromarray(RAMP).save(tmp_path / name)
    np.testing.assert_allclose(read_image(tmp_path / name)[0], RAMP / 65535, atol=1e-7)


@pytest.mark.parametrize("form", ["png", "tiff", "lzw", "planar", "big-endian", "spare sample", "turned", "ppm"])
def test_16_bit_colour_keeps_its_low_bits(tmp_path, form):
    dark = np.stack([RAMP // 300, RAMP // 500, RAMP], axis=-1)
    path = tmp_path / f"dark.{form if form in ('png', 'ppm') else 'tif'}"
    if form == "png":
        path.write_bytes(imagecodecs.png_encode(dark))
    elif form == "ppm":
        path.write_bytes(b"P6\n# linear\n8 6\n65535\n" + dark.astype(">u2").tobytes())
    elif form == "spare sample":
        tifffile.imwrite(path, np.dstack([dark, RAMP]), photometric="rgb", extrasamples=["unspecified"])
    elif form == "turned":
        tifffile.imwrite(path, np.rot90(dark), photometric="rgb", extratags=[(0x0112, "H", 1, 6)])
    elif form == "planar":
        tifffile.imwrite(path, channels_first(dark), photometric="rgb", planarconfig="separate")
    else:
        options = {"tiff": {}, "lzw": {"compression": "lzw"}, "big-endian": {"byteorder": ">"}}[form]
        tifffile.imwrite(path, dark, photometric="rgb", **options)
    np.testing.assert_allclose(read_image(path), channels_first(dark) / 65535, atol=1e-7)


def test_a_cameras_12_bit_tiff_and_one_in_which_zero_is_white(tmp_path):
    tifffile.imwrite(tmp_path / "12.tif", RAMP >> 4, bitspersample=12)
    np.testing.assert_allclose(read_image(tmp_path / "12.tif")[0], RAMP / 65535, atol=1 / 4095)
    tifffile.imwrite(tmp_path / "negative.tif", 65535 - RAMP, photometric="miniswhite")
    np.testing.assert_allclose(read_image(tmp_path / "negative.tif")[0], RAMP / 65535, atol=1e-6)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_once(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(COLOUR).save(tmp_path / f"turned{suffix}", exif=exif)
    Image.fromarray(COLOUR).save(tmp_path / f"plain{suffix}")
    with Image.open(tmp_path / f"plain{suffix}") as plain:
        reference = Image.fromarray(np.asarray(plain))
    reference.getexif()[0x0112] = orientation
    expected = np.asarray(ImageOps.exif_transpose(reference))
    np.testing.assert_allclose(read_image(tmp_path / f"turned{suffix}"), channels_first(expected) / 255, atol=1e-6)


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_transparency_is_composited_on_mid_grey(tmp_path, mode):
    pixels = np.full((1, 3, len(mode)), 255, dtype=np.uint8)
    pixels[0, :, -1] = [0, 51, 255]
    Image.fromarray(pixels).save(tmp_path / "a.png")
    np.testing.assert_allclose(read_image(tmp_path / "a.png")[0, 0], [0.5, 0.6, 1], atol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_transparent_grey_level_is_mid_grey(tmp_path, dtype):
    Image.fromarray(np.array([[0, np.iinfo(dtype).max]], dtype=dtype)).save(tmp_path / "a.png", transparency=0)
    np.testing.assert_allclose(read_image(tmp_path / "a.png")[0, 0], [0.5, 1])


def test_palette_cmyk_grey_and_capital_endings_read_alike(tmp_path):
    grey = Image.fromarray(np.kron([[0, 255], [102, 204]], np.ones((8, 8))).astype(np.uint8))
    forms = {
        "1.png": "L",
        "2.png": "P",
        "3.TIF": "CMYK",
        "4.JPG": "RGB",
        "5.jpeg": "CMYK",
        "6.bmp": "RGB",
        "7.gif": "P",
    }
    for name, mode in forms.items():
        grey.convert(mode).save(tmp_path / name)
    batch = stack_square(ImageFiles.find(tmp_path), range(7), 16)
    np.testing.assert_allclose(batch, np.broadcast_to(np.asarray(grey) / 255, (7, 3, 16, 16)), atol=0.01)


def test_mixed_sizes_are_shown_whole_and_padded_with_mid_grey():
    wide, tall = np.ones((1, 10, 20), np.float32), np.zeros((3, 40, 10), np.float32)
    batch = stack_square([wide, tall], range(2), 8).numpy()
    np.testing.assert_allclose(batch[0, 0, :, 0], [0.5, 0.5, 1, 1, 1, 1, 0.5, 0.5], atol=1e-6)
    np.testing.assert_allclose(batch[1, 0, 0], [0.5, 0.5, 0.5, 0, 0, 0.5, 0.5, 0.5], atol=1e-6)


@given(side=st.integers(4, 40), size=st.integers(2, 60))
def test_resizing_agrees_with_pillows_bicubic(side, size):
    image = np.random.default_rng(side).uniform(0.3, 0.7, (side, side)).astype(np.float32)
    expected = Image.fromarray(image).resize((size, size), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(fit_square(torch.tensor(image)[None, None], size)[0, 0], expected, atol=1e-4)


def test_clutter_is_neither_stimulus_nor_class_in_a_folder_or_a_zip(write_images, tmp_path):
    folder = write_images(["cat/10.png", "cat/2.png", "dog/1.PNG"])
    clutter = [
        ".DS_Store",
        "cat/._2.png",
        "cat/Thumbs.db",
        "README.md",
        "__MACOSX/cat/2.png",
        ".ipynb_checkpoints/1.png",
    ]
    for name in clutter:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("not an image")
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "images")
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("__MACOSX/images/cat/._2.png", "not an image")
    loose, zipped = ImageFiles.find(folder), ImageFiles.find(archive)
    assert loose.names == zipped.names == ("cat/2.png", "cat/10.png", "dog/1.PNG")
    assert loose.digest() == zipped.digest()
    np.testing.assert_array_equal(loose[1], zipped[1])


def test_floats_outside_the_unit_range_are_refused(tmp_path):
    Image.fromarray(np.array([[0, 200]], dtype=np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(InputError, match=r"a\.tif.*span 0 to 200"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("style", ["set\\{}\\1.png", "./{}/1.png", "/home/{}/1.png"])
def test_a_zips_names_are_those_of_the_folder_that_it_unzips_to(write_images, tmp_path, style):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name in ("cat", "dog"):
            archive.writestr(style.format(name), (write_images(["1.png"]) / "1.png").read_bytes())
    files = ImageFiles.find(tmp_path / "set.zip")
    assert (files.names, files[1].shape) == (("cat/1.png", "dog/1.png"), (3, 8, 8))


@given(st.lists(st.integers(0, 10**6), unique=True))
def test_natural_order_is_numeric_order(numbers):
    assert sorted((f"s{number}.png" for number in numbers), key=natural_key) == [f"s{n}.png" for n in sorted(numbers)]


def test_raw_van_hateren_equals_its_png(real_data):
    raw = read_image(real_data / "formats/imk00152.iml")
    np.testing.assert_array_equal(raw, read_image(real_data / "van_hateren/imk00152.png"))
