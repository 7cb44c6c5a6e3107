"""Compressing an image into a file's bytes, and back."""

import hashlib
import math
import zlib
from os import PathLike
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageOps
from torch import Tensor

from whybrain.codec import container
from whybrain.codec.container import Chunk, Header
from whybrain.codec.entropy import LevelReader, LevelWriter
from whybrain.core import Array, InputError, Model, progress
from whybrain.data.images import from_pixels, is_grey, read_image, to_pixels, with_channels
from whybrain.models.devices import full_precision
from whybrain.models.vae import posteriors
from whybrain.models.vae.gist import Cells
from whybrain.models.vae.ladder import Latents, Site
from whybrain.models.vae.network import VAE, Network
from whybrain.models.vae.posteriors import Prior


class Encoded(NamedTuple):
    content: bytes
    estimated_bytes: float  # the symbols' information under the prior, without header or framing


def compress(
    model: Model,
    image: str | PathLike[str] | Image.Image | ArrayLike,
    *,
    levels: int | None = None,
    quality: int | None = None,
) -> bytes:
    """The bytes of a .wbz file.

    Args:
        model: a run of ``experiment=vae`` or ``experiment=codec``, from ``whybrain.load``.
        image: a file, a PIL image, or pixels (height, width) or (height, width, 3).
        levels: how many to keep, from the top. By default, all.
        quality: within the range that the model was trained for. By default, its middle.
    """
    if isinstance(image, str | PathLike):
        return encode(model, read_image(str(image)), levels, quality).content
    if isinstance(image, Image.Image):
        upright = ImageOps.exif_transpose(image)
        # As an array, a palette or CMYK picture would be misread. Converted, a deep grey one would turn white.
        image = np.asarray(upright if upright.mode.startswith(("I", "F")) else upright.convert("RGBA"))
    return encode(model, from_pixels(np.asarray(image)), levels, quality).content


@full_precision()
@torch.inference_mode()
def encode(model: Model, image: Array, levels: int | None = None, quality: int | None = None) -> Encoded:
    """Like ``compress``, for an image (1 or 3, height, width) in [0, 1]."""
    network = as_vae(model).module
    n_channels = 1 if is_grey(image) else 3
    if n_channels > network.n_channels:
        raise InputError(
            f"{model.name} was trained on grey images, so it would lose this one's colour. Convert the image to "
            "grey, or use a model that was trained on colour."
        )
    lowest, highest = network.qualities
    quality = network.default_quality if quality is None else quality
    if quality not in range(lowest, highest + 1):
        trained = f"whole qualities from {lowest} to {highest}" if lowest < highest else f"quality {lowest} only"
        raise InputError(f"The quality is {quality}, but {model.name} was trained for {trained}. See model.qualities.")
    n_levels = _checked_levels(levels, network.n_levels, model.name)
    _, height, width = image.shape
    header = Header(fingerprint(network), height, width, n_channels, int(quality), n_levels)
    tiles = [
        _encode_tile(network, with_channels(image[: header.n_channels, rows, columns], network.n_channels), header)
        for rows, columns in progress(header.tiles, "Compressing")
    ]
    nats = sum(nats for _, nats in tiles)
    return Encoded(container.write(header, [chunks for chunks, _ in tiles]), nats / math.log(256))


@full_precision()
@torch.inference_mode()
def decompress(model: Model, content: bytes, *, levels: int | None = None, seed: int | None = 0) -> Array:
    """8-bit pixels, (height, width) for a grey image and otherwise (height, width, 3).

    Args:
        levels: how many of the file's levels to use. Only those need to be there.
        seed: for drawing the levels that are left out. With None they take the prior's mean, which is blurred.
    """
    network = as_vae(model).module
    _checked_levels(levels, network.n_levels, model.name)
    header, tiles = container.read(bytes(content), levels)
    if header.model != fingerprint(network) or header.n_levels > network.n_levels:
        raise InputError(
            f"The file was compressed with another model ({header.model.hex()}) than {model.name} "
            f"({fingerprint(network).hex()}). Use the same run, with the weights that it had then."
        )
    _checked_levels(levels, header.n_levels, "the file")
    generator = None
    if seed is not None:
        entropy = zlib.crc32(b"%d " % seed + tiles[0][0].words)  # so that different images get different noise
        generator = torch.Generator().manual_seed(entropy)
    pixels = np.empty((header.height, header.width, *[3] * (header.n_channels == 3)), np.uint8)
    for place, chunks in progress(list(zip(header.tiles, tiles, strict=True)), "Decompressing"):
        height, width = pixels[place].shape[:2]
        tile = _decode_tile(network, chunks, Cells.over(height, width), header.quality, generator)
        pixels[place] = to_pixels(with_channels(tile[:, :height, :width], header.n_channels))
    return pixels


def fingerprint(network: Network) -> bytes:
    """The start of a SHA-256 of all that decoding depends on."""
    digest = hashlib.sha256(f"{network.posterior} {network.beta:.12g}".encode())
    for _, weights in sorted(network.state_dict().items()):
        digest.update(weights.numpy(force=True).astype("<f4").tobytes())
    return digest.digest()[:4]


def _encode_tile(network: Network, tile: Array, header: Header) -> tuple[list[Chunk], float]:
    images, quality = torch.tensor(tile[None]).to(network.filters.weight), _exact(header.quality)
    evidence = Latents(*(part.cpu() for part in network.evidence(images, quality.to(images))))
    if not all(part.isfinite().all() for part in evidence):
        raise InputError("The model's weights hold NaN or infinity, so it cannot compress. Train it again.")
    writers = [LevelWriter(network.coding_scales) for _ in range(header.n_levels)]
    scales = torch.from_numpy(network.coding_scales).float()

    def decide(site: Site, prior: Prior) -> Tensor:
        if site.level >= header.n_levels:
            return prior.mean
        symbols = posteriors.symbols(site.of(evidence) - prior.mean.float(), scales[prior.rung])
        writers[site.level].write(symbols.int().numpy().ravel(), _rungs(prior))
        return prior.mean + symbols

    network.ladder.descend(quality, Cells.over(*tile.shape[1:]), decide)
    return [writer.finish() for writer in writers], sum(writer.nats for writer in writers)


def _decode_tile(
    network: Network, chunks: list[Chunk], cells: Cells, quality: int, generator: torch.Generator | None
) -> Array:
    readers = [LevelReader(network.coding_scales, chunk) for chunk in chunks]

    def known(site: Site, prior: Prior) -> Tensor:
        return prior.mean + torch.from_numpy(readers[site.level].read(_rungs(prior))).view(prior.mean.shape)

    images = network.generate(_exact(quality), cells, len(chunks), known, generator)
    for reader in readers:
        reader.finish()
    return images[0].numpy(force=True)


def _exact(quality: int) -> Tensor:
    """In float64 on the CPU, wherever the model is, which makes its priors the same on every machine."""
    return torch.tensor([quality], dtype=torch.float64)


def _rungs(prior: Prior) -> Array:
    assert prior.rung is not None
    return prior.rung.to(torch.uint8).numpy().ravel()


def as_vae(model: Model) -> VAE:
    if not isinstance(model, VAE):
        name = getattr(model, "name", model)
        raise InputError(f"{name} cannot make files. Load a run of experiment=vae or experiment=codec.")
    return model


def _checked_levels(levels: int | None, most: int, holder: str) -> int:
    if levels is not None and levels not in range(1, most + 1):
        raise InputError(f"{levels} levels were asked for, but {holder} has {most}. Ask for 1 to {most}.")
    return int(levels or most)
