"""HDF5, with netCDF's conventions for axes, text, and missing and packed values."""

import math
from dataclasses import replace

import h5py
import numpy as np

from whybrain.core import Array, InputError
from whybrain.data.recordings.containers.stored import Container, Opened, Stored, check_size

NETCDF_FILL = 9.969209968386869e36  # stands for a missing float where no _FillValue is named
STRING_BYTES = 64  # about what Python needs for one


def hdf5_container(opened: Opened, file: h5py.File) -> Container:
    arrays, attributes = {}, {}

    def visit(name: str, item: h5py.HLObject) -> None:
        attributes.update({f"{name}/{key}".lstrip("/"): value for key, value in item.attrs.items()})
        if isinstance(item, h5py.Dataset) and not _is_bare_dimension(item):
            if is_elsewhere(item):
                arrays[name] = dataset_array(opened, name, item)
            elif item.shape is not None:
                stored = dataset_array(opened, name, item)
                dims = [axis[0].name for axis in item.dims if len(axis)] or [item.name] * item.is_scale
                arrays[name] = replace(stored, dims=tuple(dim.rpartition("/")[2] for dim in dims[: len(stored.shape)]))

    visit("", file)
    file.visititems(visit)  # which passes over links
    return Container(opened.path, arrays, attributes)


def is_elsewhere(dataset: h5py.Dataset) -> bool:
    return bool(dataset.external) or dataset.is_virtual


def dataset_array(opened: Opened, name: str, dataset: h5py.Dataset) -> Stored:
    def load() -> Array:
        return _unpacked(read_dataset(opened, name, dataset), dataset.attrs)

    def load_strings() -> Array:
        strings = np.asarray(read_dataset(opened, name, dataset), dtype=object)
        opened.count_values(name, strings.shape, 4 * max(map(len, strings.flat), default=0))  # all as wide as that
        return strings.astype("S")

    if is_elsewhere(dataset):
        return opened.unreadable(name, dataset.shape, "is kept in other files", "Save it in this one")
    if dataset.dtype == "S1" and dataset.ndim == 2:  # netCDF's text: a row of characters for each string
        joined = f"S{dataset.shape[1]}"
        return opened.stored(name, dataset.shape[:1], joined, lambda: load().view(joined)[:, 0])
    if h5py.check_string_dtype(dataset.dtype) and dataset.dtype.hasobject:
        return opened.stored(name, dataset.shape, f"S{STRING_BYTES}", load_strings)
    return opened.stored(name, dataset.shape, dataset.dtype, load)


def read_dataset(opened: Opened, name: str, dataset: h5py.Dataset) -> Array:
    """HDF5 unpacks a whole chunk at a time, and to any length, whatever the shape of the data set."""
    if dataset.chunks:
        check_size(f"A chunk of {name} in {opened.path}", dataset.chunks, dataset.dtype.itemsize)
        n_chunks = math.prod(-(-length // step) for length, step in zip(dataset.shape, dataset.chunks, strict=True))
        opened.count_pieces(n_chunks, "chunks")
        layout = dataset.id.get_create_plist()
        filters = [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]
        room = n_chunks * (2 * math.prod(dataset.chunks) * dataset.dtype.itemsize + 1024)
        if filters and (len(set(filters)) < len(filters) or dataset.id.get_storage_size() > room):
            raise InputError(f"{name} in {opened.path} would unpack past its own shape, so it is damaged.")
    return dataset[()]


def _unpacked(values: Array, attributes: h5py.AttributeManager) -> Array:
    if values.dtype.kind not in "iuf":
        return values
    marks = [mark for key in ("_FillValue", "missing_value") for mark in np.ravel(attributes.get(key, []))]
    marks = [mark for mark in marks if isinstance(mark, np.number)]
    if values.dtype.kind == "f" and values.itemsize > 2:
        marks = [values.dtype.type(mark) for mark in (*marks, NETCDF_FILL)]
    if marks and (missing := np.isin(values, marks)).any():
        values = np.where(missing, np.nan, values)
    if "scale_factor" in attributes or "add_offset" in attributes:
        scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
        values = values.astype(np.promote_types(values.dtype, np.float32)) * scale + offset
    return values


def _is_bare_dimension(dataset: h5py.Dataset) -> bool:
    return "not a netCDF variable" in str(dataset.attrs.get("NAME", ""))
