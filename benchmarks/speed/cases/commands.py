"""Commands.

Whole processes, from start to exit, with imports, scoring and the report. Memory is the whole process's. Training is
cut short, so these rows show what a command costs besides the steps timed above.
"""

import json
import os
import subprocess
import sys

import pandas as pd
from common import ROOT
from PIL import Image
from speed.cases.codec import SIZES, compressed, mosaic, untrained
from speed.cases.probes import untrained_cnn
from speed.cases.reading import RESNET_LAYERS, photographs
from speed.harness import Check, Clocked, Race, case, new_folder

from whybrain.models.checkpoints import save_model

# A process starts with its parent's peak memory on record, so a small one stands between.
STOPWATCH = """
import json, resource, subprocess, sys
from common import peak_memory_gb, timed
seconds, printed = timed(lambda: subprocess.check_output(sys.argv[1:], text=True))
print(json.dumps([seconds, printed, peak_memory_gb(resource.RUSAGE_CHILDREN)]))
"""
TRAIN, EVALUATE = [ROOT / "train.py"], [ROOT / "evaluate.py"]
CODEC = ["-c", "from whybrain.cli.codec import codec; codec()"]


def run(*words, **environment):
    arguments = [sys.executable, "-c", STOPWATCH, sys.executable, *words]
    return Clocked(
        *json.loads(subprocess.check_output(arguments, cwd=ROOT / "benchmarks", env=os.environ | environment))
    )


def with_report(*words):
    """Its result is its folder. A run in which numba compiles is done again."""
    for _ in range(2):
        clocked = run(*words, f"out={(out := new_folder())}", NUMBA_DEBUG_CACHE="1")
        if "[cache] data saved" not in clocked.result:
            break
    return clocked._replace(result=out)


def script(*words):
    seconds, printed, memory_gb = run("-m", "speed.peers.scripts", *words)
    left_out_s, result = json.loads(printed.splitlines()[-1])
    return Clocked(seconds + left_out_s, result, memory_gb)


def saved(model):
    save_model(model, (folder := new_folder()) / "model.pt")
    return folder


def as_typed(*lines):
    return {f"`{line}`": tuple(line.split()) for line in lines}


@case({"`train.py --help`": TRAIN, "`evaluate.py --help`": EVALUATE, "`whybrain-codec --help`": CODEC})
def show_help(*program):
    return Race(lambda: run(*program, "--help"))


@case(as_typed("import torch", "import lightning"))
def import_floor(*words):
    """Nothing else. Commands that run a network need the first, and those that train need the second."""
    return Race(lambda: run("-c", " ".join(words)))


@case(as_typed("conditioning/td_dopamine", "navigation/water_maze", "fit/psychometric", "fit/two_step"))
def train_classic(name):
    """The fits are to simulated subjects."""
    return Race(lambda: with_report(*TRAIN, f"experiment={name}"))


@case(as_typed("conditioning/td_dopamine", "fit/two_step"))
def first_use(name):
    """As above, before numba has compiled anything."""
    return Race(lambda: run(*TRAIN, f"experiment={name}", f"out={new_folder()}", NUMBA_CACHE_DIR=str(new_folder())))


def ten_steps(name):
    return with_report(*TRAIN, f"experiment={name}", "trainer.max_steps=10", "trainer.n_validations=1")


@case(as_typed("cnn", "vae", "codec"))
def train_network(name):
    """Ten steps on the built-in data. Most of the time is the report's tests of the model."""
    return Race(lambda: ten_steps(name))


@case(as_typed("linear_infomax", "retina", "ica", "sparse_coding"))
def train_filters(name):
    """Ten steps on the built-in scenes."""
    return Race(lambda: ten_steps(name))


@case({"`dqn`, the whole default schedule": ()})
def train_agent():
    """CartPole. The script only trains, on one thread, and is scaled as above."""
    peers = {"an SB3 script": lambda: script("cartpole")}
    return Race(lambda: run(*TRAIN, "experiment=dqn", f"out={new_folder()}"), peers)


@case(as_typed("rsa", "encoding", "predicted_rsa", "decoding", "adversarial", "filters"))
def evaluate_probe(name):
    """The CNN, on `recording=simulated`."""
    words = [f"checkpoint={saved(untrained_cnn())}", f"probe={name}", *["recording=simulated"] * (name != "filters")]
    return Race(lambda: with_report(*EVALUATE, *words))


@case(as_typed("brain_score"))
def evaluate_pls(name):
    """The same, with PLS in ten folds."""
    return evaluate_probe.make(name)


@case({"`encoding` of 640 images": ()}, needs_data=True)
def evaluate_v4():
    """The CNN, on `recording=cowley_v4`."""
    words = [f"checkpoint={saved(untrained_cnn())}", "probe=encoding", "recording=cowley_v4"]
    return Race(lambda: with_report(*EVALUATE, *words))


@case({"`rsa` of ResNet-18's six layers": ("resnet18.a1_in1k",)}, needs_data=True)
def evaluate_resnet(name):
    """On `recording=algonauts92`, with 1,000 resamples. The script is timed on 20 and scaled, and draws nothing."""
    words = [f"checkpoint=timm:{name}", "probe=rsa", "recording=algonauts92", f"layers=[{','.join(RESNET_LAYERS)}]"]

    def ours():
        clocked = with_report(*EVALUATE, *words)
        return clocked._replace(result=pd.read_csv(clocked.result / "scores.csv").query("metric == 'rsa'")["value"])

    peers = {"a timm and rsatoolbox script": lambda: script("rsa", name, *RESNET_LAYERS)}
    return Race(ours, peers, Check("scores", "same", 0.003))


@case({"`compression` of two photographs of 384 x 256 px": ()})
def evaluate_codec():
    """Beside JPEG, WebP and AVIF, each at several qualities."""
    words = [f"checkpoint={saved(untrained('codec'))}", "probe=compression", f"probe.images={photographs(2, 384, 256)}"]
    return Race(lambda: with_report(*EVALUATE, *words))


@case({f"`{way}`, {size}": (way, shape) for way in ("compress", "decompress") for size, shape in SIZES.items()}, True)
def codec_command(way, shape):
    folder = saved(untrained("codec"))
    Image.fromarray(mosaic(*shape)).save(folder / "picture.png", compress_level=1)
    for name, content in compressed(*shape).items():
        (folder / f"{name}.wbz").write_bytes(content)

    def files(name):
        return [folder / "picture.png", folder / f"{name}.wbz"][:: 1 if way == "compress" else -1]

    peers = {"a hyperprior script": lambda: script("codec", way, *files("hyperprior"))}
    return Race(lambda: run(*CODEC, way, folder, *files("whybrain")), peers)
