"""Write one tiny example of every stored format into a new folder, with what each must give when it is opened.

    PYTHONPATH=benchmarks python tests/formats/freeze.py tests/formats/2

Run it when a format changes. Never write over an earlier folder: users have files like those.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import faults
import numpy as np
import torch
from PIL import Image
from torch.utils._pytree import tree_map_only

import whybrain as wb
from whybrain.models.backbones import Backbone
from whybrain.models.checkpoints import save_model

SHORT = ["trainer.max_steps=4", "trainer.n_validations=2", "trainer.precision=32-true", "seed=3"]
RUNS = {name: faults.MODELS[name] for name in ("vae", "linear_infomax", "retina", "ica", "sparse_coding")} | {
    "cnn": ["experiment=cnn", "recording=null", "model.widths=[2,4]", "data=folder", "data.path=images", "data.size=8"],
    "codec": [
        *("experiment=codec", "model.levels=3", "model.width=2", "model.gist_units=2", "model.polish_widths=[2]"),
        *("data=textures", "data.n_images=10", "data.size=16", "data.batch_size=2"),
    ],
    "dqn": [
        *("experiment=dqn", "env.id=CartPole-v1", "env.max_steps=30", "model.widths=[4]", "n_episodes=2"),
        *("model.prioritised=true", "model.warm_up_frames=20", "model.replay_frames=256"),
    ],
}
PICTURE = np.linspace(0, 30, 3 * 24 * 40, dtype=np.float32).reshape(3, 24, 40) ** 2 % 1


def answers(model):
    """What a model says about fixed inputs."""
    with torch.no_grad():
        if model.kind == "dqn":
            return {"values": model.module(torch.linspace(-1, 1, 8).view(2, 4)).numpy()}
        responses = model.represent(torch.from_numpy(PICTURE)[None])
    return {layer: values.flatten()[:: 1 + values.numel() // 200].numpy() for layer, values in responses.items()}


def coarsen(weights):
    """Keep only the signs of a large tensor, so that git can pack it."""
    if weights.numel() > 1000:
        weights.copy_(weights.sign() * weights.abs().mean())


def freeze(folder):
    folder.mkdir()
    os.chdir(folder)
    rng = np.random.default_rng(0)
    for name in (f"images/{label}/{number}.png" for label in "ab" for number in range(3)):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(name)
    for name, words in RUNS.items():
        assert faults.finish([*words, *SHORT, f"out={name}"]) == 0
        for unread in ("arrays.npz", ".lock")[name == "cnn" :]:
            Path(name, unread).unlink(missing_ok=True)
    shutil.rmtree("vae/checkpoints")  # the codec's is of the same form, and far smaller
    record = Path("cnn/run.json")
    record.write_text(record.read_text().replace(json.dumps(str(Path("images").absolute())), '"images"'))
    save_model(Backbone("timm:test_efficientnet", ["a", "b"], 32, seed=3), Path("backbone/model.pt"))
    for path in ("backbone/model.pt", "vae/model.pt", "codec/model.pt", "codec/checkpoints/last.ckpt"):
        contents = torch.load(path)
        tree_map_only(torch.Tensor, coarsen, contents)
        torch.save(contents, path)

    expected = {}
    for name in (*RUNS, "backbone"):
        expected |= {f"{name}/{key}": values for key, values in answers(wb.load(name)).items()}
    for name in ("vae", "codec"):
        model = wb.load(name)
        Path(f"{name}.wbz").write_bytes(content := wb.compress(model, PICTURE[0]))
        expected[f"{name}.wbz"] = wb.decompress(model, content)
    np.savez_compressed("expected.npz", **expected)


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
