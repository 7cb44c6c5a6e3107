import json
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybrain.cli.calls import bind
from whybrain.cli.catalogue import Catalogue
from whybrain.cli.jobs import plan
from whybrain.cli.values import Typed, convert, sweep_values
from whybrain.core import InputError
from whybrain.training.settings import Training

DDP = {"_target_": "whybrain.training.settings.Training", "devices": 2}
TRAIN, EVALUATE = Catalogue("train"), Catalogue("evaluate")


def settings(*words, catalogue=TRAIN):
    (job,) = plan(catalogue, list(words), sweep=False)
    return job.call.plain()


@pytest.mark.parametrize(
    ("text", "annotation", "expected"),
    [
        ("A+ x20, AB+ x20", str, "A+ x20, AB+ x20"),
        ("${oc.env:HOME}", str, "${oc.env:HOME}"),
        ("[1.10,layer 2,timm:a.b]", list[str] | None, ["1.10", "layer 2", "timm:a.b"]),
        ("1.10", list[str], ["1.10"]),
        ("1e-3", float, 0.001),
        ("[1,2.5]", tuple[float, ...], (1, 2.5)),
        ("false", bool, False),
        ("null", int | None, None),
        ("null", str, "null"),
        ("'a,b'", str, "a,b"),
        ("{reward:win, side: 1.10}", dict[str, str], {"reward": "win", "side": "1.10"}),
        ("~/Données (new) [2]/a=b", Path, Path.home() / "Données (new) [2]/a=b"),
    ],
)
def test_the_annotation_decides_what_text_means(text, annotation, expected):
    assert convert("key", Typed(text), annotation) == expected


@given(st.text(st.characters(codec="utf-8", exclude_characters="/\0"), min_size=1))
def test_any_path_works_as_typed(name):
    assert convert("path", Typed(f"/data/{name}"), Path) == Path(f"/data/{name}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.05,0.1", ["0.05", "0.1"]),
        ("A+ x20, AB+ x20", ["A+ x20, AB+ x20"]),
        ("[8,16],[32]", ["[8,16]", "[32]"]),
        ("'a,b',c", ["'a,b'", "c"]),
        ("range(1,4)", ["1", "2", "3"]),
    ],
)
def test_sweeps(text, expected):
    assert sweep_values(text) == expected


def test_groups_and_mappings_keep_the_defaults_that_are_not_typed():
    @dataclass(frozen=True)
    class Table:
        columns: dict[str, str] = field(default_factory=lambda: {"a": "a", "b": "b"})
        rows: int = 1

    def experiment(data: Table = Table(rows=5)):
        return data

    assert bind(lambda trainer=Training(max_steps=7): trainer, {"trainer": DDP})() == Training(max_steps=7, devices=2)
    assert bind(experiment, {"data": {"columns": {"b": Typed("2")}}})() == Table({"a": "a", "b": "2"}, rows=5)


@pytest.mark.parametrize("experiment", TRAIN.options("experiment"))
def test_every_experiment_composes_and_reads_its_saved_settings_back(experiment):
    (job,) = plan(TRAIN, [f"experiment={experiment}"], sweep=False)
    saved = json.loads(json.dumps(job.call.plain()))
    groups = {name: value for name, value in saved.items() if job.run.record.choices.get(name)}
    own = {name: value for name, value in saved.items() if name not in groups}
    assert bind(job.call.target, own, left_open=("seed", "run", *groups)).plain() == own


@pytest.mark.parametrize("probe", EVALUATE.options("probe"))
@pytest.mark.parametrize("recording", EVALUATE.options("recording"))
def test_every_probe_composes_with_every_recording(probe, recording):
    files = ["recording.stimuli=images", "recording.responses=r.npy"] if recording == "files" else []
    found = settings("checkpoint=x", f"probe={probe}", f"recording={recording}", *files, catalogue=EVALUATE)
    assert isinstance(found["probe"], dict)
    assert isinstance(found["recording"], dict)


@pytest.mark.parametrize("source", TRAIN.options("data"))
def test_any_source_suits_the_cnn(source):
    data = settings("experiment=cnn", f"data={source}", "data.size=48", *["data.path=x"] * (source == "folder"))["data"]
    assert data["size"] == 48
    assert ("n_images" in data) == (source in ("objects", "textures"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["experiment=cn"], "Did you mean cnn"),
        (["experiment=cnn", "model.learnin_rate=1"], "Did you mean model.learning_rate"),
        (["experiment=cnn", "max_steps=1"], "Did you mean trainer.max_steps"),
        (["experiment=cnn", "trainer.max_steps=-1"], "trainer.max_steps=-1 is not valid: it should be greater than 0"),
        (["experiment=cnn", "data=folder"], "data.path has no default"),
        (["experiment=cnn", "data.path=x"], "data=folder"),
        (["experiment=cnn", "model._target_=os.system"], "Only a config file"),
        (["experiment=coding/histogram_equalisation", "data=mnist"], "does not take that data="),
        (["cnn"], "Expected key=value"),
        (["seed=x"], "seed=x is not valid"),
        (["resume=nowhere"], "has no run.json"),
    ],
)
def test_mistakes_name_the_fix(words, message):
    with pytest.raises(InputError, match=message):
        settings(*words)


def test_a_saved_config_is_neither_resolved_nor_instantiated(tmp_path):
    def resume(model):
        record = {"format": 1, "command": "train", "choices": {"experiment": "cnn"}, "config": {"model": model}}
        (tmp_path / "run.json").write_text(json.dumps(record))
        return settings(f"resume={tmp_path}")

    assert resume({"architecture": "${oc.env:HOME}"})["model"]["architecture"] == "${oc.env:HOME}"
    with pytest.raises(InputError, match="Only a config file"):
        resume({"_target_": "os.system"})


def test_data_folder_may_be_said_where_a_path_alone_would_do():
    words = ["experiment=coding/histogram_equalisation", "data.path=/images"]
    assert settings(*words, "data=folder") == settings(*words)


def test_a_saved_environment_imports_its_module_only_when_it_is_typed_again(tmp_path):
    config = {"env": {"id": "stranger:Maze-v0"}}
    record = {"format": 1, "command": "train", "choices": {"experiment": "action/tabular"}, "config": config}
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="imports a module"):
        settings(f"resume={tmp_path}")
    assert settings(f"resume={tmp_path}", "env.id=stranger:Maze-v0")["env"]["id"] == "stranger:Maze-v0"
