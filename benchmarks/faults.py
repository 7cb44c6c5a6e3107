"""Kill training at random moments, resume it, and compare the end with a run that was never disturbed.

    python benchmarks/faults.py [N_KILLS]

Every run is a real command in a process of its own, forked from one that has done the imports. Figures are not drawn.
"""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import Targets, timed

SMALL = ["trainer.accelerator=cpu", "trainer.n_validations=4", "trainer.checkpoint_every_s=0", "seed=3"]
PATCHES = ["data=textures", "data.n_images=10", "data.size=6", "data.batch_size=16", "trainer.max_steps=40"]
MODELS = {
    "cnn": [
        *("experiment=cnn", "recording=null", "model.widths=[4,8]", "trainer.max_steps=40"),
        *("data=textures", "data.n_images=20", "data.size=16", "data.batch_size=8", "data.mirror=true"),
    ],
    "vae": [
        *("experiment=vae", "model.width=4", "model.gist_units=2", "model.diffusion_widths=[4]"),
        *("data.n_images=10", "data.size=16", "data.batch_size=4", "trainer.max_steps=24"),
    ],
    "linear_infomax": ["experiment=linear_infomax", "model.n_cells=4", *PATCHES],
    "retina": ["experiment=retina", "model.n_cells=4", "data.downsample=1", *PATCHES],
    "ica": ["experiment=ica", "model.n_cells=4", *PATCHES],
    "sparse_coding": ["experiment=sparse_coding", "model.n_cells=4", *PATCHES],
    "dqn": [
        *("experiment=dqn", "env.id=Acrobot-v1", "env.max_steps=30", "model.widths=[16]", "model.prioritised=true"),
        *("model.warm_up_frames=100", "model.replay_frames=1024", "trainer.max_steps=30", "n_episodes=2"),
    ],
}
KILLS_A_RUN = 3
NOBODY = 65534
SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    [
        *(f"whybrain.experiments.{name}" for name in ("cnn", "vae", "filters.training", "dqn.training")),
        *("whybrain.cli.jobs", "whybrain.cli.running", "whybrain.report.page", "torch._dynamo"),
    ]
)


def start(words, log=os.devnull, prepare=None):
    """``train.py`` with these words. ``prepare`` is called in its process first."""
    process = SERVER.Process(target=_train, args=(list(map(str, words)), log, prepare))
    process.start()
    return process


def _train(words, log, prepare):
    from whybrain.cli import main
    from whybrain.report import page

    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    torch.set_num_threads(1)
    page.write_report = lambda _result, folder, _details: folder / "report.html"
    if prepare:
        prepare()
    sys.argv = ["train.py", *words]
    main.train()


def finish(words, log=os.devnull, prepare=None):
    """The command's exit status."""
    process = start(words, log, prepare)
    process.join()
    return process.exitcode


def begin_or_resume(words, folder):
    return [f"resume={folder}"] if (folder / "run.json").exists() else [*words, f"out={folder}"]


def in_write(number, action, *arguments):
    """For ``prepare``: do ``action`` when the process's ``number``-th file is written but not yet in place."""
    count, fsync = itertools.count(1), os.fsync

    def watched(descriptor):
        if next(count) == number:
            action(*arguments)
        fsync(descriptor)

    os.fsync = watched


def signal_as_slurm_does(number):
    for process in (*multiprocessing.active_children(), multiprocessing.current_process()):
        os.kill(process.pid, number)
    time.sleep(0.2)


def fill_the_disk(_folder):
    """From now on the system fails any write past a file's first 3 KB."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))


def make_read_only(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555)
    if os.geteuid() == 0:  # root may write anywhere
        os.setuid(NOBODY)


def kill_once(words, folder, rng, seconds, in_a_write):
    """SIGKILL at a random moment of the first ``seconds``, or in a random write. Returns whether it came in time."""
    prepare = partial(in_write, rng.integers(1, 60), signal.raise_signal, signal.SIGKILL) if in_a_write else None
    process = start(begin_or_resume(words, folder), prepare=prepare)
    process.join(None if in_a_write else rng.uniform(0, seconds))
    process.kill()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL), f"{folder} could not be resumed"
    return process.exitcode != 0


def differences(folder, undisturbed):
    """The files that are not the same to the last bit."""
    first, second = (torch.load(each / "model.pt")["state_dict"] for each in (folder, undisturbed))
    found = ["model.pt"] * any(not torch.equal(first[name], second[name]) for name in second)
    found += [path.name for path in undisturbed.glob("*.csv") if path.read_bytes() != (folder / path.name).read_bytes()]
    return found + [path.name for path in folder.rglob("*.partial")]


def main(n_kills=100):
    rng = np.random.default_rng(0)
    with Targets() as targets, tempfile.TemporaryDirectory() as temporary:
        finish(["--help"])  # starts the server
        for name, settings in MODELS.items():
            words, root = [*settings, *SMALL], Path(temporary, name)
            seconds, status = timed(partial(finish, [*words, f"out={root / 'whole'}"]))
            assert status == 0
            kills, in_writes, wrong = 0, 0, []
            while kills < n_kills / len(MODELS):
                folder = Path(tempfile.mkdtemp(dir=root))
                for _ in range(KILLS_A_RUN):
                    if not kill_once(words, folder, rng, seconds, in_a_write=kills % 3 == 0):
                        break
                    kills, in_writes = kills + 1, in_writes + any(folder.rglob("*.partial"))
                assert finish(begin_or_resume(words, folder)) == 0
                wrong += differences(folder, root / "whole")
            targets.check(name, f"{kills} kills, {in_writes} in a write; differing files: {wrong or 'none'}", not wrong)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
