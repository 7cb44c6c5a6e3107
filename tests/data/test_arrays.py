import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybrain.core import InputError
from whybrain.extend import split_arrays


@given(st.lists(st.integers(0, 30), max_size=60))
def test_every_image_is_on_one_side_with_its_copies_and_its_label(more):
    shades = np.array([*range(6), *more])
    images = np.broadcast_to(shades[:, None, None, None] / 30, (len(shades), 1, 2, 2))
    splits = split_arrays("shades", images, np.where(shades % 2, "odd", "even"))
    sides = [splits.train, splits.validation, splits.test]
    assert sorted(np.concatenate([side.indices for side in sides])) == list(range(len(shades)))
    assert sum(len(set(shades[side.indices])) for side in sides) == len(set(shades))
    for side in sides:
        assert [splits.classes[label] for label in side.labels] == [
            ("even", "odd")[n % 2] for n in shades[side.indices]
        ]


def test_the_digest_follows_pixels_and_labels():
    images = np.random.default_rng(0).random((8, 1, 2, 2))
    versions = [(images, None), (images[::-1], None), (images, "aaaabbbb"), (images, "abababab")]
    assert len({split_arrays("x", each, labels and list(labels)).digest for each, labels in versions * 2}) == 4


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (np.full((9, 1, 2, 2), 255), None, "values from 255 to 255"),
        (np.zeros((9, 4, 4, 3)), None, r"but is \(9, 4, 4, 3\)"),
        (np.zeros((9, 1, 2, 2)), [1], "9 images but 1 labels"),
        (np.zeros((9, 1, 2, 2)), None, "too few different images"),
    ],
)
def test_mistakes_are_named(images, labels, cause):
    with pytest.raises(InputError, match=cause):
        split_arrays("x", images, labels)
