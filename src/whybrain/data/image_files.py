"""The images in a folder or a zip, in natural order, read on demand."""

import hashlib
import json
import os
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from whybrain.core import Array, InputError, progress
from whybrain.data.bounded import check_bytes, check_unpacked_size, open_entry, read_bounded
from whybrain.data.images import MAX_FILE_BYTES, SUFFIXES, decode_image


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts ``image2`` before ``image10``, whatever the case."""
    parts = re.split(r"([0-9]{1,1000})", name.casefold())  # int() refuses far longer numbers
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name


class ImageFiles:
    """Image files under ``root``, which is a folder, a zip or one image.

    ``names`` are paths from the innermost folder that holds them all, so a zip with a top folder
    gives the same names as the folder itself.
    """

    def __init__(self, root: Path, top: str, names: Sequence[str]) -> None:
        self.root, self.top, self.names = root, top, tuple(names)
        self._zipped = root.is_file()

    @classmethod
    def find(cls, path: str | Path) -> "ImageFiles":
        root = Path(path).expanduser().absolute()
        if not root.exists():
            raise InputError(f"{path} does not exist. Give a folder or a zip of images.")
        if root.is_file() and root.suffix.lower() in SUFFIXES:
            return cls(root.parent, "", [root.name])
        entries = _walk(root) if root.is_dir() else _open_zip(root).entries
        found = sorted(filter(_is_image, entries), key=natural_key)
        if not found:
            raise InputError(f"{path} holds no images. These endings count: {' '.join(sorted(SUFFIXES))}")
        top = posixpath.commonpath([posixpath.dirname(name) for name in found])
        return cls(root, top, [name.removeprefix(f"{top}/") for name in found])

    def select(self, indices: Iterable[int]) -> "ImageFiles":
        return ImageFiles(self.root, self.top, [self.names[index] for index in indices])

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Array:
        return decode_image(self.content(index), str(self.root / self.top / self.names[index]))

    def content(self, index: int) -> bytes:
        name = posixpath.join(self.top, self.names[index])
        try:
            if not self._zipped:
                return read_bounded(self.root / name, MAX_FILE_BYTES, "an image")
            archive, entries = _open_zip(self.root)
            check_bytes(self.root / name, entries[name].file_size, MAX_FILE_BYTES, "an image")
            with open_entry(archive, entries[name]) as file:
                return file.read(entries[name].file_size)
        except InputError:
            raise
        except Exception as error:  # zipfile fails in many ways on damage
            raise InputError(f"Cannot read the image {self.root / name}: {error}.") from error

    def hashes(self) -> list[str]:
        """Each file's SHA-256."""
        indices = progress(range(len(self)), "Checking images")
        return [hashlib.sha256(self.content(index)).hexdigest() for index in indices]

    def digest(self) -> str:
        """SHA-256 of the names and contents: the same wherever the files are moved or zipped."""
        return hashlib.sha256(json.dumps([self.names, self.hashes()]).encode()).hexdigest()


def _walk(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Links are followed, but not back to a folder that is being walked: that would repeat its images."""
    if (real := folder.resolve()) in above:
        return
    try:
        with os.scandir(folder) as scan:
            entries = [(entry.name, entry.is_dir()) for entry in scan]
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
    for name, is_folder in entries:
        if not is_folder:
            yield prefix + name
        elif not name.startswith("."):
            yield from _walk(folder / name, f"{prefix}{name}/", (*above, real))


def _is_image(name: str) -> bool:
    path = PurePosixPath(name)
    hidden = any(part.startswith(".") or part in ("__MACOSX", "@eaDir") for part in path.parts)
    return not hidden and path.suffix.lower() in SUFFIXES


class _Zip(NamedTuple):
    archive: zipfile.ZipFile
    entries: dict[str, zipfile.ZipInfo]  # its files, named as they would be once unzipped


def _open_zip(path: Path) -> _Zip:
    # One handle per process, as forked workers would share a file position; and per version of the file.
    status = path.stat()
    return _cached_zip(path, os.getpid(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=8)
def _cached_zip(path: Path, *_version: int) -> _Zip:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise InputError(f"{path} is not a folder or a whole zip file. Give a folder or a zip of images.") from error
    check_unpacked_size(archive, path)
    named = {entry.filename.replace("\\", "/"): entry for entry in archive.infolist()}  # as PowerShell writes them
    files = {posixpath.normpath(name).lstrip("/"): entry for name, entry in named.items() if not name.endswith("/")}
    return _Zip(archive, files)
