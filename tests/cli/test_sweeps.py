import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import faults
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from whybrain.cli.main import main
from whybrain.experiments.sweeps import Sweep
from whybrain.runs import Run

ROOT = Path(__file__).parents[2]
OWN_EXPERIMENT = """
import os, signal, time
from pathlib import Path
from whybrain.core import InputError, Result, TrainingError, score, score_table

def multiply(seed: int, factor: float = 2.0, tenfold: float = 0.0, waits: bool = False, n_runs: int = 1):
    if factor < 0:
        raise InputError("The factor is negative.")
    if factor == 13 and not Path("mended").exists():
        raise TrainingError("Unlucky.")
    if waits:
        Path(f"waiting{seed}").touch()
        time.sleep(600)
    rows = [score("product", seed * factor * times, layer=f"1.{times}0") for times in (1, 2)]
    return Result("Product", "", score_table([*rows, score("tenfold", tenfold), score("process", os.getpid())]))

def preempted(model, data, run, trainer):
    from whybrain.experiments.filters.training import train_filters

    def step(batch, step=model.training_step):
        with open("steps", "a") as file:
            print(round(model.fraction_done * trainer.max_steps), file=file)
        if model.fraction_done == 0.5:  # as Slurm does
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGUSR2)
        return step(batch)

    model.training_step = step
    return train_filters(model, data, run, trainer)
"""
OWN = ["--config-dir", "my conf", "-m", "experiment=own"]


@pytest.fixture(autouse=True)
def in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("whybrain.report.page.write_report", lambda _result, folder, _details: folder / "report.html")
    Path("own_experiment.py").write_text(OWN_EXPERIMENT)
    Path("my conf/experiment").mkdir(parents=True)
    header = "# @package _global_\n"
    Path("my conf/experiment/own.yaml").write_text(
        header + "_target_: own_experiment.multiply\nfactor: 2\ntenfold: ${factor}0\n"
    )
    Path("my conf/experiment/preempted.yaml").write_text(
        header + "defaults: [ica, _self_]\n_target_: own_experiment.preempted\ntrainer:\n  _target_: "
        "whybrain.training.settings.Training\n"
    )


def scores(folder, metric):
    return pd.read_csv(Path(folder, "scores.csv"), dtype={"layer": str}).query("metric == @metric")


def statuses(folder):
    return [json.loads(path.read_text())["status"] for path in sorted(Path(folder).glob("*/run.json"))]


def test_a_sweep_fills_numbered_folders_and_becomes_one_table_and_figure():
    assert main("train", [*OWN, "factor=3,5", "seed=1,2,4", "out=sweep"]) == 0
    assert [scores(f"sweep/{job}", "product")["value"].iloc[0] for job in range(6)] == [3, 6, 12, 5, 10, 20]
    assert scores("sweep/4", "tenfold")["value"].item() == 50
    assert sorted(path.name for path in Path().iterdir() if path.name != "__pycache__") == [
        *("my conf", "own_experiment.py", "sweep")
    ]

    assert main("evaluate", ["checkpoint=sweep", "metrics=product", "out=all"]) == 0
    means = scores("all", "product").set_index(["factor", "layer"])
    assert len(means) == 4
    expected = stats.ttest_1samp([10, 20, 40], 0).confidence_interval()
    assert means.loc[(5, "1.20"), ["value", "low", "high", "n_runs"]].tolist() == pytest.approx([70 / 3, *expected, 3])
    assert len(pd.read_csv("all/jobs.csv").query("metric == 'product'")) == 12
    with np.load("all/arrays.npz") as drawn:
        assert (drawn["sweep/1/2/x"].tolist(), drawn["sweep/1/2/label"].item()) == ([3, 5], "1.20")
        assert drawn["sweep/1/2/y"] == pytest.approx([14, 70 / 3])


def test_sweeps_pool_their_seeds_keep_every_setting_and_keep_their_folders(capsys):
    for name, seeds in {"a": "1,2", "b": "3,6"}.items():
        assert main("train", [*OWN, "n_runs=5,10", f"seed={seeds}", f"out={name}"]) == 0
    assert main("evaluate", ["checkpoint=[a,b]", "out=both"]) == 0
    means = scores("both", "product").query("layer == '1.10'")
    assert means[["n_runs=", "n_runs", "value"]].to_numpy().tolist() == [[5, 4, 6], [10, 4, 6]]

    assert main("evaluate", ["checkpoint=b", "out=a"]) == 2
    assert "already holds a sweep" in capsys.readouterr().err
    runs = [Run.create(config={"cells": n, "steps": 10 * n}, choices={"data": "folder"}) for n in (1, 2)]
    assert Sweep.of(runs).labels() == ["cells=1 steps=10", "cells=2 steps=20"]
    runs = [Run.create(config={"data": {"size": len(name)}}, choices={"data": name}) for name in ("a", "bb")]
    assert Sweep.of(runs).labels() == ["data=a", "data=bb"]


def test_a_failed_job_spares_the_others_and_resuming_the_sweep_runs_it_alone(capsys):
    assert main("train", [*OWN, "factor=13,5", "out=sweep"]) == 1
    assert "In sweep/0: Unlucky." in capsys.readouterr().err
    assert statuses("sweep") == ["failed", "finished"]
    assert main("evaluate", ["checkpoint=sweep", "out=part"]) == 0
    assert main("train", [*OWN, "factor=1,2", "out=sweep"]) == main("train", ["resume=sweep"]) == 2
    assert "give --config-dir again" in capsys.readouterr().err

    Path("mended").touch()
    written = Path("sweep/1/scores.csv").stat().st_mtime_ns
    assert main("train", ["--config-dir", "my conf", "resume=sweep"]) == 0
    assert statuses("sweep") == ["finished", "finished"]
    assert Path("sweep/1/scores.csv").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["factor=3,oops"], "factor=oops is not valid"),
        (["factor=-1,-2"], "In sweep/0, sweep/1: The factor is negative."),
        (["seed=range(0,200)", "factor=range(0,200)"], "40,000 jobs"),
        (["hydra.sweep.dir=elsewhere"], "out= is the folder"),
        (["hydra/launcher=jobleb"], "Did you mean joblib"),
        (["hydra/launcher=joblib", "hydra.launcher.n_job=2"], "is not valid"),
        (["hydra/launcher=submitit_slurm", "hydra.launcher.nodes=2"], "one task on one node"),
    ],
)
def test_a_mistake_in_a_sweep_is_one_message_and_leaves_no_folder(words, message, capsys):
    assert main("train", [*OWN, *words, "out=sweep"]) == 2
    assert capsys.readouterr().err.count(message) == 1
    assert not Path("sweep").exists()


def command(*words):
    return subprocess.Popen([sys.executable, ROOT / "train.py", *words], stderr=subprocess.PIPE, text=True)


def test_joblib_runs_jobs_side_by_side_and_a_stop_reaches_them():
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    with command(*OWN, "seed=1,2", "waits=true", "out=it's [1]", *launcher) as process:
        while not (Path("waiting1").exists() and Path("waiting2").exists()) and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
        assert process.stderr.read().startswith("Stopped. To continue: python train.py --config-dir 'my conf' 'resume=")
    assert (process.returncode, statuses("it's [1]")) == (128 + signal.SIGTERM, ["interrupted"] * 2)

    with command("--config-dir", "my conf", "resume=it's [1]", "waits=false", *launcher) as process:
        assert process.stderr.read() == ""
    assert process.returncode == 0
    assert [scores(f"it's [1]/{job}", "product")["value"].iloc[0] for job in (0, 1)] == [2, 4]
    assert scores("it's [1]/0", "process")["value"].item() not in (process.pid, os.getpid())


def test_a_preempted_job_saves_is_requeued_and_ends_as_if_it_never_was():
    words = [*faults.MODELS["ica"][1:], "trainer.accelerator=cpu", "trainer.checkpoint_every_s=999"]
    launcher = ["--config-dir", "my conf", "-m", "hydra/launcher=submitit_local"]
    with command(*launcher, "experiment=preempted", *words, "out=sweep") as process:
        assert process.stderr.read() == ""
    assert (process.returncode, statuses("sweep")) == (0, ["finished"])
    assert "Requeued job" in next(Path("sweep/.submitit").glob("*/*.out")).read_text()
    assert Path("steps").read_text().split() == list(map(str, range(40)))  # none lost, and none done twice
    assert faults.finish(["experiment=ica", *words, "out=whole"]) == 0
    assert faults.differences(Path("sweep/0"), Path("whole")) == []


def test_a_probe_takes_a_sweeps_models_and_a_logger_gets_their_history():
    words = [*faults.MODELS["ica"], "model.learning_rate=0.1,0.2", "trainer.n_validations=2"]
    assert main("train", ["-m", *words, "trainer.logger=tensorboard", "out=sweep"]) == 0
    logged = EventAccumulator("sweep/1/logs/lightning_logs/version_0").Reload()
    history = pd.read_csv("sweep/1/history.csv")
    curve = logged.Scalars("validation_likelihood_gain_bits")
    assert [point.step for point in curve] == history["step"].tolist()
    assert [point.value for point in curve] == pytest.approx(history["validation_likelihood_gain_bits"].tolist())
    assert [point.step for point in logged.Scalars("batch_loss")] == [10, 20, 30, 40]

    assert main("evaluate", ["checkpoint=sweep", "recording=simulated", "recording.n_stimuli=12", "out=brain"]) == 0
    assert set(scores("brain", "rsa")["model"]) == {"model.learning_rate=0.1", "model.learning_rate=0.2"}


def test_resuming_never_rewrites_what_a_finished_run_was(capsys):
    assert main("train", [*faults.MODELS["ica"], "out=run"]) == 0
    before = {name: Path("run", name).read_bytes() for name in ("run.json", "model.pt")}
    assert main("train", ["resume=run", "model.learning_rate=0.7"]) == 2
    assert "no steps left in which model.learning_rate" in capsys.readouterr().err
    Path("run/checkpoints/last.ckpt").unlink()
    assert main("train", ["resume=run", "trainer.max_steps=3"]) == 2
    assert "overwrite model.pt" in capsys.readouterr().err
    assert {name: Path("run", name).read_bytes() for name in before} == before


@pytest.mark.parametrize(("name", "message"), [("tensorbored", "Did you mean tensorboard"), ("comet", "not installed")])
def test_a_logger_that_is_not_there_is_named(name, message, capsys):
    assert main("train", [*faults.MODELS["ica"], f"trainer.logger={name}", "out=run"]) == 2
    assert message in capsys.readouterr().err
    assert not Path("run").exists()
