"""NumPy's .npy and .npz."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import IO

from numpy.lib import format as npy

from whybrain.core import Array
from whybrain.data.bounded import open_entry
from whybrain.data.recordings.containers.stored import Opened, Stored

HEADER_BYTES = 2**14  # NumPy refuses a longer header, but only after it has read it all


def numpy_arrays(opened: Opened, file: io.BufferedReader) -> Iterator[tuple[str, Stored]]:
    if not file.peek().startswith(b"PK"):
        yield "the array", _array(opened, "the array", lambda: nullcontext(file))
        return
    archive = zipfile.ZipFile(file)
    for entry in archive.infolist():
        name = entry.filename.removesuffix(".npy")
        yield name, _array(opened, name, partial(open_entry, archive, entry))


def _array(opened: Opened, name: str, open_stream: Callable[[], AbstractContextManager[IO[bytes]]]) -> Stored:
    def load() -> Array:
        with open_stream() as stream:
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)

    with open_stream() as stream:
        start = io.BytesIO(stream.read(HEADER_BYTES))
    read_header = npy.read_array_header_1_0 if npy.read_magic(start) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(start)
    if dtype.hasobject:
        cause = "is a pickle of Python objects, which could run code and is never opened"
        return opened.unreadable(name, shape, cause, "Save it with .astype(float) or .astype(str)")
    return opened.stored(name, shape, dtype, load)
