"""Public data, downloaded once by address and checksum."""

import csv
import logging
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import pooch

from whybrain.core import InputError, progress

TIMEOUT_S = 20
MOST_FILES_NAMED = 6


class Download(NamedTuple):
    checksum: str
    url: str
    algorithm: str = "sha256"


def data_folder() -> Path:
    """WHYBRAIN_DATA where that is set, and otherwise the user's cache folder."""
    return Path(os.environ.get("WHYBRAIN_DATA") or pooch.os_cache("whybrain")).expanduser().absolute()


@cache
def catalogue() -> Mapping[str, Download]:
    """Every file that can be fetched, by its path inside the data folder."""
    lines = (resources.files("whybrain.data") / "downloads.tsv").read_text(encoding="utf-8").splitlines()
    return {row["file"]: Download(row["sha256"], row["url"]) for row in csv.DictReader(lines, delimiter="\t")}


def fetch(names: Sequence[str]) -> list[Path]:
    """The paths of these files of the catalogue, downloading any that is absent or damaged."""
    fetch_files({data_folder() / name: catalogue()[name] for name in names})
    return [data_folder() / name for name in names]


def fetch_files(files: Mapping[Path, Download]) -> None:
    """Nothing is written where all are in place, so their folder may be read-only."""
    needed = [(path, download) for path, download in files.items() if not _is_intact(path, download)]
    for position, (path, download) in enumerate(progress(needed, "Downloading")):
        try:
            _download(path, download)
        except (OSError, ValueError) as error:
            raise InputError(_explanation(needed[position:], error)) from error


def by_hand(url: str, path: Path) -> str:
    """Which file to put where, for a message."""
    damaged = " (the file that is there is damaged)" if path.exists() else ""
    return f"  save {url}\n    as {path}{damaged}"


def _is_intact(path: Path, download: Download) -> bool:
    return path.is_file() and pooch.file_hash(str(path), download.algorithm) == download.checksum


def _download(path: Path, download: Download) -> None:
    data_folder().mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory(dir=data_folder(), prefix=".download-") as scratch:
        checksum, downloader = f"{download.algorithm}:{download.checksum}", pooch.HTTPDownloader(timeout=TIMEOUT_S)
        whole = Path(pooch.retrieve(download.url, checksum, "whole", scratch, downloader=downloader))
        (usual := Path(scratch, "usual")).touch()
        shutil.copymode(usual, whole)  # pooch's file is for its owner alone, but a lab may share the folder
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(whole, path)


def _explanation(needed: Sequence[tuple[Path, Download]], error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        cause = f"{data_folder()} cannot be written to ({error.strerror})"
    elif isinstance(error, OSError):  # the errors of requests carry no strerror
        cause = f"the download failed or was cut short ({type(error).__name__})"
    else:
        cause = "what arrived has the wrong checksum"
    lines = [
        f"Cannot fetch {needed[0][0].name}: {cause}. Try again, set WHYBRAIN_DATA to a folder that holds the data, "
        "or fetch by hand:",
        *(by_hand(download.url, path) for path, download in needed[:MOST_FILES_NAMED]),
    ]
    if len(needed) > MOST_FILES_NAMED:
        listing = resources.files("whybrain.data") / "downloads.tsv"
        lines.append(f"  and {len(needed) - MOST_FILES_NAMED} more, whose addresses are in {listing}")
    return "\n".join(lines)
