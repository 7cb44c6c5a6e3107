"""Dictionaries of tensors and plain values, in ``torch.save``'s format: models, checkpoints and replay.

``weights_only=True`` keeps a file from running code. It does not notice damage, or a small file that asks for
all the memory there is, so those are checked here.
"""

import io
import pickletools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import torch

from whybrain.core import InputError
from whybrain.core.files import replacing

MAX_GROWTH = 16  # what a file holds, over its size: tensors and lists may appear more than once
POINTER_BYTES = 8
# Fewer than weights_only allows: bytearray(n), for one, would fill n bytes.
_PLAIN = re.compile(
    r"collections (OrderedDict|Counter)|__builtin__ (set|complex)|torch (Size|[a-z]\w+)"
    r"|torch(\.storage)? \w+Storage|torch\._utils _rebuild_(tensor_v[23]|parameter)"
)


def write_tensors(contents: dict[str, Any], path: Path) -> None:
    # Through memory, since torch.save hides a full disk behind an error of its own.
    buffer = io.BytesIO()
    torch.save(contents, buffer)
    with replacing(path) as file:
        file.write(buffer.getbuffer())


def read_tensors(path: Path, keys: tuple[str, ...], newest_format: int) -> dict[str, Any]:
    """The dictionary in one of whybrain's files, which must have ``keys``."""
    n_bytes = path.stat().st_size
    with path.open("rb") as file:
        try:
            _check_archive(file, path, n_bytes)
            file.seek(0)
            stored = torch.load(file, map_location="cpu", weights_only=True)
        except InputError:
            raise
        except Exception as error:  # a foreign or cut file can fail in almost any way
            raise InputError(f"{path} is cut short, damaged, or not a whybrain file. Copy it again.") from error
    if not (isinstance(stored, dict) and isinstance(stored.get("format"), int)):
        raise _foreign(path, "it has no format version")
    if stored["format"] > newest_format:
        raise InputError(f"{path} has format {stored['format']}, from a newer whybrain. Upgrade to open it.")
    if not stored.keys() >= set(keys):
        raise _foreign(path, f"it should hold {', '.join(keys)}")
    _check_growth(stored, path, n_bytes)
    return stored


def items_within(value: Any) -> Iterator[tuple[Any, Any]]:
    """Every key and value at any depth, each as often as it appears. The items of a list have the key None."""
    waiting = [value]
    while waiting:
        holder = waiting.pop()
        for key, item in holder.items() if isinstance(holder, dict) else ((None, item) for item in holder):
            yield key, item
            if isinstance(item, dict | list | tuple | set):
                waiting.append(item)


def _check_archive(file: IO[bytes], path: Path, n_bytes: int) -> None:
    with zipfile.ZipFile(file) as archive:
        records = archive.infolist()
        if any(record.compress_type for record in records) or sum(record.file_size for record in records) > n_bytes:
            raise InputError(f"{path} is compressed, as no whybrain file is. If it is a zip of a run, unzip it.")
        if archive.testzip() is not None:  # torch writes checksums, but does not read them
            raise InputError(f"{path} is damaged: its checksums do not match. Copy it again.")
        for record in records:
            if record.filename.lower().endswith(".pkl"):
                operations = pickletools.genops(archive.read(record))
                names = {str(argument) for operation, argument, _ in operations if operation.name == "GLOBAL"}
                if not all(map(_PLAIN.fullmatch, names)):
                    raise _foreign(path, "it holds more than tensors and plain values, which could run code")


def _check_growth(stored: dict[str, Any], path: Path, n_bytes: int) -> None:
    """A tensor with a stride of 0 or a list within itself is small only until it is copied or printed."""
    left = MAX_GROWTH * n_bytes
    for _, item in items_within(stored):
        left -= item.nbytes if isinstance(item, torch.Tensor) else len(item) if isinstance(item, str) else 0
        left -= POINTER_BYTES
        if left < 0:
            raise InputError(f"{path} would unpack past the limit of {MAX_GROWTH} times its size, so it was not used.")


def _foreign(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path} is not a whybrain file of this kind: {reason}. For a network of your own, load its weights in "
        "Python and wrap it in whybrain.Layers."
    )
