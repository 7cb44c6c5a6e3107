"""Where training images come from. Every source takes the same settings, so any suits any experiment."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from whybrain.core import Array, InputError, choose
from whybrain.data import objects, photographs, textures
from whybrain.data.folders import split_folder
from whybrain.data.images import from_pixels
from whybrain.data.splits import SPLIT_SEED, Split, Splits, hold_out_validation

Count = Annotated[int, Field(ge=10, le=200_000)]
MAX_GENERATED_PIXELS = 400_000_000  # of a built-in training set: 4.8 GB in colour
SOURCES: dict[str, type["ImageData"]] = {}  # every subclass that has been imported, by the name that a run saves


@dataclass(frozen=True, kw_only=True)
class ImageData(ABC):
    """Images, and how they are cut into batches."""

    source: ClassVar[str]

    size: Annotated[int, Field(ge=4, le=2048)] | None = None  # px; by default, the model's own
    patches: bool = False  # random size x size crops, in place of whole images resized to that size
    # Average blocks of this many px a side, before patches are cut. auto: 3, or less for small images.
    downsample: PositiveInt | Literal["auto"] = 1
    channels: Annotated[int, Field(ge=1, le=3)] = 3
    batch_size: PositiveInt = 256
    shift: NonNegativeInt | None = None  # largest random shift of a whole image; by default, size / 10
    mirror: bool | Literal["auto"] = "auto"  # auto: unless mirroring changes the classes
    # auto: equal_mean for dark, linear images. linear: undo the gamma of 8-bit images.
    exposure: Literal["auto", "as_is", "equal_mean", "linear"] = "auto"
    contrast: Literal["as_is", "unit_variance"] = "as_is"  # of each image that patches are cut from
    memory_gb: NonNegativeFloat = 4  # a larger set is read from disk, a batch at a time

    def __init_subclass__(cls) -> None:
        if "source" in vars(cls):
            SOURCES[cls.source] = cls

    def __post_init__(self) -> None:
        if self.channels == 2:
            raise InputError("data.channels=2 is not valid: it should be 1 for grey or 3 for colour.")
        if self.contrast != "as_is" and not self.patches:
            raise InputError(f"data.contrast={self.contrast} is for patches. Whole images stay in [0, 1].")

    @abstractmethod
    def splits(self) -> Splits: ...

    def describe(self) -> dict[str, Any]:
        """Plain values from which ``open_source`` makes this source again."""
        if SOURCES.get(getattr(self, "source", "")) is not type(self):
            raise InputError(f"{type(self).__name__} needs a name of its own: set source = 'my_images' in its class.")
        return {"source": self.source, **to_jsonable_python(asdict(self))}


@dataclass(frozen=True, kw_only=True)
class Folder(ImageData):
    """A folder or zip, with or without class folders and train, val and test folders."""

    source = "folder"
    path: Path
    test_pattern: str | None = None  # a regular expression: images whose names match are the test set
    group_pattern: str | None = None  # images in whose names this matches the same text stay together

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "path", Path(self.path).expanduser().absolute())

    def splits(self) -> Splits:
        return split_folder(self.path, self.test_pattern, self.group_pattern)


@dataclass(frozen=True, kw_only=True)
class Objects(ImageData):
    """Ten rendered shapes. Training, validation and test have different photographs behind them."""

    source = "objects"
    n_images: Count = 4000

    def splits(self) -> Splits:
        rng, sides, size = np.random.default_rng(SPLIT_SEED), [], self.size or 32
        for names, count in zip(photographs.SIDES, _side_counts(self.n_images, size), strict=True):
            drawn = objects.render_objects(count, size, rng, photographs.photographs(names))
            sides.append(Split.whole(drawn.images, drawn.classes))
        return _built_in(self, "rendered objects", sides, objects.CLASSES, photographs.CREDIT)


@dataclass(frozen=True, kw_only=True)
class Textures(ImageData):
    """Ten generated texture families, with independent samples on every side."""

    source = "textures"
    n_images: Count = 2000

    def splits(self) -> Splits:
        rng, sides, families = np.random.default_rng(SPLIT_SEED), [], textures.FAMILIES
        block = 1 if self.downsample == "auto" else self.downsample
        size = max(64, 2 * block * (self.size or 0)) if self.patches else self.size or 64
        for count in _side_counts(self.n_images, size):
            each = count // len(families)
            images = [textures.generate_textures(family, each, size, rng) for family in families.values()]
            sides.append(Split.whole(np.concatenate(images), np.repeat(np.arange(len(families)), each)))
        return _built_in(self, "generated textures", sides, tuple(families))


@dataclass(frozen=True, kw_only=True)
class Photographs(ImageData):
    """The built-in photographs, without labels."""

    source = "photographs"
    # Train on the gravel and test on the brick wall, rather than the reverse, and train on every quarter turn:
    # filters learn the ripples of so few pictures otherwise.
    natural: bool = False

    def splits(self) -> Splits:
        division = photographs.NATURAL_SIDES if self.natural else photographs.SIDES
        train, *held_out = map(photographs.photographs, division)
        if self.natural:
            train = [np.rot90(image, turns, (1, 2)).copy() for image in train for turns in range(4)]
        sides = [Split.whole(images) for images in (train, *held_out)]
        return _built_in(self, "the built-in photographs", sides, (), photographs.CREDIT)


@dataclass(frozen=True, kw_only=True)
class Torchvision(ImageData):
    """A standard set, which is downloaded into the data folder on first use."""

    source = "torchvision"
    name: Literal["MNIST", "FashionMNIST", "CIFAR10", "DTD"]

    def splits(self) -> Splits:
        from whybrain.data.standard_sets import open_standard_set

        found = open_standard_set(self.name)
        splits = [_from_torchvision(dataset) for dataset in found]
        train, validation = hold_out_validation(splits[0]) if len(splits) == 2 else splits[:2]
        digest = _digest(self.name, *(split.labels for split in splits))
        return Splits(self.name, train, validation, splits[-1], tuple(found[0].classes), digest)


def open_source(description: Mapping[str, Any]) -> ImageData:
    """The source that ``describe`` described."""
    advice = "For one of your own, add --import MODULE."
    kind = SOURCES[choose("data source", str(description.get("source")), SOURCES, advice)]
    try:
        return TypeAdapter(kind).validate_python(description)
    except ValidationError as error:
        raise InputError(f"The run's description of its data is damaged: {error.errors()[0]['msg']}.") from error


@dataclass(frozen=True)
class _Pictures:
    dataset: Any

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Array:
        return from_pixels(np.asarray(self.dataset[index][0]))


def _from_torchvision(dataset: Any) -> Split:
    labels = dataset.targets if hasattr(dataset, "targets") else dataset._labels  # DTD has no public list
    return Split.whole(_Pictures(dataset), np.array([int(label) for label in labels]))


def _side_counts(n_train: int, size: int) -> tuple[int, int, int]:
    if n_train * size**2 > MAX_GENERATED_PIXELS:
        raise InputError(
            f"{n_train:,} images of {size:,} x {size:,} px are past the limit of {MAX_GENERATED_PIXELS:,} pixels for "
            "generated data. Lower data.n_images or data.size."
        )
    return n_train, min(500, n_train), min(1000, n_train)


def _built_in(data: ImageData, name: str, sides: list[Split], classes: tuple[str, ...], *notes: str) -> Splits:
    # Rendering may differ in the last bit between machines, so the recipe stands for the pixels.
    train, validation, test = sides
    return Splits(name, train, validation, test, classes, _digest(data.source, len(train), classes), notes)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr([np.asarray(part).tolist() for part in parts]).encode()).hexdigest()
