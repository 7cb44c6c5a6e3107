"""The CNN with its default settings on a CIFAR-10 subset: accuracy, time, and its gain in matching human IT.

Usage: python benchmarks/cnn.py [FOLDER TO KEEP THE RUN IN]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import torch
from common import Targets, command, real_data

import whybrain as wb
from whybrain.data.resize import square_batches, stack_square
from whybrain.data.sources import Folder


@torch.no_grad()
def accuracy_at_one_glance(run, images):
    model, test = wb.load(run), Folder(path=images).splits().test
    answers = torch.cat([wb.Layers.forward(model, batch).argmax(1) for batch in square_batches(test, 32)])
    return (answers.numpy() == test.labels).mean()


@torch.no_grad()
def calibrated(model, images):
    """The untrained weights, normalised by real images' statistics, as they are in the first step of training."""
    start, sample = wb.untrained(model).train(), Folder(path=images).splits().train.sample(500)
    for part in start.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1.0
    start(stack_square(sample, range(len(sample)), 32))
    return start.eval()


with tempfile.TemporaryDirectory() as scratch, Targets() as targets:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
    run = folder / "cnn"
    images = real_data() / "cifar10_subset.zip"
    if not run.exists():
        seconds = command("train.py", "experiment=cnn", "data=folder", f"data.path={images}", f"out={run}")
        targets.check("the whole command takes about ten minutes", f"{seconds:.0f} s", seconds < 720)
    accuracy = pd.read_csv(run / "scores.csv").query("metric == 'accuracy'")["value"].item()
    targets.at_least("test accuracy", accuracy, 0.85)
    print(f"     from one glance at each image: {accuracy_at_one_glance(run, images):.4f}")

    trained = wb.load(run)
    for name, start in (("untrained start", wb.untrained(trained)), ("calibrated start", calibrated(trained, images))):
        result = wb.rsa([trained, start], wb.load_recording("algonauts92"), generalise="subjects")
        best, gain = (
            table.query("metric == 'rsa_best_layer' and region == 'IT'")
            for table in (result.scores, result.tables["pairwise_tests"])
        )
        gain = gain.squeeze()
        measured = f"{best['value'].round(3).tolist()}: {gain.difference:.3f}, {gain.low:.3f} to {gain.high:.3f}"
        targets.check(f"best layers in IT, and the paired gain over the {name}", measured, gain.low > 0)
