"""The four models and the probes on a CUDA GPU against the CPU. It needs no download.

Usage: python benchmarks/gpu.py [small]

Each command runs in this process, with its report, after a small run of it has warmed the device up. Without a
GPU, only the CPU is timed. ``small`` times the warm-up runs themselves, to check that everything works.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import pandas as pd
import torch
from common import timed

from whybrain.cli.main import main
from whybrain.models import devices
from whybrain.models.backbones import Backbone
from whybrain.models.checkpoints import save_model

FEW_STIMULI, STIMULI = "recording.n_stimuli=20 recording.n_units=4", "recording.n_stimuli=1000"
# name: (the command, what its small form adds, what its full form adds). Probes read the models trained on the CPU.
TRAINING = {
    "cnn": ("experiment=cnn recording=null", "data.n_images=50 data.batch_size=8", "trainer.max_steps=500"),
    "vae": ("experiment=vae", "data=photographs data.size=32 model.diffusion_widths=[]", "trainer.max_steps=500"),
    "retina": ("experiment=retina data=photographs", "data.size=6 model.n_cells=4", "trainer.max_steps=1000"),
    "dqn": (
        "experiment=dqn env.id=whybrain/FlyHeatMazePixels-v0",
        "env.max_steps=5 n_episodes=2 model.warm_up_frames=0",
        "trainer.max_steps=200",
    ),
}
PROBES = {
    "rsa": ("checkpoint={resnet} probe=rsa recording=simulated", FEW_STIMULI, STIMULI),
    "encoding": ("checkpoint={resnet} probe=encoding recording=simulated", FEW_STIMULI, STIMULI),
    "brain_score": ("checkpoint={resnet} probe=brain_score recording=simulated", FEW_STIMULI, STIMULI),
    "predicted_rsa": ("checkpoint={resnet} probe=predicted_rsa recording=simulated", FEW_STIMULI, STIMULI),
    "decoding": ("checkpoint={resnet} probe=decoding recording=simulated", FEW_STIMULI, STIMULI),
    "adversarial": ("checkpoint={resnet} probe=adversarial recording=simulated", FEW_STIMULI, ""),
    "compression": ("checkpoint={vae} probe=compression", "probe.crop=32", ""),
}


def run(command, words, device, out):
    """Seconds, and the scores."""
    devices.GPU = device
    words = [*words.split(), f"out={out}"]
    words += [f"trainer.accelerator={device.type}"] * (command == "train")
    with contextlib.redirect_stdout(io.StringIO()):
        seconds, status = timed(lambda: main(command, words))
    if status:
        sys.exit(status)
    return seconds, pd.read_csv(out / "scores.csv")["value"]


def compare(folder, size):
    compared = list(dict.fromkeys([devices.CPU, devices.default_device()]))
    print(torch.cuda.get_device_name() if len(compared) > 1 else "No GPU", f"and {torch.get_num_threads()} CPU threads")
    print(f"{'':14}{'CPU (s)':>9}{'GPU (s)':>9}{'ratio':>7}  largest change in a probe's scores")
    resnet = Backbone("torchvision:resnet18", size=32) if size == "small" else Backbone("torchvision:resnet50")
    save_model(resnet, folder / "resnet.pt")  # random weights take as long as trained ones
    for name, (words, small, full) in (TRAINING | PROBES).items():
        command = "train" if name in TRAINING else "evaluate"
        words = words.format(resnet=folder / "resnet.pt", vae=folder / "cpu" / size / "vae")
        forms = {"small": small + " trainer.max_steps=3" * (name in TRAINING)} | (
            {"full": full} if size == "full" else {}
        )
        results = []
        for device in compared:
            for form, added in forms.items():
                result = run(command, f"{words} {added}", device, folder / device.type / form / name)
            results.append(result)
        (cpu_s, expected), *others = results
        line = f"{name:14}{cpu_s:9.1f}"
        for gpu_s, scores in others:
            line += f"{gpu_s:9.1f}{cpu_s / gpu_s:7.1f}" + f"  {(scores - expected).abs().max():.2g}" * (name in PROBES)
        print(line, flush=True)


with tempfile.TemporaryDirectory() as scratch:
    compare(Path(scratch), "small" if sys.argv[1:] == ["small"] else "full")
