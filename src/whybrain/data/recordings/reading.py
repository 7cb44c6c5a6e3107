"""What every format is turned into, and the settings and findings that the readers share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from whybrain.core import Array, InputError, choose, listed
from whybrain.data.numerals import readings
from whybrain.data.recordings.descriptors import Descriptors, as_text, has_role, last_word, named_for
from whybrain.data.recordings.stimuli import Stimuli
from whybrain.data.tables import Decimal, rows_where


@dataclass(frozen=True, eq=False)
class Measurements:
    """Numbers as one file or array has them, with whatever it says about them."""

    source: str  # for messages
    values: Array
    axes: tuple[str, ...] | None = None  # where the format fixes them
    about_stimuli: Descriptors = field(default_factory=dict)
    about_others: Descriptors = field(default_factory=dict)  # about the units, or the RDMs of a stack
    loose: Descriptors = field(default_factory=dict)  # only its length tells which axis each describes
    times: Array | None = None  # (n_times,), or (n_times, 2) where bins have a start and an end
    are_trials: bool = False  # the format has one row a trial, so ids are expected to repeat
    title: str = ""  # what the file calls the numbers
    read_hidden_ids: Callable[[], Array] | None = None  # raises why something that may be the ids is unreadable


@dataclass(frozen=True, eq=False)
class Reading:
    """The user's settings (see ``files``), and what has been found out on the way."""

    stimuli: Stimuli
    ids: Sequence[str] | None = None
    ignore_ids: bool = False
    axes: tuple[str, ...] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    units: Sequence[str] = ()
    where: Mapping[str, str] = field(default_factory=dict)
    trials: bool = False
    times: Array | None = None
    window_ms: tuple[float, float] | None = None
    similarities: bool | None = None
    symmetrise: bool = False
    decimal: Decimal | None = None

    notes: list[str] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)
    labels: dict[str, dict[int, object]] = field(default_factory=dict)  # by position among the images

    def find(self, role: str, names: Iterable[str]) -> str | None:
        """The name that plays ``role``: the user's choice, or else the usual one."""
        if role in self.columns:
            return _named(self.columns[role], names)
        claimed = set(map(last_word, self.columns.values()))
        return next((name for name in named_for(role, names) if last_word(name) not in claimed), None)

    def is_descriptor(self, name: str) -> bool:
        named = [*self.columns.values(), *self.where]
        return has_role(name) or last_word(name) in map(last_word, named)

    def check_names(self, names: Iterable[str], source: str) -> None:
        """Whatever ``columns`` and ``where`` name must exist."""
        names = list(names)
        for name in [*self.columns.values(), *self.where]:
            if _named(name, names) is None:
                choose(f"column or array in {source} named", name, names)

    def chosen(self, descriptors: Descriptors, count: int, source: str) -> Array:
        """The indices that ``where`` keeps, along the axis that these descriptors describe."""
        kept = np.ones(count, dtype=bool)
        for name, value in self.where.items():
            if (own := _named(name, descriptors)) is not None:
                kept &= rows_where(as_text(descriptors[own]), name, value, source)
        if not kept.any():
            raise InputError(f"Nothing in {source} meets all of recording.where={dict(self.where)}.")
        return np.flatnonzero(kept)

    def id_name(self, descriptors: Descriptors) -> str | None:
        """Which descriptor holds the stimulus ids. One that looks the part but fits no image is returned too,
        to be reported: falling back on the order of the rows could pair everything wrongly."""
        if "stimulus" in self.columns:
            return self.find("stimulus", descriptors)
        named, vague = named_for("stimulus", descriptors), named_for("row", descriptors)
        others = [name for name in descriptors if not self.is_descriptor(name)] + named_for("label", descriptors)
        ids = {name: as_text(descriptors[name]) for name in [*named, *vague, *others]}
        words = [name for name in ids if not all(map(readings, set(ids[name])))]
        for names in (words, named):
            shares = {name: self.stimuli.share(ids[name]) for name in names}
            if max(shares.values(), default=0) >= 0.5:
                return max(shares, key=lambda name: (shares[name], len(set(ids[name]))))
        one_each = [name for name in ids if len(ids[name]) == len(set(ids[name])) == len(self.stimuli)]
        suspects = [
            *named,
            *(name for name in words if name in one_each),
            *(name for name in vague if self.stimuli.are_all_in(ids[name])),
            *(name for name in vague if name in one_each),
        ]
        return next(iter(suspects), None)

    def stimulus_ids(self, measured: Measurements, descriptors: Descriptors) -> list[str] | None:
        """The ids along the stimulus axis: the user's, or else the file's own."""
        if self.ids is not None:
            return list(self.ids)
        if self.ignore_ids:
            return None
        if (name := self.id_name(descriptors)) is not None:
            return as_text(descriptors[name])
        for name, values in measured.loose.items():
            numbers = as_text(values) if len(values) == len(self.stimuli) > 5 and not has_role(name) else []
            if self.stimuli.are_all_in(numbers) and (np.diff(self.stimuli.match(numbers)) < 0).any():
                raise InputError(
                    f"Beside {measured.source}, {name} has each image's number once. If it says which stimulus "
                    f"is which, set recording.columns.stimulus={name}; if not, recording.ids=natural."
                )
        return as_text(measured.read_hidden_ids()) if measured.read_hidden_ids else None

    def positions(self, ids: Sequence[str] | None, count: int, source: str) -> Array:
        """Which image each of ``count`` entries belongs to."""
        if count != len(self.stimuli if ids is None else ids):
            raise InputError(
                f"{source} has {count} stimuli, but there are {len(ids)} ids."
                if ids is not None
                else f"{source} has {count} stimuli and no ids, but there are {len(self.stimuli)} images. "
                "Give one image for each, or name the stimuli with recording.ids=FILE."
            )
        if ids is None:
            self.notes.append(
                f"No stimulus ids were read from {source}, so it is taken to follow {self.stimuli.order}: "
                f"{listed(self.stimuli.names, most=3)}."
            )
            return np.arange(count)
        positions = self.stimuli.locate(ids, source)
        counted = "" if all(map(self.stimuli.has, set(ids))) else ", taken as the images' numbers"
        first = self.stimuli.names[positions[0]]
        example = f" ({ids[0]} is {first})" * (ids[0] != first)
        self.notes.append(f"{source} was joined to the images by stimulus id{counted}{example}.")
        return positions

    def keep_labels(self, descriptors: Descriptors, positions: Array) -> None:
        """Text that depends on the stimulus alone, such as its category, can be decoded."""
        for name, values in descriptors.items():
            if values.dtype.kind in "UO" and (not has_role(name) or named_for("label", [name])):
                pairs = set(zip(positions.tolist(), as_text(values), strict=True))
                classes = {value for _, value in pairs}
                if len(pairs) == len(dict(pairs)) and 1 < len(classes) < len(pairs) and "" not in classes:
                    self.labels.setdefault(name, {}).update(pairs)

    def named_axes(self, shape: tuple[int, ...], source: str, allowed: Sequence[str]) -> tuple[str, ...]:
        """The user's ``axes``, checked against an array."""
        axes = tuple(choose("axis", name, allowed) for name in self.axes or ())
        if len(axes) != len(shape):
            raise InputError(f"recording.axes names {len(axes)} axes, but {source} has shape {shape}.")
        return axes


def _named(wanted: str, names: Iterable[str]) -> str | None:
    names = list(names)
    return wanted if wanted in names else next((n for n in names if last_word(n) == last_word(wanted)), None)


def arranged(values: Array, axes: Sequence[str], order: Sequence[str], source: str) -> Array:
    """A view with exactly the axes in ``order``; those that ``values`` lacks have length 1."""
    remaining = dict(enumerate(axes))
    permutation = []
    for name in order:
        position = next((position for position, own in remaining.items() if own == name), None)
        if position is None:
            values, position = values[..., None], values.ndim
        remaining.pop(position, None)
        permutation.append(position)
    if remaining:
        raise InputError(f"The axes {listed(axes)} of {source} name {listed(remaining.values())} too often.")
    return values.transpose(permutation)
