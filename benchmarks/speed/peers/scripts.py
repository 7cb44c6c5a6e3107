"""Whole scripts, each importing only what it needs: ``python -m speed.peers.scripts NAME ARGUMENTS``.

Each prints the seconds that the work it left out would have taken, and its result.
"""

import json
import sys
from pathlib import Path

from common import real_data, timed

N_RESAMPLES, N_TIMED = 1000, 20


def rsa(name, *layers):
    import numpy as np
    import timm
    from speed.peers import features, rsa

    folder, network = real_data() / "algonauts92", timm.create_model(name, pretrained=True).eval()
    outputs = features.features(network, layers, features.batches(sorted(folder.glob("images/*.jpg")), 224))
    models = np.array([rsa.rdm(values) for values in outputs.values()])
    regions = [np.load(folder / f"fmri_{region}_RDMs.npz")["Net_RDM"] for region in ("EVC", "IT")]
    seconds, _ = timed(lambda: [rsa.bootstrap(models, subjects, "spearman", N_TIMED) for subjects in regions])
    return seconds * (N_RESAMPLES / N_TIMED - 1), np.ravel([rsa.scores(models, x) for x in regions]).tolist()


def codec(direction, source, target):
    import numpy as np
    import torch
    from PIL import Image
    from speed.peers.hyperprior import Hyperprior

    torch.manual_seed(0)
    if direction == "compress":
        Path(target).write_bytes(Hyperprior().compress(np.asarray(Image.open(source))))
    else:
        Image.fromarray(Hyperprior().decompress(Path(source).read_bytes())).save(target)
    return 0, None


def cartpole():
    import torch
    from speed.peers import sb3

    torch.set_num_threads(1)
    spent, whole = timed(sb3.cartpole_seconds)
    return whole - spent, None


if __name__ == "__main__":
    print(json.dumps({"rsa": rsa, "codec": codec, "cartpole": cartpole}[sys.argv[1]](*sys.argv[2:])))
