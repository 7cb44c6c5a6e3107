"""Other people's files, met as a user meets them: through the commands."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from whybrain.cli.main import main

# Runs each command with little more memory than the imports took, and ends work that would never end.
CAPPED = """
import contextlib, io, json, resource, sys
import timm, whybrain.data.recordings, whybrain.experiments.evaluation
from whybrain.cli import codec, main

in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for line in sys.stdin:
    command, *words = json.loads(line)
    with contextlib.redirect_stderr(message := io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        try:
            status = codec.main(words) if command == "codec" else main.main(command, words)
        except Exception as error:
            status = repr(error)
    print(json.dumps([status, message.getvalue()]), flush=True)
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def refusal(capsys):
    """The message of a command that must end as a user's mistake does."""

    def run(command, *words):
        capsys.readouterr()
        assert main(command, list(words)) == 2
        return capsys.readouterr().err

    return run


@pytest.fixture(scope="session")
def capped_refusal():
    """The same, in a process that has only 512 MiB to spare."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's limit on address space")
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CAPPED], env=environment, **pipes) as process:

        def run(command, *words):
            out = [] if command == "codec" or words[0].startswith("resume=") else [f"out={Path('out').absolute()}"]
            print(json.dumps([command, *map(str, words), *out]), file=process.stdin, flush=True)
            status, message = json.loads(process.stdout.readline())
            assert status == 2, message
            return message

        yield run
        process.kill()


@pytest.fixture
def as_recording(write_images):
    """The words that compare pixels with a file of responses to 12 images."""
    images = write_images([f"s{number}.png" for number in range(12)])
    return lambda path, *more: [
        *("evaluate", "checkpoint=pixels", "recording=files"),
        *(f"recording.stimuli={images}", f"recording.responses={Path(path).absolute()}", *more),
    ]


class Trap:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.fixture
def trap(tmp_path):
    yield Trap(tmp_path / "sprung")
    assert not (tmp_path / "sprung").exists()
