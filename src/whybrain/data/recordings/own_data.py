"""A recording from the user's own files or arrays."""

import glob
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from whybrain.core import Array, InputError, RDMs, Recording, Responses, choose, listed
from whybrain.data.image_files import natural_key
from whybrain.data.numerals import is_number
from whybrain.data.recordings import containers
from whybrain.data.recordings.descriptors import ROLES
from whybrain.data.recordings.rdms import Matrices, as_rdms, join_matrices, to_matrices
from whybrain.data.recordings.reading import Reading
from whybrain.data.recordings.responses import Units, as_responses, join_units, to_units
from whybrain.data.recordings.side_files import label_arrays, read_labels, read_vector
from whybrain.data.recordings.sources import measure
from whybrain.data.recordings.stimuli import open_stimuli
from whybrain.data.tables import Decimal

FEWEST_STIMULI = 3

# One file; a list of files, one a subject; or a mapping of region to either.
Files: TypeAlias = Path | list[Path] | dict[str, Path | list[Path] | dict[str, Path]]


def files(
    stimuli: Path | list[Path] | np.ndarray,
    responses: Files | np.ndarray | pd.DataFrame | None = None,
    rdms: Files | np.ndarray | pd.DataFrame | None = None,
    *,
    key: str | list[str] | dict[str, str] | None = None,
    stimuli_key: str | None = None,
    labels: Path | pd.DataFrame | None = None,
    ids: Literal["natural"] | Path | list[str] | None = None,
    axes: str | list[str] | None = None,
    columns: dict[str, str] | None = None,
    units: str | list[str] | None = None,
    where: dict[str, str] | None = None,
    trials: bool = False,
    times: Path | list[float] | None = None,
    window_ms: tuple[float, float] | None = None,
    similarities: bool | None = None,
    symmetrise: bool = False,
    decimal: Decimal | None = None,
    name: str | None = None,
) -> Recording:
    """Join images to responses or RDMs by stimulus id. From Python, any file may be an array or a DataFrame.

    Args:
        stimuli: a folder or zip of images, or a file of arrays.
        responses, rdms: a file; a list or pattern of files, one a subject; or a mapping of region to these.
        key: which array of a file to read; a list or a mapping reads several, each as a region.
        stimuli_key: the same, for ``stimuli``.
        labels: a table of labels to decode.
        ids: the stimulus of each row, as a list or a file; or "natural" to ignore the file's own ids.
        axes: what each axis of an array is, where its shape leaves that open.
        columns: the file's own name for a role, as in ``{"stimulus": "picture"}``.
        units: which columns of a table are units, as names or patterns.
        where: keeps the trials, units or RDMs that have these values.
        trials: each row is a trial, though only some stimuli repeat.
        times: the time of each RDM or bin.
        window_ms: when to count spikes, or which bins to average.
        similarities: the matrices hold similarities, to be turned into distances.
        symmetrise: average the two triangles of each matrix.
        decimal: a table's decimal mark, where its numbers leave that open.
        name: what reports call the recording; by default, its file's name.
    """
    if window_ms is not None and not (len(window_ms) == 2 and window_ms[0] < window_ms[1]):
        raise InputError(f"recording.window_ms is {list(window_ms)}. Give a start and a later end, like [70,170].")
    is_natural = isinstance(ids, str) and ids == "natural"
    reading = Reading(
        open_stimuli(stimuli, stimuli_key),
        ignore_ids=is_natural,
        axes=_words(axes) or None,
        columns={choose("role", role, ROLES): str(column) for role, column in (columns or {}).items()},
        units=_words(units),
        where=where or {},
        trials=trials,
        window_ms=window_ms,
        similarities=similarities,
        symmetrise=symmetrise,
        decimal=decimal,
    )
    if ids is not None and not is_natural:
        listed_ids = read_vector(ids, "ids", lambda text: is_number(text) or reading.stimuli.has(text), reading)
        reading = replace(reading, ids=listed_ids)
    if times is not None:
        listed_times = read_vector(times, "times", is_number, reading)
        if not all(map(is_number, listed_times)):
            raise InputError(f"recording.times must all be numbers, but they are {listed(map(repr, listed_times))}.")
        reading = replace(reading, times=np.array(listed_times, dtype=float))
    given_labels = {} if labels is None else read_labels(labels, reading)

    regions: dict[str, Units | Matrices] = {}
    for setting, given in {"responses": responses, "rdms": rdms}.items():
        for region, part in _read_regions(given, key, setting, reading):
            regions[f"{region} {setting}" if region in regions else region] = part
    measured = [part.positions for part in regions.values()]
    if given_labels and not regions:
        measured = [np.array(sorted(set().union(*given_labels.values())), dtype=int)]
    positions = _shared_stimuli(measured, reading)
    found_labels = label_arrays(given_labels, positions, reading)
    if not regions and not found_labels:
        raise InputError(
            "There are images, but nothing to compare them with. Give recording.responses, recording.rdms or "
            "recording.labels, or keep the images in class folders."
        )
    images = reading.stimuli.images.select(positions.tolist())
    return Recording(
        name or _default_name(responses if rdms is None else rdms),
        tuple(reading.stimuli.names[position] for position in positions),
        images,
        {region: _finished(part, positions) for region, part in regions.items()},
        found_labels,
        tuple(dict.fromkeys(note[0].upper() + note[1:] if note.startswith("the ") else note for note in reading.notes)),
        {"stimuli": images.digest(), **reading.hashes},
    )


def _default_name(given: Any) -> str:
    return Path(given).name if isinstance(given, str | Path) else "your data"


def _words(given: str | list[str] | None) -> tuple[str, ...]:
    return tuple(word.strip() for word in (given.split(",") if isinstance(given, str) else given or ()))


class _Source(NamedTuple):
    region: str  # empty where the user named none, as with subject
    subject: str
    given: Any
    key: str | None


def _sources(given: Any, key: str | list[str] | dict[str, str] | None) -> Iterator[_Source]:
    keys: Mapping[str, str | None] = {"": key} if key is None or isinstance(key, str) else {}
    keys = keys or (key if isinstance(key, Mapping) else {own: own for own in key or ()})
    for region, of_region in given.items() if isinstance(given, Mapping) else [("", given)]:
        for subject, each in _by_subject(of_region).items():
            own_keys = {"": keys[region]} if region and region in keys else keys
            has_keys = isinstance(each, str | Path) and Path(each).suffix.lower() in containers.SUFFIXES
            for part, own_key in own_keys.items() if has_keys else [("", None)]:
                yield _Source(f"{region} {part}".strip(), subject, each, own_key)


def _by_subject(given: Any) -> dict[str, Any]:
    if isinstance(given, str | Path) and "*" in str(given) and not Path(given).exists():
        pattern = glob.escape(str(Path(given).expanduser())).replace("[*]", "*")
        if not (given := sorted(glob.glob(pattern), key=natural_key)):  # noqa: PTH207 (the pattern is absolute)
            raise InputError(f"No file matches {pattern}.")
    if isinstance(given, Mapping):
        return {str(subject): each for subject, each in given.items()}
    if not isinstance(given, list | tuple) or not given or not all(map(_is_one_subject, given)):
        return {"": given}
    paths = [Path(each) for each in given if isinstance(each, str | Path)]
    for names in ([path.stem for path in paths], [path.parent.name for path in paths]):
        if len(set(names)) == len(given):
            return dict(zip(names, given, strict=True))
    if len(set(paths)) < len(paths):
        raise InputError(f"A file is listed twice in {listed(paths)}. Each subject needs its own.")
    return {str(number): each for number, each in enumerate(given, start=1)}


def _is_one_subject(item: Any) -> bool:
    return isinstance(item, str | Path) or getattr(item, "ndim", 0) > 0


def _read_regions(given: Any, key: Any, setting: str, reading: Reading) -> Iterator[tuple[str, Units | Matrices]]:
    """A region is named by the user, or else by the file, or else after the key or the file."""
    parts: dict[str, list[Any]] = defaultdict(list)
    for region, subject, each, own_key in [] if given is None else _sources(given, key):
        stand_in = " of ".join(filter(None, [f"the {setting}", region, subject and f"subject {subject}"]))
        measured = measure(each, own_key, setting, stand_in, reading)
        whole = to_units(measured, reading) if setting == "responses" else to_matrices(measured, reading)
        if subject:
            own = whole.about["subject"]
            whole = replace(whole, about=whole.about.assign(subject=subject + (" " + own if own.nunique() > 1 else "")))
        file_name = Path(each).stem if isinstance(each, str | Path) and not subject else setting
        groups = whole.about.groupby("region", sort=False).indices
        for own_region, members in groups.items():
            names = [region, own_region if len(groups) > 1 or not region else ""]
            parts[" ".join(filter(None, names)) or own_key or file_name].append(whole.select(members))
    if given is not None and not parts:
        raise InputError(f"recording.{setting} is empty. Give a file or an array.")
    for region, of_region in parts.items():
        yield region, (join_units if setting == "responses" else join_matrices)(of_region, region, reading)


def _shared_stimuli(measured: list[Array], reading: Reading) -> Array:
    """The images that every region has data for."""
    everything = np.arange(len(reading.stimuli))
    positions = reduce(np.intersect1d, measured, everything)
    if len(left_out := np.setdiff1d(everything, positions)):
        names = listed((reading.stimuli.names[position] for position in left_out), most=30)
        if len(positions) < FEWEST_STIMULI:
            raise InputError(f"Only {len(positions)} images have data in every region. These lack some: {names}.")
        reading.notes.append(f"{len(left_out)} of {len(everything)} images lack data and were left out: {names}.")
    return positions


def _finished(part: Units | Matrices, positions: Array) -> Responses | RDMs:
    return as_responses(part, positions) if isinstance(part, Units) else as_rdms(part, positions)
