"""From a path, an array or a DataFrame to ``Measurements``, by way of the right reader."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from whybrain.core import Array, InputError, listed
from whybrain.data.recordings import containers, sheets, tabular
from whybrain.data.recordings.containers import Container, check_size, explained, open_container
from whybrain.data.recordings.containers.matlab import with_repeats_padded
from whybrain.data.recordings.descriptors import as_array, as_text, digest, has_role, named_for
from whybrain.data.recordings.nwb import nwb_responses
from whybrain.data.recordings.reading import Measurements, Reading
from whybrain.data.recordings.rsatoolbox import is_rsatoolbox, read_rsatoolbox

MAX_HASHED_BYTES = 2**31  # of a longer file, such as NWB with raw traces, only what is read is hashed
USUAL_KEYS = {"responses": ("responses",), "rdms": ("rdms", "rdm")}
# Brain-Score's names for the axes, and other usual ones.
NETCDF_AXES = {
    "stimulus": "stimuli",
    "trial": "stimuli",
    "unit": "units",
    "repeat": "repeats",
    "subject": "subjects",
}


def measure(given: Any, key: str | None, setting: str, name: str, reading: Reading) -> Measurements:
    """Read what was given as ``setting`` ("responses" or "rdms"). ``name`` stands in for a path."""
    if isinstance(given, pd.DataFrame | pd.Series):
        measured = _from_table(pd.DataFrame(given), name, setting, reading)
    elif not isinstance(given, str | Path):
        measured = Measurements(name, as_array(given, name))
        check_size(name, measured.values.shape)
    elif (path := existing(given)).suffix.lower() in sheets.SUFFIXES:
        measured = _from_table(path, path.name, setting, reading)
    else:
        with open_container(path) as container:
            measured = _from_container(container, key, setting, reading)
    if not measured.values.size or not measured.values.ndim:
        raise InputError(f"{measured.source} has shape {measured.values.shape}, and so holds no {setting}.")
    if not (isinstance(given, str | Path) and hash_file(path, reading)):
        reading.hashes[measured.source] = digest(measured.values)
    return measured


def existing(given: str | Path) -> Path:
    """The path of a file in a format that can be read."""
    path = Path(given).expanduser()
    if not path.is_file():
        problem = "is a folder. Give a file, or a pattern such as 'folder/*.npy'" if path.is_dir() else "does not exist"
        raise InputError(f"{given} {problem}.")
    if path.suffix.lower() not in (known := (*containers.SUFFIXES, *sheets.SUFFIXES)):
        pickled = path.suffix.lower() in (".pkl", ".pickle", ".p", ".pt", ".pth", ".joblib")
        why = "is a pickle, which could run code and is never opened" if pickled else "is not in a known format"
        raise InputError(f"{given} {why}. Save it as one of: {listed(known, most=20)}.")
    return path


def hash_file(path: Path, reading: Reading) -> bool:
    """Record the file's SHA-256, unless it is too long."""
    if str(path) not in reading.hashes and path.stat().st_size <= MAX_HASHED_BYTES:
        with path.open("rb") as file:
            reading.hashes[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return str(path) in reading.hashes


def _from_table(given: Path | pd.DataFrame, name: str, setting: str, reading: Reading) -> Measurements:
    sheet = sheets.open_sheet(given, name, reading)
    return tabular.sheet_rdms(sheet, name, reading) if setting == "rdms" else tabular.sheet_responses(sheet, reading)


def _from_container(container: Container, key: str | None, setting: str, reading: Reading) -> Measurements:
    path = container.path
    with explained(path):  # a file may claim a format and lack its parts
        if is_rsatoolbox(container):
            return read_rsatoolbox(container, setting)
        if "nwb_version" in container.attributes and setting == "responses":
            return nwb_responses(container, key, reading)
    if setting == "responses":
        container = with_repeats_padded(container, len(reading.ids or reading.stimuli))
    arrays = container.arrays
    numbers = [name for name, stored in arrays.items() if stored.kind != "text" and stored.shape]
    matrices = [name for name in numbers if arrays[name].is_matrix]
    vectors = [name for name in numbers if name not in matrices and not has_role(name)]
    candidates = matrices if matrices and key is None else [*matrices, *vectors] or numbers or [*arrays]
    if key is not None and any(name.startswith(f"{key}/") for name in matrices):
        candidates = matrices
    name = container.pick(key, candidates, USUAL_KEYS[setting], "recording.key")
    source = str(path) if len(candidates) == 1 and key is None else f"{name} in {path}"
    values = arrays[name].read()
    if arrays[name].kind == "text":
        raise InputError(f"{source} is text. Choose numbers with recording.key from:\n{container.contents()}")
    values = as_array(values, source)
    measured = _with_descriptors(
        Measurements(source, values, title=f"{name} {path.name}".removeprefix("the array ")), name, container
    )
    return _from_netcdf(measured, name, container) if len(arrays[name].dims) == values.ndim > 1 else measured


def _with_descriptors(measured: Measurements, name: str, container: Container) -> Measurements:
    """Add the vectors and single values that go with the array: those in its own struct or group or above
    it, and those in a group such as "meta" that has no matrix of its own to describe."""

    def folder(path: str) -> str:
        return path[: path.rfind("/") + 1]

    taken = {folder(other) for other, stored in container.arrays.items() if stored.is_matrix}
    loose = {
        other: np.array(as_text(values))
        for other, values in container.attributes.items()
        if f"{name}/".startswith(folder(other)) and np.ndim(values) == 1 < len(values)
        if all(isinstance(value, str | bytes) for value in values) or has_role(other)
    }
    hidden: list[Callable[[], Array]] = []
    for other, stored in container.arrays.items():
        length = math.prod(stored.shape)
        if other == name or stored.is_matrix or not 0 < length <= measured.values.size:
            continue
        if folder(other) in taken and not name.startswith(folder(other)):
            continue
        if stored.kind != "unreadable":
            loose[other] = stored.read().ravel()
        elif named_for("stimulus", [other]) or named_for("row", [other]):
            hidden.insert(0, stored.read)
        elif stored.shape and length in measured.values.shape and not has_role(other):
            hidden.append(stored.read)
    return replace(measured, loose=loose, read_hidden_ids=next(iter(hidden), None))


def _from_netcdf(measured: Measurements, name: str, container: Container) -> Measurements:
    """Named dimensions say which axis is which, and which of them each coordinate describes."""
    axis_of = {}
    for dim in container.arrays[name].dims:
        roles = [axis for role, axis in NETCDF_AXES.items() if named_for(role, [dim])]
        axis_of[dim] = "times" if dim.startswith("time") else next(iter(roles), None)
    axes = tuple(filter(None, axis_of.values()))
    if len(set(axes)) < measured.values.ndim or not {"stimuli", "units"} <= set(axes):
        return measured

    def along(axis: str) -> dict[str, Array]:
        dims = {own: container.arrays[own].dims for own in measured.loose if own in container.arrays}
        return {own: measured.loose[own] for own in dims if [axis_of.get(dim) for dim in dims[own]] == [axis]}

    about_times = along("times")
    edges = [about_times[own] for own in ("time_bin_start", "time_bin_end") if own in about_times]
    times = np.stack(edges, axis=1) if edges else next(iter(about_times.values()), None)
    return Measurements(
        measured.source,
        measured.values,
        axes,
        along("stimuli"),
        along("units"),
        along("subjects"),
        times,
        are_trials=True,
    )
