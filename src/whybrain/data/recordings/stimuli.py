"""A recording's images, and which of them an id means."""

import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from whybrain.core import Array, Images, InputError, listed
from whybrain.data import images
from whybrain.data.image_files import ImageFiles
from whybrain.data.recordings import containers
from whybrain.data.recordings.descriptors import as_array, as_text, digest, named_for

UNMATCHED, AMBIGUOUS = -1, -2


@dataclass(frozen=True, eq=False)
class ImageArrays:
    """Images held as given, (height, width) or (height, width, n_channels), and converted on demand."""

    pixels: Sequence[Array]

    def select(self, indices: Iterable[int]) -> "ImageArrays":
        return ImageArrays([self.pixels[index] for index in indices])

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, index: int) -> Array:
        return images.from_pixels(self.pixels[index])

    def digest(self) -> str:
        return hashlib.sha256("".join(digest(self[index]) for index in range(len(self))).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class Stimuli:
    names: tuple[str, ...]
    images: ImageFiles | ImageArrays
    order: str = "the order in which the images were given"

    def __len__(self) -> int:
        return len(self.names)

    def match(self, ids: Sequence[str]) -> Array:
        """Each id's position among the images, or UNMATCHED, or AMBIGUOUS.

        Ids are names, with or without folders and file ending. Failing that, whole numbers are accepted
        where they account for every image exactly once, so that counting from 0 or from 1 cannot be mixed up.
        """
        found = {name: self._by_name(name) for name in set(ids)}
        if min(found.values(), default=0) < 0 and all(re.fullmatch("[0-9]{1,18}", name) for name in found):
            for numbering in self._numberings:
                if set(map(int, found)) == set(numbering):
                    found = {name: numbering[int(name)] for name in found}
                    break
        return np.array([found[name] for name in ids], dtype=int)

    def share(self, ids: Iterable[str]) -> float:
        """The fraction of distinct ids that name an image."""
        matches = self.match(list(set(ids)))
        return float(np.mean(matches != UNMATCHED)) if len(matches) else 0.0

    def are_all_in(self, ids: Iterable[str]) -> bool:
        return set(self.match(list(set(ids))).tolist()) == set(range(len(self)))

    def has(self, name: str) -> bool:
        return self._by_name(name) != UNMATCHED

    def locate(self, ids: Sequence[str], source: str) -> Array:
        """Like ``match``, where each id must mean one image."""
        positions = self.match(ids)
        names = dict(zip(ids, positions.tolist(), strict=True))
        if unknown := [repr(name) for name, position in names.items() if position == UNMATCHED]:
            raise InputError(
                f"These stimulus ids in {source} match no image: {listed(unknown)}. The images are "
                f"{listed(self.names, most=4)}. Correct the ids or add the images; or, if the data follow "
                f"{self.order}, set recording.ids=natural."
            )
        meanings = defaultdict(set)
        for name, position in names.items():
            meanings[position].add(_parts(name))
        if unclear := [
            name for name, position in names.items() if position == AMBIGUOUS or len(meanings[position]) > 1
        ]:
            raise InputError(
                f"These stimulus ids in {source} do not each mean one image of their own: {listed(unclear)}. "
                f"Write them in full, with folder and file ending, like {self.names[0]}."
            )
        return positions

    def _by_name(self, name: str) -> int:
        exact, whole, tails = self._index
        if name in exact:
            return exact[name]
        parts = _parts(name)
        # Either may have more folders than the other, but those that both have must agree.
        longer = (whole[parts[start:]] for start in range(len(parts)) if parts[start:] in whole)
        hits = whole.get(parts) or tails.get(parts) or next(longer, [])
        return hits[0] if len(hits) == 1 else AMBIGUOUS if hits else UNMATCHED

    @cached_property
    def _index(
        self,
    ) -> tuple[dict[str, int], dict[tuple[str, ...], list[int]], dict[tuple[str, ...], list[int]]]:
        whole, tails = defaultdict(list), defaultdict(list)
        for position, parts in enumerate(map(_parts, self.names)):
            whole[parts].append(position)
            for start in range(1, len(parts)):
                tails[parts[start:]].append(position)
        return {name: position for position, name in enumerate(self.names)}, whole, tails

    @cached_property
    def _numberings(self) -> list[dict[int, int]]:
        """Ways to number the images: by the last number in each name, or by counting."""
        in_names = [int(found[-1]) for name in self.names if (found := re.findall("[0-9]+", _parts(name)[-1]))]
        numberings = (in_names, range(len(self)), range(1, len(self) + 1))
        by_number = [{number: position for position, number in enumerate(each)} for each in numberings]
        return [each for each in by_number if len(each) == len(self)]


def _parts(name: str) -> tuple[str, ...]:
    """Folders and stem, whatever the system, case, file ending or padding of a bare number."""
    *folders, file = re.split(r"[/\\]", unicodedata.normalize("NFC", name).strip().casefold())
    stem, dot, ending = file.rpartition(".")
    stem = stem if dot and dot + ending in images.SUFFIXES else file
    return (*folders, re.sub(r"^0*([0-9]+)(\.0)?$", r"\1", stem))


def open_stimuli(given: Any, key: str | None) -> Stimuli:
    """From a folder, a zip or a file of arrays; from paths; or from arrays, bare or by id."""
    if isinstance(given, str | Path):
        path = Path(given).expanduser()
        if path.suffix.lower() in containers.SUFFIXES and path.is_file():
            return _from_container(path, key)
        given = ImageFiles.find(given)
    if isinstance(given, ImageFiles):
        return Stimuli(given.names, given, "the natural order of the image names (2 before 10)")
    if isinstance(given, Mapping):
        return Stimuli(tuple(map(str, given)), _from_arrays(list(given.values())))
    if not isinstance(given, Images) or not len(given):
        raise InputError("recording.stimuli holds no images. Give a folder or a zip of them, or an array.")
    if isinstance(given[0], str | Path):
        paths = [Path(str(given[index])).expanduser().absolute() for index in range(len(given))]
        root = Path(os.path.commonpath([path.parent for path in paths]))
        files = ImageFiles(root, "", [path.relative_to(root).as_posix() for path in paths])
        return Stimuli(files.names, files)
    return Stimuli(tuple(map(str, range(len(given)))), _from_arrays(given))


def _from_arrays(given: Images) -> ImageArrays:
    def pixels(image: Any) -> Array:
        if isinstance(image, Image.Image):
            return images.picture_pixels(image)
        image = as_array(image, "An image")
        is_channels_first = image.ndim == 3 and len(image) in (1, 3) and image.shape[-1] > 4
        return np.moveaxis(image, 0, -1) if is_channels_first else image

    return ImageArrays([pixels(given[index]) for index in range(len(given))])


def _from_container(path: Path, key: str | None) -> Stimuli:
    with containers.open_container(path) as container:
        stacks = [name for name, stored in container.arrays.items() if len(stored.shape) > 2]
        name = container.pick(key, stacks, ("images", "stimuli"), "recording.stimuli_key")
        pixels = container.arrays[name].read()
        if pixels.ndim not in (3, 4):
            raise InputError(f"{name} in {path} is {pixels.shape}, not (n_images, height, width[, 3]).")
        # MATLAB's habit is (height, width, n_images) or (height, width, 3, n_images).
        is_grey_stack = pixels.ndim == 3 and pixels.shape[0] == pixels.shape[1] != pixels.shape[2]
        if path.suffix.lower() == ".mat" and (is_grey_stack or pixels.shape[2:-1] in ((1,), (3,))):
            pixels = np.moveaxis(pixels, -1, 0)
        vectors = [own for own, stored in container.arrays.items() if stored.shape == (len(pixels),)]
        ids = named_for("stimulus", vectors) or named_for("row", vectors)
        names = as_text(container.arrays[ids[0]].read()) if ids else map(str, range(len(pixels)))
    return Stimuli(tuple(names), _from_arrays(pixels), f"the order of the images in {path.name}")
