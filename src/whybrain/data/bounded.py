"""Reading files and zips without trusting what they say of their own size. docs/safety.md lists the limits."""

import zipfile
from pathlib import Path
from typing import IO

from whybrain.core import InputError

MAX_JSON_BYTES = 2**24
# A zip may unpack to this much, or to this many times its own size.
MAX_UNPACKED_BYTES, MAX_ZIP_RATIO = 2**32, 100


def read_bounded(path: Path, limit: int, what: str) -> bytes:
    """A file's bytes, if there are no more than ``limit``. ``what`` is its kind, such as "an image"."""
    if path.exists() and not path.is_file():  # a link to a device has no end, and a pipe may never open
        raise InputError(f"{path} is not an ordinary file. Give {what}.")
    check_bytes(path, path.stat().st_size, limit, what)
    return path.read_bytes()


def check_bytes(name: object, n_bytes: int, limit: int, what: str) -> None:
    if n_bytes > limit:
        raise InputError(f"{name} is {n_bytes:,} bytes, past the limit of {limit // 2**20:,} MiB for {what}.")


def check_unpacked_size(archive: zipfile.ZipFile, path: Path) -> None:
    n_bytes = sum(entry.file_size for entry in archive.infolist())
    if n_bytes > max(MAX_UNPACKED_BYTES, MAX_ZIP_RATIO * path.stat().st_size):
        raise InputError(
            f"{path} would unpack to {n_bytes:,} bytes, past the limit of {MAX_UNPACKED_BYTES // 2**30} GiB or "
            f"{MAX_ZIP_RATIO} times its size. If you trust it, unzip it and give the folder."
        )


def open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    """One file of a zip. Give its ``read`` a size: without one, zipfile unpacks first and counts afterwards."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # it bounds only these as it reads
        raise InputError(
            f"{archive.filename} is compressed by another method than deflate, such as bzip2 or LZMA. Zip it again "
            "in the usual way, or unzip it."
        )
    return archive.open(entry)
