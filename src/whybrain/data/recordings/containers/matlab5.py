"""The variables of a MATLAB file from before v7.3, checked and then read one at a time by SciPy.

SciPy trusts the file: it allocates whatever a cell claims, and a wrong type code crashes the interpreter. So
a variable's tags are walked first, in the order in which SciPy will read them.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat

from whybrain.data.bounded import check_bytes
from whybrain.data.recordings.containers.stored import Opened

MAX_VARIABLE_BYTES = 2**31  # MATLAB's own limit before v7.3
FILE_HEADER_BYTES, TAG_BYTES, START_BYTES = 128, 8, 1024
# Types of element, and classes of array.
MATRIX, COMPRESSED, PLAIN_TYPES = 14, 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
CELL, STRUCT, OBJECT, CHAR, SPARSE, FUNCTION, OPAQUE = 1, 2, 3, 4, 5, 16, 17
COMPLEX_FLAG = 0x800


@dataclass
class _Cursor:
    content: bytes
    order: str  # of bytes, for struct
    position: int = 0

    def words(self, count: int) -> tuple[int, ...]:
        self.position += 4 * count
        return struct.unpack_from(f"{self.order}{count}I", self.content, self.position - 4 * count)

    def element(self) -> memoryview:
        """The next run of plain numbers or characters."""
        (first,) = self.words(1)
        is_small = first > 0xFFFF  # then its length shares a word with its type
        kind, length = (first & 0xFFFF, first >> 16) if is_small else (first, *self.words(1))
        start = self.position
        self.position += 4 if is_small else length + -length % 8
        if kind not in PLAIN_TYPES or start + length > len(self.content):
            raise ValueError("an element has a wrong type or length")
        return memoryview(self.content)[start : start + length]

    def integers(self) -> tuple[int, ...]:
        return tuple(np.frombuffer(self.element(), f"{self.order}u4").tolist())

    def header(self) -> tuple[int, tuple[int, ...], str] | None:
        """The flags, shape and name of the next array; None for an empty one, which has none."""
        kind, length = self.words(2)
        if kind != MATRIX:
            raise ValueError("an array was expected")
        if not length:
            return None
        flags = self.words(4)[2]
        shape = () if flags & 0xFF == OPAQUE else self.integers()
        return flags, shape, str(self.element(), "latin-1")


class Variable:
    """The one that starts where ``file`` stands. Only its start is unpacked until ``load`` is called."""

    def __init__(self, opened: Opened, file: IO[bytes], file_header: bytes) -> None:
        self.opened, self.file, self.file_header, self.start = opened, file, file_header, file.tell()
        self.order = "<" if file_header.endswith(b"IM") else ">"
        kind, length = _Cursor(file.read(TAG_BYTES), self.order).words(2)
        self.is_compressed, self.end = kind == COMPRESSED, file.tell() + length
        start = self._unpacked(START_BYTES, min(self.end, self.start + 64 * START_BYTES))
        self.n_bytes = TAG_BYTES + _Cursor(start, self.order).words(2)[1]
        flags, self.shape, self.name = _Cursor(start, self.order).header() or (0, (), "")
        self.is_numbers, self.is_object = SPARSE <= flags & 0xFF < FUNCTION, flags & 0xFF >= FUNCTION

    def load(self) -> Any:
        check_bytes(f"{self.name} in {self.opened.path}", self.n_bytes, MAX_VARIABLE_BYTES, "a variable before v7.3")
        self.opened.count_values(self.name, (self.n_bytes // 8,))
        content = self.file_header + self._unpacked(self.n_bytes + START_BYTES, self.end)
        if self.is_compressed and len(content) == FILE_HEADER_BYTES + self.n_bytes + START_BYTES:
            raise ValueError(f"{self.name} unpacks past its stated length")
        self._walk(_Cursor(content, self.order, FILE_HEADER_BYTES))
        value = loadmat(io.BytesIO(content), variable_names=[self.name])[self.name]
        if not sparse.issparse(value):
            return value
        value.check_format(full_check=True)  # toarray checks no bounds
        if not value.nnz and value.indptr.any():  # nor does that, where there are no values
            raise ValueError("a sparse matrix points past its end")
        return value.toarray()

    def _unpacked(self, most: int, end: int) -> bytes:
        self.file.seek(self.start + TAG_BYTES * self.is_compressed)
        stored = self.file.read(end - self.file.tell())
        return zlib.decompressobj().decompress(stored, most) if self.is_compressed else stored

    def _walk(self, cursor: _Cursor) -> None:
        if (header := cursor.header()) is None:
            return
        flags, shape, _ = header
        kind, n_inside = flags & 0xFF, 0
        if not (kind == OPAQUE or (CELL <= kind < OPAQUE and shape)):
            raise ValueError("an array has no known class, or no shape")
        if kind == CHAR:  # with no characters stored, SciPy fills the shape with blanks
            self.opened.count_values(self.name, shape)
        n_elements = {CELL: 0, STRUCT: 0, OBJECT: 1, CHAR: 1, FUNCTION: 0, OPAQUE: 2}.get(kind)
        if n_elements is None:
            n_elements = (3 if kind == SPARSE else 1) + bool(flags & COMPLEX_FLAG)
        for _ in range(n_elements):
            cursor.element()
        if kind in (STRUCT, OBJECT):
            (name_bytes,) = cursor.integers()
            n_inside = math.prod(shape) * (len(cursor.element()) // name_bytes)
            self.opened.count_pieces(n_inside or math.prod(shape), "cells and fields")
        elif kind in (CELL, FUNCTION, OPAQUE):
            n_inside = math.prod(shape) if kind == CELL else 1
            self.opened.count_pieces(n_inside, "cells and fields")
        for _ in range(n_inside):
            self._walk(cursor)


def variables(opened: Opened, file: IO[bytes]) -> Iterator[Variable]:
    file_header, n_bytes = file.read(FILE_HEADER_BYTES), opened.path.stat().st_size
    if file_header[-4:] not in (b"\x00\x01IM", b"\x01\x00MI"):
        raise ValueError("it does not start as MATLAB's v5 to v7 do")
    while file.tell() < n_bytes:
        variable = Variable(opened, file, file_header)
        if variable.end > n_bytes:
            raise ValueError(f"it ends inside {variable.name}")
        if variable.name:  # the one without holds the insides of objects
            yield variable
        file.seek(variable.end)
