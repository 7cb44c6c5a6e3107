"""Files that are cut, of another kind, or made to run code."""

import io
import json
import os
import pickle
import shutil
import zipfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from scipy import sparse
from scipy.io import savemat

from whybrain.cli.main import main
from whybrain.models.checkpoints import save_model
from whybrain.models.cnn import CNN

AGENT = ["experiment=dqn", "model.n_envs=4", "model.frames_per_step=32", "model.batch_size=16", "model.widths=[8]"]
AGENT += ["model.warm_up_frames=0", "model.replay_ratio=1", "n_episodes=2", "env.max_steps=12"]
EVALUATE, RESUME = ("evaluate", "checkpoint=run"), ("train", "resume=run", "trainer.max_steps=3")
SECRET = "the value of a variable"
MEANS = np.random.default_rng(0).random((12, 5))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """An agent's run, which has a file of every kind."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("whybrain.report.page.write_report", lambda _result, folder, _details: folder / "report.html")
        assert main("train", [*AGENT, "trainer.max_steps=2", f"out={folder}"]) == 0
    return folder


@pytest.fixture
def run(trained):
    return Path(shutil.copytree(trained, "run"))


def spoiled(whole):
    """A file's bytes as a failed copy, or a download of the wrong thing, leaves them."""
    return whole[:-30], b"<html>\xe9" * 100


def edit_json(path, change):
    change(contents := json.loads(path.read_text()))
    path.write_text(json.dumps(contents))


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("model.pt", EVALUATE),
        ("run.json", EVALUATE),
        ("run.json", RESUME),
        ("checkpoints/last.ckpt", RESUME),
        ("checkpoints/replay/*.pt", RESUME),
    ],
)
def test_a_runs_file_that_is_cut_or_a_pickle_is_named(run, refusal, trap, pattern, words):
    path = next(run.glob(pattern))
    torch.save({"format": 1, "init": trap}, trapped := io.BytesIO())
    for content in (*spoiled(path.read_bytes()), pickle.dumps(trap), trapped.getvalue()):
        path.write_bytes(content)
        assert path.name in refusal(*words)


@pytest.mark.parametrize(
    ("pattern", "changes"),
    [("last.ckpt", {"step": "2"}), ("last.ckpt", {"data": {}}), ("replay/*.pt", {"frames": torch.zeros(3, 7)})],
)
def test_a_whole_checkpoint_with_the_wrong_contents_is_named(run, refusal, pattern, changes):
    path = next(run.glob(f"checkpoints/{pattern}"))
    torch.save(torch.load(path) | changes, path)
    assert path.name in refusal(*RESUME)


def test_one_flipped_bit_in_the_weights_is_noticed(run, refusal):
    content = bytearray((run / "model.pt").read_bytes())
    weights = max(torch.load(run / "model.pt")["state_dict"].values(), key=torch.numel)
    content[content.index(weights.numpy().tobytes())] ^= 1
    (run / "model.pt").write_bytes(content)
    assert "checksums do not match" in refusal(*EVALUATE)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kind": "os.system"}, "no kind of model 'os.system'"),
        ({"kind": "backbone", "init": {"architecture": "timm:local-dir:run"}}, "no timm model"),
        ({"kind": "backbone", "init": {"architecture": "${oc.env:SECRET}"}}, "no model library '${oc.env'"),
        ({"init": {"_target_": "os.mkdir", "path": "sprung"}}, "do not make a dqn"),
        ({"init": [1, 2]}, "do not make a dqn"),
        ({"state_dict": {}}, "do not make a dqn"),
        ({"format": 2}, "newer whybrain"),
        ({"format": None}, "wrap it in whybrain.Layers"),
    ],
)
@pytest.mark.usefixtures("trap")
def test_a_model_names_no_code(run, refusal, changes, message):
    torch.save(torch.load(run / "model.pt") | changes, run / "model.pt")
    assert message in refusal(*EVALUATE)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved["config"].update(_target_="os.mkdir", path="sprung"), "Only a config file"),
        (lambda saved: saved["config"].update(model={"_target_": "os.mkdir", "path": "sprung"}), "Only a config file"),
        (lambda saved: saved["config"]["env"].update(id="sprung:Maze-v0"), "imports a module"),
        (lambda saved: saved["config"].update(n_episodes="${oc.env:SECRET}"), "${oc.env:SECRET} is not valid"),
        (lambda saved: saved["config"].update(hydra={"searchpath": ["pkg://sprung"]}), "no setting 'hydra"),
        (lambda saved: saved["choices"].update(experiment="${oc.env:SECRET}"), "no experiment '${oc.env:SECRET}'"),
        (lambda saved: saved["choices"].update(experiment="../../run/own"), "no experiment '../../run/own'"),
        (lambda saved: saved.update(config=[]), "damaged"),
        (lambda saved: saved.update(seed=-1), "seed=-1 is not valid"),
    ],
)
@pytest.mark.usefixtures("trap")
def test_saved_settings_run_nothing_and_read_no_variable(run, refusal, monkeypatch, change, message):
    monkeypatch.setenv("SECRET", SECRET)
    Path("sprung.py").write_text("import os; os.mkdir('sprung')")
    monkeypatch.syspath_prepend(".")
    edit_json(run / "run.json", change)
    said = refusal(*RESUME)
    assert message in said
    assert SECRET not in said


def test_a_saved_description_of_data_is_plain_values(refusal, trap, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)
    save_model(CNN(["a", "b"], 16, [4, 8], seed=0, mirror=False), Path("run/model.pt"))
    for data, message in [
        ({"source": "folder", "path": "${oc.env:SECRET}"}, "${oc.env:SECRET} does not exist"),
        ({"_target_": "os.mkdir", "path": str(trap.path)}, "no data source"),
        ({"source": "torchvision", "name": "utils"}, "damaged"),
    ]:
        Path("run/run.json").write_text(json.dumps({"format": 1, "data": data}))
        assert message in refusal(*EVALUATE)


@pytest.mark.parametrize("name", ["scores.csv", "episodes.csv"])
def test_a_foreign_table_in_a_sweep_is_named(trained, refusal, trap, name):
    for job in range(2):
        edit_json(Path(shutil.copytree(trained, f"sweep/{job}"), "run.json"), partial(dict.update, seed=job))
    header = Path("sweep/1", name).read_bytes().splitlines()[0]
    for content in (b"", b"a,b\n1,2\n", header + b"\nx,y,z,w\n", pickle.dumps(trap)):
        Path("sweep/1", name).write_bytes(content)
        assert f"sweep/1/{name}" in refusal("evaluate", "checkpoint=sweep")


def test_a_demonstration_is_plain_json(refusal, trap):
    for content in (*spoiled(json.dumps({"seed": 0, "actions": [1] * 20}).encode()), pickle.dumps(trap)):
        Path("route.json").write_bytes(content)
        assert "route.json as a demonstration" in refusal("train", *AGENT, "model.demonstration=route.json")
    os.truncate("route.json", 2**24 + 1)
    assert "limit of 16 MiB" in refusal("train", *AGENT, "model.demonstration=route.json")


def save_hdf5(path):
    with h5py.File(path, "w") as file:
        file["responses"] = MEANS


WRITERS = {
    "a.npy": lambda path: np.save(path, MEANS),
    "a.npz": lambda path: np.savez_compressed(path, MEANS),
    "v6.mat": lambda path: savemat(path, {"data": {"responses": MEANS}}),
    "v7.mat": lambda path: savemat(path, {"responses": MEANS}, do_compression=True),
    **dict.fromkeys(("v73.mat", "a.nc", "a.nwb"), save_hdf5),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_recording_that_is_cut_or_a_pickle_is_named(refusal, as_recording, trap, name):
    WRITERS[name](name)
    for content in (*spoiled(Path(name).read_bytes()), pickle.dumps(trap)):
        Path(name).write_bytes(content)
        assert name in refusal(*as_recording(name))


def test_pickles_are_called_so_wherever_they_are(refusal, as_recording, trap):
    objects = np.array([trap] * 12)
    np.save("a.npy", objects)
    np.savez("b.npz", objects)
    np.savez("ids.npz", responses=MEANS, ids=objects)
    Path("c.pkl").write_bytes(pickle.dumps(trap))
    for name in ("a.npy", "b.npz", "ids.npz", "c.pkl"):
        assert "is a pickle" in refusal(*as_recording(name))
    np.save("plain.npy", MEANS)
    for setting in ("ids", "times"):
        assert "is a pickle" in refusal(*as_recording("plain.npy", f"recording.{setting}=a.npy"))


def test_a_table_that_is_not_text_is_named(refusal, as_recording, trap):
    with zipfile.ZipFile(workbook := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", "<row>" * 100)
    for content in (b"", pickle.dumps(trap), workbook.getvalue(), bytes(1000), b'stimulus,a\ns1,"0.'):
        Path("a.csv").write_bytes(content)
        assert "a.csv" in refusal(*as_recording("a.csv"))
    assert "a.csv" in refusal("train", "experiment=fit/two_step", "data.path=a.csv")


@pytest.mark.parametrize(
    ("value", "sound", "damaged"),
    [
        (MEANS, b"\x09\0\0\0\xe0\x01", b"\x0e\0\0\0\xe0\x01"),  # the type of the numbers
        ({"a": MEANS, "b": MEANS}, b"\x08\0\0\0\x06\0", b"\x08\0\0\0\x06\x08"),  # complex, with no second part
        ({"a": "text"}, b"\5\0\0\0\x08\0\0\0\1\0\0\0\4", b"\5\0\0\0\0\0\0\0\1\0\0\0\4"),  # no shape
        (sparse.eye_array(12).tocsc(), b"\x0b\0\0\0\5\0\0\0", b"\x0b\0\0\x7f\5\0\0\0"),  # a row past the end
    ],
)
def test_damage_that_would_crash_scipy_is_found_first(capped_refusal, as_recording, value, sound, damaged):
    savemat(file := io.BytesIO(), {"x": value})
    assert sound in file.getvalue()
    Path("a.mat").write_bytes(file.getvalue().replace(sound, damaged, 1))
    assert "Cannot read" in capped_refusal(*as_recording("a.mat"))


@pytest.mark.parametrize("name", ["a.h5", "a.mat"])
def test_no_other_file_is_read_through_hdf5(refusal, as_recording, tmp_path, name):
    MEANS.tofile("private")
    save_hdf5("other.h5")
    layout = h5py.VirtualLayout(MEANS.shape, float)
    layout[:] = h5py.VirtualSource(tmp_path / "other.h5", "responses", MEANS.shape)
    with h5py.File(name, "w") as file:
        file.create_dataset("stored", MEANS.shape, float, external=str(tmp_path / "private"))
        file.create_virtual_dataset("virtual", layout)
        file["linked"] = h5py.ExternalLink(tmp_path / "other.h5", "responses")
        file["soft"] = h5py.SoftLink("/linked")
    for key in ("stored", "virtual"):
        assert "kept in other files" in refusal(*as_recording(name, f"recording.key={key}"))
    for key in ("linked", "soft"):
        assert "no single array" in refusal(*as_recording(name, f"recording.key={key}"))


def test_a_file_that_only_claims_to_be_nwb_is_named(refusal, as_recording):
    with h5py.File("a.nwb", "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        file.update({"units/spike_times": [1.0], "units/spike_times_index": [1], "intervals/trials/start_time": [0]})
    assert "Cannot read" in refusal(*as_recording("a.nwb"))


@pytest.mark.parametrize("ending", ["png", "jpg", "tif", "bmp", "gif", "webp", "avif", "ppm", "jp2", "iml"])
def test_an_image_that_is_cut_or_a_program_is_named(refusal, as_recording, ending):
    np.save("a.npy", MEANS)
    Path("images/s0.png").unlink()
    path = Path(f"images/s0.{ending}")
    if ending == "iml":
        path.write_bytes(bytes(2 * 1024 * 1536))
    else:
        Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).save(path)
    postscript = b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n"  # Pillow would hand it to Ghostscript
    for content in (path.read_bytes()[: path.stat().st_size // 2], postscript):
        path.write_bytes(content)
        assert f"Cannot read the image {path.absolute()}" in refusal(*as_recording("a.npy"))


def test_a_zip_that_is_cut_or_damaged_is_named(refusal, as_recording):
    np.save("a.npy", MEANS)
    whole = Path(shutil.make_archive("set", "zip", "images")).read_bytes()
    for content in (*spoiled(whole), whole[:100] + bytes(50) + whole[150:]):
        Path("set.zip").write_bytes(content)
        assert "set.zip" in refusal(*as_recording("a.npy", "recording.stimuli=set.zip"))
