"""Reading a folder or zip as a data set: its train and test folders, and its classes."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from whybrain.core import Array, InputError, listed
from whybrain.data.image_files import ImageFiles, natural_key
from whybrain.data.splits import Split, Splits, hold_out, hold_out_validation, join_groups

TEST_FRACTION = 0.15
SPLIT_FOLDERS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_folder(path: Path, test_pattern: str | None = None, group_pattern: str | None = None) -> Splits:
    """Follow the folder's own division where it has one, and make the rest."""
    files = ImageFiles.find(path)
    parts = [name.split("/") for name in files.names]
    sides = _sides(parts, path)
    inner = parts if sides is None else [part[1:] for part in parts]
    if test_pattern is not None:
        sides = _sides_by_pattern(files.names, test_pattern)
    elif sides is None:
        sides = np.full(len(files), "train")
    elif "test" not in sides:
        sides = np.where(sides == "validation", "test", sides)
    classes, labels = _classes(inner, files.names, path)

    hashes = files.hashes()
    groups = join_groups(hashes, _group_keys(files.names, group_pattern))
    everything = Split.whole(files, labels)
    leaks = (sides == "train") & np.isin(groups, groups[sides != "train"])
    train = everything.where((sides == "train") & ~leaks)
    notes = []
    if leaks.any():
        notes.append(f"{leaks.sum():,} training images were left out: held-out images are copies or views of them.")
    _require_training_images(train, classes, path)
    if "test" in sides:
        test = everything.where(sides == "test")
    else:
        train, test = hold_out(train, TEST_FRACTION, groups)
    if "validation" in sides:
        validation = everything.where(sides == "validation")
    else:
        train, validation = hold_out_validation(train, groups)
    if not (len(test) and len(validation)):
        raise InputError(
            f"{path} has too few different images to hold any out for validation and test. "
            f"Give at least three{' in each class' if classes else ''}."
        )
    digest = hashlib.sha256(repr((files.names, hashes, train.indices.tolist(), test.indices.tolist())).encode())
    fingerprints = np.array([int(each[:16], 16) for each in hashes], ">u8")
    return Splits(path.name, train, validation, test, classes, digest.hexdigest(), tuple(notes), fingerprints)


def _sides(parts: list[list[str]], path: Path) -> Array | None:
    tops = [SPLIT_FOLDERS.get(part[0].lower()) if len(part) > 1 else None for part in parts]
    if "train" not in tops or not {"test", "validation"} & set(tops):
        return None  # "train" alone is a class, beside "car" and "plane"
    if strays := {part[0] for part, top in zip(parts, tops, strict=True) if top is None}:
        raise InputError(
            f"{path} has train and test folders, but also images in {listed(sorted(strays))}. "
            "Move them into one of the two, or out of the way."
        )
    return np.array(tops)


def _sides_by_pattern(names: Sequence[str], pattern: str) -> Array:
    search = _compile("data.test_pattern", pattern).search
    is_test = np.array([bool(search(name)) for name in names])
    if is_test.all() or not is_test.any():
        amount = "every" if is_test.all() else "no"
        raise InputError(f"data.test_pattern={pattern} matches {amount} image. Their names are like {names[0]}.")
    return np.where(is_test, "test", "train")


def _group_keys(names: Sequence[str], pattern: str | None) -> Sequence[str]:
    if pattern is None:
        return names
    matches = list(map(_compile("data.group_pattern", pattern).search, names))
    if missed := [name for name, match in zip(names, matches, strict=True) if not match]:
        raise InputError(f"data.group_pattern={pattern} must match every image, but misses {listed(missed, 3)}.")
    return [match[0] for match in matches if match]


def _compile(setting: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(f"{setting}={pattern} is not a regular expression: {error}.") from error


def _classes(inner: list[list[str]], names: Sequence[str], path: Path) -> tuple[tuple[str, ...], Array | None]:
    loose = [name for name, part in zip(names, inner, strict=True) if len(part) == 1]
    if len(loose) == len(names):
        return (), None
    if loose:
        raise InputError(
            f"{path} has class folders, but these images are in none: {listed(loose, 5)}. "
            "Move each into its class's folder, or out of the way."
        )
    classes = tuple(sorted({part[0] for part in inner}, key=natural_key))
    number = {name: index for index, name in enumerate(classes)}
    return classes, np.array([number[part[0]] for part in inner])


def _require_training_images(train: Split, classes: tuple[str, ...], path: Path) -> None:
    if not len(train):
        raise InputError(f"Every training image in {path} is also held out. Give images that differ.")
    seen = set() if train.labels is None else set(train.labels.tolist())
    if missing := [name for index, name in enumerate(classes) if index not in seen]:
        raise InputError(
            f"These classes of {path} have no training images: {listed(missing)}. "
            "Check that the class folders have the same names on both sides."
        )
