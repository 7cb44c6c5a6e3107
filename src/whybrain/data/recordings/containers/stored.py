"""What the readers of every container share: an array that is read on demand, and the limits on reading."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from whybrain.core import Array, InputError

MAX_VALUES = 500_000_000  # of one array: 4 GB as float64
MAX_VALUES_A_FILE = 2 * MAX_VALUES
MAX_PIECES = 1_000_000  # MATLAB's cells and fields, or HDF5's chunks: each takes some kB, however little it holds


@dataclass(frozen=True)
class Stored:
    """One array of a file. Reading one that is ``unreadable`` raises the reason."""

    shape: tuple[int, ...]
    kind: Literal["numbers", "text", "unreadable"]
    read: Callable[[], Array]
    dims: tuple[str, ...] = ()  # netCDF's names for the axes

    @property
    def is_matrix(self) -> bool:
        return sum(length > 1 for length in self.shape) > 1


@dataclass(frozen=True)
class Container:
    path: Path
    arrays: Mapping[str, Stored]  # by path inside the file, such as "struct/field"
    attributes: Mapping[str, Any] = field(default_factory=dict)  # HDF5's, named in the same way

    def pick(self, key: str | None, candidates: Sequence[str], usual: Sequence[str], setting: str) -> str:
        """The array that ``key`` names, or the only candidate in the struct or group that it names.

        With no key: the only candidate, or the only one that has a ``usual`` name.
        """
        if key is not None:
            key = key.strip("/")
            exact = [name for name in self.arrays if key in (name, name.replace("/", "."))]
            exact = exact or [name for name in self.arrays if name.endswith(f"/{key}")]
            candidates = exact or [name for name in candidates if name.startswith(f"{key}/")]
        if len(candidates) > 1:
            candidates = [name for name in candidates if name.lower() in usual]
        if len(candidates) != 1:
            problem = "does not hold just one array to read" if key is None else f"has no single array {key!r}"
            raise InputError(f"{self.path} {problem}. Choose with {setting}=NAME from:\n{self.contents()}")
        return candidates[0]

    def contents(self, most: int = 40) -> str:
        """The arrays with their shapes, for a message."""
        lines = [
            f"  {name}: {stored.shape}" + ("" if stored.kind == "numbers" else f", {stored.kind}")
            for name, stored in self.arrays.items()
        ]
        rest = [f"  and {len(lines) - most} more"] if len(lines) > most else []
        return "\n".join(lines[:most] + rest) or "  (no arrays)"


@dataclass
class Opened:
    """A file that is being read, and how much has been unpacked from it so far."""

    path: Path
    n_values: int = 0
    n_pieces: int = 0

    def stored(self, name: str, shape: tuple[int, ...], dtype: Any, load: Callable[[], Any]) -> Stored:
        def read() -> Array:
            self.count_values(name, shape, np.dtype(dtype).itemsize)
            with explained(self.path):
                values = np.asarray(load())
                return np.strings.decode(values, "utf-8") if values.dtype.kind == "S" else values

        kind = np.dtype(dtype).kind
        if kind not in "biufSU":
            return self.unreadable(name, shape, f"holds values of type {dtype}", "Save plain numbers or text")
        return Stored(shape, "text" if kind in "SU" else "numbers", read)

    def unreadable(self, name: str, shape: tuple[int, ...], cause: str, fix: str) -> Stored:
        def refuse() -> Array:
            raise InputError(f"{name} in {self.path} {cause}. {fix}.")

        return Stored(shape, "unreadable", refuse)

    def count_values(self, name: str, shape: tuple[int, ...], item_bytes: int = 8) -> None:
        self.n_values += check_size(f"{name} in {self.path}", shape, item_bytes)
        if self.n_values > MAX_VALUES_A_FILE:
            raise self._too_much(f"{MAX_VALUES_A_FILE:,} values")

    def count_pieces(self, n_pieces: int, called: str) -> None:
        self.n_pieces += n_pieces
        if self.n_pieces > MAX_PIECES:
            raise self._too_much(f"{MAX_PIECES:,} {called}")

    def _too_much(self, limit: str) -> InputError:
        return InputError(
            f"{self.path} would unpack past the limit of {limit} a file. Save only what is needed, as plain arrays."
        )


def check_size(what: str, shape: tuple[int, ...], item_bytes: int = 8) -> int:
    """How many values an array counts as, which must be within the limit. Long text counts as several."""
    n_values = abs(math.prod(shape)) * max(1, item_bytes // 8)
    if n_values > MAX_VALUES:
        raise InputError(
            f"{what} has shape {shape}, past the limit of {MAX_VALUES:,} values (4 GB) an array. "
            "Keep fewer units, average over repeats or time, or split it by region."
        )
    return n_values


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Put down to the file whatever goes wrong inside: the libraries fail in many ways on a cut or foreign one."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"There is not enough memory to read {path}. Save only what is needed.") from error
    except Exception as error:
        raise InputError(
            f"Cannot read {path} ({str(error).rstrip('.')}). It may be cut short, or not a {path.suffix} "
            "file. Copy or save it again."
        ) from error
