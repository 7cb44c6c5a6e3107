"""The codec.

Kodak's photographs, from pixels to bytes and back. The like-for-like peer is the scale hyperprior (Ballé et al. 2018)
at the size of CompressAI's, written in plain torch with the same range coder. Both networks are untrained, which leaves
their arithmetic as it is. AVIF is Pillow's, at quality 50.
"""

import io
from functools import partial

import numpy as np
import torch
from common import real_data
from PIL import Image
from speed.cases.networks import vae_learner
from speed.harness import Race, case, shared
from speed.peers.hyperprior import Hyperprior

import whybrain as wb
from whybrain.models.vae.network import VAE

SIZES = {"768 x 512 px": (1, 1), "1,536 x 1,536 px": (3, 2)}


def mosaic(n_rows, n_columns):
    numbers = np.reshape([1, 2, 3, 6, 7, 8][: n_rows * n_columns], (n_rows, n_columns))
    return np.vstack([np.hstack([Image.open(real_data() / f"kodak/{n:02}.png") for n in row]) for row in numbers])


def untrained(name, n_channels=3):
    return VAE(0, 96, n_channels=n_channels, **vae_learner(name).settings).eval()


def as_avif(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "AVIF", quality=50)
    return file.getvalue()


def codecs():
    """Each one's way there, and back."""
    torch.manual_seed(0)
    hyperprior, model = Hyperprior(), untrained("codec")
    return {
        "whybrain": (lambda pixels: wb.compress(model, pixels), lambda content: wb.decompress(model, content)),
        "hyperprior": (hyperprior.compress, hyperprior.decompress),
        "AVIF": (as_avif, lambda content: np.asarray(Image.open(io.BytesIO(content)))),
    }


@shared
def compressed(*shape):
    return {name: there(mosaic(*shape)) for name, (there, _) in codecs().items()}


def race(sides):
    ours = sides.pop("whybrain")
    return Race(ours, sides, arithmetic=ours)


@case(SIZES, needs_data=True)
def compress(*shape):
    pixels = mosaic(*shape)
    return race({name: partial(there, pixels) for name, (there, _) in codecs().items()})


@case(SIZES, needs_data=True)
def decompress(*shape):
    files = compressed(*shape)
    return race({name: partial(back, files[name]) for name, (_, back) in codecs().items()})


@case({"128 x 128 px": (128,), "384 x 384 px": (384,)}, needs_data=True)
def draw_texture(side):
    """Decoding a file of the VAE's top level alone, by 24 steps of diffusion."""
    model = untrained("vae", n_channels=1)
    draw = partial(wb.decompress, model, wb.compress(model, mosaic(1, 1)[:side, :side, 1], levels=1))
    return Race(draw, arithmetic=draw)
