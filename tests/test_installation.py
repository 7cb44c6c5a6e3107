"""whybrain from a wheel and from a git URL, in environments that borrow this one's other packages and nothing else."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import faults
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def source(tmp_path):
    """A copy of the project, which a test deletes once it has installed from it."""
    copy = tmp_path / "source"
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def install(requirement, source):
    """The new environment's folder of commands, and an empty folder to work in."""
    home, work = source.with_name("environment"), source.with_name("work")
    venv.create(home)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))  # this does not bring in the checkout
    work.mkdir()
    run(*PIP, "--python", home / "bin/python", "install", *OFFLINE, "--ignore-installed", requirement, cwd=work)
    shutil.rmtree(source)
    found = run(home / "bin/python", "-c", "import whybrain.conf as c; print(c.__file__)", cwd=work).stdout
    assert Path(found).is_relative_to(packages)
    return home / "bin", work


def scores(folder):
    return pd.read_csv(folder / "scores.csv").set_index("metric")


def test_from_a_git_url_the_commands_train_and_evaluate(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words, cwd=source)
    commands, work = install(f"git+{source.as_uri()}", source)
    trained = run(commands / "whybrain-train", *faults.MODELS["cnn"], "trainer=ddp", "out=cnn", cwd=work)
    assert trained.stderr == ""
    run(commands / "whybrain-evaluate", "checkpoint=cnn", "out=again", cwd=work)
    assert scores(work / "again").loc["accuracy", "value"] == scores(work / "cnn").loc["accuracy", "value"]
    assert "data:image/png" in (work / "again/report.html").read_text("utf-8")
    assert sorted(path.name for path in work.iterdir()) == ["again", "cnn"]


def test_from_a_wheel_the_page_on_extending_runs_as_it_stands(source):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", source / "dist", source, cwd=source.parent)
    commands, work = install(*(source / "dist").iterdir(), source)
    for language, text in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/extending.md").read_text("utf-8"), re.S):
        if language == "sh":
            for program, *words in map(shlex.split, text.splitlines()):
                run(commands / program, *words, cwd=work)
        else:
            name, contents = text.removeprefix("# ").split("\n", 1)
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_text(contents)

    assert pd.read_csv(work / "runs/denoise/history.csv")["step"].tolist() == [*range(0, 100, 10), *range(100, 201, 20)]
    error = scores(work / "runs/error").loc["squared_error", "value"]
    assert error == pytest.approx(scores(work / "runs/denoise").loc["squared_error", "value"])
    assert error < 0.125 / 4  # a grating's own variance is 0.125
    assert set(scores(work / "runs/brain").loc["rsa", "model"]) == {"runs/denoise", "runs/denoise (untrained)"}

    forgot = subprocess.run([commands / "whybrain-evaluate", "checkpoint=runs/denoise"], cwd=work, capture_output=True)
    assert (forgot.returncode, b"--import MODULE" in forgot.stderr) == (2, True)
