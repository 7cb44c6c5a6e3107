"""Files that earlier versions stored, from freeze.py. A failure here needs a migration, never a new fixture."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from freeze import answers

import whybrain as wb
from whybrain.cli.main import main
from whybrain.core.errors import Stopped
from whybrain.data.sources import Folder
from whybrain.experiments.image_runs import unseen_by
from whybrain.models.kinds import BUILT_IN
from whybrain.runs import Run

HERE = Path(__file__).parent


def stored(pattern):
    paths = sorted(HERE.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


def expected(version):
    with np.load(version / "expected.npz") as arrays:
        return dict(arrays)


def test_every_kind_of_model_has_a_fixture():
    assert {torch.load(path)["kind"] for path in HERE.glob("*/*/model.pt")} == set(BUILT_IN)


@stored("*/model.pt")
def test_a_model_gives_the_answers_that_it_gave(path):
    now, prefix = answers(wb.load(path)), f"{path.parent.name}/"
    then = {key.removeprefix(prefix): each for key, each in expected(path.parents[1]).items() if key.startswith(prefix)}
    assert now.keys() == then.keys()
    for layer, values in then.items():
        np.testing.assert_allclose(now[layer], values, rtol=1e-3, atol=1e-3 * abs(values).max())


@stored("*.wbz")
def test_a_compressed_file_gives_the_picture_that_it_gave(path):
    picture = wb.decompress(wb.load(path.with_suffix("")), path.read_bytes())
    np.testing.assert_allclose(picture.astype(int), expected(path.parent)[path.name], atol=1)


@stored("*/checkpoints")
def test_a_run_resumes_with_its_history(path, tmp_path, monkeypatch):
    def stop(*_):
        raise Stopped(2)

    monkeypatch.setattr("whybrain.training.fitting.Steward.on_train_end", stop)  # scoring is slow, and stores nothing
    monkeypatch.chdir(shutil.copytree(path.parents[1], tmp_path / "copy"))
    name = path.parent.name
    assert main("train", [f"resume={name}", "trainer.max_steps=6"]) == 130
    before, after = (pd.read_csv(Path(folder, "history.csv")) for folder in (path.parent, name))
    pd.testing.assert_frame_equal(after[: len(before)], before, check_dtype=False)
    assert after["step"].iloc[-1] == 6


@stored("cnn")
def test_a_run_is_evaluated_on_the_images_that_it_held_out(path, tmp_path, monkeypatch):
    monkeypatch.setattr("whybrain.report.page.write_report", lambda _result, folder, _details: folder / "report.html")
    monkeypatch.chdir(path.parent)
    assert main("evaluate", ["checkpoint=cnn", f"out={tmp_path}"]) == 0
    then, now = (pd.read_csv(folder / "scores.csv").drop(columns="model") for folder in (path, tmp_path))
    pd.testing.assert_frame_equal(now, then, atol=1e-3)

    trained_on = Folder(path="images").splits()
    swapped = replace(trained_on, test=trained_on.train)
    with pytest.raises(wb.InputError, match="trained on every test image"):
        unseen_by(Run.open(path), swapped)
