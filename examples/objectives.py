"""Which objective makes the most brain-like code? See docs/studies/objectives.md.

    python examples/objectives.py [FOLDER]

It can be stopped and started again: finished steps are kept, and an unfinished one is resumed.
"""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

import whybrain as wb
from whybrain import extend

ROOT = Path(__file__).resolve().parents[1]
TRAINING = {
    "cnn": ["experiment=cnn", "recording=null"],
    "vae": ["experiment=vae"],
    "retina": ["experiment=retina"],
    "sparse_coding": ["experiment=sparse_coding"],
    "dqn": ["experiment=dqn", "env.id=whybrain/FlyHeatMazePixels-v0"],
}
RESNET = "timm:resnet18.a1_in1k"
PROBES = {"algonauts92": "rsa", "kriegeskorte92": "rsa", "cowley_v4": "encoding"}
REGIONS = {
    "Human early visual cortex": ("algonauts92", "EVC"),
    "Human IT": ("algonauts92", "IT"),
    "Monkey IT": ("kriegeskorte92", "monkey IT"),
    "Monkey V4": ("cowley_v4", "V4"),
}
MEASURES = {"rsa": "RSA of the best layer (Spearman)", "encoding": "Held-out r from all layers"}


def step(folder: Path, name: str, script: str, words: list[str]) -> None:
    record = folder / name / "run.json"
    if not record.exists() or json.loads(record.read_text())["status"] != "finished":
        words = [f"resume={name}"] if record.exists() else [*words, f"out={name}"]
        subprocess.run([sys.executable, ROOT / script, *words], cwd=folder, check=True)


def panel(title: str, scores: pd.DataFrame, measure: str) -> extend.Panel:
    """Each model beside its untrained start, under the noise ceiling."""
    ceiling = scores.loc[scores["metric"].str.contains("ceiling"), "value"].dropna()
    lower, upper = ceiling.min(), ceiling.max()
    marks = [extend.Reference(lower, "noise ceiling", until=upper if upper > lower else None)] * bool(len(ceiling))
    models = scores[scores["model"].notna()]
    is_start = models["model"].str.endswith("(untrained)")
    for label, rows in (("untrained", models[is_start]), ("trained, or fixed", models[~is_start])):
        names = rows["model"].str.removesuffix(" (untrained)").replace({RESNET: "ResNet-18"}).tolist()
        marks.append(extend.Bars(names, rows["value"], label, low=rows["low"], high=rows["high"]))
    return extend.Panel(marks, title=title, y=measure)


def compare(folder: Path) -> wb.Result:
    panels, tables = [], []
    for title, (recording, region) in REGIONS.items():
        scores = pd.read_csv(folder / recording / "scores.csv")
        is_whole_model = (scores["metric"] == "rsa_best_layer") | (scores["layer"] == "all")
        scores = scores[(scores["region"] == region) & (is_whole_model | scores["metric"].str.contains("ceiling"))]
        panels.append(panel(title, scores, MEASURES[PROBES[recording]]))
        tables.append(
            scores.assign(region=title)[["metric", "value", "low", "high", "model", "layer", "region", "note"]]
        )
    caption = "Error bars are 95% intervals. Layers are chosen or combined without the data that score them."
    return wb.Result(
        "Which objective makes the most brain-like code?",
        "Five models trained on built-in data, and a pretrained ResNet-18, each beside its untrained start.",
        extend.score_table(pd.concat(tables).to_dict("records")),
        [extend.Figure("objectives", "Models against brains", caption, panels, columns=2)],
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/objectives")
    folder.mkdir(parents=True, exist_ok=True)
    for name, words in TRAINING.items():
        step(folder, name, "train.py", words)
    models = [f"checkpoint=[{','.join([*TRAINING, RESNET])}]", "baselines=[untrained,pixels,gabor]"]
    for recording, probe in PROBES.items():
        step(folder, recording, "evaluate.py", [*models, f"probe={probe}", f"recording={recording}"])
    if not (folder / "comparison").exists():
        wb.save(compare(folder), folder / "comparison")
    print(f"Report: {folder / 'comparison/report.html'}")
