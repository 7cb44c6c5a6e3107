"""The layouts that responses and RDMs have in tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whybrain.core import Array, InputError, listed
from whybrain.data.numerals import is_text, readings
from whybrain.data.recordings.containers import check_size
from whybrain.data.recordings.descriptors import Descriptors, as_text, named_for, numbered
from whybrain.data.recordings.rdms import refuse_repeated
from whybrain.data.recordings.reading import Measurements, Reading
from whybrain.data.recordings.sheets import INDEX, Sheet, only_count


def _header_is_ids(sheet: Sheet, reading: Reading) -> bool:
    if not sheet.header:
        return False
    if all(map(readings, sheet.header)) and not reading.find("unit", sheet.descriptors):
        return reading.stimuli.are_all_in(sheet.header)
    return reading.stimuli.share(sheet.header) >= 0.5


def sheet_responses(sheet: Sheet, reading: Reading) -> Measurements:
    """Stimuli as rows or as columns, one trial a row, or one number a row."""
    source, values, descriptors = sheet.source, sheet.values, sheet.descriptors
    header = {"unit": np.array(sheet.header)} if sheet.header else {}
    by_rows = Measurements(source, values, ("stimuli", "units"), descriptors, header)
    id_name = reading.id_name(descriptors)
    name = reading.find("response", descriptors)
    if name and (not values.size or (reading.find("unit", descriptors) and not _header_is_ids(sheet, reading))):
        return replace(by_rows, values=_column(descriptors, name, source), about_others={})
    if not values.size:
        raise InputError(f"{source} has no columns of responses, only: {listed(descriptors)}.")

    count = len(reading.ids or reading.stimuli)
    in_rows = id_name is not None and reading.stimuli.share(as_text(descriptors[id_name])) >= 0.5
    in_columns = _header_is_ids(sheet, reading)
    if reading.axes:
        in_rows = reading.named_axes(values.shape, source, ("stimuli", "units"))[0] == "stimuli"
    elif in_rows and (id_name != INDEX or is_text(as_text(descriptors[INDEX]))):
        in_rows = True
    elif in_columns and is_text(sheet.header or ()):
        in_rows = False
    elif in_rows == in_columns:
        if id_name is not None and not in_rows and (values.shape[1] != count or named_for("stimulus", [id_name])):
            in_rows = True  # its ids fit no image, which is reported when they are looked up
        elif values.shape.count(count) == 1:
            in_rows = len(values) == count
        else:
            return replace(by_rows, axes=None, about_stimuli={}, loose=descriptors)  # reported with the fix
    if in_rows:
        if sheet.header:
            reading.notes.append(f"These columns of {source} were read as units: {listed(sheet.header, most=8)}.")
        return by_rows
    return _by_columns(sheet, reading)


def _by_columns(sheet: Sheet, reading: Reading) -> Measurements:
    about_units = dict(sheet.descriptors)
    name = reading.find("unit", about_units) or next(iter(about_units), None)
    if name and not any(reading.find(role, [name]) for role in ("subject", "region", "repeat")):
        about_units["unit"] = about_units.pop(name)
    header = {"stimulus": np.array(sheet.header)} if sheet.header else {}
    identity = [
        as_text(about_units[own]) for role in ("unit", "subject", "region") if (own := reading.find(role, about_units))
    ]
    if "unit" in about_units and len(set(zip(*identity, strict=True))) < len(sheet.values):
        # A unit has a row for each repeat: make that one number a row.
        n_rows, n_columns = sheet.values.shape
        rows = {own: np.repeat(each, n_columns) for own, each in about_units.items()}
        rows["stimulus"] = np.tile(sheet.header or reading.ids or reading.stimuli.names, n_rows)
        return Measurements(sheet.source, sheet.values.reshape(-1, 1), ("stimuli", "units"), rows)
    return Measurements(sheet.source, sheet.values, ("units", "stimuli"), header, about_units)


def sheet_rdms(sheet: Sheet, title: str, reading: Reading) -> Measurements:
    """One square matrix, condensed vectors as rows or columns, or one pair a row."""
    source, values, descriptors = sheet.source, sheet.values, sheet.descriptors
    first, second = (reading.find(role, descriptors) for role in ("stimulus1", "stimulus2"))
    if first and second:
        return _from_pairs(sheet, first, second, reading)
    if not values.size and (name := reading.find("distance", descriptors)):
        return Measurements(source, _column(descriptors, name, source)[:, 0], title=name)
    id_name = reading.id_name(descriptors)
    row_ids = as_text(descriptors[id_name]) if id_name else None
    if len(values) != values.shape[1] and not (_header_is_ids(sheet, reading) and row_ids):
        subjects = {"subject": np.array(sheet.header)} if sheet.header and len(values) > values.shape[1] else {}
        return Measurements(source, values, loose={**subjects, **descriptors}, title=title)
    header = sheet.header
    if header and row_ids and only_count(header) != only_count(row_ids):  # the names hold for both
        row_ids, header = (row_ids, None) if only_count(header) else (None, header)
    if header and row_ids and not reading.ignore_ids and reading.ids is None:
        rows, columns = (reading.stimuli.locate(ids, source) for ids in (row_ids, header))
        for positions in (rows, columns):
            refuse_repeated(positions, source, reading)
        if lone := [reading.stimuli.names[position] for position in np.setxor1d(rows, columns)]:
            raise InputError(f"In {source}, these stimuli have a row or a column, but not both: {listed(lone)}.")
        values = values[:, np.argsort(columns)[np.searchsorted(np.sort(columns), rows)]]
    about = descriptors if row_ids or not header else {**descriptors, "stimulus": np.array(header)}
    return Measurements(source, values, ("stimuli", "stimuli"), about, title=title)


def _from_pairs(sheet: Sheet, first: str, second: str, reading: Reading) -> Measurements:
    source, descriptors = sheet.source, sheet.descriptors
    name = reading.find("distance", descriptors) or reading.find("response", descriptors)
    if name is None and sheet.values.shape[1] != 1:
        raise InputError(f"Name the column of distances in {source} with recording.columns.distance=NAME.")
    distances = (_column(descriptors, name, source) if name else sheet.values)[:, 0]
    ids = as_text(descriptors[first]) + as_text(descriptors[second])
    present, ends = np.unique(reading.stimuli.locate(ids, source), return_inverse=True)
    roles = (reading.find(role, descriptors) for role in ("region", "subject", "time", "session", "run", "repeat"))
    kinds = list(dict.fromkeys([*filter(None, roles), *(own for own in descriptors if own in reading.where)]))
    keys = list(zip(*(as_text(descriptors[own]) for own in kinds), strict=True)) or [()] * len(distances)
    distinct, rdm = numbered(keys)
    cells = pd.MultiIndex.from_arrays([rdm, *ends.reshape(2, -1)])
    if (doubled := np.flatnonzero(cells.duplicated())).size:
        pair = f"{ids[doubled[0]]} and {ids[len(distances) + doubled[0]]}"
        raise InputError(f"{source} has the pair {pair} twice. Add a column of subjects or repeats, or average.")
    check_size(source, shape := (len(distinct), len(present), len(present)))
    values = np.full(shape, np.nan)
    values[tuple(map(cells.get_level_values, range(3)))] = distances
    about = {own: np.array([key[position] for key in distinct]) for position, own in enumerate(kinds)}
    if not reading.find("subject", about):
        about["subject"] = np.array([""])
    names = np.array(reading.stimuli.names)[present]
    id_column = reading.columns.get("stimulus", "stimulus")
    about_stimuli = {id_column: names} | {own: names for own in (first, second, name) if own}
    return Measurements(source, values, ("subjects", "stimuli", "stimuli"), about_stimuli, about, title=name or "")


def _column(descriptors: Descriptors, name: str, source: str) -> Array:
    try:
        return descriptors[name].astype(float)[:, None]
    except ValueError as error:
        raise InputError(f"Column {name!r} of {source} must hold numbers: {error}.") from error
