"""The arrays inside NumPy, MATLAB and HDF5 files. Shapes come first, so only what is needed is read.

Nothing here unpickles, and nothing follows a link to another file.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py

from whybrain.core import InputError
from whybrain.data.recordings.containers.hdf5 import hdf5_container
from whybrain.data.recordings.containers.matlab import matlab5_arrays, matlab73_arrays
from whybrain.data.recordings.containers.npy import numpy_arrays
from whybrain.data.recordings.containers.stored import Container, Opened, Stored, check_size, explained

__all__ = ["SUFFIXES", "Container", "Stored", "check_size", "explained", "open_container"]

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nwb")
SUFFIXES = (".npy", ".npz", ".mat", *HDF5_SUFFIXES)


@contextmanager
def open_container(path: Path) -> Iterator[Container]:
    """A file's arrays, which can be read until the block ends."""
    suffix, opened = path.suffix.lower(), Opened(path)
    with ExitStack() as stack:
        with explained(path):
            file = stack.enter_context(path.open("rb"))
            if file.peek().startswith(b"CDF"):
                raise InputError(f"{path} is netCDF 3. Save it as netCDF 4: to_netcdf(path, engine='h5netcdf').")
            if suffix in HDF5_SUFFIXES:
                container = hdf5_container(opened, stack.enter_context(h5py.File(path, locking=False)))
            elif suffix != ".mat":
                container = Container(path, dict(numpy_arrays(opened, file)))
            elif h5py.is_hdf5(path):
                hdf5 = stack.enter_context(h5py.File(path, locking=False))
                container = Container(path, dict(matlab73_arrays(opened, hdf5)))
            else:
                container = Container(path, dict(matlab5_arrays(opened, file)))
        yield container
