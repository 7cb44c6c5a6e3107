"""Range coding of one level's symbols. Those that share a scale go to constriction together."""

import zlib
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from constriction import stream

from whybrain.codec.container import Chunk
from whybrain.core import Array, InputError
from whybrain.models.vae.posteriors import LARGEST_SYMBOL, code_length, step_probability

ALPHABET = np.arange(-LARGEST_SYMBOL, LARGEST_SYMBOL + 1, dtype=np.float64)
MISMATCH = (
    "The file is whole, but did not decode to the latents that were written, so no picture was made. Use the "
    "version of whybrain that wrote it, and please report this."
)


class LevelWriter:
    def __init__(self, scales: Array) -> None:
        self.scales, self.coder, self.checksum = scales, stream.queue.RangeEncoder(), 0
        self.nats = 0.0  # by the prior itself, not by the coder's table of it

    def write(self, symbols: Array, rungs: Array) -> None:
        """``rungs`` index ``scales``."""
        for rung, places in _groups(rungs):
            scale, entries = self.scales[rung], symbols.take(places) + LARGEST_SYMBOL
            self.coder.encode(entries, _model(scale))
            self.nats += _code_lengths(scale).take(entries).sum()
        self.checksum = zlib.crc32(symbols.astype("<i2").tobytes(), self.checksum)

    def finish(self) -> Chunk:
        return Chunk(self.coder.get_compressed().astype("<u4").tobytes(), self.checksum)


class LevelReader:
    def __init__(self, scales: Array, chunk: Chunk) -> None:
        self.scales, self.chunk, self.checksum = scales, chunk, 0
        self.coder = stream.queue.RangeDecoder(np.frombuffer(chunk.words, "<u4").astype(np.uint32))

    def read(self, rungs: Array) -> Array:
        symbols = np.empty(len(rungs), np.int32)
        try:
            for rung, places in _groups(rungs):
                symbols[places] = self.coder.decode(_model(self.scales[rung]), len(places)) - LARGEST_SYMBOL
        except AssertionError as error:  # constriction's word for bits that no symbols could have made
            raise InputError(MISMATCH) from error
        self.checksum = zlib.crc32(symbols.astype("<i2").tobytes(), self.checksum)
        return symbols

    def finish(self) -> None:
        if self.checksum != self.chunk.symbols_checksum:
            raise InputError(MISMATCH)


def _groups(rungs: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(rungs, kind="stable")
    starts = np.searchsorted(rungs, np.arange(rungs[order[-1]] + 2, dtype=rungs.dtype), sorter=order)
    return ((rung, order[start:stop]) for rung, (start, stop) in enumerate(pairwise(starts)) if start < stop)


@cache
def _model(scale: float) -> stream.model.Categorical:
    return stream.model.Categorical(step_probability(ALPHABET, scale, np).clip(0), perfect=False)


@cache
def _code_lengths(scale: float) -> Array:
    return code_length(torch.from_numpy(ALPHABET), torch.tensor(scale)).numpy()
