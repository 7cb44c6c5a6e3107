"""The tour: every model in it must have learned, and it must be quick.

Usage: python benchmarks/tour.py [FOLDER TO KEEP THE RUNS IN]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import Targets, command

FLOORS = {
    "cnn": ("accuracy", 0.9),
    "vae": ("meaning_kept", 0.6),
    "retina": ("information_bits", 6),
    "sparse_coding": ("gabor_fraction", 0.6),
    "dqn": ("return", -30),
}

with tempfile.TemporaryDirectory() as scratch, Targets() as targets:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
    if not (folder / "tour").exists():
        seconds = command("train.py", f"out={folder / 'tour'}")
        targets.check("the tour takes five minutes or less", f"{seconds:.0f} s", seconds <= 300)
    for run in sorted(path.parent for path in folder.glob("tour/*/model.pt")):
        metric, floor = FLOORS[run.name]
        command("evaluate.py", f"checkpoint={run}", "baselines=[untrained]", f"out={folder / run.name}")
        scores = pd.read_csv(folder / run.name / "scores.csv")
        trained, untrained = (
            scores[scores["metric"] == metric].groupby("model", sort=False)["value"].first().filter(like=run.name)
        )
        targets.at_least(f"{run.name} {metric} (untrained: {untrained:.3g})", trained, floor)
