"""The bytes of a .wbz file. docs/formats.md lays them out."""

import math
import struct
import zlib
from dataclasses import astuple, dataclass
from typing import NamedTuple

from whybrain.core import InputError
from whybrain.data.images import MAX_PIXELS

MAGIC, FORMAT = b"WBZ", 1
HEADER = struct.Struct("<3sB4sHHBBB")
CHUNK_HEAD, CHECKSUM = struct.Struct("<II"), struct.Struct("<I")
CHUNK_OVERHEAD = CHUNK_HEAD.size + CHECKSUM.size
LONGEST_SIDE = 2**16 - 1
TILE_PX = 1024
WORD_BYTES = 4


@dataclass(frozen=True)
class Header:
    model: bytes  # the start of the model's hash
    height: int
    width: int
    n_channels: int
    quality: int
    n_levels: int  # in this file

    def __post_init__(self) -> None:
        sides = self.height, self.width
        if not (min(sides) > 0 and max(sides) <= LONGEST_SIDE and math.prod(sides) <= MAX_PIXELS):
            raise InputError(
                f"An image of {self.width:,} x {self.height:,} px is past the limits of a .wbz file: 1 to "
                f"{LONGEST_SIDE:,} px a side, and {MAX_PIXELS:,} px in all."
            )

    @property
    def tiles(self) -> list[tuple[slice, slice]]:
        """Rows and columns of the parts that are coded on their own, which bounds memory."""
        rows, columns = (
            [slice(start, min(start + TILE_PX, side)) for start in range(0, side, TILE_PX)]
            for side in (self.height, self.width)
        )
        return [(row, column) for row in rows for column in columns]


class Chunk(NamedTuple):
    """One level of one tile."""

    words: bytes  # from the range coder
    symbols_checksum: int


def write(header: Header, tiles: list[list[Chunk]]) -> bytes:
    """Level by level, so that the start of a file holds the whole image's upper levels."""
    parts = [HEADER.pack(MAGIC, FORMAT, *astuple(header))]
    checksum = zlib.crc32(parts[0])
    for level in zip(*tiles, strict=True):
        for chunk in level:
            body = CHUNK_HEAD.pack(len(chunk.words) // WORD_BYTES, chunk.symbols_checksum) + chunk.words
            checksum = zlib.crc32(body, checksum)
            parts += [body, CHECKSUM.pack(checksum)]
    return b"".join(parts)


def read(content: bytes, n_levels: int | None = None) -> tuple[Header, list[list[Chunk]]]:
    """Each tile's first ``n_levels`` chunks, or all of them, checked."""
    if not content.startswith(MAGIC):
        raise InputError("This is not a whybrain compressed file: it does not start with WBZ.")
    if len(content) < HEADER.size:
        raise InputError("The file is cut short within its header. Copy it again.")
    _, version, *fields = HEADER.unpack_from(content)
    if version != FORMAT:
        raise InputError(f"The file has format {version}, so it is damaged or from a newer whybrain. Try upgrading.")
    header = Header(*fields)
    if header.n_channels not in (1, 3) or not header.n_levels:
        raise InputError("The file's header is damaged. Copy it again.")
    tiles: list[list[Chunk]] = [[] for _ in header.tiles]
    start, checksum = HEADER.size, zlib.crc32(content[: HEADER.size])
    for level in range(min(n_levels or header.n_levels, header.n_levels)):
        for chunks in tiles:
            try:
                n_words, symbols_checksum = CHUNK_HEAD.unpack_from(content, start)
                end = start + CHUNK_HEAD.size + WORD_BYTES * n_words
                checksum, (stored,) = zlib.crc32(content[start:end], checksum), CHECKSUM.unpack_from(content, end)
            except struct.error:
                raise _unreadable("cut short, or damaged,", level) from None
            if checksum != stored:
                raise _unreadable("damaged", level)
            chunks.append(Chunk(content[start + CHUNK_HEAD.size : end], symbols_checksum))
            start = end + CHECKSUM.size
    if len(tiles[0]) == header.n_levels and start != len(content):
        raise InputError(f"The file is damaged: {len(content) - start:,} bytes follow its last level. Copy it again.")
    return header, tiles


def _unreadable(fault: str, n_good_levels: int) -> InputError:
    rescue = f", or ask for only the levels before that (--levels {n_good_levels})" if n_good_levels else ""
    return InputError(f"The file is {fault} at level {n_good_levels + 1}. Copy it again{rescue}.")
