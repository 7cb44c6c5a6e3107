"""torchvision's data sets, fetched as recordings are. Its own downloader would leave a cut file behind."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from torchvision import datasets

from whybrain.data.downloads import Download, data_folder, fetch_files


def open_standard_set(name: str) -> list[Any]:
    """The set's own sides: training, any validation, and test."""
    kind, root = getattr(datasets, name), data_folder() / "torchvision"
    sides: list[dict[str, Any]] = [{"train": True}, {"train": False}]
    if name == "DTD":
        sides = [{"split": side} for side in ("train", "val", "test")]
    with suppress(Exception):  # its files are absent or damaged; CIFAR's pickles are opened only if their MD5 is right
        return [kind(root, **side) for side in sides]
    fetch_files(archives := _archives(kind, root))
    for archive in archives:
        _unpack(archive)
    return [kind(root, **side) for side in sides]


def _archives(kind: Any, root: Path) -> dict[Path, Download]:
    """Each where torchvision would put it."""
    if issubclass(kind, datasets.MNIST):
        folder = root / kind.__name__ / "raw"
        return {folder / file: Download(md5, kind.mirrors[0] + file, "md5") for file, md5 in kind.resources}
    if kind is datasets.DTD:
        return {root / "dtd" / kind._URL.rpartition("/")[2]: Download(kind._MD5, kind._URL, "md5")}
    return {root / kind.filename: Download(kind.tgz_md5, kind.url, "md5")}


def _unpack(archive: Path) -> None:
    """Beside the archive, and whole or not at all."""
    with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".unpack-") as scratch:
        datasets.utils.extract_archive(archive, scratch)
        for unpacked in Path(scratch).iterdir():
            if (target := archive.with_name(unpacked.name)).is_dir():
                shutil.rmtree(target)
            unpacked.replace(target)
