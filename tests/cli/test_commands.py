import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from whybrain.cli.catalogue import Catalogue
from whybrain.cli.main import main

ROOT = Path(__file__).parents[2]
TINY = ["experiment=cnn", "model.widths=[4,8]", "data.size=16", "data.batch_size=8", "recording=null"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_drawing(monkeypatch):
    monkeypatch.setattr("whybrain.report.page.write_report", lambda _result, folder, _details: folder / "report.html")


def scores(folder, metric):
    return pd.read_csv(Path(folder, "scores.csv")).query("metric == @metric")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_help_lists_every_option_without_heavy_imports(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / f"{command}.py", "--help"], capture_output=True, text=True
    )
    catalogue, lines = Catalogue(command), [line.split(maxsplit=1) for line in done.stdout.splitlines()]
    described = {line[0] for line in lines if len(line) == 2}
    assert described >= {name for group in catalogue.groups for name in catalogue.options(group)}
    assert not {"torch", "pandas", "hydra"} & set(done.stderr.split())


def test_the_tour_writes_a_whole_run_for_each_model_and_one_report(capsys):
    words = ["trainer.max_steps=1", "trainer.n_validations=1", "recording.n_stimuli=20", "recording.n_subjects=2"]
    assert main("train", words) == 0
    (folder,) = Path("runs").iterdir()
    assert [path.name for path in Path().iterdir()] == ["runs"]
    assert capsys.readouterr().out.endswith(f"Report: {folder / 'report.html'}\n")
    models = {
        name + stage for name in ("cnn", "vae", "retina", "sparse_coding", "dqn") for stage in ("", " (untrained)")
    }
    assert set(scores(folder, "rsa")["model"]) == models | {"pixels", "gabor"}
    assert scores(folder, "rsa")["region"].str.contains("simulated").all()
    figures = [
        f"figures/{name}.pdf" for name in ("curves", "confusion", "filters", "preferred_images", "shift_tolerance")
    ]
    for name in ("run.json", "model.pt", "checkpoints/last.ckpt", "history.csv", "arrays.npz", "report.html", *figures):
        assert (folder / "cnn" / name).stat().st_size > 0


@pytest.mark.usefixtures("without_drawing")
def test_a_run_is_evaluated_with_nothing_restated_and_is_not_changed(write_images, monkeypatch, capsys):
    images = write_images([f"{name}/{number}.png" for name in "ab" for number in range(12)], folder="é [1] a=b")
    assert main("train", [*TINY, "data=folder", f"data.path={images.name}", "trainer.max_steps=3", "out=my run"]) == 0
    before = contents("my run")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert main("evaluate", ["checkpoint=../my run", "out=own"]) == 0
    for metric in ("accuracy", "shift_tolerance"):
        assert scores("own", metric)["value"].tolist() == pytest.approx(scores("../my run", metric)["value"].tolist())

    brain = ["recording=simulated", "recording.n_stimuli=20", "layers=[pool]", "baselines=[pixels,untrained]"]
    assert main("evaluate", ["checkpoint=../my run", *brain, "out=brain"]) == 0
    assert set(scores("brain", "rsa")["layer"]) == {"pool", "pixels"}
    assert json.loads(Path("brain/run.json").read_text())["models"]["../my run"]["stimulus_size"] == 16
    assert main("evaluate", ["checkpoint=../my run", "probe=layers", "out=layers"]) == 0
    assert scores("layers", "n_units").set_index("layer").loc["pool", "value"] == 8

    write_images(["a/0.png"], folder=images.name)
    assert main("evaluate", ["checkpoint=../my run"]) == 2
    assert "have changed" in capsys.readouterr().err
    monkeypatch.chdir("..")
    assert contents("my run") == before


@pytest.mark.usefixtures("without_drawing")
def test_images_that_a_run_trained_on_never_count_as_its_test(write_images, capsys):
    images = write_images(
        [f"{side}/{name}/{n}.png" for side in ("train", "val", "test") for name in "ab" for n in range(3)]
    )
    data = ["data=folder", f"data.path={images}"]
    assert main("train", [*TINY, *data, "trainer.max_steps=1", "out=run"]) == 0
    assert main("evaluate", ["checkpoint=run", *data, "data.test_pattern=^train/./0"]) == 2
    assert "trained on every test image" in capsys.readouterr().err
    assert main("evaluate", ["checkpoint=run", *data, "data.test_pattern=^(train/./0|test/a)", "out=mixed"]) == 0
    assert scores("mixed", "class_accuracy")["label"].tolist() == ["a"]


@pytest.mark.usefixtures("without_drawing")
def test_resnet18_matches_algonauts_as_timm_and_rsatoolbox_found(real_data):
    assert main("evaluate", ["checkpoint=timm:resnet18.a1_in1k", "probe=rsa", "recording=algonauts92", "out=r18"]) == 0
    expected = {
        "rsa": [0.0231, -0.0928, 0.0351, 0.0648, 0.1007, 0.0133, 0.0365, -0.0412, 0.0542, 0.1291, 0.1693, 0.0834],
        "ceiling_lower": [0.2419, 0.4525],
        "ceiling_upper": [0.3917, 0.5422],
    }
    for metric, values in expected.items():
        assert scores("r18", metric)["value"].tolist() == pytest.approx(values, abs=0.003)
