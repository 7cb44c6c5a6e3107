import os
import struct
import subprocess
import sys
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from skimage import data

import whybrain as wb
from whybrain.cli.codec import main
from whybrain.codec import coding, container
from whybrain.data.images import from_pixels
from whybrain.metrics.distortion import psnr
from whybrain.models.checkpoints import save_model

PHOTOGRAPH = data.chelsea()[100:170, 150:241]
ELSEWHERE = """
import sys, numpy, torch, whybrain as wb
torch.set_num_threads(3)
numpy.save(sys.argv[3], wb.decompress(wb.load(sys.argv[1]), open(sys.argv[2], "rb").read()))
"""


@pytest.fixture(scope="module")
def model(make_vae):
    return make_vae()


@pytest.fixture(scope="module")
def content(model):
    return wb.compress(model, PHOTOGRAPH[:24, :24], quality=20)


def fidelity(decoded, original=PHOTOGRAPH):
    return psnr(original / 255, decoded / 255)


@given(st.integers(1, 40), st.integers(1, 40), st.booleans(), st.sampled_from([1, 2, 3, 6]))
def test_any_size_comes_back_close(make_vae, height, width, is_grey, n_levels):
    pixels = np.random.default_rng(0).integers(256, size=(height, width, *[3] * (not is_grey)), dtype=np.uint8)
    model = make_vae(n_levels=n_levels)
    back = wb.decompress(model, wb.compress(model, pixels, quality=90))
    assert back.shape == pixels.shape
    assert abs(back.astype(int) - pixels).max() < 20


@pytest.mark.parametrize("posterior", ["gaussian", "uniform"])
def test_files_are_as_long_as_estimated_and_grow_with_quality(make_vae, posterior):
    model, sizes, fidelities = make_vae(posterior=posterior), [], []
    for quality in (10, 50, 90):
        content, estimate = coding.encode(model, from_pixels(PHOTOGRAPH), quality=quality)
        coded = len(content) - container.HEADER.size - 4 * container.CHUNK_OVERHEAD
        assert 0.995 * estimate <= coded <= 1.005 * estimate + 4 * 4
        sizes.append(len(content))
        fidelities.append(fidelity(wb.decompress(model, content)))
    assert sizes == sorted(sizes)
    assert 24 < fidelities[0] < fidelities[1] < 38 < fidelities[2]


def test_a_file_holds_what_training_pays_for(model):
    latents, nats = model.module.infer(torch.tensor(from_pixels(PHOTOGRAPH)[None]), model.module.typical)
    content, estimate = coding.encode(model, from_pixels(PHOTOGRAPH))
    trained = model.module.render(latents, torch.tensor([50]))[0, :, :70, :91].permute(1, 2, 0).numpy()
    assert estimate == pytest.approx(torch.cat(nats, 1).sum().item() / np.log(256), rel=0.02)
    assert fidelity(wb.decompress(model, content)) == pytest.approx(fidelity(255 * trained), abs=0.1)


@pytest.mark.parametrize("diffusion_widths", [[], [4]])
def test_more_levels_approach_the_original_and_a_files_start_is_enough(make_vae, diffusion_widths):
    model = make_vae(diffusion_widths=diffusion_widths)
    whole, fidelities = wb.compress(model, PHOTOGRAPH, quality=90), []
    for levels in (1, 2, 3, 4):
        short = wb.compress(model, PHOTOGRAPH, levels=levels, quality=90)
        decoded = wb.decompress(model, short)
        assert np.array_equal(wb.decompress(model, whole[: len(short)], levels=levels), decoded)
        assert np.array_equal(wb.decompress(model, short, seed=1), decoded) == (levels == 4)
        fidelities.append(fidelity(decoded))
    assert fidelities == sorted(fidelities)
    top = wb.compress(model, PHOTOGRAPH, levels=1)
    assert wb.decompress(model, top, seed=None).std() < wb.decompress(model, top).std()


def test_tiles_make_up_a_large_image(make_vae, monkeypatch):
    monkeypatch.setattr(container, "TILE_PX", 48)
    model = make_vae(polish_widths=[4, 4], diffusion_widths=[4, 4, 4])
    content = wb.compress(model, PHOTOGRAPH, quality=90)
    assert len(container.read(content)[1]) == 4
    assert fidelity(wb.decompress(model, content)) > 38
    assert fidelity(wb.decompress(model, content, levels=3)) > 20


def test_another_instruction_set_and_thread_count_decode_the_same_latents(make_vae, tmp_path):
    """Decoding fails unless its symbols have the checksum of those that were written."""
    model, paths = make_vae(width=48, n_levels=8), [tmp_path / name for name in ("model.pt", "a.wbz", "back.npy")]
    save_model(model, paths[0])
    paths[1].write_bytes(wb.compress(model, data.chelsea(), quality=80))
    plain = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41", "MKL_CBWR": "COMPATIBLE"}
    subprocess.run([sys.executable, "-c", ELSEWHERE, *paths], env=os.environ | plain, check=True)
    assert abs(np.load(paths[2]).astype(int) - wb.decompress(model, paths[1].read_bytes())).max() <= 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_files_pass_between_cpu_and_gpu(make_vae):
    on_cpu, on_gpu = make_vae(), make_vae().cuda()
    for writer, reader in ((on_cpu, on_gpu), (on_gpu, on_cpu)):
        content = wb.compress(writer, PHOTOGRAPH)
        assert abs(wb.decompress(reader, content).astype(int) - wb.decompress(writer, content)).max() <= 1


def test_every_flipped_bit_and_every_cut_is_an_error(model, content):
    for bit in range(8 * len(content)):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(wb.InputError):
            wb.decompress(model, damaged)
    for length in range(len(content)):
        with pytest.raises(wb.InputError, match=r"cut short|not a whybrain"):
            wb.decompress(model, content[:length])
    with pytest.raises(wb.InputError, match="1 bytes follow"):
        wb.decompress(model, content + b"\n")
    with pytest.raises(wb.InputError, match="--levels 3"):
        wb.decompress(model, content[:-1])


@settings(max_examples=100)
@given(
    st.fixed_dictionaries(
        {},
        optional={"height": st.integers(1, 70), "quality": st.integers(0, 255), "n_levels": st.integers(0, 255)},
    ),
    st.integers(0, 3),
    st.none() | st.binary(max_size=64),
)
def test_nonsense_with_sound_checksums_is_an_error_or_holds_the_same_symbols(model, content, changes, level, words):
    header, (chunks,) = container.read(content)
    if words is not None:
        chunks[level] = chunks[level]._replace(words=words[: len(words) // 4 * 4])
    try:
        decoded = wb.decompress(model, container.write(replace(header, **changes), [chunks]))
    except wb.InputError:
        return
    assert changes.get("quality", 20) == 20
    assert np.array_equal(decoded, wb.decompress(model, content)[: len(decoded)])


@pytest.mark.parametrize(("side", "message"), [(65535, "past the limits"), (8000, "cut short"), (0, "past the limits")])
def test_a_header_that_claims_a_huge_image_is_refused_before_decoding(model, content, side, message, monkeypatch):
    monkeypatch.delattr(coding, "_decode_tile")
    header = content[:8] + struct.pack("<HH", side, side) + content[12 : container.HEADER.size]
    chunk = container.CHUNK_HEAD.pack(0, 0)
    with pytest.raises(wb.InputError, match=message):
        wb.decompress(model, header + chunk + container.CHECKSUM.pack(zlib.crc32(header + chunk)))


def test_another_model_is_named_and_would_be_caught_even_with_the_same_hash(make_vae, model, content, monkeypatch):
    with pytest.raises(wb.InputError, match="another model"):
        wb.decompress(make_vae(seed=1), content)
    monkeypatch.setattr(coding, "fingerprint", lambda _: container.read(content)[0].model)
    with pytest.raises(wb.InputError, match="did not decode to the latents"):
        wb.decompress(make_vae(seed=1), content)


def test_what_cannot_be_done_says_why(make_vae, model):
    for call, message in [
        (lambda: wb.compress(make_vae(n_channels=1), PHOTOGRAPH), "lose this one's colour"),
        (lambda: wb.compress(model, PHOTOGRAPH, quality=95), "from 10 to 90"),
        (lambda: wb.compress(model, PHOTOGRAPH, levels=0), "Ask for 1 to 4"),
        (lambda: wb.compress(model, np.zeros((1, 70_000), np.uint8)), "past the limits"),
        (lambda: wb.compress(wb.load("pixels"), PHOTOGRAPH), "experiment=vae"),
        (lambda: wb.decompress(model, wb.compress(model, PHOTOGRAPH, levels=1), levels=2), "the file has 1"),
    ]:
        with pytest.raises(wb.InputError, match=message):
            call()


def test_a_file_a_picture_and_pixels_give_the_same_bytes(model, tmp_path):
    picture = Image.fromarray(PHOTOGRAPH).quantize(32)
    picture.save(tmp_path / "palette.png")
    forms = picture, tmp_path / "palette.png", np.asarray(picture.convert("RGB"))
    assert len({wb.compress(model, form) for form in forms}) == 1


def test_an_opened_picture_is_turned_upright_and_keeps_its_depth_as_its_file_does(model, tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(PHOTOGRAPH).save(tmp_path / "sideways.jpg", exif=exif)
    Image.fromarray((200 * PHOTOGRAPH[..., 0].astype(int)).astype(">u2")).save(tmp_path / "deep.tif")
    for path in tmp_path.iterdir():
        with Image.open(path) as picture:
            assert wb.compress(model, picture) == wb.compress(model, path)


def test_the_command_round_trips_and_overwrites_no_other_kind_of_file(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_model(model, tmp_path / "run/model.pt")
    Image.fromarray(PHOTOGRAPH).save("é in.png")
    assert main(["compress", "run", "é in.png", "a.wbz", "--levels", "3", "--quality", "70"]) == 0
    assert main(["decompress", "run", "a.wbz", "back.png"]) == 0
    expected = wb.decompress(model, wb.compress(model, PHOTOGRAPH, levels=3, quality=70))
    assert np.array_equal(Image.open("back.png"), expected)

    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for words in (
        ["compress", "run", "é in.png", "é in.png"],
        ["compress", "run", "é in.png", "run/model.pt"],
        ["compress", "run", "missing.png", "a.wbz"],
        ["decompress", "run", "é in.png", "back.png"],
        ["decompress", "run", "a.wbz", "a.wbz"],
    ):
        assert main(words) != 0
        assert capsys.readouterr().err.startswith("Error: ")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
