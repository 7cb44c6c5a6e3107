"""From numbers in any layout to (n_stimuli, n_repeats, n_units)."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from whybrain.core import Array, InputError, Responses, listed
from whybrain.data.recordings.containers import check_size
from whybrain.data.recordings.descriptors import (
    ALSO_ABOUT_STIMULI,
    ORDER_ROLES,
    Descriptors,
    as_float,
    as_text,
    last_word,
    numbered,
    take,
)
from whybrain.data.recordings.reading import Measurements, Reading, arranged

AXES = ("stimuli", "repeats", "subjects", "units", "times")
UNIT_ROLES = ("region", "subject", "unit")


@dataclass(frozen=True, eq=False)
class Units:
    """Some units' responses to some of the images."""

    positions: Array  # (n_stimuli,), ascending: which images
    values: Array  # (n_stimuli, n_repeats, n_units)
    about: pd.DataFrame  # (n_units,): region, subject and unit, each empty where unknown

    def select(self, indices: Array) -> "Units":
        return Units(self.positions, take(self.values, indices, axis=2), self.about.iloc[indices])


def to_units(measured: Measurements, reading: Reading) -> Units:
    source = measured.source
    reading.check_names([*measured.about_stimuli, *measured.about_others, *measured.loose], source)
    if measured.values.ndim > 3 and not (measured.axes or reading.axes):
        measured = replace(measured, values=np.atleast_1d(measured.values.squeeze()))
    fitting = {name: each for name, each in measured.loose.items() if each.size in measured.values.shape}
    ids = reading.stimulus_ids(measured, {**measured.about_stimuli, **fitting})
    axes = measured.axes or _find_axes(measured, ids, reading)
    values = _over_time(arranged(as_float(measured.values, source), axes, AXES, source), measured, reading)
    n_rows, n_repeats, n_subjects, n_units = values.shape

    about_rows, about_units = dict(measured.about_stimuli), dict(measured.about_others)
    for own, each in measured.loose.items():
        if each.size in (1, n_units) and any(reading.find(role, [own]) for role in UNIT_ROLES):
            about_units[own] = each
        elif each.size in (n_rows, n_units):
            (about_rows if each.size == n_rows else about_units)[own] = each
    about_units = {name: np.resize(each, n_subjects * n_units) for name, each in about_units.items()}
    units = pd.DataFrame(
        {"region": "", "subject": "", "unit": as_text(np.resize(range(n_units), n_subjects * n_units))}
    )
    for role in UNIT_ROLES:
        if name := reading.find(role, about_units):
            units[role] = as_text(about_units[name])
    if n_subjects > 1:
        name = reading.find("subject", [own for own, each in measured.loose.items() if each.size == n_subjects])
        units["subject"] = np.repeat(as_text(measured.loose[name] if name else range(1, n_subjects + 1)), n_units)

    columns = reading.chosen(about_units, len(units), source)
    rows = reading.chosen(about_rows, n_rows, source)
    if len(rows) < n_rows and (ids is None or len(ids) == n_rows):
        ids = [ids[row] for row in rows] if ids else None
        about_rows, n_rows = {name: each[rows] for name, each in about_rows.items()}, len(rows)
    positions = reading.positions(ids, n_rows, source)
    reading.keep_labels(about_rows, positions)
    values = take(take(values.reshape(len(values), n_repeats, -1), rows), columns, axis=2)
    return _gather_trials(values, positions, about_rows, units.iloc[columns], measured, reading)


def _find_axes(measured: Measurements, ids: Sequence[str] | None, reading: Reading) -> tuple[str, ...]:
    values, source = measured.values, measured.source
    if reading.axes:
        return reading.named_axes(values.shape, source, AXES)
    count = len(ids or reading.stimuli)
    found = [axis for axis, length in enumerate(values.shape) if length == count]
    if not found:
        if ids:
            reading.stimuli.locate(ids, source)
        raise InputError(
            f"{source} has shape {values.shape}, but there are {count} {'ids' if ids else 'images'}: no "
            "axis has one entry for each. Check for missing or extra images, or name the stimulus of each "
            "row with recording.columns.stimulus=NAME or recording.ids=FILE."
        )
    short_to_long = [int(axis) for axis in np.argsort(values.shape, kind="stable") if axis != found[0]]
    names = dict(zip(short_to_long[::-1], ("units", "repeats", "subjects", "times"), strict=False))
    axes = tuple(names.get(axis, "stimuli") for axis in range(values.ndim))
    if len(found) > 1 or values.ndim > 3 or (values.ndim == 3 and not _are_repeats(values, axes)):
        raise InputError(
            f"{source} has shape {values.shape}, and with {count} stimuli its axes are ambiguous. "
            f"Name them in order, from {listed(AXES)}: for example recording.axes=[{','.join(axes)}]."
        )
    reading.notes.append(f"{source}, of shape {values.shape}, was read as ({', '.join(axes)}).")
    return axes


def _are_repeats(values: Array, axes: tuple[str, ...]) -> bool:
    """Repeats of one unit are more alike than different units are. The usual order needs no such proof."""
    sample = np.ma.masked_invalid(arranged(values, axes, ("stimuli", "repeats", "units"), "")[:200, :50, :500])
    _, n_repeats, n_units = sample.shape
    if n_repeats == 1:
        return True
    over_repeats, over_units = (sample.astype(float).var(axis=axis, ddof=1).mean() for axis in (1, 2))
    is_usual = axes == ("stimuli", "repeats", "units") and n_repeats < n_units
    return bool(over_repeats <= over_units * (1.25 if is_usual else 0.9))


def _over_time(values: Array, measured: Measurements, reading: Reading) -> Array:
    """The mean of the last axis, inside the window."""
    n_times, source = values.shape[-1], measured.source
    if n_times == 1:
        return values[..., 0]
    times = measured.times if reading.times is None else reading.times
    if times is None and (name := reading.find("time", measured.loose)):
        times = measured.loose[name]
    if times is None and reading.window_ms is None:
        reading.notes.append(f"The {n_times} time bins of {source} were averaged.")
        return values.mean(axis=-1)
    if times is None or len(times) != n_times:
        raise InputError(f"{source} has {n_times} time bins. Give each one's time in ms with recording.times.")
    starts, ends = np.reshape(times, (n_times, -1)).astype(float)[:, [0, -1]].T
    low, high = reading.window_ms or (np.nan, np.nan)
    step = (ends.max() - starts.min()) / (n_times - 1)
    inside = (starts == low) & (ends == high)  # Brain-Score's bins overlap, and one may be the very window
    inside = inside if inside.any() else (starts >= low) & (ends <= high) & (starts < high)
    if not inside.any() or low < starts.min() - step or high > ends.max() + step:
        raise InputError(
            f"{source} has {n_times} time bins, from {starts.min():g} to {ends.max():g}. Choose a span "
            "to average with recording.window_ms=[START,END]."
        )
    reading.notes.append(f"The {inside.sum()} time bins of {source} from {low:g} to {high:g} ms were averaged.")
    return values[..., inside].mean(axis=-1)


def _gather_trials(
    values: Array,
    positions: Array,
    about_rows: Descriptors,
    units: pd.DataFrame,
    measured: Measurements,
    reading: Reading,
) -> Units:
    """Rows of one stimulus become its repeats; rows of different subjects, regions or units, more units."""
    present, stimulus = np.unique(positions, return_inverse=True)
    groups, group = _row_groups(about_rows, stimulus, reading)
    if len(groups) == 1 and len(present) == len(values):
        gathered = take(values, np.argsort(stimulus))
    else:
        slot = _slots(values, positions, group, about_rows, measured, reading)
        shape = (len(present), int(slot.max()) + 1, values.shape[1], len(groups), values.shape[2])
        check_size(f"{measured.source}, padded to the most repeats that a stimulus has,", shape)
        gathered = np.full(shape, np.nan, dtype=values.dtype)
        gathered[stimulus, slot, :, group] = values
        gathered = gathered.reshape(len(present), shape[1] * shape[2], -1)
    about = units.iloc[np.tile(np.arange(len(units)), len(groups))].reset_index(drop=True)
    for role in groups:
        names = np.repeat(groups[role].to_numpy(), len(units))
        about[role] = names + " " + about[role] if role == "unit" and len(units) > 1 else names
    return Units(present, gathered, about)


def _row_groups(about_rows: Descriptors, stimulus: Array, reading: Reading) -> tuple[pd.DataFrame, Array]:
    """The combinations of region, subject and unit among the rows, and each row's own."""
    found = {}
    for role in UNIT_ROLES:
        if name := reading.find(role, about_rows):
            found[role] = as_text(about_rows[name])
            n_pairs = len(set(zip(stimulus, found[role], strict=True)))
            follows_stimulus = n_pairs == stimulus.max() + 1 and len(set(found[role])) > 1
            if last_word(name) in ALSO_ABOUT_STIMULI and role not in reading.columns and follows_stimulus:
                del found[role]
    distinct, group = numbered(list(zip(*found.values(), strict=True)) or [()] * len(stimulus))
    return pd.DataFrame(distinct, columns=list(found)), group


def _slots(
    values: Array,
    positions: Array,
    group: Array,
    about_rows: Descriptors,
    measured: Measurements,
    reading: Reading,
) -> Array:
    """Which repeat of its stimulus each row is, whatever order the rows come in."""
    trials = pd.DataFrame({"group": group, "stimulus": positions})
    for role in ORDER_ROLES:
        if name := reading.find(role, about_rows):
            labels = about_rows[name].tolist()
            numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
            trials[role] = numbers if numbers.notna().all() else pd.factorize(np.array(as_text(labels)), sort=True)[0]
    timed = trials[group == 0].filter(["stimulus", "time"]).drop_duplicates()
    if "time" in timed and 1 < timed["time"].nunique() <= len(timed) / 2:
        raise InputError(
            f"{measured.source} has several times for each stimulus, which are not repeats. Choose one with "
            "recording.where.time=VALUE, or average over time first."
        )
    doubled = trials.duplicated(keep=False)
    are_few = 0 < 2 * len(trials[doubled].drop_duplicates()) < len(trials.drop_duplicates())
    are_numbered = doubled.any() and ("repeat" in trials or "trial" in trials)
    if (are_few or are_numbered) and not (reading.trials or measured.are_trials):
        repeated = [reading.stimuli.names[position] for position in np.unique(positions[doubled])]
        raise InputError(
            f"In {measured.source}, these stimuli appear more than once with nothing to tell the rows apart: "
            f"{listed(repeated)}. Correct their ids; name a column that does, as in "
            "recording.columns.subject=NAME; or, if the rows are repeats, set recording.trials=true."
        )
    order = list(trials.columns[2:])
    if order and not doubled.any():
        # Where every stimulus shares the same few runs or repeats, a missing trial leaves a gap in its place.
        shared = trials.groupby(order).ngroup().to_numpy()
        if shared.max() < trials.groupby(["group", "stimulus"]).size().max():
            return shared
    if doubled.any():  # sorting by the values themselves would put low trials in one half, high in the other
        trials["scramble"] = [zlib.crc32(np.sort(row, axis=None).astype(float).tobytes()) for row in values]
    ranked = trials.sort_values(list(trials.columns)).groupby(["group", "stimulus"]).cumcount()
    return ranked.sort_index().to_numpy()


def join_units(parts: Sequence[Units], region: str, reading: Reading) -> Units:
    """One region from its parts, in which every unit varies and has a response to every stimulus."""
    joined = parts[0]
    if len(parts) > 1:
        positions = np.unique(np.concatenate([part.positions for part in parts]))
        about = pd.concat([part.about for part in parts], ignore_index=True)
        shape = (len(positions), max(part.values.shape[1] for part in parts), len(about))
        check_size(f"Region {region}", shape)
        joined = Units(positions, np.full(shape, np.nan, np.result_type(*(p.values for p in parts))), about)
        start = 0
        for part in parts:
            _, n_repeats, n_units = part.values.shape
            rows = np.searchsorted(positions, part.positions)
            joined.values[rows, :n_repeats, start : start + n_units] = part.values
            start += n_units

    values, about = joined.values, joined.about
    varies = np.fmax.reduce(values, axis=(0, 1)) > np.fmin.reduce(values, axis=(0, 1))
    if not varies.any():
        raise InputError(f"No unit of {region} can be used: each is constant, or has no values.")
    lacking: Array = np.logical_and.reduce(np.isnan(values), axis=1)
    units = np.flatnonzero(varies)[_most_complete(take(lacking, np.flatnonzero(varies), axis=1))]
    stimuli = np.flatnonzero(~take(lacking, units, axis=1).any(axis=1))
    names = about["unit"] if about["subject"].nunique() == 1 else about["unit"] + " of " + about["subject"]
    gappy = np.setdiff1d(np.flatnonzero(varies), units)
    for dropped, why in ((np.flatnonzero(~varies), "are constant or empty"), (gappy, "lack some stimuli")):
        if len(dropped):
            reading.notes.append(
                f"{region}: {len(dropped)} of {len(about)} units were left out because they {why}: "
                f"{listed(names.iloc[dropped], most=30)}."
            )
    values = take(take(values, stimuli), units, axis=2)
    values = take(values, np.flatnonzero(~np.isnan(values).all(axis=(0, 2))), axis=1)
    return Units(joined.positions[stimuli], values, about.iloc[units])


def _most_complete(lacking: Array) -> Array:
    """The units to keep so that most data survives once the stimuli that any of them lacks are dropped."""
    if not lacking.any():
        return np.arange(lacking.shape[1])
    by_gaps = np.argsort(lacking.sum(axis=0), kind="stable")
    n_stimuli_left = (~np.logical_or.accumulate(lacking[:, by_gaps], axis=1)).sum(axis=0)
    n_values = n_stimuli_left * np.arange(1, len(by_gaps) + 1)
    return np.sort(by_gaps[: n_values.argmax() + 1])


def as_responses(units: Units, positions: Array) -> Responses:
    values = np.ascontiguousarray(take(units.values, np.searchsorted(units.positions, positions)))
    return Responses(values, tuple(units.about["unit"]), tuple(name or "1" for name in units.about["subject"]))
