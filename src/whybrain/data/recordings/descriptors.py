"""Descriptors: columns or vectors that say which stimulus, unit or subject the numbers belong to."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from whybrain.core import Array, InputError
from whybrain.data.image_files import natural_key
from whybrain.data.tables import plain_name

Descriptors: TypeAlias = Mapping[str, Array]

# The usual names for each role, likeliest first. Each also counts with "s", "id" or "name" after it.
_ROLE_NAMES = {
    "stimulus": "stimulus stimuli stim image img picture file filename imagefile imagepath stimulusfile",
    "row": "id name condition cond item index unnamed0",  # may be the stimulus, or may only count rows
    "subject": "subject subj sub participant animal monkey",
    "region": "region roi brainregion brainarea area location",
    "unit": "unit neuroid neuron cell voxel channel electrode site",
    "response": "response value rate firingrate spikecount count spike beta activity",
    "session": "session sess day",
    "run": "run block",
    "repeat": "repeat repetition rep",
    "trial": "trial trialnumber trialindex presentation",
    "onset": "onset starttime",
    "time": "time timems timepoint",
    "stimulus1": "stimulus1 stimulusa stimulusi stim1 image1 imagea item1 id1",
    "stimulus2": "stimulus2 stimulusb stimulusj stim2 image2 imageb item2 id2",
    "distance": "distance dissimilarity similarity",
    "label": "label class category",
    "bookkeeping": "rt reactiontime duration offset stoptime timestamp correct accuracy included",
}
ROLES = {
    role: [name + ending for name in names.split() for ending in ("", "s", "id", "ids", "name", "names")]
    for role, names in _ROLE_NAMES.items()
}
ORDER_ROLES = ("session", "run", "repeat", "trial", "onset", "time")  # these put a stimulus's trials in order
ALSO_ABOUT_STIMULI = ("animal", "monkey", "area", "location")  # could as well describe a picture
_ALL_ROLE_NAMES = {name for names in ROLES.values() for name in names}


def named_for(role: str, names: Iterable[str]) -> list[str]:
    """Those of ``names`` that are usual for ``role``, likeliest first."""
    usual = ROLES[role]
    found = [name for name in names if last_word(name) in usual]
    return sorted(found, key=lambda name: usual.index(last_word(name)))


def has_role(name: str) -> bool:
    return last_word(name) in _ALL_ROLE_NAMES


def last_word(name: str) -> str:
    return plain_name(name.rpartition("/")[2])


def as_text(values: Any) -> list[str]:
    """Ids as text: 7.0 is "7", and a missing one is empty."""

    def text(value: Any) -> str:
        if isinstance(value, float):
            return "" if np.isnan(value) else repr(value).removesuffix(".0")
        return "" if value is None else value.decode() if isinstance(value, bytes) else str(value).strip()

    return [text(value) for value in np.ravel(values).tolist()]


def as_array(given: Any, what: str) -> Array:
    """Numbers from an array, a masked array, nested lists, or a tensor on any device."""
    if hasattr(given, "dims") or hasattr(given, "descriptors"):  # converting would drop their stimulus ids
        raise InputError(f"{what} is a {type(given).__name__}. Save it as netCDF or HDF5, and give the path.")
    if hasattr(given, "detach"):
        given = given.detach().cpu()
        given = given.float() if given.is_floating_point() and given.element_size() < 4 else given
        given = given.numpy()
    if isinstance(given, np.ma.MaskedArray):
        given = np.ma.filled(given.astype(float), np.nan)
    try:
        values = np.asarray(given)
    except ValueError as error:
        raise InputError(f"{what} has rows of different lengths. Pad them with NaN.") from error
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold real numbers, but is a {type(given).__name__} of {values.dtype}.")
    return values


def as_float(values: Array, source: str) -> Array:
    """Floats wide enough to hold the values exactly, none of them infinite."""
    values = values.astype(np.promote_types(values.dtype, np.float32).newbyteorder("="), copy=False)
    if (infinite := np.isinf(values)).any():
        place = tuple(np.argwhere(infinite)[0].tolist())
        raise InputError(f"{source} holds an infinite value at index {place}. Use NaN for missing values.")
    return values


def take(values: Array, indices: Array, axis: int = 0) -> Array:
    """``values.take``, without a copy where nothing would change."""
    unchanged = np.array_equal(indices, np.arange(values.shape[axis]))
    return values if unchanged else values[(slice(None),) * (axis % values.ndim) + (indices,)]


def numbered(keys: Sequence[tuple[str, ...]]) -> tuple[list[tuple[str, ...]], Array]:
    """The distinct keys in natural order, and each key's position among them."""
    distinct = sorted(set(keys), key=lambda key: [natural_key(part) for part in key])
    number = {key: position for position, key in enumerate(distinct)}
    return distinct, np.array([number[key] for key in keys])


def digest(values: Array) -> str:
    """SHA-256 of an array's type, shape and values."""
    total = hashlib.sha256(f"{values.dtype.str}{values.shape}".encode())
    for part in np.atleast_2d(values):  # in parts, so as not to copy it whole
        total.update(part.tobytes())
    return total.hexdigest()
