"""``whybrain-codec``: compress an image with a trained VAE, and get it back."""

import argparse
import sys
from pathlib import Path
from typing import NoReturn

from whybrain.cli.exits import exit_status, quieten

LOSSLESS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".bmp": "BMP", ".ppm": "PPM", ".pgm": "PPM"}


def codec() -> NoReturn:
    quieten()
    sys.exit(main(sys.argv[1:]))


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("whybrain-codec", description="Compress an image with a trained VAE, and back.")
    commands = parser.add_subparsers(required=True, metavar="compress|decompress")
    writing = commands.add_parser("compress", help="an image to a .wbz file")
    reading = commands.add_parser("decompress", help="a .wbz file to an image, such as a .png")
    for command, work in ((writing, _compress), (reading, _decompress)):
        command.add_argument("run", help="a run of experiment=vae or experiment=codec")
        command.add_argument("source", type=_path)
        command.add_argument("target", type=_path)
        command.add_argument("--levels", type=int, metavar="N", help="keep only the top N levels; by default, all")
        command.set_defaults(work=work)
    writing.add_argument("--quality", type=int, metavar="Q", help="higher is larger; 10 to 90 for experiment=codec")
    drawing = reading.add_mutually_exclusive_group()
    drawing.add_argument("--seed", type=int, default=0, help="another draw of the levels that are left out")
    drawing.add_argument("--mean", action="store_true", help="their mean in place of a draw: closer, but blurred")
    arguments = parser.parse_args(argv)
    return exit_status(lambda: arguments.work(arguments))


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _compress(arguments: argparse.Namespace) -> None:
    from whybrain.codec.coding import encode
    from whybrain.core import InputError
    from whybrain.core.files import replacing
    from whybrain.data.images import SUFFIXES, read_image
    from whybrain.models.loading import load

    target = arguments.target
    if target.suffix.lower() in SUFFIXES or (target.exists() and not _is_compressed(target)):
        raise InputError(f"{target} is not a name for a compressed file, and might be lost. Use one that ends in .wbz.")
    image = read_image(arguments.source)
    content = encode(load(arguments.run), image, arguments.levels, arguments.quality).content
    with replacing(target) as file:
        file.write(content)
    print(f"{target}: {len(content):,} bytes, {8 * len(content) / image[0].size:.3g} bits a pixel")


def _decompress(arguments: argparse.Namespace) -> None:
    from PIL import Image

    from whybrain.codec import decompress
    from whybrain.core import InputError
    from whybrain.core.files import replacing
    from whybrain.data.bounded import read_bounded
    from whybrain.data.images import MAX_FILE_BYTES
    from whybrain.models.loading import load

    target, seed = arguments.target, None if arguments.mean else arguments.seed
    if target.suffix.lower() not in LOSSLESS:
        raise InputError(f"{target} should end in one of {' '.join(LOSSLESS)}, which lose nothing more.")
    content = read_bounded(arguments.source, MAX_FILE_BYTES, "a compressed image")
    picture = Image.fromarray(decompress(load(arguments.run), content, levels=arguments.levels, seed=seed))
    with replacing(target) as file:
        picture.save(file, LOSSLESS[target.suffix.lower()])
    print(f"{target}: {picture.width} x {picture.height} px")


def _is_compressed(path: Path) -> bool:
    from whybrain.codec.container import MAGIC

    with path.open("rb") as file:
        return MAGIC.startswith(file.read(len(MAGIC)))
