"""Real signals and real failures to write, in real commands. benchmarks/faults.py does many more kills."""

import json
import os
import signal
from functools import partial
from pathlib import Path

import faults
import numpy as np
import pytest
import torch


def words_for(name):
    return [*faults.MODELS[name], *faults.SMALL]


def record(folder):
    return json.loads((folder / "run.json").read_text())


def checkpoint(folder):
    return torch.load(folder / "checkpoints/last.ckpt")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    root = tmp_path_factory.mktemp("undisturbed")

    def run(name):
        assert (root / name).exists() or faults.finish([*words_for(name), f"out={root / name}"]) == 0
        return root / name

    return run


@pytest.mark.parametrize("name", faults.MODELS)
def test_every_model_ends_bit_for_bit_the_same_after_every_kind_of_stop(name, tmp_path, undisturbed):
    folder, log, steps = tmp_path / "run", tmp_path / "log", [0]
    for number, write in ((signal.SIGKILL, 12), (signal.SIGTERM, 9), (signal.SIGINT, 10)):
        prepare = partial(faults.in_write, write, signal.raise_signal, number)
        status = faults.finish(faults.begin_or_resume(words_for(name), folder), log, prepare)
        steps.append(checkpoint(folder)["step"])
        if number == signal.SIGKILL:
            assert (status, any(folder.rglob("*.partial"))) == (-number, True)
        else:
            assert (status, record(folder)["status"]) == (128 + number, "interrupted")
            assert log.read_text().endswith(f"Stopped. To continue: python train.py resume={folder}\n")
    assert steps == sorted(set(steps))
    assert steps[-1] < checkpoint(undisturbed(name))["step"]

    assert faults.finish([f"resume={folder}", "model.learning_rate=inf", "trainer.checkpoint_every_s=99"], log) == 1
    assert "Training diverged" in log.read_text()
    assert "Traceback" not in log.read_text()
    assert checkpoint(folder)["step"] == steps[-1]

    faults.kill_once([], folder, np.random.default_rng(0), seconds=1, in_a_write=False)
    assert faults.finish([f"resume={folder}"], log) == 0
    assert faults.differences(folder, undisturbed(name)) == []


@pytest.mark.parametrize("name", ["cnn", "dqn"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (faults.fill_the_disk, "File too large"),
        (faults.make_read_only, "Permission denied"),
    ],
)
def test_a_failure_to_write_keeps_the_last_checkpoint_and_says_so(
    name, fault, cause, tmp_path, monkeypatch, undisturbed
):
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o755)
    folder, log = Path("run"), Path("log")
    assert faults.finish([*words_for(name), f"out={folder}"], log, partial(faults.in_write, 22, fault, folder)) == 1
    error, advice = log.read_text().splitlines()
    assert error.startswith(f"Error: {folder}")
    assert cause in error
    assert advice == f"The last good checkpoint is kept. To continue from it: python train.py resume={folder}"
    assert checkpoint(folder)["step"] > 0

    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    assert faults.finish([f"resume={folder}"]) == 0
    assert faults.differences(folder, undisturbed(name)) == []


def test_sigterm_to_the_loaders_workers_too_still_saves(tmp_path, undisturbed):
    folder, log = tmp_path / "run", tmp_path / "log"
    prepare = partial(faults.in_write, 12, faults.signal_as_slurm_does, signal.SIGTERM)
    assert faults.finish([*words_for("cnn"), "data.memory_gb=0", f"out={folder}"], log, prepare) == 143
    assert log.read_text() == f"Stopped. To continue: python train.py resume={folder}\n"
    assert faults.finish([f"resume={folder}"]) == 0
    assert faults.differences(folder, undisturbed("cnn")) == []


def test_of_two_commands_for_one_folder_one_is_refused(tmp_path, undisturbed):
    folder, log = tmp_path / "run", tmp_path / "log"
    first = faults.start(
        [*words_for("ica"), f"out={folder}"], prepare=partial(faults.in_write, 9, signal.raise_signal, signal.SIGSTOP)
    )
    try:
        while not (folder / "model.pt").exists():
            first.join(0.01)
        assert faults.finish([f"resume={folder}"], log) == faults.finish([*words_for("ica"), f"out={folder}"], log) == 2
    finally:
        while first.is_alive():
            os.kill(first.pid, signal.SIGCONT)
            first.join(0.1)
    assert "Another process is writing" in log.read_text()
    assert "already holds a run" in log.read_text()
    assert faults.differences(folder, undisturbed("ica")) == []
