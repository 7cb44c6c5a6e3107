"""MATLAB's arrays, structs and cells, laid out alike whichever version saved them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Any

import h5py
import numpy as np
from scipy.io import matlab

from whybrain.core import Array
from whybrain.data.recordings.containers.hdf5 import dataset_array, is_elsewhere, read_dataset
from whybrain.data.recordings.containers.matlab5 import variables
from whybrain.data.recordings.containers.stored import Container, Opened, Stored, check_size


def matlab5_arrays(opened: Opened, file: IO[bytes]) -> Iterator[tuple[str, Stored]]:
    def convert(name: str, value: Any) -> Any:
        if not isinstance(value, np.ndarray) or isinstance(value, matlab.MatlabOpaque | matlab.MatlabFunction):
            return _object(opened, name)
        if value.dtype.names:
            return {part: convert(name, value[part]) for part in value.dtype.names}
        if value.dtype.hasobject:
            return _each(partial(convert, name), value)
        if value.dtype.kind == "U":
            value = np.strings.rstrip(value) if value.size else np.array("")
        return _squeezed(opened.stored(name, value.shape, value.dtype, lambda: value))

    for variable in variables(opened, file):
        if variable.is_numbers:
            yield variable.name, _squeezed(opened.stored(variable.name, variable.shape, float, variable.load))
        else:
            value = convert(variable.name, None if variable.is_object else variable.load())
            yield from _unpack(opened, variable.name, value)


def matlab73_arrays(opened: Opened, file: h5py.File) -> Iterator[tuple[str, Stored]]:
    holders = set()

    def convert(name: str, item: h5py.HLObject) -> Any:
        if "MATLAB_object_decode" in item.attrs or "MATLAB_sparse" in item.attrs:
            return _object(opened, name)
        if "MATLAB_empty" in item.attrs:
            return Stored((), "text", lambda: np.array(""))
        if isinstance(item, h5py.Group) or (h5py.check_ref_dtype(item.dtype) and not is_elsewhere(item)):
            return convert_holder(name, item)
        stored = dataset_array(opened, name, item)
        if np.asarray(item.attrs.get("MATLAB_class", "")).astype(str).item() == "char":
            rows = [row.astype("<u2").tobytes().decode("utf-16-le").rstrip() for row in stored.read().T]
            return _squeezed(Stored((len(rows),), "text", lambda: np.array(rows)))
        # HDF5 holds MATLAB's axes in reverse.
        return _squeezed(Stored(stored.shape[::-1], stored.kind, lambda: stored.read().T))

    def convert_holder(name: str, item: h5py.HLObject) -> Any:
        if item.id in holders:  # MATLAB writes a tree; anything else could double at every level
            raise ValueError(f"{name} holds one cell or struct twice")
        holders.add(item.id)
        is_struct = isinstance(item, h5py.Group)
        opened.count_pieces(len(item) if is_struct else math.prod(item.shape), "cells and fields")
        if is_struct:
            return {part: convert(name, item[part]) for part in _own_members(item)}
        return _each(lambda reference: convert(name, file[reference]), read_dataset(opened, name, item).T)

    for name in _own_members(file):
        if not name.startswith("#"):
            yield from _unpack(opened, name, convert(name, file[name]))


def with_repeats_padded(container: Container, n_stimuli: int) -> Container:
    """A cell with a matrix for each stimulus, which differ only in their number of repeats, as one array."""
    cells: dict[str, list[Stored]] = defaultdict(list)
    for name, stored in container.arrays.items():
        cell, _, position = name.rpartition("/")
        if cell and position == str(len(cells[cell]) + 1):
            cells[cell].append(stored)
    arrays = dict(container.arrays)
    for cell, items in cells.items():
        if len(items) == n_stimuli and (padded := _padded(f"{cell} in {container.path}", items)):
            for number in range(1, n_stimuli + 1):
                del arrays[f"{cell}/{number}"]
            arrays[cell] = padded
    return replace(container, arrays=arrays)


def _padded(what: str, items: list[Stored]) -> Stored | None:
    """(n_items, n_repeats, n_units). Vectors alone are left as they are, since they may be spike times."""
    matrices = [item.shape for item in items if len(item.shape) == 2]
    constant = [axis for axis in (0, 1) if len({shape[axis] for shape in matrices}) == 1]
    if len(constant) != 1 or any(item.kind != "numbers" for item in items):
        return None
    n_units = matrices[0][constant[0]]
    if any(len(item.shape) != 2 and item.shape != (n_units,) for item in items):
        return None
    shape = len(items), max(each[1 - constant[0]] for each in matrices), n_units

    def read() -> Array:
        check_size(what, shape)
        values = np.full(shape, np.nan)
        for row, item in zip(values, items, strict=True):
            repeats = np.atleast_2d(item.read() if constant == [1] else item.read().T)
            row[: len(repeats)] = repeats
        return values

    return Stored(shape, "numbers", read)


def _unpack(opened: Opened, name: str, value: Any) -> Iterator[tuple[str, Stored]]:
    """A struct gives its fields; a cell, one stacked array where its items are alike, or else each item."""
    if isinstance(value, Stored):
        yield name, value
    elif isinstance(value, dict):
        for part in value:
            if not (part == "color" and "RDM" in value):  # how MATLAB's RSA toolbox draws each RDM
                yield from _unpack(opened, f"{name}/{part}", value[part])
    elif value.size == 1:
        yield from _unpack(opened, name, value.item())
    elif len({(item.shape, item.kind) if isinstance(item, Stored) else id(item) for item in value.flat}) == 1:
        first = value.flat[0]
        shape = (*value.squeeze().shape, *first.shape)

        def read() -> Array:
            check_size(f"{name} in {opened.path}", shape)
            items = [item.read() for item in value.flat]
            check_size(f"{name} in {opened.path}", shape, max(item.itemsize for item in items))
            return np.stack(items).reshape(shape)

        yield name, Stored(shape, first.kind, read)
    else:
        for position, item in enumerate(value.ravel(order="F"), start=1):
            yield from _unpack(opened, f"{name}/{position}", item)


def _each(convert: Callable[[Any], Any], items: Array) -> Array:
    converted = np.empty(items.shape, dtype=object)
    for index in np.ndindex(items.shape):
        converted[index] = convert(items[index])
    return converted


def _squeezed(stored: Stored) -> Stored:
    """MATLAB has no vectors or scalars, only matrices with axes of length 1."""
    shape = tuple(length for length in stored.shape if length != 1)
    return Stored(shape, stored.kind, lambda: stored.read().reshape(shape))


def _object(opened: Opened, name: str) -> Stored:
    cause = "is a MATLAB string, table, sparse matrix or object, which only MATLAB can read"
    return opened.unreadable(name, (), cause, "Save it with cellstr, table2array or full")


def _own_members(group: h5py.Group) -> list[str]:
    return [name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)]
